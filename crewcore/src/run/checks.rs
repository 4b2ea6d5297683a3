//! What an answer must pass, cheapest first. One that is sent back goes through all of them again.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::agent::Conversation;
use super::job::Job;
use super::labels::label_in;
use super::task::Assignment;
use super::verdicts;
use crate::base::embedded_json::json_in;
use crate::base::json::{MAX_DEPTH, is_too_deep};
use crate::base::text::{excerpt, quoted};
use crate::plan::OfferedTool;
use crate::spec::{NameLists, OnReject, TaskSpec};
use crate::step::authored_prompt::{Authored, label};
use crate::step::requests::RunGuardrail;
use crate::step::{Backend, Segment, Step, StepPath};
use crate::values::edition::{Edition, Rule};
use crate::values::event::Event;
use crate::values::failure::{Failure, inapplicable};
use crate::values::model::Message;
use crate::values::output::TaskOutput;
use crate::values::question::Review;
use crate::values::scope::Scope;
use crate::values::verdict::Verdict;
use crate::{lock, prompts};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Check {
    ToolUse,
    Schema,
    Label,
    Citations,
    Guardrail(usize),
    Review,
    Person,
}

impl Check {
    fn setting(self) -> String {
        String::from(match self {
            Self::ToolUse => "require_tool_use",
            Self::Schema => "output_json",
            Self::Label => "emit",
            Self::Citations => "cite_sources",
            Self::Guardrail(_) => "guardrail",
            Self::Review => "review",
            Self::Person => "human_input",
        })
    }
}

enum Stop {
    /// The answer goes back, for this reason.
    Objection(Check, String),
    Failure(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

pub(super) struct Checks<'a, B> {
    assignment: &'a Assignment<'a>,
    spec: &'a TaskSpec,
    job: &'a Job<'a, B>,
    /// How often each has objected.
    objections: BTreeMap<Check, u32>,
}

impl<'a, B: Backend> Checks<'a, B> {
    pub fn new(assignment: &'a Assignment<'a>, spec: &'a TaskSpec, job: &'a Job<'a, B>) -> Self {
        Self { assignment, spec, job, objections: BTreeMap::new() }
    }

    /// Has the agent answer, and answer again in the same conversation until every check is passed.
    pub async fn obtain_answer(&mut self, conversation: &mut Conversation<'_, B>) -> Result<TaskOutput, Failure> {
        self.ensure_tools_exist(conversation)?;
        let task = self.assignment.name.clone();
        let mut answer = conversation.answer(&self.job.path).await?;
        let mut attempt = 0;
        loop {
            attempt += 1;
            let path = self.job.path.child(Segment::Attempt(attempt));
            let (check, reason) = match self.examine(&path, &answer, conversation).await {
                Ok(output) => return Ok(output),
                Err(Stop::Failure(failure)) => return Err(failure),
                Err(Stop::Objection(check, reason)) => (check, reason),
            };
            let count = self.objections.entry(check).or_default();
            *count += 1;
            match (check, *count > self.spec.max_retries()) {
                (Check::Review | Check::Person, _) | (_, false) => {}
                (Check::Schema, true) => return Err(Failure::InvalidAnswer { task, reason, answer }),
                (_, true) => {
                    let lack = self.job.lack_of_sources().filter(|_| check == Check::Citations);
                    let reason = lack.into_iter().chain([excerpt(&reason, 2000)]).collect::<Vec<_>>().join("; ");
                    return Err(Failure::Rejected { task, check: check.setting(), reason });
                }
            }
            self.job.steps.report.emit(|run_id| Event::AnswerSentBack {
                run_id,
                task: task.clone(),
                check: check.setting(),
                reason: reason.clone(),
            });
            if matches!(check, Check::Guardrail(index) if self.spec.guardrails[index].value.value.is_some()) {
                conversation.authored.add(label::GUARDRAIL, &reason);
            }
            answer = match check {
                Check::Schema => conversation.reformat(&path, answer, &prompts::invalid_answer(&reason)).await?,
                Check::Label => conversation.reformat(&path, answer, &prompts::sent_back(&reason)).await?,
                _ => conversation.revise(&path, answer, &prompts::sent_back(&reason)).await?,
            };
        }
    }

    async fn examine(
        &self,
        path: &StepPath,
        answer: &str,
        conversation: &Conversation<'_, B>,
    ) -> Result<TaskOutput, Stop> {
        let Job { steps, scope, .. } = self.job;
        let spec = self.spec;
        let wanted = &spec.require_tool_use;
        if spec.has_checks() {
            steps.report.emit(|run_id| Event::AnswerDrafted {
                run_id,
                task: scope.task.to_owned(),
                answer: answer.to_owned(),
            });
        }
        if !wanted.is_empty() && !conversation.used_tools.iter().any(|name| NameLists::any_matches(wanted, name)) {
            return Err(Stop::Objection(Check::ToolUse, prompts::no_tool_used(wanted)));
        }
        let mut output =
            self.typed(answer, conversation.edition).map_err(|reason| Stop::Objection(Check::Schema, reason))?;
        if let labels @ [_, ..] = self.assignment.labels {
            let label = label_in(answer, labels).map(str::to_owned);
            output.raw = label.ok_or_else(|| Stop::Objection(Check::Label, prompts::no_label(answer, labels)))?;
        }
        if spec.cite_sources {
            let objections = lock(&self.job.run.ledger).objections(&output, &spec.description);
            let objections = steps.memoize(self.job.at(&path.named("citations")), objections).await;
            if !objections.is_empty() {
                return Err(Stop::Objection(Check::Citations, excerpt(&objections.join("; "), 4000)));
            }
        }
        for index in 0..spec.guardrails.len() {
            let objection = |reason| Stop::Objection(Check::Guardrail(index), reason);
            match self.guardrail(path.child(Segment::Guardrail(index)), index, &output).await? {
                Verdict::Passed(None) => {}
                Verdict::Passed(Some(other)) => output = self.typed(&other, conversation.edition).map_err(objection)?,
                Verdict::Objected(reason) => return Err(objection(reason)),
                Verdict::Broken(reason) => return Err(inapplicable(&self.assignment.name, "guardrail", reason).into()),
            }
        }
        self.review(path.named("review"), &output.raw, &conversation.request.messages).await?;
        if !spec.human_input {
            return Ok(output);
        }
        match steps.ask_review(self.job.at(&path.named("person")), &output.raw).await {
            Review::Approve => Ok(output),
            Review::Revise(feedback) => Err(Stop::Objection(Check::Person, feedback)),
            Review::Unanswered => Err(Failure::Unanswered { task: scope.task.to_owned() }.into()),
        }
    }

    /// The answer as an output, which for a typed task has JSON that matches its schema.
    pub fn typed(&self, answer: &str, edition: Edition) -> Result<TaskOutput, String> {
        let name = self.assignment.name.clone();
        let agent = self.job.scope.role.to_owned();
        let output = TaskOutput { name, agent, raw: answer.to_owned(), ..TaskOutput::default() };
        if self.job.schema.is_none() {
            return Ok(output);
        }
        let (raw, json) = json_in(answer)?;
        if edition.has(Rule::LimitNesting) && is_too_deep(&json) {
            return Err(format!("it nests more than {MAX_DEPTH} levels deep"));
        }
        (self.job.run.crew.check_answer)(&self.assignment.task.name, &json)?;
        Ok(TaskOutput { raw: raw.to_owned(), json: Some(json), ..output })
    }

    async fn guardrail(&self, path: StepPath, index: usize, draft: &TaskOutput) -> Result<Verdict, Failure> {
        let job = self.job;
        let guardrail = &self.spec.guardrails[index].value;
        if guardrail.value.is_some() {
            let scope = Scope { task: &self.assignment.task.name, ..job.scope };
            let request = RunGuardrail { index, draft: Cow::Borrowed(draft) };
            return Ok(job.steps.run(Step { path: &path, scope }, &request).await);
        }
        // The agent's model judges, with no persona and no tools.
        let schema = prompts::verdict_schema();
        let judge = Job { path, sources: &[], coworkers: Vec::new(), chain: Vec::new(), schema: Some(&schema), ..*job };
        let mut conversation = Conversation::open(&judge).await?;
        conversation.request.system = prompts::JUDGE_SYSTEM.to_owned();
        conversation.authored = Authored::default();
        conversation.authored.add(label::RULE, &guardrail.name);
        conversation
            .begin(
                prompts::context(&self.assignment.context),
                vec![prompts::judge(&guardrail.name, self.spec, &draft.raw)],
            )
            .await;
        let said = Box::pin(conversation.answer(&judge.path)).await?;
        Ok(match verdicts::read(&said, conversation.edition) {
            Ok(()) => Verdict::Passed(None),
            Err(reason) => Verdict::Objected(format!("it must keep the rule \"{}\". {reason}", guardrail.name)),
        })
    }

    /// After the last round `on_reject` decides.
    async fn review(&self, path: StepPath, answer: &str, conversation: &[Message]) -> Result<(), Stop> {
        let Some((reviewer, review)) = self.assignment.task.reviewer.zip(self.spec.review.as_ref()) else {
            return Ok(());
        };
        let request =
            [prompts::context(&self.assignment.context), vec![prompts::review(self.spec, answer, conversation)]]
                .concat();
        let schema = prompts::verdict_schema();
        let job = Job { schema: Some(&schema), ..self.job.hand_to(path, reviewer) };
        let advice = job.consult(&self.spec.description, request).await?;
        let Err(feedback) = verdicts::read(&advice.answer, advice.edition) else { return Ok(()) };
        if self.objections.get(&Check::Review).map_or(1, |earlier| earlier + 1) < review.max_rounds() {
            return Err(Stop::Objection(Check::Review, feedback));
        }
        let role = job.scope.role;
        let rounds = review.max_rounds();
        let feedback = excerpt(&feedback, 500);
        let reason = format!(
            "{role} had not approved the answer when its `max_rounds` of {rounds} ran out, and last said: {feedback}"
        );
        if review.on_reject == OnReject::Fail {
            return Err(Failure::Rejected {
                task: self.assignment.name.clone(),
                check: Check::Review.setting(),
                reason,
            }
            .into());
        }
        job.warn(reason);
        Ok(())
    }

    /// Fails before any request if `require_tool_use` could never be met.
    fn ensure_tools_exist(&self, conversation: &Conversation<'_, B>) -> Result<(), Failure> {
        let wanted = &self.spec.require_tool_use;
        let mut names = conversation.offer.tools.iter().flat_map(OfferedTool::names);
        if wanted.is_empty() || !self.job.coworkers.is_empty() || names.any(|name| NameLists::any_matches(wanted, name))
        {
            return Ok(());
        }
        let reason = format!("the agent has no tool that matches {}; see `crew mcp list`", quoted(wanted));
        Err(inapplicable(&self.assignment.name, "require_tool_use", reason))
    }
}
