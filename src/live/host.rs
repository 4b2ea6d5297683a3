//! What an MCP server reaches of this run, during one call.

use std::sync::Arc;

use async_trait::async_trait;
use crewcore::base::panics::catch_panic;
use crewcore::base::text::excerpt;
use crewcore::run::MAX_ADJUSTMENTS;
use crewcore::step::{Draw, Spending, StepPath};
use crewcore::values::context::RunContext;
use crewcore::values::elicitation::{Elicitation, ElicitationReply};
use crewcore::values::host::Host;
use crewcore::values::model::{ModelErrorKind, ModelReply, ModelRequest};
use crewcore::values::person::Person;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;

use super::Budget;
use super::models::ModelChain;
use super::retry;

pub(crate) struct CallHost {
    pub report: Arc<Report>,
    pub person: Option<Arc<dyn Person>>,
    /// Both are absent outside a crew.
    pub model: Option<Arc<ModelChain>>,
    pub budget: Option<Arc<Budget>>,
    pub context: RunContext,
    pub path: StepPath,
}

#[async_trait]
impl Host for CallHost {
    fn progress(&self, progress: f64, total: Option<f64>, message: Option<&str>) {
        let task = self.path.name_of_task(self.context.task_name());
        self.report.tool_progress(&task, &self.path.to_string(), progress, total, message);
    }

    fn log(&self, server: &str, level: &str, message: &str) {
        self.report.server_log(server, level, message);
    }

    fn warn(&self, message: &str) {
        self.report.warn(message);
    }

    async fn elicit(&self, mut request: Elicitation) -> ElicitationReply {
        self.report.secrets.scrub_in_place(&mut request.message);
        self.report.secrets.scrub_json(&mut request.schema);
        let reply = match &self.person {
            Some(person) => match (catch_panic(person.elicit(&self.context, &request)), &self.budget) {
                (question, Some(budget)) => budget.paused(&self.path, question).await,
                (question, None) => question.await,
            },
            None => Err("there is nobody to ask".to_owned()),
        };
        reply.unwrap_or_else(|reason| {
            let question = excerpt(&request.message, 200);
            self.report.warn(format!(
                "a question of the MCP server `{}` was declined, because {reason}: {question}",
                request.server
            ));
            ElicitationReply::Decline
        })
    }

    async fn sample(&self, mut request: ModelRequest) -> Result<(String, ModelReply), String> {
        let model = self.model.as_ref().ok_or("there is no model outside an agent's tool call")?;
        let context = &self.context;
        let secrets = &self.report.secrets;
        secrets.scrub_in_place(&mut request.system);
        for message in &mut request.messages {
            match message {
                crate::Message::User(text) => secrets.scrub_in_place(text),
                crate::Message::Assistant(reply) => secrets.scrub_in_place(&mut reply.text),
                _ => {}
            }
        }
        let task = self.path.name_of_task(context.task_name());
        let scope = Scope { task: &task, agent: context.agent_name(), role: context.agent_role() };
        // Its text is the server's business, and is not streamed as the agent's.
        let unheard = Report::new(secrets.clone(), Vec::new());
        let call = retry::Call { scope, request: &request };
        let mut adjustments = 0;
        let outcome = loop {
            self.budget
                .iter()
                .try_for_each(|budget| budget.meter.draw(Draw::Request, &budget.limits))
                .map_err(|_| "the run has reached a limit")?;
            match retry::complete(model, &call, &unheard).await {
                Err(error) if error.kind == ModelErrorKind::Adjusted && adjustments < MAX_ADJUSTMENTS => {
                    adjustments += 1
                }
                outcome => break outcome,
            }
        };
        unheard.conclude(None).warnings.into_iter().for_each(|warning| self.report.warn(warning));
        let (mut reply, name) = outcome.map_err(|error| {
            self.report.warn(format!("a server's request to the model failed: {error}"));
            "the model request failed"
        })?;
        reply.usage.requests = 1;
        if let Some(budget) = &self.budget {
            budget.add_sampled(&self.path, Spending { model: reply.model.clone(), usage: reply.usage });
        }
        self.report.model_replied(scope, reply.model.clone(), reply.usage);
        Ok((name.to_owned(), reply))
    }
}

impl CallHost {
    /// Its context, through which a toolset can reach it.
    pub fn into_context(self) -> RunContext {
        crewcore::values::context::with_host(self.context.clone(), Arc::new(self))
    }
}
