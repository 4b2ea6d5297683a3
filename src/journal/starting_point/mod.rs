//! What a kickoff starts from: nothing, a run in the journal, or a recording.

mod changes;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crewcore::base::panics::catch_panic;
use crewcore::base::problem::{Place, Problem, with_flag_fix};
use crewcore::base::secrets::{Secrets, unrestored};
use crewcore::plan::Plan;
use crewcore::step::{Answer, QueuedAnswer, Record};
use crewcore::values::reading::Reading;
use crewcore::values::trial::Trial;
use futures::FutureExt;
use futures::future::ready;

use super::entry::{Entry, Fingerprints, LINE, Start, StepEntry, VERSION};
use super::recording_file::{self, Recording};
use super::write_queue::{Claim, Durability, Writer};
use super::{History, Recorder, Resume, new_nonce, unusable};
use crate::crew::Definition;
use crate::{CrewOutput, Error, Inputs, Journal, Labels, Question, Result, Status};

#[derive(Debug, Clone)]
pub(crate) enum Origin {
    /// A run that is to have this id.
    New(String),
    Journal(Resume),
    /// A run of a batch, which may not have begun, and for which the decision may not be meant.
    Batch(Resume),
    /// A job, which may not have begun, with the answers that it was given while it waited.
    #[cfg_attr(not(feature = "serve"), allow(dead_code))]
    Job {
        run_id: String,
        answers: Vec<QueuedAnswer>,
    },
    Recording {
        path: PathBuf,
        run_id: String,
    },
}

impl Origin {
    pub fn run_id(&self) -> &str {
        match self {
            Self::New(run_id) | Self::Job { run_id, .. } | Self::Recording { run_id, .. } => run_id,
            Self::Journal(resume) | Self::Batch(resume) => &resume.run_id,
        }
    }
}

#[derive(Default)]
pub(crate) struct StartingPoint {
    pub run_id: String,
    pub past: History,
    pub is_replay: bool,
    /// `None` for a real run.
    pub trial: Option<Trial>,
    /// Whether it is a run of a batch that failed, and whose row has been corrected since.
    has_new_inputs: bool,
    /// Whether it is a run of a batch that failed. It does again whatever has changed, since it cannot be forked.
    may_redo: bool,
    /// What this attempt forgets of such a run.
    forgotten: Vec<Entry>,
    pub redone: Vec<String>,
    claim: Option<Claim>,
    /// The entries that `past` was made of.
    lines: Vec<String>,
    is_resumed: bool,
    is_fork: bool,
    answers: Vec<(Question, Answer)>,
}

/// What is written at the start of an attempt.
pub(crate) struct NewAttempt<'a> {
    pub crew: &'a Definition,
    pub plan: &'a Plan,
    pub secrets: &'a Secrets,
    pub labels: &'a Labels,
    pub options: &'a Inputs,
    pub record: Option<&'a Path>,
}

impl StartingPoint {
    pub async fn find(origin: &Origin, crew: &Definition, labels: &Labels) -> Result<Self> {
        let (resume, is_in_a_batch) = match origin {
            Origin::New(run_id) => return Ok(Self::new(run_id, crew)),
            Origin::Recording { path, run_id } => {
                let past = recording_file::read(path)?;
                return Ok(Self { run_id: run_id.clone(), past, is_replay: true, ..Self::default() });
            }
            Origin::Job { run_id, answers } => {
                let mut start = Self::read(&Resume::new(run_id), crew, labels).await?;
                let open = start.past.open_questions(false);
                let decisions = &start.past.log.state.decisions;
                start.answers = answers.iter().filter_map(|answer| answer.unless_given(&open, decisions)).collect();
                return Ok(start);
            }
            Origin::Journal(resume) => (resume, false),
            Origin::Batch(resume) => (resume, true),
        };
        let mut start = Self::read(resume, crew, labels).await?;
        if !start.is_resumed && !is_in_a_batch {
            return Err(Error::UnknownRun { run_id: resume.run_id.clone() });
        }
        let status = start.past.output().map(|output| output.status);
        start.may_redo = is_in_a_batch && status == Some(Status::Failed);
        match &resume.from_task {
            Some(task) if !is_in_a_batch => start = start.fork(task, crew)?,
            Some(task) if start.is_resumed && status != Some(Status::Completed) => start.redo(task, crew)?,
            _ => {}
        }
        start.answers = match answers(resume, &start.past) {
            Err(_) if is_in_a_batch => Vec::new(),
            answers => answers?,
        };
        Ok(start)
    }

    fn new(run_id: &str, crew: &Definition) -> Self {
        let claim = crew.journal().map(|journal| claim(journal, run_id));
        Self { run_id: run_id.to_owned(), claim, ..Self::default() }
    }

    async fn read(resume: &Resume, crew: &Definition, labels: &Labels) -> Result<Self> {
        let run_id = &resume.run_id;
        let no_journal = || Place::default().error("the crew has no journal to resume from", "give it `.journal(…)`");
        let journal = crew.journal().ok_or_else(no_journal)?;
        let mut log = match claim(journal, run_id).await {
            Ok(log) => log,
            Err(reason) => return Err(repeated_answer(resume, journal, labels).await.unwrap_or(unusable(reason))),
        };
        let lines = catch_panic(log.read()).await.map_err(unusable)?.map_err(unusable)?;
        let past = History::of_run(run_id, &lines)?;
        let is_resumed = !lines.is_empty();
        if is_resumed {
            check_labels(run_id, &past.start.labels, labels)?;
        }
        Ok(Self {
            run_id: run_id.clone(),
            past,
            is_resumed,
            lines,
            claim: Some(ready(Ok(log)).boxed()),
            ..Self::default()
        })
    }

    /// Takes what the kickoff says of this attempt, beside what the run began with.
    pub fn take_settings(&mut self, trial: &Trial, options: &Inputs) -> Result<(), Problem> {
        self.has_new_inputs = self.may_redo && self.past.start.options.get(LINE) != options.get(LINE);
        self.trial = match self.past.start.trial.clone() {
            Some(mut earlier) => {
                earlier.is_dry |= trial.is_dry;
                earlier.stubs.extend(trial.stubs.clone());
                Some(earlier)
            }
            None if trial.is_real() => None,
            None if self.is_resumed && !self.is_fork => {
                let fault = "the run is a real one, so it cannot go on as a dry run";
                let problem = Place::default().error(fault, "fork it, with `Resume::from_task`");
                return Err(with_flag_fix(
                    problem,
                    "add --from TASK, which starts a new run and leaves this one alone",
                ));
            }
            None => Some(trial.clone()),
        };
        Ok(())
    }

    /// Whether its inputs are new, and so have yet to pass the hooks.
    pub fn takes_new_inputs(&self) -> bool {
        !self.has_past() || self.has_new_inputs
    }

    pub fn has_past(&self) -> bool {
        self.is_replay || self.is_resumed
    }

    pub fn ignores_knowledge(&self) -> bool {
        self.has_past() && !self.past.start.reads_knowledge
    }

    pub fn ignores_a2a(&self) -> bool {
        self.has_past() && !self.past.start.reads_a2a
    }

    pub fn fills_plain_names_only(&self) -> bool {
        self.has_past() && !self.past.start.fills_any_name
    }

    /// Whether the inputs that come with this attempt are only those that the first one had, before any hook.
    pub fn has_its_inputs(&self, origin: &Origin) -> bool {
        !self.takes_new_inputs() && matches!(origin, Origin::Job { .. } | Origin::Batch(_))
    }

    /// The output of a run that has nothing left to do.
    pub fn completed(&self) -> Option<CrewOutput> {
        self.past.output().filter(|output| output.status == Status::Completed && !self.is_replay)
    }

    /// The inputs that it began with.
    pub fn inputs(&self, secrets: &Secrets) -> Inputs {
        let kept = if self.has_new_inputs { Inputs::new() } else { self.past.start.inputs.clone() };
        self.unmasks(secrets).scrub_inputs(kept)
    }

    /// What turns the stand-ins of this run's journal back into secrets.
    pub fn unmasks(&self, secrets: &Secrets) -> Secrets {
        if self.is_resumed { secrets.unmasks(&self.past.start.nonce) } else { Secrets::default() }
    }

    pub fn warning(&self, crew: &Definition) -> Option<Problem> {
        crew_name_warning(&self.past.start.crew, crew.spec.name()).filter(|_| self.is_resumed)
    }

    /// Without the code that it began with, a run would go on with fewer tools and guardrails.
    pub fn lacks_its_code(&self, crew: &Definition) -> Option<Problem> {
        let fault = "the run was begun with the project's own Python code, which is not running now";
        (self.past.start.reading == Reading::Bridged && crew.spec.reading != Reading::Bridged)
            .then(|| Place::default().error(fault, "set CREW_PYTHON, as it was set then"))
    }

    /// Starts to write, unless the crew is no longer the one that began the run. `None` if nothing is kept or read.
    pub fn begin(&mut self, attempt: NewAttempt<'_>) -> Result<Option<Recorder>> {
        if self.claim.is_none() && attempt.record.is_none() && !self.is_replay {
            return Ok(None);
        }
        let nonce = if self.has_past() { self.past.start.nonce.clone() } else { new_nonce() };
        let masks = attempt.secrets.marked(&nonce);
        let recording = attempt.record.map(|path| Recording::new(path, &nonce)).transpose()?;
        let tasks = self.checked_fingerprints(&attempt)?;
        let start = Entry::Start(self.start_of(&attempt, tasks, nonce, &masks)?);
        let writer = self.claim.take().map(Writer::start);

        // A fork is listed by its own start, and a recording of a resumed run must be whole.
        let carried = std::mem::take(&mut self.lines);
        if let Some(recording) = &recording {
            carried.iter().filter_map(|line| Entry::parse(line).ok()).for_each(|entry| recording.add(&entry));
        }
        if let Some(writer) = writer.as_ref().filter(|_| self.is_fork) {
            for line in [start.to_line()].into_iter().chain(carried) {
                drop(writer.write(line, Durability::Written, false));
            }
        }
        let mut recorder = Recorder::new(writer, recording, masks, &self.past);
        self.forgotten.iter().for_each(|entry| drop(recorder.write(entry, Durability::Written)));
        if !self.is_replay {
            recorder.start(&start);
            self.past.absorb(start);
            self.write_answers(&recorder);
        }
        Ok(Some(recorder))
    }

    fn start_of(&self, attempt: &NewAttempt<'_>, tasks: Fingerprints, nonce: String, masks: &Secrets) -> Result<Start> {
        let NewAttempt { crew, plan, labels, options, .. } = *attempt;
        if let Some(fault) = unrestored(&plan.inputs.clone().into(), &nonce).filter(|_| self.is_resumed) {
            return Err(unusable(fault));
        }
        Ok(Start {
            version: VERSION,
            crew: crew.spec.name().to_owned(),
            time: Some(jiff::Timestamp::now()),
            windows: plan.context_windows(),
            reading: crew.spec.reading,
            reads_knowledge: cfg!(feature = "knowledge") && !self.ignores_knowledge(),
            reads_a2a: !self.ignores_a2a(),
            fills_any_name: !self.fills_plain_names_only(),
            trial: self.trial.clone().map(|trial| Trial { stubs: masks.scrub_inputs(trial.stubs), ..trial }),
            until: plan.until.clone(),
            options: self.past.start.options.clone().into_iter().chain(options.clone()).chain(crew.options()).collect(),
            labels: labels.clone(),
            nonce,
            inputs: masks.scrub_inputs(plan.inputs.clone()),
            tasks,
        })
    }

    fn write_answers(&mut self, recorder: &Recorder) {
        for (question, answer) in std::mem::take(&mut self.answers) {
            let path = question.id.as_str().into();
            let consequence = match answer.outcome {
                Some(outcome) => {
                    let now = self.past.duration().as_millis() as u64;
                    let record = Record::of_answer(&question, recorder.masked(outcome));
                    Entry::Step(StepEntry::new(path, Record { span: Some((now, now)), ..record }))
                }
                None => Entry::Released(path),
            };
            for entry in answer.decision.map(Entry::Decided).into_iter().chain([consequence]) {
                drop(recorder.write(&entry, Durability::Written));
                self.past.absorb(entry);
            }
        }
    }
}

fn answers(resume: &Resume, past: &History) -> Result<Vec<(Question, Answer)>> {
    if !resume.has_decision() {
        return Ok(Vec::new());
    }
    let open = past.open_questions(false).into_iter().map(|question| past.with_parameters(question));
    resume.answers(open.collect(), &past.answered_questions())
}

/// The error for a decision that is given twice, while the run that the first one resumed is still going.
async fn repeated_answer(resume: &Resume, journal: &Arc<dyn Journal>, labels: &Labels) -> Option<Error> {
    let lines = catch_panic(journal.read_run(&resume.run_id)).await.ok()?.ok()?;
    let past = History::of_run(&resume.run_id, &lines).ok().filter(|past| past.start.labels == *labels)?;
    let error = resume.answers(past.open_questions(true), &past.answered_questions()).err()?;
    matches!(error, Error::AlreadyAnswered { .. }).then_some(error)
}

/// A run must not go on with another tenant's state. The message shows no value of the run's own.
pub(crate) fn check_labels(run_id: &str, of_run: &Labels, of_resume: &Labels) -> Result<()> {
    match of_run.keys().chain(of_resume.keys()).find(|name| of_run.get(*name) != of_resume.get(*name)) {
        Some(label) => Err(Error::LabelsDiffer { run_id: run_id.to_owned(), label: label.clone() }),
        None => Ok(()),
    }
}

fn crew_name_warning(began: &str, resumes: &str) -> Option<Problem> {
    let fault = || format!("the run was begun by the crew `{began}`, and goes on with the crew `{resumes}`");
    (began != resumes).then(|| Place::default().warning(fault(), "label runs, to have such a resume refused"))
}

fn claim(journal: &Arc<dyn Journal>, run_id: &str) -> Claim {
    let journal = journal.clone();
    let run_id = run_id.to_owned();
    async move { catch_panic(journal.claim(&run_id)).await?.map_err(|error| error.to_string()) }.boxed()
}
