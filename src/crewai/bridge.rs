//! The Python process in which a project's own code runs: one for each run.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::problem::{ConfigError, Located, Place, Problem, fail_on_errors};
use crewcore::base::secrets::Secrets;
use crewcore::load::{Description, Node, Section, shown};
use crewcore::lock;
use crewcore::plan::Connector;
use crewcore::plan::expand::{Expander, PYTHON_VARIABLE};
use crewcore::plan::server::{Python, Server, Target};
use crewcore::spec::{Endpoint, ServerSpec, Wrapped};
use crewcore::values::context::{States, host_of};
use crewcore::values::report::Report;
use crewcore::values::seconds::Seconds;
use crewcore::values::toolset::Toolset;
use crewhttp::Clients;
use crewmcp::{Adapter, Hub};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinSet;

use crate::companion::Companion;
use crate::folder::Folder;
use crate::{Event, RunContext};

/// CrewAI takes 5 to 20 seconds to import, and a project may load a model of its own.
const START_TIMEOUT: Duration = Duration::from_secs(300);
/// CrewAI itself sets no limit, so this is only there to end a hang.
const CALL_TIMEOUT: Duration = Duration::from_secs(900);

/// What `crewkit_describe.py` says of the crew.
#[derive(Deserialize)]
pub(super) struct Described {
    crew: Value,
    pub config_keys: Vec<(Section, String, String)>,
    /// Each is what is lost, and what to do about it.
    pub losses: Vec<(String, String)>,
    pub tools: BTreeMap<String, DescribedTool>,
    pub guardrails: Vec<String>,
    pub conditions: Vec<String>,
    has_before_kickoff: bool,
    pub has_step_callback: bool,
}

#[derive(Deserialize)]
pub(super) struct DescribedTool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

impl Described {
    pub fn description(&self, place: &Place) -> Description {
        Description { crew: Node::of_json(&self.crew, place), config_keys: self.config_keys.clone(), holes: Vec::new() }
    }

    /// The names of the agents or of the tasks, in the order by which the bridge knows them.
    pub fn names(&self, section: Section) -> Vec<String> {
        self.crew[section.key()].as_object().into_iter().flat_map(|members| members.keys().cloned()).collect()
    }
}

pub(super) struct Bridge {
    launcher: Launcher,
    /// The process that described the crew. The first run takes it, so that CrewAI is imported once.
    spare: Mutex<Option<Session>>,
    has_before_kickoff: bool,
}

struct Launcher {
    server: Server,
    secrets: Secrets,
    executor: Arc<Executor>,
}

/// A crew is read where there may be no runtime, and a process belongs to the runtime that started it.
struct Executor {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// One process, which is started at the first call.
pub(super) struct Session {
    adapter: Arc<Adapter>,
    methods: Arc<dyn Toolset>,
    /// What the run has not been told yet, such as that the process had to be started again.
    warnings: Arc<Mutex<Vec<String>>>,
    executor: Arc<Executor>,
}

#[derive(Deserialize)]
struct Reply<T> {
    outcome: Result<T, String>,
    printed: String,
}

impl Bridge {
    /// Blocks until CrewAI has constructed the crew in `file`.
    pub fn start(folder: &Folder, file: &Path) -> Result<(Self, Described), ConfigError> {
        let place = Place::file(&shown(file));
        let launcher = Launcher::new(folder, file, &place)?;
        let session = launcher.session();
        let describing = || launcher.executor.handle.block_on(session.describe());
        // tokio panics if a thread that is already in a runtime enters another.
        let described = std::thread::scope(|scope| scope.spawn(describing).join());
        let described = described.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|reason| {
            let fix = format!("mend that, or unset {PYTHON_VARIABLE} to run without the project's own code");
            place.error(format!("the project's Python cannot be run: {}", launcher.secrets.scrub(&reason)), fix)
        })?;
        let bridge =
            Self { launcher, spare: Mutex::new(Some(session)), has_before_kickoff: described.has_before_kickoff };
        Ok((bridge, described))
    }
}

impl Launcher {
    fn new(folder: &Folder, file: &Path, place: &Place) -> Result<Self, ConfigError> {
        let unstartable = |error: std::io::Error| -> Problem {
            place.error(format!("cannot start Python: {error}"), "check the folder")
        };
        let file = std::path::absolute(file).map_err(unstartable)?;
        // The project's tools read their keys as they would under CrewAI.
        let endpoint = Endpoint { wraps: Some(Wrapped::python("")), inherit_env: true, ..Endpoint::default() };
        let value = ServerSpec {
            endpoint,
            connect_timeout: Some(Seconds(START_TIMEOUT)),
            call_timeout: Some(Seconds(CALL_TIMEOUT)),
            required: true,
            ..ServerSpec::default()
        };
        let mut expander = Expander::new(&folder.environment);
        expander.whole_environment();
        let server = expander.server("python", &Located { value, place: place.clone() }, &folder.path);
        fail_on_errors(expander.problems)?;
        let mut server = server.ok_or_else(|| unstartable(std::io::ErrorKind::InvalidInput.into()))?;
        if let Target::Python(python, _) = &mut server.target {
            *python = Python::Bridge { file };
        }
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(unstartable)?;
        let executor = Arc::new(Executor { handle: runtime.handle().clone(), runtime: Some(runtime) });
        Ok(Self { server, secrets: expander.secrets, executor })
    }

    fn session(&self) -> Session {
        let warnings = Arc::new(Mutex::new(Vec::new()));
        let heard = warnings.clone();
        let listener = move |event: &Event| {
            if let Event::Warning { message, .. } = event {
                lock(&heard).push(message.clone());
            }
        };
        let report = Arc::new(Report::new(self.secrets.clone(), vec![Arc::new(listener)]));
        let adapter = Arc::new(Adapter::new(Arc::new(Hub::new(Clients::default(), None)), report));
        Session { methods: adapter.toolset(self.server.clone()), adapter, warnings, executor: self.executor.clone() }
    }
}

impl Session {
    /// Calls one of the methods of `crewkit_bridge.py`, in the process of the run that `context` is of.
    pub async fn call_in<T: DeserializeOwned>(
        context: &RunContext,
        method: &'static str,
        arguments: Value,
    ) -> Result<T, String> {
        let session = context.state::<Self>().ok_or("the project's Python runs only within a kickoff")?;
        session.call(method, arguments, context).await
    }

    /// Has the run warn of `message` at its next call.
    pub fn warn_in(context: &RunContext, message: String) {
        if let Some(session) = context.state::<Self>() {
            lock(&session.warnings).push(message);
        }
    }

    async fn describe(&self) -> Result<Described, String> {
        // A process that cannot start says why in fewer words here than in a call.
        self.methods.list().await.map_err(|error| error.to_string())?;
        self.call("describe", json!({}), &RunContext::default()).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        arguments: Value,
        context: &RunContext,
    ) -> Result<T, String> {
        let methods = self.methods.clone();
        // To drop the set is to cancel the call.
        let mut call = JoinSet::new();
        call.spawn_on(
            async move { methods.call(method, arguments, &RunContext::default()).await },
            &self.executor.handle,
        );
        let result = call.join_next().await.and_then(Result::ok).ok_or("the call to Python was cut short")?;
        // A kickoff hook has nobody to tell, so its warnings wait for the next call.
        let host = host_of(context);
        if let Some(host) = host {
            std::mem::take(&mut *lock(&self.warnings)).iter().for_each(|warning| host.warn(warning));
        }
        if result.is_error() {
            return Err(result.text().to_owned());
        }
        let reply: Reply<T> =
            serde_json::from_str(result.text()).map_err(|error| format!("Python's reply cannot be read: {error}"))?;
        for line in reply.printed.lines() {
            host.inspect(|host| host.log("python", "info", line));
        }
        reply.outcome
    }
}

impl Companion for Bridge {
    fn join(&self, states: &mut States) {
        states.insert(lock(&self.spare).take().unwrap_or_else(|| self.launcher.session()));
    }

    fn leave(&self, states: &States) -> BoxFuture<'static, ()> {
        let session = states.context("", Default::default()).state::<Session>();
        let closing = session.map(|session| {
            let adapter = session.adapter.clone();
            session.executor.handle.spawn(async move { adapter.shutdown().await })
        });
        futures::future::OptionFuture::from(closing).map(drop).boxed()
    }

    fn loss_on_resuming(&self) -> Option<&'static str> {
        self.has_before_kickoff.then_some(
            "the project's Python has started afresh, and its @before_kickoff does not run twice, so anything that it kept in memory is gone",
        )
    }
}
