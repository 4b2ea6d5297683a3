//! Safetensors to 8-bit GGUF, once. Names and layout are llama.cpp's, so that one loader serves both kinds of source.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::TAU;
use std::fs::{self, File};
use std::io::{BufWriter, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{self, Value as Setting};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};
use crewinfer::Architecture;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Caller, Result, Update};

pub(super) const INDEX: &str = "model.safetensors.index.json";
/// Part of a conversion's file name. Raise it when what is written changes.
const FORMAT_VERSION: u32 = 1;
const MAX_HEADER_BYTES: u64 = 100 * 1024 * 1024;
/// Each is held whole while it is converted, so this bounds memory.
const TENSORS_AT_ONCE: usize = 16;
#[rustfmt::skip]
const NAMES: &[(&str, &str)] = &[
    ("model.embed_tokens", "token_embd"), ("model.norm", "output_norm"), ("lm_head", "output"), ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"), ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.q_proj", "attn_q"), ("self_attn.k_proj", "attn_k"), ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"), ("mlp.gate_proj", "ffn_gate"), ("mlp.up_proj", "ffn_up"), ("mlp.down_proj", "ffn_down"),
];

#[derive(Deserialize)]
pub(super) struct Config {
    model_type: String,
    hidden_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f64>,
    /// Newer files have `rope_parameters`, with `rope_theta` inside it.
    #[serde(default, alias = "rope_parameters")]
    rope_scaling: Value,
    /// Despite its name, it has a 1 for each layer that does rotate.
    #[serde(default)]
    no_rope_layers: Vec<u8>,
}

#[derive(Deserialize)]
struct Stored {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

pub(super) fn read_json(path: &Path) -> Result<Value> {
    let text =
        crewcore::load::read_text(path).map_err(|problem| format!("{}: {}", path.display(), problem.message()))?;
    Ok(serde_json::from_str(&text).map_err(|error| format!("{} is not JSON: {error}", path.display()))?)
}

/// The files that hold a folder's weights.
pub(super) fn shards(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    if !folder.join(INDEX).is_file() {
        return Ok([folder.join("model.safetensors")].into());
    }
    let index = read_json(&folder.join(INDEX))?;
    Ok(index["weight_map"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(_, file)| Some(folder.join(file.as_str()?)))
        .collect())
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let json = read_json(&folder.join("config.json"))?;
        let architecture = Architecture::named(json["model_type"].as_str().unwrap_or("unknown"))?;
        let config = Self::deserialize(&json).map_err(|error| format!("its config.json cannot be used: {error}"))?;
        if config.no_rope_layers.iter().enumerate().any(|(layer, flag)| (*flag == 1) != architecture.rotates(layer)) {
            return Err("its `no_rope_layers` are not SmolLM3's, which is not supported".into());
        }
        config.rope_factors().map(|_| config)
    }

    fn head_size(&self) -> u32 {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads.max(1))
    }

    fn rope_base(&self) -> f64 {
        self.rope_theta.or(self.rope_scaling["rope_theta"].as_f64()).unwrap_or(10_000.0)
    }

    /// What each rotary frequency is divided by. Llama 3 slows the low ones, to reach a longer window.
    fn rope_factors(&self) -> Result<Vec<f32>> {
        let scaling = &self.rope_scaling;
        let number = |key: &str| scaling[key].as_f64().unwrap_or(1.0);
        let factor = number("factor");
        let low = number("low_freq_factor");
        let high = number("high_freq_factor");
        let kind = scaling["rope_type"].as_str().or(scaling["type"].as_str()).unwrap_or("default");
        let factor_of = |pair: u32| {
            let wavelength = TAU * self.rope_base().powf(f64::from(2 * pair) / f64::from(self.head_size()));
            let kept = ((number("original_max_position_embeddings") / wavelength - low) / (high - low)).clamp(0.0, 1.0);
            match kind {
                "default" => Ok(1.0),
                "linear" => Ok(factor as f32),
                "llama3" => Ok((1.0 / ((1.0 - kept) / factor + kept)) as f32),
                other => Err(format!("its rope scaling is `{other}`, which is not supported").into()),
            }
        };
        (0..self.head_size().min(4096) / 2).map(factor_of).collect()
    }

    fn key_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }
}

/// The GGUF file for the model in `folder`, which is made in `conversions` unless it is there already.
pub(super) fn converted(folder: &Path, conversions: &Path, caller: &Caller) -> Result<PathBuf> {
    let config = Config::read(folder)?;
    let shards = shards(folder)?;
    let mut identity = Sha256::new_with_prefix(fs::read(folder.join("config.json"))?);
    let mut total = 0;
    for shard in &shards {
        let found = fs::metadata(shard)
            .map_err(|error| format!("{}: {error}; it needs weights as safetensors", shard.display()))?;
        identity.update(format!("{:?} {} {:?}", shard.canonicalize()?, found.len(), found.modified()?));
        total += found.len();
    }
    let path = conversions.join(format!("{:.24x}.v{FORMAT_VERSION}.q8_0.gguf", identity.finalize()));
    let unwritable =
        |error| format!("{} cannot be written: {error}; set HF_HOME to a folder with room", conversions.display());
    let lock = fs::create_dir_all(conversions).and_then(|()| File::create(path.with_extension("lock")));
    if path.is_file() {
        return Ok(path);
    }
    // Held until we return or die, so that only one process at a time writes the partial file.
    let lock = lock.map_err(unwritable)?;
    lock.lock()?;
    if !path.is_file() {
        let tensors = quantize_all(
            &shards,
            &config,
            |done| caller.tell(Update::Progress("Converting it to 8 bits, once", done.min(total), total)),
            total,
        )?;
        let partial = path.with_extension("incomplete");
        write(&partial, &config, &tensors).map_err(|error| unwritable(std::io::Error::other(error)))?;
        fs::rename(partial, &path)?;
    }
    Ok(path)
}

fn quantize_all(
    shards: &BTreeSet<PathBuf>,
    config: &Config,
    progress: impl Fn(u64) -> Result<()>,
    total: u64,
) -> Result<Vec<(String, QTensor)>> {
    let factors = config.rope_factors()?;
    let factors = Tensor::from_slice(&factors, factors.len(), &Device::Cpu)?;
    let mut tensors = vec![("rope_freqs.weight".to_owned(), QTensor::quantize(&factors, GgmlDType::F32)?)];
    let mut done = 0;
    for shard in shards {
        let damaged = |error| format!("{} is damaged or cut short ({error}); fetch it again", shard.display());
        let (start, stored) = header(&mut File::open(shard)?).map_err(damaged)?;
        let convert = |(name, stored): &(String, Stored)| -> Result<(String, QTensor)> {
            let name = NAMES.iter().fold(name.clone(), |name, (theirs, ours)| name.replace(theirs, ours));
            let (mut bytes, dtype) = read_tensor(&mut File::open(shard)?, start, stored).map_err(damaged)?;
            if name.ends_with("attn_q.weight") || name.ends_with("attn_k.weight") {
                bytes = interleaved(&bytes, stored.shape[0], config.head_size() as usize).map_err(damaged)?;
            }
            Ok((name, crewinfer::quantize(&bytes, dtype, &stored.shape)?))
        };
        let stored = Vec::from_iter(stored.into_iter().filter(|(name, _)| !name.ends_with("inv_freq")));
        for group in stored.chunks(TENSORS_AT_ONCE) {
            progress(done)?;
            tensors.extend(group.par_iter().map(convert).collect::<Result<Vec<_>>>()?);
            done += group.iter().map(|(_, stored)| stored.data_offsets.1 - stored.data_offsets.0).sum::<u64>();
        }
    }
    progress(total).map(|()| tensors)
}

/// Where the data starts, and each tensor's place in it.
fn header(file: &mut File) -> Result<(u64, BTreeMap<String, Stored>)> {
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length).min(MAX_HEADER_BYTES);
    let mut listed: serde_json::Map<String, Value> =
        serde_json::from_reader(std::io::BufReader::new(file.take(length)))?;
    listed.remove("__metadata__");
    Ok((8 + length, serde_json::from_value(listed.into())?))
}

fn read_tensor(
    file: &mut File,
    start: u64,
    Stored { dtype, shape, data_offsets: (from, to) }: &Stored,
) -> Result<(Vec<u8>, DType)> {
    let dtype = match dtype.as_str() {
        "BF16" => DType::BF16,
        "F16" => DType::F16,
        "F32" => DType::F32,
        other => return Err(format!("it holds {other} numbers").into()),
    };
    if from > to || start.saturating_add(*to) > file.metadata()?.len() {
        return Err("a tensor lies past its end".into());
    }
    let size = shape.iter().try_fold(dtype.size_in_bytes(), |size, length| size.checked_mul(*length));
    let size = size.filter(|size| *size as u64 == to - from && *size > 0 && !shape.is_empty());
    let mut bytes = vec![0; size.ok_or("a tensor's size does not fit its shape")?];
    file.seek(SeekFrom::Start(start + from))?;
    file.read_exact(&mut bytes)?;
    Ok((bytes, dtype))
}

/// The hub keeps the two halves of each head's rows apart, and GGUF interleaves them.
fn interleaved(bytes: &[u8], rows: usize, head_size: usize) -> Result<Vec<u8>> {
    if !head_size.is_multiple_of(2) || !rows.is_multiple_of(head_size) {
        return Err(format!("{rows} rows are no whole heads of {head_size}").into());
    }
    let rows = Vec::from_iter(bytes.chunks(bytes.len() / rows));
    let halves = rows.chunks(head_size).map(|head| head.split_at(head_size / 2));
    let pairs = halves.flat_map(|(first, second)| first.iter().zip(second));
    Ok(Vec::from_iter(pairs.flat_map(|(first, second)| [*first, *second])).concat())
}

fn write(path: &Path, config: &Config, tensors: &[(String, QTensor)]) -> Result<()> {
    let key = |name: &str| format!("{}.{name}", config.model_type);
    let settings = [
        ("general.architecture".to_owned(), Setting::String(config.model_type.clone())),
        (key("block_count"), Setting::U32(config.num_hidden_layers)),
        (key("context_length"), Setting::U32(config.max_position_embeddings)),
        (key("attention.head_count"), Setting::U32(config.num_attention_heads)),
        (key("attention.head_count_kv"), Setting::U32(config.key_heads())),
        (key("attention.layer_norm_rms_epsilon"), Setting::F32(config.rms_norm_eps)),
        (key("rope.freq_base"), Setting::F32(config.rope_base() as f32)),
    ];
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let mut file = BufWriter::new(File::create(path)?);
    gguf_file::write(&mut file, &settings.each_ref().map(|(key, value)| (key.as_str(), value)), &tensors)?;
    Ok(file.into_inner()?.sync_all()?)
}
