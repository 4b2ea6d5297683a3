//! Export over OTLP, by OpenTelemetry's standard variables.

use crewcore::values::spans::CONTENT;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::{Layer, Registry};

use crate::screen;

pub struct Export(SdkTracerProvider);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// The setting for traces, or else the general one.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

pub fn traceparent() -> Option<String> {
    let context = tracing::Span::current().context();
    let span = context.span();
    let ids = span.span_context();
    ids.is_valid().then(|| format!("00-{}-{}-{:02x}", ids.trace_id(), ids.span_id(), ids.trace_flags()))
}

impl Export {
    pub fn if_asked() -> Option<Self> {
        let is_named = variable("OTEL_TRACES_EXPORTER").map(|names| names.split(',').any(|name| name.trim() == "otlp"));
        if !is_named.unwrap_or(setting("ENDPOINT").is_some())
            || variable("OTEL_SDK_DISABLED").is_some_and(|flag| flag == "true")
        {
            return None;
        }
        let exporter = match setting("PROTOCOL").filter(|protocol| protocol != "http/protobuf") {
            Some(_) => Err("only the protocol http/protobuf is supported; collectors take it on port 4318".to_owned()),
            None => SpanExporter::builder()
                .with_http()
                .build()
                .map_err(|_| "check the OTEL_EXPORTER_OTLP variables".to_owned()),
        };
        let exporter = exporter.map_err(|reason| screen::warn(format!("no spans are exported: {reason}"))).ok()?;
        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
        let resource = if is_named { Resource::builder() } else { Resource::builder().with_service_name("crew") };
        Some(Self(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build()))
    }

    /// Spans only: a warning may quote what a model wrote.
    pub fn layer(&self) -> Box<dyn Layer<Registry> + Send + Sync> {
        let has_content = variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
            .is_some_and(|flag| ["true", "span_only", "span_and_event"].contains(&flag.as_str()));
        let is_wanted = filter_fn(move |site| {
            (site.is_span() && site.target().starts_with("crew")) || (has_content && site.target() == CONTENT)
        });
        let layer = tracing_opentelemetry::layer().with_tracer(self.0.tracer("crewkit"));
        layer
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(is_wanted)
            .boxed()
    }

    pub fn finish(self) {
        // Its own message may hold the endpoint, and that a key.
        if self.0.force_flush().and(self.0.shutdown()).is_err() {
            screen::warn("spans could not be exported; check OTEL_EXPORTER_OTLP_ENDPOINT and the collector");
        }
    }
}
