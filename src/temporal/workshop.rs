//! A crew on a worker. Each run that it hosts is readied as a local one is.

use crewcore::base::secrets::Secrets;
use crewcore::plan::Wiring;
use crewcore::spec::CrewSpec;
use crewcore::values::failure::Failure;
use crewcore::values::output::CrewOutput;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use crewtemporal::{Desk, Hosted, Identity};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

use crate::Crew;
use crate::hooks::{after_kickoff, before_kickoff};
use crate::internal::project::expanded;
use crate::journal::Opening;
use crate::local::{Local, Order, prepare};

pub(crate) struct Workshop {
    crew: Crew,
    identity: Identity,
    secrets: Secrets,
}

impl Workshop {
    pub fn new(crew: &Crew) -> Self {
        Self {
            crew: crew.clone(),
            identity: Identity::of(&crew.0.spec, &crew.0.wiring),
            secrets: expanded(crew).secrets,
        }
    }
}

impl crewtemporal::Workshop for Workshop {
    fn spec(&self) -> &CrewSpec {
        &self.crew.0.spec
    }

    fn wiring(&self) -> &Wiring {
        &self.crew.0.wiring
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn check_answer(&self, task: &str, answer: &Value) -> Result<(), String> {
        self.crew.0.validators.get(task).map_or(Ok(()), |validator| validator.check(answer))
    }

    fn host(&self, desk: Desk) -> BoxFuture<'static, ()> {
        host(self.crew.clone(), desk).boxed()
    }

    fn warn(&self, message: String) {
        Report::new(self.secrets.clone(), self.crew.runtime().0.settings.listeners.clone()).warn(message);
    }
}

async fn host(crew: Crew, desk: Desk) {
    let mut inputs: crate::Inputs = crew.0.spec.inputs.clone().into_iter().chain(desk.inputs.clone()).collect();
    let context = crew.0.states.context(&desk.run_id, Scope::default());
    if desk.is_first
        && let Err(refusal) = before_kickoff(&crew.0.hooks, &context, &mut inputs).await
    {
        return desk.refuse(&refusal.to_string());
    }
    let (mut order, mut opening) = (Order::new(crew.clone(), Ok(inputs.clone())), Opening::default());
    order.listeners.push(desk.listener());
    opening.run_id.clone_from(&desk.run_id);
    match prepare(&crew.0, &order, inputs, &mut opening) {
        Ok((plan, local, _)) => desk.serve(&plan, &local).await,
        Err(error) => desk.refuse(&error.to_string()),
    }
}

impl Hosted for Local<'_> {
    fn source_count(&self) -> usize {
        self.crew.wiring.sources.len()
    }

    fn revision(&self) -> u64 {
        self.toolbox.revision(&Vec::from_iter(0..self.source_count()))
    }

    async fn close(&self, output: Option<CrewOutput>) -> Result<Option<CrewOutput>, Failure> {
        let verdict = self.toolbox.check_pins();
        self.toolbox.shutdown().await;
        let context = self.states.context(&self.run_id, Scope::default());
        match verdict.map(|()| output)? {
            Some(output) => after_kickoff(&self.crew.hooks, &context, output).await.map(Some),
            None => Ok(None),
        }
    }
}
