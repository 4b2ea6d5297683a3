use std::path::Path;

use crewcore::base::text::excerpt;
use crewdocs::{Folder, MAX_WALKED};
use wildmatch::WildMatch;

const MAX_HITS: usize = 100;
const MAX_SEARCHED_BYTES: u64 = 8 * 1024 * 1024;

/// The files whose name matches `pattern`, and the lines that hold it, without regard to case.
pub(super) fn search(folder: &Folder, path: &str, pattern: &str) -> Result<String, String> {
    let wanted = pattern.trim().to_lowercase();
    if wanted.is_empty() {
        return Err("The pattern is empty. Give some text to find, or * for every file.".to_owned());
    }
    let glob = WildMatch::new(&format!("*{}", wanted.trim_start_matches("**/")));
    let hits_in = |file: String| {
        let name = file.to_lowercase();
        let mut hits = Vec::from_iter((name.contains(&wanted) || glob.matches(&name)).then(|| file.clone()));
        let text = if wanted.contains('*') {
            String::new()
        } else {
            folder.text(Path::new(&file), MAX_SEARCHED_BYTES).unwrap_or_default()
        };
        let lines = text.lines().zip(1..).filter(|(line, _)| line.to_lowercase().contains(&wanted)).take(MAX_HITS + 1);
        hits.extend(lines.map(|(line, number)| format!("{file}:{number}: {}", excerpt(line, 200))));
        hits
    };
    let mut hits: Vec<_> = folder.walk(&folder.find(path)?).flat_map(hits_in).take(MAX_HITS + 1).collect();
    if let Some(extra) = hits.get_mut(MAX_HITS) {
        *extra = format!("[There are more than {MAX_HITS} matches. Narrow the pattern or the path.]");
    }
    Ok(match hits.is_empty() {
        true => format!(
            "Nothing matches `{pattern}`. (At most {MAX_WALKED} files are searched, of up to {} MiB each.)",
            MAX_SEARCHED_BYTES >> 20
        ),
        false => hits.join("\n"),
    })
}
