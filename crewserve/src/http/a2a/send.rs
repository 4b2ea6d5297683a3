//! A message from another agent: it starts a task, or answers one that has paused.

use crewcore::step::Decision;
use crewcore::values::context::DEPTH_KEY;
use crewcore::values::question::{Question, QuestionKind};
use serde::Deserialize;
use serde_json::Value;

use super::wire::context_of;
use super::{Fault, NO_PUSH, UNSUPPORTED_CONTENT, UNSUPPORTED_OPERATION};
use crate::answers::WrittenVerdict;
use crate::http::exchange::typed;
use crate::{Inputs, Job, Jobs, Order, Reason, Verdict};

#[derive(Deserialize)]
pub(super) struct Params {
    message: Message,
    #[serde(default)]
    pub configuration: Value,
    metadata: Option<Inputs>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    message_id: String,
    parts: Vec<Value>,
    task_id: Option<String>,
    context_id: Option<String>,
}

/// The job, and the number of its last event before this message.
pub(super) async fn send(
    jobs: &Jobs,
    Params { message, configuration, metadata }: Params,
) -> Result<(Job, u64), Fault> {
    if ["pushNotificationConfig", "taskPushNotificationConfig"].iter().any(|name| !configuration[name].is_null()) {
        return Err(NO_PUSH.into());
    }
    let (text, data) = contents_of(&message.parts)?;
    let [task_id, context_id] = [message.task_id, message.context_id].map(|id| id.filter(|id| !id.is_empty()));
    let Some(task_id) = task_id else {
        let mut metadata = metadata.unwrap_or_default();
        let depth = metadata.shift_remove(DEPTH_KEY).and_then(|depth| depth.as_u64()).unwrap_or_default();
        // The same message must come to the same session, or it would be another request.
        let session = context_id.unwrap_or_else(|| jobs.id_of(&format!("context of {}", message.message_id)));
        let (key, session, inputs) = (Some(message.message_id), Some(session), data.unwrap_or_default());
        return Ok((
            jobs.start(Order { key, session, inputs, metadata, message: text, depth, ..Order::default() }).await?.0,
            0,
        ));
    };
    let after = jobs.last_event(&task_id).await?;
    let job = jobs.get(&task_id).await?;
    if context_id.is_some_and(|id| id != context_of(&job)) {
        return Err(Reason::Invalid.because("`contextId` is not that of the task").into());
    }
    if !job.was_answered_by(&message.message_id) {
        let Some(question) = job.output.questions.first().filter(|_| !job.status.has_ended()) else {
            let fault =
                format!("the task is {} and asks nothing; leave out `taskId` to start another", job.status.name());
            return Err(Fault(UNSUPPORTED_OPERATION, fault));
        };
        let verdict = match data {
            Some(data) => typed::<WrittenVerdict>(data.into())?.read(Some(&question.id))?,
            None => Verdict::new(&question.id, decision_in(text.unwrap_or_default(), question)?),
        };
        let answered = jobs.answer(&job.id, vec![Verdict { message_id: Some(message.message_id), ..verdict }]).await;
        answered.map_err(|it| if it.reason == Reason::NotFound { Reason::Invalid.because(it.message) } else { it })?;
    }
    Ok((job, after))
}

fn contents_of(parts: &[Value]) -> Result<(Option<String>, Option<Inputs>), Fault> {
    let (mut texts, mut data) = (Vec::new(), None::<Inputs>);
    for part in parts {
        match (part["text"].as_str(), part.get("data")) {
            (Some(text), _) => texts.push(text),
            (_, Some(Value::Object(fields))) => data.get_or_insert_default().extend(fields.clone()),
            (_, Some(_)) => return Err(Reason::Invalid.because("the `data` of a part must be an object").into()),
            _ => return Err(Fault(UNSUPPORTED_CONTENT, "a part may be only text or data, and no file".to_owned())),
        }
    }
    let text = Some(texts.join("\n")).filter(|text| !text.trim().is_empty());
    if text.is_none() && data.is_none() {
        return Err(Reason::Invalid.because("`message.parts` has no text and no data").into());
    }
    Ok((text, data))
}

/// Only the one word approves, so that no other reply can pass for consent.
fn decision_in(text: String, question: &Question) -> Result<Decision, Fault> {
    Ok(match (question.kind, text.trim().to_lowercase().as_str()) {
        (QuestionKind::Feedback, _) => Decision::Feedback(text),
        (QuestionKind::UnknownOutcome, "retry") => Decision::Retry,
        (QuestionKind::UnknownOutcome, "skip") => Decision::Skip,
        (QuestionKind::UnknownOutcome, _) => return Err(Reason::Invalid.because("reply `retry` or `skip`").into()),
        (_, "approve") => Decision::Approve,
        _ => Decision::Deny(text),
    })
}
