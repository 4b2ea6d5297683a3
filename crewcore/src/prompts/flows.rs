//! What is said to a model that chooses a flow's next branch.

use crate::base::text::excerpt;

/// The role and the goal of the agent that reads a person's feedback.
pub const FEEDBACK_READER: [&str; 2] =
    ["Feedback reader", "Say which outcome a person chose, from what they wrote when they were asked to review."];

pub fn one_label(labels: &[String]) -> String {
    format!("Your final answer must be exactly one of these labels, with no other text: {}", labels.join(", "))
}

pub fn no_label(answer: &str, labels: &[String]) -> String {
    format!("\"{}\" is not a label; answer with only one of: {}", excerpt(answer, 100), labels.join(", "))
}

/// What a person wrote stands as a JSON string, so that it cannot pass for more of the request.
pub fn read_feedback(question: &str, feedback: &str) -> String {
    let [question, feedback] = [question, feedback].map(serde_json::Value::from);
    format!(
        "A reviewer was asked: {question}\nThey wrote: {feedback}\nChoose the label that best says what they want. \
         If they ask for any change, they have not accepted the work."
    )
}
