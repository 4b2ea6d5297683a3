//! Changes to a request that a provider's refusal calls for. Each is made once, with a warning, and then remembered.

use std::collections::BTreeSet;

use crewcore::values::model::Message;

use crate::draft::Draft;
use crate::images;
use crate::providers::Format;
use crate::refusal::Refusal;

/// The limit of OpenAI's older API and of Azure, for a refusal that does not say its own.
const USUAL_DESCRIPTION_LIMIT: usize = 1024;
/// The fields that we add for our own sake, which a server need not know.
const OUR_FIELDS: [&str; 4] = ["stream_options", "include", "prompt_cache_key", "store"];
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "unsupported", "not support", "n't support", "unknown", "unrecognized", "unrecognised", "unexpected", "deprecated",
    "not permitted", "not allowed", "not accept", "not enabled", "not available", "unavailable", "forbidden", "extra ",
    "additional propert", "cannot both", "only the default", "only be set", "must be verified", "instead",
];

pub(crate) type Adjustments = BTreeSet<Adjustment>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Adjustment {
    /// A setting, or one of our own fields.
    Without(&'static str),
    /// `max_completion_tokens` for `max_tokens`, or the reverse.
    OtherTokenField,
    OutputLimit(u32),
    ReasoningOff,
    NoSystemPrompt,
    /// Tools are declared beside a history of calls, even when none may be called.
    AlwaysDeclareTools,
    DescriptionLimit(usize),
    /// Claude drops the thinking that is bound to a conversation that has since changed.
    DropBoundThinking,
    NoEarlierReasoning,
    BlankReasoning,
    NoImages,
    NoSchema,
}

impl Adjustment {
    /// What the model is said to do, and what we do about it.
    pub fn warning(self) -> String {
        match self {
            Self::Without(name) => format!("refused `{name}`, so that is left out"),
            Self::OtherTokenField => {
                "takes only one of `max_tokens` and `max_completion_tokens`, so the limit is renamed".to_owned()
            }
            Self::OutputLimit(tokens) => format!("writes at most {tokens} tokens, so that is its `max_tokens`"),
            Self::ReasoningOff => "takes tools on Chat Completions only with `reasoning_effort: none`, so it does not \
                reason; set `api: responses` to have both"
                .to_owned(),
            Self::NoSystemPrompt => {
                "refused a system prompt, so that goes in the first message; set `use_system_prompt: false`".to_owned()
            }
            Self::AlwaysDeclareTools => "refused earlier calls without their tools, so those are declared".to_owned(),
            Self::DescriptionLimit(limit) => {
                format!("takes {limit} characters of a tool's description, so longer ones go in the system prompt")
            }
            Self::DropBoundThinking => {
                "refused thinking from before its tools or history changed, so it is told to drop that".to_owned()
            }
            Self::NoEarlierReasoning => "refused the reasoning of earlier turns, so that is left out".to_owned(),
            Self::BlankReasoning => "wants `reasoning_content` in each turn, so a blank one is sent".to_owned(),
            Self::NoImages => "refused a request with images, so it is not shown them; set `vision: false`".to_owned(),
            Self::NoSchema => {
                "refused a request for structured output, so the schema is only in the prompt, and is checked here"
                    .to_owned()
            }
        }
    }

    /// Whether it holds for every request to the model. One schema or image may be at fault alone.
    pub fn is_lasting(self, refusal: &Refusal) -> bool {
        !matches!(self, Self::NoImages | Self::NoSchema) || refusal.mentions(UNSUPPORTED)
    }
}

/// What the refusal of `draft` calls for, unless that had been done. `sent` are the fields that we put in its body.
pub(crate) fn called_for(refusal: &Refusal, draft: &Draft<'_>, sent: &[String]) -> Option<Adjustment> {
    let mut candidates = of_fields(refusal, draft, sent).chain(of_content(refusal, draft));
    candidates.find(|adjustment| !draft.has(*adjustment))
}

fn of_fields(refusal: &Refusal, draft: &Draft<'_>, sent: &[String]) -> impl Iterator<Item = Adjustment> {
    let was_sent =
        |field: &str| sent.iter().any(|sent| sent == field) && !draft.settings.extra_body.contains_key(field);
    let is_unsupported = refusal.mentions(UNSUPPORTED);
    let is_refused = |names: &[&str]| is_unsupported && refusal.names(names);
    let token_fields = ["max_tokens", "max_completion_tokens"];
    let is_chat = draft.format() == Format::ChatCompletions;
    let tools_need_no_reasoning = refusal.mentions(&["reasoning"]) && refusal.names(&["tools"]);
    let has_default_limit = draft.max_tokens.is_none() && draft.format() != Format::ChatCompletions;
    let lower_limit = refusal.numbers().filter(|limit| (1000..u64::from(draft.output_limit())).contains(limit)).max();

    let ours = OUR_FIELDS.map(|field| {
        let is_plainly_ours = field.contains('_') && refusal.names(&[field]);
        (was_sent(field) && (is_plainly_ours || is_refused(&[field])), Adjustment::Without(field))
    });
    let settings = [
        (
            is_chat && tools_need_no_reasoning && draft.reasoning_effort.is_none() && !draft.tools().is_empty(),
            Adjustment::ReasoningOff,
        ),
        (is_chat && token_fields.into_iter().any(was_sent) && is_refused(&token_fields), Adjustment::OtherTokenField),
        (
            has_default_limit && lower_limit.is_some() && refusal.names(&["max_tokens", "maxtokens", "tokens"]),
            Adjustment::OutputLimit(lower_limit.and_then(|limit| limit.try_into().ok()).unwrap_or_default()),
        ),
        (draft.top_p.is_some() && is_refused(&["top_p", "topp"]), Adjustment::Without("top_p")),
        (draft.temperature.is_some() && is_refused(&["temperature"]), Adjustment::Without("temperature")),
        (
            draft.settings.reasoning_effort.is_some()
                && !tools_need_no_reasoning
                && is_refused(&["reasoning_effort", "effort", "thinking_level", "thinkinglevel", "think", "level"]),
            Adjustment::Without("reasoning_effort"),
        ),
        (draft.is_streamed && is_refused(&["stream", "streaming"]), Adjustment::Without("stream")),
        (refusal.mentions(&["cache_control", "cachepoint", "prompt caching"]), Adjustment::Without("cache_control")),
    ];
    ours.into_iter().chain(settings).filter_map(|(applies, adjustment)| applies.then_some(adjustment))
}

fn of_content(refusal: &Refusal, draft: &Draft<'_>) -> impl Iterator<Item = Adjustment> {
    let request = &*draft.request;
    let is_unsupported = refusal.mentions(UNSUPPORTED);
    let has_turns = request.messages.iter().any(|message| matches!(message, Message::Assistant(_)));
    let has_results = request.messages.iter().any(|message| matches!(message, Message::Tool(_)));
    let longest = draft.tools().iter().map(|tool| tool.description().chars().count()).max().unwrap_or_default();
    let stated = refusal.numbers().filter_map(|limit| usize::try_from(limit).ok());
    let limit = stated.filter(|limit| (200..longest).contains(limit)).min().unwrap_or(USUAL_DESCRIPTION_LIMIT);
    let names_reasoning = refusal.mentions(&["reasoning_content", "reasoning_details", "encrypted", "'reasoning'"]);
    let is_bound = refusal.mentions(&["bound to a different conversation"]);
    let has_images = images::any(request);
    let has_schema = request.output_schema.is_some();
    // A refusal that names no cause may still be of these two, and a request is of use without either.
    let names_no_cause = refusal.setting().is_none() && !refusal.is_about_the_name();
    [
        (is_bound, Adjustment::DropBoundThinking),
        (
            has_turns && names_reasoning && !is_unsupported && draft.format() == Format::ChatCompletions,
            Adjustment::BlankReasoning,
        ),
        (has_turns && (names_reasoning || is_bound), Adjustment::NoEarlierReasoning),
        (refusal.mentions(&["description"]) && longest > limit, Adjustment::DescriptionLimit(limit)),
        (
            !request.system.is_empty() && is_unsupported && refusal.names(&["system", "developer"]),
            Adjustment::NoSystemPrompt,
        ),
        (
            has_results && request.must_answer && draft.tools().is_empty() && refusal.names(&["tools", "toolconfig"]),
            Adjustment::AlwaysDeclareTools,
        ),
        (has_images && refusal.mentions(&["image", "vision", "multimodal"]), Adjustment::NoImages),
        (has_schema && names_no_cause, Adjustment::NoSchema),
        (has_images && names_no_cause, Adjustment::NoImages),
    ]
    .into_iter()
    .filter_map(|(applies, adjustment)| applies.then_some(adjustment))
}
