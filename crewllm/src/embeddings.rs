//! Vectors from a hosted model.

use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use base64::prelude::{BASE64_STANDARD, Engine};
use crewcore::base::text::digest;
use crewcore::values::embedder::{Embedder, Purpose};
use crewcore::values::model::{ModelError, ModelErrorKind, TextStream, warn};
use serde_json::{Value, json};
use url::Url;

use crate::exchange::{HostedModel, Stop};
use crate::providers::Format;
use crate::refusal::Refusal;

/// Mistral counts the tokens of a whole request, and takes 16,384.
const TEXTS_AT_ONCE: usize = 32;
const MAX_REPLY_BYTES: usize = 64 << 20;
const DEFAULT_RETRIES: u32 = 4;
/// Rate limits count by the minute, and these retries wait longer than that.
const RETRIES_AT_A_RATE_LIMIT: u32 = 7;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);

pub(crate) struct HostedEmbedder {
    pub model: HostedModel,
    pub url: Url,
    pub max_retries: Option<u32>,
}

#[async_trait]
impl Embedder for HostedEmbedder {
    fn identity(&self) -> String {
        let settings = &self.model.settings;
        let variant = json!([self.url.host_str(), settings.extra_body]);
        format!("{} {}", settings.full_name(), digest(&variant.to_string()))
    }

    async fn embed(
        &self,
        texts: &[String],
        purpose: Purpose,
        stream: &TextStream<'_>,
    ) -> Result<Vec<Vec<f32>>, String> {
        let at_once = if self.model.settings.endpoint.provider.is_vertex() { 1 } else { TEXTS_AT_ONCE };
        let mut vectors = Vec::new();
        for batch in texts.chunks(at_once) {
            let embedded = self.with_retries(batch, purpose, stream).await;
            vectors.extend(
                embedded
                    .map_err(|error| format!("its `embedder`, {}", error.message.replace("`llm`", "`embedder`")))?,
            );
        }
        Ok(vectors)
    }
}

impl HostedEmbedder {
    async fn with_retries(
        &self,
        texts: &[String],
        purpose: Purpose,
        stream: &TextStream<'_>,
    ) -> Result<Vec<Vec<f32>>, ModelError> {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_factor(3.0);
        let mut waits = backoff.with_max_delay(Duration::from_secs(30)).with_jitter().without_max_times().build();
        let limit = self.model.settings.timeout;
        let late =
            |_| self.model.error(ModelErrorKind::Transient, &format!("no reply within {limit:?}; raise its `timeout`"));
        let mut retries = 0;
        loop {
            let error = match tokio::time::timeout(limit, self.ask(texts, purpose)).await.map_err(late).flatten() {
                Err(error) if error.kind == ModelErrorKind::Transient => error,
                outcome => return outcome,
            };
            let default = if error.retry_after.is_some() { RETRIES_AT_A_RATE_LIMIT } else { DEFAULT_RETRIES };
            let asked = error.retry_after.unwrap_or_default();
            if retries >= self.max_retries.unwrap_or(default) || asked > LONGEST_RETRY_AFTER {
                return Err(error);
            }
            warn(stream, &format!("the embedder is tried again: {error}"));
            tokio::time::sleep(waits.next().unwrap_or_default().max(asked)).await;
            retries += 1;
        }
    }

    async fn ask(&self, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>, ModelError> {
        let settings = &self.model.settings;
        let mut secrets = settings.secrets.clone();
        let body = self.body(texts, purpose).to_string();
        let length = body.len();
        let response =
            self.model.post(self.url.clone(), body.into(), None, &mut secrets).await.map_err(|stop| match stop {
                Stop::Refused(refusal) => refusal.error(settings, length),
                Stop::Failed(error) => error,
            })?;
        let reply = crewhttp::read_body(response, MAX_REPLY_BYTES).await.map_err(|fault| self.model.failed(&fault))?;
        let reply = serde_json::from_slice(&reply).unwrap_or_default();
        if let Some(refusal) = Refusal::in_frame(&reply, &secrets) {
            return Err(refusal.error(settings, length));
        }
        let is_whole = |vectors: &Vec<Vec<f32>>| {
            vectors.len() == texts.len() && vectors.iter().all(|it| !it.is_empty() && it.len() == vectors[0].len())
        };
        vectors_in(&reply, settings.endpoint.is("perplexity")).filter(is_whole).ok_or_else(|| {
            let reason = format!("the reply has no vector for each text; check {}", settings.url_setting);
            self.model.error(ModelErrorKind::BadReply, &reason)
        })
    }

    fn body(&self, texts: &[String], purpose: Purpose) -> Value {
        let settings = &self.model.settings;
        let with_extra = |mut body: Value, dimensions: &str| {
            for (name, value) in &settings.extra_body {
                body[if name == "dimensions" { dimensions } else { name }] = value.clone();
            }
            body
        };
        let for_gemini =
            |text: &String| with_extra(json!({ "content": { "parts": [{ "text": text }] } }), "outputDimensionality");
        let in_a_batch = |text| {
            let mut request = for_gemini(text);
            request["model"] = format!("models/{}", settings.model.trim_start_matches("models/")).into();
            request["taskType"] =
                if purpose == Purpose::Query { "RETRIEVAL_QUERY" } else { "RETRIEVAL_DOCUMENT" }.into();
            request
        };
        match (settings.endpoint.format, texts) {
            (Format::Gemini, [only]) if settings.endpoint.provider.is_vertex() => for_gemini(only),
            (Format::Gemini, _) => json!({ "requests": texts.iter().map(in_a_batch).collect::<Value>() }),
            _ => with_extra(json!({ "model": settings.model, "input": texts }), "dimensions"),
        }
    }
}

/// OpenAI's items say where they belong. Gemini's and Ollama's are in order, and Vertex has one.
fn vectors_in(reply: &Value, is_in_bytes: bool) -> Option<Vec<Vec<f32>>> {
    let list = reply["data"].as_array().or(reply["embeddings"].as_array());
    let mut items: Vec<_> = list.map_or_else(|| vec![&reply["embedding"]], |list| list.iter().collect());
    items.sort_by_key(|item| item["index"].as_u64());
    items
        .into_iter()
        .map(|item| vector(item.get("embedding").or(item.get("values")).unwrap_or(item), is_in_bytes))
        .collect()
}

/// In base64, Perplexity has a signed byte for each dimension, and the others have a float.
fn vector(value: &Value, is_in_bytes: bool) -> Option<Vec<f32>> {
    let vector: Vec<f32> = match value.as_str().map(|text| BASE64_STANDARD.decode(text)) {
        Some(bytes) if is_in_bytes => bytes.ok()?.into_iter().map(|byte| byte.cast_signed().into()).collect(),
        Some(bytes) => bytes.ok()?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
        None => value.as_array()?.iter().map(|number| Some(number.as_f64()? as f32)).collect::<Option<_>>()?,
    };
    vector.iter().all(|number| number.is_finite()).then_some(vector)
}
