//! What a task sees of earlier answers.
//!
//! By default an item of a `for_each` is not sent the list that it is from, or the answers to the other items of that
//! list, since the bytes sent would grow with the square of the list. A `context` that is written out is sent whole.

use std::sync::Arc;

use crate::plan::{ListSource, Plan};
use crate::step::authored_prompt::AuthoredText;
use crate::values::output::TaskOutput;

pub(super) struct TaskContext {
    parts: Vec<Part>,
    /// All of every answer, which is what a replay compares.
    pub authored: Arc<AuthoredText>,
}

enum Part {
    Whole(Arc<TaskOutput>),
    /// The output of a `for_each` over the same items, of which each item sees only its own.
    SameItem(Arc<TaskOutput>),
}

impl TaskContext {
    /// `earlier` has the answers in the task's `context`, each with the index of its own task.
    pub fn new(plan: &Plan, task: usize, earlier: Vec<(usize, Arc<TaskOutput>)>) -> Self {
        let authored = Arc::new(AuthoredText::of_context(earlier.iter().map(|(_, output)| &**output)));
        let origin = origin_of_items(plan, task).filter(|_| plan.tasks[task].spec.context.is_none());
        let part = |(index, output): (usize, Arc<TaskOutput>)| match origin {
            Some(list) if list.task == Some(index) => list.without_list(&output).map(|rest| Part::Whole(rest.into())),
            Some(list) if origin_of_items(plan, index) == Some(list) => Some(Part::SameItem(output)),
            _ => Some(Part::Whole(output)),
        };
        Self { parts: earlier.into_iter().filter_map(part).collect(), authored }
    }

    /// `position` is that of the item, from 0.
    pub fn outputs(&self, position: usize) -> Vec<&TaskOutput> {
        let mut outputs = Vec::new();
        for part in &self.parts {
            match part {
                Part::Whole(output) => outputs.push(&**output),
                Part::SameItem(output) => outputs.extend(output.items.get(position)),
            }
        }
        outputs
    }
}

/// The task in a written `context` whose answer grows with the list, if there is one.
pub(super) fn growing_context(plan: &Plan, task: usize) -> Option<&str> {
    let list = origin_of_items(plan, task).filter(|_| plan.tasks[task].spec.context.is_some())?;
    let grows = |earlier: &&usize| list.task == Some(**earlier) || origin_of_items(plan, **earlier) == Some(list);
    plan.tasks[task].context.iter().find(grows).map(|earlier| plan.tasks[*earlier].name.as_str())
}

/// The list that a task's items first came from, through any `for_each` that gave one answer for each.
fn origin_of_items(plan: &Plan, task: usize) -> Option<&ListSource> {
    let list = plan.tasks[task].for_each.as_ref()?;
    list.task.and_then(|earlier| origin_of_items(plan, earlier)).or(Some(list))
}
