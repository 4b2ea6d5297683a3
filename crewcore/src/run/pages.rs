//! The pages in tool results: noted in the ledger, cut to the task's `focus`, and required by `cite_sources`.

use serde::Deserialize;

use super::job::Job;
use crate::base::text::{counted, fits};
use crate::plan::OfferedTool;
use crate::run::ledger::{Sighting, file_read_by, passages, sightings};
use crate::step::Backend;
use crate::values::event::Event;
use crate::values::knowledge::Passage;
use crate::values::model::ToolCall;
use crate::values::source::{SourceRecord, SourceStatus};
use crate::values::tools::ToolResult;
use crate::{lock, prompts};

const MAX_FAILURES_NAMED: usize = 10;

impl<B: Backend> Job<'_, B> {
    /// Notes the sources of a result, and returns it as the model should have it.
    pub(super) fn note_sources(&self, tool: &OfferedTool, call: &ToolCall, result: ToolResult) -> ToolResult {
        if self.run.crew.wiring.knowledge_tools_at(tool.source).is_some() {
            let passages = result.json().and_then(|found| Vec::<Passage>::deserialize(&found["passages"]).ok());
            self.note_passages(&call.name, &passages.unwrap_or_default());
            return result;
        }
        self.note_passages(&call.name, &file_read_by(tool, call, &result));
        let sightings = sightings(&tool.own_name, call, &result);
        let changed: Vec<_> = sightings.iter().filter_map(|sighting| lock(&self.run.ledger).note(sighting)).collect();
        changed.into_iter().for_each(|source| self.announce(source));

        let is_long = |limit| sightings.iter().any(|page| page.record.read && !fits(&page.text, limit));
        if let Some(focus) = self.focus.filter(|focus| is_long(focus.max_chars())) {
            let cut =
                |page: &Sighting| prompts::page(&page.record, &passages(&page.text, &focus.on, focus.max_chars()));
            return result.with_text(sightings.iter().map(cut).collect::<Vec<_>>().join("\n\n"));
        }
        let failed = sightings.iter().map(|page| &page.record).filter(|source| source.status == SourceStatus::Failed);
        let cautions: String = failed.map(|source| prompts::do_not_cite(source) + "\n\n").collect();
        if cautions.is_empty() || result.is_error() || !self.plan.cites_sources() {
            return result;
        }
        let text = cautions + result.text();
        result.with_text(text)
    }

    /// `tool` is the tool or the setting that brought them.
    pub(super) fn note_passages(&self, tool: &str, passages: &[Passage]) {
        for passage in passages {
            let changed = lock(&self.run.ledger).note_passage(tool, passage);
            changed.into_iter().for_each(|source| self.announce(source));
        }
    }

    fn announce(&self, source: SourceRecord) {
        self.steps.report.emit(|run_id| Event::SourceNoted { run_id, task: self.scope.task.to_owned(), source });
    }

    pub(super) fn citing_instructions(&self) -> String {
        let ledger = lock(&self.run.ledger);
        prompts::citing(ledger.records().filter(|source| source.read), ledger.example_of_a_file())
            + if ledger.has_memories() { prompts::CITING_MEMORY } else { "" }
    }

    /// Why there is nothing to cite, if there is nothing.
    pub(super) fn lack_of_sources(&self) -> Option<String> {
        let ledger = lock(&self.run.ledger);
        if ledger.records().any(|source| source.read) {
            return None;
        }
        let (listed, failed): (Vec<_>, Vec<_>) =
            ledger.records().partition(|source| source.status == SourceStatus::Listed);
        let named = failed.iter().take(MAX_FAILURES_NAMED).map(|source| prompts::not_read(&source.url, Some(source)));
        let listed = (!listed.is_empty()).then(|| format!("{} only listed in results", counted(listed.len(), "page")));
        let reasons: Vec<_> = named.chain(listed).collect();
        let reasons = if reasons.is_empty() { "no tool was asked for one".to_owned() } else { reasons.join("; ") };
        Some(format!("no source was read: {reasons}"))
    }
}
