//! The networks of the embedded models: Llama, which writes, and BERT, which embeds.
//!
//! They are a crate of their own so that they are optimised for speed in every profile.

mod attention;
mod bert;
mod gguf;
mod llama;
mod matrix;
mod quantize;
#[cfg(target_arch = "x86_64")]
mod tiles;
mod vectors;

pub use bert::Bert;
pub use llama::{Architecture, Llama};
pub use quantize::quantize;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
