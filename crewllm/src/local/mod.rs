//! The embedded model: a Llama-family model that runs in this process, on the CPU.
//!
//! A [`source`] is a folder, a GGUF file or a repository, which [`hub`] downloads. Safetensors are [`convert`]ed to
//! 8-bit GGUF once. The [`engine`] renders the [`prompt`], runs the network, and holds calls and typed answers
//! to their [`grammar`].

mod convert;
#[cfg(feature = "embeddings")]
mod embedder;
mod engine;
mod grammar;
mod hub;
mod prompt;
mod sampling;
mod source;
mod vocabulary;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use crewcore::base::panics::catch_panic_now;
use crewcore::base::problem::Located;
use crewcore::plan::expand::Expander;
use crewcore::spec::LlmSpec;
use crewcore::values::model::{Model, ModelError, ModelErrorKind, ModelReply, ModelRequest, TextStream, warn};
use crewcore::{BoxError, lock};
use tokio::sync::mpsc;

use engine::Engine;
use hub::Hub;
use sampling::Sampling;
use source::Source;

type Result<T, E = BoxError> = std::result::Result<T, E>;
/// Empty until the first request. Requests take turns at it.
type Slot = Arc<tokio::sync::Mutex<Option<Engine>>>;

/// The models that one runtime has loaded.
#[derive(Default)]
pub struct LoadedModels {
    engines: Mutex<BTreeMap<Source, Slot>>,
    #[cfg(feature = "embeddings")]
    encoders: Mutex<BTreeMap<Source, embedder::Slot>>,
}

impl LoadedModels {
    /// The model that `name`, without `local/`, means. Nothing is read or downloaded yet.
    pub fn get(
        &self,
        name: &str,
        spec: &Located<LlmSpec>,
        dir: &Path,
        expander: &mut Expander<'_>,
    ) -> Option<Arc<dyn Model>> {
        let source = Source::parse(name, dir, &spec.place).map_err(|problem| expander.problems.push(problem)).ok()?;
        if spec.base_url.is_some() || spec.api_key.is_some() || spec.api_version.is_some() || !spec.headers.is_empty() {
            let fault = "`base_url`, `api_key`, `api_version` and `headers` have no effect on the embedded model";
            expander.problems.push(spec.place.warning(fault, "remove them"));
        }
        let of_an_api = [spec.api.is_some(), spec.stream.is_some(), spec.region.is_some(), spec.project.is_some()];
        if of_an_api.contains(&true) || !spec.extra_body.is_empty() {
            let fault = "`api`, `stream`, `region`, `project` and `extra_body` have no effect on the embedded model";
            expander.problems.push(spec.place.warning(fault, "remove them"));
        }
        if spec.vision == Some(true) {
            expander.problems.push(spec.place.warning("the embedded model cannot see images", "remove `vision`"));
        }
        Some(Arc::new(LocalModel {
            name: name.to_owned(),
            slot: lock(&self.engines).entry(source.clone()).or_default().clone(),
            source,
            hub: Hub::new(expander),
            sampling: Sampling::of(spec),
            timeout: spec.timeout.map(|limit| limit.0),
        }))
    }
}

struct LocalModel {
    name: String,
    source: Source,
    slot: Slot,
    hub: Hub,
    sampling: Sampling,
    timeout: Option<Duration>,
}

#[async_trait]
impl Model for LocalModel {
    async fn complete(&self, request: &ModelRequest, stream: &TextStream<'_>) -> Result<ModelReply, ModelError> {
        self.reply(request, stream).await.map_err(|error| {
            // candle's errors go on with a backtrace.
            let reason = error.to_string().lines().next().unwrap_or_default().to_owned();
            let kind = error.downcast_ref::<ModelError>().map_or(ModelErrorKind::Rejected, |error| error.kind);
            ModelError::new(kind, format!("the embedded model `{}`: {reason}", self.name))
        })
    }
}

impl LocalModel {
    async fn reply(&self, request: &ModelRequest, stream: &TextStream<'_>) -> Result<ModelReply> {
        if crate::images::unsendable_attachments(request, false).is_some() {
            return Err("it cannot see the attached images; use a model that can".into());
        }
        let mut slot = self.slot.clone().lock_owned().await;
        if slot.is_none() {
            let path = self.locate(stream).await?;
            let conversions = self.hub.conversions();
            let load = move |caller: &Caller| {
                *slot = Some(Engine::load(&path, &conversions, caller)?);
                Ok(slot)
            };
            slot = off_thread(load, stream).await?;
        }
        let request = request.clone();
        let mut sampling = self.sampling;
        sampling.max_tokens = request.max_tokens.map_or(usize::MAX, |limit| limit as usize).min(sampling.max_tokens);
        let work = off_thread(
            move |caller| slot.as_mut().ok_or("it is not loaded")?.reply(&request, sampling, caller),
            stream,
        );
        let limit = self.timeout.unwrap_or(Duration::MAX);
        tokio::time::timeout(limit, work)
            .await
            .map_err(|_| format!("no whole reply within {limit:?}; raise its `timeout`"))?
    }

    async fn locate(&self, stream: &TextStream<'_>) -> Result<PathBuf> {
        match &self.source {
            Source::OnDisk(path) => Ok(path.clone()),
            Source::Repository { name, file: None } => self.hub.fetch(name, None, stream).await,
            Source::Repository { name, file: Some(file) } => {
                Ok(self.hub.fetch(name, Some(&[file]), stream).await?.join(file))
            }
        }
    }
}

enum Update {
    Text(String),
    Progress(&'static str, u64, u64),
    Warning(&'static str),
}

/// The async side of a piece of heavy work.
struct Caller(mpsc::UnboundedSender<Update>);

impl Caller {
    /// Fails once the caller has gone, which is how work is cancelled.
    fn tell(&self, update: Update) -> Result<()> {
        self.0.send(update).map_err(|_| "cancelled".into())
    }

    fn is_still_there(&self) -> Result<()> {
        self.tell(Update::Text(String::new()))
    }
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce(&Caller) -> Result<T> + Send + 'static,
    stream: &TextStream<'_>,
) -> Result<T> {
    let (sender, mut updates) = mpsc::unbounded_channel();
    let working = tokio::task::spawn_blocking(move || catch_panic_now(|| work(&Caller(sender))));
    while let Some(update) = updates.recv().await {
        match update {
            Update::Text(text) => stream.send(&text),
            Update::Progress(step, done, total) => stream.loading(step, done, total),
            Update::Warning(message) => warn(stream, message),
        }
    }
    working.await??
}
