//! Where `tracing` spans go: nowhere, unless the environment asks.

#[cfg(feature = "otel")]
mod otlp;

use crewkit::{Runtime, RuntimeBuilder};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

#[must_use]
pub struct Spans {
    #[cfg(feature = "otel")]
    export: Option<otlp::Export>,
}

/// `CREW_LOG=debug` shows our spans. Those of libraries stay off, because they may hold a URL with a key in it.
pub fn start() -> Spans {
    let level = std::env::var("CREW_LOG").ok().and_then(|level| level.parse::<LevelFilter>().ok());
    let lines =
        tracing_subscriber::fmt::layer().with_ansi(false).with_writer(std::io::stderr).with_span_events(FmtSpan::CLOSE);
    let logged = level.map(|level| lines.with_filter(Targets::new().with_target("crew", level)).boxed());
    let spans = Spans {
        #[cfg(feature = "otel")]
        export: otlp::Export::if_asked(),
    };
    let layers = logged.into_iter();
    #[cfg(feature = "otel")]
    let layers = layers.chain(spans.export.as_ref().map(otlp::Export::layer));
    let layers: Vec<_> = layers.collect();
    if !layers.is_empty() {
        tracing_subscriber::registry().with(layers).init();
    }
    spans
}

/// A runtime whose requests carry the trace that is exported, if one is.
pub fn runtime() -> RuntimeBuilder {
    let builder = Runtime::builder();
    #[cfg(feature = "otel")]
    let builder = builder.traceparent(otlp::traceparent);
    builder
}

impl Spans {
    pub fn finish(self) {
        #[cfg(feature = "otel")]
        self.export.into_iter().for_each(otlp::Export::finish);
    }
}
