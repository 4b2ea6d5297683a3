//! Everything that is printed. Results go to standard output, and all else to standard error.

mod form;
mod person;
mod progress;
mod streams;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::path::Path;

use console::style;
use crewcore::base::problem::for_command_line;
use crewcore::base::text::excerpt;
use crewkit::serde::Serialize;
use crewkit::{CrewOutput, MethodOutput, Problem, Question, QuestionKind, Usage};
use indicatif::{ProgressBar, ProgressStyle};

pub use crewcore::base::text::{counted, visit_name};
pub use person::{Terminal, browser, login_name};
pub use progress::Progress;
pub use streams::{has_reader, write_all};

use crate::exit::{Exit, Stop};

/// Prints a result: as it is into a pipe or a file, and defused on a terminal.
pub fn print(text: &str) -> Result<(), Stop> {
    let text = if io::stdout().is_terminal() { defused(text) } else { text.into() };
    let line = format!("{}\n", text.strip_suffix('\n').unwrap_or(&text));
    match streams::write_all(io::stdout().lock(), line.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::TimedOut => Err(Stop::Other(Exit::Interrupted, error.to_string())),
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            note(defused(&text));
            Err(Stop::Other(Exit::Failed, format!("cannot write the result, which is shown above instead: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<(), Stop> {
    let text = serde_json::to_string_pretty(value).map_err(|error| Stop::Other(Exit::Failed, error.to_string()))?;
    print(&crewcore::base::json::with_plain_integers(text))
}

pub fn warn(message: impl Display) {
    note(warning(message));
}

pub fn fail(exit: Exit, message: impl Display) -> Exit {
    let label = if exit == Exit::Paused { style("waiting:").magenta() } else { style("error:").red() };
    note(format!("{} {}", label.for_stderr().bold(), defused(&message.to_string())));
    exit
}

pub fn problem(problem: &Problem) {
    let problem = for_command_line(problem);
    if problem.is_error() {
        fail(Exit::Usage, problem);
    } else {
        warn(problem);
    }
}

/// Shows the answers that a failed run had finished, so that they are not lost with it.
pub fn finished_work(output: &CrewOutput) {
    let finished = output.tasks.iter().map(|task| (task, "had finished, with this answer"));
    let drafted = output.unfinished_tasks.iter().map(|task| (task, "had not finished. Its last answer was"));
    for (task, state) in finished.chain(drafted).filter(|(task, _)| !task.raw.is_empty()) {
        let heading = format!("The task `{}` {state}:", defused(&task.name));
        note(format!("{}\n{}\n", style(heading).for_stderr().bold(), defused(&task.raw)));
    }
    if let Some(methods) = output.methods.as_ref().filter(|methods| !methods.is_empty()) {
        note(format!("{} {}", style("These methods had finished:").for_stderr().bold(), defused(&tally(methods))));
    }
}

/// Each method once, however long its loop was.
fn tally(methods: &[MethodOutput]) -> String {
    let mut visits = BTreeMap::<_, usize>::new();
    methods.iter().for_each(|method| *visits.entry(&method.name).or_default() += 1);
    let named = |method: &MethodOutput| match visits.remove(&method.name)? {
        1 => Some(method.name.clone()),
        times => Some(format!("{} ({times} times)", method.name)),
    };
    methods.iter().filter_map(named).collect::<Vec<_>>().join(", ")
}

pub fn used(usage: &Usage) -> String {
    let cost = usage.cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default();
    format!("{}, {} tokens{cost}", counted(usage.requests as usize, "model request"), usage.total_tokens)
}

/// It is drawn only on a terminal. `length` is `None` where that cannot be known.
pub fn progress_bar(noun: &str, is_quiet: bool, length: impl FnOnce() -> Option<usize>) -> ProgressBar {
    if is_quiet || !console::Term::stderr().is_term() {
        return ProgressBar::hidden();
    }
    let (bar, template) = match length() {
        Some(length) => {
            (ProgressBar::new(length as u64), format!("{{wide_bar:.cyan}} {{pos}}/{{len}} {noun}, {{eta}} left"))
        }
        None => (ProgressBar::no_length(), format!("{{pos}} {noun}")),
    };
    let bar = bar.with_style(ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.tick();
    bar
}

/// The flag that leads back to a project, if it needs one.
pub fn dir_flag(dir: &Path) -> String {
    if dir == Path::new(".") { String::new() } else { flag("dir", &dir.display().to_string()) }
}

/// As a shell reads it, after a space.
pub fn flag(name: &str, value: &str) -> String {
    format!(" --{name} {}", shell_word(value))
}

pub fn shell_word(value: &str) -> String {
    let is_plain = value.chars().all(|c| c.is_alphanumeric() || "./:-_".contains(c));
    if is_plain { value.to_owned() } else { format!("'{}'", value.replace('\'', r"'\''")) }
}

/// The command that goes on with a run, which may be waiting for an answer to `question`.
pub fn how_to_resume(run_id: &str, flags: &str, question: Option<&Question>) -> String {
    let decisions = match question.map(|question| question.kind) {
        None => "",
        Some(QuestionKind::Approval) => " with --approve, or --deny REASON",
        Some(QuestionKind::Review) => " with --approve, or --answer TEXT to send it back",
        Some(QuestionKind::Feedback) => " with --answer TEXT, or --approve for an empty answer",
        Some(_) => " with --retry, --skip or --result TEXT",
    };
    defused(&format!("To go on: `crew resume {run_id}{flags}`{decisions}")).into_owned()
}

pub fn log_line(server: &str, level: &str, message: &str) -> String {
    defused(&excerpt(&format!("{server} {level}: {message}"), 300)).into_owned()
}

pub fn progress_line(progress: f64, total: Option<f64>, message: Option<&str>) -> String {
    let rounded = |number: f64| (number * 100.0).round() / 100.0;
    let progress = rounded(progress);
    let total = total.map(|total| format!(" of {}", rounded(total))).unwrap_or_default();
    defused(&excerpt(&format!("{progress}{total} {}", message.unwrap_or_default()), 100)).into_owned()
}

fn warning(message: impl Display) -> String {
    format!("{} {}", style("warning:").for_stderr().yellow().bold(), defused(&message.to_string()))
}

/// Unlike `eprintln!`, it does not panic when nobody is reading.
pub fn note(line: impl Display) {
    let _ = streams::write_all(io::stderr().lock(), format!("{line}\n").as_bytes());
}

/// Text from a model, a server or a file, with nothing left in it that a terminal would obey.
pub fn defused(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    if text.contains(is_active) { text.replace('\r', "").replace(is_active, "\u{FFFD}").into() } else { text.into() }
}
