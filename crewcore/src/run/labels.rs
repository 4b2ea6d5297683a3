//! Which of a router's labels an answer stands for.

/// The label that `answer` is, apart from its letter case and from any quotes, emphasis or full stop around it.
pub fn label_in<'l>(answer: &str, labels: &'l [String]) -> Option<&'l str> {
    let bare = |text: &str| text.trim_matches(|c: char| c.is_whitespace() || "\"'`*.".contains(c)).to_lowercase();
    let alike: Vec<_> = labels.iter().filter(|label| bare(label) == bare(answer)).collect();
    match alike.as_slice() {
        [only] => Some(only.as_str()),
        several => several.iter().find(|label| label.as_str() == answer.trim()).map(|label| label.as_str()),
    }
}
