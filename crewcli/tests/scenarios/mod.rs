//! One table of scenarios, which the `cli` tests run on the journal and the `temporal` tests on Temporal.

mod drift;
mod trap;

use crewkit::prelude::*;
use crewkit::{CrewBuilder, QuestionKind, Resume, Status};
use crewtest::Project;

use crate::back_end::BackEnd;
use trap::{Trap, Traps};

/// Where a run is stopped, and how. Every run also pauses for an approval and for a review.
const SCENARIOS: &[(&str, Trap)] = &[
    ("plan", Trap::Fail),
    ("plan", Trap::Hang),
    ("before task", Trap::Fail),
    ("before task", Trap::Hang),
    ("list tools", Trap::Hang),
    ("before model", Trap::Fail),
    ("call", Trap::Fail),
    ("call", Trap::Hang),
    ("after model", Trap::Fail),
    ("before tool", Trap::Hang),
    ("tool", Trap::Hang),
    ("after tool", Trap::Hang),
    ("coworker", Trap::Hang),
    ("answer", Trap::SayNothing),
    ("answer", Trap::OnlyAnnounce),
    ("guardrail", Trap::Fail),
    ("judge", Trap::Fail),
    ("review", Trap::Hang),
    ("after task", Trap::Fail),
    ("condition", Trap::Fail),
    ("last", Trap::Overrun),
];

fn crew(project: &Project, traps: &Traps) -> CrewBuilder {
    let yaml = json!({
        "planning": true,
        "mcp_servers": { "fake": project.server("fake", json!({ "tools": ["echo"] })) },
        "agents": {
            "boss": { "role": "Boss", "goal": "G", "backstory": "B", "allow_delegation": true, "inject_date": true, "require_approval": ["send"] },
            "helper": { "role": "Helper", "goal": "G", "backstory": "B" },
            "critic": { "role": "Critic", "goal": "G", "backstory": "B" },
            "closer": { "role": "Closer", "goal": "G", "backstory": "B", "max_execution_time": 5 },
        },
        "tasks": {
            "work": {
                "agent": "boss", "description": "Work.", "expected_output": "E", "prompt": "fake#greet", "resources": ["fake#note://today"],
                "guardrails": ["checked_in_code", "It is polite."], "guardrail_max_retries": 0, "review": "critic", "human_input": true,
                "output_file": "out/work.md",
            },
            "close": { "agent": "closer", "description": "Close.", "expected_output": "E", "condition": "in_code" },
        },
    });
    project.write("crew.yaml", yaml.to_string());
    let (guardrail, condition) = (traps.clone(), traps.clone());
    Crew::from_dir(project.path())
        .llm(traps.clone())
        .hooks(traps.clone())
        .edit_agent("boss", |agent| agent.toolset("letters", traps.clone()))
        .register_guardrail("checked_in_code", move |_: &_| guardrail.pass_now("guardrail"))
        .register_condition("in_code", move |_: &_| condition.pass_now("condition").map(|()| true).unwrap())
}

/// Resumes, with the decision that lets it go on, until it has completed. Returns how each attempt before had ended.
async fn finish(back_end: &BackEnd, crew: &Crew, traps: &Traps) -> (CrewOutput, Vec<Status>) {
    let mut endings = Vec::new();
    let mut kickoff = crew.kickoff(());
    while endings.len() < 6 {
        let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
        let attempt = back_end.place(kickoff).on_event(move |event| drop(sender.send(event.run_id().to_owned())));
        let outcome = tokio::select! {
            outcome = attempt => Some(outcome),
            () = traps.is_hanging.notified() => None,
        };
        let stopped = match outcome {
            Some(Ok(output)) => return (output, endings),
            Some(Err(error)) => error.output().cloned().unwrap_or_else(|| panic!("{error}")),
            None => {
                let run_id = back_end.kill(crew, events.try_recv().ok()).await;
                endings.push(Status::Interrupted);
                kickoff = crew.resume(run_id);
                continue;
            }
        };
        let resume = Resume::new(&stopped.run_id);
        kickoff = crew.resume(match stopped.questions.first().map(|question| question.kind) {
            Some(QuestionKind::UnknownOutcome) => resume.retry(),
            Some(_) => resume.approve(),
            None => resume,
        });
        endings.push(stopped.status);
    }
    panic!("it never completed: {endings:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_fails_or_is_killed_at_any_step_ends_as_if_it_had_not_and_repeats_only_that_step() {
    let mut back_end = BackEnd::new();
    let (project, plain) = (Project::empty(), Traps::none());
    let untrapped = back_end.start(crew(&project, &plain)).await;
    let (expected, endings) = finish(&back_end, &untrapped, &plain).await;
    assert_eq!((expected.raw.as_str(), endings), ("Closed.", vec![Status::Paused; 2]));

    for (point, trap) in SCENARIOS {
        let (project, traps) = (Project::empty(), Traps::at(point, *trap));
        let crew = back_end.start(crew(&project, &traps)).await;

        let (output, endings) = finish(&back_end, &crew, &traps).await;

        let scenario = format!("{trap:?} at {point}");
        let stopped_as = if *trap == Trap::Hang { Status::Interrupted } else { Status::Failed };
        assert_eq!(
            endings.iter().filter(|status| **status != Status::Paused).collect::<Vec<_>>(),
            [&stopped_as],
            "{scenario}"
        );
        let work_of =
            |output: &CrewOutput| output.tasks.iter().map(|task| json!([task.raw, task.tool_calls])).collect::<Value>();
        assert_eq!(work_of(&output), work_of(&expected), "{scenario}");
        assert_eq!(traps.passed(), plain.passed(), "{scenario}");
        assert_eq!(project.read("out/work.md"), "Done.", "{scenario}");
        let asked_about_its_outcome = output.decisions.iter().any(|it| it.kind == QuestionKind::UnknownOutcome);
        assert_eq!(asked_about_its_outcome, *point == "tool", "{scenario}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prompt_that_could_not_be_read_and_a_file_that_could_not_be_written_are_tried_again() {
    let (mut back_end, project, traps) = (BackEnd::new(), Project::empty(), Traps::none());
    let without_its_server = crew(&project, &traps).replace_mcp_server("fake", McpServerStdio::new("no-such-program"));
    let broken = back_end.start(without_its_server).await;
    project.write("out", "a file where the folder should be");

    let unread = back_end.place(broken.kickoff(())).await.unwrap_err();
    let run_id = &unread.output().unwrap().run_id;
    let mended = back_end.start(crew(&project, &traps)).await;
    for resume in [Resume::new(run_id), Resume::new(run_id).approve()] {
        assert_eq!(back_end.place(mended.resume(resume)).await.unwrap_err().output().unwrap().status, Status::Paused);
    }
    let unwritten = back_end.place(mended.resume(Resume::new(run_id).approve())).await.unwrap_err();
    std::fs::remove_file(project.path().join("out")).unwrap();
    back_end.place(mended.resume(run_id)).await.unwrap();

    crewtest::assert_has(format!("{unread} {unwritten}"), &["its prompt cannot be read", "cannot write"]);
    assert_eq!(project.read("out/work.md"), "Done.");
    assert!(traps.passed().values().all(|count| *count == 1), "{:?}", traps.passed());
}
