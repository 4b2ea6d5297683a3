//! Folds a run's events into its output and passes them on.
//!
//! The output lives here and not in the loop's future, so finished work survives however the loop ends.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde_json::{Map, Value};

use crate::base::secrets::Secrets;
use crate::base::text::head;
use crate::lock;
use crate::values::chat::Summary;
use crate::values::event::Event;
use crate::values::failure::{Failure, stopped_early};
use crate::values::output::{CrewOutput, MethodOutput, Status, TaskOutput, ToolCallRecord, method_output};
use crate::values::question::DecisionRecord;
use crate::values::scope::Scope;
use crate::values::usage::Usage;

const MAX_NOTICE_CHARS: usize = 4000;

/// Receives a run's events as they happen.
pub type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

pub struct Report {
    pub secrets: Secrets,
    run_id: OnceLock<String>,
    listeners: Vec<Listener>,
    state: Mutex<State>,
    /// Whether its events go on to another report, which logs the warnings.
    is_nested: bool,
}

#[derive(Default)]
struct State {
    output: CrewOutput,
    /// The place of each task among the crew's.
    order: BTreeMap<String, usize>,
    /// The position of each running call among its task's records.
    running_calls: BTreeMap<String, usize>,
    /// The position of each source in the output, by its URL.
    sources: BTreeMap<String, usize>,
    warned: BTreeSet<String>,
}

impl Report {
    pub fn new(secrets: Secrets, listeners: Vec<Listener>) -> Self {
        Self { secrets, run_id: OnceLock::new(), listeners, state: Mutex::default(), is_nested: false }
    }

    /// A report for one crew within this run. `listener` is to forward its events.
    pub fn nested(&self, listener: Listener) -> Self {
        Self { run_id: self.run_id.clone(), is_nested: true, ..Self::new(self.secrets.clone(), vec![listener]) }
    }

    pub fn run_id(&self) -> &str {
        self.run_id.get().map_or("", String::as_str)
    }

    /// For what is said of a run before it starts, after it ends, or from another process.
    pub fn of_run(self, run_id: &str) -> Self {
        Self { run_id: run_id.to_owned().into(), ..self }
    }

    /// Reports the event that `event` makes of the run's id.
    pub fn emit(&self, event: impl FnOnce(String) -> Event) {
        self.forward(event(self.run_id.get().cloned().unwrap_or_default()));
    }

    /// Reports an event that another process made.
    pub fn forward(&self, mut event: Event) {
        self.scrub(&mut event);
        let is_news = lock(&self.state).absorb(&mut event);
        if is_news {
            if let Event::Warning { message, .. } = &event
                && !self.is_nested
            {
                tracing::warn!("{message}");
            }
            self.listeners.iter().for_each(|listener| listener(&event));
        }
    }

    pub fn start(&self, run_id: String, crew: &str, tasks: Vec<String>) {
        self.run_id.get_or_init(|| run_id);
        self.emit(|run_id| Event::RunStarted { run_id, crew: crew.to_owned(), tasks });
    }

    pub fn resumed(&self, calls: usize) {
        self.emit(|run_id| Event::RunResumed { run_id, calls });
    }

    /// A warning is given once in a run, however often it arises.
    pub fn warn(&self, message: impl Into<String>) {
        self.emit(|run_id| Event::Warning { run_id, message: message.into() });
    }

    pub fn server_connected(
        &self,
        server: &str,
        transport: impl ToString,
        protocol_version: String,
        elapsed: Duration,
    ) {
        let server = server.to_owned();
        let transport = transport.to_string();
        self.emit(|run_id| Event::ServerConnected { run_id, server, transport, protocol_version, elapsed });
    }

    pub fn server_log(&self, server: &str, level: &str, message: &str) {
        self.emit(|run_id| Event::ServerLog {
            run_id,
            server: server.to_owned(),
            level: self.short(level),
            message: self.short(message),
        });
    }

    pub fn tool_progress(&self, task: &str, id: &str, progress: f64, total: Option<f64>, message: Option<&str>) {
        let message = message.map(|message| self.short(message));
        self.emit(|run_id| Event::ToolProgress {
            run_id,
            task: task.to_owned(),
            id: id.to_owned(),
            progress,
            total,
            message,
        });
    }

    pub fn model_replied(&self, scope: Scope<'_>, model: Option<String>, usage: Usage) {
        let task = scope.task.to_owned();
        let agent = scope.role.to_owned();
        self.emit(|run_id| Event::ModelReplied { run_id, task, agent, model, usage });
    }

    pub fn question_answered(&self, decision: &DecisionRecord) {
        self.emit(|run_id| Event::QuestionAnswered { run_id, decision: decision.clone() });
    }

    pub fn method_started(&self, method: &str, visit: u32) {
        self.emit(|run_id| Event::MethodStarted { run_id, method: method.to_owned(), visit });
    }

    pub fn method_finished(&self, MethodOutput { name: method, visit, output, label }: MethodOutput) {
        self.emit(|run_id| Event::MethodFinished { run_id, method, visit, output, label });
    }

    /// Lays these fields over the flow's state. From the first call on, this is the report of a flow.
    pub fn change_state(&self, fields: Map<String, Value>) {
        let fields = self.secrets.scrub_inputs(fields);
        let output = &mut lock(&self.state).output;
        output.methods.get_or_insert_default();
        output.state.get_or_insert_default().extend(fields);
    }

    /// The flow's result so far.
    pub fn set_result(&self, mut raw: String, mut json: Option<Value>) {
        self.secrets.scrub_in_place(&mut raw);
        json.iter_mut().for_each(|json| self.secrets.scrub_json(json));
        let output = &mut lock(&self.state).output;
        output.raw = raw;
        output.json = json;
    }

    pub fn set_dry_run(&self, is_dry: bool) {
        lock(&self.state).output.dry_run = is_dry;
    }

    pub fn set_chat_summary(&self, summary: Option<Summary>) {
        lock(&self.state).output.chat_summary = summary;
    }

    /// Scrubbed before it is cut, because half a secret is no longer recognised.
    fn short(&self, text: &str) -> String {
        head(&self.secrets.scrub(text), MAX_NOTICE_CHARS).to_owned()
    }

    pub fn text(&self, task: &str, agent: &str, text: String) {
        if !text.is_empty() && !self.listeners.is_empty() {
            self.emit(|run_id| Event::Text { run_id, task: task.to_owned(), agent: agent.to_owned(), text });
        }
    }

    pub fn text_withdrawn(&self, task: &str) {
        self.emit(|run_id| Event::TextWithdrawn { run_id, task: task.to_owned() });
    }

    pub fn model_loading(&self, step: &str, done: u64, total: u64) {
        self.emit(|run_id| Event::ModelLoading { run_id, step: step.to_owned(), done, total });
    }

    pub fn indexing(&self, step: &str, done: usize, total: usize) {
        self.emit(|run_id| Event::Indexing { run_id, step: step.to_owned(), done: done as u64, total: total as u64 });
    }

    pub fn rate_limited(&self, task: &str, wait: Duration) {
        self.emit(|run_id| Event::RateLimited { run_id, task: task.to_owned(), wait });
    }

    pub fn model_retrying(&self, task: &str, reason: String, wait: Duration) {
        self.emit(|run_id| Event::ModelRetrying { run_id, task: task.to_owned(), reason, wait });
    }

    /// The output so far, marked with how the run ended.
    pub fn conclude(&self, failure: Option<&Failure>) -> CrewOutput {
        let state = lock(&self.state);
        let mut output = state.output.clone();
        let place = |task: &TaskOutput| match (state.order.get(&task.name), split_item_name(&task.name)) {
            (None, Some((whole, number))) => (state.order.get(whole).copied(), number),
            (position, _) => (position.copied(), 0),
        };
        // A flow has a result of its own, and its tasks stay in the order in which they finished.
        if output.methods.is_none() {
            output.tasks.sort_by_cached_key(place);
            output.unfinished_tasks.sort_by_cached_key(place);
            if let Some(last) = output.tasks.iter().rfind(|task| !task.skipped) {
                output.raw = last.raw.clone();
                output.json = last.json.clone();
            }
        }
        output.status = match failure {
            None => Status::Completed,
            Some(Failure::Cancelled) => Status::Cancelled,
            Some(Failure::Paused { .. }) => Status::Paused,
            Some(_) => Status::Failed,
        };
        if let Some(Failure::Paused { questions }) = failure {
            output.questions.clone_from(questions);
        }
        output.error = failure
            .filter(|failure| **failure != stopped_early())
            .map(|failure| self.secrets.scrub(&failure.to_string()).into_owned());
        if let Some(Failure::InvalidAnswer { task, answer, .. }) = failure
            && let Some(task) = running(&mut output, task)
        {
            task.raw.clone_from(answer);
        }
        output
    }

    /// Sends the last event.
    pub fn finish(&self, output: &CrewOutput) {
        if !self.listeners.is_empty() {
            self.emit(|run_id| Event::RunFinished { run_id, output: output.clone() });
        }
    }

    /// What models and tools say is scrubbed as it arrives; this covers the rest.
    fn scrub(&self, event: &mut Event) {
        match event {
            Event::Warning { message: text, .. }
            | Event::ModelRetrying { reason: text, .. }
            | Event::AnswerSentBack { reason: text, .. } => {
                self.secrets.scrub_in_place(text);
            }
            Event::SourceNoted { source, .. } => self.secrets.scrub_in_place(&mut source.url),
            Event::ToolStarted { arguments: json, .. } | Event::MethodFinished { output: json, .. } => {
                self.secrets.scrub_json(json);
            }
            _ => {}
        }
    }
}

impl State {
    /// Records `event`, and says whether listeners should hear of it.
    fn absorb(&mut self, event: &mut Event) -> bool {
        let output = &mut self.output;
        match event {
            Event::RunStarted { run_id, tasks, .. } => {
                output.run_id.clone_from(run_id);
                self.order = tasks.iter().cloned().zip(0..).collect();
            }
            Event::AnswerDrafted { task, answer, .. } => {
                running(output, task).into_iter().for_each(|task| task.raw.clone_from(answer))
            }
            Event::TaskStarted { task, agent, .. } => {
                let started = TaskOutput { name: task.clone(), agent: agent.clone(), ..TaskOutput::default() };
                output.unfinished_tasks.push(started);
            }
            Event::ModelReplied { task, agent, model, usage, .. } => {
                output.usage += *usage;
                *output.usage_by_agent.entry(agent.clone()).or_default() += *usage;
                if let Some(model) = model {
                    *output.usage_by_model.entry(model.clone()).or_default() += *usage;
                }
                if let Some(task) = running(output, task) {
                    task.usage += *usage;
                    note_models(task, model.iter());
                }
            }
            Event::MethodFinished { method, visit, output: value, label, .. } => {
                output.methods.get_or_insert_default().push(method_output(
                    method,
                    *visit,
                    value.clone(),
                    label.clone(),
                ));
            }
            Event::QuestionAnswered { decision, .. } => output.decisions.push(decision.clone()),
            Event::ToolStarted { task, id, name, arguments, .. } => {
                if let Some(task) = running(output, task) {
                    self.running_calls.insert(id.clone(), task.tool_calls.len());
                    task.tool_calls.push(ToolCallRecord {
                        name: name.clone(),
                        arguments: arguments.clone(),
                        ok: false,
                    });
                }
            }
            Event::ToolFinished { task, id, ok, .. } => {
                let call = self.running_calls.remove(id).zip(running(output, task));
                if let Some(record) = call.and_then(|(position, task)| task.tool_calls.get_mut(position)) {
                    record.ok = *ok;
                }
            }
            Event::SourceNoted { source, .. } => {
                let position = *self.sources.entry(source.url.clone()).or_insert(output.sources.len());
                match output.sources.get_mut(position) {
                    Some(known) => known.clone_from(source),
                    None => output.sources.push(source.clone()),
                }
            }
            Event::TaskFinished { output: finished, .. } => {
                if let Some(position) = output.unfinished_tasks.iter().position(|task| task.name == finished.name) {
                    let tally = output.unfinished_tasks.remove(position);
                    finished.tool_calls = tally.tool_calls;
                    finished.usage = tally.usage;
                    finished.models = tally.models;
                }
                if !finished.items.is_empty() {
                    gather_items(finished, &mut output.tasks);
                }
                output.tasks.push(finished.clone());
            }
            Event::Warning { message, .. } => {
                if !self.warned.insert(message.clone()) {
                    return false;
                }
                output.warnings.push(message.clone());
            }
            _ => {}
        }
        true
    }
}

fn running<'a>(output: &'a mut CrewOutput, task: &str) -> Option<&'a mut TaskOutput> {
    output.unfinished_tasks.iter_mut().find(|running| running.name == task)
}

/// The items of a `for_each` stand alone until it has finished. Then they move into it, with their calls and usage.
fn gather_items(whole: &mut TaskOutput, finished: &mut Vec<TaskOutput>) {
    let is_ours = |task: &mut TaskOutput| split_item_name(&task.name).is_some_and(|(name, _)| name == whole.name);
    let mut items: Vec<_> = finished.extract_if(.., is_ours).collect();
    items.sort_by_cached_key(|item| split_item_name(&item.name).map(|(_, number)| number));
    for item in &items {
        whole.usage += item.usage;
        whole.tool_calls.extend_from_slice(&item.tool_calls);
        note_models(whole, item.models.iter());
    }
    whole.items = items;
}

fn note_models<'a>(task: &mut TaskOutput, models: impl Iterator<Item = &'a String>) {
    for model in models {
        if !task.models.contains(model) {
            task.models.push(model.clone());
        }
    }
}

/// `research[2]` is the second item of `research`.
pub fn split_item_name(name: &str) -> Option<(&str, usize)> {
    let (whole, number) = name.strip_suffix(']')?.rsplit_once('[')?;
    Some((whole, number.parse().ok()?))
}
