//! Giving the names in a spec the code and files that they stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use crewcore::base::problem::{Located, Place, Problem};
use crewcore::base::text::{likely, suggest};
use crewcore::base::typos::is_misspelling;
use crewcore::load;
use crewcore::load::replacements::SET_CREW_PYTHON;
use crewcore::plan::short_name;
use crewcore::plan::sources::split_pick;
use crewcore::spec::{
    Builtin, Code, Condition, CrewSpec, Endpoint, Guardrail, OutputSchema, OutputSpec, ServerSpec, ToolCode, ToolSpec,
};
use crewcore::values::reading::Reading;

use crate::folder::Folder;

const NEEDS_THE_FEATURE: &str = "start a new run, with the `crew` command or with crewkit's feature `crewai`";

#[derive(Default)]
pub(crate) struct Registry {
    tools: BTreeMap<String, ToolSpec>,
    pub guardrails: Vec<Guardrail>,
    pub conditions: Vec<Condition>,
    /// In a CrewAI project a name that stands for nothing here stands for Python, and is only a warning.
    is_lenient: bool,
    /// Whether the names of CrewAI's tools stand for the built-in ones.
    pub knows_crewai_tools: bool,
    pub types: BTreeMap<String, OutputSchema>,
    /// The schema files and the lockfile that `#[crew]` embedded, by the path that the YAML gives.
    pub embedded_files: BTreeMap<&'static str, &'static str>,
}

impl Registry {
    pub fn add_tool(&mut self, tool: Located<ToolSpec>, problems: &mut Vec<Problem>) {
        if self.tools.insert(tool.code.name.clone(), tool.value.clone()).is_some() {
            problems.push(declared_twice(&tool));
        }
    }

    /// Takes the code of a flow, beneath its own.
    #[cfg(feature = "flow")]
    pub fn inherit(&mut self, outer: &Self) {
        self.tools = outer.tools.clone().into_iter().chain(std::mem::take(&mut self.tools)).collect();
        self.types = outer.types.clone().into_iter().chain(std::mem::take(&mut self.types)).collect();
        self.guardrails.splice(..0, outer.guardrails.iter().cloned());
        self.conditions.splice(..0, outer.conditions.iter().cloned());
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.contains_key(name)
    }

    pub fn bind(mut self, spec: &mut CrewSpec, folder: &Folder, problems: &mut Vec<Problem>) {
        self.is_lenient = spec.is_from_crewai;
        self.knows_crewai_tools = spec.reading != Reading::Yaml;
        for (name, tool) in &spec.tools {
            let server = Located { value: tool.0.clone(), place: tool.place.clone() };
            self.add_tool(Located { value: ToolSpec::of_wrapped(name, server), place: tool.place.clone() }, problems);
        }
        // A tool that one agent was given in code can be named for another in YAML.
        for tool in spec.toolboxes_mut().flatten().filter(|tool| tool.code.value.is_some() || tool.wrapped.is_some()) {
            self.tools.entry(tool.code.name.clone()).or_insert_with(|| tool.value.clone());
        }
        for toolbox in spec.toolboxes_mut() {
            self.bind_tools(toolbox, folder, problems);
        }
        for task in spec.tasks.values_mut().map(|task| &mut task.value) {
            task.condition.iter_mut().for_each(|condition| bind_function(&mut condition.value, &self.conditions));
            for guardrail in &mut task.guardrails {
                bind_function(&mut guardrail.value, &self.guardrails);
                problems.extend(self.unknown_guardrail(guardrail));
            }
            if let Some(OutputSpec::Reference(path)) = task.output_json.as_deref() {
                spec.schema_files.push(path.clone());
            }
            task.output_json = task.output_json.take().and_then(|output| self.bind_output(output, folder, problems));
        }
        problems.extend(spec.drop_hosted_servers());
    }

    fn bind_output(
        &self,
        output: Located<OutputSpec>,
        folder: &Folder,
        problems: &mut Vec<Problem>,
    ) -> Option<Located<OutputSpec>> {
        let OutputSpec::Reference(reference) = &output.value else { return Some(output) };
        match self.schema(reference, &output.place, folder) {
            Ok(schema) => return Some(Located { value: OutputSpec::Schema(schema), place: output.place }),
            Err(_) if self.is_lenient && Path::new(reference).extension().is_none() => {
                let fault = format!("`{reference}` is a Python class, so the answer is plain text here");
                problems
                    .push(output.place.warning(fault, "give the task `output_json` in crew.yaml, with a JSON Schema"));
            }
            Err(problem) => problems.push(problem),
        }
        None
    }

    /// A guardrail that is spelt like a function's name is no rule in plain language.
    fn unknown_guardrail(&self, guardrail: &Located<Guardrail>) -> Option<Problem> {
        let name = &guardrail.name;
        let known = self.guardrails.iter().map(|code| code.name.as_str());
        let is_an_identifier = name.contains('_') && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_a_name = is_an_identifier || known.clone().any(|function| is_misspelling(name, function));
        (is_a_name && guardrail.value.value.is_none() && !self.is_lenient).then(|| {
            let fix = suggest(
                name,
                known,
                "register it in Rust with `.register_guardrail(…)`, or write the rule as a sentence",
            );
            guardrail.place.error(format!("there is no guardrail function named `{name}`"), fix)
        })
    }

    pub fn bind_tools(&self, toolbox: &mut Vec<Located<ToolSpec>>, folder: &Folder, problems: &mut Vec<Problem>) {
        let mut seen = BTreeSet::new();
        problems.extend(
            toolbox
                .iter()
                .filter(|tool| !tool.is_only_a_name() && !seen.insert(tool.code.name.clone()))
                .map(declared_twice),
        );
        toolbox.retain(|tool| !tool.is_only_a_name() || seen.insert(tool.code.name.clone()));
        for tool in toolbox.iter_mut() {
            if tool.is_only_a_name() {
                match self.find_tool(&tool.code.name) {
                    Some(found) => tool.value = found,
                    None => problems.push(self.unknown_tool(tool)),
                }
            }
            match tool.builtin.as_ref().map(|builtin| open(builtin, folder)) {
                Some(Ok(code)) => tool.value.code.value = Some(Arc::new(code)),
                Some(Err(reason)) => problems.push(
                    tool.place
                        .error(format!("the tool `{}` cannot be used: {reason}", tool.code.name), "check its options"),
                ),
                None => {}
            }
        }
        toolbox.retain(|tool| tool.code.value.is_some() || tool.wrapped.is_some());
    }

    fn find_tool(&self, name: &str) -> Option<ToolSpec> {
        let registered = self.tools.get(name).filter(|tool| !tool.is_only_a_name()).cloned();
        let picked = || Some(ToolSpec::of_wrapped(name, *self.tools.get(split_pick(name).0)?.wrapped.clone()?));
        let builtin = Builtin::named(name).filter(|tool| self.knows_crewai_tools || tool.crewai_name().is_none());
        registered.or_else(picked).or(builtin.map(Into::into))
    }

    fn unknown_tool(&self, tool: &Located<ToolSpec>) -> Problem {
        let name = &tool.code.name;
        let declared = || self.tools.keys().map(String::as_str);
        if self.is_lenient || tool.is_named_like_python() {
            let fault = format!("`{name}` is a Python tool, which does not run here, so the agent goes without it");
            let is_built_in =
                name.rsplit(['.', ':']).next().and_then(Builtin::named).is_some() && !self.knows_crewai_tools;
            let fix = if is_built_in { NEEDS_THE_FEATURE } else { load::replacements::of_tool(name) };
            let fix =
                likely(name, declared()).map_or_else(|| fix.to_owned(), |meant| format!("did you mean `{meant}`?"));
            let is_for_the_bridge = self.is_lenient && self.knows_crewai_tools && tool.is_named_like_python();
            return tool
                .place
                .warning(fault, if is_for_the_bridge { format!("{SET_CREW_PYTHON}; or {fix}") } else { fix });
        }
        let otherwise = "declare it under `tools` in crew.yaml, or register it in Rust with `.register_tool(…)`; an MCP server goes in `mcps`";
        tool.place.error(
            format!("there is no tool named `{name}`"),
            suggest(name, declared().chain(Builtin::NAMES), otherwise),
        )
    }

    fn schema(&self, reference: &str, place: &Place, folder: &Folder) -> Result<OutputSchema, Problem> {
        if let Some(schema) = self.types.get(reference) {
            return Ok(schema.clone());
        }
        let text = match self.embedded_files.get(reference) {
            Some(text) => (*text).to_owned(),
            None if folder.path.join(reference).is_file() => load::read_text(&folder.path.join(reference))?,
            None if Path::new(reference).extension().is_some() => {
                let fix = "write its path from the project's folder";
                return Err(place.error(format!("the schema file `{reference}` does not exist"), fix));
            }
            None => {
                let otherwise =
                    "write a JSON Schema or the path of one, or register the type with `.register_output_type::<T>()`";
                let fix = suggest(reference, self.types.keys().map(String::as_str), otherwise);
                return Err(place.error(format!("there is no output type named `{reference}`"), fix));
            }
        };
        Ok(OutputSchema { schema: load::parse_schema(reference, &text)?, check: None })
    }
}

#[cfg(feature = "tools")]
fn open(builtin: &Builtin, folder: &Folder) -> Result<ToolCode, String> {
    let of_crewai = builtin.crewai_name().filter(|_| !matches!(builtin, Builtin::FileWriter(_)));
    let safe_to_repeat =
        super::strings(["fetch", "read_file", "list_directory", "search_files"].into_iter().chain(of_crewai));
    let toolset = crewtools::open(builtin, &folder.path, &folder.environment)?;
    Ok(ToolCode { safe_to_repeat, ..ToolCode::new(toolset) })
}

#[cfg(not(feature = "tools"))]
fn open(_: &Builtin, _: &Folder) -> Result<ToolCode, String> {
    Err("it needs crewkit's feature `tools`".to_owned())
}

fn bind_function<T: ?Sized>(code: &mut Code<T>, registered: &[Code<T>]) {
    code.value = code.value.take().or_else(|| registered.iter().rfind(|known| known.name == code.name)?.value.clone());
}

fn declared_twice(tool: &Located<ToolSpec>) -> Problem {
    tool.place.error(format!("two tools are named `{}`", tool.code.name), "remove one, or in Rust use `Tool::rename`")
}

/// Points every declaration of the server called `name` at another endpoint.
pub(super) fn replace_server(spec: &mut CrewSpec, name: &str, replacement: &Located<ServerSpec>) -> Option<Problem> {
    for (key, server) in &mut spec.mcp_servers {
        server.value.name.get_or_insert_with(|| key.clone());
    }
    let mut names = BTreeSet::new();
    for server in spec.servers_mut() {
        let own_name = server.name.clone().unwrap_or_else(|| short_name(&server.endpoint));
        if own_name == name {
            let pick = server.endpoint.url.as_ref().and_then(|url| url.split_tool().1).map(str::to_owned);
            if let Some(tool) = pick {
                let is_admitted = server.tool_filter.lists.admits(&tool);
                server.tool_filter.lists.allowed_tool_names = Some(is_admitted.then_some(tool).into_iter().collect());
            }
            server.endpoint = with_settings_of(&server.endpoint, replacement.endpoint.clone());
            server.transport = replacement.transport;
            server.name = Some(own_name.clone());
        }
        names.insert(own_name);
    }
    let fix = || suggest(name, names.iter().map(String::as_str), "declare it first");
    (!names.contains(name))
        .then(|| replacement.place.error(format!("there is no MCP server named `{name}` to replace"), fix()))
}

/// `new`, with the settings of `old` that it can take and does not make itself.
fn with_settings_of(old: &Endpoint, mut new: Endpoint) -> Endpoint {
    let own_terms = std::mem::take(&mut new.terms);
    new.terms = if own_terms == Default::default() { old.terms.clone() } else { own_terms };
    if new.url.is_some() {
        let is_its_own = |name: &String| new.headers.keys().any(|own| own.eq_ignore_ascii_case(name));
        let kept = Vec::from_iter(old.headers.clone().into_iter().filter(|(name, _)| !is_its_own(name)));
        new.headers.extend(kept);
    } else {
        new.terms.oauth = None;
    }
    if new.command.is_some() {
        new.env = old.env.clone().into_iter().chain(new.env).collect();
    }
    new
}
