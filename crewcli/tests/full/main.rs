//! Slow checks, which `scripts/full` runs.

#![allow(clippy::unwrap_used)]

mod bridge;
mod crewai;
mod crewai_flows;
#[path = "../cli/kill_trial.rs"]
mod kill_trial;
mod knowledge;
mod provider_sdks;
#[path = "../cli/fixtures/flow/rounds.rs"]
mod rounds;
mod server_kills;
mod soak;
mod traffic;

#[test]
fn a_hundred_killed_runs_end_as_if_they_had_not_been() {
    kill_trial::run_trials(&kill_trial::CREW, 100..200);
}

#[test]
fn a_hundred_killed_flows_end_as_if_they_had_not_been() {
    kill_trial::run_trials(&kill_trial::FLOW, 100..200);
}
