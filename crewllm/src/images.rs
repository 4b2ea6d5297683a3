//! Which images are sent. Those that tools return may be left out, and a task's own never are.

use std::borrow::Cow;

use crewcore::values::model::{Message, ModelRequest};
use crewcore::values::tools::{Image, ToolResult};

/// What every provider takes.
const MEDIA_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_IMAGE_BYTES: usize = 5 * 1024 * 1024;
/// An agent that takes a screenshot in each turn would outgrow any request, so only the latest are sent.
const MAX_IMAGES: usize = 20;
const MAX_TOTAL_BYTES: usize = 16 * 1024 * 1024;

pub(crate) fn any(request: &ModelRequest) -> bool {
    request.messages.iter().any(|message| !of(message).is_empty())
}

/// Why the images among a task's `input_files` cannot be sent, if they cannot.
pub(crate) fn unsendable_attachments(request: &ModelRequest, has_vision: bool) -> Option<String> {
    let Some(Message::Images(images)) = request.messages.iter().find(|it| matches!(it, Message::Images(_))) else {
        return None;
    };
    let bytes: usize = images.iter().map(|image| image.base64().len()).sum();
    if !has_vision {
        return Some("it cannot see the attached images; use a model that can, or set `vision: true`".to_owned());
    }
    (images.len() > MAX_IMAGES || bytes > MAX_TOTAL_BYTES)
        .then(|| format!("a task may have {MAX_IMAGES} images, of 12 MiB together; attach fewer"))
}

pub(crate) fn of(message: &Message) -> &[Image] {
    if let Message::Tool(tool) = message { tool.result.images() } else { &[] }
}

/// The request with only the images that can be sent.
pub(crate) fn fit(request: &ModelRequest, has_vision: bool) -> Cow<'_, ModelRequest> {
    if !any(request) {
        return Cow::Borrowed(request);
    }
    let mut request = request.clone();
    let mut count = 0;
    let mut bytes = 0;
    for message in request.messages.iter_mut().rev() {
        let Message::Tool(tool) = message else { continue };
        let images = tool.result.images().to_vec();
        let usable = images.into_iter().filter(|image| {
            has_vision && MEDIA_TYPES.contains(&image.media_type()) && image.base64().len() <= MAX_IMAGE_BYTES
        });
        let kept = usable.take_while(|image| {
            count += 1;
            bytes += image.base64().len();
            count <= MAX_IMAGES && bytes <= MAX_TOTAL_BYTES
        });
        tool.result = kept.fold(std::mem::take(&mut tool.result).without_images(), ToolResult::with_image);
    }
    Cow::Owned(request)
}
