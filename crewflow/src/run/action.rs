//! What a method, or a step of an `each`, does.

use std::sync::Arc;

use crewcore::step::{Backend, Step, StepPath};
use crewcore::values::failure::Failure;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use serde_json::{Map, Value};

use super::Run;
use crate::chat::route_in;
use crate::data::{Datum, Snapshot};
use crate::spec::Action;

/// An action's place in its run.
pub(super) struct Work<'a, B> {
    pub run: &'a Run<'a, B>,
    pub report: &'a Arc<Report>,
    pub path: StepPath,
    /// If there are any, an agent or a crew must answer with one of them.
    pub labels: &'a [String],
    /// Whether its failure ends the run. A resume then makes the call that failed again.
    pub is_last_chance: bool,
}

pub(super) struct Acted {
    pub output: Arc<Datum>,
    /// What its code changed in the state.
    pub changes: Map<String, Value>,
}

pub(super) enum Fault {
    /// One that `retry` and `on_error` are for.
    Handleable {
        reason: String,
        cause: Option<Box<Failure>>,
    },
    Fatal(Failure),
}

impl From<String> for Fault {
    fn from(reason: String) -> Self {
        Self::Handleable { reason, cause: None }
    }
}

impl From<Failure> for Fault {
    /// No `on_error` gets round a limit, a guard, or a fault of the run itself.
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Model { .. }
            | Failure::ServerUnavailable { .. }
            | Failure::Prompt { .. }
            | Failure::TimedOut { .. }
            | Failure::NoAnswer { .. }
            | Failure::InvalidAnswer { .. }
            | Failure::Rejected { .. }
            | Failure::Inapplicable { .. }
            | Failure::OutputFile { .. } => {
                Self::Handleable { reason: failure.to_string(), cause: Some(Box::new(failure)) }
            }
            _ => Self::Fatal(failure),
        }
    }
}

impl Fault {
    /// Says where within its method it happened.
    pub fn within(self, place: &str) -> Self {
        match self {
            Self::Handleable { reason, cause } => Self::Handleable { reason: format!("{place}: {reason}"), cause },
            fatal => fatal,
        }
    }
}

impl<'a, B: Backend> Work<'a, B> {
    pub async fn act(&self, action: &Action, snapshot: &Snapshot) -> Result<Acted, Fault> {
        match action {
            Action::Each(each) => Box::pin(self.each(each, snapshot)).await,
            single => self.act_once(single, snapshot).await,
        }
    }

    /// The heavy kinds are boxed, so that a visit to an expression stays small.
    pub async fn act_once(&self, action: &Action, snapshot: &Snapshot) -> Result<Acted, Fault> {
        let secrets = &self.report.secrets;
        let mut changes = Map::new();
        let output = match action {
            Action::Expression(expression) => expression.evaluate(snapshot, secrets)?,
            Action::Agent(agent) if let Some(fallback) = &agent.fallback_label => {
                let unchecked = self.at(self.path.clone());
                let answer = Box::pin(unchecked.agent(agent.input.render(snapshot, secrets)?)).await?;
                route_in(answer["raw"].as_str().unwrap_or_default(), self.labels).unwrap_or(fallback).into()
            }
            Action::Agent(agent) => Box::pin(self.agent(agent.input.render(snapshot, secrets)?)).await?,
            Action::Crew(crew) => {
                let input = |(name, template): (&String, &crate::expression::Template)| {
                    Ok((name.clone(), template.render(snapshot, secrets)?))
                };
                Box::pin(self.crew(crew.inputs.iter().map(input).collect::<Result<_, String>>()?)).await?
            }
            Action::Tool(tool) => Box::pin(self.tool(tool, tool.with.render(snapshot, secrets)?)).await?,
            Action::Code(code) => Box::pin(self.code(code, snapshot, &mut changes)).await?,
            Action::Each(_) | Action::Unreadable => return Err("its action cannot be run".to_owned().into()),
        };
        Ok(Acted { output: Datum::within_limits(output, "its output")?, changes })
    }

    /// The same attempt, further in.
    pub fn at(&self, path: StepPath) -> Self {
        Self { path, labels: &[], ..*self }
    }

    /// A step of the flow's own, which no agent makes.
    pub fn step<'p>(&self, path: &'p StepPath) -> Step<'p> {
        Step { path, scope: Scope::default() }
    }

    /// Lets a resume do the work at `path` again, if its failure is about to end the run.
    pub async fn give_up(&self, path: &StepPath) {
        if self.is_last_chance && !self.run.steps.is_replay() {
            self.run.steps.give_up(self.step(path)).await;
        }
    }
}
