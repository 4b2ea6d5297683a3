//! The cases of an evaluation, as evals.yaml has them.

use crewcore::base::problem::{Located, Place, Problem};
use crewcore::load::{Fields, FromNode, Node, declare, entries, stubs};
use crewcore::spec::LlmSpec;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::check::{self, Check};

pub type Cases = IndexMap<String, Located<Case>>;

#[derive(Default)]
pub struct Suite {
    pub place: Place,
    pub judge: Option<Located<LlmSpec>>,
    pub dry_run: bool,
    /// What every case has beneath its own.
    pub shared: Case,
    pub cases: Cases,
    /// The spreadsheet that has the cases, from the folder of this file.
    pub sheet: Option<Located<String>>,
}

#[derive(Clone, Default)]
pub struct Case {
    pub inputs: Map<String, Value>,
    pub stubs: Map<String, Value>,
    /// What a person says to each review or request for feedback, in turn.
    pub answers: Vec<String>,
    pub expect: Vec<Located<Check>>,
}

impl Suite {
    /// Every fault is reported, and none is fatal to the rest.
    pub fn read(file: &Node, problems: &mut Vec<Problem>) -> Self {
        let mut suite = Self { place: file.place.clone(), ..Self::default() };
        let Some(mut fields) = Fields::of("an evaluation", "evals.yaml", file, problems) else { return suite };
        suite.judge = fields.optional("judge");
        suite.dry_run = fields.or_default("dry_run");
        suite.shared = Case::read(&mut fields);
        match fields.node("cases") {
            Some(path) if path.text().is_some() => suite.sheet = fields.optional("cases"),
            Some(cases) => {
                for (name, node) in entries("cases", cases, fields.problems).unwrap_or_default() {
                    let value = Case::from_node(name, node, fields.problems).unwrap_or_default();
                    let case = Located { value, place: name.place.clone() };
                    declare("case", name.trim().to_owned(), case, &mut suite.cases, fields.problems);
                }
            }
            None => {}
        }
        fields.finish(&[]);
        suite
    }
}

impl Case {
    fn read(fields: &mut Fields<'_>) -> Self {
        let inputs = fields.or_default::<IndexMap<String, Value>>("inputs").into_iter().collect();
        let items = fields.node("expect").map(Node::items).unwrap_or_default();
        let expect = items.iter().flat_map(|item| check::read(item, fields.problems)).collect();
        Self { inputs, expect, stubs: stubs(fields), answers: fields.or_default("answers") }
    }

    /// Its inputs, stubs and answers hold over those of `shared`, and it must pass the checks of both.
    pub fn over(self, shared: &Self) -> Self {
        let mut stubs = self.stubs;
        for (tool, stub) in &shared.stubs {
            stubs.entry(tool).or_insert_with(|| stub.clone());
        }
        Self {
            inputs: shared.inputs.clone().into_iter().chain(self.inputs).collect(),
            stubs,
            answers: if self.answers.is_empty() { shared.answers.clone() } else { self.answers },
            expect: shared.expect.iter().cloned().chain(self.expect).collect(),
        }
    }
}

impl FromNode for Case {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("a case", key, node, problems)?;
        let case = Self::read(&mut fields);
        fields.finish(&[]);
        Some(case)
    }
}
