//! Checking a `#[crew]` at compile time, with the validator that checks it at run time.
//!
//! The attributes are laid over the YAML as far as literals allow. What only a method's body can supply is taken on
//! trust here, and checked when the crew is built.

use crewcore::base::problem::{Located, Place, Problem, ProblemKind, fail_on_errors, has_kind};
use crewcore::base::text::{quoted, suggest};
use crewcore::load::{self, Part};
use crewcore::plan::{check_has_tasks, validate};
use crewcore::spec::{AgentSpec, CrewSpec, McpEntry, Process, TaskSpec};
use crewcore::values::reading::Reading;
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Error, Result};

use super::files::Files;
use super::members::{Kind, Member, referent};
use crate::settings::{Settings, items, literal_text};

/// The "file" of places in Rust source, whose "lines" are positions in a list of spans.
const IN_RUST: &str = "\0rust";

struct Checker<'a> {
    files: &'a Files,
    spec: CrewSpec,
    problems: Vec<Problem>,
    spans: Vec<Span>,
}

/// What the YAML alone declares, if nothing is wrong with the crew as a whole.
pub(super) fn check(files: &Files, settings: &Settings, members: &[Member]) -> Result<CrewSpec> {
    let mut checker = Checker { files, spec: CrewSpec::default(), problems: Vec::new(), spans: Vec::new() };
    let (declared, problems) =
        load::parse(&files.sources, Reading::Parsed).map_err(|error| checker.errors(error.problems()))?;
    checker.spec = declared.clone();
    checker.problems = problems;
    if settings.get("process").is_some_and(|process| !quote::quote!(#process).to_string().ends_with("Sequential")) {
        checker.spec.process = Process::Hierarchical;
    }
    for member in members.iter().filter(|member| member.kind == Kind::Agent) {
        checker.agent(member, &declared);
    }
    for member in members.iter().filter(|member| member.kind == Kind::Task) {
        checker.task(member, &declared)?;
    }
    let named = members.iter().filter_map(|member| member.settings.get("review")).chain(settings.get("manager_agent"));
    for value in named {
        checker.needs_agent(value)?;
    }
    checker.spec.drop_hosted_servers();
    checker.trust_code(settings, members);
    checker.problems.extend(check_has_tasks(&checker.spec));
    validate(&checker.spec, &mut checker.problems);
    // Those are reported at kickoff, since a program that the first release compiled may have some.
    checker.problems.retain(|problem| !has_kind(problem, ProblemKind::Knowledge));
    fail_on_errors(std::mem::take(&mut checker.problems))
        .map(|_| declared)
        .map_err(|error| checker.errors(error.problems()))
}

impl Checker<'_> {
    fn agent(&mut self, member: &Member, declared: &CrewSpec) {
        self.needs_entry(member, Part::Agents, declared.agents.keys());
        let role = member.settings.get("role").and_then(|role| Some(self.located(literal_text(role)?, role.span())));
        let entries = member.settings.get("mcps").map(items).unwrap_or_default().into_iter();
        let entry = |item: &syn::Expr| Some(self.located(McpEntry::from(literal_text(item)?.as_str()), item.span()));
        let entries: Vec<_> = entries.filter_map(entry).collect();
        let new = self.located(AgentSpec::default(), member.ident.span());
        let agent = &mut self.spec.agents.entry(member.name()).or_insert(new).value;
        agent.role = role.unwrap_or_else(|| agent.role.clone());
        agent.mcps.extend(entries);
    }

    fn task(&mut self, member: &Member, declared: &CrewSpec) -> Result<()> {
        self.needs_entry(member, Part::Tasks, declared.tasks.keys());
        let mut name = |value: &syn::Expr| Ok::<_, Error>(self.located(referent(value)?, value.span()));
        let agent = member.settings.get("agent").map(&mut name).transpose()?;
        let context = member.settings.get("context").map(items).unwrap_or_default();
        let context = context.into_iter().map(name).collect::<Result<Vec<_>>>()?;
        let new = self.located(TaskSpec::default(), member.ident.span());
        // The method's body may name the agent.
        let anyone = self.spec.agents.keys().next().filter(|_| member.is_called);
        let anyone = anyone.map(|name| Located { value: name.clone(), place: Place::default() });
        let task = &mut self.spec.tasks.entry(member.name()).or_insert(new).value;
        task.agent = agent.or(task.agent.take()).or(anyone);
        task.context.get_or_insert_default().extend(context);
        Ok(())
    }

    /// `value` is an agent's name, or a tuple that starts with one.
    fn needs_agent(&mut self, value: &syn::Expr) -> Result<()> {
        let value = if let syn::Expr::Tuple(tuple) = value { tuple.elems.first().unwrap_or(value) } else { value };
        let name = self.located(referent(value)?, value.span());
        if !self.spec.agents.contains_key(&name.value) {
            let fix = suggest(&name, self.spec.agents.keys().map(String::as_str), "declare it");
            self.problems.push(name.place.error(format!("there is no agent named `{}`", name.value), fix));
        }
        Ok(())
    }

    /// Reports a method that has neither an entry in the YAML nor all the settings that stand in for one.
    fn needs_entry<'a>(&mut self, member: &Member, part: Part, entries: impl Iterator<Item = &'a String>) {
        let (name, entries): (_, Vec<_>) = (member.name(), entries.map(String::as_str).collect());
        let missing: Vec<_> = member.required().iter().filter(|key| member.settings.get(key).is_none()).collect();
        if missing.is_empty() || entries.contains(&name.as_str()) {
            return;
        }
        let sources = &self.files.sources;
        let file =
            sources.iter().find(|file| file.part == part).or(sources.iter().find(|file| file.part == Part::Crew));
        let otherwise = format!("give its attribute {}", quoted(missing));
        let (fault, fix) = match file {
            Some(file) => (
                format!("`{name}` has no entry in {}", file.name),
                suggest(&name, entries, &format!("add one, or {otherwise}")),
            ),
            None => (format!("`{name}` is not fully declared"), otherwise),
        };
        let place = self.located((), member.ident.span()).place;
        self.problems.push(place.error(fault, fix));
    }

    /// Forgets the references that a method's body or `mcp_config` may satisfy. That file may hold keys, so it is not embedded.
    fn trust_code(&mut self, settings: &Settings, members: &[Member]) {
        let CrewSpec { agents, tasks, mcp_servers, mcp_config, .. } = &mut self.spec;
        // A function may be registered under any bare name.
        for task in tasks.values_mut() {
            task.value.condition.take_if(|condition| condition.name.chars().all(|c| c.is_alphanumeric() || c == '_'));
        }
        let imports = !mcp_config.is_empty() || settings.get("mcp_config").is_some();
        mcp_servers.retain(|_, server| !imports || server.has_address());
        if imports || !members.is_empty() {
            tasks.values_mut().for_each(|task| (task.value.prompt, task.value.resources) = (None, Vec::new()));
        }
        if imports || members.iter().any(|member| member.kind == Kind::McpServers) {
            for agent in agents.values_mut() {
                agent.value.mcps.retain(|entry| entry.server_name().is_none_or(|name| mcp_servers.contains_key(name)));
                agent.value.mcp_tools = None;
            }
        }
        if members.iter().filter_map(|member| member.settings.get("role")).any(|role| literal_text(role).is_none()) {
            self.spec.servers_mut().for_each(|server| server.tool_filter.roles.clear());
        }
    }

    fn located<T>(&mut self, value: T, span: Span) -> Located<T> {
        self.spans.push(span);
        Located { value, place: Place::file(IN_RUST).at_line(self.spans.len() as u64) }
    }

    fn errors(&self, problems: &[Problem]) -> Error {
        let error = |problem: &Problem| match problem.line().filter(|_| problem.file() == Some(IN_RUST)) {
            Some(line) => {
                Error::new(self.spans[line as usize - 1], format!("{}\n  fix: {}", problem.message(), problem.fix()))
            }
            None => self.files.fault(problem),
        };
        let errors = problems.iter().filter(|problem| problem.is_error()).map(error);
        let combined = errors.reduce(|mut all, next| {
            all.combine(next);
            all
        });
        combined.unwrap_or_else(|| Error::new(Span::call_site(), "the crew is not valid"))
    }
}
