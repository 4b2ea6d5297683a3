//! A person's tokens on disk: one file for each server, outside any project, readable by its owner alone.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

const VERSION: u64 = 1;
/// Longer than all the attempts of one refresh.
const LOCK_PATIENCE: Duration = Duration::from_secs(120);
const EXPIRY_MARGIN_SECONDS: i64 = 30;
const MAX_WANTED_SCOPES: usize = 200;

/// What one sign-in gave. It holds secrets, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Login {
    pub access: Access,
    pub refresh_token: Option<String>,
    /// Those that were asked for, and those that the server has demanded since. The next sign-in asks for them all.
    pub scopes: BTreeSet<String>,
    /// What the tokens are for, as the authorization server knows it.
    pub resource: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    pub client_id: String,
    /// Only one that registration gave. One from the settings stays there.
    pub client_secret: Option<String>,
    /// Whether the secret goes in the body of a request, and not in a header.
    pub posts_secret: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Access {
    pub token: String,
    /// Both in seconds since 1970.
    obtained_at: i64,
    expires_at: Option<i64>,
}

impl Access {
    /// From a token endpoint's answer.
    pub fn of(answer: &Value) -> Result<Self, String> {
        let token = answer["access_token"]
            .as_str()
            .filter(|token| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()));
        let token = token.ok_or("the authorization server's answer holds no usable token")?.to_owned();
        let lifetime = answer["expires_in"].as_i64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        Ok(Self { token, obtained_at: now(), expires_at: lifetime.map(|seconds| now().saturating_add(seconds)) })
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| now() >= end)
    }

    pub fn expires_soon(&self) -> bool {
        let margin = |end: i64| (end.saturating_sub(self.obtained_at) / 2).clamp(0, EXPIRY_MARGIN_SECONDS);
        self.expires_at.is_some_and(|end| now() + margin(end) >= end)
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

/// Where this system keeps a user's own data.
fn data_folder() -> Option<PathBuf> {
    let named = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let at_home = |path| Some(std::env::home_dir()?.join(path));
    match std::env::consts::OS {
        "windows" => named("LOCALAPPDATA").or_else(|| at_home("AppData/Local")),
        "macos" => at_home("Library/Application Support"),
        _ => named("XDG_DATA_HOME").or_else(|| at_home(".local/share")),
    }
}

pub(super) struct Store {
    path: PathBuf,
}

impl Store {
    pub fn of(server: &Url) -> Result<Self, String> {
        let given = std::env::var_os("CREW_TOKEN_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = given.or_else(|| Some(data_folder()?.join("crewkit").join("tokens")));
        let folder = folder.ok_or("there is no home folder to keep tokens in; set CREW_TOKEN_DIR")?;
        let host = server.host_str().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        let digest = format!("{:x}", Sha256::digest(server.as_str().trim_end_matches('/')));
        Ok(Self { path: folder.join(format!("{}-{}.json", crewcore::base::text::head(&host, 60), &digest[..32])) })
    }

    /// A message never quotes the file.
    pub fn load(&self) -> Result<Option<Login>, String> {
        let bytes = match fs::read(&self.path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            read => read.map_err(|error| self.fault("read", &error))?,
        };
        let shown = self.path.display();
        let damaged = |_| format!("{shown} is damaged; sign in again with `crew mcp login`");
        match serde_json::from_slice::<Versioned<Value>>(&bytes).map_err(damaged)? {
            Versioned { version: VERSION, content } => serde_json::from_value(content).map(Some).map_err(damaged),
            Versioned { version, .. } => Err(format!("{shown} has version {version}, which is newer; upgrade crewkit")),
        }
    }

    /// Replaces the file all at once. Hold the lock.
    pub fn save(&self, login: &Login) -> Result<(), String> {
        let write = || {
            // A temporary file is private to its owner from the start.
            let mut file = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
            file.write_all(&serde_json::to_vec_pretty(&Versioned { version: VERSION, content: login })?)?;
            file.as_file().sync_data()?;
            file.persist(&self.path).map(drop).map_err(|error| error.error)
        };
        write().map_err(|error| self.fault("write", &error))
    }

    /// Notes scopes for the next sign-in to ask for.
    pub async fn want(&self, scopes: Vec<String>) -> Result<(), String> {
        let Some(_lock) = self.lock_if_there().await? else { return Ok(()) };
        let Some(mut login) = self.load()? else { return Ok(()) };
        login.scopes.extend(scopes.into_iter().take(MAX_WANTED_SCOPES.saturating_sub(login.scopes.len())));
        self.save(&login)
    }

    /// What the file held, if there was one and it could be read.
    pub async fn remove(&self) -> Result<Option<Login>, String> {
        let Some(_lock) = self.lock_if_there().await? else { return Ok(None) };
        let login = self.load().ok().flatten();
        fs::remove_file(&self.path).map(|()| login).map_err(|error| self.fault("remove", &error))
    }

    pub async fn lock_if_there(&self) -> Result<Option<File>, String> {
        if self.path.exists() { self.lock().await.map(Some) } else { Ok(None) }
    }

    /// Keeps other tasks and processes from changing the tokens until it is dropped.
    pub async fn lock(&self) -> Result<File, String> {
        let mut folder = fs::DirBuilder::new();
        let mut options = File::options();
        #[cfg(unix)]
        {
            use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
            folder.mode(0o700);
            options.mode(0o600);
        }
        let locking = async {
            folder.recursive(true).create(self.path.parent().unwrap_or(&self.path))?;
            let file = options.create(true).append(true).open(self.path.with_extension("lock"))?;
            loop {
                match file.try_lock() {
                    Err(fs::TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(20)).await,
                    locked => return locked.map(|()| file).map_err(io::Error::from),
                }
            }
        };
        tokio::time::timeout(LOCK_PATIENCE, locking)
            .await
            .unwrap_or_else(|late| Err(late.into()))
            .map_err(|error| self.fault("lock", &error))
    }

    fn fault(&self, verb: &str, error: &io::Error) -> String {
        format!("cannot {verb} {}: {error}; check its permissions, or set CREW_TOKEN_DIR", self.path.display())
    }
}
