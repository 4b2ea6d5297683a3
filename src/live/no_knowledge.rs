//! What stands in for knowledge, memory and skills in a build without them, whose crews have had those keys taken out.

use std::sync::Arc;

use crewcore::base::problem::Problem;
use crewcore::base::ranking::Scores;
use crewcore::plan::expand::Expander;
use crewcore::step::requests::CallTool;
use crewcore::step::{LiveKnowledge, Step};
use crewcore::values::failure::inapplicable;
use crewcore::values::knowledge::{Attachment, NewMemory, Retrieved};
use crewcore::values::report::Report;

use crate::crew::Definition;
use crate::{Failure, ToolResult};

const LACKING: &str = "it needs crewkit's feature `knowledge`";

pub(crate) struct Settings;

#[derive(Default)]
#[non_exhaustive]
pub(crate) struct Indexes;

pub(crate) struct Library;

impl Settings {
    pub fn resolve<'a>(_: &Definition, _: impl Iterator<Item = &'a str>, _: &mut Expander<'_>) -> Self {
        Self
    }

    pub fn read_files(&mut self, _: &Definition) -> Vec<Problem> {
        Vec::new()
    }

    pub fn isolate<'a>(_: impl Iterator<Item = &'a mut Self>, _: &crewcore::values::trial::Trial) {}

    pub fn start(self, _: &Definition, _: &mut Indexes, _: &Arc<Report>) -> Library {
        Library
    }
}

impl Library {
    pub async fn call(&self, _: Step<'_>, _: &CallTool<'_>) -> ToolResult {
        ToolResult::error(LACKING)
    }
}

fn lacking<T>(step: Step<'_>, setting: &str) -> Result<T, Failure> {
    Err(inapplicable(step.scope.task, setting, LACKING.to_owned()))
}

impl LiveKnowledge for Library {
    async fn retrieve(&self, step: Step<'_>, _: &str, _: Option<&str>) -> Result<Retrieved, Failure> {
        lacking(step, "knowledge_sources")
    }

    async fn remember(&self, step: Step<'_>, _: &str, _: &[NewMemory]) -> Result<(), Failure> {
        lacking(step, "memory")
    }

    async fn read_input_file(&self, step: Step<'_>, _: &str) -> Result<Attachment, Failure> {
        lacking(step, "input_files")
    }

    async fn rank(&self, step: Step<'_>, _: &str, _: &[String]) -> Result<Scores, Failure> {
        lacking(step, "embedder")
    }
}
