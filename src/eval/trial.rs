//! One run of one case, and its marks.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use async_trait::async_trait;
use crewcore::base::problem::{Located, Place};
use crewcore::base::text::head;
use crewcore::plan::expand::Expander;
use crewcore::spec::CommandCheck;
use crewcore::values::trial::Trial as Isolation;
use crewcore::values::verdict::Verdict;
use creweval::Finished;
use creweval::check::Check;
use creweval::report::{Outcome, TrialResult};
use creweval::suite::Case;

use super::judge;
use super::plan::{Contender, EvalPlan};
use crate::live::run_command;
use crate::{CrewOutput, Error, Event, Failure, Kickoff, Person, Question, QuestionKind, Review, RunContext, Usage};

const MAX_ANSWER_CHARS: usize = 2000;
const MAX_REASON_CHARS: usize = 1000;

pub(super) struct Trial<'a> {
    pub plan: &'a EvalPlan,
    pub case: &'a Case,
    pub model: &'a Contender,
    /// Makes a kickoff part of the evaluation. It is told what ends the id: nothing for the trial's own run.
    pub enlist: &'a (dyn Fn(Kickoff, &str) -> Kickoff + Sync),
}

/// Why a trial does not pass.
#[derive(Default)]
struct Marks {
    misses: Vec<String>,
    errors: Vec<String>,
    judge_usage: Usage,
}

impl Trial<'_> {
    pub async fn run(&self) -> TrialResult {
        let began = Instant::now();
        let ended = (self.enlist)(self.kickoff(), "").await;
        let mut result = TrialResult::default();
        result.seconds = began.elapsed().as_secs_f64();
        let (output, marks) = match ended {
            Ok(output) => {
                let marks = self.mark(&output).await;
                (output, marks)
            }
            Err(error) => (error.to_output(), self.mark_stopped(&error).await),
        };
        result.outcome = match (marks.misses.is_empty(), marks.errors.is_empty()) {
            (true, true) => Outcome::Passed,
            (true, false) => Outcome::Error,
            (false, _) => Outcome::Failed,
        };
        let shown = |reason: &String| head(&self.plan.secrets.scrub(reason), MAX_REASON_CHARS).to_owned();
        result.reasons = marks.misses.iter().chain(&marks.errors).map(shown).collect();
        result.answer = head(&output.raw, MAX_ANSWER_CHARS).to_owned();
        result.judge_usage = marks.judge_usage;
        result.usage = output.usage;
        result.run_id = output.run_id;
        result
    }

    fn kickoff(&self) -> Kickoff {
        let Self { plan, case, model, .. } = self;
        let mut kickoff = Kickoff::new(plan.crew.clone(), Ok(case.inputs.clone())).with(|settings| {
            settings.trial = Isolation { is_dry: plan.is_dry, is_evaluated: true, stubs: case.stubs.clone() };
            settings.until.clone_from(&plan.until);
            settings.llm.clone_from(&model.llm);
            // So that `crew resume` goes on with the same model.
            settings.options.extend(model.llm.iter().map(|llm| ("model".to_owned(), llm.model.as_str().into())));
        });
        if !case.answers.is_empty() {
            let person = Answers { texts: case.answers.clone(), given: Arc::default() };
            kickoff = kickoff.on_event(person.counter()).person(person);
        }
        kickoff
    }

    async fn mark_stopped(&self, error: &Error) -> Marks {
        let Error::Run { cause, output, .. } = error else { return Marks::of_error(error.to_string()) };
        let is_expected =
            |check: &Located<Check>| matches!(check.value, Check::Status(status) if status == output.status);
        let is_waiting = matches!(**cause, Failure::Paused { .. } | Failure::Unanswered { .. });
        if !is_waiting && !is_the_crews_doing(cause) {
            return Marks::of_error(error.to_string());
        }
        if self.case.expect.iter().any(is_expected) {
            return self.mark(output).await;
        }
        if is_waiting {
            let fix = "make it a dry run, give the case `answers`, or expect `status: paused`";
            return Marks::of_error(format!("{}\n  fix: {fix}", head(&error.to_string(), MAX_REASON_CHARS / 2)));
        }
        Marks { misses: vec![format!("the run failed: {error}")], ..Marks::default() }
    }

    async fn mark(&self, output: &CrewOutput) -> Marks {
        let inputs = self.plan.crew.0.spec.inputs.clone().into_iter().chain(self.case.inputs.clone()).collect();
        let finished = Finished { inputs: &inputs, output, prefixes: &self.plan.prefixes };
        let mut marks = Marks::default();
        for (Located { value: check, place }, number) in self.case.expect.iter().zip(1..) {
            let verdict = match (check, &self.plan.judge) {
                (Check::Command(command), _) => Some(Box::pin(self.run_command(command, place, &output.raw)).await),
                (Check::Judge(statement), Some(judge)) => {
                    let asked =
                        judge::ask(judge, statement, &self.plan.secrets.scrub_inputs(inputs.clone()), &output.raw);
                    let said = (self.enlist)(asked, &format!("-judge{number}")).await;
                    said.as_ref().map_or_else(Error::output, Some).iter().for_each(|it| marks.judge_usage += it.usage);
                    Some(judge::verdict(&said))
                }
                _ => finished.mark(check),
            };
            match verdict.unwrap_or_else(|| Verdict::Broken("there is no judge".to_owned())) {
                Verdict::Passed(_) => {}
                Verdict::Objected(reason) => marks.misses.push(format!("{check}: {reason}")),
                Verdict::Broken(reason) => marks.errors.push(format!("{check}: {reason}")),
            }
        }
        marks
    }

    async fn run_command(&self, command: &CommandCheck, place: &Place, answer: &str) -> Verdict {
        let crew = &self.plan.crew.0;
        let process = Expander::of_crew(&crew.folder.environment, &crew.spec).process(
            &command.endpoint,
            place,
            &crew.folder.path,
        );
        let Some(mut process) = process else { return Verdict::Broken("its settings are incomplete".to_owned()) };
        crew.folder.find_own_program(&mut process);
        run_command(&process, command.call_timeout(), answer, &self.plan.secrets).await.unwrap_or_else(Verdict::Broken)
    }
}

impl Marks {
    fn of_error(reason: String) -> Self {
        Self { errors: vec![reason], ..Self::default() }
    }
}

/// Whether a failure says something of the crew and its model, and not of a provider, a server or a disk.
fn is_the_crews_doing(failure: &Failure) -> bool {
    match failure {
        Failure::Flow { cause, .. } => cause.as_deref().is_none_or(is_the_crews_doing),
        Failure::Inapplicable { setting, .. } => ["condition", "for_each", "cite_sources"].contains(&setting.as_str()),
        other => matches!(
            other,
            Failure::NoAnswer { .. }
                | Failure::InvalidAnswer { .. }
                | Failure::Rejected { .. }
                | Failure::LimitReached { .. }
                | Failure::TimedOut { .. }
                | Failure::Refused { .. }
        ),
    }
}

/// A person who says what the case has them say, and approves no call.
struct Answers {
    texts: Vec<String>,
    given: Arc<AtomicUsize>,
}

impl Answers {
    /// A resumed run tells of its earlier decisions again, so counting those holds across a kill.
    fn counter(&self) -> impl Fn(&Event) + use<> {
        let given = self.given.clone();
        move |event| {
            if let Event::QuestionAnswered { decision, .. } = event
                && matches!(decision.kind, QuestionKind::Review | QuestionKind::Feedback)
            {
                given.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    fn next(&self) -> Option<String> {
        self.texts.get(self.given.load(Ordering::Relaxed)).cloned()
    }
}

#[async_trait]
impl Person for Answers {
    fn name(&self) -> Option<String> {
        Some("the case".to_owned())
    }

    async fn review(&self, _: &RunContext, _: &str) -> Review {
        match self.next() {
            Some(text) if text.trim().is_empty() => Review::Approve,
            Some(text) => Review::Revise(text),
            None => Review::Unanswered,
        }
    }

    async fn feedback(&self, _: &RunContext, _: &Question) -> Option<String> {
        self.next()
    }
}
