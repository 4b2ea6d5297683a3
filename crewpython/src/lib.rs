//! Reads the crew of a CrewAI project from its Python, without running any of it.
//!
//! This crate is one of crewkit's insides and may change in any release. Depend on `crewkit`.
//!
//! The `interpreter` follows the project's modules as far as their values can be known, and whatever it cannot know is
//! an `Unknown` that remembers its line. `crew_base` does what CrewAI's decorators do, and `describe` writes the result
//! in the shape of crew.yaml, with a hole for each unknown and for each piece of code.

mod crew_base;
mod describe;
mod find;
mod interpreter;
mod source;
mod value;

use std::path::Path;

use crewcore::base::problem::{ConfigError, Place, Problem, fail_on_errors};
use crewcore::base::vars::Environment;
use crewcore::load::{Description, Hole, SourceFile, shown};

pub use find::crew_files;

use interpreter::Interpreter;

/// Room for the deepest nesting that the limits allow, whichever thread asks. Only what is used of it takes memory.
const STACK_BYTES: usize = 64 << 20;

pub struct Parsed {
    pub crew: Result<Description, NoCrew>,
    /// What is lost even if the project's own code runs.
    pub losses: Vec<Problem>,
}

pub enum NoCrew {
    /// The file has no class with `@CrewBase`.
    NoClass,
    /// To follow it is past the limit of steps, or of depth.
    TooMuchWork,
}

/// Reads the crew in `file`, of the project in `dir`. `known` are the files that were read already.
pub fn read(dir: &Path, file: &Path, known: &[SourceFile], environment: &Environment) -> Result<Parsed, ConfigError> {
    let work = || {
        let mut python = Interpreter::new(dir, file, environment);
        let description =
            crew_base::construct(&mut python, file, known).map(|crew| describe::describe(&mut python, &crew));
        let crew = if python.has_given_up() { Err(NoCrew::TooMuchWork) } else { description.ok_or(NoCrew::NoClass) };
        Ok(Parsed { crew, losses: fail_on_errors(python.problems)? })
    };
    on_a_deep_stack(file, work)
}

/// The JSON Schema of the Pydantic class that the flow in `file` names at `place`, as `module.Class` or `module:Class`.
///
/// `None` if the project has no such class. The warnings say what of it is code, and so is not read.
pub fn read_class(
    dir: &Path,
    file: &Path,
    dotted: &str,
    place: &Place,
    environment: &Environment,
) -> Result<Option<(serde_json::Value, Vec<Problem>)>, ConfigError> {
    on_a_deep_stack(file, || {
        let mut python = Interpreter::new(dir, file, environment);
        let class = python.import_dotted(&dotted.replace(':', "."), place).id();
        let described = class.and_then(|class| describe::describe_class(&mut python, class));
        let described = described.filter(|_| !python.has_given_up());
        let losses = fail_on_errors(python.problems)?;
        let warning = |hole: &Hole| hole.place.warning(&hole.fault, "write what it checks as a JSON Schema");
        Ok(described.map(|(schema, holes)| (schema, holes.iter().map(warning).chain(losses).collect())))
    })
}

fn on_a_deep_stack<T: Send>(
    file: &Path,
    work: impl FnOnce() -> Result<T, ConfigError> + Send,
) -> Result<T, ConfigError> {
    std::thread::scope(|scope| match std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => {
            Err(Place::file(&shown(file)).error(format!("cannot start a thread: {error}"), "try again").into())
        }
    })
}
