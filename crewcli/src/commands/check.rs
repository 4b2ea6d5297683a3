//! `crew check`.

use crewcore::base::text::excerpt;
use crewcore::plan::{Source, input_names};
use crewcore::spec::{Address, CrewSpec, SourceContent, TaskSpec};
use crewcore::values::reading::Reading;
use crewflow::check::rival_results;
use crewkit::Crew;
use crewkit::internal::{knowledge, project};

use super::flow_plan;
use super::graph::{flow_graph, graph};
use crate::arguments::Check;
use crate::exit::{Exit, Outcome};
use crate::screen::{self, counted};

pub fn check(arguments: &Check) -> Outcome {
    let crew = arguments.project.open(arguments.model.as_deref(), Reading::Parsed).build()?;
    crew.warnings().iter().chain(&project::unmet_needs(&crew)).for_each(screen::problem);
    knowledge::check(&crew)?.iter().for_each(screen::problem);
    let mut exit = Exit::Done;
    for doubt in project::offer_warnings(&crew) {
        if arguments.project.locked { exit = screen::fail(Exit::Usage, doubt) } else { screen::warn(doubt) }
    }
    project::flow(&crew).and_then(rival_results).iter().for_each(screen::problem);
    let lines = match (project::flow(&crew), arguments.graph) {
        (Some(flow), true) => flow_graph(flow),
        (Some(flow), false) => flow_plan::plan(&crew, flow),
        (None, true) => graph(&crew),
        (None, false) => plan(&crew),
    };
    screen::print(&lines.join("\n"))?;
    Ok(exit)
}

fn plan(crew: &Crew) -> Vec<String> {
    let spec = project::spec(crew);
    let mut lines = vec![format!(
        "{}: {}, {}",
        spec.name(),
        counted(spec.agents.len(), "agent"),
        counted(spec.tasks.len(), "task")
    )];
    let inputs = input_names(spec).into_iter().map(|name| match spec.inputs.get(&name) {
        Some(default) => format!("  {name} (default: {})", excerpt(&default.to_string(), 60)),
        None => format!("  {name} (required)"),
    });
    section(&mut lines, "Inputs", inputs.collect());
    section(&mut lines, "Agents", agents(crew));
    section(&mut lines, "Tasks", tasks(spec));
    lines
}

pub(super) fn agents(crew: &Crew) -> Vec<String> {
    let wiring = project::wiring(crew);
    let mut agents = Vec::new();
    for (name, agent) in &project::spec(crew).agents {
        let model = project::model_of(crew, agent).map_or_else(
            || "not set".to_owned(),
            |llm| match llm.base_url {
                Some(url) => format!("{} at {url}", llm.model),
                None => llm.model,
            },
        );
        agents.extend([format!("  {name}: {}", excerpt(&agent.role, 80)), format!("    model   {model}")]);
        let sources = wiring.of_agent(name).iter().map(|index| &wiring.sources[*index]);
        agents.extend(sources.filter(|it| it.knowledge_tools().is_none()).map(source));
        agents.extend(knowledge_of(project::spec(crew), name));
    }
    agents
}

fn knowledge_of(crew: &CrewSpec, agent: &str) -> Vec<String> {
    let knowledge = crew.knowledge_of(agent);
    let sources = knowledge.knowledge_sources.iter().map(|source| match &source.content {
        SourceContent::Path(path) => format!("    knows   {path}"),
        SourceContent::Url(url) => format!("    knows   {}", Address::from(url)),
        SourceContent::Text(text) => format!("    knows   \"{}\"", excerpt(text, 60)),
    });
    let memory =
        knowledge.active_memory().map(|it| format!("    memory  {}", it.scope.as_deref().unwrap_or(crew.name())));
    let skills = knowledge.skills.iter().map(|skill| format!("    skills  {}", excerpt(skill, 60)));
    let embedder = knowledge.embedder.iter().map(|embedder| format!("    embeds  {}", embedder.model));
    sources.chain(memory).chain(skills).chain(embedder).collect()
}

pub(super) fn tasks(spec: &CrewSpec) -> Vec<String> {
    spec.tasks.iter().enumerate().map(|(index, (name, task))| self::task(spec, index, name, task)).collect()
}

pub(super) fn section(lines: &mut Vec<String>, title: &str, body: Vec<String>) {
    if !body.is_empty() {
        lines.push(format!("\n{title}"));
        lines.extend(body);
    }
}

fn source(source: &Source) -> String {
    let Some(server) = source.server() else { return format!("    tool    {}", source.name) };
    let allowed = source.filters.iter().filter_map(|lists| lists.allowed_tool_names.as_ref()).chain(&source.picks);
    let allowed = allowed.map(|names| {
        format!("\n              only {}", if names.is_empty() { "nothing".into() } else { names.join(", ") })
    });
    let blocked = source.filters.iter().map(|lists| &lists.blocked_tool_names).filter(|names| !names.is_empty());
    let blocked = blocked.map(|names| format!("\n              never {}", names.join(", ")));
    let marks = [
        (server.required, " (required)"),
        (server.read_only, " (read only)"),
        (server.endpoint.terms.sampling, " (may use the model)"),
    ];
    let marks: String = marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark).collect();
    let kind = if source.is_mcp_server() { "server" } else { "tool  " };
    format!("    {kind}  {}{marks}: {}{}", source.name, server.endpoint, allowed.chain(blocked).collect::<String>())
}

fn task(spec: &CrewSpec, index: usize, name: &str, task: &TaskSpec) -> String {
    let mut line = format!("  {}. {name}, by {}", index + 1, spec.leader_of(task).unwrap_or_default());
    line.extend(spec.manager().and(spec.agent_of(task)).map(|agent| format!(" through {agent}")));
    line.extend(task.async_execution.then_some(", async"));
    line.extend(task.for_each.iter().map(|list| format!(", for each of {}", list.value)));
    line.extend(task.condition.iter().map(|condition| format!(", if {}", excerpt(&condition.name, 80))));
    match &task.context {
        Some(names) if !names.is_empty() => {
            line += &format!(", sees {}", names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" and "))
        }
        None if index > 0 && !task.async_execution => line += ", sees every earlier task",
        _ => {}
    }
    line.extend(task.prompt.iter().map(|prompt| format!(", follows {}#{}", prompt.server, prompt.name)));
    line.extend(task.resources.iter().map(|resource| format!(", reads {}#{}", resource.server, resource.uri)));
    line.extend(task.input_files.iter().map(|file| format!(", reads {}", file.path)));
    line.extend(task.output_json.as_ref().map(|_| ", answers in JSON"));
    line.extend((!task.guardrails.is_empty()).then(|| format!(", {}", counted(task.guardrails.len(), "guardrail"))));
    line.extend(task.review.iter().map(|review| format!(", reviewed by {}", review.agent)));
    line.extend(task.human_input.then_some(", reviewed by a person"));
    line.extend(task.output_file.as_ref().map(|path| format!(", writes {}", path.value)));
    line
}
