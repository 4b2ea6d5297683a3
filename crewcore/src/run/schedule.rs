//! Which task runs when.
//!
//! An ordinary task waits for every task before it, and holds up every task after it. An async task waits only for
//! the ordinary ones and for those that it names. After a failure nothing new starts, and what is in flight finishes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use serde_json::Value;
use tracing::{Instrument, Span};

use super::Run;
use super::join::next_finished;
use super::task::{Assignment, write_answer};
use super::task_context::{TaskContext, growing_context};
use crate::plan::{Plan, PlannedTask, condition, normalized_path};
use crate::step::requests::RunCondition;
use crate::step::{Backend, Step, StepPath, Steps};
use crate::values::condition::ConditionContext;
use crate::values::event::Event;
use crate::values::failure::{Failure, inapplicable};
use crate::values::output::TaskOutput;
use crate::values::scope::Scope;
use crate::values::spans;

/// Past this many items, sending each of them the whole list costs enough to be warned of.
const MANY_ITEMS: usize = 50;

enum Stage {
    Waiting,
    /// The answer of each item so far. A task without `for_each` is its own one item.
    Running(Vec<Option<TaskOutput>>),
    Done(Arc<TaskOutput>),
}

/// A task, or one item of it, that may start.
struct Unit {
    task: usize,
    position: usize,
    item: Option<Value>,
    context: Arc<TaskContext>,
}

struct Schedule<'a, B> {
    steps: &'a Steps<'a, B>,
    root: &'a StepPath,
    plan: &'a Plan,
    stages: Vec<Stage>,
    ready: VecDeque<Unit>,
}

/// `parts` is each task's part of the crew's plan, by name.
pub(super) async fn run_tasks<B: Backend>(run: &Run<'_, B>, parts: &BTreeMap<String, String>) -> Result<(), Failure> {
    let Run { steps, root, .. } = *run;
    let plan = run.crew.plan;
    let stages = plan.tasks.iter().map(|_| Stage::Waiting).collect();
    let mut schedule = Schedule { steps, root, plan, stages, ready: VecDeque::new() };
    let mut running = Vec::new();
    let mut outcome = schedule.open_tasks().await;
    loop {
        while outcome.is_ok()
            && running.len() < plan.max_concurrency
            && let Some(unit) = schedule.ready.pop_front()
        {
            let task = &plan.tasks[unit.task];
            let span = spans::agent(&task.name, &plan.agents[task.leader].name);
            let work = async move {
                let item = unit.item.as_ref().map(|item| (unit.position + 1, item));
                let assignment = Assignment::new(root, plan, task, item, &unit.context, parts.get(&task.name));
                let result = assignment.run(run).await.inspect_err(|_| spans::fail(&Span::current(), "failed"));
                (unit, result)
            };
            running.push(Box::pin(work.instrument(span)));
        }
        let Some((unit, result)) = next_finished(&mut running).await else { return outcome };
        let result = match result {
            Ok(output) => schedule.record(&unit, output).await,
            Err(failure) => Err(failure),
        };
        match (&outcome, result) {
            (Ok(()), Ok(())) => outcome = schedule.open_tasks().await,
            (Ok(()), Err(failure)) => outcome = Err(failure),
            (Err(first), Err(another)) if *first != another => steps.report.warn(another.to_string()),
            (Err(_), _) => {}
        }
    }
}

impl<B: Backend> Schedule<'_, B> {
    fn output(&self, task: usize) -> Option<&Arc<TaskOutput>> {
        if let Stage::Done(output) = &self.stages[task] { Some(output) } else { None }
    }

    /// The answers that a task sees, each with the index of its own task.
    fn context(&self, task: usize) -> Vec<(usize, Arc<TaskOutput>)> {
        let outputs =
            self.plan.tasks[task].context.iter().filter_map(|earlier| Some((*earlier, self.output(*earlier)?.clone())));
        outputs.filter(|(_, output)| !output.skipped).collect()
    }

    /// Opens each task that has nothing left to wait for.
    async fn open_tasks(&mut self) -> Result<(), Failure> {
        let mut is_first_open = true;
        for (index, task) in self.plan.tasks.iter().enumerate().take(self.plan.tasks_to_run()) {
            let mut named = task.context.iter().copied().chain(task.for_each.as_ref().and_then(|source| source.task));
            // A condition may look at any earlier answer.
            let may_overtake = task.spec.async_execution && task.spec.condition.is_none();
            if matches!(self.stages[index], Stage::Waiting)
                && (is_first_open || (may_overtake && named.all(|earlier| self.output(earlier).is_some())))
            {
                self.open(index).await?;
            }
            match (self.output(index), task.spec.async_execution) {
                (Some(_), _) => {}
                (None, true) => is_first_open = false,
                (None, false) => break,
            }
        }
        Ok(())
    }

    async fn open(&mut self, index: usize) -> Result<(), Failure> {
        let task = &self.plan.tasks[index];
        let source = task.for_each.as_ref().and_then(|source| self.output(source.task?)).cloned();
        if source.as_ref().is_some_and(|source| source.skipped) || !self.condition_holds(index).await? {
            self.report(index, TaskOutput { skipped: true, ..self.blank(index) });
            return Ok(());
        }
        let items: Vec<_> = match &task.for_each {
            Some(list) => (list.items(source.as_deref(), &self.plan.inputs))
                .map_err(|reason| inapplicable(&task.name, "for_each", reason))?
                .into_iter()
                .map(Some)
                .collect(),
            None => vec![None],
        };
        self.check_output_files(task, &items)?;
        self.stages[index] = Stage::Running(vec![None; items.len()]);
        if items.is_empty() {
            self.steps.report.warn(format!("task `{}`: the list of its `for_each` is empty", task.name));
            return self.gather(index, Vec::new()).await;
        }
        if let Some(earlier) = growing_context(self.plan, index).filter(|_| items.len() > MANY_ITEMS) {
            self.steps.report.warn(format!(
                "task `{}`: each of its {} items is sent all of `{earlier}`, because `context` names it; remove `context` unless each needs the others",
                task.name,
                items.len()
            ));
        }
        let context = Arc::new(TaskContext::new(self.plan, index, self.context(index)));
        let unit = |(position, item)| Unit { task: index, position, item, context: context.clone() };
        self.ready.extend(items.into_iter().enumerate().map(unit));
        Ok(())
    }

    /// Refuses a file that an item may not have, before any item is paid for.
    fn check_output_files(&self, task: &PlannedTask, items: &[Option<Value>]) -> Result<(), Failure> {
        let mut taken = BTreeSet::new();
        for item in items.iter().flatten() {
            let file = self.plan.output_file(task, Some(item));
            let file = file.map_err(|problem| inapplicable(&task.name, "output_file", problem.message().to_owned()))?;
            let Some(file) = file.map(|file| file.display().to_string()) else { break };
            if !taken.insert(normalized_path(&file)) {
                let name = &task.name;
                self.steps
                    .report
                    .warn(format!("task `{name}`: several items write {file}, so only the last answer stays there"));
            }
        }
        Ok(())
    }

    async fn condition_holds(&self, index: usize) -> Result<bool, Failure> {
        let task = &self.plan.tasks[index];
        let Some(code) = task.spec.condition.as_deref() else { return Ok(true) };
        let earlier = (0..index).filter_map(|earlier| Some(&**self.output(earlier)?)).collect();
        let context = ConditionContext { inputs: &self.plan.inputs, earlier };
        let holds = match code.value {
            Some(_) => {
                let path = self.root.task(&task.name).named("condition");
                let step = Step { path: &path, scope: Scope { task: &task.name, ..Scope::default() } };
                let earlier = context.earlier.into_iter().map(Cow::Borrowed).collect();
                self.steps.run(step, &RunCondition { inputs: Cow::Borrowed(context.inputs), earlier }).await
            }
            None => condition::evaluate(&code.name, &context),
        };
        holds.map_err(|reason| inapplicable(&task.name, "condition", reason))
    }

    async fn record(&mut self, unit: &Unit, output: TaskOutput) -> Result<(), Failure> {
        let (Stage::Running(answers), Some(_)) = (&mut self.stages[unit.task], &unit.item) else {
            self.stages[unit.task] = Stage::Done(Arc::new(output));
            return Ok(());
        };
        answers[unit.position] = Some(output);
        if answers.iter().rev().any(Option::is_none) {
            return Ok(());
        }
        let items = answers.drain(..).flatten().collect();
        self.gather(unit.task, items).await
    }

    /// Finishes a `for_each`, whose answer is made of those of its items.
    async fn gather(&mut self, index: usize, items: Vec<TaskOutput>) -> Result<(), Failure> {
        let task = &self.plan.tasks[index];
        let json: Value =
            items.iter().map(|item| item.json.clone().unwrap_or_else(|| item.raw.as_str().into())).collect();
        let raw = match task.spec.output_json {
            Some(_) => crate::base::json::to_text(&json),
            None => items.iter().map(|item| item.raw.as_str()).collect::<Vec<_>>().join("\n\n"),
        };
        let output = TaskOutput { raw, json: Some(json), items, ..self.blank(index) };
        self.report(index, output.clone());
        write_answer(self.steps, &self.root.task(&task.name), self.plan, task, None, &output).await
    }

    fn blank(&self, index: usize) -> TaskOutput {
        let task = &self.plan.tasks[index];
        TaskOutput {
            name: task.name.clone(),
            agent: self.plan.agents[task.leader].role().to_owned(),
            ..TaskOutput::default()
        }
    }

    fn report(&mut self, index: usize, output: TaskOutput) {
        self.steps.report.emit(|run_id| Event::TaskFinished { run_id, output: output.clone() });
        self.stages[index] = Stage::Done(Arc::new(output));
    }
}
