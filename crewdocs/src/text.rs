//! From bytes to text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

/// The text, and whether any of it was malformed. A byte-order mark holds over `declared`.
pub fn decode(bytes: &[u8], declared: Option<&'static Encoding>) -> (String, bool) {
    let encoding = declared.unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        detector.guess(None, Utf8Detection::Allow)
    });
    let (text, _, is_malformed) = encoding.decode(bytes);
    (text.into_owned(), is_malformed)
}

/// The encoding that [`decode`] would take, for a file that is too long to hold.
#[cfg(feature = "office")]
pub(crate) fn encoding_of(mut file: impl std::io::Read) -> std::io::Result<&'static Encoding> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = file.read(&mut buffer)?;
        detector.feed(&buffer[..length], length == 0);
        if length == 0 {
            return Ok(detector.guess(None, Utf8Detection::Allow));
        }
    }
}

/// With plain line ends. It refuses what is no text.
pub(crate) fn strictly(bytes: &[u8], declared: Option<&'static Encoding>) -> Result<String, String> {
    match decode(bytes, declared) {
        (text, _) if text.contains('\0') => Err(format!("it is {} bytes of binary data", bytes.len())),
        (_, true) => Err("it is not in the encoding that it names; save it as UTF-8".to_owned()),
        (text, false) => Ok(text.replace("\r\n", "\n")),
    }
}
