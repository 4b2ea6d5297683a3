//! Stand-ins for a model and an MCP server, to test a crew with no network and no key.
//!
//! ```
//! use crewkit::prelude::*;
//! use crewkit::testing::{ScriptedModel, TestServer};
//!
//! let weather = TestServer::new("weather").answers("forecast", "Rain until noon");
//! let model = ScriptedModel::new().calls("weather_forecast", json!({ "city": "Oslo" })).says("Take a coat.");
//! let guide = Agent::new("Guide", "Advise travellers", "Brief.").mcp(&weather).llm(model.clone());
//! let crew = Crew::builder().agent(guide).task(Task::new("What to wear in {city}?", "One line")).build()?;
//!
//! assert_eq!(crew.kickoff([("city", "Oslo")]).wait()?.raw, "Take a coat.");
//! assert_eq!(weather.calls()[0].arguments["city"], "Oslo");
//! assert!(model.transcript().contains("Rain until noon"));
//! # Ok::<(), crewkit::Error>(())
//! ```

mod model;
mod server;

pub use model::ScriptedModel;
pub use server::TestServer;

use crate::journal::{Origin, new_run_id};
use crate::{Crew, Kickoff};

/// Runs `crew` from a [recording](Kickoff::record), with its inputs, and with no model, server or key.
///
/// Its hooks, guardrail functions and conditions really run, and its files are written; its tools do not run. If it
/// asks for anything but what was recorded, it fails with [`Failure::Diverged`](crate::Failure::Diverged).
///
/// ```no_run
/// let crew = crewkit::Crew::from_dir("my-crew").build()?;
/// let output = crewkit::testing::replay(&crew, "tests/tides.jsonl").wait()?;
/// assert!(output.raw.contains("Moon"));
/// # Ok::<(), crewkit::Error>(())
/// ```
pub fn replay(crew: &Crew, recording: impl AsRef<std::path::Path>) -> Kickoff {
    let origin = Origin::Recording { path: recording.as_ref().to_owned(), run_id: new_run_id() };
    crew.kickoff(()).with(|settings| settings.origin = origin)
}
