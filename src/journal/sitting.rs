//! One go at a run: the steps that it reads back, those that it carries out, and how it stops short.
//!
//! A branch that cannot go on waits for ever. The sitting ends once no other branch has anything in flight, so that
//! stopping never leaves a call's outcome unknown.

use std::collections::BTreeSet;
use std::future::{pending, poll_fn};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;

use crewcore::base::secrets::Secrets;
use crewcore::lock;
use crewcore::plan::Plan;
use crewcore::run::run_crew;
use crewcore::step::effects::{Draw, EffectId};
use crewcore::values::failure::{Failure, diverged, paused, unjournalled};
use crewcore::values::question::{Question, scrub_question};
use crewcore::values::scope::Scope;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::entry::{Entry, Kind, Step};
use super::history::History;
use super::texts::Text;
use super::writer::Care;
use super::{Diary, Opening};
use crate::local::Local;

pub(crate) struct Sitting<'a> {
    pub(super) live: &'a Local<'a>,
    pub(super) diary: Arc<Diary>,
    pub(super) past: History,
    pub(super) is_replay: bool,
    /// The approvals that have been given or refused.
    pub(super) decided: Mutex<BTreeSet<EffectId>>,
    unmasks: Secrets,
    in_flight: AtomicUsize,
    questions: Mutex<Vec<Question>>,
    failure: OnceLock<Failure>,
    /// The ids of the recorded calls that a replay has not come to.
    unasked: Mutex<BTreeSet<String>>,
}

/// A step that is being carried out.
pub(super) struct Underway<'a> {
    in_flight: &'a AtomicUsize,
    began: u64,
}

impl Drop for Underway<'_> {
    fn drop(&mut self) {
        self.in_flight.fetch_sub(1, Ordering::Relaxed);
    }
}

impl<'a> Sitting<'a> {
    pub fn new(live: &'a Local<'a>, diary: Arc<Diary>, opening: Opening) -> Self {
        let (unmasks, has_past) = (opening.unmasks(&live.report.secrets), opening.has_past());
        let Opening { past, is_replay, .. } = opening;
        let calls: Vec<_> = past.of_kind(Kind::Model).chain(past.of_kind(Kind::Tool)).collect();
        // What was spent counts from the start, in whatever order it is read back.
        for call in &calls {
            let _ = live.budget.draw(if call.kind == Kind::Model { Draw::Request } else { Draw::ToolCall });
        }
        if has_past && !is_replay {
            live.report.resumed(calls.len());
        }
        let unasked = Mutex::new(calls.iter().filter(|_| is_replay).map(|call| call.id.clone()).collect());
        let (decided, in_flight, questions, failure) = Default::default();
        Self { live, diary, past, is_replay, decided, unmasks, in_flight, questions, failure, unasked }
    }

    pub async fn run(&self, plan: &Plan) -> Result<(), Failure> {
        let mut run = Box::pin(run_crew(self, plan));
        poll_fn(|context| match run.as_mut().poll(context) {
            Poll::Pending if self.in_flight.load(Ordering::Relaxed) == 0 => {
                self.obstacle().map_or(Poll::Pending, |cause| Poll::Ready(Err(cause)))
            }
            progress => progress,
        })
        .await?;
        let unasked = lock(&self.unasked).first().and_then(|id| self.past.steps.get(id));
        unasked
            .map_or(Ok(()), |(step, _)| Err(diverged(&step.task, &step.id, "this call is made\n", "it is not made\n")))
    }

    fn obstacle(&self) -> Option<Failure> {
        let questions = || Some(lock(&self.questions).clone()).filter(|questions| !questions.is_empty());
        self.failure.get().cloned().or_else(|| questions().map(paused))
    }

    /// Stops this branch, and any other at its next step.
    pub(super) async fn fail<T>(&self, failure: Failure) -> T {
        self.failure.get_or_init(|| failure);
        self.live.budget.paused(pending()).await
    }

    /// Stops this branch until a later sitting. Others go as far as they can.
    pub(super) async fn ask<T>(&self, mut question: Question) -> T {
        drop(self.diary.write(&Entry::Asked(question.clone()), Care::Written));
        // Whoever saw a stand-in's nonce could write one.
        [&self.unmasks, &self.live.report.secrets]
            .into_iter()
            .for_each(|secrets| scrub_question(&mut question, secrets));
        lock(&self.questions).push(question);
        self.live.budget.paused(pending()).await
    }

    pub(super) fn step(&self, id: &EffectId, kind: Kind, scope: Scope<'_>, request: impl Serialize) -> Step {
        let (id, task, agent) =
            (id.as_str().to_owned(), scope.task.to_owned(), self.diary.masked_text(scope.role.to_owned()));
        Step { id, kind, task, agent, request: self.diary.masked(request), ..Step::default() }
    }

    /// The outcome that `step` had, if it was made before. An outcome never stands in for another request.
    pub(super) async fn recall<T: DeserializeOwned>(&self, step: &Step) -> Option<T> {
        let (past, _) = self.past.steps.get(&step.id)?;
        if past.request != step.request {
            return self.differ(step, &format!("{:#}\n", past.request), &format!("{:#}\n", step.request)).await;
        }
        Some(self.read_back(past).await)
    }

    pub(super) async fn read_back<T: DeserializeOwned>(&self, past: &Step) -> T {
        lock(&self.unasked).remove(&past.id);
        self.parse(past, past.outcome.clone()).await
    }

    pub(super) async fn parse<T: DeserializeOwned>(&self, step: &Step, mut stored: Value) -> T {
        self.unmasks.scrub_json(&mut stored);
        let reason = match serde_json::from_value(stored) {
            Ok(outcome) => return outcome,
            Err(error) => format!("the step {} is damaged: {error}\n  fix: start a new run", step.id),
        };
        self.fail(unjournalled(reason)).await
    }

    pub(super) async fn differ<T>(&self, step: &Step, recorded: &str, now: &str) -> T {
        self.fail(diverged(&step.task, &step.id, recorded, now)).await
    }

    /// Work that was dropped at its deadline is not done again.
    pub(super) fn pass_over(&self, deadline: &EffectId) {
        lock(&self.unasked).retain(|id| !id.starts_with(deadline.as_str().trim_end_matches("deadline")));
    }

    /// Lets `step` be carried out, if anything may be.
    pub(super) async fn proceed(&self, step: &Step) -> Underway<'_> {
        if self.is_replay && step.kind != Kind::Code {
            return self.differ(step, "there is no such step\n", &format!("{:#}\n", step.request)).await;
        }
        if let Some(failure) = self.failure.get().cloned().or_else(|| self.diary.fault()) {
            return self.fail(failure).await;
        }
        self.in_flight.fetch_add(1, Ordering::Relaxed);
        Underway { in_flight: &self.in_flight, began: self.diary.clock() }
    }

    /// Writes a step's outcome. The future is worth waiting for only if the step cost something.
    pub(super) fn conclude(
        &self,
        underway: &Underway<'_>,
        step: Step,
        outcome: Value,
        texts: Vec<Text>,
    ) -> impl Future + use<> {
        self.diary.step(Step { span: Some((underway.began, self.diary.clock())), outcome, ..step }, texts)
    }

    /// The outcome that `step` had, or else that of `work`, which is then written.
    pub(super) async fn once<T: Serialize + DeserializeOwned>(
        &self,
        step: Step,
        work: impl Future<Output = T>,
        has_failed: fn(&T) -> bool,
    ) -> T {
        match self.recall(&step).await {
            Some(outcome) => outcome,
            None => self.carry_out(step, work, has_failed).await,
        }
    }

    pub(super) async fn carry_out<T: Serialize>(
        &self,
        step: Step,
        work: impl Future<Output = T>,
        has_failed: fn(&T) -> bool,
    ) -> T {
        let underway = self.proceed(&step).await;
        let outcome = work.await;
        let (failed, stored) = (has_failed(&outcome), self.diary.masked(&outcome));
        drop(self.conclude(&underway, Step { failed, ..step }, stored, Vec::new()));
        outcome
    }
}
