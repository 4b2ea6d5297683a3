//! The crews within a flow. An agent is a crew of one task, and a tool is called through a crew of none.
//!
//! Each is known by a name that the paths of its steps give: see `StepPath::crew_name`.

use std::path::{Path, PathBuf};

use crewcore::base::problem::{Located, Place};
use crewcore::plan::knowledge::scope_inputs;
use crewcore::plan::{Wiring, input_names};
use crewcore::prompts;
use crewcore::spec::{AgentSpec, CrewSpec, McpEntry, TaskSpec};
use serde_json::{Map, Value};

use crate::spec::{AgentAction, FeedbackSpec, ToolAction};

/// The input that is all of an agent's task. No author's text could have named it by chance.
const REQUEST: &str = "flow-agent-input";
const TOOL_CALLER: &str = "the flow";

/// A crew that has been built.
pub trait InnerCrew: Sync {
    fn spec(&self) -> &CrewSpec;

    fn wiring(&self) -> &Wiring;

    /// Says why `answer` is not what the task's `output_json` asks for.
    fn check_answer(&self, task: &str, answer: &Value) -> Result<(), String>;
}

/// The crew of the action called `name`, as in `method` or `method.step`.
pub fn of_agent(name: &str, action: &AgentAction) -> CrewSpec {
    let place = &action.agent.place;
    let task = TaskSpec { description: located(format!("{{{REQUEST}}}"), place), ..action.task.clone() };
    let mut crew = crew_of(name, action.agent.clone());
    crew.tasks.insert(own_name(name), located(task, place));
    crew
}

/// The inputs that make `request` an agent's task, and that leave any braces in its persona as they are.
pub(crate) fn inputs_of_agent(crew: &CrewSpec, request: String) -> Map<String, Value> {
    let mut inputs = literal_inputs(crew);
    // Filled with itself, a scope of memory would be the same for everyone.
    scope_inputs(crew).keys().for_each(|name| drop(inputs.remove(name)));
    inputs.insert(REQUEST.to_owned(), request.into());
    inputs
}

/// Inputs that fill each placeholder with itself.
pub fn literal_inputs(crew: &CrewSpec) -> Map<String, Value> {
    input_names(crew).into_iter().map(|name| (name.clone(), format!("{{{name}}}").into())).collect()
}

/// `settings` are the flow's own.
pub fn of_tool(name: &str, action: &ToolAction, place: &Place, settings: &CrewSpec) -> CrewSpec {
    let mut agent = AgentSpec { role: located(TOOL_CALLER.to_owned(), place), ..AgentSpec::default() };
    let source = &action.source.code.name;
    match &action.tool {
        // Each call stores the list that its tool was taken from, so that list is kept short.
        Some(tool) if settings.mcp_servers.contains_key(source) => {
            agent.mcps.push(located(McpEntry::Named(format!("{source}#{tool}")), place));
        }
        _ => agent.tools.push(located(action.source.clone(), place)),
    }
    crew_of(name, located(agent, place))
}

pub fn name_of_reader(method: &str) -> String {
    format!("{method}:feedback")
}

/// The crew that says which label a person's feedback stands for.
pub fn of_reader(method: &str, Located { value: feedback, place }: &Located<FeedbackSpec>) -> CrewSpec {
    let [role, goal] = prompts::FEEDBACK_READER.map(|text| located(text.to_owned(), place));
    let agent = located(AgentSpec { role, goal, llm: feedback.llm.clone(), ..AgentSpec::default() }, place);
    of_agent(&format!("{method}.feedback"), &AgentAction::new(agent, TaskSpec::default(), Default::default()))
}

fn crew_of(name: &str, agent: Located<AgentSpec>) -> CrewSpec {
    CrewSpec { place: agent.place.clone(), agents: [(own_name(name), agent)].into(), ..CrewSpec::default() }
}

fn own_name(name: &str) -> String {
    name.rsplit('.').next().unwrap_or_default().to_owned()
}

pub(crate) fn located<T>(value: T, place: &Place) -> Located<T> {
    Located { value, place: place.clone() }
}

/// `relative` within `folder`. An error completes a sentence about the setting that named it.
pub fn path_within(folder: &Path, relative: &str) -> Result<PathBuf, String> {
    let path = folder.join(relative.replace('\\', "/"));
    match (path.canonicalize(), folder.canonicalize()) {
        (Ok(found), Ok(folder)) if found.starts_with(&folder) => Ok(path),
        (Ok(_), Ok(_)) => Err(format!("names {relative}, which is outside {}", folder.display())),
        _ => Err(format!("names {relative}, which does not exist")),
    }
}
