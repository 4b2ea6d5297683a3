//! What happens during a run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::json::to_text;
use crate::values::output::{CrewOutput, TaskOutput, published};
use crate::values::question::DecisionRecord;
use crate::values::source::SourceRecord;
use crate::values::usage::Usage;

/// Something that happened in a run. Secrets are already removed from it.
///
/// As JSON, the variant is the field `type`, in snake case, and times are in seconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "the fields are public, so none can be boxed")]
pub enum Event {
    /// The run began.
    #[non_exhaustive]
    RunStarted {
        /// Identifies the run.
        run_id: String,
        /// The crew's name.
        crew: String,
        /// The names of its tasks, in order. For a flow, those of its methods.
        tasks: Vec<String>,
    },
    /// The run goes on from its journal. The events of what had finished follow again, without any text.
    #[non_exhaustive]
    RunResumed {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// How many model and tool calls are read back.
        calls: usize,
    },
    /// A flow began a visit to one of its methods.
    #[non_exhaustive]
    MethodStarted {
        /// Identifies the run.
        run_id: String,
        /// The method's name.
        method: String,
        /// Which of its visits this is, from 1.
        visit: u32,
    },
    /// A visit to a method finished, and its changes to the state were made.
    #[non_exhaustive]
    MethodFinished {
        /// Identifies the run.
        run_id: String,
        /// The method's name.
        method: String,
        /// Which of its visits this was, from 1.
        visit: u32,
        /// Its output, as expressions see it.
        output: Value,
        /// The label that it emitted, as a router or through `on_error`.
        label: Option<String>,
    },
    /// The planner drafted a plan.
    #[non_exhaustive]
    Planned {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// Each task's part, by its name.
        parts: BTreeMap<String, String>,
    },
    /// An agent took up a task, or an item of one. An item is named as in `research[1]`.
    #[non_exhaustive]
    TaskStarted {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// The agent's role.
        agent: String,
    },
    /// A connection to an MCP server was made.
    #[non_exhaustive]
    ServerConnected {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The server's name.
        server: String,
        /// `stdio`, `streamable-http` or `sse`.
        transport: String,
        /// The revision of MCP that was agreed, such as `2025-11-25`.
        protocol_version: String,
        /// How long connecting took.
        #[serde(with = "seconds")]
        elapsed: Duration,
    },
    /// An MCP server wrote to its log.
    #[non_exhaustive]
    ServerLog {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The server's name.
        server: String,
        /// From `debug` to `emergency`, as in syslog.
        level: String,
        /// The start of what it wrote.
        message: String,
    },
    /// A model is being downloaded or prepared. Each step starts at 0 and ends at its total.
    #[non_exhaustive]
    ModelLoading {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// What is being done.
        step: String,
        /// Bytes so far.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
    /// Knowledge or memory is being brought up to date. Each step starts at 0 and ends at its total.
    #[non_exhaustive]
    Indexing {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// What is being done, such as `Reading files`.
        step: String,
        /// Files or passages so far.
        done: u64,
        /// Files or passages in all.
        total: u64,
    },
    /// The model wrote a piece of text.
    #[non_exhaustive]
    Text {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// The agent's role.
        agent: String,
        /// The piece.
        text: String,
    },
    /// The text that was streamed for this reply turned out to be the model's thinking. The rest follows anew.
    #[non_exhaustive]
    TextWithdrawn {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
    },
    /// A model request failed and will be sent again. Any text streamed for it is void.
    #[non_exhaustive]
    ModelRetrying {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// What went wrong.
        reason: String,
        /// The pause before the next attempt.
        #[serde(with = "seconds")]
        wait: Duration,
    },
    /// A model request waits for `max_rpm`.
    #[non_exhaustive]
    RateLimited {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// How long it waits.
        #[serde(with = "seconds")]
        wait: Duration,
    },
    /// A conversation was shortened to fit the model's window.
    #[non_exhaustive]
    Compacted {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// The agent's role.
        agent: String,
    },
    /// The model finished a turn.
    #[non_exhaustive]
    ModelReplied {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// The agent's role.
        agent: String,
        /// The model that answered, as its provider names it, or else as the crew does.
        #[serde(default)]
        model: Option<String>,
        /// What this request used, and its cost if the model has a price.
        usage: Usage,
    },
    /// The model called a tool.
    #[non_exhaustive]
    ToolStarted {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// The role of the agent that called it.
        agent: String,
        /// Identifies the call within the run.
        id: String,
        /// The tool's name, as the model saw it.
        name: String,
        /// The arguments.
        arguments: Value,
    },
    /// An MCP server said how far a call has come.
    #[non_exhaustive]
    ToolProgress {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// The id that the call started with.
        id: String,
        /// How much is done, in the server's own unit.
        progress: f64,
        /// How much there is in all, if it knows.
        total: Option<f64>,
        /// What it is doing.
        message: Option<String>,
    },
    /// A tool call ended.
    #[non_exhaustive]
    ToolFinished {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// The id that it started with.
        id: String,
        /// The tool's name, as the model saw it.
        name: String,
        /// False if the call failed or was refused.
        ok: bool,
        /// The start of the result, up to the size that a model is given at once.
        result: String,
        /// How long the call took.
        #[serde(with = "seconds")]
        elapsed: Duration,
    },
    /// A tool's result added a source to the ledger, or changed what is known of one.
    #[non_exhaustive]
    SourceNoted {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// What is now known.
        source: SourceRecord,
    },
    /// An agent gave an answer, which has yet to pass the task's guardrails or reviews.
    #[non_exhaustive]
    AnswerDrafted {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// The answer.
        answer: String,
    },
    /// An answer was sent back to its agent.
    #[non_exhaustive]
    AnswerSentBack {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// The setting that did it, such as `guardrail` or `review`.
        check: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A person answered one of the run's questions.
    #[non_exhaustive]
    QuestionAnswered {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// What was decided, and by whom.
        decision: DecisionRecord,
    },
    /// A task finished, or was skipped.
    #[non_exhaustive]
    TaskFinished {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// Its result.
        output: TaskOutput,
    },
    /// A task's `output_file` was written.
    #[non_exhaustive]
    FileWritten {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The task's name.
        task: String,
        /// The file, as the task names it.
        path: PathBuf,
    },
    /// Something went wrong, and the run goes on.
    #[non_exhaustive]
    Warning {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// The cause and the fix.
        message: String,
    },
    /// The run ended, well or not, and its servers are stopped. This is always the last event.
    #[non_exhaustive]
    RunFinished {
        /// Identifies the run.
        #[serde(default)]
        run_id: String,
        /// Its result.
        output: CrewOutput,
    },
}

impl Event {
    /// The id of the run that it happened in. It is empty for an MCP adapter's event outside any run.
    pub fn run_id(&self) -> &str {
        match self {
            Self::RunStarted { run_id, .. }
            | Self::RunResumed { run_id, .. }
            | Self::MethodStarted { run_id, .. }
            | Self::MethodFinished { run_id, .. }
            | Self::Planned { run_id, .. }
            | Self::TaskStarted { run_id, .. }
            | Self::ServerConnected { run_id, .. }
            | Self::ServerLog { run_id, .. }
            | Self::ModelLoading { run_id, .. }
            | Self::Indexing { run_id, .. }
            | Self::Text { run_id, .. }
            | Self::TextWithdrawn { run_id, .. }
            | Self::ModelRetrying { run_id, .. }
            | Self::RateLimited { run_id, .. }
            | Self::Compacted { run_id, .. }
            | Self::ModelReplied { run_id, .. }
            | Self::ToolStarted { run_id, .. }
            | Self::ToolProgress { run_id, .. }
            | Self::ToolFinished { run_id, .. }
            | Self::SourceNoted { run_id, .. }
            | Self::AnswerDrafted { run_id, .. }
            | Self::AnswerSentBack { run_id, .. }
            | Self::TaskFinished { run_id, .. }
            | Self::FileWritten { run_id, .. }
            | Self::Warning { run_id, .. }
            | Self::RunFinished { run_id, .. }
            | Self::QuestionAnswered { run_id, .. } => run_id,
        }
    }
}

/// `event` as one line of JSON, without the fields that only crewkit itself reads.
pub fn published_line(event: &Event) -> String {
    match event {
        Event::RunFinished { run_id, output } => {
            to_text(&Event::RunFinished { run_id: run_id.clone(), output: published(output) })
        }
        Event::QuestionAnswered { run_id, decision } => {
            let decision = DecisionRecord { digest: None, ..decision.clone() };
            to_text(&Event::QuestionAnswered { run_id: run_id.clone(), decision })
        }
        other => to_text(other),
    }
}

pub fn run_finished(output: CrewOutput) -> Event {
    Event::RunFinished { run_id: output.run_id.clone(), output }
}

/// As little of `event` as a run's output is made of, for work that will not be read back. `None` for most.
pub fn for_the_output(event: &Event) -> Option<Event> {
    let mut event = in_run(event.clone(), "")?;
    if let Event::ToolFinished { result, elapsed, .. } = &mut event {
        result.clear();
        *elapsed = Duration::ZERO;
    }
    Some(event)
}

/// Makes such an event one of the run with this id.
pub fn in_run(mut event: Event, id: &str) -> Option<Event> {
    match &mut event {
        Event::TaskStarted { run_id, .. }
        | Event::ModelReplied { run_id, .. }
        | Event::ToolStarted { run_id, .. }
        | Event::ToolFinished { run_id, .. }
        | Event::SourceNoted { run_id, .. }
        | Event::TaskFinished { run_id, .. } => id.clone_into(run_id),
        _ => return None,
    }
    Some(event)
}

/// The name of the task that `event` is about, for a flow to give it that of its place.
pub fn task_of(event: &mut Event) -> Option<&mut String> {
    match event {
        Event::TaskStarted { task, .. }
        | Event::Text { task, .. }
        | Event::TextWithdrawn { task, .. }
        | Event::ModelRetrying { task, .. }
        | Event::RateLimited { task, .. }
        | Event::Compacted { task, .. }
        | Event::ModelReplied { task, .. }
        | Event::ToolStarted { task, .. }
        | Event::ToolProgress { task, .. }
        | Event::ToolFinished { task, .. }
        | Event::SourceNoted { task, .. }
        | Event::AnswerDrafted { task, .. }
        | Event::AnswerSentBack { task, .. }
        | Event::FileWritten { task, .. } => Some(task),
        Event::TaskFinished { output, .. } => Some(&mut output.name),
        _ => None,
    }
}

mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::values::seconds::Seconds;

    pub fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        Seconds(*time).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        Ok(Seconds::deserialize(deserializer)?.0)
    }
}
