//! A transcript that a client keeps, as OpenAI's format and AG-UI both write one.

use crewcore::values::chat::ChatMessage;
use crewcore::values::tools::Image;
use serde::Deserialize;
use serde_json::Value;

use crate::{Order, Reason, Result};

#[derive(Deserialize)]
pub(super) struct Message {
    role: String,
    #[serde(default)]
    content: Value,
}

impl Message {
    fn parts(&self) -> &[Value] {
        self.content.as_array().map_or(&[], Vec::as_slice)
    }

    fn text(&self) -> String {
        let texts = || Vec::from_iter(self.parts().iter().filter_map(|part| part["text"].as_str())).join("\n");
        self.content.as_str().map_or_else(texts, str::to_owned)
    }

    /// The server calls no URL that a request names, so an image must come within the message.
    fn images(&self) -> Result<Vec<Image>> {
        let image = |part: &Value| {
            let in_a_url = || part["image_url"]["url"].as_str()?.strip_prefix("data:")?.split_once(";base64,");
            let source = &part["source"];
            let as_data =
                || source["mimeType"].as_str().zip(source["value"].as_str()).filter(|_| source["type"] == "data");
            let (media_type, base64) = in_a_url().or_else(as_data).filter(|(kind, _)| kind.starts_with("image/"))?;
            Some(Image::new(media_type, base64))
        };
        let others = self.parts().iter().filter(|part| !part["text"].is_string());
        let fault = "the last of `messages` may hold only text, and images as data in base64";
        others.map(|part| image(part).ok_or_else(|| Reason::Malformed.because(fault))).collect()
    }

    /// `None` for what is no part of the talk, such as a tool's result.
    fn said(&self) -> Option<ChatMessage> {
        let text = Some(self.text()).filter(|text| !text.trim().is_empty())?;
        match self.role.as_str() {
            "user" => Some(ChatMessage::user(text)),
            "assistant" => Some(ChatMessage::assistant(text)),
            "system" | "developer" => Some(ChatMessage::system(text)),
            _ => None,
        }
    }
}

/// The turn that the last of `messages` begins.
pub(super) fn order_for(messages: &[Message]) -> Result<Order> {
    let last = messages.split_last().filter(|(last, _)| last.role == "user");
    let (last, earlier) = last.ok_or_else(|| Reason::Malformed.because("the last of `messages` must be the user's"))?;
    let mut order = Order { message: Some(last.text()), ..Order::default() };
    order.chat.messages.extend(earlier.iter().filter_map(Message::said));
    order.chat.images = last.images()?;
    Ok(order)
}
