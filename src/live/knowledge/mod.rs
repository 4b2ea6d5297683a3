//! A crew's knowledge, memory, skills and input files, in one run.

mod settings;
mod tools;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crewcore::base::ranking::Scores;
use crewcore::base::text::{digest, head};
use crewcore::run::ledger::passages;
use crewcore::step::{LiveKnowledge, Step};
use crewcore::values::failure::inapplicable;
use crewcore::values::knowledge::{Attachment, NewMemory, Passage, Recollection, Retrieved};
use crewcore::values::report::Report;
use crewknowledge::memory::{MAX_RECORD_CHARS, Recall, Record};
use crewknowledge::{Index, Search};

pub(crate) use settings::{Indexes, OfAgent, Settings};

use crate::Failure;

/// How many records an agent is given at once, and how much of each.
const RECALLED: usize = 5;
const RECALLED_CHARS: usize = 1500;

pub(crate) struct Library {
    pub agents: BTreeMap<String, OfAgent>,
    pub index: Arc<Index>,
    pub report: Arc<Report>,
    project: PathBuf,
    crew: String,
}

impl Library {
    pub fn search<'a>(&'a self, agent: &'a OfAgent) -> Search<'a> {
        Search { index: &self.index, knowledge: &agent.spec, embedder: agent.embedder.as_deref() }
    }

    pub fn recall<'a>(&'a self, agent: &'a OfAgent) -> Result<Recall<'a>, String> {
        let memory = agent.memory.as_ref().ok_or("it has no memory here\n  fix: give every worker the same project")?;
        let config = &agent.spec.knowledge_config;
        Ok(Recall { store: &*memory.store, config, embedder: memory.embedder.as_deref(), report: &self.report })
    }

    fn of(&self, step: Step<'_>) -> Result<&OfAgent, String> {
        self.agents
            .get(step.scope.agent)
            .ok_or_else(|| "it is not set here\n  fix: give every worker the same project".into())
    }

    /// A file may have been indexed by a crew that did not know this secret.
    pub fn scrubbed(&self, mut found: Vec<Passage>) -> Vec<Passage> {
        for Passage { text, heading, .. } in &mut found {
            heading.iter_mut().chain([text]).for_each(|text| self.report.secrets.scrub_in_place(text));
        }
        found
    }

    fn recollection(&self, record: &Record, query: &str) -> Recollection {
        Recollection {
            time: record.time,
            text: passages(&self.report.secrets.scrub(&record.text), query, RECALLED_CHARS),
        }
    }

    /// With the secret masked, everyone whose name is one would share a scope.
    fn check_scope(&self, scope: &str) -> Result<(), String> {
        let fault =
            "its scope holds a secret\n  fix: fill it from another input, or name the variable under `not_secret`";
        if self.report.secrets.scrub(scope) == scope { Ok(()) } else { Err(fault.to_owned()) }
    }

    async fn recalled(&self, step: Step<'_>, scope: &str, query: &str) -> Result<Vec<Recollection>, String> {
        self.check_scope(scope)?;
        let records = self.recall(self.of(step)?)?.before_a_task(scope, self.report.run_id(), query, RECALLED).await?;
        Ok(records.iter().map(|record| self.recollection(record, query)).collect())
    }

    /// A record's id is that of its step, so a step that is sent again adds nothing.
    async fn save(&self, step: Step<'_>, scope: &str, memories: &[NewMemory]) -> Result<(), String> {
        self.check_scope(scope)?;
        let run_id = self.report.run_id();
        let record = |(position, NewMemory { text, subject }): (usize, &NewMemory)| Record {
            id: digest(&format!("{run_id} {} {position}", step.path)),
            scope: scope.to_owned(),
            time: jiff::Timestamp::now(),
            text: head(&self.report.secrets.scrub(text), MAX_RECORD_CHARS).replace('\0', " "),
            run_id: Some(run_id.to_owned()),
            task: Some(step.task_name().into_owned()),
            agent: Some(step.scope.agent.to_owned()),
            subject: Some(digest(&format!("{} {subject}", self.crew))),
        };
        let records: Vec<_> = memories.iter().enumerate().map(record).collect();
        if let Some(fault) = records.iter().find_map(Record::fault) {
            return Err(format!("a record cannot be saved, because {fault}\n  fix: check `scope` and its inputs"));
        }
        self.recall(self.of(step)?)?.store.add(records).await
    }

    fn failure(&self, step: Step<'_>, setting: &str, reason: &str) -> Failure {
        inapplicable(&step.task_name(), setting, self.report.secrets.scrub(reason).into_owned())
    }
}

impl LiveKnowledge for Library {
    async fn retrieve(&self, step: Step<'_>, query: &str, memory_scope: Option<&str>) -> Result<Retrieved, Failure> {
        let of_knowledge = |reason: String| self.failure(step, "knowledge_sources", &reason);
        let agent = self.of(step).map_err(of_knowledge)?;
        let mut retrieved = Retrieved { skills: agent.skills.summaries(), ..Retrieved::default() };
        if !agent.spec.knowledge_sources.is_empty() {
            retrieved.passages = self.scrubbed(self.search(agent).all_or_best(query).await.map_err(of_knowledge)?);
        }
        if let Some(scope) = memory_scope {
            let recalled = self.recalled(step, scope, query).await;
            retrieved.memories = recalled.map_err(|reason| self.failure(step, "memory", &reason))?;
        }
        Ok(retrieved)
    }

    async fn remember(&self, step: Step<'_>, scope: &str, memories: &[NewMemory]) -> Result<(), Failure> {
        self.save(step, scope, memories).await.map_err(|reason| self.failure(step, "memory", &reason))
    }

    async fn read_input_file(&self, step: Step<'_>, path: &str) -> Result<Attachment, Failure> {
        let read = crewknowledge::read_input_file(&self.project, path).await;
        let (mut attachment, left_out) = read.map_err(|reason| self.failure(step, "input_files", &reason))?;
        left_out.iter().for_each(|note| self.report.warn(format!("the input file `{path}`: {note}")));
        if let Attachment::Text(text) = &mut attachment {
            self.report.secrets.scrub_in_place(text);
        }
        Ok(attachment)
    }

    async fn rank(&self, step: Step<'_>, query: &str, texts: &[String]) -> Result<Scores, Failure> {
        let ranked = async {
            let embedder = self.of(step)?.embedder.as_deref().ok_or("it has no embedder here")?;
            self.index.rank(query, texts, embedder).await
        };
        ranked.await.map_err(|reason| self.failure(step, "embedder", &reason))
    }
}
