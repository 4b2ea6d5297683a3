//! An agent elsewhere.

use std::time::Duration;

use crewcore::base::problem::Located;
use crewcore::spec::RemoteAgentSpec;

use super::{Agent, Faults};

/// An agent that speaks [A2A](https://a2a-protocol.org), for [`Agent::a2a`]. A URL converts into one.
#[derive(Debug, Clone)]
#[must_use]
pub struct RemoteAgent {
    spec: RemoteAgentSpec,
    faults: Faults,
}

impl RemoteAgent {
    /// `endpoint` is the URL of the agent, or of its card.
    pub fn new(endpoint: impl Into<String>) -> Self {
        Self { spec: RemoteAgentSpec::at(endpoint.into().into()), faults: Faults::default() }
    }

    /// Makes its tool `NAME_delegate`. By default the name is taken from the URL.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.spec.0.name = Some(name.into());
        self
    }

    /// Adds an HTTP header to every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.spec.0.endpoint.headers.insert(name.into(), value.into().into());
        self
    }

    /// Sends `token` as it is, with no `${VAR}` read, so that one which comes from your own users is safe here.
    #[track_caller]
    pub fn bearer(mut self, token: impl AsRef<str>) -> Self {
        let value = self.faults.bearer(token.as_ref());
        self.header("Authorization", value)
    }

    /// How long its answer may take. Default: 120 seconds.
    #[track_caller]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.spec.0.call_timeout = self.faults.time("timeout", limit);
        self
    }

    /// Whether the run fails if it cannot be reached, as it does by default. Otherwise the crew warns and goes on.
    pub fn fail_fast(mut self, fail_fast: bool) -> Self {
        self.spec.0.required = fail_fast;
        self
    }
}

impl From<&str> for RemoteAgent {
    fn from(endpoint: &str) -> Self {
        Self::new(endpoint)
    }
}

impl From<String> for RemoteAgent {
    fn from(endpoint: String) -> Self {
        Self::new(endpoint)
    }
}

impl Agent {
    /// Lets it hand work to an agent elsewhere, which becomes one of its tools.
    #[track_caller]
    pub fn a2a(mut self, remote: impl Into<RemoteAgent>) -> Self {
        let RemoteAgent { spec, faults } = remote.into();
        self.faults.0.extend(faults.0);
        self.spec.value.a2a.push(Located::here(spec));
        self
    }
}
