//! A crew on a worker. Each run that it hosts is readied as a local one is.

use std::sync::Arc;

use crewcore::base::secrets::Secrets;
use crewcore::plan::{Plan, Wiring};
use crewcore::spec::CrewSpec;
use crewcore::step::{Spending, Spent, StepPath};
use crewcore::values::context::States;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use crewtemporal::{HostedRun, Identity, Session, WorkflowBackend};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use serde_json::json;

use crate::crew::Definition;
use crate::hooks::{after_kickoff, before_kickoff};
use crate::live::{LiveRun, Resources, expand_all};
use crate::{Crew, CrewOutput, Failure};

pub(crate) struct WorkerCrew {
    crew: Crew,
    identity: Identity,
    secrets: Secrets,
    earlier_reading: Option<Arc<Self>>,
}

impl WorkerCrew {
    /// `as_yaml` is the same project as the first release read it.
    pub fn new(crew: &Crew, as_yaml: Option<&Crew>) -> Self {
        let earlier_reading = match crew.without_a2a().or_else(|| crew.without_knowledge()) {
            Some(crew) => Some(Self::new(&crew, as_yaml)),
            None => as_yaml.map(|crew| Self::new(crew, None)),
        };
        Self {
            crew: crew.clone(),
            identity: identity(&crew.0),
            secrets: expand_all(&crew.0).secrets,
            earlier_reading: earlier_reading.map(Arc::new),
        }
    }
}

pub(super) fn identity(crew: &Definition) -> Identity {
    let crews = crew.inner.iter().map(|(name, crew)| (format!("the crew of `{name}`"), json!(identity(&crew.0))));
    Identity::of(&crew.spec, &crew.wiring)
        .with_parts(crew.flow.iter().flat_map(|flow| flow.steering_parts()).chain(crews))
}

impl crewtemporal::WorkerCrew for WorkerCrew {
    fn spec(&self) -> &CrewSpec {
        &self.crew.0.spec
    }

    fn parts(&self) -> Vec<String> {
        self.crew.0.parts()
    }

    fn wiring_at(&self, path: &StepPath) -> &Wiring {
        &self.crew.0.crew_at(path).wiring
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn earlier_reading(&self) -> Option<Arc<dyn crewtemporal::WorkerCrew>> {
        Some(self.earlier_reading.clone()?)
    }

    fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn run<'a>(
        &'a self,
        backend: &'a WorkflowBackend<'_>,
        report: &'a Arc<Report>,
        plan: &'a Plan,
    ) -> LocalBoxFuture<'a, Result<(), Failure>> {
        self.crew.0.run(backend, report, plan).boxed_local()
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

    fn source_count(&self, path: &StepPath) -> usize {
        self.at(path).crew.wiring.sources.len()
    }

    fn revision(&self) -> u64 {
        let crews = [&self.own].into_iter().chain(self.inner.values());
        let revisions = crews.map(|live| live.toolbox.revision(&Vec::from_iter(0..live.crew.wiring.sources.len())));
        revisions.fold(0, u64::wrapping_add)
    }

    async fn close(&self, output: Option<CrewOutput>) -> Result<Option<CrewOutput>, Failure> {
        let pins_checked = self.own.toolbox.check_pins();
        self.shutdown().await;
        let context = self.own.states.context(&self.run_id, Scope::default());
        match pins_checked.map(|()| output)? {
            Some(output) => after_kickoff(&self.own.crew.hooks, &context, output).await.map(Some),
            None => Ok(None),
        }
    }
}
