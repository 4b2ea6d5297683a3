//! A download as text, by its kind.

use crewdocs::{IsAbandoned, html};
use encoding_rs::Encoding;
use tokio::sync::oneshot;

use super::download::Download;

pub(super) async fn of(download: Download, raw: bool) -> Result<String, String> {
    let (sender, converted) = oneshot::channel();
    // The receiver is dropped at the tool's timeout, or when the run is cancelled.
    let work = move || {
        let text = convert(&download, raw, &|| sender.is_closed());
        drop(sender.send(text));
    };
    std::thread::Builder::new().spawn(work).map_err(|error| error.to_string())?;
    converted
        .await
        .map_err(|error| error.to_string())?
        .map_err(|reason| format!("The content could not be read: {reason}."))
}

fn convert(
    Download { url, media_type, body }: &Download,
    raw: bool,
    is_abandoned: IsAbandoned<'_>,
) -> Result<String, String> {
    let kind = media_type.as_ref().map_or("", |media_type| media_type.essence_str());
    if body.starts_with(b"%PDF-") || (crewdocs::is_packed(body) && !kind.ends_with("zip")) {
        return crewdocs::unpack(body, is_abandoned).map(|document| document.to_text());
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
    crewdocs::contained(|| {
        let declared = in_header.or_else(|| html::declared_encoding(start).filter(|_| is_html));
        let (text, _) = crewdocs::decode(body, declared);
        if is_html && !raw { html::to_markdown(&text, Some(url), is_abandoned) } else { Ok(text) }
    })
}
