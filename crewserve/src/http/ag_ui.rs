//! AG-UI, for the web apps that are built on it. A thread is a session.

use std::collections::BTreeSet;

use axum::extract::{Request, State};
use axum::response::Response;
use crewcore::base::json;
use crewcore::base::text::visit_name;
use crewcore::step::{Decision, StepPath};
use crewcore::values::event::Event;
use crewcore::values::question::{Question, QuestionKind};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;
use super::exchange::{body_of, compact, event_stream, frame, typed};
use super::messages::{Message, order_for};
use crate::answers::WrittenVerdict;
use crate::reply::{Piece, pieces};
use crate::{Inputs, Job, JobStatus, Jobs, Order, Reason, Refusal, Result, Verdict};

/// The client's `state` is only what we last sent it. The session has the one that counts.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    thread_id: String,
    run_id: String,
    messages: Option<Vec<Message>>,
    tools: Option<Vec<Value>>,
    context: Option<Vec<Value>>,
    forwarded_props: Option<Forwarded>,
    resume: Option<Vec<Resolution>>,
}

#[derive(Deserialize)]
struct Forwarded {
    inputs: Option<Inputs>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resolution {
    interrupt_id: String,
    status: Resolved,
    #[serde(default)]
    payload: Value,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Resolved {
    Resolved,
    Cancelled,
}

pub(super) async fn run(State(Server { jobs, .. }): State<Server>, request: Request) -> Result<Response> {
    let mut body: Body = body_of(request).await?;
    let mut run = Run { is_a_flow: jobs.profile.is_a_flow, ..Run::default() };
    (run.thread_id, run.run_id) = (body.thread_id.clone(), body.run_id.clone());
    let opening = frame(&json!({ "type": "RUN_STARTED", "threadId": run.thread_id, "runId": run.run_id }));
    let following = async {
        let after = match body.resume.take().filter(|resolutions| !resolutions.is_empty()) {
            Some(resolutions) => go_on(&jobs, &mut run, resolutions).await?,
            None => jobs.start(order_of(body)?).await.map(|(job, _)| run.job = job.id).map(|()| 0)?,
        };
        pieces(&jobs, &run.job, after).await
    };
    let rest = match following.await {
        Ok(pieces) => pieces,
        Err(refusal) if matches!(refusal.reason, Reason::Malformed | Reason::Busy) => return Err(refusal),
        Err(refusal) => stream::iter([Piece::End(Err(refusal))]).boxed(),
    };
    Ok(event_stream(
        stream::iter([opening]).chain(rest.map(move |piece| run.translate(piece).iter().map(frame).collect())),
    ))
}

fn order_of(body: Body) -> Result<Order> {
    let mut order = body.messages.filter(|all| !all.is_empty()).map_or(Ok(Order::default()), |all| order_for(&all))?;
    for (name, _) in
        [("tools", body.tools), ("context", body.context)].iter().filter(|(_, it)| it.iter().flatten().count() > 0)
    {
        order.chat.warnings.push(format!("the client's `{name}` are not used"));
    }
    let inputs = body.forwarded_props.and_then(|props| props.inputs).unwrap_or_default();
    Ok(Order { key: Some(body.run_id), session: Some(body.thread_id), inputs, ..order })
}

/// Answers all that the thread's job asks, and returns the number of its last event before that.
async fn go_on(jobs: &Jobs, run: &mut Run, resolutions: Vec<Resolution>) -> Result<u64> {
    let first = &resolutions[0].interrupt_id;
    let job = jobs.get(first.split_once('/').unwrap_or_default().0).await.ok();
    let job = job.filter(|job| job.ticket.session.as_ref() == Some(&run.thread_id));
    let job = job.ok_or_else(|| Refusal::unknown("interrupt", first))?;
    run.job.clone_from(&job.id);
    let after = jobs.last_event(&job.id).await?;
    // A request that is sent again only follows the job.
    if job.was_answered_by(&run.run_id) {
        return Ok(after);
    }
    let is_resolved = |question: &&Question| resolutions.iter().any(|it| it.interrupt_id == run.id_of(&question.id));
    if let Some(open) = job.output.questions.iter().find(|question| !is_resolved(question)) {
        return Err(Reason::Invalid.because(format!("`resume` lacks the interrupt `{}`", run.id_of(&open.id))));
    }
    let mut verdicts = Vec::new();
    for Resolution { interrupt_id, status, payload } in resolutions {
        let question = job.output.questions.iter().find(|question| run.id_of(&question.id) == interrupt_id);
        let question = question.ok_or_else(|| Refusal::unknown("open interrupt", &interrupt_id))?;
        let verdict = match (question.kind, status) {
            (QuestionKind::Approval, Resolved::Cancelled) => Verdict::new(&question.id, Decision::Deny(String::new())),
            // Nothing else can be left unanswered, and go on.
            (_, Resolved::Cancelled) => return jobs.cancel(&job.id).await.map(|_| after),
            (_, Resolved::Resolved) => {
                verdict_in(payload, question).map_err(|it| Reason::Invalid.because(it.message))?
            }
        };
        verdicts.push(Verdict { message_id: Some(run.run_id.clone()), ..verdict });
        run.announced_calls.insert(run.call_id(question));
    }
    jobs.answer(&job.id, verdicts).await.map(|()| after)
}

fn verdict_in(payload: Value, question: &Question) -> Result<Verdict> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Approval {
        approved: bool,
        edited_args: Option<Inputs>,
        reason: Option<String>,
    }
    if question.kind != QuestionKind::Approval || payload.get("decision").is_some() {
        return typed::<WrittenVerdict>(payload)?.read(Some(&question.id));
    }
    let decision = match typed(payload)? {
        Approval { approved: false, reason, .. } => Decision::Deny(reason.unwrap_or_default()),
        Approval { edited_args, .. } => edited_args.map_or(Decision::Approve, Decision::Edit),
    };
    Ok(Verdict::new(&question.id, decision))
}

/// One stream of events. Whatever it opens, it must close before its end.
#[derive(Default)]
struct Run {
    thread_id: String,
    run_id: String,
    job: String,
    is_a_flow: bool,
    open_steps: BTreeSet<String>,
    has_open_message: bool,
    /// Those that the client was told of when they had to be approved.
    announced_calls: BTreeSet<String>,
}

impl Run {
    /// A step's path is its own within a run, and a thread has many runs.
    fn id_of(&self, path: &str) -> String {
        format!("{}/{path}", self.job)
    }

    fn call_id(&self, approval: &Question) -> String {
        self.id_of(&StepPath::from(approval.id.as_str()).parent().to_string())
    }

    fn translate(&mut self, piece: Piece) -> Vec<Value> {
        match piece {
            Piece::Text(text) => {
                let id = self.id_of("reply");
                let start = json!({ "type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant" });
                let start = (!std::mem::replace(&mut self.has_open_message, true)).then_some(start);
                start
                    .into_iter()
                    .chain([json!({ "type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": text })])
                    .collect()
            }
            Piece::Event(event) => self.of_event(&event),
            Piece::End(outcome) => {
                let steps = std::mem::take(&mut self.open_steps).into_iter();
                let mut events = Vec::from_iter(steps.map(|name| json!({ "type": "STEP_FINISHED", "stepName": name })));
                events.extend(
                    self.has_open_message
                        .then(|| json!({ "type": "TEXT_MESSAGE_END", "messageId": self.id_of("reply") })),
                );
                events.extend(
                    outcome
                        .map_or_else(|it| vec![failure(&it.message, it.status_and_code().1)], |job| self.ending(&job)),
                );
                events
            }
        }
    }

    fn of_event(&mut self, event: &Event) -> Vec<Value> {
        match event {
            Event::MethodStarted { method, visit, .. } => self.start_step(visit_name(method, *visit)),
            Event::MethodFinished { method, visit, .. } => self.finish_step(&visit_name(method, *visit)),
            Event::TaskStarted { task, .. } if !self.is_a_flow => self.start_step(task.clone()),
            Event::TaskFinished { output, .. } if !self.is_a_flow => self.finish_step(&output.name),
            Event::ToolStarted { id, name, arguments, .. } if !self.announced_calls.contains(&self.id_of(id)) => {
                call(&self.id_of(id), name, arguments).into()
            }
            Event::ToolFinished { id, result, .. } => {
                let (id, message_id) = (self.id_of(id), self.id_of(&format!("{id}/result")));
                vec![
                    json!({ "type": "TOOL_CALL_RESULT", "messageId": message_id, "toolCallId": id, "content": result }),
                ]
            }
            Event::Warning { message, .. } => vec![json!({ "type": "CUSTOM", "name": "warning", "value": message })],
            _ => Vec::new(),
        }
    }

    fn start_step(&mut self, name: String) -> Vec<Value> {
        Vec::from_iter(
            self.open_steps.insert(name.clone()).then(|| json!({ "type": "STEP_STARTED", "stepName": name })),
        )
    }

    fn finish_step(&mut self, name: &str) -> Vec<Value> {
        Vec::from_iter(self.open_steps.take(name).map(|name| json!({ "type": "STEP_FINISHED", "stepName": name })))
    }

    fn ending(&self, job: &Job) -> Vec<Value> {
        let output = &job.output;
        let mut events =
            Vec::from_iter(output.state.as_ref().map(|state| json!({ "type": "STATE_SNAPSHOT", "snapshot": state })));
        let (outcome, result) = match job.status {
            JobStatus::Completed => {
                (json!({ "type": "success" }), output.json.clone().unwrap_or_else(|| json!(output.raw)))
            }
            JobStatus::Cancelled => (json!({ "type": "cancelled" }), Value::Null),
            JobStatus::Paused => {
                let approvals = output.questions.iter().filter(|question| question.kind == QuestionKind::Approval);
                events.extend(
                    approvals
                        .flat_map(|it| call(&self.call_id(it), it.tool.as_deref().unwrap_or_default(), &it.arguments)),
                );
                let interrupts: Value = output.questions.iter().map(|question| self.interrupt(question)).collect();
                (json!({ "type": "interrupt", "interrupts": interrupts }), Value::Null)
            }
            _ => return vec![failure(&job.trouble(), job.status.name())],
        };
        let ids = (&self.thread_id, &self.run_id);
        events.push(compact(
            json!({ "type": "RUN_FINISHED", "threadId": ids.0, "runId": ids.1, "result": result, "outcome": outcome }),
        ));
        events
    }

    fn interrupt(&self, question: &Question) -> Value {
        let choice = |decisions: &[&str]| {
            let fields = json!({ "decision": { "enum": decisions }, "text": { "type": "string" } });
            ("input_required", None, fields, "decision")
        };
        let (reason, call_id, fields, required) = match question.kind {
            QuestionKind::Approval => {
                let fields = json!({ "approved": { "type": "boolean" }, "editedArgs": { "type": "object" } });
                ("tool_call", Some(self.call_id(question)), fields, "approved")
            }
            QuestionKind::UnknownOutcome => choice(&["retry", "skip", "result"]),
            _ => choice(&["approve", "answer"]),
        };
        compact(json!({
            "id": self.id_of(&question.id), "reason": reason, "message": question.to_string(), "toolCallId": call_id,
            "responseSchema": { "type": "object", "properties": fields, "required": [required] },
        }))
    }
}

fn call(id: &str, name: &str, arguments: &Value) -> [Value; 3] {
    [
        json!({ "type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name }),
        json!({ "type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": json::to_text(arguments) }),
        json!({ "type": "TOOL_CALL_END", "toolCallId": id }),
    ]
}

fn failure(message: &str, code: &str) -> Value {
    json!({ "type": "RUN_ERROR", "message": message, "code": code })
}
