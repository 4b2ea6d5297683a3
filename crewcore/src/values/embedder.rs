//! A model that turns texts into vectors.

use async_trait::async_trait;

use crate::values::model::TextStream;

/// Some models are told which side of a search a text is on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Query,
    Passage,
}

#[async_trait]
pub trait Embedder: Send + Sync {
    /// It differs between any two whose vectors cannot be compared, and holds no secret.
    fn identity(&self) -> String;

    /// A vector for each text, in order. `stream` hears of loading and of retries.
    async fn embed(&self, texts: &[String], purpose: Purpose, stream: &TextStream<'_>)
    -> Result<Vec<Vec<f32>>, String>;
}
