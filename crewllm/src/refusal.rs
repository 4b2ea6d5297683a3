//! A provider's refusals: whether to wait, to shorten or to stop, and which setting to fix.

use std::time::Duration;

use crewcore::base::secrets::Secrets;
use crewcore::base::text::excerpt;
use crewcore::values::model::{ModelError, ModelErrorKind, ModelRequest};
use reqwest::Response;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::settings::Settings;

#[rustfmt::skip]
const QUOTA_CODES: &[&str] = &[
    "insufficient_quota", "billing_hard_limit_reached", "credit_balance_exhausted", "usage_limit_reached",
    "organization_usage_limit_exceeded", "organization_spend_limit_exceeded", "project_spend_limit_exceeded",
    "enforced_spend_limit_reached", "servicequotaexceededexception",
];
#[rustfmt::skip]
const OVERFLOW_WORDS: &[&str] = &[
    "context length", "context limit", "context size", "context window", "too long", "input token count",
    "reduce the length", "input tokens exceeded", "maximum prompt length", "number of tokens allowed",
];
/// Each setting, and the words by which providers name it.
const SETTINGS: &[(&str, &[&str])] = &[
    ("temperature", &["temperature"]),
    ("top_p", &["top_p", "topp"]),
    ("max_tokens", &["max_tokens", "max_completion_tokens", "max_output_tokens", "maxtokens", "maxoutputtokens"]),
    ("reasoning_effort", &["reasoning_effort", "effort", "thinking_level", "thinkinglevel"]),
    ("stream", &["stream"]),
];
const FEWER_TOOLS: &str = "set `tool_search: true` on the agent, or narrow its tools with `tool_filter`";
/// More than most text has, so that a request is not taken for larger than it is.
const BYTES_PER_TOKEN: u64 = 4;

pub(crate) struct Refusal {
    /// For an error within a reply, the status that it would have had on its own.
    pub status: u16,
    is_in_reply: bool,
    headers: HeaderMap,
    /// The object that holds its code and details.
    error: Value,
    /// What the provider said, without secrets.
    reason: String,
    /// That and the parameter that it names, in lower case.
    evidence: String,
}

/// The refusal that a request would meet for the number of its tools, where the provider is known to have a limit.
pub(crate) fn of_toolbox(settings: &Settings, request: &ModelRequest) -> Option<ModelError> {
    let count = request.callable_tools().len();
    let limits = [("openai", 128), ("azure", 128), ("deepseek", 128), ("groq", 128), ("gemini", 512)];
    let (_, limit) = limits.into_iter().find(|(provider, limit)| count > *limit && settings.endpoint.is(provider))?;
    let message = format!("{} takes at most {limit} tools, and the agent has {count}; {FEWER_TOOLS}", settings.label());
    Some(ModelError::new(ModelErrorKind::Rejected, message))
}

impl Refusal {
    pub async fn of_response(response: Response, secrets: &Secrets) -> Self {
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let (reason, body) = crewhttp::refusal_reason(response, secrets).await;
        let body = body.get(0).unwrap_or(&body);
        Self::new(status, headers, body.get("error").filter(|error| error.is_object()).unwrap_or(body), reason)
    }

    /// The error that a frame holds, although the status line had said that all was well.
    pub fn in_frame(frame: &Value, secrets: &Secrets) -> Option<Self> {
        let holder = [frame, &frame["response"], &frame["choices"][0]].into_iter().find(|it| !it["error"].is_null());
        let holder = holder.or_else(|| (frame["type"] == "error" || frame["object"] == "error").then_some(frame))?;
        let error = holder.get("error").filter(|error| error.is_object()).unwrap_or(holder);
        let mut refusal = Self::new(0, HeaderMap::new(), error, crewhttp::reason_in(holder, secrets));
        let number = |code: &Value| code.as_u64().or_else(|| code.as_str()?.parse().ok())?.try_into().ok();
        let mut stated = ["code", "status_code"].into_iter().filter_map(|key| number(&error[key]));
        let has_code = |parts: &[&str]| refusal.codes().any(|code| parts.iter().any(|part| code.contains(part)));
        refusal.status = match stated.find(|status| (400..600).contains(status)) {
            Some(status) => status,
            None if has_code(&["rate_limit", "throttling", "too_many_requests"]) => 429,
            None if has_code(&["authentication", "permission", "invalid_api_key", "accessdenied"]) => 401,
            None if has_code(&["invalid", "validation", "context_length", "not_found", "policy", "tool_use"]) => 400,
            None => 500,
        };
        Some(Self { is_in_reply: true, ..refusal })
    }

    fn new(status: u16, headers: HeaderMap, error: &Value, reason: String) -> Self {
        let evidence = format!("{} {reason}", error["param"].as_str().unwrap_or_default()).to_lowercase();
        Self { status, is_in_reply: false, headers, error: error.clone(), reason, evidence }
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.evidence.contains(phrase))
    }

    /// Whether one of `names` stands in it as a whole word.
    pub fn names(&self, names: &[&str]) -> bool {
        self.evidence.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| names.contains(&word))
    }

    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        numbers_in(&self.evidence)
    }

    /// The setting of `llm` that it names.
    pub fn setting(&self) -> Option<&'static str> {
        SETTINGS.iter().find(|(_, names)| self.names(names)).map(|(setting, _)| *setting)
    }

    pub fn is_about_the_name(&self) -> bool {
        let words =
            ["model not found", "model identifier", "model name", "valid model", "invalid model", "inference profile"];
        matches!(self.status, 300..=399 | 404 | 405)
            || self.codes().any(|code| code == "model_not_found" || code == "invalid_model")
            || self.error["param"] == "model"
            || self.mentions(&words)
            || (self.names(&["model"]) && self.mentions(&["not exist"]))
    }

    /// What was wrong with the model's call, from a provider that checks calls itself.
    pub fn of_call(&self, secrets: &Secrets) -> Option<String> {
        let attempt = excerpt(&secrets.scrub(self.error["failed_generation"].as_str().unwrap_or_default()), 1000);
        let attempt = if attempt.is_empty() { attempt } else { format!(". You wrote: {attempt}") };
        // Groq has a code for it. llama.cpp and Ollama answer with a 500.
        let is_of_a_call =
            self.error["code"] == "tool_use_failed" || self.mentions(&["parse tool call", "parsing tool call"]);
        is_of_a_call.then(|| format!("{}{attempt}", self.reason.trim_end_matches('.')))
    }

    fn header(&self, name: &str) -> Option<&str> {
        Some(self.headers.get(name)?.to_str().ok()?.trim())
    }

    /// Its codes and types, in lower case.
    fn codes(&self) -> impl Iterator<Item = String> {
        let in_body = ["/code", "/type", "/details/error_code"].map(|place| self.error.pointer(place)?.as_str());
        let in_header = self.header("x-amzn-errortype").and_then(|name| name.split(':').next());
        in_body.into_iter().chain([in_header]).flatten().map(str::to_lowercase)
    }

    /// The quotas that Gemini says were exceeded.
    fn violations(&self, part_of_id: &str) -> impl Iterator<Item = &Value> {
        let details = self.error["details"].as_array().into_iter().flatten();
        let violations = details.filter_map(|detail| detail["violations"].as_array()).flatten();
        violations.filter(move |violation| violation["quotaId"].as_str().is_some_and(|id| id.contains(part_of_id)))
    }

    fn is_out_of_quota(&self) -> bool {
        self.status == 402
            || self.codes().any(|code| QUOTA_CODES.contains(&code.as_str()))
            || self.violations("PerDay").next().is_some()
            || (self.status == 400 && self.mentions(&["credit balance", "usage limits"]))
    }

    /// Whether this one request has more tokens than a whole minute allows, so that no wait can help.
    fn outgrows_the_allowance(&self, request_bytes: usize) -> bool {
        let after = |word: &str| numbers_in(self.evidence.split_once(word)?.1).next();
        let is_about_tokens = self.mentions(&["tokens per min", "tpm"]);
        let in_headers = ["x-ratelimit-limit-tokens", "anthropic-ratelimit-input-tokens-limit"];
        let allowance =
            (after("): limit ").or_else(|| after("limit of ")).or_else(|| after("limit ")).filter(|_| is_about_tokens))
                .or_else(|| self.violations("Token").find_map(|quota| quota["quotaValue"].as_str()?.parse().ok()))
                .or_else(|| in_headers.into_iter().find_map(|name| self.header(name)?.parse().ok()));
        let requested =
            after("requested").filter(|_| is_about_tokens).unwrap_or(request_bytes as u64 / BYTES_PER_TOKEN);
        self.mentions(&["request too large", "request is too large"])
            || allowance.is_some_and(|allowance| allowance > 0 && requested > allowance)
    }

    fn is_too_long(&self) -> bool {
        // A field that is too long is no prompt that is.
        let is_about_a_field =
            self.mentions(&["description", "string too long"]) && self.mentions(&["tools", "function"]);
        self.status == 413
            || self.codes().any(|code| code == "context_length_exceeded")
            || (self.mentions(OVERFLOW_WORDS) && !is_about_a_field)
    }

    fn has_too_many_tools(&self) -> bool {
        self.mentions(&["tools", "functions"])
            && self.mentions(&["too long", "too many", "maximum", "at most", "limit"])
            && !self.mentions(&["token", "description"])
    }

    pub fn error(&self, settings: &Settings, request_bytes: usize) -> ModelError {
        let (kind, fix) = self.classify(settings, request_bytes);
        let reason = if self.reason.is_empty() { "no reason given" } else { self.reason.trim_end_matches('.') };
        let answered = if self.is_in_reply { "failed".to_owned() } else { format!("answered HTTP {}", self.status) };
        let mut error = ModelError::new(kind, format!("{} {answered}: {reason}; {fix}", settings.label()));
        // The runtime is more patient with an error that has a time, and a rate limit always ends.
        error.retry_after = self.retry_after().or((self.status == 429).then_some(Duration::ZERO));
        error
    }

    fn classify(&self, settings: &Settings, request_bytes: usize) -> (ModelErrorKind, String) {
        const SHORTEN: &str = "lower `max_result_chars`, or narrow the task's `context`";
        let should_wait = match self.header("x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            _ => matches!(self.status, 408 | 409 | 429 | 500..),
        };
        let (kind, fix) = match self.status {
            _ if self.is_out_of_quota() => {
                (ModelErrorKind::QuotaExceeded, "check the account's credit and quota".into())
            }
            429 if self.outgrows_the_allowance(request_bytes) => {
                (ModelErrorKind::ContextOverflow, format!("{SHORTEN}, or have the account's limit raised"))
            }
            _ if should_wait => (ModelErrorKind::Transient, "try again later, or raise `max_retries`".into()),
            // Gemini and xAI refuse a wrong key with a 400.
            400 | 401 | 403 if self.status != 400 || self.mentions(&["api key"]) => {
                (ModelErrorKind::Unauthorized, format!("check {}", settings.credentials.setting))
            }
            _ if self.has_too_many_tools() => (ModelErrorKind::Rejected, FEWER_TOOLS.into()),
            _ if self.status != 404 && self.is_too_long() => (ModelErrorKind::ContextOverflow, SHORTEN.into()),
            _ => (ModelErrorKind::Rejected, self.fix(settings)),
        };
        (kind, fix)
    }

    fn fix(&self, settings: &Settings) -> String {
        let extra = settings.extra_body.keys().find(|field| self.names(&[&field.to_lowercase()]));
        if self.mentions(&["v1/responses", "responses api", "not a chat model"]) && self.mentions(&["chat"]) {
            "set `api: responses`".to_owned()
        } else if self.is_about_the_name() {
            let is_on_responses = settings.endpoint.format == crate::providers::Format::Responses;
            let api = if is_on_responses && self.status == 404 { ", or try `api: completions`" } else { "" };
            format!("check the model's name and {}{api}", settings.url_setting)
        } else if let Some(field) = extra {
            format!("check `{field}` in `extra_body`")
        } else {
            format!("check `{}`", self.setting().unwrap_or("llm"))
        }
    }

    /// Azure sends `retry-after-ms: 0` beside `retry-after: 1`.
    fn retry_after(&self) -> Option<Duration> {
        let exact = self.header("retry-after-ms").and_then(seconds).map(|thousandfold| thousandfold / 1000);
        let details = self.error["details"].as_array().into_iter().flatten();
        let delay = details.filter_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?)).next();
        exact.filter(|time| !time.is_zero()).or_else(|| crewhttp::retry_after(&self.headers)).or(delay)
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

/// The whole numbers in `text`, which may have commas between their thousands.
fn numbers_in(text: &str) -> impl Iterator<Item = u64> {
    text.split(|c: char| !c.is_alphanumeric() && !",-_".contains(c))
        .filter_map(|word| word.replace(',', "").parse().ok())
}
