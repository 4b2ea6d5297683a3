//! A flow's functions while they run. Each is driven until it ends or makes named calls, and then waits here.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use crewcore::base::panics::catch_panic;
use crewcore::lock;
use crewcore::step::StepPath;
use crewcore::step::requests::{Invocation, NamedCall, StepOutcome};
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{BoxFuture, pending};
use futures::task::AtomicWaker;
use serde_json::{Map, Value};

use crate::RunContext;
use crate::crew::Definition;

/// It gives the step's output, and the fields of the state that it changed.
type Work = BoxFuture<'static, Result<(Value, Map<String, Value>), String>>;
type SideEffect = BoxFuture<'static, Result<Value, String>>;

pub(crate) type Function = Arc<dyn Fn(Arc<Invocation>, Arc<Calls>, RunContext) -> Work + Send + Sync>;

/// The named calls of one step.
#[derive(Default)]
pub(crate) struct Calls {
    ledger: Mutex<Ledger>,
    /// That of whoever drives the step, which a call from a spawned task must wake.
    driver: AtomicWaker,
}

#[derive(Default)]
struct Ledger {
    names: BTreeSet<String>,
    /// Those that have no answer yet, in the order in which they were made.
    open: Vec<OpenCall>,
    fault: Option<String>,
}

struct OpenCall {
    name: String,
    call: NamedCall,
    side_effect: Option<SideEffect>,
    answer: oneshot::Sender<Value>,
}

impl Calls {
    /// The call is made when its future is first polled. That never completes if the call fails.
    pub fn make(
        self: &Arc<Self>,
        name: &str,
        call: NamedCall,
        side_effect: Option<SideEffect>,
    ) -> impl Future<Output = Value> + Send + use<> {
        let (calls, name) = (self.clone(), name.to_owned());
        async move {
            let (answer, answered) = oneshot::channel();
            if lock(&calls.ledger).names.insert(name.clone()) {
                lock(&calls.ledger).open.push(OpenCall { name, call, side_effect, answer });
            } else {
                calls.fail(format!(
                    "two of its calls are named `{name}`\n  fix: give each a name of its own, such as with its index"
                ));
            }
            calls.driver.wake();
            match answered.await {
                Ok(value) => value,
                Err(oneshot::Canceled) => pending().await,
            }
        }
    }

    pub fn fail(&self, fault: String) {
        lock(&self.ledger).fault.get_or_insert(fault);
    }

    /// Passes on the answers that `invocation` has, and says whether any was waited for.
    fn answer(&self, invocation: &Invocation) -> bool {
        let answered: Vec<_> =
            lock(&self.ledger).open.extract_if(.., |call| invocation.answers.contains_key(&call.name)).collect();
        let was_waited_for = !answered.is_empty();
        answered.into_iter().for_each(|call| drop(call.answer.send(invocation.answers[&call.name].clone())));
        was_waited_for
    }
}

struct Coroutine {
    work: Work,
    calls: Arc<Calls>,
}

impl Coroutine {
    /// Runs it until it ends, or has calls that `invocation` does not answer.
    async fn advance(&mut self, invocation: &Invocation) -> StepOutcome {
        let advancing = poll_fn(|context| {
            self.calls.driver.register(context.waker());
            self.calls.answer(invocation);
            let mut progress = self.work.poll_unpin(context);
            while progress.is_pending() && self.calls.answer(invocation) {
                progress = self.work.poll_unpin(context);
            }
            let ledger = lock(&self.calls.ledger);
            Poll::Ready(match (&ledger.fault, progress) {
                (Some(fault), _) => StepOutcome::Failed(fault.clone()),
                (None, Poll::Ready(Ok((output, changes)))) => StepOutcome::Done { output, changes },
                (None, Poll::Ready(Err(reason))) => StepOutcome::Failed(reason),
                (None, Poll::Pending) if ledger.open.is_empty() => return Poll::Pending,
                (None, Poll::Pending) => {
                    StepOutcome::Calls(ledger.open.iter().map(|open| (open.name.clone(), open.call.clone())).collect())
                }
            })
        });
        catch_panic(advancing)
            .await
            .unwrap_or_else(|panic| StepOutcome::Failed(format!("its step failed, because {panic}")))
    }
}

/// A slot is empty until its function has been started in this process.
type Slot = Arc<tokio::sync::Mutex<Option<Coroutine>>>;

/// The steps of one run that have not ended.
#[derive(Default)]
pub(crate) struct WaitingSteps(Mutex<BTreeMap<StepPath, Slot>>);

impl WaitingSteps {
    pub async fn run(&self, flow: &Definition, invocation: &Invocation, context: RunContext) -> StepOutcome {
        let slot = self.slot(&invocation.path);
        let outcome = advance(&mut *slot.lock().await, flow, invocation, context).await;
        if !matches!(outcome, StepOutcome::Calls(_)) {
            lock(&self.0).remove(&invocation.path);
        }
        outcome
    }

    pub async fn once(
        &self,
        flow: &Definition,
        invocation: &Invocation,
        name: &str,
        context: RunContext,
    ) -> Result<Value, String> {
        let slot = self.slot(&invocation.path);
        let mut coroutine = slot.lock().await;
        if coroutine.is_none()
            && let StepOutcome::Failed(reason) = advance(&mut coroutine, flow, invocation, context).await
        {
            return Err(reason);
        }
        let take = |waiting: &Coroutine| {
            lock(&waiting.calls.ledger).open.iter_mut().find(|call| call.name == name)?.side_effect.take()
        };
        let side_effect = coroutine.as_ref().and_then(take).ok_or_else(|| {
            let fix = "let it make the same calls each time, or run the method again with `from_task`";
            format!("the step did not come to `{name}` when it started again\n  fix: {fix}")
        })?;
        drop(coroutine);
        catch_panic(side_effect).await?
    }

    pub fn drop_within(&self, attempt: &StepPath) {
        lock(&self.0).retain(|path, _| !path.is_within(attempt));
    }

    fn slot(&self, path: &StepPath) -> Slot {
        lock(&self.0).entry(path.clone()).or_default().clone()
    }
}

/// Starts the function if need be, and empties the slot again once it has ended.
async fn advance(
    slot: &mut Option<Coroutine>,
    flow: &Definition,
    invocation: &Invocation,
    context: RunContext,
) -> StepOutcome {
    let Some(function) = flow.flow.as_ref().and_then(|flow| flow.functions.get(&invocation.function)) else {
        return StepOutcome::Failed(format!("the flow has no step named `{}`", invocation.function));
    };
    let coroutine = slot.get_or_insert_with(|| {
        let calls = Arc::<Calls>::default();
        Coroutine { work: function(Arc::new(invocation.clone()), calls.clone(), context), calls }
    });
    let outcome = coroutine.advance(invocation).await;
    slot.take_if(|_| !matches!(outcome, StepOutcome::Calls(_)));
    outcome
}
