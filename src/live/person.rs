//! Putting one of a run's questions to a `Person`.

use crewcore::base::panics::{catch_panic, catch_panic_now};
use crewcore::step::{Answer, Decision};
use crewcore::values::context::{States, with_question};
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;

use crate::{Person, Question, QuestionKind, RunContext, ToolCall};

/// How often they are asked while their edits do not fit the tool.
const MAX_TRIES: usize = 3;

/// `None` if they leave it unanswered, or their answer cannot be used.
pub(crate) async fn ask_person(
    person: &dyn Person,
    question: &Question,
    run_id: &str,
    states: &States,
    report: &Report,
) -> Option<Answer> {
    let scope = Scope { task: &question.task, agent: &question.agent_name, role: &question.agent };
    let context = with_question(states.context(run_id, scope), &question.id);
    for _ in 0..MAX_TRIES {
        let decision = catch_panic(decide(person, question, &context)).await.ok()??;
        let name = catch_panic_now(|| person.name()).ok().flatten();
        match decision.answer(question, name, jiff::Timestamp::now()) {
            Ok(answer) => return answer,
            Err(invalid) => report.warn(format!("task `{}`: {invalid}", question.task)),
        }
    }
    None
}

async fn decide(person: &dyn Person, question: &Question, context: &RunContext) -> Option<Decision> {
    match question.kind {
        QuestionKind::Approval => {
            let call = ToolCall::new(question.tool.clone()?, question.arguments.clone()).with_id(&question.call_id);
            Decision::of_approval(person.approve(context, &call).await)
        }
        QuestionKind::Review => Decision::of_review(person.review(context, question.answer.as_ref()?).await),
        QuestionKind::Feedback => person.feedback(context, question).await.map(Decision::Feedback),
        _ => None,
    }
}
