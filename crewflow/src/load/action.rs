//! What a method does.

use crewcore::base::problem::{Located, Place, Problem};
use crewcore::base::text::suggest;
use crewcore::load::{Fields, FromNode, Node, Shape, entries};
use crewcore::spec::{Builtin, Code, ToolSpec};

use super::{entry, given, needed, team};
use crate::expression::{Expression, Template};
use crate::spec::{Action, CodeAction, EachAction, EachStep, ToolAction};

const CALLS: [&str; 6] = ["expression", "agent", "crew", "each", "tool", "code"];

/// `name` is that of its method or its step.
pub(super) fn read(name: &str, node: &Node, problems: &mut Vec<Problem>) -> Located<Action> {
    let action =
        Fields::of("an action", "do", node, problems).and_then(|fields| read_fields(name, fields, &node.place));
    Located { value: action.unwrap_or(Action::Unreadable), place: node.place.clone() }
}

fn read_fields(name: &str, mut fields: Fields<'_>, place: &Place) -> Option<Action> {
    let call = fields.optional::<Located<String>>("call");
    if call.is_none() && fields.node("ref").is_none() {
        fields.problems.push(place.error("an action needs `call`", suggest("", CALLS, "add it")));
        return None;
    }
    let action = match call.as_ref().map_or("code", |call| call.trim()).to_lowercase().as_str() {
        "expression" => expression(&mut fields, "expr", place).map(Action::Expression),
        "agent" => team::agent(name, &mut fields, place),
        "crew" => team::crew(&mut fields, place),
        "each" => each(&mut fields, place),
        "tool" => tool(&mut fields),
        "code" => {
            let function = fields.required("ref").trim().to_owned();
            Some(Action::Code(CodeAction { function, with: arguments(&mut fields) }))
        }
        "script" => {
            let fix = "compute with `call: expression`, and change the state with `set`";
            fields.problems.push(place.error("`call: script` is Python, which does not run here", fix));
            return None;
        }
        other => {
            let fault = format!("`call` cannot be `{other}`");
            fields.problems.push(call?.place.error(fault, suggest(other, CALLS, "correct it")));
            return None;
        }
    };
    fields.finish(&[]);
    action
}

fn expression(fields: &mut Fields<'_>, key: &'static str, place: &Place) -> Option<Expression> {
    needed(fields, key, "this action", place)?;
    fields.optional(key)
}

impl FromNode for Expression {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        Some(Self::parse(&String::from_node(key, node, problems)?, &node.place, problems))
    }
}

fn arguments(fields: &mut Fields<'_>) -> Template {
    let map = given(fields, "with").filter(|with| entries("with", with, fields.problems).is_some());
    map.map(|with| Template::of_node(with, fields.problems)).unwrap_or_default()
}

fn each(fields: &mut Fields<'_>, place: &Place) -> Option<Action> {
    let list = expression(fields, "in", place);
    let concurrency = fields.optional("concurrency");
    let steps = needed(fields, "do", "an `each`", place)?.items();
    let steps = steps.iter().filter_map(|step| each_step(step, fields.problems)).collect();
    Some(Action::Each(EachAction { list: list?, steps, concurrency }))
}

fn each_step(node: &Node, problems: &mut Vec<Problem>) -> Option<EachStep> {
    let mut fields = Fields::of("a step", "do", node, problems)?;
    let name = fields.required("name");
    let condition = fields.optional("if");
    let action = needed(&mut fields, "action", "a step", &node.place).map(|node| read(&name, node, fields.problems));
    fields.finish(&[]);
    let action = action.unwrap_or_else(|| Located { value: Action::Unreadable, place: node.place.clone() });
    Some(EachStep { name, condition, action })
}

fn tool(fields: &mut Fields<'_>) -> Option<Action> {
    let reference = fields.required("ref");
    let (mut source, tool) = tool_reference(&reference);
    let with = arguments(fields);
    if let Some(options) = given(fields, "options") {
        let shape = Shape::Map(vec![entry(&source.code.name, options.clone())]);
        source = ToolSpec::from_node("options", &Node { place: options.place.clone(), shape }, fields.problems)?;
    }
    (!reference.is_empty()).then(|| Action::Tool(Box::new(ToolAction { source, tool, with })))
}

/// The server or toolset that a `ref` names, and any tool of it.
pub fn tool_reference(reference: &str) -> (ToolSpec, Option<String>) {
    let (source, tool) = reference.split_once('/').map_or((reference, None), |(source, tool)| (source, Some(tool)));
    let class = source.rsplit(':').next().filter(|_| source.starts_with("crewai_tools")).and_then(Builtin::named);
    let source = class.map_or(source.trim(), |class| class.name());
    (Code::unbound(source).into(), tool.map(|tool| tool.trim().to_owned()))
}
