//! The service's MCP tool. A call is a job, and its questions go to the client's user if the client can show a form.

use std::sync::Arc;

use async_trait::async_trait;
use crewcore::step::Decision;
use crewcore::values::context::Depth;
use crewmcp::{Asker, Progress};
use crewserve::{CancelOnDrop, Job, JobStatus, Jobs, Order, Reason, Result, Verdict};
use futures::StreamExt;
use serde_json::{Value, json};

use crate::serve::crew::{definition_of, output_schema, reporter, result_of};
use crate::{BoxError, Crew, Question, QuestionKind, RunContext, ToolDefinition, ToolResult, Toolset};

pub(super) fn server(crew: &Crew, jobs: Jobs) -> crewmcp::ToolServer {
    let definition = definition_of(crew);
    crewmcp::ToolServer {
        name: crew.name().to_owned(),
        output_schemas: Arc::new([(definition.name().to_owned(), output_schema())].into()),
        tools: Arc::new(JobTool { crew: crew.clone(), definition, jobs }),
        context: RunContext::default(),
    }
}

struct JobTool {
    crew: Crew,
    definition: ToolDefinition,
    jobs: Jobs,
}

impl JobTool {
    async fn run(&self, arguments: Value, context: &RunContext) -> Result<Job> {
        let asker = context.state::<Asker>();
        let report =
            context.state::<Progress>().map(|progress| reporter(Progress::clone(&progress), &self.crew.0.spec));
        let (id, mut after) = match asker.as_ref().and_then(|asker| asker.earlier()) {
            Some((state, reply)) => {
                let (id, question) = state.split_once(' ').unwrap_or_default();
                let Some(after) = self.answer(id, question, reply).await? else { return self.jobs.get(id).await };
                (id.to_owned(), after)
            }
            None => {
                let inputs = arguments.as_object().cloned().unwrap_or_default();
                let depth = context.state::<Depth>().map_or(0, |depth| depth.0);
                (self.jobs.start(Order { inputs, depth, ..Order::default() }).await?.0.id, 0)
            }
        };
        loop {
            let guard = CancelOnDrop::new(&self.jobs, &id);
            let mut feed = self.jobs.watch_until_settled(&id, after).await?;
            while let Some(notice) = feed.next().await {
                report.iter().for_each(|report| report(&notice.event));
            }
            // A run that has paused stays for whoever can answer it.
            guard.disarm();
            let job = self.jobs.get(&id).await?;
            let asked = job.output.questions.first().filter(|_| job.status == JobStatus::Paused);
            let Some((question, asker)) = asked.zip(asker.as_ref()) else { return Ok(job) };
            let reply = asker.ask(format!("{id} {}", question.id), &question.to_string(), form_for(question)).await;
            match self.answer(&id, &question.id, reply.as_ref()).await? {
                Some(last_event) => after = last_event,
                None => return self.jobs.get(&id).await,
            }
        }
    }

    /// The number of the job's last event before the answer, or `None` if `reply` decides nothing.
    async fn answer(&self, id: &str, question: &str, reply: Option<&Value>) -> Result<Option<u64>> {
        let Some(decision) = reply.and_then(decision_in) else { return Ok(None) };
        let after = self.jobs.last_event(id).await?;
        self.jobs.answer(id, vec![Verdict::new(question, decision)]).await.map(|()| Some(after))
    }
}

fn form_for(question: &Question) -> Value {
    let text = |title: &str| json!({ "type": "string", "title": title });
    let (fields, required) = match question.kind {
        QuestionKind::Feedback => (json!({ "feedback": text("Feedback") }), "feedback"),
        QuestionKind::UnknownOutcome => {
            (json!({ "retry": { "type": "boolean", "title": "Make the call again" } }), "retry")
        }
        _ => {
            (json!({ "approve": { "type": "boolean", "title": "Approve" }, "reason": text("If not, why") }), "approve")
        }
    };
    json!({ "type": "object", "properties": fields, "required": [required] })
}

fn decision_in(form: &Value) -> Option<Decision> {
    Some(match (form["approve"].as_bool(), form["retry"].as_bool()) {
        (Some(true), _) => Decision::Approve,
        (Some(false), _) => Decision::Deny(form["reason"].as_str().unwrap_or_default().to_owned()),
        (_, Some(true)) => Decision::Retry,
        (_, Some(false)) => Decision::Skip,
        _ => Decision::Feedback(form["feedback"].as_str()?.to_owned()),
    })
}

#[async_trait]
impl Toolset for JobTool {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        Ok(vec![self.definition.clone()])
    }

    async fn call(&self, name: &str, arguments: Value, context: &RunContext) -> ToolResult {
        if name != self.definition.name() {
            return ToolResult::error(format!("there is no tool named `{name}`"));
        }
        match self.run(arguments, context).await {
            Ok(job) if job.status.is_settled() => result_of(&job.output),
            Ok(job) => ToolResult::error(job.trouble()),
            Err(refusal) if refusal.reason == Reason::Busy => ToolResult::error(format!("`{name}` is busy: {refusal}")),
            Err(refusal) => ToolResult::error(refusal.message),
        }
    }
}
