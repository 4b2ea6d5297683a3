//! CEL expressions, and the templates that hold them.
//!
//! Only text that a flow's author wrote is ever parsed. What an expression gives is data, and is never read again.

pub(crate) mod convert;
mod faults;
mod functions;
mod path;
mod rewrite;
mod template;

use std::fmt;
use std::sync::Arc;

use cel::common::types::CelBool;
use cel::common::value::CowVal;
use cel::context::VariableResolver;
use cel::{Context, Env, IdedExpr};
use crewcore::base::panics::catch_panic_now;
use crewcore::base::problem::{Place, Problem};
use crewcore::base::secrets::Secrets;
use crewcore::base::text::excerpt;
use serde::{Serialize, Serializer};
use serde_json::Value;

pub(crate) use faults::shown;
pub(crate) use path::kind_of;
pub use path::{Path, Root};
pub use rewrite::References;
pub use template::Template;
pub(crate) use template::as_text;

use crate::data::Snapshot;
use crate::limits::{MAX_EXPRESSION_BYTES, MAX_EXPRESSION_DEPTH, MAX_WORK};
use rewrite::Rewriter;

/// CEL's parser and interpreter recurse, and an unoptimized build takes up to this much stack for each level.
const STACK_PER_LEVEL: usize = 256 << 10;

/// Two are equal if they are written the same.
#[derive(Clone)]
pub struct Expression {
    text: String,
    pub place: Place,
    /// `None` if the text is no expression, which was reported then.
    compiled: Option<Arc<Compiled>>,
}

struct Compiled {
    env: Arc<Env>,
    tree: IdedExpr,
    references: References,
    is_only_a_path: bool,
    literal_results: Option<Vec<String>>,
}

impl Expression {
    /// Reads CEL that is bare, or in one `${}`.
    pub fn parse(text: &str, place: &Place, problems: &mut Vec<Problem>) -> Self {
        Self::parse_bare(template::sole_expression(text).unwrap_or(text), place, problems)
    }

    fn parse_bare(text: &str, place: &Place, problems: &mut Vec<Problem>) -> Self {
        let text = text.trim();
        let compiled = compile(text).map_err(|reason| {
            let fix = match text.contains("${") {
                true => "write one CEL expression, and join text with `+`",
                false => "write CEL, with text in quotes, as in `state.count > 2 ? 'many' : 'few'`",
            };
            problems.push(place.error(format!("the expression `{}` cannot be read: {reason}", excerpt(text, 80)), fix));
        });
        Self { text: text.to_owned(), place: place.clone(), compiled: compiled.ok().map(Arc::new) }
    }

    pub fn references(&self) -> Option<&References> {
        Some(&self.compiled.as_ref()?.references)
    }

    pub fn paths(&self) -> &[Path] {
        self.references().map_or(&[], |references| &references.paths)
    }

    /// The texts that it can give, if it only ever chooses between literals.
    pub fn literal_results(&self) -> Option<&[String]> {
        self.compiled.as_ref()?.literal_results.as_deref()
    }

    /// An error names the expression, the value at fault and the fix.
    pub(crate) fn evaluate(&self, snapshot: &Snapshot, secrets: &Secrets) -> Result<Value, String> {
        let outcome = match self.compiled.as_deref() {
            Some(Compiled { is_only_a_path: true, references, .. }) => {
                references.paths[0].follow(snapshot).map_err(|gap| gap.reason)
            }
            Some(compiled) => with_stack_for(&self.text, || compiled.evaluate(snapshot, secrets)),
            None => Err("it cannot be read".to_owned()),
        };
        outcome.map_err(|reason| format!("{self} failed: {reason}"))
    }
}

/// An expression nests no deeper than it has characters that can open a level.
fn with_stack_for<T>(text: &str, work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    let signs = text.bytes().filter(|byte| b"([{.+-*/%?!<>=&|".contains(byte)).count();
    let needed = (signs.min(2 * usize::from(MAX_EXPRESSION_DEPTH)) + 2) * STACK_PER_LEVEL;
    stacker::maybe_grow(needed, needed, || catch_panic_now(work)).flatten()
}

fn compile(text: &str) -> Result<Compiled, String> {
    if text.len() > MAX_EXPRESSION_BYTES {
        return Err(format!("it is longer than the limit of {} KiB", MAX_EXPRESSION_BYTES >> 10));
    }
    let env = functions::environment()?;
    with_stack_for(text, || {
        let parser = env.parser().max_recursion_depth(MAX_EXPRESSION_DEPTH);
        let mut tree = parser.parse(text).map_err(|faults| match faults.errors.first() {
            Some(fault) => syntax_fault(fault),
            None => "it is no CEL".to_owned(),
        })?;
        let literal_results = rewrite::literal_results(&tree);
        let mut rewriter = Rewriter::new(&env);
        let is_only_a_path = rewriter.path_of(&tree).is_some();
        rewriter.rewrite(&mut tree);
        let references = rewriter.references;
        Ok(Compiled { env: env.clone(), tree, references, is_only_a_path, literal_results })
    })
}

fn syntax_fault(fault: &cel::ParseError) -> String {
    let said =
        fault.source.as_ref().filter(|_| fault.msg == "UNKNOWN").map_or_else(|| fault.msg.clone(), ToString::to_string);
    // What follows is a list of every token in the grammar.
    let said = said.split(" expecting {").next().unwrap_or_default().trim_start_matches("Syntax error: ");
    match fault.pos.1 {
        0 => excerpt(said, 200),
        column => format!("{} at character {column}", excerpt(said, 200)),
    }
}

impl Compiled {
    fn evaluate(&self, snapshot: &Snapshot, secrets: &Secrets) -> Result<Value, String> {
        let mut context = Context::with_env(self.env.clone());
        context.set_variable_resolver(snapshot);
        let outcome = functions::within_budget(|| context.resolve(&self.tree)).ok_or_else(|| {
            format!(
                "it builds or searches more than the limit of {} MiB\n  fix: give it less data at once",
                MAX_WORK >> 20
            )
        })?;
        convert::to_json(&outcome.map_err(|error| faults::explain(&error, &self.references.paths, snapshot, secrets))?)
    }
}

/// CEL asks for `state.a.b`, then for `state.a`, and only then for `state`. So a field is converted alone, and once.
impl VariableResolver for Snapshot {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        let field = |name: &str| match name.split_once('.')? {
            ("state", field) if !field.contains('.') => self.state.get(field),
            ("outputs", method) if !method.contains('.') => self.output(method),
            _ => None,
        };
        if let Some(tested) = name.strip_prefix(rewrite::HAS) {
            return Some(CowVal::owned(CelBool::from(field(tested).is_some())));
        }
        Some(CowVal::Borrowed(match name {
            "state" => self.state.cel(),
            "outputs" if self.steps.iter().next().is_none() => self.outputs.cel(),
            "outputs" => return Some(CowVal::Owned(self.all_outputs().to_cel())),
            "item" => self.item.as_ref()?.cel(),
            rewrite::NOW => self.now.as_ref()?.cel(),
            _ => field(name)?.cel(),
        }))
    }
}

/// As messages name it.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the expression `{}`", excerpt(&self.text, 200))
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Serialize for Expression {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
