//! A job's attempts, as kickoffs.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use crewcore::values::context::Depth;
use crewserve::local::Attempt;
use futures::FutureExt;
use serde_json::json;

use crate::journal::Origin;
use crate::journal::entry::Entry;
use crate::{Crew, CrewOutput, Kickoff, Labels};

type Change = Arc<dyn Fn(Kickoff) -> Kickoff + Send + Sync>;

/// What all the kickoffs of one service have in common.
#[derive(Clone)]
pub(super) struct Kickoffs {
    pub crew: Crew,
    pub labels: Labels,
    pub changes: Vec<Change>,
}

impl Kickoffs {
    pub fn prepare(&self, kickoff: Kickoff) -> Kickoff {
        let changed = self.changes.iter().fold(kickoff, |kickoff, change| change(kickoff));
        changed.with(|settings| settings.labels.extend(self.labels.clone()))
    }

    /// Those that the changes give, which must stay out of the store of jobs too.
    pub fn secrets(&self) -> BTreeMap<String, String> {
        let mut secrets = BTreeMap::new();
        drop(self.prepare(self.crew.kickoff(())).with(|settings| secrets.append(&mut settings.secrets)));
        secrets
    }
}

pub(super) struct Runner(pub Kickoffs);

#[async_trait]
impl crewserve::local::Runner for Runner {
    async fn run(&self, attempt: Attempt) -> CrewOutput {
        let Attempt { id, is_first, inputs, answers, depth, listener, cancellation, interruption } = attempt;
        let kickoff =
            Kickoff::new(self.0.crew.clone(), Ok(inputs)).state(Depth(depth)).cancel_on(cancellation.cancelled_owned());
        let kickoff = kickoff.with(|settings| {
            settings.origin = if is_first { Origin::New(id) } else { Origin::Job { run_id: id, answers } };
            settings.listeners.push(listener);
            settings.interruption = Some(interruption.cancelled_owned().boxed());
        });
        let outcome = crewcore::base::panics::catch_panic(async { self.0.prepare(kickoff).await }).await;
        outcome.unwrap_or_else(|panic| Err(crate::serve::serving(panic))).unwrap_or_else(|error| error.to_output())
    }

    async fn read(&self, id: &str) -> Option<CrewOutput> {
        Some(self.0.crew.runs().ok()?.get(id).await.ok()?.output)
    }

    async fn note_cancelled(&self, output: &CrewOutput) -> Result<(), String> {
        let Some(journal) = self.0.crew.0.journal() else { return Ok(()) };
        let noted = async {
            let mut log = journal.claim(&output.run_id).await?;
            if log.read().await?.is_empty() {
                return Ok(());
            }
            log.append(vec![Entry::End(json!(output)).to_line()], false).await
        };
        noted.await.map_err(|error| error.to_string())
    }
}
