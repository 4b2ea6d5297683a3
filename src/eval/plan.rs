//! An evaluation that has been checked, and is ready to run.

use std::collections::BTreeSet;

use crewcore::base::problem::{Located, Place, Problem, fail_on_errors, with_flag_fix};
use crewcore::base::secrets::Secrets;
use crewcore::base::text::digest;
use crewcore::spec::LlmSpec;
use creweval::check::Check;
use creweval::suite::{Case, Cases};
use serde_json::{Value, json};

use super::{Eval, cases, judge};
use crate::crew::Definition;
use crate::live::{expand_all, llm_of, needs_of_every_run};
use crate::{Crew, Result};

/// Cases times models times repeats. A report holds each.
const MAX_TRIALS: usize = 1_000_000;

pub struct EvalPlan {
    pub(super) crew: Crew,
    pub(super) cases: Cases,
    pub(super) models: Vec<Contender>,
    pub(super) repeat: usize,
    pub(super) judge: Option<Crew>,
    pub(super) is_dry: bool,
    pub(super) until: Option<String>,
    pub(super) concurrency: usize,
    pub(super) secrets: Secrets,
    /// The names of the crew's servers and toolsets.
    pub(super) prefixes: BTreeSet<String>,
    pub warnings: Vec<Problem>,
}

pub(super) struct Contender {
    pub name: String,
    /// `None` for the crew's own.
    pub llm: Option<Located<LlmSpec>>,
}

impl EvalPlan {
    /// Reports every fault together, and each once.
    pub fn new(eval: Eval, crew: &Crew) -> Result<Self> {
        let mut problems = eval.faults.0;
        let suite = cases::read(&eval.source, &eval.patterns, crew, &mut problems)?;
        let is_dry = eval.is_dry || suite.dry_run;
        problems.extend(eval.until.iter().filter_map(|name| crew.0.check_part(name)));
        if let Some(case) = suite.cases.values().find(|case| !is_dry && !case.stubs.is_empty()) {
            let problem =
                case.place.warning("`stubs` hold only in a dry run, so the tools really run", "set `dry_run: true`");
            problems.push(with_flag_fix(problem, "pass --dry-run, or set `dry_run: true`"));
        }
        let checks = || suite.cases.values().flat_map(|case| &case.expect);
        let judge = match checks().find(|check| matches!(check.value, Check::Judge(_))) {
            Some(check) => {
                judge::crew(crew, eval.judge.or(suite.judge), eval.models.first(), &check.place, &mut problems)?
            }
            None => None,
        };
        let models = contenders(crew, eval.models);
        problems.extend(models.iter().flat_map(|model| needs_of_every_run(&crew.0, model.llm.as_ref())));
        problems.extend(judge.iter().flat_map(|judge| needs_of_every_run(&judge.0, None)));
        let mut expander = expand_all(&crew.0);
        expander.problems.clear();
        for Located { value, place } in checks() {
            if let Check::Command(command) = value {
                expander.process(&command.endpoint, place, &crew.0.folder.path);
            }
        }
        problems.append(&mut expander.problems);
        if suite.cases.len().saturating_mul(models.len()).saturating_mul(eval.repeat) > MAX_TRIALS {
            problems.push(
                Place::default()
                    .error(format!("that is more than the limit of {MAX_TRIALS} trials"), "repeat less often"),
            );
        }
        let sources = crew.0.crews().flat_map(|crew| &crew.wiring.sources);
        Ok(Self {
            warnings: fail_on_errors(problems)?,
            prefixes: sources.map(|source| source.name.clone()).collect(),
            secrets: expander.secrets,
            crew: crew.clone(),
            cases: suite.cases,
            models,
            repeat: eval.repeat,
            judge,
            is_dry,
            until: eval.until,
            concurrency: eval.concurrency,
        })
    }

    pub fn trials(&self) -> usize {
        self.cases.len() * self.models.len() * self.repeat
    }

    /// Of all that shapes its results, so that a resume never mixes two versions of a crew.
    pub fn digest(&self) -> String {
        let case = |case: &Case| {
            json!([case.inputs, case.stubs, case.answers, Vec::from_iter(case.expect.iter().map(|it| it.written()))])
        };
        let of_crew = |crew: &Definition| json!([crew.spec, crew.flow.as_ref().map(|flow| flow.steering_parts())]);
        let crews: Value = self
            .crew
            .0
            .crews()
            .chain(self.judge.iter().map(|judge| &*judge.0))
            .map(of_crew)
            .map(without_unset)
            .collect();
        let cases: Value = self.cases.iter().map(|(name, own)| (name, case(own))).collect();
        let models = Vec::from_iter(self.models.iter().map(|model| &model.name));
        digest(&json!([crews, cases, models, self.repeat, self.is_dry, self.until]).to_string())
    }
}

/// So that a release that adds a setting leaves a digest as it was.
fn without_unset(value: Value) -> Value {
    let is_unset = |value: &Value| value.is_null() || *value == false || *value == json!([]) || *value == json!({});
    match value {
        Value::Array(items) => items.into_iter().map(without_unset).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, field)| (key, without_unset(field))).filter(|(_, it)| !is_unset(it)).collect()
        }
        other => other,
    }
}

fn contenders(crew: &Crew, given: Vec<Located<LlmSpec>>) -> Vec<Contender> {
    if given.is_empty() {
        let agents = crew.0.crews().flat_map(|crew| crew.spec.agents.values().map(move |agent| (crew, agent)));
        let names: BTreeSet<_> = agents.filter_map(|(crew, agent)| Some(llm_of(crew, agent)?.value.model)).collect();
        let name = if names.is_empty() { "no model".to_owned() } else { Vec::from_iter(names).join(" + ") };
        return vec![Contender { name, llm: None }];
    }
    let mut contenders = Vec::<Contender>::new();
    for llm in given {
        let name =
            crewcore::base::text::free_name(&llm.model, |name| contenders.iter().all(|other| other.name != name));
        contenders.push(Contender { name, llm: Some(llm) });
    }
    contenders
}
