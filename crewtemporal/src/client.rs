//! Starting runs, and asking after them. A run's id is its workflow's.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, SystemTime};

use crewcore::base::text::root_cause;
use crewcore::step::Answer;
use futures::future::ready;
use futures::{Stream, TryStreamExt};
use serde_json::Value;
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError, WorkflowQueryError};
use temporalio_client::{
    ClientOptions, Connection, ConnectionOptions, Memo, WorkflowExecutionInfo, WorkflowExecutionStatus, WorkflowHandle,
    WorkflowIdReusePolicy, WorkflowListOptions, WorkflowStartOptions,
};
use temporalio_common::MemoValues;
use temporalio_common::envconfig::{ConfigError, load_client_config_profile};
use temporalio_common::error::IncomingError;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::Error;
use crate::checkpoint::Page;
use crate::wire::{self, Ending, MAX_PAYLOAD_BYTES, Progress, RunInput, too_large};
use crate::workflow::CrewRun;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A query or an update needs a worker. One that has died takes some seconds to be passed over.
const WORKER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_LISTED: usize = 1000;

/// What is not set here is as Temporal's own variables and configuration file say.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub address: Option<String>,
    pub namespace: Option<String>,
    pub task_queue: Option<String>,
}

#[derive(Clone)]
pub struct Client {
    pub(crate) inner: temporalio_client::Client,
    task_queue: Option<String>,
}

/// Whether a run's id may have been used.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    New,
    Again,
}

#[derive(Clone)]
pub struct ListedRun {
    pub run_id: String,
    pub execution: String,
    pub crew: String,
    pub labels: BTreeMap<String, String>,
    pub started: Option<SystemTime>,
    pub closed: Option<SystemTime>,
    pub status: RunStatus,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RunStatus {
    Running,
    Paused,
    Completed,
    Failed,
    Cancelled,
    Terminated,
}

impl Client {
    pub async fn connect(settings: Settings, variables: &HashMap<String, String>) -> Result<Self, Error> {
        let unreadable = |error: ConfigError| Error::Settings(error.to_string());
        let mut profile = load_client_config_profile(LoadClientConfigProfileOptions::default(), Some(variables))
            .map_err(unreadable)?;
        profile.address = settings.address.or(profile.address);
        let namespace = settings.namespace.or(profile.namespace.clone()).unwrap_or_else(|| "default".to_owned());
        let options = ConnectionOptions::try_from(profile).map_err(unreadable)?;
        let address = format!(
            "{}:{}",
            options.target.host_str().unwrap_or_default(),
            options.target.port_or_known_default().unwrap_or_default()
        );
        let unreachable = |reason| Error::Unreachable { address: address.clone(), reason };
        let connection = tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(options)).await;
        let connection = connection.map_err(|_| unreachable(format!("nothing came within {CONNECT_TIMEOUT:?}")))?;
        let connection = connection.map_err(|error| unreachable(root_cause(&error)))?;
        let inner =
            temporalio_client::Client::new(connection, ClientOptions::new(namespace).build()).map_err(Error::sdk)?;
        Ok(Self { inner, task_queue: settings.task_queue.or(variables.get("TEMPORAL_TASK_QUEUE").cloned()) })
    }

    pub fn queue_of(&self, crew: &str) -> String {
        self.task_queue.clone().unwrap_or_else(|| format!("crewkit-{crew}"))
    }

    pub async fn start(&self, run_id: &str, input: RunInput, start: Start) -> Result<(), Error> {
        if let Some(bytes) = Some(wire::size(&input)).filter(|bytes| *bytes > MAX_PAYLOAD_BYTES) {
            return Err(Error::TooLarge(Box::new(too_large("the run's input", bytes))));
        }
        let crew = input.identity.crew.clone();
        let mut memo = MemoValues::new();
        memo.insert("crew", crew.clone());
        memo.insert("labels", input.labels.clone());
        let reuse = match start {
            Start::New => WorkflowIdReusePolicy::RejectDuplicate,
            Start::Again => WorkflowIdReusePolicy::AllowDuplicate,
        };
        let options = WorkflowStartOptions::new(self.queue_of(&crew), run_id.to_owned())
            .id_reuse_policy(reuse)
            .memo(memo)
            .static_summary(crew);
        self.inner
            .start_workflow(CrewRun::run, input, options.build())
            .await
            .map(drop)
            .map_err(|error| Error::refused("start the run", error))
    }

    /// The latest runs on a crew's task queue, the oldest first.
    pub async fn list(&self, crew: &str) -> Result<Vec<ListedRun>, Error> {
        let query = format!(
            "WorkflowType = 'crewkit' AND ExecutionStatus != 'ContinuedAsNew' AND TaskQueue = {}",
            Value::from(self.queue_of(crew))
        );
        let found = self.inner.list_workflows(query, WorkflowListOptions::builder().limit(MAX_LISTED).build());
        let mut found: Vec<_> = found.try_collect().await.map_err(|error| Error::refused("list runs", error))?;
        found.sort_by_key(|run| std::cmp::Reverse(run.start_time()));
        let mut seen = BTreeSet::new();
        found.retain(|run| seen.insert(run.id().to_owned()));
        Ok(found
            .iter()
            .rev()
            .map(|run| listed(run.id(), run.run_id(), [run.start_time(), run.close_time()], run.status(), &run.memo()))
            .collect())
    }

    pub async fn find(&self, run_id: &str) -> Result<Option<ListedRun>, Error> {
        match self.handle(run_id, None).describe(Default::default()).await {
            Ok(run) => Ok(Some(listed(
                run.id(),
                run.run_id(),
                [run.start_time(), run.close_time()],
                run.status(),
                &run.memo(),
            ))),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
            Err(error) => Err(Error::refused("find the run", error)),
        }
    }

    pub async fn cancel(&self, run_id: &str) -> Result<(), Error> {
        self.handle(run_id, None)
            .cancel(Default::default())
            .await
            .map_err(|error| Error::refused("cancel the run", error))
    }

    pub async fn snapshot(&self, run_id: &str) -> Result<Ending, Error> {
        by_a_worker(self.handle(run_id, None).query(CrewRun::snapshot, (), Default::default())).await
    }

    /// False if the question is no longer open.
    pub async fn answer(&self, run_id: &str, question: String, answer: Answer) -> Result<bool, Error> {
        by_a_worker(self.handle(run_id, None).execute_update(CrewRun::answer, (question, answer), Default::default()))
            .await
    }

    /// Waits for it.
    pub async fn ending(&self, run_id: &str) -> Result<Ending, Error> {
        let ending = match self.handle(run_id, None).get_result(Default::default()).await {
            Ok(ending) => Some(ending),
            Err(WorkflowGetResultError::Cancelled { details }) => details.deserialize().ok(),
            Err(WorkflowGetResultError::Failed(error)) => match &*error {
                IncomingError::Application(failure) => failure.details().ok().flatten(),
                _ => None,
            },
            Err(WorkflowGetResultError::Rpc(status)) => return Err(Error::Interrupted(status.message().to_owned())),
            Err(_) => None,
        };
        ending.ok_or_else(|| Error::Terminated(run_id.to_owned()))
    }

    /// What the run's latest execution was started with.
    pub async fn input(&self, run: &ListedRun) -> Result<RunInput, Error> {
        let input = match self.events(run).try_next().await? {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(start)) => start.input,
            _ => None,
        };
        let input = input.and_then(|input| input.payloads.into_iter().next()).unwrap_or_default();
        serde_json::from_slice(&input.data).map_err(|error| Error::refused("give the input of a crew's run", error))
    }

    /// Whether the latest execution got past reading the steps of the one before it, and so holds them all.
    pub async fn has_begun(&self, run: &ListedRun) -> Result<bool, Error> {
        let is_work = |event| match event {
            Attributes::ActivityTaskScheduledEventAttributes(activity) => {
                ready(activity.activity_type.is_some_and(|kind| kind.name != "recall"))
            }
            _ => ready(false),
        };
        self.events(run).try_any(is_work).await
    }

    fn events(&self, run: &ListedRun) -> impl Stream<Item = Result<Attributes, Error>> + Unpin {
        let history = self.handle(&run.run_id, Some(run.execution.clone())).fetch_history(Default::default());
        history
            .map_err(|error| Error::refused("give the run's history", error))
            .try_filter_map(|event| ready(Ok(event.attributes)))
    }

    /// In the form that [`crate::replay`] takes, which is the SDK's own and not the command line's.
    pub async fn history(&self, run_id: &str, execution: Option<String>) -> Result<Vec<u8>, Error> {
        self.handle(run_id, execution).fetch_history(Default::default()).to_json().await.map_err(Error::sdk)
    }

    pub(crate) async fn progress(
        &self,
        run_id: &str,
        execution: Option<String>,
        from: usize,
    ) -> Result<Progress, WorkflowQueryError> {
        self.handle(run_id, execution).query(CrewRun::progress, from, Default::default()).await
    }

    pub(crate) async fn checkpoint_page(
        &self,
        run_id: &str,
        execution: String,
        from: usize,
    ) -> Result<Page, WorkflowQueryError> {
        self.handle(run_id, Some(execution)).query(CrewRun::checkpoint_page, from, Default::default()).await
    }

    fn handle(&self, run_id: &str, execution: Option<String>) -> WorkflowHandle<temporalio_client::Client, CrewRun> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.inner.options().namespace.clone())
            .workflow_id(run_id.to_owned());
        WorkflowHandle::new(self.inner.clone(), info.maybe_run_id(execution).build())
    }
}

fn listed(
    run_id: &str,
    execution: &str,
    [started, closed]: [Option<SystemTime>; 2],
    status: WorkflowExecutionStatus,
    memo: &Memo,
) -> ListedRun {
    let status = match status {
        WorkflowExecutionStatus::Completed => RunStatus::Completed,
        WorkflowExecutionStatus::Failed => RunStatus::Failed,
        WorkflowExecutionStatus::Canceled => RunStatus::Cancelled,
        WorkflowExecutionStatus::Terminated | WorkflowExecutionStatus::TimedOut => RunStatus::Terminated,
        _ if memo.get("paused").ok().flatten() == Some(true) => RunStatus::Paused,
        _ => RunStatus::Running,
    };
    let crew = memo.get("crew").ok().flatten().unwrap_or_default();
    let labels = memo.get("labels").ok().flatten().unwrap_or_default();
    ListedRun { labels, run_id: run_id.to_owned(), execution: execution.to_owned(), crew, started, closed, status }
}

pub(crate) async fn by_a_worker<T, E: std::error::Error + 'static>(
    request: impl Future<Output = Result<T, E>>,
) -> Result<T, Error> {
    let outcome = tokio::time::timeout(WORKER_TIMEOUT, request)
        .await
        .map_err(|_| format!("nothing came within {WORKER_TIMEOUT:?}"));
    let outcome = outcome.and_then(|outcome| outcome.map_err(|error| error.to_string()));
    outcome.map_err(Error::NoWorker)
}
