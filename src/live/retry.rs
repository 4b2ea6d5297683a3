//! One model turn: streamed without its secrets or its thinking, sent again after a passing fault, and to a fallback if that lasts.

use std::sync::atomic::Ordering;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use crewcore::base::json::is_too_deep;
use crewcore::base::panics::catch_panic;
use crewcore::base::thinking::without_thinking;
use crewcore::lock;
use crewcore::values::model::{ModelError, ModelErrorKind, ModelReply, ModelRequest, full_stream, stamp};
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use crewcore::values::spans;
use tracing::Instrument;

use super::models::{ModelChain, ResolvedModel};
use super::narration::Narration;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A provider that asks for longer has run out of quota, and the user should hear of it now.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const DEFAULT_RETRIES: u32 = 4;
/// Rate limits count by the minute, and these retries wait at least 90 seconds in all.
const RETRIES_AT_A_RATE_LIMIT: u32 = 7;

pub(super) struct Call<'a> {
    pub scope: Scope<'a>,
    pub request: &'a ModelRequest,
}

/// The reply, and the name of the model that gave it.
pub(super) async fn complete<'a>(
    chain: &'a ModelChain,
    call: &Call<'_>,
    report: &Report,
) -> Result<(ModelReply, &'a str), ModelError> {
    let mut position = chain.current.load(Ordering::Relaxed);
    loop {
        let model = &chain.models[position];
        let fallback = chain.models.get(position + 1);
        match (with_retries(chain, model, fallback.is_some(), call, report).await, fallback) {
            (Err(error), Some(next))
                if matches!(error.kind, ModelErrorKind::Transient | ModelErrorKind::QuotaExceeded) =>
            {
                report.model_retrying(call.scope.task, error.message.clone(), Duration::ZERO);
                report.warn(format!("the fallback `{}` takes over for the rest of the run: {error}", next.name));
                position += 1;
                chain.current.fetch_max(position, Ordering::Relaxed);
            }
            (outcome, _) => {
                let mut reply = outcome?;
                reply.usage.cost = model.cost_of(&reply.usage);
                reply.model.get_or_insert_with(|| model.known_as.1.clone());
                stamp(&mut reply);
                return Ok((reply, &model.name));
            }
        }
    }
}

async fn with_retries(
    chain: &ModelChain,
    model: &ResolvedModel,
    has_fallback: bool,
    call: &Call<'_>,
    report: &Report,
) -> Result<ModelReply, ModelError> {
    let backoff = ExponentialBuilder::new().with_min_delay(FIRST_WAIT).with_max_delay(LONGEST_WAIT).with_factor(3.0);
    let mut waits = backoff.with_jitter().without_max_times().build();
    let mut retries = 0;
    loop {
        let error = match paced_attempt(chain, model, call, report).await {
            Err(error) if error.kind == ModelErrorKind::Transient => error,
            outcome => return outcome,
        };
        let is_worth_waiting_out = error.retry_after.is_some() && !has_fallback;
        let default_retries = if is_worth_waiting_out { RETRIES_AT_A_RATE_LIMIT } else { DEFAULT_RETRIES };
        let asked = error.retry_after.unwrap_or_default();
        if retries >= model.max_retries.unwrap_or(default_retries) || asked > LONGEST_RETRY_AFTER {
            return Err(error);
        }
        // Never less than the backoff, or a provider that asks for no wait would have every retry spent at once.
        let wait = waits.next().unwrap_or(LONGEST_WAIT).max(asked);
        report.model_retrying(call.scope.task, error.message, wait);
        tokio::time::sleep(wait).await;
        retries += 1;
    }
}

async fn paced_attempt(
    chain: &ModelChain,
    model: &ResolvedModel,
    call: &Call<'_>,
    report: &Report,
) -> Result<ModelReply, ModelError> {
    while let Err(wait) = chain.pacer.admit(call.scope.agent, chain.rates) {
        report.rate_limited(call.scope.task, wait);
        tokio::time::sleep(wait).await;
    }
    let span = spans::model(&model.known_as.0, &model.known_as.1);
    let outcome = attempt(model, call, report).instrument(span.clone()).await;
    match &outcome {
        Ok(reply) => spans::replied(&span, call.request, reply, &report.secrets),
        Err(error) => spans::fail(&span, serde_json::json!(error.kind).as_str().unwrap_or_default()),
    }
    outcome
}

async fn attempt(model: &ResolvedModel, call: &Call<'_>, report: &Report) -> Result<ModelReply, ModelError> {
    let has_thought_unmarked = *lock(&model.has_thought_unmarked);
    let may_think_unmarked = has_thought_unmarked.unwrap_or_else(|| crewllm::may_think_unmarked(&model.known_as.1));
    let narration = Narration::new(report, call.scope, may_think_unmarked);
    let receive = |piece: &str| narration.hear(piece);
    let loading = |step: &str, done, total| report.model_loading(step, done, total);
    let warn = |message: &str| report.warn(message);
    let stream = full_stream(&receive, &loading, &warn);
    let limit = model.timeout.unwrap_or(Duration::MAX);
    let replying = tokio::time::timeout(limit, catch_panic(model.model.complete(call.request, &stream)));
    let outcome = match narration.alongside(replying).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(panic)) => Err(ModelError::new(ModelErrorKind::BadReply, format!("the model failed, because {panic}"))),
        Err(_) => Err(ModelError::new(
            ModelErrorKind::Transient,
            format!("the model gave no reply within its `timeout` of {limit:?}"),
        )),
    };
    let mut reply = outcome.map_err(|mut error| {
        report.secrets.scrub_in_place(&mut error.message);
        error
    })?;
    let mut spoken = without_thinking(&reply.text);
    if reply.truncated && has_thought_unmarked == Some(true) && spoken.text == reply.text {
        // The output limit came before the closing tag.
        spoken.text.clear();
    } else if !reply.text.is_empty() {
        *lock(&model.has_thought_unmarked) = Some(spoken.was_unmarked);
    }
    // As text, arguments that nest too deeply can be stored and sent, and the loop then refuses them.
    for call in reply.tool_calls.iter_mut().filter(|call| is_too_deep(&call.arguments)) {
        call.arguments = call.arguments.to_string().into();
        reply.provider_data = None;
    }
    reply.text = spoken.text;
    report.secrets.scrub_in_place(&mut reply.text);
    narration.conclude(&reply.text);
    Ok(reply)
}
