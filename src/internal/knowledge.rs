//! A project's knowledge and memory, with no run and no chat model.

use std::path::Path;
use std::sync::Arc;

use crewcore::base::problem::{Located, Place, Problem, fail_on_errors};
use crewcore::base::text::{digest, suggest};
use crewcore::load::find_project;
use crewcore::plan::expand::Expander;
use crewcore::plan::knowledge::scope_of;
use crewcore::spec::{CrewSpec, KnowledgeSpec};
use crewcore::values::knowledge::Passage;
use crewcore::values::reading::Reading;
use crewcore::values::report::{Listener, Report};
use crewknowledge::Changes;
use crewknowledge::memory::{Recall, Record};

use super::project;
use crate::crew::Definition;
use crate::live::expand_all;
use crate::live::knowledge::{Indexes, Library, OfAgent, Settings};
use crate::{Crew, CrewBuilder, Inputs, Result};

/// What the crew itself has, under a name that no agent has.
const WHOLE: &str = "";

/// The project at `path`, whatever its models, tools and tasks are like. A folder with no crew has a memory too.
pub fn open(path: &Path) -> Result<Crew> {
    let is_bare = path.is_dir()
        && path.read_dir().is_ok_and(|mut all| all.all(|it| it.is_ok_and(|it| it.file_name() == ".crew")));
    let builder = if is_bare && find_project(path).is_err() {
        Crew::builder().dir(path)
    } else {
        project::open(path, &Inputs::new(), Reading::Parsed)
    };
    let keep_knowledge = |builder: CrewBuilder| {
        let CrewSpec { name, inputs, knowledge, .. } = builder.spec.clone();
        let mut builder = builder.servers_only(false);
        builder.spec = CrewSpec { name, inputs, knowledge, ..builder.spec };
        builder
    };
    builder.with_every_crew(keep_knowledge).build()
}

/// All that is wrong with the settings, the sources and the skills. Nothing is indexed or contacted.
pub fn check(crew: &Crew) -> Result<Vec<Problem>> {
    let of_crew = |crew: &Definition| {
        let mut expander = Expander::of_crew(&crew.folder.environment, &crew.spec);
        Settings::resolve(crew, crew.spec.agents.keys().map(String::as_str), &mut expander).read_files(crew)
    };
    Ok(fail_on_errors(crew.0.crews().flat_map(of_crew).collect())?)
}

/// Each crew of a project with what `keep` leaves of its settings, ready to search.
fn libraries(
    whole: &Crew,
    listener: Listener,
    keep: impl Fn(KnowledgeSpec) -> Option<KnowledgeSpec>,
) -> Result<(Vec<Library>, Indexes)> {
    let report = Arc::new(Report::new(expand_all(&whole.0).secrets, vec![listener]));
    let (mut libraries, mut indexes, mut problems) = (Vec::new(), Indexes::default(), Vec::new());
    for crew in whole.0.crews() {
        let mut expander = Expander::of_crew(&crew.folder.environment, &crew.spec);
        let of_agents = crew.spec.agents.keys().map(|name| (name.clone(), crew.spec.knowledge_of(name)));
        let all = [(WHOLE.to_owned(), crew.spec.knowledge.clone())].into_iter().chain(of_agents);
        let kept = all.filter_map(|(name, spec)| Some((name, OfAgent::resolve(crew, keep(spec)?, &mut expander))));
        libraries.push(Settings(kept.collect()).start(crew, &mut indexes, &report));
        problems.extend(expander.problems.into_iter().chain(crew.knowledge_faults.clone()));
    }
    fail_on_errors(problems)?.iter().for_each(|warning| report.warn(warning.to_string()));
    Ok((libraries, indexes))
}

pub struct Knowledge {
    crew: Crew,
    libraries: Vec<Library>,
    indexes: Indexes,
}

impl Knowledge {
    pub fn of(crew: &Crew, listener: Listener) -> Result<Self> {
        let keep = |spec: KnowledgeSpec| {
            (!spec.knowledge_sources.is_empty()).then_some(KnowledgeSpec { memory: None, ..spec })
        };
        let (libraries, indexes) = libraries(crew, listener, keep)?;
        let mut missing = Vec::new();
        for (crew, library) in crew.0.crews().zip(&libraries) {
            let sources = library.agents.values().flat_map(|agent| &agent.spec.knowledge_sources);
            missing.extend(sources.filter_map(|source| crewknowledge::check_source(&crew.folder.path, source)));
        }
        fail_on_errors(missing)?;
        Ok(Self { crew: crew.clone(), libraries, indexes })
    }

    fn holders(&self) -> impl Iterator<Item = (&Library, &str, &OfAgent)> {
        self.libraries
            .iter()
            .flat_map(|library| library.agents.iter().map(move |(name, agent)| (library, name.as_str(), agent)))
    }

    /// Brings every source up to date, and drops those that the project no longer names.
    pub async fn index(&self, from_nothing: bool) -> Result<Changes, String> {
        self.indexes.0.values().filter(|_| from_nothing).try_for_each(|index| index.clear())?;
        for (library, _, agent) in self.holders() {
            library.index.sync(&agent.spec, agent.embedder.as_deref()).await?;
        }
        let mut all = Changes::default();
        for index in self.indexes.0.values() {
            all += index.conclude().await?;
        }
        Ok(all)
    }

    /// The view of the agent with this name or role. With none named, it is the crew's, or else the first agent's.
    pub fn view(&self, agent: Option<&str>) -> Result<View<'_>> {
        let agents = || self.crew.0.crews().flat_map(|crew| &crew.spec.agents);
        let wanted =
            agent.map(|wanted| agents().find(|(_, it)| it.role.trim() == wanted).map_or(wanted, |(name, _)| name));
        let holder = self.holders().find(|(_, name, _)| wanted.is_none_or(|wanted| wanted == *name));
        let (fault, fix) = match (holder, wanted) {
            (Some((library, _, agent)), _) => return Ok(View { library, agent }),
            (None, Some(name)) if agents().all(|(own, _)| own != name) => (
                format!("there is no agent named `{name}`"),
                suggest(name, agents().map(|(own, _)| own.as_str()), "leave it out"),
            ),
            (None, _) => {
                ("there is no knowledge to search".to_owned(), "name files under `knowledge_sources`".to_owned())
            }
        };
        Err(Place::default().error(fault, fix).into())
    }
}

pub struct View<'a> {
    library: &'a Library,
    agent: &'a OfAgent,
}

impl View<'_> {
    /// With no `count`, as many as the agent's own search gives.
    pub async fn search(&self, query: &str, count: Option<usize>) -> Result<Vec<Passage>, String> {
        let search = self.library.search(self.agent);
        let found = match count {
            Some(count) => search.first(query, count).await?,
            None => search.best(query).await?,
        };
        Ok(self.library.scrubbed(found))
    }
}

/// The crew's memory, or else that of its first agent to have one, or else the default.
pub struct Memory {
    library: Library,
    holder: String,
    /// The crew's scope, or the inputs that it lacks.
    scope: Result<String, Vec<String>>,
}

impl Memory {
    pub fn of(crew: &Crew, listener: Listener, searches: bool) -> Result<Self> {
        let has_memory = crew.0.crews().any(|crew| crew.spec.knowledge_keys().any(|(key, _)| key == "memory"));
        let keep = |mut spec: KnowledgeSpec| {
            spec.memory = if has_memory { spec.active_memory().cloned() } else { Some(Located::default()) };
            let memory = spec.memory.as_mut()?;
            // Only a search needs the embedder, and its key.
            memory.value.embedder.take_if(|_| !searches);
            spec.embedder.take_if(|_| !searches);
            Some(spec)
        };
        let (libraries, _) = libraries(crew, listener, keep)?;
        let found = crew.0.crews().zip(libraries).find_map(|(crew, library)| {
            let (holder, agent) = library.agents.first_key_value()?;
            let (scope, missing) = scope_of(&crew.spec, agent.spec.memory.as_ref()?, &crew.spec.inputs);
            Some(Self {
                holder: holder.clone(),
                scope: if missing.is_empty() { Ok(scope) } else { Err(missing) },
                library,
            })
        });
        Ok(found.ok_or_else(|| Place::default().error("there is no memory", "set `memory: true`"))?)
    }

    pub fn recall(&self) -> Result<Recall<'_>, String> {
        self.library.recall(&self.library.agents[&self.holder])
    }

    pub fn scrubbed(&self, text: &str) -> String {
        self.library.report.secrets.scrub(text).into_owned()
    }

    /// A record that a person adds. An error is its fault and the fix.
    pub fn record(
        &self,
        text: &str,
        scope: Option<&str>,
        time: Option<jiff::Timestamp>,
    ) -> Result<Record, (String, &'static str)> {
        let scope = match (scope, &self.scope) {
            (Some(scope), _) => scope.to_owned(),
            (None, Ok(scope)) => scope.clone(),
            (None, Err(inputs)) => {
                return Err((format!("the crew's scope depends on the input `{}`", inputs[0]), "give --scope"));
            }
        };
        let record = Record {
            id: digest(&uuid::Uuid::new_v4().to_string()),
            scope,
            time: time.unwrap_or_else(jiff::Timestamp::now),
            text: self.scrubbed(text),
            ..Record::default()
        };
        record
            .fault()
            .map_or(Ok(record), |fault| Err((format!("the record cannot be added, because {fault}"), "correct it")))
    }
}
