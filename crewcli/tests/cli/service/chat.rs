//! Sessions, over HTTP and in `crew chat`.

use std::fs::File;

use crewtest::{Client, MockModel, Project, Ran, Reply, assert_has, assert_lacks, desk};
use serde_json::json;

use super::serve;
use crate::{crew, each, obliging, task, with, with_tasks};

pub fn chat(project: &Project, model: &MockModel, flags: &[&str], lines: &str) -> Ran {
    let input = File::open(project.write("typed.txt", lines).path().join("typed.txt")).unwrap();
    Ran::of(crew(project, &["chat"]).args(flags).envs(model.variables()).stdin(input))
}

#[test]
fn a_turn_sees_the_turns_that_completed_and_no_other_sessions() {
    let project = desk::project();
    let served = serve(&project, &desk::model(), &[]);
    let [mine, theirs] = [(); 2].map(|()| served.new_session());

    assert_eq!(served.say(&mine, "I am Zoë").1["raw"], "re: I am Zoë");
    assert_eq!(served.say(&mine, "fail Quux").1["status"], "failed");

    let recalled = [(&mine, "recall Zoë"), (&mine, "recall Quux"), (&theirs, "recall Zoë")];
    assert_eq!(recalled.map(|(session, text)| served.say(session, text).1["raw"].take()), ["Yes", "No", "No"]);
    let path = format!("/v1/sessions/{theirs}");
    assert_eq!(each(&served.get(&path).1["messages"], "content"), json!(["recall Zoë", "No"]));
    assert_eq!((Client::send(served.request("DELETE", &path)).0, served.get(&path).0), (204, 404));
}

#[test]
fn a_session_takes_one_turn_at_a_time_also_over_a_restart() {
    let (project, model) = (desk::project(), desk::model());
    let served = serve(&project, &model, &[]);
    let session = served.new_session();
    let paused = served.say(&session, "refund A-77").1;
    drop(served);
    let served = serve(&project, &model, &[]);

    assert_eq!(served.say(&session, "Well?").0, 409);

    served.answer(&paused, json!({ "decision": "approve" }));
    assert_eq!(served.say(&session, "recall A-77").1["raw"], "Yes");
}

#[test]
fn a_long_session_is_summed_up_and_each_part_only_once() {
    let project = Project::empty();
    let llm = json!({ "model": "openai/mock", "context_window": 4000 });
    project.write("crew.yaml", with(desk::crew(&project), json!({ "llm": llm })).to_string());
    let model = MockModel::answering(|request| match request.prompt().contains("Write the minutes") {
        true => Reply::say(if request.prompt().contains("Zoë") { "The user is Zoë." } else { "Nothing." }),
        false => desk::reply(request),
    });
    let served = serve(&project, &model, &[]);
    let session = served.new_session();
    served.say(&session, "I am Zoë");

    (0..12).for_each(|turn| drop(served.say(&session, &format!("Turn {turn}. {}", "So on. ".repeat(40)))));

    assert_eq!(served.say(&session, "recall Zoë").1["raw"], "Yes");
    assert_has(model.last().prompt(), &["The user is Zoë.", "Turn 11."]);
    assert_lacks(model.last().prompt(), "Turn 0.");
    let summing_up = model.requests().into_iter().filter(|it| it.prompt().contains("Write the minutes"));
    assert_eq!(summing_up.filter(|it| it.prompt().contains("user: \"Turn 0.")).count(), 1);
    assert_eq!(served.get(&format!("/v1/sessions/{session}")).1["messages"].as_array().unwrap().len(), 28);
}

#[test]
fn the_terminal_takes_a_turn_for_each_line_and_goes_on_with_a_session() {
    let (project, model) = (desk::project(), desk::model());

    let first = chat(&project, &model, &["--session", "s"], "\u{FEFF}I am Zoë\r\n\r\n{braces} stay\r\n").exits(0);

    assert_eq!(first.stdout, "re: I am Zoë\nre: {braces} stay\n");
    assert_has(first.stderr, &["crew chat --session"]);
    assert_eq!(chat(&project, &model, &["--session", "s"], "recall Zoë\n").exits(0).stdout, "Yes\n");
    assert_eq!(chat(&project, &model, &[], "recall Zoë\nfail\nNever read\n").exits(1).stdout, "No\n");
    assert_has(chat(&project, &model, &[], "refund 7\n").exits(3).stderr, &["--approve"]);
}

#[test]
fn a_message_fills_the_one_input_that_is_left_or_the_inputs_are_named() {
    let (project, model) =
        (with_tasks(json!({ "t": task("{topic} in {city}", json!({})) }), json!({})), obliging(|_, _| None));

    assert_has(chat(&project, &model, &[], "Tides\n").exits(2).stderr, &["`topic`", "`city`"]);

    assert_eq!(
        chat(&project, &model, &["-i", "city=Hull"], "Tides\nWind\n").exits(0).stdout,
        "did Tides in Hull\ndid Wind in Hull\n"
    );
}
