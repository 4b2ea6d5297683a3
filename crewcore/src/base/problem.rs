//! Faults in a crew's configuration: what, where, and how to fix it.

use std::fmt;
use std::ops::Deref;
use std::panic::Location;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

/// Where something was declared. All places compare equal, so the same crew is the same wherever it was written.
#[derive(Debug, Clone, Default)]
pub struct Place {
    file: Option<Arc<str>>,
    line: Option<u64>,
}

impl Place {
    pub fn file(file: &str) -> Self {
        Self { file: Some(file.into()), line: None }
    }

    pub fn at_line(&self, line: u64) -> Self {
        Self { file: self.file.clone(), line: (line > 0).then_some(line) }
    }

    /// The line of the user's Rust code that called a builder.
    #[track_caller]
    pub fn caller() -> Self {
        let caller = Location::caller();
        Self::file(caller.file()).at_line(caller.line().into())
    }

    pub fn error(&self, message: impl Into<String>, fix: impl Into<String>) -> Problem {
        Problem {
            is_error: true,
            place: self.clone(),
            message: message.into(),
            fix: fix.into(),
            flag_fix: None,
            kind: None,
        }
    }

    pub fn warning(&self, message: impl Into<String>, fix: impl Into<String>) -> Problem {
        Problem { is_error: false, ..self.error(message, fix) }
    }
}

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A value that remembers where it was declared.
#[derive(Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Located<T> {
    pub value: T,
    #[serde(skip)]
    pub place: Place,
}

impl<T> Located<T> {
    #[track_caller]
    pub fn here(value: T) -> Self {
        Self { value, place: Place::caller() }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// One fault in a crew's configuration.
#[derive(Debug, Clone)]
pub struct Problem {
    is_error: bool,
    place: Place,
    message: String,
    fix: String,
    /// The fix in terms of flags, for the command line.
    flag_fix: Option<Box<str>>,
    kind: Option<ProblemKind>,
}

impl Problem {
    /// True if the crew cannot run until this is fixed; false for a warning.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// The YAML or Rust file that holds the fault, if one does.
    pub fn file(&self) -> Option<&str> {
        self.place.file.as_deref()
    }

    /// The line in that file, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.place.line
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn fix(&self) -> &str {
        &self.fix
    }
}

/// The same fault, as one that stops nothing.
pub fn as_warning(problem: Problem) -> Problem {
    Problem { is_error: false, ..problem }
}

/// The faults that do not always stop a crew.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProblemKind {
    /// A key that means nothing, and that was meant for no guard.
    StrayKey,
    /// A setting that names Python code.
    PythonCode,
    /// A fault in the settings of knowledge, memory, skills or input files. The first release ignored those, so it
    /// stops only a new run.
    Knowledge,
}

pub fn with_kind(problem: Problem, kind: ProblemKind) -> Problem {
    Problem { kind: Some(kind), ..problem }
}

pub fn has_kind(problem: &Problem, kind: ProblemKind) -> bool {
    problem.kind == Some(kind)
}

pub fn with_fix(problem: Problem, fix: String) -> Problem {
    Problem { fix, ..problem }
}

/// Gives it another fix for the command line to show, since a library's errors suggest no flags.
pub fn with_flag_fix(problem: Problem, fix: impl Into<Box<str>>) -> Problem {
    Problem { flag_fix: Some(fix.into()), ..problem }
}

pub fn for_command_line(problem: &Problem) -> Problem {
    Problem { fix: problem.flag_fix.as_deref().unwrap_or(&problem.fix).to_owned(), ..problem.clone() }
}

pub fn all_for_command_line(error: &ConfigError) -> ConfigError {
    ConfigError { problems: error.problems.iter().map(for_command_line).collect() }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file(), self.line()) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        write!(f, "{}\n  fix: {}", self.message, self.fix)
    }
}

/// Everything that is wrong with a crew's configuration, found before any model was called.
#[derive(Debug, Clone)]
pub struct ConfigError {
    problems: Vec<Problem>,
}

impl ConfigError {
    /// The errors, and any warnings found beside them, in file order.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = self.problems.iter().filter(|problem| problem.is_error);
        f.write_str(&errors.map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for ConfigError {}

#[doc(hidden)]
impl From<Problem> for ConfigError {
    fn from(problem: Problem) -> Self {
        Self { problems: vec![problem] }
    }
}

/// Sorts `problems`, drops repeats, and returns them as warnings if none is an error.
pub fn fail_on_errors(mut problems: Vec<Problem>) -> Result<Vec<Problem>, ConfigError> {
    problems.sort_by(|a, b| (a.file(), a.line(), &a.message).cmp(&(b.file(), b.line(), &b.message)));
    problems.dedup_by(|a, b| (a.file(), a.line(), &a.message) == (b.file(), b.line(), &b.message));
    if problems.iter().any(Problem::is_error) { Err(ConfigError { problems }) } else { Ok(problems) }
}
