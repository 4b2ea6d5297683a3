//! The builders. They write the same spec that files do, and each setting remembers the line that made it.

mod agent;
mod bind;
mod checks;
mod crew;
mod filter;
#[cfg_attr(not(feature = "flow"), path = "no_flow_draft.rs")]
mod flow_draft;
#[cfg(feature = "flow")]
mod inner_crews;
#[cfg(feature = "knowledge")]
mod knowledge;
mod knowledge_faults;
mod limits;
mod llm;
mod oauth;
mod orchestration;
mod remote_agent;
mod server;
mod task;
mod tool_ref;
mod wrapped;

use std::num::NonZeroU32;
use std::time::Duration;

use crewcore::base::problem::{Place, Problem};
use crewcore::values::seconds::Seconds;

pub use agent::Agent;
pub(crate) use bind::Registry;
pub use checks::GuardrailCommand;
pub use crew::CrewBuilder;
pub(crate) use crew::DEFAULT_READING;
pub use filter::ToolFilter;
pub(crate) use flow_draft::FlowDraft;
#[cfg(feature = "flow")]
pub(crate) use flow_draft::Origin;
#[cfg(feature = "knowledge")]
pub use knowledge::{KnowledgeConfig, KnowledgeSource, Memory};
pub use limits::Limits;
pub use llm::Llm;
pub use oauth::OAuth;
pub use remote_agent::RemoteAgent;
pub use server::{McpServer, McpServerHttp, McpServerSse, McpServerStdio};
pub use task::Task;
pub use tool_ref::ToolRef;
pub use wrapped::{CommandTool, OpenApiTools, PythonTools};

/// Names an [`Agent`], a [`Task`] or a [`Crew`](crate::Crew): a reference to it, or its name as text.
pub trait NameOf<T>: sealed::Named {}

impl<T> NameOf<T> for &str {}
impl<T> NameOf<T> for &String {}
impl<T> NameOf<T> for String {}
impl NameOf<Agent> for &Agent {}
impl NameOf<Task> for &Task {}
impl NameOf<crate::Crew> for &crate::Crew {}

mod sealed {
    pub trait Named {
        fn name_of(&self) -> &str;
    }

    impl<T: AsRef<str>> Named for T {
        fn name_of(&self) -> &str {
            self.as_ref()
        }
    }

    impl Named for &super::Agent {
        fn name_of(&self) -> &str {
            &self.name
        }
    }

    impl Named for &crate::Crew {
        fn name_of(&self) -> &str {
            self.name()
        }
    }

    impl Named for &super::Task {
        fn name_of(&self) -> &str {
            &self.name
        }
    }
}

/// The faults of a builder, kept until `build` reports them all.
#[derive(Debug, Clone, Default)]
pub(crate) struct Faults(pub Vec<Problem>);

impl Faults {
    #[track_caller]
    pub fn count(&mut self, setting: &str, count: u32) -> Option<NonZeroU32> {
        self.refuse_zero(setting, count == 0);
        NonZeroU32::new(count)
    }

    #[track_caller]
    pub fn time(&mut self, setting: &str, time: Duration) -> Option<Seconds> {
        self.refuse_zero(setting, time.is_zero());
        Some(Seconds(time))
    }

    /// The value of an `Authorization` header, in which no variable is read.
    #[track_caller]
    pub fn bearer(&mut self, token: &str) -> String {
        if token.starts_with("${") {
            let fix = "to read a variable, write .header(\"Authorization\", \"Bearer ${NAME}\")";
            self.0.push(Place::caller().warning("`bearer` sends its token as it is written", fix));
        }
        format!("Bearer {}", crewcore::base::vars::literal(token))
    }

    #[track_caller]
    fn refuse_zero(&mut self, setting: &str, is_zero: bool) {
        if is_zero {
            self.0.push(Place::caller().error(format!("`{setting}` cannot be 0"), "raise it, or leave it unset"));
        }
    }
}

/// A default name from the first words of a role or a description: `Senior Reader` gives `senior_reader`.
fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(6);
    let slug = words.collect::<Vec<_>>().join("_").to_lowercase();
    if slug.is_empty() { "unnamed".to_owned() } else { crewcore::base::text::head(&slug, 48).to_owned() }
}

pub(crate) fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}
