//! Making a long chat fit a prompt, by having a model sum up its start.

use super::agent::Conversation;
use super::job::Job;
use super::{PlannedCrew, Run};
use crate::base::text::{head, split};
use crate::prompts;
use crate::step::{Backend, Segment, StepPath, Steps};
use crate::values::chat::{Chat, ChatMessage, Summary};
use crate::values::failure::Failure;

/// Every task of every turn is sent the chat, so even a large window gives it no more than this.
const MAX_BYTES: usize = 48_000;

/// The plan's chat, within a quarter of the smallest window. A new summary goes into the run's output.
pub async fn fit_chat<B: Backend>(
    steps: &Steps<'_, B>,
    root: &StepPath,
    crew: PlannedCrew<'_>,
) -> Result<Chat, Failure> {
    let mut chat = crew.plan.chat.clone();
    let window = crew.plan.agents.iter().filter_map(|agent| agent.context_window).min();
    // A token is about three bytes.
    let room = window.map_or(MAX_BYTES, |tokens| (tokens as usize * 3 / 4).clamp(300, MAX_BYTES));
    let summary_bytes = chat.summary.as_ref().map_or(0, |summary| summary.text.len());
    let is_too_long = latest_within(&chat.messages, room.saturating_sub(summary_bytes)) < chat.messages.len();
    let Some(first) = crew.plan.tasks.first().filter(|_| is_too_long) else { return Ok(chat) };

    // Only half the room is filled, so that the next few turns need no summary.
    let latest = chat.messages.split_off(chat.messages.len() - latest_within(&chat.messages, room / 2));
    let earlier = std::mem::replace(&mut chat.messages, latest);
    let messages = chat.summary.as_ref().map_or(0, |summary| summary.messages) + earlier.len();
    let run = Run::new(steps, root, crew);
    for (lines, number) in split(&prompts::chat_lines(&earlier), room).into_iter().zip(1..) {
        let job = Job::new(&run, root.named("chat").child(Segment::Item(number)), "chat", first.leader, &[]);
        let job = Job { sources: &[], coworkers: Vec::new(), ..job };
        let mut conversation = Conversation::open(&job).await?;
        conversation.request.system = prompts::SUMMARISER_SYSTEM.to_owned();
        let so_far = chat.summary.as_ref().map(|summary| summary.text.as_str());
        conversation.begin(Vec::new(), prompts::summarise(so_far, lines)).await;
        let text = head(&conversation.answer(&job.path).await?, room / 3).to_owned();
        chat.summary = Some(Summary { text, messages });
    }
    steps.report.set_chat_summary(chat.summary.clone());
    Ok(chat)
}

/// How many of the last messages fit.
fn latest_within(messages: &[ChatMessage], bytes: usize) -> usize {
    let mut used = 0;
    let fits = |message: &&ChatMessage| {
        used += message.role.len() + message.content.len();
        used <= bytes
    };
    messages.iter().rev().take_while(fits).count()
}
