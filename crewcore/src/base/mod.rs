//! Text, JSON and messages. Nothing here knows what a crew is.

pub(crate) mod embedded_json;
pub mod json;
pub mod panics;
pub mod problem;
pub(crate) mod ranking;
pub mod secret_guess;
pub mod secrets;
pub mod text;
pub mod thinking;
pub mod typos;
pub mod vars;
