//! A program as one tool. No shell is involved, and a model's value only ever fills the argument that it is meant for.

use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::base::json;
use crewcore::plan::server::{Command, Process};
use crewcore::plan::template::fill;
use crewcore::values::context::RunContext;
use crewcore::values::report::Report;
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use serde_json::{Map, Value};

use super::as_text;
use crate::{Finished, run_to_end};

pub(crate) struct CommandTool {
    definition: ToolDefinition,
    process: Process,
    report: Arc<Report>,
}

impl CommandTool {
    pub fn new(command: &Command, report: Arc<Report>) -> Self {
        let parameters = serde_json::from_str(&command.parameters).unwrap_or_default();
        let definition = ToolDefinition::new(&command.name, &command.description, parameters);
        Self { definition, process: command.process.clone(), report }
    }

    fn parameters(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.definition.parameters()["properties"].as_object().into_iter().flatten()
    }

    fn filled_arguments(&self, given: &Map<String, Value>) -> Result<Vec<String>, String> {
        let text_of = |name: &String| given.get(name).map(as_text).unwrap_or_default();
        let texts: Map<_, _> = self.parameters().map(|(name, _)| (name.clone(), text_of(name).into())).collect();
        let mut arguments = Vec::new();
        for template in &self.process.args {
            let names: Vec<_> =
                fill(template, |_| None).1.into_iter().filter(|name| texts.contains_key(*name)).collect();
            // An option whose value is not given is left out. Any other argument keeps its place.
            if template.starts_with('-') && names.iter().any(|name| !given.contains_key(*name)) {
                continue;
            }
            let argument = fill(template, |name| texts.get(name)).0;
            for name in names {
                // A `--` before it is no help, since a launcher such as `npm run` takes that for itself.
                let is_a_new_flag = argument.starts_with('-') && !template.starts_with('-');
                let is_a_number = given.get(name).is_some_and(|value| json::rounded(value).is_number());
                check(template, name, texts[name].as_str().unwrap_or_default(), is_a_new_flag && !is_a_number)?;
            }
            arguments.push(argument);
        }
        Ok(arguments)
    }

    async fn run(&self, mut given: Map<String, Value>) -> Result<String, String> {
        for (name, default) in self.parameters().filter_map(|(name, schema)| Some((name, schema.get("default")?))) {
            given.entry(name).or_insert_with(|| default.clone());
        }
        let process = Process { args: self.filled_arguments(&given)?, ..self.process.clone() };
        let input = json::to_text(&given) + "\n";
        let fault = match run_to_end(&process, input.as_bytes(), &self.report.secrets).await {
            Ok(Finished { status, output, .. }) if status.success() => return Ok(output.trim_end().to_owned()),
            Ok(Finished { status, output, errors }) => {
                let said = if errors.is_empty() { output.trim() } else { &errors };
                return Err(format!("the command failed ({status}): {said}").trim_end_matches([':', ' ']).to_owned());
            }
            Err(reason) => format!("the tool `{}` could not be run: {reason}", self.definition.name()),
        };
        self.report.warn(&fault);
        Err(fault)
    }
}

/// Refuses a value that the program would take for more than text.
fn check(template: &str, name: &str, value: &str, is_a_new_flag: bool) -> Result<(), String> {
    let is_in_a_path = template.match_indices(&format!("{{{name}}}")).any(|(at, _)| {
        let before = &template[..at];
        before.contains('/') && !before.contains(['?', ' '])
    });
    let fault = if value.contains('\0') {
        "holds a NUL character"
    } else if is_a_new_flag {
        "starts with `-`, so the program would take it for a flag"
    } else if is_in_a_path && (value.contains(['/', '\\']) || value == "..") {
        "is one part of a path, so it cannot be `..` or hold a slash"
    } else {
        return Ok(());
    };
    Err(format!("the command was not run, because `{name}` {fault}"))
}

#[async_trait]
impl Toolset for CommandTool {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        Ok(vec![self.definition.clone()])
    }

    async fn call(&self, _: &str, arguments: Value, _: &RunContext) -> ToolResult {
        let given = arguments.as_object().cloned().unwrap_or_default();
        self.run(given).await.map_or_else(ToolResult::error, ToolResult::success)
    }
}
