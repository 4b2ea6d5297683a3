//! What the loop asks of the world.

pub mod authored;
pub mod effects;
pub mod meter;
