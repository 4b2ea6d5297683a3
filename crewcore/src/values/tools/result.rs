use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::secrets::Secrets;

/// What a tool returned.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    text: String,
    json: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<Image>,
    is_error: bool,
}

impl ToolResult {
    /// A success.
    pub fn success(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A failure. The model reads `reason` and may try something else.
    pub fn error(reason: impl Into<String>) -> Self {
        Self { text: reason.into(), is_error: true, ..Self::default() }
    }

    /// Adds the result in structured form. The model sees it only if there is no text.
    pub fn with_json(mut self, json: Value) -> Self {
        if self.text.trim().is_empty() {
            self.text = crate::base::json::to_text(&json);
        }
        self.json = Some(json);
        self
    }

    /// Adds an image, for models that can see. The others get only the text, so mention it there.
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Its images.
    pub fn images(&self) -> &[Image] {
        &self.images
    }

    /// The same result without its images.
    pub fn without_images(self) -> Self {
        Self { images: Vec::new(), ..self }
    }

    /// The result as a model reads it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The result in structured form, if the tool gave one.
    pub fn json(&self) -> Option<&Value> {
        self.json.as_ref()
    }

    /// Whether the call failed.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// The same result with other text, and without the structured form that the old text stood for.
    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), json: None, ..self }
    }
}

impl fmt::Display for ToolResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Removes secrets from what a tool returned.
pub fn scrub_result(result: &mut ToolResult, secrets: &Secrets) {
    secrets.scrub_in_place(&mut result.text);
    result.json.iter_mut().for_each(|json| secrets.scrub_json(json));
}

/// A picture that a tool returned.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    media_type: String,
    base64: Arc<str>,
}

impl Image {
    /// An image of a type such as `image/png`, whose bytes are given in base64.
    pub fn new(media_type: impl Into<String>, base64: impl AsRef<str>) -> Self {
        Self { media_type: media_type.into(), base64: base64.as_ref().into() }
    }

    /// Its type, such as `image/png`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// Its bytes, in base64.
    pub fn base64(&self) -> &str {
        &self.base64
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Image").field(&self.media_type).finish()
    }
}
