//! The editions of the loop's rules. This is the one place that knows how an earlier release read a reply.
//!
//! A stored run must take the steps that it took, even where today's rules would take others. So each reply is stamped
//! with the edition that was current when it arrived, and is always read by that edition's rules, as with Temporal's
//! `patched`. A resumed run is therefore under today's rules from its first new reply on.
//!
//! To change what the loop does with a reply: raise `Edition::CURRENT`, add a `Rule`, and ask for it in the loop.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text::unfenced;

/// The default is that of the first release, whose replies have no stamp.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) struct Edition(u32);

/// A rule that the first release lacked.
pub(crate) enum Rule {
    /// A call that is written after some text is run, and one that is only announced or half written is no answer.
    FinishCalls,
    /// Arguments keep every digit, and are converted to their schema's types or refused.
    CheckArguments,
    /// Calls that may change something run one after another.
    OrderCalls,
    /// Our own tags are taken out of an answer.
    StripMarkup,
    /// A verdict with any doubt in it is a no.
    DoubtVerdicts,
    /// A delegation waits for a person if a guard that matches nothing probably means it.
    GuardTypos,
    /// Arguments and typed answers that nest too deeply to be stored are refused.
    LimitNesting,
    /// A call that a person denied meets `require_tool_use`, so that the agent may end by saying so.
    AcceptDenials,
}

impl Edition {
    pub const CURRENT: Self = Self(1);
    /// A flow's tool call has no reply to carry a stamp, so its rules stay those of the release that brought flows.
    pub const OF_LONE_CALLS: Self = Self(1);

    pub fn has(self, rule: Rule) -> bool {
        let since = match rule {
            Rule::FinishCalls
            | Rule::CheckArguments
            | Rule::OrderCalls
            | Rule::StripMarkup
            | Rule::DoubtVerdicts
            | Rule::GuardTypos
            | Rule::LimitNesting
            | Rule::AcceptDenials => 1,
        };
        self >= Self(since)
    }

    pub fn is_first(&self) -> bool {
        *self == Self::default()
    }
}

/// A verdict as it was read before [`Rule::DoubtVerdicts`]. Stored runs depend on this, so it never changes.
pub(crate) fn first_verdict(reply: &str) -> Result<(), String> {
    const YES: [&str; 7] = ["approved", "approve", "pass", "passed", "valid", "lgtm", "yes"];
    if let Ok(Value::Object(fields)) = serde_json::from_str(unfenced(reply))
        && let Some(is_approved) = YES.iter().find_map(|key| fields.get(*key)?.as_bool())
    {
        let feedback = ["feedback", "reason"].iter().find_map(|key| fields.get(*key)?.as_str());
        return if is_approved { Ok(()) } else { Err(feedback.unwrap_or(reply).to_owned()) };
    }
    let says_yes = |line: &str| {
        let words = line.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let (verdict, rest) = words.split_once(['.', '!', ',', ':', '*']).unwrap_or((&words, ""));
        let hedges = rest
            .split(|c: char| !c.is_alphabetic())
            .any(|word| ["but", "however", "no", "false", "if", "once"].contains(&word));
        (YES.contains(&verdict) && !hedges) || words == "verdict: approved"
    };
    let mut lines = reply.trim().lines();
    let first = lines.next();
    let last = lines.next_back().filter(|line| line.contains("APPROVED"));
    if first.into_iter().chain(last).any(says_yes) { Ok(()) } else { Err(reply.to_owned()) }
}
