//! What `crew check` says of a flow.

use crewcore::base::text::excerpt;
use crewflow::spec::{Action, FlowSpec, MethodSpec, Start, Trigger};
use crewkit::Crew;
use crewkit::internal::project;

use super::check::{agents, section, tasks};
use crate::screen::counted;

pub(super) fn plan(whole: &Crew, flow: &FlowSpec) -> Vec<String> {
    let mut lines = vec![format!("{}: a flow of {}", whole.name(), counted(flow.methods.len(), "method"))];
    section(&mut lines, "Inputs", inputs(whole));
    let mut methods = Vec::new();
    for (name, method) in &flow.methods {
        methods.push(format!("  {name}: {}", [action(&method.action), conduct(method)].concat()));
        for (crew_name, step) in method.actions(name) {
            methods.extend((crew_name != *name).then(|| format!("    {crew_name}: {}", action(step))));
            let details = match (&step.value, project::inner_crews(whole).get(&crew_name)) {
                (Action::Agent(_), Some(crew)) => agents(crew),
                (Action::Crew(_), Some(crew)) => [agents(crew), tasks(project::spec(crew))].concat(),
                _ => Vec::new(),
            };
            methods.extend(details.iter().flat_map(|text| text.lines()).map(|line| format!("    {line}")));
        }
    }
    section(&mut lines, "Methods", methods);
    lines
}

fn inputs(whole: &Crew) -> Vec<String> {
    let schema = project::input_schema(whole).unwrap_or_default();
    let line = |(name, field): (&String, &serde_json::Value)| match field.get("default") {
        Some(default) => format!("  {name} (default: {})", excerpt(&default.to_string(), 60)),
        None if schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into())) => {
            format!("  {name} (required)")
        }
        None => format!("  {name}"),
    };
    schema["properties"].as_object().into_iter().flatten().map(line).collect()
}

pub(super) fn action(action: &Action) -> String {
    match action {
        Action::Tool(tool) => format!("tool {}", tool.reference()),
        Action::Code(code) => format!("code {}", code.function),
        Action::Each(each) => each.concurrency.map_or("each".to_owned(), |items| format!("each, {items} at a time")),
        other => other.kind().to_owned(),
    }
}

fn conduct(method: &MethodSpec) -> String {
    let mut text = String::new();
    text.extend((method.start == Start::Always).then_some(", starts"));
    text.extend(method.triggers().map(|trigger| format!(", after {}", condition(trigger))));
    text.extend(method.human_feedback.as_ref().map(|_| ", asks a person"));
    match method.labels() {
        Some([]) => {}
        Some(labels) => text += &format!(", routes to {}", labels.join(" or ")),
        None => text += ", routes",
    }
    let fields: Vec<_> = method.set.keys().map(String::as_str).collect();
    text.extend((!fields.is_empty()).then(|| format!(", sets {}", fields.join(" and "))));
    text.extend(method.timeout.map(|limit| format!(", within {:?}", limit.0)));
    text.extend((method.retry.times > 0).then(|| format!(", up to {} attempts", method.retry.times + 1)));
    text.extend(method.on_error.iter().map(|label| format!(", on error {label}")));
    text
}

fn condition(trigger: &Trigger) -> String {
    let part = |part: &Trigger| match part {
        Trigger::Event(event) => event.value.clone(),
        nested => format!("({})", condition(nested)),
    };
    match trigger {
        Trigger::Event(_) => part(trigger),
        Trigger::And(parts) => parts.iter().map(part).collect::<Vec<_>>().join(" and "),
        Trigger::Or(parts) => parts.iter().map(part).collect::<Vec<_>>().join(" or "),
    }
}
