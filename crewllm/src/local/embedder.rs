//! An embedder in this process: a BERT model, laid out as sentence-transformers saves one.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use crewcore::base::problem::Located;
use crewcore::lock;
use crewcore::plan::expand::Expander;
use crewcore::spec::LlmSpec;
use crewcore::values::embedder::{Embedder, Purpose};
use crewcore::values::model::TextStream;
use crewinfer::Bert;
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::convert::read_json;
use super::hub::Hub;
use super::source::Source;
use super::{Caller, LoadedModels, Result, off_thread};

const SETTINGS: &str = "sentence_bert_config.json";
const POOLING: &str = "1_Pooling/config.json";
const FILES: [&str; 5] = ["config.json", "tokenizer.json", SETTINGS, POOLING, "model.safetensors"];

/// Empty until the first request. Requests take turns at it, since each uses every core.
pub(super) type Slot = Arc<tokio::sync::Mutex<Option<Encoder>>>;

impl LoadedModels {
    /// The embedder that `name`, without `local/`, means. Nothing is read or downloaded yet.
    pub fn embedder(
        &self,
        name: &str,
        spec: &Located<LlmSpec>,
        dir: &Path,
        expander: &mut Expander<'_>,
    ) -> Option<Arc<dyn Embedder>> {
        let source = Source::parse(name, dir, &spec.place).map_err(|problem| expander.problems.push(problem)).ok()?;
        if spec.value != (LlmSpec { provider: spec.provider.clone(), ..LlmSpec::named(&spec.model) }) {
            expander.problems.push(spec.place.warning("a local `embedder` takes no settings", "give only its name"));
        }
        let slot = lock(&self.encoders).entry(source.clone()).or_default().clone();
        Some(Arc::new(LocalEmbedder { name: name.to_owned(), source, slot, hub: Hub::new(expander) }))
    }
}

struct LocalEmbedder {
    name: String,
    source: Source,
    slot: Slot,
    hub: Hub,
}

#[async_trait]
impl Embedder for LocalEmbedder {
    fn identity(&self) -> String {
        format!("local/{}", self.name)
    }

    async fn embed(
        &self,
        texts: &[String],
        purpose: Purpose,
        stream: &TextStream<'_>,
    ) -> Result<Vec<Vec<f32>>, String> {
        // The E5 models were trained with these words, and say so only in prose.
        let is_e5 = self.name.to_lowercase().split(['/', '-']).any(|word| word == "e5");
        let prefix = if !is_e5 {
            ""
        } else if purpose == Purpose::Query {
            "query: "
        } else {
            "passage: "
        };
        self.vectors(texts.iter().map(|text| format!("{prefix}{text}")).collect(), stream).await.map_err(|error| {
            // candle's errors go on with a backtrace.
            format!("its `embedder` `{}`: {}", self.name, error.to_string().lines().next().unwrap_or_default())
        })
    }
}

impl LocalEmbedder {
    async fn vectors(&self, texts: Vec<String>, stream: &TextStream<'_>) -> Result<Vec<Vec<f32>>> {
        let mut slot = self.slot.clone().lock_owned().await;
        let folder = match &self.source {
            Source::OnDisk(folder) => folder.clone(),
            Source::Repository { name, file: None } => self.hub.fetch(name, Some(&FILES), stream).await?,
            Source::Repository { .. } => return Err("it must be a repository or a folder, and no GGUF file".into()),
        };
        let work = move |caller: &Caller| {
            let encoder = slot.take().map_or_else(|| Encoder::load(&folder), Ok)?;
            slot.insert(encoder).encode_all(&texts, caller)
        };
        off_thread(work, stream).await
    }
}

pub(super) struct Encoder {
    tokenizer: Tokenizer,
    bert: Bert,
    /// In tokens, with the two that open and close a text.
    window: usize,
    /// Otherwise it takes the mean of all its tokens.
    takes_first_token: bool,
}

impl Encoder {
    fn load(folder: &Path) -> Result<Self> {
        if let Some(missing) = FILES.iter().find(|file| !folder.join(file).is_file()) {
            return Err(format!("it has no {missing}; name a model that sentence-transformers saved").into());
        }
        let bert =
            Bert::load(read_json(&folder.join("config.json"))?, &std::fs::read(folder.join("model.safetensors"))?)?;
        let mut tokenizer = Tokenizer::from_file(folder.join("tokenizer.json"))?;
        tokenizer.with_padding(None).with_truncation(None)?;
        let trained_on = read_json(&folder.join(SETTINGS))?["max_seq_length"].as_u64().map(|tokens| tokens as usize);
        let window = trained_on.unwrap_or(usize::MAX).min(bert.window).max(3);
        let takes_first_token = read_json(&folder.join(POOLING))?["pooling_mode_cls_token"] == true;
        Ok(Self { tokenizer, bert, window, takes_first_token })
    }

    /// One text to a core, which needs no padding and keeps each core's numbers in its own cache.
    fn encode_all(&self, texts: &[String], caller: &Caller) -> Result<Vec<Vec<f32>>> {
        let encode = |text: &String| caller.is_still_there().and_then(|()| self.encode(text));
        texts.par_iter().with_max_len(1).map(encode).collect()
    }

    /// A text that is longer than the window is read in equal parts, so that its end counts too.
    fn encode(&self, text: &str) -> Result<Vec<f32>> {
        let encoding = self.tokenizer.encode_fast(text, true)?;
        let [open, inside @ .., close] = encoding.get_ids() else {
            return Err("its tokenizer marks no start or end".into());
        };
        let parts = inside.len().div_ceil(self.window - 2).max(1);
        let size = inside.len().div_ceil(parts);
        let mut sum = Vec::new();
        for part in 0..parts {
            let tokens = inside.iter().skip(part * size).take(size);
            let states = self.bert.states(&Vec::from_iter([open].into_iter().chain(tokens).chain([close]).copied()))?;
            let states = if self.takes_first_token { states.narrow(0, 0, 1)? } else { states };
            let vector = states.mean(0)?.to_vec1::<f32>()?;
            sum.resize(vector.len(), 0.0);
            sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value);
        }
        Ok(sum)
    }
}
