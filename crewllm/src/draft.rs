//! A request as one model takes it, before it is put in a wire format.

use std::borrow::Cow;

use crewcore::base::text::head;
use crewcore::prompts;
use crewcore::values::model::{Message, ModelReply, ModelRequest};
use crewcore::values::tools::ToolDefinition;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::adjustment::{Adjustment, Adjustments};
use crate::families::{self, Sampling};
use crate::images;
use crate::providers::Format;
use crate::settings::Settings;

/// The key, in a reply's `provider_data`, of the model that it came from.
pub(crate) const SOURCE: &str = "from";
const NEWEST_CLAUDE_OUTPUT_LIMIT: u32 = 128_000;
/// For another maker's model in Anthropic's format, which demands a limit.
const SAFE_OUTPUT_LIMIT: u32 = 8192;

pub(crate) struct Draft<'a> {
    pub settings: &'a Settings,
    pub request: Cow<'a, ModelRequest>,
    pub adjustments: Adjustments,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_tokens: Option<u32>,
    pub reasoning_effort: Option<&'a str>,
    pub is_streamed: bool,
    /// The user's settings that the model is known to refuse.
    pub left_out: Vec<&'static str>,
}

impl<'a> Draft<'a> {
    pub fn new(settings: &'a Settings, request: &'a ModelRequest, adjustments: Adjustments) -> Self {
        let is_kept = |setting| !adjustments.contains(&Adjustment::Without(setting));
        let reasoning_off = adjustments.contains(&Adjustment::ReasoningOff).then_some("none");
        let mut draft = Self {
            settings,
            request: images::fit(request, settings.has_vision && !adjustments.contains(&Adjustment::NoImages)),
            temperature: settings.temperature.filter(|_| is_kept("temperature")),
            top_p: settings.top_p.filter(|_| is_kept("top_p")),
            max_tokens: settings.max_tokens.into_iter().chain(request.max_tokens).min(),
            reasoning_effort: settings
                .reasoning_effort
                .as_deref()
                .filter(|_| is_kept("reasoning_effort"))
                .or(reasoning_off),
            is_streamed: settings.is_streamed && is_kept("stream"),
            left_out: Vec::new(),
            adjustments,
        };
        draft.leave_out_refused_sampling();
        draft.adjust_content();
        draft
    }

    /// A gateway in another maker's format may translate these, so there only a refusal removes them.
    fn leave_out_refused_sampling(&mut self) {
        let model = &self.settings.model;
        let is_makers_format = match self.format() {
            Format::Anthropic | Format::Bedrock => true,
            Format::Responses | Format::ChatCompletions => !families::is_claude(model),
            Format::Gemini | Format::Ollama => false,
        };
        let (takes_temperature, takes_top_p) = match families::sampling(model, self.reasoning_effort) {
            Sampling::Neither if is_makers_format => (false, false),
            Sampling::Either if is_makers_format => (true, self.temperature.is_none()),
            _ => (true, true),
        };
        self.left_out.extend(self.temperature.take_if(|_| !takes_temperature).map(|_| "temperature"));
        self.left_out.extend(self.top_p.take_if(|_| !takes_top_p).map(|_| "top_p"));
    }

    fn adjust_content(&mut self) {
        if self.has(Adjustment::NoSchema) && self.request.output_schema.is_some() {
            self.request.to_mut().output_schema = None;
        }
        for adjustment in &self.adjustments {
            let Adjustment::DescriptionLimit(limit) = *adjustment else { continue };
            let ModelRequest { tools, system, .. } = self.request.to_mut();
            for tool in tools.iter_mut().filter(|tool| tool.description().chars().count() > limit) {
                system.push_str(&prompts::whole_description(tool));
                *tool = ToolDefinition::new(tool.name(), head(tool.description(), limit), tool.parameters().clone());
            }
        }
        if self.has(Adjustment::NoSystemPrompt) && !self.request.system.is_empty() {
            let request = self.request.to_mut();
            let system = std::mem::take(&mut request.system);
            match request.messages.first_mut() {
                Some(Message::User(first)) => *first = format!("{system}\n\n{first}"),
                _ => request.messages.insert(0, Message::User(system)),
            }
        }
    }

    pub fn has(&self, adjustment: Adjustment) -> bool {
        self.adjustments.contains(&adjustment)
    }

    pub fn format(&self) -> Format {
        self.settings.endpoint.format
    }

    /// Whether the model is this provider's, by its prefix or by its address.
    pub fn is_at(&self, provider: &str) -> bool {
        self.settings.endpoint.is(provider)
    }

    /// The tools to declare. Some formats need those of earlier calls, even when no more may be made.
    pub fn tools(&self) -> &[ToolDefinition] {
        let is_always_declared = match self.format() {
            Format::Anthropic | Format::Responses => true,
            Format::Bedrock => self.request.messages.iter().any(|message| matches!(message, Message::Tool(_))),
            _ => self.has(Adjustment::AlwaysDeclareTools),
        };
        if is_always_declared { &self.request.tools } else { self.request.callable_tools() }
    }

    /// Whether the declared tools must not be called.
    pub fn forbids_calls(&self) -> bool {
        self.request.must_answer && !self.tools().is_empty()
    }

    /// Writing to a cache costs extra, which pays only if more turns will follow.
    pub fn wants_caching(&self) -> bool {
        !self.request.callable_tools().is_empty() && !self.has(Adjustment::Without("cache_control"))
    }

    /// `max_tokens`, or else the model's own limit, since Claude's thinking counts against it.
    pub fn output_limit(&self) -> u32 {
        let learnt = self.adjustments.iter().find_map(|adjustment| match adjustment {
            Adjustment::OutputLimit(tokens) => Some(*tokens),
            _ => None,
        });
        let unknown =
            if families::is_claude(&self.settings.model) { NEWEST_CLAUDE_OUTPUT_LIMIT } else { SAFE_OUTPUT_LIMIT };
        self.max_tokens.or(learnt).or(self.settings.published.output_limit).unwrap_or(unknown)
    }

    /// What the format named `key` kept with a reply. After a fallback it is another model's, which this one would refuse.
    pub fn kept<'r>(&self, reply: &'r ModelReply, key: &str) -> &'r Value {
        let is_ours = |data: &&Value| data[SOURCE].as_str().is_none_or(|source| source == self.settings.full_name());
        let data = reply.provider_data.as_ref().filter(is_ours).filter(|_| !self.has(Adjustment::NoEarlierReasoning));
        data.map_or(&Value::Null, |data| &data[key])
    }

    /// A call's id as this provider takes it. One of another form becomes a hash of itself.
    pub fn call_id<'i>(&self, id: &'i str) -> Cow<'i, str> {
        let has_only = |others: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
        let is_taken = match self.format() {
            Format::Anthropic => has_only("_-"),
            Format::Bedrock => has_only("_-") && id.len() <= 64,
            Format::Responses => id.len() <= 64,
            _ if self.is_at("mistral") => has_only("") && id.len() == 9,
            _ => id.len() <= 40 || !(self.is_at("openai") || self.is_at("azure")),
        };
        if is_taken { id.into() } else { format!("{:.9x}", Sha256::digest(id)).into() }
    }
}
