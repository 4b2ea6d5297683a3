//! Telling a client how far its call has come.

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::sync::watch;

#[derive(Clone, Default)]
struct Step {
    done: f64,
    total: Option<f64>,
    message: String,
}

/// A state of each call. A client that reads slowly gets only the latest report.
#[derive(Clone)]
pub struct Progress(watch::Sender<Step>);

impl Progress {
    /// The protocol wants `done` to grow, so a report in which it does not is dropped.
    pub fn report(&self, done: f64, total: Option<f64>, message: String) {
        if done > self.0.borrow().done {
            self.0.send_replace(Step { done, total, message });
        }
    }
}

/// Runs `call`, and passes on its reports if the client asked for them.
pub(super) async fn relayed<F: Future>(
    request: &RequestContext<RoleServer>,
    call: impl FnOnce(Progress) -> F,
) -> F::Output {
    let (sender, mut steps) = watch::channel(Step::default());
    let call = call(Progress(sender));
    let Some(token) = request.meta.get_progress_token() else { return call.await };
    let notify = |step: Step| {
        let notice = ProgressNotificationParam::new(token.clone(), step.done).with_message(step.message);
        request.peer.notify_progress(step.total.into_iter().fold(notice, ProgressNotificationParam::with_total))
    };
    let mut call = std::pin::pin!(call);
    let outcome = loop {
        tokio::select! {
            outcome = &mut call => break outcome,
            Ok(()) = steps.changed() => {
                let step = steps.borrow_and_update().clone();
                let _ = notify(step).await;
            }
        }
    };
    let last = Some(steps.borrow()).filter(watch::Ref::has_changed).map(|step| step.clone());
    if let Some(step) = last {
        let _ = notify(step).await;
    }
    outcome
}
