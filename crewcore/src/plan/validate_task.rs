//! The checks of one task's settings.

use lazy_regex::regex_is_match;

use super::validate_wrapped::check_program;
use super::{condition, earlier_names, list_source_of, output_path};
use crate::base::problem::{Located, Problem, with_flag_fix};
use crate::base::text::{excerpt, quoted, suggest};
use crate::spec::{CrewSpec, Guardrail, TaskSpec};

pub(super) fn check_task(
    spec: &CrewSpec,
    index: usize,
    name: &str,
    task: &Located<TaskSpec>,
    problems: &mut Vec<Problem>,
) {
    let agents = || spec.agents.keys().map(String::as_str);
    match &task.agent {
        Some(agent) if !spec.agents.contains_key(&agent.value) => problems.push(agent.place.error(
            format!("the task `{name}` names the agent `{}`, which does not exist", agent.value),
            suggest(agent, agents(), "declare that agent"),
        )),
        None if spec.leader_of(task).is_none() => {
            let choices =
                if spec.agents.is_empty() { "an agent that you declare".to_owned() } else { quoted(agents()) };
            let place = if spec.is_from_crewai {
                format!(" under `tasks: {name}:` in a crew.yaml beside these files")
            } else {
                String::new()
            };
            let fix = format!("set `agent` to {choices}{place}, or let a manager choose with");
            let problem =
                task.place.error(format!("the task `{name}` has no agent"), format!("{fix} `process: hierarchical`"));
            problems.push(with_flag_fix(problem, format!("{fix} `--process hierarchical`")));
        }
        _ => {}
    }
    for earlier in task.context.iter().flatten() {
        let fault = |why: &str| format!("the context of `{name}` names `{}`, which {why}", earlier.value);
        problems.push(match spec.tasks.get_index_of(&earlier.value) {
            Some(position) if position < index => continue,
            Some(position) if position == index => earlier.place.error(fault("is the task itself"), "remove it"),
            Some(_) => earlier.place.error(fault("runs later"), format!("move `{}` above `{name}`", earlier.value)),
            None => earlier.place.error(
                fault("is not a task"),
                suggest(earlier, spec.tasks.keys().take(index).map(String::as_str), "remove it"),
            ),
        });
    }
    check_flow(spec, index, name, task, problems);
    problems.extend(task.guardrails.iter().filter_map(check_guardrail));
    if task.description.trim().is_empty() && task.prompt.is_none() {
        let fault = format!("the `description` of the task `{name}` is empty, so its agent is not told what to do");
        problems.push(task.place.warning(fault, "say what to do"));
    }
    if let Some(output) = task.output_json.as_ref().filter(|_| task.markdown) {
        problems.push(output.place.warning("`markdown` has no effect on an answer that is JSON", "remove `markdown`"));
    }
    problems.extend(task.output_file.iter().filter_map(|path| output_path::checked(path, path).err()));
}

fn check_guardrail(Located { value: guardrail, place }: &Located<Guardrail>) -> Option<Problem> {
    if let Some(command) = guardrail.command() {
        return check_program(&command.endpoint, place);
    }
    let words: Vec<_> = guardrail.name.split_whitespace().collect();
    let is_a_script = |word: &str| regex_is_match!(r"^(\.{0,2}|~)/[^/]|\.(sh|py|js|mjs|ts|rb|pl|ps1|bat|exe)$", word);
    let is_a_launcher = |word: &str| regex_is_match!(r"^(sh|bash|python[0-9.]*|node|npx|uv|uvx|ruby|perl)$", word);
    let reads_as_a_command = words.first().is_some_and(|first| is_a_script(first) || is_a_launcher(first));
    (reads_as_a_command && guardrail.value.is_none()).then(|| {
        place.warning(
            format!(
                "the guardrail `{}` is not run: a model judges the answer by it, as words",
                excerpt(&guardrail.name, 80)
            ),
            format!("to run it, write `guardrail: {{ command: [{}] }}`", excerpt(&words.join(", "), 80)),
        )
    })
}

fn check_flow(spec: &CrewSpec, index: usize, name: &str, task: &TaskSpec, problems: &mut Vec<Problem>) {
    if let Some(text) = task.for_each.as_ref().filter(|_| list_source_of(spec, index).is_none()) {
        let first = text.split('.').next().unwrap_or_default();
        let fix = suggest(first, earlier_names(spec, index), "write TASK, TASK.FIELD or inputs.NAME");
        problems.push(
            text.place.error(format!("`for_each` of `{name}` names `{first}`, which is not an earlier task"), fix),
        );
    }
    if let Some(expression) = task.condition.as_ref().filter(|condition| condition.value.value.is_none())
        && let Some((fault, fix)) = condition::fault(&expression.name, &earlier_names(spec, index))
    {
        problems.push(expression.place.error(format!("the condition of `{name}` {fault}"), fix));
    }
    if let Some(review) = task.review.as_ref().filter(|review| !spec.agents.contains_key(&review.agent)) {
        if review.agent.is_empty() {
            return problems
                .push(review.place.error(format!("the review of `{name}` names no agent"), "name its reviewer"));
        }
        let fault = format!("the review of `{name}` names the agent `{}`, which does not exist", review.agent);
        problems.push(review.place.error(fault, suggest(&review.agent, spec.workers(), "declare that agent")));
    }
}
