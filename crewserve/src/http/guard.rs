//! Who may call. The checks of `Host` and `Origin` keep web pages out, and the token keeps out everyone else.

use std::sync::Arc;

use axum::extract::{FromRequestParts, OriginalUri, Request, State};
use axum::http::header::*;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use crewcore::plan::expand::is_on_this_machine;
use url::Url;

use super::Server;
use crate::Reason;

pub struct Guard {
    pub token: Option<String>,
    /// Off loopback we cannot know the names by which others reach us, and the token does this check's job.
    pub checks_host: bool,
    /// Those of other web apps, as a browser writes them.
    pub origins: Vec<String>,
    pub public_url: Option<Url>,
}

/// The address that the request was sent to, as a URL.
fn host_of(parts: &Parts) -> Option<Url> {
    let written = parts.headers.get(HOST).and_then(|host| host.to_str().ok());
    let host = written.or(parts.uri.authority().map(|authority| authority.as_str()))?;
    Url::parse(&format!("http://{host}")).ok().filter(|_| !host.contains(['@', '/', '\\']))
}

impl Guard {
    fn admits_host(&self, host: Option<&Url>) -> bool {
        let is_public = |host: &Url| self.public_url.as_ref().is_some_and(|public| public.host() == host.host());
        !self.checks_host || host.is_some_and(|host| is_on_this_machine(host) || is_public(host))
    }

    /// Whether `origin` is that of our own page.
    fn is_own(&self, origin: &str, host: Option<&Url>) -> bool {
        let Ok(origin) = Url::parse(origin) else { return false };
        let is_the_host = |host: &Url| {
            origin.port() == host.port()
                && (origin.host() == host.host() || [&origin, host].into_iter().all(is_on_this_machine))
        };
        host.is_some_and(is_the_host)
            || self.public_url.as_ref().is_some_and(|public| public.origin() == origin.origin())
    }
}

pub(super) async fn check_host_and_origin(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let host = host_of(&parts);
    if !guard.admits_host(host.as_ref()) {
        return Reason::Forbidden
            .because("the request's Host is not this server's; set its public URL")
            .into_response();
    }
    let origin =
        parts.headers.get(ORIGIN).filter(|origin| !origin.to_str().is_ok_and(|it| guard.is_own(it, host.as_ref())));
    let Some(origin) = origin.cloned() else { return next.run(Request::from_parts(parts, body)).await };
    if !guard.origins.iter().any(|allowed| origin == allowed) {
        return Reason::Forbidden.because("the request's Origin is not one that this server allows").into_response();
    }
    let mut response = if parts.method == Method::OPTIONS {
        let wanted = parts.headers.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned().unwrap_or(HeaderValue::from_static(""));
        let allowed = [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"), (ACCESS_CONTROL_MAX_AGE, "600")];
        (StatusCode::NO_CONTENT, allowed, [(ACCESS_CONTROL_ALLOW_HEADERS, wanted)]).into_response()
    } else {
        next.run(Request::from_parts(parts, body)).await
    };
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("location, retry-after, mcp-session-id"));
    headers.append(VARY, HeaderValue::from_static("origin"));
    response
}

pub(super) async fn check_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if guard.token.as_ref().is_none_or(|token| crewhttp::has_bearer(request.headers(), token)) {
        return next.run(request).await;
    }
    ([(WWW_AUTHENTICATE, "Bearer")], Reason::Unauthorized.because("this server needs its bearer token")).into_response()
}

/// Where the routes are, as a client sees them. Neither ends in a slash.
pub(super) struct Base {
    pub url: String,
    pub path: String,
}

impl FromRequestParts<Server> for Base {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Self::Rejection> {
        let url = server.guard.public_url.clone().or_else(|| {
            // A service that the routes are mounted in has taken its own part off the path.
            let whole = parts.extensions.get::<OriginalUri>().map_or(parts.uri.path(), |uri| uri.path());
            let mut url = host_of(parts)?;
            url.set_path(whole.strip_suffix(parts.uri.path()).unwrap_or_default());
            Some(url)
        });
        let [url, path] = url
            .as_ref()
            .map_or(["", ""], |url| [url.as_str(), url.path()])
            .map(|it| it.trim_end_matches('/').to_owned());
        Ok(Self { url, path })
    }
}
