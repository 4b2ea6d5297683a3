//! What a model's name tells that no catalogue does. A name that is newer than any here behaves as the newest.

#[rustfmt::skip]
const SEEING: &[&str] = &[
    "claude", "deepseek-flash", "gemini", "gemma-3", "gemma3", "gpt-4-turbo", "gpt-4.1", "gpt-4o", "grok-4", "llama-4",
    "llama4", "llava", "pixtral", "vision", "-vl", "5vl",
];
/// Their chat templates write the opening tag, so a server that passes thinking on shows only the closing one.
const THINKING_UNMARKED: &[&str] = &["deepseek-r1", "minimax-m", "nemotron", "qwen3", "qwq", "thinking"];

/// A major and a minor version.
type Version = (u32, u32);

pub(crate) fn can_see(model: &str) -> bool {
    let model = model.to_lowercase();
    ["o1", "o3", "o4-mini"].contains(&model.as_str())
        || gpt_version(&model) >= Some((5, 0))
        || SEEING.iter().any(|family| model.contains(family))
}

pub fn may_think_unmarked(model: &str) -> bool {
    let model = model.to_lowercase();
    THINKING_UNMARKED.iter().any(|family| model.contains(family))
}

pub(crate) fn is_claude(model: &str) -> bool {
    model.to_lowercase().contains("claude")
}

/// Which of `temperature` and `top_p` a model takes.
pub(crate) enum Sampling {
    Both,
    Either,
    Neither,
}

pub(crate) fn sampling(model: &str, reasoning_effort: Option<&str>) -> Sampling {
    let model = model.to_lowercase();
    if let Some((_, name)) = model.split_once("claude-") {
        return match version_in(name) {
            Some(version) if version < (4, 1) => Sampling::Both,
            Some(version) if version < (4, 7) => Sampling::Either,
            _ => Sampling::Neither,
        };
    }
    let is_reasoning = match reasoning_effort {
        Some("none") => false,
        Some(_) => gpt_version(&model) >= Some((5, 0)),
        None => gpt_version(&model) >= Some((5, 6)),
    };
    if is_reasoning { Sampling::Neither } else { Sampling::Both }
}

fn gpt_version(model: &str) -> Option<Version> {
    let name = model.strip_prefix("gpt-").filter(|name| name.starts_with(|c: char| c.is_ascii_digit()))?;
    // Azure writes gpt-3.5 as `gpt-35`.
    version_in(name.split('-').next()?).filter(|(major, _)| *major != 35)
}

/// The first numbers in a name such as `opus-4-7` or `3.5-sonnet`. A date is no minor version.
fn version_in(name: &str) -> Option<Version> {
    let number = |part: &str| part.parse().ok().filter(|_| part.len() <= 2);
    let mut parts = name.split(['-', '.', '@', ':']).skip_while(|part| number(part).is_none());
    Some((number(parts.next()?)?, parts.next().and_then(number).unwrap_or(0)))
}
