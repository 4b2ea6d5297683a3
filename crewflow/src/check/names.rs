//! Whether everything that an expression or a `set` names can exist.

use crewcore::base::problem::{Place, Problem};
use crewcore::base::text::suggest;

use crate::expression::{Expression, Root};
use crate::spec::{Action, FlowSpec};
use crate::state::ID;

pub(super) fn check(flow: &FlowSpec, problems: &mut Vec<Problem>) {
    let mut check = |expression: &Expression, steps: Option<&[&str]>| {
        problems.extend(
            faults(flow, expression, steps)
                .into_iter()
                .map(|(fault, fix)| expression.place.error(format!("{expression} {fault}"), fix)),
        );
    };
    for method in flow.methods.values() {
        match &method.action.value {
            Action::Each(each) => {
                check(&each.list, None);
                let names: Vec<_> = each.steps.iter().map(|step| step.name.as_str()).collect();
                for (index, step) in each.steps.iter().enumerate() {
                    step.expressions().into_iter().for_each(|expression| check(expression, Some(&names[..index])));
                }
            }
            action => action.expressions().into_iter().for_each(|expression| check(expression, None)),
        }
        method.set.values().flat_map(|template| template.expressions()).for_each(|expression| check(expression, None));
    }
    flow.output.iter().flat_map(|template| template.expressions()).for_each(|expression| check(expression, None));

    for (field, template) in flow.methods.values().flat_map(|method| &method.set) {
        problems.extend(unsettable(flow, field, &template.place));
    }
    for (field, default) in &flow.state.default {
        let fault = format!("the default `{field}` is no field of the state, so it is ignored");
        problems.extend(flow.state.objection_to(field).map(|fix| default.place.warning(fault, fix)));
    }
}

fn unsettable(flow: &FlowSpec, field: &str, place: &Place) -> Option<Problem> {
    if field == ID {
        return Some(place.error("`set` cannot change `id`", "use another field"));
    }
    if let Some((whole, _)) = field.split_once('.') {
        return Some(
            place.error(
                format!("`set` replaces whole fields, and `{field}` is a part of one"),
                format!("set `{whole}`"),
            ),
        );
    }
    Some(place.error(format!("`set` names `{field}`, which is no field of the state"), flow.state.objection_to(field)?))
}

/// `steps` are the earlier ones of its `each`, if it is in one.
fn faults(flow: &FlowSpec, expression: &Expression, steps: Option<&[&str]>) -> Vec<(String, String)> {
    let Some(references) = expression.references() else { return Vec::new() };
    let outputs = || flow.methods.keys().map(String::as_str).chain(steps.into_iter().flatten().copied());
    let mut faults = Vec::new();
    for name in &references.unknown_names {
        let is_a_field = flow.state.default.contains_key(name)
            || flow.state.fields().into_iter().flatten().any(|field| field == name);
        let fix = match outputs().any(|output| output == name) {
            true => format!("write outputs.{name}"),
            false if is_a_field => format!("write state.{name}"),
            false => suggest(name, Root::NAMES, "put text in quotes"),
        };
        faults.push((format!("names `{name}`, which an expression cannot see"), fix));
    }
    for name in &references.unknown_functions {
        let fix = "use one of CEL's, such as size, string, int, double, has, contains, matches, map or filter";
        faults.push((format!("calls `{name}`, which is no function"), fix.to_owned()));
    }
    for path in &references.paths {
        faults.extend(match (path.root, path.head()) {
            (Root::Item, _) if steps.is_none() => Some((
                "names `item`, which only a step of an `each` has".to_owned(),
                "use `state` or `outputs`".to_owned(),
            )),
            (Root::Outputs, Some(name)) if !outputs().any(|output| output == name) => Some((
                format!("names `{name}`, which is no method or earlier step"),
                suggest(name, outputs(), "correct it"),
            )),
            (Root::State, Some(name)) => flow
                .state
                .objection_to(name)
                .map(|fix| (format!("names `{name}`, which is no field of the state"), fix)),
            _ => None,
        });
    }
    faults
}
