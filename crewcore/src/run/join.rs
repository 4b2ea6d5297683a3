use std::future::poll_fn;
use std::task::Poll;

use futures::FutureExt;
use futures::future::maybe_done;

/// Runs futures together and returns their outputs in order.
///
/// Unlike `join_all`, it always polls in order with the caller's waker, which deterministic replay depends on.
pub async fn join_in_order<F: Future>(futures: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    let mut slots: Vec<_> = futures.into_iter().map(|future| Box::pin(maybe_done(future))).collect();
    poll_fn(|context| {
        let pending = slots.iter_mut().map(|slot| slot.as_mut().poll(context)).filter(Poll::is_pending).count();
        if pending == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    slots.iter_mut().filter_map(|slot| slot.as_mut().take_output()).collect()
}

/// Takes the first of `running` to finish out of it, polling in the same way. `None` if there is none.
pub async fn next_finished<F: Future + Unpin>(running: &mut Vec<F>) -> Option<F::Output> {
    poll_fn(|context| {
        for position in 0..running.len() {
            if let Poll::Ready(output) = running[position].poll_unpin(context) {
                running.remove(position);
                return Poll::Ready(Some(output));
            }
        }
        if running.is_empty() { Poll::Ready(None) } else { Poll::Pending }
    })
    .await
}
