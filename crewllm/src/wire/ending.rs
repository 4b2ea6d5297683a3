//! How a provider said that a reply ended.

#[rustfmt::skip]
const OUTPUT_LIMITS: &[&str] = &[
    "length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded", "continuation",
    "pause_turn",
];
const BAD_CALLS: &[&str] = &["malformed_function_call", "malformed_tool_use"];
const LASTING_FAULTS: &[&str] = &["too_many_tool_calls", "missing_thought_signature"];
/// Parts of words, since each server has its own.
#[rustfmt::skip]
const FAULTS: &[&str] = &[
    "abort", "cancel", "deadline", "error", "fail", "incomplete", "insufficient", "interrupt", "malformed", "overload",
    "resource", "timeout", "timed_out", "unavailable",
];
#[rustfmt::skip]
const FILTERS: &[&str] = &[
    "armor", "block", "filter", "guardrail", "moderat", "prohibited", "recitation", "refusal", "safety", "sensitive", "spii",
];

#[derive(Default, PartialEq)]
pub(crate) enum Ending {
    #[default]
    Unknown,
    Complete,
    OutputLimit,
    Blocked(String),
    /// The model wrote a call that the provider could not read.
    BadCall(String),
    /// The same request may fare better.
    Fault(String),
    /// It would not.
    LastingFault(String),
}

impl Ending {
    /// The formats' words for an ending do not clash, and gateways pass on each other's.
    pub fn of(reason: &str) -> Self {
        let word = reason.to_lowercase();
        let has_part = |parts: &[&str]| parts.iter().any(|part| word.contains(part));
        let reason = crewcore::base::text::excerpt(reason, 100);
        match word.as_str() {
            word if OUTPUT_LIMITS.contains(&word) => Self::OutputLimit,
            word if BAD_CALLS.contains(&word) => Self::BadCall(reason),
            word if LASTING_FAULTS.contains(&word) => Self::LastingFault(reason),
            _ if has_part(FILTERS) => Self::Blocked(reason),
            word if has_part(FAULTS) || word == "other" => Self::Fault(reason),
            _ => Self::Complete,
        }
    }

    /// A later frame cannot make good what an earlier one said was wrong.
    pub fn update(&mut self, ending: Self) {
        if matches!(self, Self::Unknown | Self::Complete) || matches!(ending, Self::Fault(_)) {
            *self = ending;
        }
    }
}
