//! A chat's session, as a workflow that only holds one value and its version.

use serde_json::Value;
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::{WorkflowExecutionInfo, WorkflowHandle, WorkflowStartOptions};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ContinueAsNewOptions, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::client::by_a_worker;
use crate::{Client, Error, RunStatus};

/// Each change is in the history whole, and may be a megabyte.
const CHANGES_IN_A_HISTORY: u64 = 20;

#[workflow]
pub struct ChatSession {
    version: u64,
    value: Value,
}

#[workflow_methods]
impl ChatSession {
    #[init]
    fn new(_ctx: &WorkflowContextView, start: (u64, Value)) -> Self {
        Self { version: start.0, value: start.1 }
    }

    #[run(name = "crewkit-session")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let full = ctx.state(|session| (session.version / CHANGES_IN_A_HISTORY + 1) * CHANGES_IN_A_HISTORY);
        ctx.wait_condition(move |session| session.version >= full).await?;
        let start = ctx.state(|session| (session.version, session.value.clone()));
        match ctx.continue_as_new(start, ContinueAsNewOptions::default())? {}
    }

    #[query]
    pub fn read(&self, _ctx: &WorkflowContextView) -> (u64, Value) {
        (self.version, self.value.clone())
    }

    /// False unless it has this version.
    #[update]
    pub fn replace(&mut self, _ctx: &mut SyncWorkflowContext<Self>, change: (u64, Value)) -> bool {
        let is_current = change.0 == self.version;
        if is_current {
            (self.version, self.value) = (self.version + 1, change.1);
        }
        is_current
    }
}

impl Client {
    fn session_handle(&self, id: &str) -> WorkflowHandle<temporalio_client::Client, ChatSession> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.inner.options().namespace.clone())
            .workflow_id(id.to_owned());
        WorkflowHandle::new(self.inner.clone(), info.build())
    }

    pub async fn session(&self, id: &str) -> Result<Option<(u64, Value)>, Error> {
        if self.find(id).await?.is_none_or(|session| session.status != RunStatus::Running) {
            return Ok(None);
        }
        by_a_worker(self.session_handle(id).query(ChatSession::read, (), Default::default())).await.map(Some)
    }

    /// False unless the session has this version, which is 0 for one that does not exist.
    pub async fn replace_session(&self, crew: &str, id: &str, version: u64, value: Value) -> Result<bool, Error> {
        if version > 0 {
            return by_a_worker(self.session_handle(id).execute_update(
                ChatSession::replace,
                (version, value),
                Default::default(),
            ))
            .await;
        }
        let options = WorkflowStartOptions::new(self.queue_of(crew), id.to_owned()).build();
        match self.inner.start_workflow(ChatSession::run, (1, value), options).await {
            Ok(_) => Ok(true),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(false),
            Err(error) => Err(Error::refused("start the session", error)),
        }
    }

    pub async fn end_session(&self, id: &str) -> Result<(), Error> {
        self.session_handle(id)
            .terminate(Default::default())
            .await
            .map_err(|error| Error::refused("end the session", error))
    }
}
