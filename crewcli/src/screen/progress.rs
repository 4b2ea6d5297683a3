//! A run as it happens: live on a terminal, and plain lines anywhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use console::{Style, Term};
use crewcore::base::json;
use crewcore::base::text::{excerpt, time};
use crewcore::values::report::split_item_name;
use crewkit::internal::project;
use crewkit::{Crew, CrewOutput, Event, SourceStatus, Status, TaskOutput};
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};

use super::{counted, defused, log_line, note, progress_line, visit_name, warning};

const RESULT_LINES: usize = 12;

pub struct Progress {
    is_quiet: bool,
    is_live: bool,
    /// While a question is on the screen, events wait here.
    held: Option<Vec<Event>>,
    /// True when the last answer will be printed on this same screen, and should not be seen twice.
    will_reprint: bool,
    /// The tasks or methods whose tool results are shown, and whose text is even without a terminal.
    verbose_tasks: BTreeSet<String>,
    is_a_flow: bool,
    tasks: Vec<String>,
    /// How each running call is shown, by its id.
    running_calls: BTreeMap<String, String>,
    /// The text of the current turn that is on the screen.
    streamed: String,
    spinner: Option<ProgressBar>,
    run_started: Instant,
    /// When each task in flight began.
    running_tasks: BTreeMap<String, Instant>,
    /// The agent whose text was shown last, and whether it is still writing.
    speaker: (String, bool),
}

impl Progress {
    pub fn new(crew: &Crew, is_quiet: bool, prints_json: bool) -> Self {
        let verbose_crews = project::inner_crews(crew).iter().filter(|(_, crew)| verbose_tasks(crew).next().is_some());
        Self {
            is_quiet,
            held: None,
            is_live: !is_quiet && io::stderr().is_terminal() && !std::env::var("TERM").is_ok_and(|term| term == "dumb"),
            will_reprint: !prints_json && io::stdout().is_terminal(),
            verbose_tasks: verbose_tasks(crew)
                .chain(verbose_crews.map(|(name, _)| method_of(name).to_owned()))
                .collect(),
            is_a_flow: project::flow(crew).is_some(),
            tasks: Vec::new(),
            running_calls: BTreeMap::new(),
            streamed: String::new(),
            spinner: None,
            run_started: Instant::now(),
            running_tasks: BTreeMap::new(),
            speaker: (String::new(), false),
        }
    }

    /// Clears the screen for a question, until [`Self::resume`].
    pub fn pause(&mut self) {
        self.stop_spinning();
        self.end_text();
        self.held.get_or_insert_default();
    }

    pub fn resume(&mut self) {
        self.held.take().iter().flatten().for_each(|event| self.show(event));
    }

    pub fn show(&mut self, event: &Event) {
        if let Some(held) = &mut self.held {
            return held.push(event.clone());
        }
        match event {
            Event::Warning { message, .. } => self.line(warning(message)),
            _ if self.is_quiet => return,
            Event::RunStarted { tasks, .. } => self.tasks.clone_from(tasks),
            Event::RunResumed { calls, .. } => {
                self.line(dim(format!("Resuming: {} read back", counted(*calls, "finished call"))))
            }
            Event::TaskStarted { task, agent, .. } => {
                self.running_tasks.insert(task.clone(), Instant::now());
                // A verbose task names even its first speaker.
                self.speaker = (if self.is_verbose(task) { String::new() } else { agent.clone() }, false);
                self.line(format!("{} {}", self.heading(task), dim(format!("· {}", excerpt(agent, 80)))));
            }
            // A loop may make thousands of these in a second, so they start no spinner.
            Event::MethodStarted { method, visit, .. } => {
                return self.line(paint(Style::new().cyan().bold(), format!("▸ {}", visit_name(method, *visit))));
            }
            Event::MethodFinished { method, label, .. } => {
                self.running_tasks.retain(|task, _| method_of(task) != method);
                return label.iter().for_each(|label| self.line(dim(format!("  {method} → {}", excerpt(label, 80)))));
            }
            Event::ServerConnected { server, elapsed, .. } => {
                self.line(dim(format!("  connected to {server} in {}", time(*elapsed))))
            }
            Event::ServerLog { level, .. }
                if self.verbose_tasks.is_empty() && ["debug", "info"].contains(&level.as_str()) =>
            {
                return;
            }
            Event::ServerLog { server, level, message, .. } => {
                self.line(dim(format!("  {}", log_line(server, level, message))))
            }
            Event::ToolProgress { id, progress, total, message, .. } => {
                let call = self.running_calls.get(id).map(|call| defused(call)).unwrap_or_default();
                let line = format!("{} · {call}", progress_line(*progress, *total, message.as_deref()));
                return self.spinner.iter().for_each(|spinner| spinner.set_message(line.clone()));
            }
            Event::ModelLoading { step, done, total, .. } if done < total => return self.loading(step, *done, *total),
            Event::Indexing { step, done, total, .. } if done < total => return self.indexing(step, *done, *total),
            Event::ModelLoading { .. } | Event::Indexing { .. } => self.stop_spinning(),
            Event::Text { agent, text, .. } => return self.stream(agent, text),
            Event::ModelReplied { agent, .. } => return self.speaker.1 &= self.speaker.0 != *agent,
            Event::Planned { parts, .. } => self.line(dim(format!("Planned {}", counted(parts.len(), "task")))),
            Event::RateLimited { wait, .. } => self.line(dim(format!("  waiting {} for max_rpm", time(*wait)))),
            Event::Compacted { .. } => self.line(dim("  shortened the conversation to fit the model's window")),
            Event::AnswerSentBack { task, check, reason, .. } => {
                let line = format!("  ↺ {}sent back by its {check}: {}", self.label(task), excerpt(reason, 200));
                self.line(paint(Style::new().yellow(), line));
            }
            Event::TextWithdrawn { .. } => self.line(dim("  that was the model's thinking")),
            Event::ModelRetrying { reason, wait, .. } => {
                self.line(warning(format!("trying again in {}: {reason}", time(*wait))))
            }
            Event::ToolStarted { task, id, name, arguments, .. } => {
                self.end_text();
                self.running_calls.insert(
                    id.clone(),
                    excerpt(&format!("{}{name} {}", self.label(task), json::to_text(arguments)), 100),
                );
            }
            Event::ToolFinished { task, id, ok, result, elapsed, .. } => {
                self.tool_finished(task, id, *ok, result, *elapsed)
            }
            Event::SourceNoted { source, .. } if source.status == SourceStatus::Failed => {
                self.line(paint(Style::new().yellow(), format!("    not read: {}", excerpt(&source.url, 200))))
            }
            Event::TaskFinished { output, .. } => self.task_finished(output),
            Event::FileWritten { path, .. } => self.line(dim(format!("  wrote {}", path.display()))),
            Event::RunFinished { output, .. } => return self.summarize(output),
            _ => return,
        }
        self.spin();
    }

    fn loading(&mut self, step: &str, done: u64, total: u64) {
        if done == 0 {
            self.line(format!("  {}: {}", defused(step), DecimalBytes(total)));
        }
        self.bar("  {wide_bar:.cyan} {decimal_bytes:>9}, {eta} left", done, total);
    }

    fn indexing(&mut self, step: &str, done: u64, total: u64) {
        if done == 0 {
            self.line(format!("  {step}: {total}"));
        }
        self.bar("  {wide_bar:.cyan} {pos}/{len}, {eta} left", done, total);
    }

    fn bar(&mut self, template: &str, done: u64, total: u64) {
        if self.is_live {
            let style = ProgressStyle::with_template(template);
            let bar = || ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            self.spinner.get_or_insert_with(bar).set_position(done);
        }
    }

    fn heading(&self, task: &str) -> String {
        if self.is_a_flow {
            return paint(Style::new().cyan(), format!("  {task}"));
        }
        let position = self.tasks.iter().position(|name| name == whole(task)).unwrap_or_default() + 1;
        paint(Style::new().cyan().bold(), format!("[{position}/{}] {task}", self.tasks.len()))
    }

    fn is_verbose(&self, task: &str) -> bool {
        self.verbose_tasks.contains(if self.is_a_flow { method_of(task) } else { whole(task) })
    }

    /// Names the task where several are in flight.
    fn label(&self, task: &str) -> String {
        if self.running_tasks.len() > 1 { format!("{task}: ") } else { String::new() }
    }

    fn task_finished(&mut self, output: &TaskOutput) {
        if self.will_reprint
            && self.is_live
            && !self.is_a_flow
            && self.tasks.last() == Some(&output.name)
            && self.streamed.trim() == output.raw
        {
            self.erase_text();
        }
        let label = self.label(&output.name);
        match self.running_tasks.remove(&output.name) {
            Some(started) => self.line(dim(format!("  {label}done in {}", time(started.elapsed())))),
            None if output.skipped => self.line(dim(format!("{} is skipped", output.name))),
            None => {}
        }
    }

    fn tool_finished(&mut self, task: &str, id: &str, ok: bool, result: &str, elapsed: Duration) {
        let call = self.running_calls.remove(id).unwrap_or_default();
        let mark = if ok { paint(Style::new().green(), "✓") } else { paint(Style::new().red(), "✗") };
        self.line(format!("  {mark} {} {}", defused(&call), dim(time(elapsed))));
        let shown = if self.is_verbose(task) { RESULT_LINES } else { usize::from(!ok) };
        for line in result.lines().take(shown) {
            self.line(dim(format!("    {}", excerpt(line, 200))));
        }
    }

    fn summarize(&mut self, output: &CrewOutput) {
        if self.tasks.is_empty() {
            return;
        }
        let usage = output.usage;
        let ending = if output.status == Status::Completed { "Finished in" } else { "Stopped after" };
        let calls = output.tasks.iter().chain(&output.unfinished_tasks).map(|task| task.tool_calls.len()).sum();
        self.line(dim(format!(
            "{ending} {}: {}, {}, {} tokens ({} in, {} out){}{}",
            time(self.run_started.elapsed()),
            counted(usage.requests as usize, "model request"),
            counted(calls, "tool call"),
            usage.total_tokens,
            usage.prompt_tokens,
            usage.completion_tokens,
            usage.cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default(),
            if self.is_live { "\n" } else { "" },
        )));
    }

    fn line(&mut self, line: impl Display) {
        self.stop_spinning();
        self.end_text();
        note(line);
    }

    /// Only one agent of one task at a time, because the text of several would be mixed.
    fn stream(&mut self, agent: &str, text: &str) {
        let is_another = self.speaker.0 != agent;
        let is_shown = self.is_live || self.running_tasks.keys().any(|task| self.is_verbose(task));
        if !is_shown || self.running_tasks.len() != 1 || (is_another && self.speaker.1) {
            return;
        }
        if is_another {
            self.line(paint(Style::new().cyan(), format!("{}:", excerpt(agent, 80))));
        }
        self.speaker = (agent.to_owned(), true);
        let text = defused(if self.streamed.is_empty() { text.trim_start() } else { text }).replace('\t', "    ");
        if !text.is_empty() {
            self.stop_spinning();
            let _ = io::stderr().write_all(text.as_bytes());
            self.streamed += &text;
        }
    }

    fn end_text(&mut self) {
        if std::mem::take(&mut self.streamed).ends_with(|last| last != '\n') {
            note("");
        }
    }

    /// Takes the streamed text off the screen, if all of it is still there.
    fn erase_text(&mut self) {
        let terminal = Term::stderr();
        let (height, width) = Term::stderr().size();
        let rows_of = |line| console::measure_text_width(line).div_ceil(usize::from(width).max(1)).max(1);
        let rows: usize = self.streamed.lines().map(rows_of).sum();
        self.end_text();
        if rows > 0 && rows < usize::from(height) {
            let _ = terminal.clear_last_lines(rows);
        }
    }

    fn spin(&mut self) {
        if !self.is_live {
            return;
        }
        let spinner = self.spinner.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("  {spinner:.cyan} {elapsed:.dim} {wide_msg:.dim}");
            let spinner =
                ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        });
        spinner.set_message(match (self.running_calls.values().next(), self.running_calls.len()) {
            (None, _) => "working".to_owned(),
            (Some(call), 1) => defused(call).into_owned(),
            (_, count) => counted(count, "tool call"),
        });
    }

    fn stop_spinning(&mut self) {
        self.spinner.take().iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn verbose_tasks(crew: &Crew) -> impl Iterator<Item = String> {
    let spec = project::spec(crew);
    let agent_of = |task| spec.agents.get(spec.agent_of(task)?);
    let verbose =
        spec.tasks.iter().filter(move |(_, task)| spec.verbose || agent_of(task).is_some_and(|agent| agent.verbose));
    verbose.map(|(name, _)| name.clone())
}

/// A task in a flow is named after its place, which starts with its method.
fn method_of(task: &str) -> &str {
    task.split(['.', '#', '[', ' ']).next().unwrap_or_default()
}

/// The task that an item belongs to.
fn whole(task: &str) -> &str {
    split_item_name(task).map_or(task, |(whole, _)| whole)
}

fn paint(style: Style, text: impl Display) -> String {
    style.for_stderr().apply_to(defused(&text.to_string())).to_string()
}

fn dim(text: impl Display) -> String {
    paint(Style::new().dim(), text)
}
