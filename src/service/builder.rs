//! The settings of a service.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crewcore::base::problem::{Located, Place, fail_on_errors};
use crewcore::base::text::excerpt;
use crewcore::spec::Secret;
use crewserve::http::{Guard, Tracer};
use crewserve::local::{Local, Settings};
use crewserve::{Backend, Jobs, Profile, Refusal};
use futures::FutureExt;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::runner::{Kickoffs, Runner};
use super::{Service, profile, tool};
use crate::crew::Definition;
use crate::define::Faults;
use crate::kickoff::secret_labels;
use crate::serve::{DEFAULT_CONCURRENT_RUNS, check_token, serving};
use crate::{Crew, Error, Kickoff, Result, SqliteJournal};

const DEFAULT_QUEUE: usize = 100;

/// Gathers a [`Service`]. Nothing fails until [`build`](Self::build).
#[must_use]
pub struct ServiceBuilder {
    kickoffs: Kickoffs,
    dir: Option<PathBuf>,
    concurrency: Option<usize>,
    queue: Option<usize>,
    token: Option<Located<Secret>>,
    origins: Vec<String>,
    public_url: Option<Url>,
    #[cfg(feature = "temporal")]
    temporal: Option<crate::Temporal>,
    faults: Faults,
    place: Place,
    /// Where the command listens.
    pub(crate) address: Option<SocketAddr>,
    pub(crate) keeps_nothing: bool,
    /// False for a process that serves one client, who has not asked for the jobs of others.
    pub(crate) recovers: bool,
}

/// A back end, what renders its runs, and how many it has taken up.
type Opened = (Arc<dyn Backend>, Tracer, usize);

impl ServiceBuilder {
    #[track_caller]
    pub(super) fn new(crew: &Crew) -> Self {
        Self {
            kickoffs: Kickoffs { crew: crew.clone(), labels: Default::default(), changes: Vec::new() },
            dir: None,
            concurrency: None,
            queue: None,
            token: None,
            origins: Vec::new(),
            public_url: None,
            #[cfg(feature = "temporal")]
            temporal: None,
            faults: Faults::default(),
            place: Place::caller(),
            address: None,
            keeps_nothing: false,
            recovers: true,
        }
    }

    /// The folder of `jobs.db`, and of the journal if the crew has none. Default: `.crew` in the crew's folder.
    pub fn dir(self, folder: impl AsRef<Path>) -> Self {
        Self { dir: Some(folder.as_ref().to_owned()), ..self }
    }

    /// How many jobs may run at once. Default: 4.
    #[track_caller]
    pub fn concurrency(mut self, jobs: usize) -> Self {
        let refusal = || Place::caller().error("`concurrency` cannot be 0", "raise it, or leave it unset");
        self.faults.0.extend((jobs == 0).then(refusal));
        Self { concurrency: Some(jobs), ..self }
    }

    /// How many more may wait for their turn. One past that is refused with 429. Default: 100.
    pub fn queue(self, jobs: usize) -> Self {
        Self { queue: Some(jobs), ..self }
    }

    /// What a request must bring as `Authorization: Bearer …`. It must have at least 16 characters.
    ///
    /// Without one, a request's `Host` must be this machine or that of the [`public_url`](Self::public_url).
    #[track_caller]
    pub fn bearer(self, token: impl Into<String>) -> Self {
        Self { token: Some(Located::here(token.into().trim().into())), ..self }
    }

    /// Lets the web app at this origin, such as `https://app.example.com`, call from a browser.
    #[track_caller]
    pub fn allow_origin(mut self, origin: impl AsRef<str>) -> Self {
        let url = self.web_url(origin.as_ref(), "an origin to allow", |url| url.path() == "/");
        self.origins.extend(url.map(|url| url.origin().ascii_serialization()));
        self
    }

    /// Where clients reach these routes, as behind a proxy. By default it is taken from each request.
    #[track_caller]
    pub fn public_url(mut self, url: impl AsRef<str>) -> Self {
        self.public_url = self.web_url(url.as_ref(), "the public URL", |_| true);
        self
    }

    /// Labels each of its runs, such as with its tenant. It sees only the jobs and sessions with the same labels.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.kickoffs.labels.insert(name.into(), value.into());
        self
    }

    /// Changes each kickoff and each resume, as to give it a tenant's [state](Kickoff::state) or [secret](Kickoff::secret).
    pub fn edit_kickoff(mut self, change: impl Fn(Kickoff) -> Kickoff + Send + Sync + 'static) -> Self {
        self.kickoffs.changes.push(Arc::new(change));
        self
    }

    /// Has Temporal keep the jobs and the sessions, and its workers run them. Any number of services can then share them.
    #[cfg(feature = "temporal")]
    pub fn temporal(self, temporal: &crate::Temporal) -> Self {
        Self { temporal: Some(temporal.clone()), ..self }
    }

    /// Opens its store, and goes on with the jobs that an earlier process left.
    pub async fn build(mut self) -> Result<Service> {
        crate::blocking::needs_tokio()?;
        let profile = profile::of(&self.kickoffs);
        self.faults.0.extend(check_token(self.token.as_ref(), self.address).err());
        self.faults.0.extend(secret_labels(&self.kickoffs.labels, &profile.secrets));
        fail_on_errors(std::mem::take(&mut self.faults.0))?;
        let (backend, tracer, recovered) = self.open(&profile).await?;
        let jobs = Jobs::new(profile, backend);
        let guard = Guard {
            checks_host: self.address.map_or(self.token.is_none(), |address| address.ip().is_loopback()),
            token: self.token.map(|token| token.expose().to_owned()),
            origins: self.origins,
            public_url: self.public_url,
        };
        let (mcp, stopped) = (tool::server(&self.kickoffs.crew, jobs.clone()), CancellationToken::new());
        let router =
            crewserve::http::router(jobs.clone(), guard, tracer, mcp.clone().unguarded_routes(stopped.clone()));
        Ok(Service { jobs, mcp, router, recovered, stopped })
    }

    async fn open(&self, profile: &Profile) -> Result<Opened> {
        #[cfg(feature = "temporal")]
        if let Some(temporal) = &self.temporal {
            if self.concurrency.or(self.queue).is_some() || self.dir.is_some() {
                let fault = "on Temporal, a service has no concurrency, queue or store of its own";
                return Err(self.place.error(fault, "leave those settings out").into());
            }
            let backend = super::temporal::OnTemporal::new(temporal, &self.kickoffs, profile)?;
            return Ok((Arc::new(backend.clone()), backend.tracer(), 0));
        }
        let mut kickoffs = self.kickoffs.clone();
        let dir = self.dir.clone().unwrap_or_else(|| kickoffs.crew.0.folder.path.join(".crew"));
        if kickoffs.crew.0.journal().is_none() && !self.keeps_nothing {
            let journal = Some(Arc::new(SqliteJournal::new(&dir)) as _);
            kickoffs.crew = Crew(Arc::new(Definition { journal, ..Definition::clone(&kickoffs.crew.0) }));
        }
        let crew = kickoffs.crew.clone();
        let settings = Settings {
            storage: crew.0.journal().map(|journal| (dir.as_path(), journal.clone())),
            scope: profile.scope.clone(),
            secrets: profile.secrets.clone(),
            concurrency: self.concurrency.unwrap_or(DEFAULT_CONCURRENT_RUNS),
            queue: self.queue.unwrap_or(DEFAULT_QUEUE),
        };
        let failed = |refusal: Refusal| serving(refusal.message);
        let local = Local::open(Box::new(Runner(kickoffs)), settings).await.map_err(failed)?;
        let recovered = if self.recovers { local.recover().await.map_err(failed)? } else { 0 };
        let tracer = move |id: String| {
            let runs = crew.runs();
            async move { runs.map_err(refusal)?.trace(&id).await.map_err(refusal) }.boxed()
        };
        Ok((Arc::new(local), Arc::new(tracer), recovered))
    }

    #[track_caller]
    fn web_url(&mut self, text: &str, what: &str, fits: impl Fn(&Url) -> bool) -> Option<Url> {
        let is_plain =
            |url: &Url| ["http", "https"].contains(&url.scheme()) && url.query().is_none() && url.username().is_empty();
        let url = Url::parse(text.trim()).ok().filter(|url| is_plain(url) && fits(url) && !text.contains('*'));
        if url.is_none() {
            let fault = format!("`{}` cannot be {what}", excerpt(text, 100));
            self.faults.0.push(Place::caller().error(fault, "write one such as https://app.example.com"));
        }
        url
    }
}

pub(super) fn refusal(error: Error) -> Refusal {
    match error {
        Error::UnknownRun { run_id } => Refusal::unknown("run", &run_id),
        Error::Config(_) => crewserve::Reason::Conflict.because(error.to_string()),
        other => Refusal::unavailable(other),
    }
}

impl fmt::Debug for ServiceBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ServiceBuilder").field(&self.kickoffs.crew.name()).field(&self.place).finish()
    }
}
