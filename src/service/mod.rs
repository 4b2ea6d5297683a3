//! A crew as a service. The job layer and the routes are crewserve's, and this gives them a crew.

mod builder;
mod profile;
mod runner;
#[cfg(feature = "temporal")]
mod temporal;
mod tool;

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::Router;
use bytes::Bytes;
use crewserve::Jobs;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use http_body::{Body, Frame, SizeHint};
use tokio_util::sync::CancellationToken;

pub use builder::ServiceBuilder;

use crate::{BoxError, Crew};

/// All the routes of `crew serve --http`, as a tower service to mount in your own. It is cheap to clone.
///
/// ```no_run
/// # async fn serve(crew: crewkit::Crew) -> Result<(), crewkit::BoxError> {
/// let service = crewkit::Service::builder(&crew).build().await?;
/// let app = axum::Router::new().nest_service("/crew", service.clone());
/// axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await?;
/// service.shutdown().await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Service {
    pub(crate) jobs: Jobs,
    pub(crate) mcp: crewmcp::ToolServer,
    pub(crate) router: Router,
    /// How many jobs it took up from a process that had gone.
    pub(crate) recovered: usize,
    stopped: CancellationToken,
}

impl Service {
    /// Starts the settings of a service for a crew or a flow.
    #[track_caller]
    pub fn builder(crew: &Crew) -> ServiceBuilder {
        ServiceBuilder::new(crew)
    }

    /// Takes no more jobs, waits up to ten seconds for the tool calls in flight, and ends every stream.
    ///
    /// It cancels nothing. It returns the ids of the runs that have not ended, which the next service takes up.
    pub async fn shutdown(&self) -> Vec<String> {
        let unfinished = self.jobs.stop().await;
        self.stopped.cancel();
        unfinished
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static> tower_service::Service<http::Request<B>>
    for Service
{
    type Response = http::Response<ServiceBody>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        self.router.call(request).map_ok(|response| response.map(ServiceBody)).boxed()
    }
}

/// The body of a [`Service`]'s response.
#[derive(Debug)]
pub struct ServiceBody(axum::body::Body);

impl Body for ServiceBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Pin::new(&mut self.0).poll_frame(context).map_err(Into::into)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Service").field(&self.jobs.profile.name).finish()
    }
}
