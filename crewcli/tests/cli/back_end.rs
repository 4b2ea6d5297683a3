//! The journal, as the scenarios use it.

use crewkit::{Crew, CrewBuilder, Kickoff, Run, SqliteJournal, Status};
use crewtest::Project;

pub struct BackEnd(Project);

impl BackEnd {
    pub fn new() -> Self {
        Self(Project::empty())
    }

    pub async fn start(&mut self, crew: CrewBuilder) -> Crew {
        crew.journal(SqliteJournal::new(self.0.path())).build().unwrap()
    }

    pub fn place(&self, kickoff: Kickoff) -> Kickoff {
        kickoff
    }

    pub async fn get(&self, crew: &Crew, run_id: &str) -> Run {
        crew.runs().unwrap().get(run_id).await.unwrap()
    }

    /// Dropping its kickoff has killed the run, which writes nothing more. This waits until it is no longer claimed.
    pub async fn kill(&self, crew: &Crew, run_id: Option<String>) -> String {
        let run_id = run_id.unwrap();
        while self.get(crew, &run_id).await.summary.status == Status::Running {
            tokio::task::yield_now().await;
        }
        run_id
    }
}
