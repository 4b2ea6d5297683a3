//! Slow checks, which `scripts/full` runs.

#![allow(clippy::unwrap_used)]

mod bridge;
mod crewai;
#[path = "../cli/kill_trial.rs"]
mod kill_trial;
mod provider_sdks;
mod soak;
mod traffic;

#[test]
fn a_hundred_killed_runs_end_as_if_they_had_not_been() {
    kill_trial::run_trials(100..200);
}
