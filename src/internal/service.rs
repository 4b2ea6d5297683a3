//! A service, as the command line runs one.

use std::net::SocketAddr;
use std::time::Duration;

use axum::serve::ListenerExt;
use crewserve::Jobs;
use tokio::net::{TcpListener, TcpSocket};

use crate::serve::serving;
use crate::{Crew, Result, Service, ServiceBuilder};

/// How many connections may wait to be accepted.
const BACKLOG: u32 = 4096;
/// How long the last replies have to be sent.
const FAREWELL: Duration = Duration::from_secs(2);

/// `address` is where it will listen. With none it serves one client, and leaves the jobs of others alone.
pub fn builder(crew: &Crew, address: Option<SocketAddr>) -> ServiceBuilder {
    let mut builder = Service::builder(crew);
    builder.keeps_nothing = crew.0.journal().is_none();
    builder.address = address;
    builder.recovers = address.is_some();
    builder
}

pub fn jobs(service: &Service) -> &Jobs {
    &service.jobs
}

pub fn recovered(service: &Service) -> usize {
    service.recovered
}

/// Takes the port, and returns the address that it has.
pub fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let listening = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // A server that is started again must not wait for the old one's connections to lapse.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let address = socket.local_addr()?;
        std::io::Result::Ok((socket.listen(BACKLOG)?, address))
    };
    listening().map_err(|error| serving(format!("cannot listen on {address}: {error}; choose another port")))
}

/// Serves until `stop` completes, and returns the runs that were interrupted.
pub async fn serve_http(service: &Service, listener: TcpListener, stop: impl Future<Output = ()>) -> Vec<String> {
    let (close, closed) = tokio::sync::oneshot::channel::<()>();
    // Events are small, and must not wait for more to be sent with them.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let serving = axum::serve(listener, service.router.clone()).with_graceful_shutdown(async { drop(closed.await) });
    let serving = tokio::spawn(serving.into_future());
    stop.await;
    let unfinished = service.shutdown().await;
    drop(close);
    let _ = tokio::time::timeout(FAREWELL, serving).await;
    unfinished
}

/// Serves one MCP client. If that goes, its runs are cancelled.
pub async fn serve_stdio(service: &Service) -> Result<()> {
    let served = service.mcp.clone().serve_on(tokio::io::stdin(), tokio::io::stdout()).await;
    service.jobs.cancel_all().await;
    served.map_err(serving)
}
