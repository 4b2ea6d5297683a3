//! Jobs and sessions on Temporal. The server keeps nothing of them, so there may be any number of servers.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use crewcore::base::problem::fail_on_errors;
use crewcore::base::secrets::Secrets;
use crewcore::base::text::digest;
use crewcore::step::QueuedAnswer;
use crewserve::http::Tracer;
use crewserve::{Backend, Feed, Filter, Job, JobStatus, Listing, Notice, Profile, Reason, Refusal, Result, Ticket};
use crewtemporal::{Client, EventReader, ListedRun, RunStatus};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::builder::refusal;
use super::runner::Kickoffs;
use crate::journal::{History, Origin};
use crate::temporal::{JOB_OPTION, summary, unsupported};
use crate::{CrewOutput, Inputs, Kickoff, Run, Temporal};

/// How long a run that is under way has to say how far it is. It cannot while no worker has it.
const PATIENCE: Duration = Duration::from_secs(2);
const CANCELLATION_TIMEOUT: Duration = Duration::from_secs(30);
const READ_AT_ONCE: usize = 8;

#[derive(Clone)]
pub(super) struct OnTemporal {
    temporal: Temporal,
    kickoffs: Kickoffs,
    secrets: Secrets,
    scope: String,
}

impl OnTemporal {
    pub fn new(temporal: &Temporal, kickoffs: &Kickoffs, profile: &Profile) -> crate::Result<Self> {
        let mut problems = Vec::new();
        drop(
            kickoffs
                .prepare(kickoffs.crew.kickoff(()))
                .with(|settings| problems = unsupported(settings, &Inputs::new())),
        );
        fail_on_errors(problems)?;
        let (secrets, scope) = (profile.secrets.clone(), digest(&profile.scope));
        Ok(Self { temporal: temporal.clone(), kickoffs: kickoffs.clone(), secrets, scope })
    }

    /// A run's steps are not read from Temporal, so its page has only how it stands.
    pub fn tracer(self) -> Tracer {
        Arc::new(move |id| {
            let temporal = self.temporal.clone();
            async move { temporal.get(&id).await.and_then(|run| crate::runs::trace::page(&run, &History::default())) }
                .map(|page| page.map_err(refusal))
                .boxed()
        })
    }

    fn client(&self) -> &Client {
        &self.temporal.0
    }

    fn is_ours(&self, run: &ListedRun) -> bool {
        run.crew == self.kickoffs.crew.name() && run.labels == self.kickoffs.labels
    }

    async fn find(&self, id: &str) -> Result<ListedRun> {
        let run = self.client().find(id).await.map_err(Refusal::unavailable)?;
        run.filter(|run| self.is_ours(run)).ok_or_else(|| Refusal::unknown("run", id))
    }

    async fn job(&self, run: ListedRun) -> Result<Job> {
        let input = self.client().input(&run).await.map_err(Refusal::unavailable)?;
        let output = match run.status {
            RunStatus::Running => {
                tokio::time::timeout(PATIENCE, self.temporal.output_of(&run)).await.ok().and_then(Result::ok)
            }
            _ => Some(self.temporal.output_of(&run).await.map_err(refusal)?),
        };
        let is_unheard_of = output.is_none();
        let time = |time: Option<_>| time.and_then(|time| jiff::Timestamp::try_from(time).ok());
        let (started, closed) = (time(run.started).unwrap_or_default(), time(run.closed));
        let Run { summary, inputs, output, .. } =
            Run::new(summary(run), input.inputs, output.unwrap_or_else(CrewOutput::default));
        let status = match JobStatus::from(summary.status) {
            JobStatus::Running if is_unheard_of => JobStatus::Queued,
            JobStatus::Paused if output.questions.is_empty() => JobStatus::Running,
            status => status,
        };
        let ticket = input.job.and_then(|ticket| serde_json::from_value(ticket).ok());
        let ticket = ticket.unwrap_or(Ticket { created_at: started, ..Ticket::default() });
        Ok(Job { id: summary.run_id, status, ticket, inputs, output, updated_at: closed.unwrap_or(started) })
    }

    fn session_id(&self, id: &str) -> String {
        format!("crewkit-session-{}-{id}", self.scope)
    }
}

#[async_trait]
impl Backend for OnTemporal {
    async fn start(&self, id: &str, ticket: &Ticket, inputs: Inputs) -> Result<bool> {
        let kickoff = self.kickoffs.prepare(Kickoff::new(self.kickoffs.crew.clone(), Ok(inputs))).with(|settings| {
            settings.origin = Origin::New(id.to_owned());
            settings.options.insert(JOB_OPTION.to_owned(), json!(ticket));
        });
        match self.temporal.start(kickoff).await {
            Ok(_) => Ok(true),
            Err(_) if self.find(id).await.is_ok() => Ok(false),
            Err(error) if error.to_string().contains("in one payload") => {
                Err(Reason::TooLarge.because(error.to_string()))
            }
            Err(error) => Err(refusal(error)),
        }
    }

    async fn get(&self, id: &str) -> Result<Job> {
        self.job(self.find(id).await?).await
    }

    async fn list(&self, filter: &Filter) -> Result<Listing> {
        let mut runs = self.client().list(self.kickoffs.crew.name()).await.map_err(Refusal::unavailable)?;
        runs.reverse();
        let position = |id: &String| runs.iter().position(|run| run.run_id == *id).map(|position| position + 1);
        let first = filter.before.as_ref().map_or(Some(0), position);
        let first = first.ok_or_else(|| Reason::Invalid.because("the cursor names no run"))?;
        let mut found = Vec::new();
        for (position, run) in runs.into_iter().enumerate().filter(|(_, run)| self.is_ours(run)) {
            let has_status = filter.status.is_none_or(|status| status == summary(run.clone()).status.into());
            let is_in_session = has_status
                && match &filter.session {
                    Some(session) => {
                        let input = self.client().input(&run).await.map_err(Refusal::unavailable)?;
                        input.job.is_some_and(|ticket| ticket["session"] == *session)
                    }
                    None => true,
                };
            found.extend(is_in_session.then_some((position, run)));
        }
        let total = found.len();
        let mut page = Vec::from_iter(found.into_iter().filter(|(position, _)| *position >= first).map(|(_, run)| run));
        let has_more = page.len() > filter.limit;
        page.truncate(filter.limit);
        let next = page.last().filter(|_| has_more).map(|last| last.run_id.clone());
        let jobs = stream::iter(page).map(|run| self.job(run)).buffered(READ_AT_ONCE).try_collect().await?;
        Ok(Listing { jobs, next, total })
    }

    async fn position(&self, id: &str) -> Result<(JobStatus, u64)> {
        let run = self.find(id).await?;
        let status = JobStatus::from(summary(run.clone()).status);
        let position = self.client().last_event(&run);
        let (is_paused, last) = match status {
            JobStatus::Running => {
                tokio::time::timeout(PATIENCE, position).await.ok().and_then(Result::ok).unwrap_or_default()
            }
            _ => position.await.map_err(Refusal::unavailable)?,
        };
        Ok((
            if status.has_ended() {
                status
            } else if is_paused {
                JobStatus::Paused
            } else {
                JobStatus::Running
            },
            last,
        ))
    }

    fn follow(&self, id: &str, after: u64) -> Feed {
        let reader = EventReader::new(self.client().clone(), id);
        let pages = stream::unfold((reader, true), async |(mut reader, is_first)| {
            let news = reader.news().await?;
            Some((stream::iter(news).map(move |(number, event)| (number, event, is_first)), (reader, false)))
        });
        // Temporal keeps all of them, but one that is only live is for those who were listening.
        let notices = pages.flatten().filter_map(move |(number, event, is_past)| {
            let is_only_live = Notice::is_only_live(&event);
            let notice = Notice { number: (!is_only_live).then_some(number), event: Arc::new(event) };
            std::future::ready((number > after && !(is_only_live && is_past)).then_some(notice))
        });
        notices.boxed()
    }

    async fn answer(&self, id: &str, answers: Vec<QueuedAnswer>) -> Result<bool> {
        let nonce = self.client().input(&self.find(id).await?).await.map_err(Refusal::unavailable)?.nonce;
        let masks = self.secrets.marked(&nonce);
        for QueuedAnswer { question_id, mut answer, .. } in answers {
            answer.outcome.iter_mut().for_each(|outcome| masks.scrub_json(outcome));
            match self.client().answer(id, question_id, answer).await {
                Ok(true) => {}
                Err(error) if !self.get(id).await?.status.has_ended() => return Err(Refusal::unavailable(error)),
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        self.client().cancel(id).await.map_err(Refusal::unavailable)?;
        let _ = tokio::time::timeout(CANCELLATION_TIMEOUT, self.client().ending(id)).await;
        Ok(())
    }

    async fn resume(&self, id: &str) -> Result<()> {
        self.temporal.start(self.kickoffs.prepare(self.kickoffs.crew.resume(id))).await.map(drop).map_err(refusal)
    }

    fn in_hand(&self) -> Vec<String> {
        Vec::new()
    }

    async fn stop(&self) {}

    async fn load_session(&self, id: &str) -> Result<Option<(u64, Value)>> {
        self.client().session(&self.session_id(id)).await.map_err(Refusal::unavailable)
    }

    async fn replace_session(&self, id: &str, version: u64, session: Value) -> Result<bool> {
        let (id, crew) = (self.session_id(id), self.kickoffs.crew.name());
        self.client().replace_session(crew, &id, version, session).await.map_err(Refusal::unavailable)
    }

    async fn delete_session(&self, id: &str) -> Result<()> {
        self.client().end_session(&self.session_id(id)).await.map_err(Refusal::unavailable)
    }
}
