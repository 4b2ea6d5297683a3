//! The code blocks of a page.

pub struct Block<'a> {
    /// The prose that leads up to it.
    pub before: &'a str,
    pub language: &'a str,
    pub text: &'a str,
}

pub fn blocks(page: &str) -> Vec<Block<'_>> {
    let parts: Vec<_> = page.split("```").collect();
    let pairs = parts.as_chunks().0.iter();
    pairs
        .map(|[before, block]| (before, block.split_once('\n').unwrap()))
        .map(|(before, (language, text))| Block { before, language, text })
        .collect()
}

pub fn blocks_in<'a>(language: &str, page: &'a str) -> Vec<&'a str> {
    blocks(page).into_iter().filter(|block| block.language == language).map(|block| block.text).collect()
}
