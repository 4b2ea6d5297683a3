//! A local server's process, and every process that it starts.

mod command;
mod stderr;
mod to_end;

use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::secrets::Secrets;
use crewcore::lock;
use crewcore::plan::server;
use process_wrap::tokio::ChildWrapper;
use tokio::process::{ChildStdin, ChildStdout};

use stderr::Stderr;
pub use to_end::{Finished, run_to_end};

/// How long a server has to exit once its input ends, and again once it is told to.
const GRACE: Duration = Duration::from_secs(1);
/// The output of a dying process ends a moment before its status can be read.
const STDERR_TIMEOUT: Duration = Duration::from_millis(200);

/// Dropping it kills the whole process group at once.
pub(crate) struct Process {
    watch: Watch,
    stderr: Stderr,
}

/// A view of a process that does not keep it alive.
#[derive(Clone)]
pub(crate) struct Watch(Arc<Mutex<Group>>);

struct Group {
    leader: Box<dyn ChildWrapper>,
    status: Option<ExitStatus>,
    /// Why we killed it, if it did not end by itself.
    offence: Option<String>,
}

impl Process {
    pub fn spawn(target: &server::Process, secrets: &Secrets) -> Result<(Self, (ChildStdin, ChildStdout)), String> {
        let mut leader = command::spawn(target)?;
        let pipes = leader.stdin().take().zip(leader.stdout().take());
        let stderr = Stderr::drain(leader.stderr().take(), secrets.clone());
        let process =
            Self { watch: Watch(Arc::new(Mutex::new(Group { leader, status: None, offence: None }))), stderr };
        Ok((process, pipes.ok_or("its input and output could not be opened")?))
    }

    pub fn watch(&self) -> Watch {
        self.watch.clone()
    }

    pub fn is_running(&self) -> bool {
        self.watch.is_running()
    }

    /// How it ended, if it has.
    pub async fn ending(&self) -> Option<String> {
        self.exits_within(STDERR_TIMEOUT).await;
        self.stderr.wait_for_end(STDERR_TIMEOUT).await;
        let group = lock(&self.watch.0);
        group.offence.clone().or_else(|| group.status.map(|status| format!("it stopped ({status})")))
    }

    /// The end of its standard error, as lines to add to a message.
    pub fn last_words(&self) -> String {
        self.stderr.tail()
    }

    /// Waits for it to notice that its input has ended, then asks it to stop, then makes it.
    pub async fn stop(&self) {
        if self.exits_within(GRACE).await {
            return;
        }
        #[cfg(unix)]
        {
            const SIGTERM: i32 = 15;
            let _ = lock(&self.watch.0).leader.signal(SIGTERM);
            self.exits_within(GRACE).await;
        }
        lock(&self.watch.0).kill();
        self.exits_within(GRACE).await;
    }

    async fn exits_within(&self, limit: Duration) -> bool {
        tokio::time::timeout(limit, self.watch.exit(Duration::from_millis(1))).await.is_ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        lock(&self.watch.0).kill();
    }
}

impl Watch {
    /// Once the leader is seen to have exited, the rest of its group is killed.
    fn is_running(&self) -> bool {
        let mut group = lock(&self.0);
        if group.status.is_none()
            && let Ok(Some(status)) = group.leader.inner_mut().try_wait()
        {
            group.kill();
            group.status = Some(status);
        }
        group.status.is_none()
    }

    /// Polls, because waiting would borrow the child, which a drop must be able to kill at any moment.
    pub async fn exit(&self, interval: Duration) {
        while self.is_running() {
            tokio::time::sleep(interval).await;
        }
    }

    fn status(&self) -> Option<ExitStatus> {
        lock(&self.0).status
    }

    pub fn kill_for(&self, offence: String) {
        let mut group = lock(&self.0);
        group.offence = Some(offence);
        group.kill();
    }
}

impl Group {
    fn kill(&mut self) {
        // After that, the group's number may come to mean another.
        if self.status.is_none() {
            let _ = self.leader.start_kill();
        }
    }
}
