//! What a run that goes on does again, and what may not have changed if it does not.

use crewcore::base::problem::{Place, Problem, fail_on_errors};
use crewcore::values::reading::Reading;

use super::{NewAttempt, StartingPoint};
use crate::Result;
use crate::crew::Definition;
use crate::journal::entry::{Entry, Fingerprints};
use crate::journal::fingerprint::{self, Mismatch};
use crate::journal::new_run_id;

impl StartingPoint {
    /// A new run that has this one's work before `first`, which is a task or a flow's method.
    pub(super) fn fork(mut self, first: &str, crew: &Definition) -> Result<Self, Problem> {
        let forgotten = self.forgetting(first, crew)?;
        self.lines.push(forgotten.to_line());
        self.past.absorb(forgotten);
        self.past.start.options.remove("batch");
        self.past.start.options.insert("forked_from".to_owned(), self.run_id.into());
        Ok(Self {
            past: self.past,
            lines: self.lines,
            is_resumed: true,
            is_fork: true,
            ..Self::new(&new_run_id(), crew)
        })
    }

    /// As [`Self::fork`], but the run keeps its id, and so its place in its batch.
    pub(super) fn redo(&mut self, first: &str, crew: &Definition) -> Result<(), Problem> {
        let forgotten = self.forgetting(first, crew)?;
        self.past.absorb(forgotten.clone());
        self.forgotten.push(forgotten);
        self.redone.push(first.to_owned());
        Ok(())
    }

    fn forgetting(&self, first: &str, crew: &Definition) -> Result<Entry, Problem> {
        crew.check_part(first).map_or(Ok(()), Err)?;
        if let Some(flow) = &crew.flow {
            return Ok(Entry::ForgottenVisits(flow.visits_from(first, &self.past.log)));
        }
        let earlier: Vec<_> = crew.spec.tasks.keys().take_while(|name| *name != first).collect();
        Ok(Entry::Forgotten(self.past.start.tasks.keys().filter(|name| !earlier.contains(name)).cloned().collect()))
    }

    /// The crew's fingerprints, unless what the run has begun has changed.
    pub(super) fn checked_fingerprints(&mut self, attempt: &NewAttempt<'_>) -> Result<Fingerprints> {
        let NewAttempt { crew, plan, .. } = *attempt;
        let now = match &crew.flow {
            Some(flow) => flow.fingerprints(crew, plan),
            None => fingerprint::of(plan, &crew.wiring),
        };
        let mut mismatches = self.mismatches(crew, &now);
        let parts = if self.may_redo { crew.parts() } else { Vec::new() };
        for part in &parts {
            if mismatches.iter().any(|mismatch| mismatch.part.as_ref() == Some(part)) {
                self.redo(part, crew)?;
                mismatches = self.mismatches(crew, &now);
            }
        }
        let mut problems: Vec<_> = mismatches.into_iter().map(|mismatch| mismatch.problem).collect();
        if !problems.is_empty() && self.past.start.reading == Reading::Yaml && crew.spec.reading != Reading::Yaml {
            let fault = "the run was begun without reading CrewAI's Python or the names of its tools";
            problems.push(
                Place::default().error(fault, "if it uses those, make the crew with `Crew::from_dir_without_python`"),
            );
        }
        fail_on_errors(problems)?;
        Ok(now)
    }

    fn mismatches(&self, crew: &Definition, now: &Fingerprints) -> Vec<Mismatch> {
        let is_of_a_flow = self.past.log.records().any(|(path, _)| path.visit().is_some());
        match &crew.flow {
            Some(flow) => flow.mismatches(&self.past, now),
            None if is_of_a_flow => {
                vec![Mismatch::whole("the run is of a flow, and this is a crew", "resume it with its flow")]
            }
            None => fingerprint::mismatches(&self.past, now, &crew.spec),
        }
    }
}
