use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crewcore::base::problem::{ConfigError, Located, Place, Problem};
use crewcore::base::text::{free_name, suggest};
use crewcore::load::{self};
use crewcore::plan::sources::split_pick;
use crewcore::plan::{check_has_tasks, short_name, validate};
use crewcore::spec::{Builtin, CrewSpec, ServerSpec, WrappedSpec};
use crewcore::values::context::States;
use crewcore::values::reading::Reading;
use crewcore::values::seconds::Seconds;
use crewcore::values::toolset::Toolset;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::bind::Registry;
use super::{Agent, Faults, FlowDraft, Llm, McpServer, Task, strings};
use crate::companion::Companion;
use crate::crew::Definition;
use crate::folder::Folder;
use crate::pins::Pinning;
use crate::{Crew, Hooks, Journal, Person, Result, Runtime, ToolRef, schema};

/// Without the feature, CrewAI's names mean what they meant in the first release, so that its runs go on.
pub(crate) const DEFAULT_READING: Reading = if cfg!(feature = "crewai") { Reading::Parsed } else { Reading::Yaml };

/// Gathers a crew. Nothing fails until [`build`](Self::build), which reports every fault together.
#[must_use]
#[derive(Default)]
pub struct CrewBuilder {
    pub(crate) spec: CrewSpec,
    pub(crate) registry: Registry,
    pub(crate) dir: Option<PathBuf>,
    /// What `command: crew` means, when the `crew` command is the one that runs this.
    pub(crate) own_program: Option<PathBuf>,
    pub(crate) faults: Faults,
    /// Set when a file could not be read at all, and further checks would only report false faults.
    pub(crate) unreadable: Option<ConfigError>,
    /// Default names that several tasks have.
    ambiguous_tasks: BTreeSet<String>,
    replacements: Vec<(String, Located<ServerSpec>)>,
    pub(crate) connect_timeout: Option<Seconds>,
    hooks: Vec<Arc<dyn Hooks>>,
    pub(crate) companion: Option<Arc<dyn Companion>>,
    states: States,
    pub(crate) runtime: Option<Runtime>,
    person: Option<Arc<dyn Person>>,
    journal: Option<Arc<dyn Journal>>,
    is_locked: bool,
    /// Set when the lockfile is about to be replaced, so that a damaged one is no obstacle.
    pub(crate) will_pin: bool,
    /// Set when only its servers and tools are wanted, or when it is a flow's.
    pub(crate) may_be_idle: bool,
    /// If there is one, all the rest are that flow's settings.
    pub(crate) flow: Option<Box<FlowDraft>>,
}

impl Crew {
    /// Starts an empty crew.
    #[track_caller]
    pub fn builder() -> CrewBuilder {
        let mut builder = CrewBuilder::default();
        builder.spec.place = Place::caller();
        builder.spec.reading = DEFAULT_READING;
        builder
    }
}

impl CrewBuilder {
    /// A builder for what was read from the files in `dir`.
    pub(crate) fn of_read(dir: PathBuf, read: Result<(CrewSpec, Vec<Problem>), ConfigError>) -> Self {
        let builder = Self { dir: Some(dir), ..Self::default() };
        match read {
            Ok((spec, problems)) => Self { spec, faults: Faults(problems), ..builder },
            Err(error) => Self { unreadable: Some(error), ..builder },
        }
    }

    /// The crew's name.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.spec.name = Some(name.into());
        self
    }

    /// Keeps each run, so that it can pause and be [resumed](Crew::resume). Default: the runtime's, else none.
    ///
    /// The feature `journal` brings one: `.journal(SqliteJournal::new(".crew"))`.
    pub fn journal(mut self, journal: impl Journal + 'static) -> Self {
        self.journal = Some(Arc::new(journal));
        self
    }

    /// What it does, for the clients of a [`ToolServer`](crate::ToolServer).
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.spec.description = Some(description.into());
        self
    }

    /// The model of every agent that names none. Default: the runtime's, else the `MODEL` variable.
    #[track_caller]
    pub fn llm(mut self, llm: impl Into<Llm>) -> Self {
        self.spec.llm = Some(llm.into().declare(&mut self.faults));
        self
    }

    /// A default value for a `{placeholder}`.
    pub fn input(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.spec.inputs.insert(name.into(), value.into());
        self
    }

    /// What a tool returns in a [dry run](crate::Kickoff::dry_run). It is named as in `require_approval`.
    pub fn stub(mut self, tool: impl Into<String>, result: impl Into<Value>) -> Self {
        self.spec.stubs.insert(tool.into(), result.into());
        self
    }

    /// Answers a repeated tool call from the first one's result, within one kickoff. Default: false.
    pub fn cache(mut self, cache: bool) -> Self {
        self.spec.cache = cache;
        self
    }

    /// The folder where relative paths start, and whose `.env` and `crew.lock` are read.
    ///
    /// Default: the project's folder for [`Crew::from_dir`]; otherwise the working directory, with neither file.
    pub fn dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.dir = Some(folder.as_ref().to_owned());
        self
    }

    /// Adds an agent.
    pub fn agent(mut self, agent: Agent) -> Self {
        self.faults.0.extend(agent.faults.0);
        load::declare("agent", agent.name, agent.spec, &mut self.spec.agents, &mut self.faults.0);
        self
    }

    /// Adds several agents.
    pub fn agents(self, agents: impl IntoIterator<Item = Agent>) -> Self {
        agents.into_iter().fold(self, Self::agent)
    }

    /// Adds a task, which runs after those before it.
    pub fn task(mut self, task: Task) -> Self {
        self.faults.0.extend(task.faults.0);
        let mut name = task.name;
        if task.has_default_name && self.spec.tasks.contains_key(&name) {
            self.ambiguous_tasks.insert(name.clone());
            name = free_name(&name, |name| !self.spec.tasks.contains_key(name));
        }
        load::declare("task", name, task.spec, &mut self.spec.tasks, &mut self.faults.0);
        self
    }

    /// Adds several tasks, in order.
    pub fn tasks(self, tasks: impl IntoIterator<Item = Task>) -> Self {
        tasks.into_iter().fold(self, Self::task)
    }

    /// Changes an agent that is already there, such as one from YAML.
    #[track_caller]
    pub fn edit_agent(mut self, name: &str, edit: impl FnOnce(Agent) -> Agent) -> Self {
        let Some(spec) = self.spec.agents.get_mut(name) else {
            let fix = suggest(name, self.spec.agents.keys().map(String::as_str), "add it first");
            return self.fault(format!("there is no agent named `{name}`"), fix);
        };
        let agent = edit(Agent { name: name.to_owned(), spec: std::mem::take(spec), faults: Faults::default() });
        *spec = agent.spec;
        self.faults.0.extend(agent.faults.0);
        self.unless_renamed(name, &agent.name)
    }

    /// Changes a task that is already there, such as one from YAML.
    #[track_caller]
    pub fn edit_task(mut self, name: &str, edit: impl FnOnce(Task) -> Task) -> Self {
        let Some(spec) = self.spec.tasks.get_mut(name) else {
            let fix = suggest(name, self.spec.tasks.keys().map(String::as_str), "add it first");
            return self.fault(format!("there is no task named `{name}`"), fix);
        };
        let task = edit(Task {
            name: name.to_owned(),
            has_default_name: false,
            spec: std::mem::take(spec),
            faults: Faults::default(),
        });
        *spec = task.spec;
        self.faults.0.extend(task.faults.0);
        self.unless_renamed(name, &task.name)
    }

    /// Adds a server of the crew's own, which agents reach by its name or through [`Agent::mcp_tools`].
    #[track_caller]
    pub fn mcp_server(mut self, server: impl Into<McpServer>) -> Self {
        let mut server = server.into().declare_whole(&mut self.faults);
        let is_free = |name: &str| !self.spec.mcp_servers.contains_key(name);
        let name = server.value.name.take().unwrap_or_else(|| free_name(&short_name(&server.endpoint), is_free));
        load::declare("server", name, server, &mut self.spec.mcp_servers, &mut self.faults.0);
        self
    }

    /// Adds the servers in an editor's file, such as `.mcp.json` or `.vscode/mcp.json`, to the crew's own.
    #[track_caller]
    pub fn mcp_config(mut self, path: impl AsRef<Path>) -> Self {
        self.spec.mcp_config.push(Located::here(path.as_ref().display().to_string()));
        self
    }

    /// Makes it an error for a server to be missing from `crew.lock` or to differ from it. By default that is a warning.
    pub fn locked(mut self, locked: bool) -> Self {
        self.is_locked = locked;
        self
    }

    /// Names of variables, headers and the like whose values are secrets, even if they read as plain words.
    pub fn secrets(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.secrets.extend(strings(names));
        self
    }

    /// Names of variables, headers and the like whose values are no secrets, even if they look like keys.
    pub fn not_secret(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.not_secret.extend(strings(names));
        self
    }

    /// Who answers the questions of a run. With nobody, they are declined.
    pub fn person(mut self, person: impl Person + 'static) -> Self {
        self.person = Some(Arc::new(person));
        self
    }

    /// Connects to `server` wherever the crew declares the one called `name`, whose filters and settings stay.
    ///
    /// With a [`TestServer`](crate::testing::TestServer), this tests a real crew without its real servers.
    #[track_caller]
    pub fn replace_mcp_server(mut self, name: impl Into<String>, server: impl Into<McpServer>) -> Self {
        self.replacements.push((name.into(), server.into().declare_whole(&mut self.faults)));
        self
    }

    /// The `connect_timeout` of every server that sets none.
    #[track_caller]
    pub fn mcp_connect_timeout(mut self, limit: Duration) -> Self {
        self.connect_timeout = self.faults.time("mcp_connect_timeout", limit);
        self
    }

    /// Registers a tool, so that `tools:` in YAML can name it.
    #[track_caller]
    pub fn register_tool(mut self, tool: impl Into<ToolRef>) -> Self {
        let tool = tool.into().declare(&mut self.faults);
        match tool.value.wrapped {
            Some(server) => {
                let declared = Located { value: WrappedSpec(server.value), place: server.place };
                load::declare("tool", tool.value.code.name, declared, &mut self.spec.tools, &mut self.faults.0);
            }
            None => self.registry.add_tool(tool, &mut self.faults.0),
        }
        self
    }

    /// Registers a toolset, so that `tools:` in YAML can name it and get all its tools.
    #[track_caller]
    pub fn register_toolset(self, name: impl Into<String>, toolset: impl Toolset + 'static) -> Self {
        self.register_tool(ToolRef::of_toolset(name, toolset))
    }

    /// Registers a type under its own name, so that `output_json:` in YAML can name it.
    pub fn register_output_type<T: JsonSchema + DeserializeOwned>(mut self) -> Self {
        self.registry.types.insert(T::schema_name().into_owned(), schema::of_answer::<T>());
        self
    }

    /// Adds hooks. Several run in the order in which they were added.
    pub fn hooks(mut self, hooks: impl Hooks + 'static) -> Self {
        self.hooks.push(Arc::new(hooks));
        self
    }

    /// A value for tools that take a [`State<T>`](crate::State), and for hooks. There is one for each type.
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.insert(value);
        self
    }

    /// The runtime to run on. Default: one of the crew's own.
    pub fn runtime(mut self, runtime: &Runtime) -> Self {
        self.runtime = Some(runtime.clone());
        self
    }

    /// Checks the crew, and reports everything that is wrong with it. It contacts nothing and needs no key.
    pub fn build(mut self) -> Result<Crew> {
        let folder = self.open_folder()?;
        let (flow, inner) = self.flow.take().map(|flow| flow.build(&mut self, &folder)).unzip();
        let definition = self.define(folder)?;
        Ok(Crew(Arc::new(Definition { flow: flow.map(Arc::new), inner: inner.unwrap_or_default(), ..definition })))
    }

    /// Reads `.env`, `crew.lock` and the files of `mcp_config`.
    pub(crate) fn open_folder(&mut self) -> Result<Folder, ConfigError> {
        self.unreadable.take().map_or(Ok(()), Err)?;
        self.adjust_servers();
        let pins = self.pins();
        Ok(Folder {
            own_program: self.own_program.take(),
            pins,
            ..Folder::open(self.dir.as_deref(), &mut self.faults.0)
        })
    }

    pub(crate) fn define(self, folder: Folder) -> Result<Definition, ConfigError> {
        let mut spec = self.spec;
        let mut problems = self.faults.0;
        let runtime = self.runtime.unwrap_or_default();
        let contexts = spec.tasks.values().flat_map(|task| task.context.iter().flatten());
        problems.extend(contexts.filter(|name| self.ambiguous_tasks.contains(&name.value)).map(|name| {
            name.place.error(format!("several tasks start with the words `{}`", name.value), "give each a `.name(…)`")
        }));
        // With no model for the crew as a whole, the manager and the planner use the first agent's.
        let has_model =
            spec.llm.is_some() || runtime.0.settings.llm.is_some() || folder.model(spec.is_from_crewai).is_some();
        let borrowed = spec.agents.values().find_map(|agent| agent.llm.clone()).filter(|_| !has_model);
        spec.appoint_staff(borrowed.as_ref());
        super::knowledge_faults::drop_if_lacking(&mut spec, &mut problems);
        self.registry.bind(&mut spec, &folder, &mut problems);
        let wiring = validate(&spec, &mut problems);
        problems.extend(folder.pins.check(&wiring).into_iter().filter(|_| !self.will_pin));
        problems.extend(check_has_tasks(&spec).filter(|_| !self.may_be_idle));
        let llms = spec.agents.values().filter_map(|agent| agent.llm.as_ref()).chain(&spec.llm);
        problems.extend(runtime.check(llms));
        let validators = schema::compile_all(&spec, &mut problems);
        let (warnings, knowledge_faults) = super::knowledge_faults::set_aside(problems)?;
        let Self { hooks, companion, states, person, journal, .. } = self;
        Ok(Definition {
            spec,
            wiring,
            warnings,
            knowledge_faults,
            folder,
            validators,
            hooks,
            companion,
            states,
            person,
            journal,
            pacer: Arc::default(),
            runtime,
            flow: None,
            inner: BTreeMap::new(),
            may_lack_a_model: false,
        })
    }

    /// Makes a change to a crew, or to a flow's settings and to each of the crews that its file has.
    pub(crate) fn with_every_crew(mut self, change: impl Fn(Self) -> Self + Send + Sync + 'static) -> Self {
        self = change(self);
        if let Some(flow) = &mut self.flow {
            flow.change_crews(Box::new(change));
        }
        self
    }

    /// Leaves out the models, the tasks and the names of Rust code, so that only servers and tools can be at fault.
    pub(crate) fn servers_only(mut self, keeps_tools: bool) -> Self {
        let CrewSpec {
            mcp_servers,
            mcp_config,
            tools,
            agents,
            secrets,
            not_secret,
            is_from_crewai,
            reading,
            place,
            ..
        } = self.spec;
        self.spec = CrewSpec {
            mcp_servers,
            mcp_config,
            tools,
            agents,
            reading,
            secrets,
            not_secret,
            is_from_crewai,
            place,
            ..CrewSpec::default()
        };
        for agent in self.spec.agents.values_mut() {
            agent.value.llm = None;
            agent.value.tools.retain(|tool| {
                let name = split_pick(&tool.code.name).0;
                let is_known = Builtin::named(name).is_some()
                    || self.spec.tools.contains_key(name)
                    || self.registry.has_tool(name);
                keeps_tools && (is_known || !tool.is_only_a_name())
            });
        }
        self.may_be_idle = true;
        self
    }

    fn pins(&mut self) -> Pinning {
        let embedded = self.registry.embedded_files.get(crewcore::values::lockfile::FILE_NAME).copied();
        let read = Pinning::read(embedded, self.dir.as_deref());
        self.faults.0.extend(read.as_ref().err().filter(|_| !self.will_pin).cloned());
        let mut pins = read.unwrap_or_default();
        pins.is_locked = self.is_locked;
        pins
    }

    pub(crate) fn adjust_servers(&mut self) {
        load::mcp_config::import(&mut self.spec, self.dir.as_deref().unwrap_or(Path::new(".")), &mut self.faults.0);
        for (name, replacement) in std::mem::take(&mut self.replacements) {
            self.faults.0.extend(super::bind::replace_server(&mut self.spec, &name, &replacement));
        }
        for server in self.spec.servers_mut() {
            server.connect_timeout = server.connect_timeout.or(self.connect_timeout);
        }
    }

    #[track_caller]
    fn unless_renamed(self, old: &str, new: &str) -> Self {
        if old == new {
            self
        } else {
            self.fault(format!("`{old}` cannot be renamed here"), "change what was passed in, and return it")
        }
    }

    #[track_caller]
    fn fault(mut self, message: String, fix: impl Into<String>) -> Self {
        self.faults.0.push(Place::caller().error(message, fix));
        self
    }
}

impl fmt::Debug for CrewBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CrewBuilder").field(&self.spec).finish()
    }
}
