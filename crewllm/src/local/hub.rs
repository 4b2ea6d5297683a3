//! Downloading a repository into Hugging Face's usual cache, in the layout that its other clients share.
//!
//! A file gets its final name only once its size and checksum are right, so whatever has that name is whole.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crewcore::plan::expand::Expander;
use crewcore::values::model::TextStream;
use crewhttp::Fault;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::source::{is_gguf, is_plain};
use super::{Result, convert};

const NEEDED: [&str; 3] = ["config.json", "tokenizer.json", "tokenizer_config.json"];
const WANTED: [&str; 3] = ["generation_config.json", "chat_template.jinja", convert::INDEX];
const MAX_LISTING_BYTES: usize = 16 * 1024 * 1024;
const ATTEMPTS: usize = 3;

pub(super) struct Hub {
    endpoint: String,
    token: Option<String>,
    home: PathBuf,
    cache: PathBuf,
    is_offline: bool,
}

struct Entry {
    path: String,
    size: u64,
    /// Its name in the cache: a SHA-256 for a large file, else git's id.
    id: String,
}

/// One visit to one repository.
struct Visit<'a> {
    hub: &'a Hub,
    client: Client,
    name: &'a str,
    root: PathBuf,
}

impl Hub {
    pub fn new(expander: &mut Expander<'_>) -> Self {
        let folder = |name| expander.environment.get(name).map(PathBuf::from);
        let caches =
            folder("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"));
        let home = folder("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        let cache = folder("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub"));
        let token = expander.environment.get("HF_TOKEN").or_else(|| fs::read_to_string(home.join("token")).ok());
        expander.secrets.add("HF_TOKEN", token.as_deref().unwrap_or_default());
        let endpoint = expander.environment.get("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        let is_offline = expander
            .environment
            .get("HF_HUB_OFFLINE")
            .is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()));
        Self { endpoint: endpoint.trim_end_matches('/').to_owned(), token, home, cache, is_offline }
    }

    /// Where converted weights are kept.
    pub fn conversions(&self) -> PathBuf {
        self.home.join("assets").join("crewkit")
    }

    /// The repository's folder in the cache, with a language model or else with these `files`. Once that is whole,
    /// nothing is contacted.
    pub async fn fetch(&self, name: &str, files: Option<&[&str]>, stream: &TextStream<'_>) -> Result<PathBuf> {
        let root = self.cache.join(format!("models--{}", name.replace('/', "--")));
        if let Some(path) = cached(&root, files) {
            return Ok(path);
        }
        if self.is_offline {
            return Err("it is not in the cache, and HF_HUB_OFFLINE is set; unset that to download it".into());
        }
        let client = Client::builder().user_agent(crewhttp::USER_AGENT).connect_timeout(Duration::from_secs(30));
        let visit = Visit { hub: self, client: client.read_timeout(Duration::from_secs(300)).build()?, name, root };
        visit
            .download(files, stream)
            .await
            .map_err(|error| format!("downloading it into {} failed: {error}", self.cache.display()).into())
    }
}

fn cached(root: &Path, files: Option<&[&str]>) -> Option<PathBuf> {
    let snapshot = root.join("snapshots").join(fs::read_to_string(root.join("refs/main")).ok()?.trim());
    let shards = if files.is_some() { Vec::new() } else { Vec::from_iter(convert::shards(&snapshot).ok()?) };
    let mut needed = files.unwrap_or(&NEEDED).iter().map(|name| snapshot.join(name)).chain(shards);
    needed.all(|path| path.is_file()).then_some(snapshot.clone())
}

impl Visit<'_> {
    async fn download(&self, files: Option<&[&str]>, stream: &TextStream<'_>) -> Result<PathBuf> {
        let _lock = self.lock().await?;
        let revision = self.json("revision/main").await?;
        let commit = revision["sha"].as_str().filter(|commit| is_plain(commit)).ok_or("the hub named no revision")?;
        let listing =
            self.json(&format!("tree/{commit}{}", if files.is_some() { "?recursive=true" } else { "" })).await?;
        let entries: Vec<_> = listing.as_array().into_iter().flatten().filter_map(entry).collect();
        let snapshot = self.root.join("snapshots").join(commit);

        let chosen: Vec<_> = match files {
            Some(files) => entries.iter().filter(|entry| files.contains(&entry.path.as_str())).collect(),
            None => {
                // The settings come first, so that a model which cannot run is refused before its weights are fetched.
                for entry in entries.iter().filter(|entry| NEEDED.iter().chain(&WANTED).any(|name| entry.path == *name))
                {
                    self.store(entry, commit, &snapshot, &|_| {}).await?;
                }
                let shards = convert::shards(&snapshot)?;
                entries.iter().filter(|entry| shards.contains(&snapshot.join(&entry.path))).collect()
            }
        };
        let missing = files.unwrap_or_default().iter().find(|file| chosen.iter().all(|entry| entry.path != **file));
        if chosen.is_empty() || missing.is_some() {
            let other = entries.iter().find(|entry| is_gguf(&entry.path));
            let fix = other.map_or("check its name".to_owned(), |entry| {
                format!("name a GGUF file, such as local/{}/{}", self.name, entry.path)
            });
            return Err(format!("the repository has no {}; {fix}", missing.unwrap_or(&"safetensors")).into());
        }
        if files.is_none() {
            convert::Config::read(&snapshot)?;
        }
        let step = format!("Downloading {}", self.name);
        let total = chosen.iter().fold(0, |sum, entry| entry.size.saturating_add(sum));
        let mut done = 0;
        stream.loading(&step, 0, total);
        for entry in chosen {
            self.store(entry, commit, &snapshot, &|bytes| stream.loading(&step, done + bytes, total)).await?;
            done += entry.size;
        }
        fs::create_dir_all(self.root.join("refs"))?;
        fs::write(self.root.join("refs/main"), commit)?;
        Ok(snapshot)
    }

    /// Keeps other processes from writing the same partial files. The system releases it if we die.
    async fn lock(&self) -> Result<File> {
        let folder = self.hub.cache.join(".locks").join(self.root.file_name().unwrap_or_default());
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join("crewkit.lock"))?;
        while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(lock)
    }

    async fn json(&self, path: &str) -> Result<Value> {
        let response =
            self.send(self.client.get(format!("{}/api/models/{}/{path}", self.hub.endpoint, self.name))).await?;
        Ok(serde_json::from_slice(&crewhttp::read_body(response, MAX_LISTING_BYTES).await?)?)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let request = self.hub.token.iter().fold(request, |request, token| request.bearer_auth(token.trim()));
        let response = request
            .send()
            .await
            .map_err(|error| format!("{}; check the network, or HF_ENDPOINT", Fault::from(error)))?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status if status.is_client_error() => {
                Err(format!("the hub answered HTTP {status}; check the model's name, and for a gated one set HF_TOKEN")
                    .into())
            }
            status => Err(format!("the hub answered HTTP {status}; try again later").into()),
        }
    }

    async fn store(&self, entry: &Entry, commit: &str, snapshot: &Path, progress: &(dyn Fn(u64) + Sync)) -> Result<()> {
        let blob = self.root.join("blobs").join(&entry.id);
        let link = snapshot.join(&entry.path);
        if link.is_file() {
            progress(entry.size);
            return Ok(());
        }
        [&blob, &link].iter().filter_map(|path| path.parent()).try_for_each(fs::create_dir_all)?;
        let partial = blob.with_extension("crewkit-incomplete");
        let url = format!("{}/{}/resolve/{commit}/{}", self.hub.endpoint, self.name, entry.path);
        for attempts_left in (0..ATTEMPTS).rev() {
            if blob.is_file() {
                break;
            }
            match self.resume(&url, entry, &partial, progress).await {
                Ok(()) => fs::rename(&partial, &blob)?,
                Err(error) if attempts_left == 0 => {
                    return Err(format!("{}: {error}; run it again to go on from there", entry.path).into());
                }
                Err(_) => {}
            }
        }
        let _ = fs::remove_file(&link);
        #[cfg(unix)]
        std::os::unix::fs::symlink(
            format!("{}blobs/{}", "../".repeat(entry.path.split('/').count() + 1), entry.id),
            link,
        )?;
        #[cfg(not(unix))]
        fs::hard_link(blob, link)?;
        Ok(())
    }

    /// Adds to `partial` until it is whole.
    async fn resume(&self, url: &str, entry: &Entry, partial: &Path, progress: &(dyn Fn(u64) + Sync)) -> Result<()> {
        let mut file = File::options().create(true).append(true).open(partial)?;
        let mut length = file.metadata()?.len();
        if length < entry.size {
            let mut response = self.send(self.client.get(url).header("range", format!("bytes={length}-"))).await?;
            if response.status() != StatusCode::PARTIAL_CONTENT {
                file.set_len(0)?;
                length = 0;
            }
            let step = (entry.size / 200).max(1);
            while let Some(chunk) = response.chunk().await.map_err(Fault::from)?.filter(|_| length <= entry.size) {
                file.write_all(&chunk)?;
                let before = length;
                length += chunk.len() as u64;
                if length / step != before / step && length < entry.size {
                    progress(length);
                }
            }
        }
        if length < entry.size {
            return Err("the download was cut short".into());
        }
        let path = partial.to_owned();
        let checksum = tokio::task::spawn_blocking(move || file.sync_all().and_then(|()| sha256(&path))).await??;
        if length > entry.size || (entry.id.len() == checksum.len() && entry.id != checksum) {
            fs::remove_file(partial)?;
            return Err("what arrived does not match its checksum".into());
        }
        progress(length);
        Ok(())
    }
}

fn entry(listed: &Value) -> Option<Entry> {
    let plain = |value: &Value| value.as_str().filter(|text| is_plain(text)).map(str::to_owned);
    Some(Entry {
        path: plain(&listed["path"])?,
        size: listed["size"].as_u64()?,
        id: plain(&listed["lfs"]["oid"]).or(plain(&listed["oid"]))?,
    })
}

fn sha256(path: &Path) -> std::io::Result<String> {
    let mut hasher = Sha256::new();
    std::io::copy(std::io::BufReader::with_capacity(1 << 20, File::open(path)?).by_ref(), &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}
