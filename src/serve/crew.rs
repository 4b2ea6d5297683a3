//! A crew as a tool.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use crewcore::base::text::{excerpt, quoted, suggest};
use crewcore::plan::{ListSource, ToolNames, input_names, list_source_of};
use crewcore::spec::CrewSpec;
use crewcore::values::context::{Depth, RunContext};
use crewcore::values::output::published;
use crewcore::values::report::split_item_name;
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use crewcore::{BoxError, lock};
use crewmcp::Progress;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::schema::like;
use crate::{Crew, CrewOutput, Event};

pub(super) struct Slots {
    free: Semaphore,
    total: usize,
}

impl Slots {
    pub fn new(total: usize) -> Self {
        Self { free: Semaphore::new(total.min(Semaphore::MAX_PERMITS)), total }
    }
}

pub(super) struct CrewTool {
    crew: Crew,
    definition: ToolDefinition,
    slots: Arc<Slots>,
}

/// The tool that stands for a crew.
pub(crate) fn definition_of(crew: &Crew) -> ToolDefinition {
    let spec = &crew.0.spec;
    let words = spec.name().split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| !word.is_empty());
    let name = Some(words.collect::<Vec<_>>().join("_")).filter(|name| !name.is_empty());
    let name = ToolNames::default().assign("", name.as_deref().unwrap_or("crew"));
    let description = spec.description.clone().unwrap_or_else(|| {
        if crew.0.flow.is_some() {
            return format!("Runs the flow `{}`, and returns its result.", spec.name());
        }
        let result = spec.tasks.values().last().map(|task| excerpt(&task.expected_output, 300)).unwrap_or_default();
        format!("Runs the crew of agents `{}`. It returns: {result}", spec.name())
    });
    let parameters = crew.0.flow.as_ref().map_or_else(|| input_schema(spec), |flow| flow.input_schema());
    ToolDefinition::new(name, description, parameters)
}

pub(crate) fn result_of(output: &CrewOutput) -> ToolResult {
    let result = match &output.error {
        None => ToolResult::success(&output.raw),
        Some(error) if output.questions.is_empty() => ToolResult::error(error),
        // A client that shows only text must still be able to say which run waits.
        Some(error) => ToolResult::error(format!("{error}\nIts id is {}.", output.run_id)),
    };
    result.with_json(crewcore::base::json::rounded(&json!(published(output))))
}

impl CrewTool {
    pub fn new(crew: Crew, slots: Arc<Slots>) -> Self {
        Self { definition: definition_of(&crew), crew, slots }
    }

    pub fn name(&self) -> &str {
        self.definition.name()
    }

    async fn run(&self, inputs: Value, context: &RunContext) -> Result<ToolResult, String> {
        let name = self.name();
        let known = self.definition.parameters()["properties"].as_object();
        let known = || known.into_iter().flatten().map(|(input, _)| input.as_str());
        let mut inputs = inputs.as_object().cloned().unwrap_or_default();
        inputs.retain(|_, value| !value.is_null());
        if let Some(unknown) = inputs.keys().find(|input| !known().any(|known| known == *input)) {
            let fix = suggest(unknown, known(), "leave it out");
            return Err(format!("the crew `{name}` has no input `{}`; {fix}", excerpt(unknown, 100)));
        }
        let required =
            self.definition.parameters()["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        // A hook may supply what is missing.
        let missing = quoted(required.filter(|input| !inputs.contains_key(*input) && self.crew.0.hooks.is_empty()));
        if !missing.is_empty() {
            return Err(format!("the crew `{name}` needs the argument {missing}"));
        }
        let depth = context.state::<Depth>().map_or(Depth(0), |depth| *depth).below(name)?;
        let _slot = self.slots.free.try_acquire().map_err(|_| {
            format!(
                "the crew `{name}` is busy: this server's limit of concurrent runs is {}; try again when one has ended",
                self.slots.total
            )
        })?;
        let mut kickoff = self.crew.kickoff(inputs).state(depth);
        if let Some(progress) = context.state::<Progress>() {
            kickoff = kickoff.on_event(reporter(Progress::clone(&progress), &self.crew.0.spec));
        }
        Ok(result_of(&kickoff.await.unwrap_or_else(|error| error.to_output())))
    }
}

#[async_trait]
impl Toolset for CrewTool {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        Ok(vec![self.definition.clone()])
    }

    async fn call(&self, _: &str, arguments: Value, context: &RunContext) -> ToolResult {
        self.run(arguments, context).await.unwrap_or_else(ToolResult::error)
    }
}

/// Counts in tasks. Each step within one comes a little closer to the next whole number, since there may be any number.
pub(crate) fn reporter(progress: Progress, spec: &CrewSpec) -> impl Fn(&Event) + Send + Sync + use<> {
    // Nobody knows how many tasks a flow will come to.
    let total = Some(spec.tasks.len() as f64).filter(|_| !spec.tasks.is_empty());
    let tally = Mutex::new((0.0, 0.0));
    move |event| {
        let (tasks, steps) = &mut *lock(&tally);
        *steps += 1.0;
        let message = match event {
            Event::MethodStarted { method, .. } => format!("{method}: begun"),
            Event::TaskStarted { task, agent, .. } => format!("{task}: {agent} has begun"),
            Event::ModelReplied { task, agent, .. } => format!("{task}: {agent} has replied"),
            Event::ToolStarted { task, name, .. } | Event::ToolFinished { task, name, .. } => format!("{task}: {name}"),
            Event::ToolProgress { task, message, .. } => format!("{task}: {}", message.as_deref().unwrap_or("at work")),
            Event::TaskFinished { output, .. } if split_item_name(&output.name).is_none() => {
                *tasks += 1.0;
                *steps = 0.0;
                format!("{}: done", output.name)
            }
            _ => return *steps -= 1.0,
        };
        progress.report(*tasks + *steps / (*steps + 5.0), total, excerpt(&message, 200));
    }
}

fn input_schema(spec: &CrewSpec) -> Value {
    let lists: Vec<_> = (0..spec.tasks.len()).filter_map(|index| list_source_of(spec, index)).collect();
    let used = input_names(spec);
    let property = |name: &String| {
        let is_list = lists.iter().filter_map(ListSource::input_name).any(|list| list == name);
        let mut schema = if is_list { like(Some(&json!([]))) } else { like(spec.inputs.get(name)) };
        spec.inputs.get(name).into_iter().for_each(|default| schema["default"] = default.clone());
        (name.clone(), schema)
    };
    let properties: BTreeMap<_, _> = used.iter().chain(spec.inputs.keys()).map(property).collect();
    let required: Vec<_> = used.iter().filter(|name| !spec.inputs.contains_key(*name)).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// The chief fields of a [`CrewOutput`](crate::CrewOutput).
pub(crate) fn output_schema() -> Value {
    let objects = |description| json!({ "type": "array", "items": { "type": "object" }, "description": description });
    json!({
        "type": "object",
        "properties": {
            "run_id": { "type": "string" },
            "status": { "type": "string", "description": "`completed`, or how else the run ended." },
            "raw": { "type": "string", "description": "The last task's answer." },
            "json": { "description": "That answer as JSON, if its task asks for JSON." },
            "error": { "type": ["string", "null"] },
            "tasks": objects("The answer of each task that finished."),
            "sources": objects("The pages that were read, listed or failed."),
            "usage": { "type": "object" },
            "warnings": { "type": "array", "items": { "type": "string" } },
        },
        "required": ["run_id", "status", "raw", "tasks", "usage", "warnings"],
    })
}
