//! A download as text, by its kind.

use crewcore::base::panics::catch_panic_now;
use encoding_rs::{Encoding, UTF_8};
use tokio::sync::oneshot;

use super::download::Download;
use super::{html, pdf};

/// The HTML and PDF libraries recurse as deep as a document nests.
const STACK_BYTES: usize = 64 * 1024 * 1024;

pub(super) async fn of(download: Download, raw: bool) -> Result<String, String> {
    let (sender, converted) = oneshot::channel();
    // The receiver is dropped at the tool's timeout, or when the run is cancelled.
    let work = move || {
        let text = catch_panic_now(|| convert(&download, raw, &|| sender.is_closed())).flatten();
        drop(sender.send(text));
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).map_err(|error| error.to_string())?;
    converted
        .await
        .map_err(|error| error.to_string())?
        .map_err(|reason| format!("The content could not be read: {reason}."))
}

fn convert(
    Download { url, media_type, body }: &Download,
    raw: bool,
    is_abandoned: &dyn Fn() -> bool,
) -> Result<String, String> {
    let kind = media_type.as_ref().map_or("", |media_type| media_type.essence_str());
    if body.starts_with(b"%PDF-") {
        return pdf::to_text(body, is_abandoned).map_err(|error| error.to_string());
    }
    let start = &body[..body.len().min(4096)];
    let is_unlabelled_text =
        ["", "application/octet-stream"].contains(&kind) && !start.contains(&0) && str::from_utf8(body).is_ok();
    let is_text = kind.starts_with("text/")
        || ["json", "xml", "javascript", "yaml", "toml"].iter().any(|end| kind.ends_with(end));
    let is_html =
        kind.contains("html") || (kind.is_empty() && String::from_utf8_lossy(start).to_lowercase().contains("<html"));
    if !(is_text || is_html || is_unlabelled_text) {
        return Ok(format!(
            "[{} of {} bytes, which is not text]",
            if kind.is_empty() { "A file" } else { kind },
            body.len()
        ));
    }
    let in_header = media_type
        .as_ref()
        .and_then(|media_type| Encoding::for_label(media_type.get_param(mime::CHARSET)?.as_str().as_bytes()));
    let encoding = in_header.or_else(|| html::declared_encoding(start).filter(|_| is_html)).unwrap_or(UTF_8);
    let (text, ..) = encoding.decode(body);
    if is_html && !raw { html::to_markdown(&text, url, is_abandoned) } else { Ok(text.into_owned()) }
}
