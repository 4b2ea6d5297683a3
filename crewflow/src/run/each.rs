//! The same steps for each item of a list.

use std::num::NonZeroU32;

use crewcore::run::next_finished;
use crewcore::step::{Backend, Segment};
use serde_json::{Map, Value};

use super::WORK_PER_TURN;
use super::action::{Acted, Fault, Work};
use crate::data::{Datum, Snapshot, check_size};
use crate::expression::{kind_of, shown};
use crate::limits::MAX_ITEMS;
use crate::spec::{EachAction, EachStep};

impl<B: Backend> Work<'_, B> {
    /// After a failure no item starts, and those in flight finish.
    pub(super) async fn each(&self, each: &EachAction, snapshot: &Snapshot) -> Result<Acted, Fault> {
        let mut items = self.items(each, snapshot)?.into_iter().enumerate();
        let mut done: Vec<Option<Acted>> = (0..items.len()).map(|_| None).collect();
        let concurrency = each.concurrency.map_or(1, NonZeroU32::get) as usize;
        let mut seen = snapshot.clone();
        let mut running = Vec::new();
        let mut bytes = 0;
        let mut outcome = Ok(());
        for count in 1.. {
            while outcome.is_ok()
                && running.len() < concurrency
                && let Some((index, item)) = items.next()
            {
                let snapshot = Snapshot { item: Some(Datum::new(item)), ..seen.clone() };
                running.push(Box::pin(async move { (index, self.item(index + 1, &each.steps, snapshot).await) }));
            }
            let Some((index, acted)) = next_finished(&mut running).await else { break };
            outcome = outcome.and(acted.and_then(|acted| {
                bytes += acted.output.bytes;
                // What an item sees must not depend on which of the others were faster.
                if concurrency == 1 && !acted.changes.is_empty() {
                    seen.state.extend(acted.changes.clone());
                }
                done[index] = Some(acted);
                Ok(check_size(bytes, "its output")?)
            }));
            if count % WORK_PER_TURN == 0 {
                self.run.steps.yield_now().await;
            }
        }
        outcome?;
        self.gathered(done.into_iter().flatten(), concurrency)
    }

    fn items(&self, each: &EachAction, snapshot: &Snapshot) -> Result<Vec<Value>, String> {
        let secrets = &self.report.secrets;
        match each.list.evaluate(snapshot, secrets)? {
            Value::Array(items) if items.len() > MAX_ITEMS => {
                Err(format!("its list has more than the limit of {MAX_ITEMS} items\n  fix: split it into several runs"))
            }
            Value::Array(items) => Ok(items),
            other => {
                let fault = format!("{} gives {}, which is {}", each.list, shown(&other, secrets), kind_of(&other));
                Err(format!("{fault}\n  fix: give `in` a list"))
            }
        }
    }

    /// Its output is that of its last step that ran.
    async fn item(&self, number: usize, steps: &[EachStep], mut snapshot: Snapshot) -> Result<Acted, Fault> {
        let mut item = Acted { output: Datum::new(Value::Null), changes: Map::new() };
        let path = self.path.child(Segment::Item(number));
        for step in steps {
            let within = |fault: Fault| fault.within(&format!("item {number}, step `{}`", step.name.value));
            if !self.is_wanted(step, &snapshot).map_err(|reason| within(reason.into()))? {
                continue;
            }
            let work = self.at(path.child(Segment::Step(step.name.as_str().into())));
            let Acted { output, changes } = work.act_once(&step.action, &snapshot).await.map_err(within)?;
            snapshot.steps.insert(&step.name, output.clone());
            if !changes.is_empty() {
                snapshot.state.extend(changes.clone());
                item.changes.extend(changes);
            }
            item.output = output;
        }
        Ok(item)
    }

    fn is_wanted(&self, step: &EachStep, snapshot: &Snapshot) -> Result<bool, String> {
        let Some(condition) = &step.condition else { return Ok(true) };
        let secrets = &self.report.secrets;
        let value = condition.evaluate(snapshot, secrets)?;
        value.as_bool().ok_or_else(|| {
            let fault = format!("{condition} gives {}, which is {}", shown(&value, secrets), kind_of(&value));
            format!("{fault}\n  fix: give `if` a comparison")
        })
    }

    fn gathered(&self, items: impl Iterator<Item = Acted>, concurrency: usize) -> Result<Acted, Fault> {
        let mut outputs = Vec::new();
        let mut changes = Map::new();
        for item in items {
            if let Some(field) = item.changes.keys().find(|field| concurrency > 1 && changes.contains_key(*field)) {
                let fault = format!("several items changed `{field}` at once, and only one change could stay");
                return Err(format!("{fault}\n  fix: gather their outputs with `set`, or remove `concurrency`").into());
            }
            changes.extend(item.changes);
            outputs.push(Value::clone(&item.output.json));
        }
        Ok(Acted { output: Datum::within_limits(outputs.into(), "its output")?, changes })
    }
}
