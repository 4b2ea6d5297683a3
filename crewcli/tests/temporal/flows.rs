//! A flow is the same on Temporal.

use crewkit::flow::{Flow, Method, Step};
use crewkit::{Inputs, Temporal};
use crewtest::{Ran, TemporalServer};
use serde_json::{Value, json};

use crate::{Stage, rounds};

fn flow_of(project: &crewtest::Project) -> Flow {
    Flow::load(project.path()).build().unwrap()
}

/// It leaves the history in `target/tmp`, to be committed beside the other when a flow gains a kind of step.
#[tokio::test]
async fn branches_a_loop_and_a_person_give_what_they_do_in_process() {
    // With the lower count, the run also continues as new on its way.
    for settings in [&["limit.historyCount.suggestContinueAsNew=60"][..], &[]] {
        let stage =
            Stage { server: TemporalServer::start(settings), project: rounds::project(), model: rounds::model() };
        let _worker = stage.worker();

        let paused = stage.crew(&["run", "--json"]).exits(3).json();
        let run_id = paused["run_id"].as_str().unwrap();
        let output = stage.crew(&["resume", run_id, "--approve", "--json"]).exits(0).json();

        assert_eq!(output["json"], include_str!("../cli/fixtures/flow/result.json").parse::<Value>().unwrap());
        assert_eq!((stage.calls(), stage.project.logged("fake", "start").len()), (13, 1));
        assert_eq!(output["methods"].as_array().unwrap().len(), 19);

        let temporal = Temporal::builder().address(&stage.server.address).connect().await.unwrap();
        let history = crewkit::internal::temporal::history(&temporal, run_id, None).await.unwrap();
        std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/flow-history.json"), &history).unwrap();
        crewkit::internal::temporal::replay(&flow_of(&stage.project), &history).await.unwrap();
    }
}

#[tokio::test]
async fn a_committed_history_of_a_flow_still_replays() {
    let history = include_bytes!("../cli/fixtures/flow/history-v1.json");

    crewkit::internal::temporal::replay(&flow_of(&rounds::project()), history).await.unwrap();
}

#[test]
fn a_long_loop_and_a_timeout_work_and_a_failed_flow_resumes() {
    let model = crewtest::MockModel::new([
        crewtest::Reply::hang(),
        crewtest::Reply::refusal(400, "not now"),
        crewtest::Reply::say("Done"),
    ]);
    let stage = Stage::new(&[], model);
    let gives = |cel: &str| json!({ "call": "expression", "expr": cel });
    let agent = json!({ "call": "agent", "with": { "role": "R", "goal": "G", "backstory": "B", "input": "Go" } });
    let methods = json!({
        "lap": { "start": true, "listen": "again", "do": gives("has(outputs.lap) ? outputs.lap + 1 : 1") },
        "decide": { "listen": "lap", "router": true, "do": gives("outputs.lap < 2000 ? 'again' : 'stop'") },
        "ask": { "listen": "stop", "timeout": 5, "retry": { "times": 1, "wait": 1 }, "do": agent },
    });
    let flow = json!({ "name": "long", "config": { "max_method_calls": 2000 }, "methods": methods });
    stage.project.write("flow.yaml", flow.to_string());
    let _worker = stage.worker();

    let failed = stage.crew(&["run", "--json", "--quiet"]).exits(1).json();
    let resumed: Ran = stage.crew(&["resume", failed["run_id"].as_str().unwrap(), "--quiet"]).exits(0);

    assert_eq!((resumed.stdout.as_str(), stage.model.requests().len()), ("Done\n", 3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_runs_steps_in_rust() {
    async fn count(step: Step) -> crewkit::Result<u32> {
        let number = step.once("draw", async { Ok::<_, String>(4) }).await?;
        step.update(|state| drop(state.insert("drawn".into(), number.into())));
        Ok(number + 1)
    }
    let server = TemporalServer::start(&[]);
    let flow = Flow::<Inputs>::builder("steps").method(Method::new("count", count).start()).build().unwrap();
    let temporal = Temporal::builder().address(&server.address).connect().await.unwrap();
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let worker = tokio::spawn({
        let (temporal, flow) = (temporal.clone(), flow.clone());
        async move { temporal.work(&flow, stopped).await }
    });

    let done = flow.kickoff(()).on_temporal(&temporal).await.unwrap();

    assert_eq!((done.raw.as_str(), &done.state["drawn"]), ("5", &json!(4)));
    drop(stop);
    worker.await.unwrap().unwrap();
}
