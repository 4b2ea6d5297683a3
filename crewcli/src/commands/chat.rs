//! `crew chat`. Each line is a turn of a session, and each turn a job.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::lock;
use crewcore::values::reading::Reading;
use crewkit::internal::runs::with_options;
use crewkit::internal::service;
use crewkit::{Crew, Inputs, Kickoff};
use crewserve::{Job, JobStatus, Jobs, Order, Reason, Refusal};
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use super::run::{attended, build};
use crate::arguments::Chat;
use crate::exit::{Exit, Outcome, Stop};
use crate::interrupt;
use crate::screen::{self, Progress, Terminal};

/// How much of a session that goes on is shown again.
const MESSAGES_SHOWN: usize = 6;

pub async fn chat(arguments: Chat) -> Outcome {
    let (dir, options) = (&arguments.crew.project.dir, arguments.crew.options());
    let crew = attended(build(dir, &options, Reading::Bridged, arguments.crew.journal())).build()?;
    let inputs = arguments.inputs.read_for(&crew)?;
    let (shown, is_quiet) = (crew.clone(), arguments.quiet);
    let prepare = move |kickoff| followed(with_options(kickoff, options.clone()), &shown, is_quiet);
    let service = service::builder(&crew, None).edit_kickoff(prepare).build().await?;
    let jobs = service::jobs(&service);
    let session = match &arguments.session {
        Some(id) => id.clone(),
        None => jobs.new_session().await?,
    };
    let talk =
        Talk { jobs, session: &session, dir_flag: screen::dir_flag(dir), is_attended: std::io::stdin().is_terminal() };
    let outcome = interrupt::or(talk.to_its_end(inputs)).await;
    jobs.cancel_all().await;
    service.shutdown().await;
    if !arguments.crew.no_journal && !matches!(outcome, Err(Stop::Other(Exit::Usage, _))) {
        let dir = if talk.dir_flag.is_empty() {
            String::new()
        } else {
            format!(" {}", screen::shell_word(&dir.display().to_string()))
        };
        screen::note(format!("To go on: `crew chat{dir}{}`", screen::flag("session", &session)));
    }
    outcome
}

/// A turn is shown, and its questions are asked, as those of `crew run` are.
fn followed(kickoff: Kickoff, crew: &Crew, is_quiet: bool) -> Kickoff {
    let progress = Arc::new(Mutex::new(Progress::new(crew, is_quiet, false)));
    let kickoff = Terminal::attended(Some(progress.clone())).into_iter().fold(kickoff, Kickoff::person);
    kickoff.on_event(move |event| lock(&progress).show(event))
}

struct Talk<'a> {
    jobs: &'a Jobs,
    session: &'a str,
    dir_flag: String,
    is_attended: bool,
}

impl Talk<'_> {
    async fn to_its_end(&self, inputs: Inputs) -> Outcome {
        let session = match self.jobs.session(self.session).await {
            Err(refusal) if refusal.reason == Reason::NotFound => Default::default(),
            session => session?,
        };
        if session.messages.is_empty() {
            self.jobs.profile.message_input(&inputs)?;
        }
        let config = Config::builder().auto_add_history(true).behavior(if self.is_attended {
            Behavior::PreferTerm
        } else {
            Behavior::Stdio
        });
        let mut editor = DefaultEditor::with_config(config.build()).map_err(unreadable)?;
        for message in session.messages.iter().filter(|message| message.role == "user") {
            editor.add_history_entry(&message.content).map_err(unreadable)?;
        }
        if self.is_attended {
            screen::note(screen::defused(&format!(
                "Chatting with `{}`. Ctrl-D ends the chat.",
                self.jobs.profile.name
            )));
            for message in &session.messages[session.messages.len().saturating_sub(MESSAGES_SHOWN)..] {
                screen::note(screen::defused(&format!(
                    "{}{}",
                    if message.role == "user" { "> " } else { "" },
                    message.content
                )));
            }
        }
        if let Some(open) = session.open_turn() {
            // It may have lost its process. If it waits for a person instead, that is said next.
            let _ = self.jobs.resume(open).await;
            if let Some(exit) = self.show(&self.jobs.wait(open, Duration::MAX).await?)? {
                return Ok(exit);
            }
        }
        loop {
            let prompt = if self.is_attended { "> " } else { "" };
            let line;
            (line, editor) =
                tokio::task::spawn_blocking(move || (editor.readline(prompt), editor)).await.map_err(unreadable)?;
            let message = match line {
                Ok(line) => line.trim_start_matches('\u{FEFF}').trim().to_owned(),
                Err(ReadlineError::Eof) => return Ok(Exit::Done),
                Err(ReadlineError::Interrupted) => return Ok(Exit::Interrupted),
                Err(error) => return Err(unreadable(error)),
            };
            if message.is_empty() {
                continue;
            }
            let (session, inputs) = (Some(self.session.to_owned()), inputs.clone());
            let (job, _) =
                self.jobs.start(Order { session, inputs, message: Some(message), ..Order::default() }).await?;
            if let Some(exit) = self.show(&self.jobs.wait(&job.id, Duration::MAX).await?)? {
                return Ok(exit);
            }
        }
    }

    /// Shows how a turn ended, and says whether the chat ends with it.
    fn show(&self, job: &Job) -> Result<Option<Exit>, Stop> {
        if job.status == JobStatus::Completed {
            screen::print(&job.output.raw)?;
            let has_ended = job.output.state.as_ref().is_some_and(|state| state.get("ended") == Some(&true.into()));
            return Ok(has_ended.then_some(Exit::Done));
        }
        let exit = if job.status == JobStatus::Paused { Exit::Paused } else { Exit::Failed };
        screen::fail(exit, job.output.error.clone().unwrap_or_else(|| job.trouble()));
        if exit == Exit::Paused {
            screen::note(screen::how_to_resume(&job.id, &self.dir_flag, job.output.questions.first()));
        }
        // A person can say it again. A script's next line would rest on a turn that did not happen.
        Ok(Some(exit).filter(|exit| *exit == Exit::Paused || !self.is_attended))
    }
}

fn unreadable(error: impl std::fmt::Display) -> Stop {
    Stop::Other(Exit::Failed, format!("cannot read the next message: {error}"))
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Other(if refusal.reason == Reason::Invalid { Exit::Usage } else { Exit::Failed }, refusal.message)
    }
}
