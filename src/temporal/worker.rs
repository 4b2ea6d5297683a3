//! A crew on a worker. Each run that it hosts is readied as a local one is.

use std::sync::Arc;

use crewcore::base::secrets::Secrets;
use crewcore::plan::Wiring;
use crewcore::spec::CrewSpec;
use crewcore::step::{Spending, Spent, StepPath};
use crewcore::values::context::States;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use crewtemporal::{HostedRun, Identity, Session};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

use crate::hooks::{after_kickoff, before_kickoff};
use crate::live::{LiveRun, Resources, expand_all};
use crate::{Crew, CrewOutput, Failure};

pub(crate) struct WorkerCrew {
    crew: Crew,
    identity: Identity,
    secrets: Secrets,
    as_yaml: Option<Arc<Self>>,
}

impl WorkerCrew {
    /// `as_yaml` is the same project as the first release read it.
    pub fn new(crew: &Crew, as_yaml: Option<&Crew>) -> Self {
        Self {
            crew: crew.clone(),
            identity: Identity::of(&crew.0.spec, &crew.0.wiring),
            secrets: expand_all(&crew.0).secrets,
            as_yaml: as_yaml.map(|crew| Arc::new(Self::new(crew, None))),
        }
    }
}

impl crewtemporal::WorkerCrew for WorkerCrew {
    fn spec(&self) -> &CrewSpec {
        &self.crew.0.spec
    }

    fn wiring(&self) -> &Wiring {
        &self.crew.0.wiring
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn earlier_reading(&self) -> Option<Arc<dyn crewtemporal::WorkerCrew>> {
        Some(self.as_yaml.clone()?)
    }

    fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn check_answer(&self, task: &str, answer: &Value) -> Result<(), String> {
        self.crew.0.check_answer(task, answer)
    }

    fn host(&self, session: Session) -> BoxFuture<'static, ()> {
        host(self.crew.clone(), session).boxed()
    }

    fn warn(&self, run_id: &str, message: String) {
        Report::new(self.secrets.clone(), self.crew.runtime().0.settings.listeners.clone())
            .of_run(run_id)
            .warn(message);
    }
}

async fn host(crew: Crew, session: Session) {
    let mut states = States::default();
    crew.0.companion.iter().for_each(|companion| companion.join(&mut states));
    serve(&crew, &states, session).await;
    if let Some(companion) = &crew.0.companion {
        companion.leave(&states).await;
    }
}

async fn serve(crew: &Crew, states: &States, session: Session) {
    let mut inputs: crate::Inputs = crew.0.spec.inputs.clone().into_iter().chain(session.inputs.clone()).collect();
    let context = states.over(&crew.0.states).context(&session.run_id, Scope::default());
    if session.is_first
        && let Err(refusal) = before_kickoff(&crew.0.hooks, &context, &mut inputs).await
    {
        return session.refuse(&refusal.to_string());
    }
    let mut resources = Resources::resolve(&crew.0, None, states, false);
    let plan = match resources.plan(&inputs) {
        Ok(plan) => plan,
        Err(error) => return session.refuse(&error.to_string()),
    };
    let mut listeners = crew.runtime().0.settings.listeners.clone();
    listeners.push(session.listener());
    let live = resources.start(&session.run_id, None, listeners);
    if !session.is_first {
        live.warn_of_resuming();
    }
    session.serve(&plan, &live).await;
}

impl HostedRun for LiveRun<'_> {
    fn report(&self) -> &Report {
        &self.report
    }

    fn note_spent(&self, of_run: Spent) {
        self.budget.meter.update(|known| {
            known.requests = known.requests.max(of_run.requests);
            known.tokens = known.tokens.max(of_run.tokens);
            known.cost = known.cost.max(of_run.cost);
        });
    }

    fn take_sampled(&self, path: &StepPath) -> Vec<Spending> {
        self.budget.take_sampled(path)
    }

    fn source_count(&self) -> usize {
        self.crew.wiring.sources.len()
    }

    fn revision(&self) -> u64 {
        self.toolbox.revision(&Vec::from_iter(0..self.source_count()))
    }

    async fn close(&self, output: Option<CrewOutput>) -> Result<Option<CrewOutput>, Failure> {
        let pins_checked = self.toolbox.check_pins();
        self.toolbox.shutdown().await;
        let context = self.states.context(&self.run_id, Scope::default());
        match pins_checked.map(|()| output)? {
            Some(output) => after_kickoff(&self.crew.hooks, &context, output).await.map(Some),
            None => Ok(None),
        }
    }
}
