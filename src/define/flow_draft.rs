//! A flow before it is checked, whether it came from a file or from a builder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crewcore::base::problem::{Located, Problem};
use crewcore::base::text::suggest;
use crewflow::spec::{Action, FlowSpec};

use super::inner_crews::InnerCrews;
use crate::checked_flow::FlowDefinition;
use crate::checked_flow::Function;
use crate::folder::Folder;
use crate::schema::Validator;
use crate::{Crew, CrewBuilder};

type Change = Box<dyn Fn(CrewBuilder) -> CrewBuilder + Send + Sync>;

#[derive(Default)]
pub(crate) struct FlowDraft {
    pub spec: FlowSpec,
    pub origin: Option<Origin>,
    pub functions: BTreeMap<String, Function>,
    /// Those that Rust code gave it, by their names.
    pub crews: BTreeMap<String, Located<Crew>>,
    pub changes: Vec<Change>,
}

/// The file that a flow was read from.
pub(crate) struct Origin {
    /// Its path from the project's folder.
    pub name: String,
    /// Where the paths of `from_declaration` start.
    pub folder: PathBuf,
    pub read_crew: Box<dyn Fn(&Path) -> CrewBuilder + Send + Sync>,
}

impl FlowDraft {
    /// It is made to each crew that is not built already.
    pub fn change_crews(&mut self, change: Change) {
        self.changes.push(change);
    }

    /// Checks the flow and builds its crews. All that is wrong goes to `settings`, which are still to be built.
    pub fn build(mut self, settings: &mut CrewBuilder, folder: &Folder) -> (FlowDefinition, BTreeMap<String, Crew>) {
        let is_only_for_servers = std::mem::replace(&mut settings.may_be_idle, true);
        crewflow::chat::expand(&mut self.spec, &mut settings.faults.0);
        let has_faults = settings.faults.0.iter().any(Problem::is_error);
        let state = &self.spec.state;
        let validator = state
            .checked_schema()
            .zip(state.schema.as_ref())
            .map(|(schema, declared)| Validator::compile(&schema, "the schema of the state", &declared.place));
        let state_validator =
            validator.and_then(|compiled| compiled.map_err(|problem| settings.faults.0.push(problem)).ok());
        let defaults = state.default.iter().filter(|(name, _)| state.objection_to(name).is_none());
        settings.spec.inputs = defaults.map(|(name, default)| (name.clone(), default.value.clone())).collect();

        let crews = InnerCrews::build(&self, settings, folder);
        if !is_only_for_servers {
            let problems = crewflow::check::check(&self.spec, has_faults).into_iter();
            settings
                .faults
                .0
                .extend(problems.chain(self.missing_code()).chain(super::inner_crews::misfits(&self.spec, &crews)));
        }
        let Self { spec, origin, functions, .. } = self;
        (FlowDefinition { spec, file: origin.map(|origin| origin.name), functions, state_validator }, crews)
    }

    fn missing_code(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (_, action) in self.spec.actions() {
            let Action::Code(code) = &action.value else { continue };
            if !code.function.is_empty() && !self.functions.contains_key(&code.function) {
                let otherwise = "use `call: expression` and `set`, or `call: tool`; or in Rust, give the flow one with `.register_step(…)`";
                let fix = suggest(&code.function, self.functions.keys().map(String::as_str), otherwise);
                let fault =
                    format!("there is no step named `{}`: `call: code` runs Rust here, and no Python", code.function);
                problems.push(action.place.error(fault, fix));
            }
        }
        if let Some(class) = self.spec.state.class.as_ref().filter(|_| self.spec.state.schema.is_none()) {
            let fault = format!("`{}` is no Pydantic class that can be read from the project", class.value);
            problems.push(class.place.error(fault, "correct it, or give the state a `json_schema`"));
        }
        problems
    }
}
