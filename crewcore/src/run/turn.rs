//! One request to the model: within the budget and the window, and past the hooks.

use std::borrow::Cow;

use super::agent::Conversation;
use super::job::Job;
use super::{compaction, replies};
use crate::step::requests::CallModel;
use crate::step::{Backend, Hook, Kind, Segment, StepPath};
use crate::values::event::Event;
use crate::values::failure::Failure;
use crate::values::model::{ModelErrorKind, ModelReply};

/// How often a request that the provider found too long is halved and sent again.
const MAX_HALVINGS: u32 = 4;
/// How often a request is sent again because the provider refused one of its settings.
pub const MAX_ADJUSTMENTS: u32 = 8;

impl<B: Backend> Conversation<'_, B> {
    pub(super) async fn ask(&mut self, turn: &StepPath) -> Result<ModelReply, Failure> {
        let Job { steps, scope, .. } = *self.job;
        steps.reserve(&turn.child(Segment::Model), Kind::Model)?;
        self.keep_within_window();
        let mut reply = self.send_until_taken(turn).await?;
        self.edition = std::mem::take(&mut reply.edition);
        reply.usage.requests = 1;
        steps.report.model_replied(scope, reply.model.clone(), reply.usage);
        replies::normalize(&mut reply, &self.request, self.edition);
        self.job.hook_or_stop(turn, "a model's reply", Hook::AfterModel(&mut reply)).await?;
        replies::assign_ids(&mut reply, &mut self.call_ids);
        Ok(reply)
    }

    /// A request that is altered and sent again draws on the budget again.
    async fn send_until_taken(&mut self, turn: &StepPath) -> Result<ModelReply, Failure> {
        let mut path = turn.clone();
        let mut halvings = 0;
        let mut adjustments = 0;
        loop {
            let outcome = self.send(&path).await;
            let Err(Failure::Model { error, .. }) = &outcome else { return outcome };
            match error.kind {
                ModelErrorKind::ContextOverflow
                    if halvings < MAX_HALVINGS && self.compact(compaction::size(&self.request) / 2) =>
                {
                    self.job.warn("the provider found its prompt too long, so it was shortened and sent again");
                    halvings += 1;
                    path = turn.child(Segment::Halved(halvings));
                }
                ModelErrorKind::Adjusted if adjustments < MAX_ADJUSTMENTS => {
                    adjustments += 1;
                    path = turn.child(Segment::Adjusted(adjustments));
                }
                _ => return outcome,
            }
            self.job.steps.reserve(&path.child(Segment::Model), Kind::Model)?;
        }
    }

    async fn send(&mut self, path: &StepPath) -> Result<ModelReply, Failure> {
        let Job { steps, scope, schema, plan, .. } = *self.job;
        // Tools first, format last: a model that is held to a schema cannot call a tool.
        self.request.output_schema = schema.filter(|_| self.request.callable_tools().is_empty()).cloned();
        let path = path.child(Segment::Model);
        let step = self.job.at(&path);
        let mut call =
            CallModel { request: Cow::Borrowed(&self.request), authored: std::mem::take(&mut self.authored) };
        if plan.has_hooks {
            // A hook changes a copy, so that its changes do not pile up from turn to turn.
            let hooked = steps.before_model(step, call.request.to_mut()).await;
            hooked.map_err(|reason| self.job.refusal_of("a model request", reason))?;
            call.authored.add_request_hook(&self.request, &call.request);
        }
        let reply = steps.run(step, &call).await;
        reply.map_err(|error| Failure::Model { task: scope.task.to_owned(), error })
    }

    /// Leaves a fifth of a known window for the reply. It shrinks well below that, so that it is seldom needed and
    /// the provider's cache of the prompt is seldom lost.
    fn keep_within_window(&mut self) {
        let Some(window) = self.job.agent.context_window.map(|tokens| tokens as usize) else { return };
        if compaction::size(&self.request) > window / 5 * 4 {
            self.compact(window / 2);
            if compaction::size(&self.request) > window {
                self.job.warn(format!(
                    "its prompt may not fit the model's window of {window} tokens; raise `context_window`, offer fewer tools, or narrow its `context`"
                ));
            }
        }
    }

    /// Whether the conversation became shorter.
    fn compact(&mut self, target: usize) -> bool {
        let Job { steps, scope, agent, .. } = *self.job;
        let has_shrunk = agent.spec.respect_context_window != Some(false)
            && compaction::compact(&mut self.request, target, &mut self.long_results);
        if has_shrunk {
            self.show_tools();
            steps.report.emit(|run_id| Event::Compacted {
                run_id,
                task: scope.task.to_owned(),
                agent: scope.role.to_owned(),
            });
        }
        has_shrunk
    }
}
