//! A person's decisions on a job's questions. One that is sent twice acts once.

use crewcore::base::text::{digest, excerpt};
use crewcore::step::{Decision, QueuedAnswer};
use crewcore::values::question::{Question, QuestionKind};
use serde::Deserialize;
use serde_json::json;

use crate::jobs::to_its_end;
use crate::{Inputs, Job, JobStatus, Jobs, Reason, Refusal, Result};

/// A decision on one question.
pub struct Verdict {
    pub question: String,
    pub decision: Decision,
    pub by: Option<String>,
    /// The id of the message that brought it, where that names no question.
    pub message_id: Option<String>,
}

/// A decision as a client writes it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WrittenVerdict {
    question: Option<String>,
    decision: Verb,
    text: Option<String>,
    arguments: Option<Inputs>,
    by: Option<String>,
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Approve,
    Deny,
    Answer,
    Retry,
    Skip,
    Result,
}

impl WrittenVerdict {
    /// `meant` is the question, if the protocol says which.
    pub fn read(self, meant: Option<&str>) -> Result<Verdict> {
        let invalid = |fault: &str| Reason::Invalid.because(fault);
        let decision = match (self.decision, self.text, self.arguments) {
            (Verb::Approve, _, Some(arguments)) => Decision::Edit(arguments),
            (_, _, Some(_)) => return Err(invalid("`arguments` goes only with the decision `approve`")),
            (Verb::Deny, text, _) => Decision::Deny(text.unwrap_or_default()),
            (Verb::Answer, Some(text), _) => Decision::Feedback(text),
            (Verb::Result, Some(text), _) => Decision::Result(text),
            (Verb::Answer | Verb::Result, None, _) => return Err(invalid("this decision needs `text`")),
            (_, Some(text), _) if !text.is_empty() => {
                return Err(invalid("`text` goes only with `deny`, `answer` and `result`"));
            }
            (Verb::Approve, ..) => Decision::Approve,
            (Verb::Retry, ..) => Decision::Retry,
            (Verb::Skip, ..) => Decision::Skip,
        };
        let question = self.question.or(meant.map(str::to_owned));
        let question =
            question.ok_or_else(|| Reason::Malformed.because("the body lacks `question`, the id of a question"))?;
        Ok(Verdict { by: self.by, ..Verdict::new(question, decision) })
    }
}

impl Verdict {
    pub fn new(question: impl Into<String>, decision: Decision) -> Self {
        Self { question: question.into(), decision, by: None, message_id: None }
    }

    /// The digest of the decision, and then that of any message's id.
    fn digest(&self) -> String {
        self.digest_of_decision() + &self.message_id.as_deref().map(digest).unwrap_or_default()
    }

    fn digest_of_decision(&self) -> String {
        let mut decision = json!(self.decision);
        decision.sort_all_objects();
        digest(&decision.to_string())
    }

    /// `None` if the job has had this very decision.
    fn for_job(&self, job: &Job) -> Result<Option<QueuedAnswer>> {
        let earlier = Vec::from_iter(job.output.decisions.iter().filter(|it| it.question_id == self.question));
        let open = job.output.questions.iter().find(|it| it.id == self.question && !job.status.has_ended());
        let Some(question) = open else {
            return match earlier.last() {
                Some(last) if last.digest.as_ref().is_some_and(|it| it.starts_with(&self.digest_of_decision())) => {
                    Ok(None)
                }
                Some(last) => Err(Reason::Conflict.because(format!("the question has had another answer: {last}"))),
                None if job.status == JobStatus::Cancelled => Err(Reason::Conflict.because("the run was cancelled")),
                None => Err(Refusal::unknown("question", &self.question)),
            };
        };
        let by = self.by.as_deref().map(|name| excerpt(name, 100));
        let answer = self.decision.answer(question, by, jiff::Timestamp::now());
        let answer = answer.map_err(|misfit| Reason::Invalid.because(misfit.to_string()))?;
        let mut answer = answer.ok_or_else(|| Reason::Invalid.because(what_fits(question)))?;
        answer.decision.iter_mut().for_each(|record| record.digest = Some(self.digest()));
        Ok(Some(QueuedAnswer { question_id: self.question.clone(), answer, earlier: earlier.len() }))
    }
}

pub(crate) fn what_fits(question: &Question) -> String {
    let decisions = match question.kind {
        QuestionKind::Approval => "`approve` or `deny`",
        QuestionKind::UnknownOutcome => "`retry`, `skip` or `result`",
        _ => "`approve` or `answer`",
    };
    format!("the `decision` does not fit the question, which takes {decisions}")
}

impl Job {
    pub(crate) fn was_answered_by(&self, message_id: &str) -> bool {
        let mut digests = self.output.decisions.iter().filter_map(|decision| decision.digest.as_ref());
        digests.any(|known| known.ends_with(&digest(message_id)))
    }
}

impl Jobs {
    /// Takes all of `verdicts` or none, and has the job go on.
    pub async fn answer(&self, id: &str, verdicts: Vec<Verdict>) -> Result<()> {
        self.refuse_if_stopping()?;
        let (this, id) = (self.clone(), id.to_owned());
        to_its_end(async move {
            // Whoever loses a race looks again, and then finds the question answered.
            for _ in 0..=verdicts.len() {
                let job = this.get(&id).await?;
                let answers = verdicts.iter().filter_map(|verdict| verdict.for_job(&job).transpose());
                let answers = answers.collect::<Result<Vec<_>>>()?;
                if answers.is_empty() || this.backend.answer(&id, answers).await? {
                    return Ok(());
                }
            }
            Err(Reason::Conflict.because("the run no longer waits for this answer"))
        })
        .await
    }
}
