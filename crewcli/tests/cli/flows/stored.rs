//! What the first release with flows stored.

use crewtest::Ran;
use serde_json::Value;

use super::rounds;
use crate::{crew, resume};

fn expected() -> Value {
    include_str!("../fixtures/flow/result.json").parse().unwrap()
}

#[test]
fn a_paused_flow_goes_on() {
    let (project, model) = (rounds::project(), rounds::model());
    project.write(".crew/journal.db", include_bytes!("../fixtures/flow/journal-v1.db"));

    assert_eq!(resume(&project, &model, &["--approve"]).exits(0).json(), expected());
    assert_eq!((model.requests().len(), project.logged("fake", "call").len()), (0, 1));
}

#[test]
fn a_recorded_flow_replays() {
    let project = rounds::project();
    project.write("run.jsonl", include_str!("../fixtures/flow/recording-v1.jsonl"));

    assert_eq!(Ran::of(&mut crew(&project, &["replay", "run.jsonl"])).exits(0).json(), expected());
}
