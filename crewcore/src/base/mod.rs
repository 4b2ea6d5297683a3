//! Text, JSON and messages. Nothing here knows what a crew is.

pub mod embedded_json;
pub mod json;
pub mod panics;
pub mod private_files;
pub mod problem;
pub mod ranking;
pub mod secret_guess;
pub mod secrets;
pub mod terms;
pub mod text;
pub mod thinking;
pub mod typos;
pub mod vars;
