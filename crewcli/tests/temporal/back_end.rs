//! A real Temporal server with one worker, as the scenarios use it.

use crewkit::{Crew, CrewBuilder, Kickoff, Run, RunFilter, Status, Temporal};
use crewtest::TemporalServer;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

pub struct BackEnd {
    worker: Option<Worker>,
    server: TemporalServer,
}

struct Worker {
    temporal: Temporal,
    stop: oneshot::Sender<()>,
    working: JoinHandle<crewkit::Result<()>>,
}

impl BackEnd {
    pub fn new() -> Self {
        Self { worker: None, server: TemporalServer::start(&[]) }
    }

    /// Its worker takes the place of the one before.
    pub async fn start(&mut self, crew: CrewBuilder) -> Crew {
        if let Some(Worker { stop, working, .. }) = self.worker.take() {
            drop(stop);
            working.await.unwrap().unwrap();
        }
        let crew = crew.build().unwrap();
        let temporal = Temporal::builder().address(&self.server.address).connect().await.unwrap();
        let (stop, stopped) = oneshot::channel();
        let (client, served) = (temporal.clone(), crew.clone());
        let working = tokio::spawn(async move { client.work(&served, stopped).await });
        self.worker = Some(Worker { temporal, stop, working });
        crew
    }

    fn temporal(&self) -> &Temporal {
        &self.worker.as_ref().unwrap().temporal
    }

    pub fn place(&self, kickoff: Kickoff) -> Kickoff {
        kickoff.on_temporal(self.temporal())
    }

    pub async fn get(&self, _: &Crew, run_id: &str) -> Run {
        self.temporal().get(run_id).await.unwrap()
    }

    /// Terminates the run, which gets no chance to clean up. If it has sent no event yet, it is looked for.
    pub async fn kill(&self, crew: &Crew, mut run_id: Option<String>) -> String {
        while run_id.is_none() {
            // The list lags, so a run that it calls running may have ended.
            for listed in self.temporal().list(crew, RunFilter::new().limit(1)).await.unwrap() {
                let is_running = self.get(crew, &listed.run_id).await.summary.status == Status::Running;
                run_id = is_running.then_some(listed.run_id);
            }
        }
        let run_id = run_id.unwrap();
        self.server.cli(&["workflow", "terminate", "--workflow-id", &run_id]).exits(0);
        run_id
    }
}
