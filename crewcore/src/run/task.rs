//! One task, or one item of it, from its brief to its checked and written answer.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::Run;
use super::agent::Conversation;
use super::checks::Checks;
use super::job::Job;
use super::task_context::TaskContext;
use crate::plan::{Plan, PlannedTask};
use crate::prompts;
use crate::spec::TaskSpec;
use crate::step::authored_prompt::{AuthoredText, label};
use crate::step::requests::WriteOutput;
use crate::step::{Backend, Hook, Segment, Step, StepPath, Steps};
use crate::values::event::Event;
use crate::values::failure::{Failure, inapplicable};
use crate::values::output::TaskOutput;
use crate::values::scope::{Scope, TaskBrief};

pub(super) struct Assignment<'a> {
    plan: &'a Plan,
    pub task: &'a PlannedTask,
    /// The task's, or as in `research[1]`.
    pub name: String,
    path: StepPath,
    /// With its inputs and item filled in.
    pub spec: TaskSpec,
    item: Option<&'a Value>,
    pub context: Vec<&'a TaskOutput>,
    authored_context: &'a Arc<AuthoredText>,
    part_of_plan: Option<&'a String>,
    /// If there are any, its answer must be one of them.
    pub labels: &'a [String],
}

impl<'a> Assignment<'a> {
    /// `item` is one of a `for_each`, with its number.
    pub fn new(
        root: &StepPath,
        plan: &'a Plan,
        task: &'a PlannedTask,
        item: Option<(usize, &'a Value)>,
        context: &'a TaskContext,
        part_of_plan: Option<&'a String>,
    ) -> Self {
        let (name, path) = match item {
            Some((number, _)) => {
                (format!("{}[{number}]", task.name), root.task(&task.name).child(Segment::Item(number)))
            }
            None => (task.name.clone(), root.task(&task.name)),
        };
        let authored_context = &context.authored;
        let context = context.outputs(item.map_or(0, |(number, _)| number - 1));
        let item = item.map(|(_, item)| item);
        let is_last = plan.tasks.last().is_some_and(|last| last.name == task.name);
        let labels = if is_last { plan.labels.as_slice() } else { &[] };
        let spec = plan.filled(task, item);
        Self { plan, task, name, path, spec, item, context, authored_context, part_of_plan, labels }
    }

    pub async fn run<B: Backend>(&self, run: &Run<'_, B>) -> Result<TaskOutput, Failure> {
        let Self { plan, task, name, .. } = self;
        let steps = run.steps;
        let mut job = Job::new(run, self.path.clone(), name, task.leader, &[]);
        job.schema = self.spec.output_schema().map(|output| &output.schema);
        job.focus = self.spec.focus.as_deref();
        match task.assignee {
            Some(assignee) => job.coworkers = vec![(assignee, &task.sources)],
            None => job.sources = &task.sources,
        }
        steps.report.emit(|run_id| Event::TaskStarted { run_id, task: name.clone(), agent: job.scope.role.to_owned() });
        let output = job.timed(self.solve(&job)).await?;
        // Reported before it is written, so that a full disk cannot lose the answer.
        steps.report.emit(|run_id| Event::TaskFinished { run_id, output: output.clone() });
        write_answer(steps, &self.path, plan, task, self.item, &output).await?;
        self.remember(run, &self.path, &output.raw).await?;
        Ok(output)
    }

    async fn solve<B: Backend>(&self, job: &Job<'_, B>) -> Result<TaskOutput, Failure> {
        let spec = self.brief(job).await?;
        let mut conversation = Conversation::open(job).await?;
        let mut background = job.retrieve(&spec.description).await?;
        background.extend(self.resources(&mut conversation).await?);
        background.extend(conversation.attach(&spec).await?);
        conversation.images.extend_from_slice(&self.plan.chat.images);
        background.extend(job.run.transcript.clone());
        background.extend(prompts::context(&self.context));
        if spec.cite_sources {
            let instructions = job.steps.memoize(job.at(&self.path.named("sources")), job.citing_instructions()).await;
            let can_read = !conversation.offer.tools.is_empty() || !job.coworkers.is_empty();
            // A task that is read back may get ahead of the one that read its pages, so what was stored counts too.
            if let Some(lack) = job.lack_of_sources().filter(|_| !can_read && !instructions.contains("\n- ")) {
                let fix = "name pages that load, or give an agent tools that search and read";
                return Err(inapplicable(&self.name, "cite_sources", format!("{lack}\n  fix: {fix}")));
            }
            background.push(instructions);
        }
        conversation.authored.add_task(&spec, self.authored_context.clone());
        conversation.brief = format!("{}\n{}", spec.description.value, spec.expected_output.value);
        let mut request = prompts::task(&spec, self.part_of_plan.map(String::as_str));
        if !self.labels.is_empty() {
            conversation.authored.add(label::LABELS, self.labels.join(", "));
            request.push(prompts::one_label(self.labels));
        }
        conversation.begin(background, request).await;
        let mut checks = Checks::new(self, &spec, job);
        let output = checks.obtain_answer(&mut conversation).await?;

        let mut changed = output.raw.clone();
        job.hook_or_stop(&self.path, "the answer", Hook::AfterTask(&mut changed)).await?;
        if changed == output.raw {
            return Ok(output);
        }
        let checked = checks.typed(&changed, conversation.edition);
        checked.map_err(|reason| Failure::InvalidAnswer {
            task: self.name.clone(),
            reason: format!("after a hook changed it, {reason}"),
            answer: changed,
        })
    }

    async fn brief<B: Backend>(&self, job: &Job<'_, B>) -> Result<TaskSpec, Failure> {
        let mut spec = self.spec.clone();
        let mut brief =
            TaskBrief { description: self.description(job).await?, expected_output: spec.expected_output.value };
        job.hook_or_stop(&self.path, "the start", Hook::BeforeTask(&mut brief)).await?;
        spec.description.value = brief.description;
        spec.expected_output.value = brief.expected_output;
        Ok(spec)
    }
}

pub(super) async fn write_answer<B: Backend>(
    steps: &Steps<'_, B>,
    path: &StepPath,
    plan: &Plan,
    task: &PlannedTask,
    item: Option<&Value>,
    output: &TaskOutput,
) -> Result<(), Failure> {
    let refused = |problem: crate::base::problem::Problem| {
        inapplicable(&output.name, "output_file", problem.message().to_owned())
    };
    let file = plan.output_file(task, item).map_err(refused)?;
    let Some(file) = file.filter(|_| steps.trial().is_none()) else { return Ok(()) };
    let write = path.named("write");
    // A file that was written is left alone, since somebody may have edited it. On Temporal, the first release
    // stored that step without the file's name.
    if !steps.has_succeeded(&write) {
        let path = write.child(Segment::File(file.display().to_string().into()));
        let step = Step { path: &path, scope: Scope { task: &output.name, ..Scope::default() } };
        let request = WriteOutput {
            path: Cow::Borrowed(&file),
            text: Cow::Borrowed(&output.raw),
            create_directory: task.spec.create_directory.unwrap_or(true),
        };
        steps.run(step, &request).await.map_err(|reason| Failure::OutputFile { path: file.clone(), reason })?;
    }
    steps.report.emit(|run_id| Event::FileWritten { run_id, task: output.name.clone(), path: file });
    Ok(())
}
