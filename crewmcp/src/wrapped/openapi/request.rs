//! Making the request for one call. A model's value stays one value, wherever in the request it goes.

use crewcore::base::json;
use crewcore::base::text::excerpt;
use crewcore::plan::server::Api;
use crewhttp::{Clients, Fault};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue};
use reqwest::multipart::Form;
use reqwest::{Client, RequestBuilder, Response};
use serde_json::Value;
use url::Url;
use url::form_urlencoded::Serializer;

use super::operation::{Body, BodySource, Encoding, Location, Operation, Parameter, Style};
use crate::wrapped::as_text;

const MAX_RESPONSE_BYTES: usize = 32 << 20;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// No document can give a model these.
#[rustfmt::skip]
const OWN_HEADERS: &[&str] = &[
    "accept", "authorization", "connection", "content-length", "content-type", "cookie", "host", "proxy-authorization",
    "transfer-encoding", "upgrade",
];

pub(super) struct Caller {
    client: Client,
    base_url: Url,
    headers: HeaderMap,
    /// Every path of the document.
    routes: Vec<String>,
}

impl Caller {
    pub fn new(api: &Api, base_url: Url, clients: &Clients, routes: Vec<String>) -> Result<Self, String> {
        let mut headers =
            crewhttp::header_map(&api.headers).map_err(|name| format!("the header `{name}` is not valid"))?;
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json, */*;q=0.8"));
        Ok(Self { client: clients.for_url(&base_url).map_err(|fault| fault.to_string())?, base_url, headers, routes })
    }

    /// Whether the settings give this parameter, so that a model has no say in it.
    pub fn sets_itself(&self, name: &str, location: Location) -> bool {
        match location {
            Location::Header => self.headers.contains_key(name) || OWN_HEADERS.contains(&name.to_lowercase().as_str()),
            Location::Query => self.base_url.query_pairs().any(|(known, _)| known == name),
            Location::Cookie => self.headers.contains_key(COOKIE),
            Location::Path => false,
        }
    }

    pub async fn call(&self, operation: &Operation, arguments: &Value) -> Result<String, String> {
        let given = |location: Location| {
            let parameters = operation.parameters.iter().filter(move |parameter| parameter.location == location);
            parameters
                .map(|parameter| (parameter, &arguments[&parameter.argument]))
                .filter(|(_, value)| !value.is_null())
        };
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}{}", self.base_url.path().trim_end_matches('/'), self.path(operation, arguments)?));
        for (parameter, value) in given(Location::Query) {
            for (name, value) in pairs(&parameter.name, parameter.style, value) {
                // The fields of a map are named by the model, and must not stand in for what is checked or set.
                let is_taken =
                    operation.has_parameter(&name, Location::Query) || self.sets_itself(&name, Location::Query);
                if is_taken && name != parameter.name {
                    return Err(format!(
                        "`{}` cannot have a field `{name}`, which is another parameter",
                        parameter.argument
                    ));
                }
                url.query_pairs_mut().append_pair(&name, &value);
            }
        }
        let mut request = self.client.request(operation.method.clone(), url).headers(self.headers.clone());
        for (parameter, value) in given(Location::Header) {
            let name = HeaderName::try_from(&parameter.name).ok();
            let header = name.zip(HeaderValue::try_from(joined(parameter.style, value)).ok());
            let (name, value) = header
                .ok_or_else(|| format!("`{}` is a header, so it must be one line of text", parameter.argument))?;
            request = request.header(name, value);
        }
        let cookie = |(parameter, value): (&Parameter, _)| {
            format!("{}={}", parameter.name, encoded(&joined(parameter.style, value)))
        };
        let cookies: Vec<_> = given(Location::Cookie).map(cookie).collect();
        if !cookies.is_empty() {
            request = request.header(COOKIE, cookies.join("; "));
        }
        if let Some(body) = &operation.body {
            request = with_body(request, body, arguments);
        }
        read(request.send().await.map_err(|error| failed(error.into()))?).await
    }

    fn path(&self, operation: &Operation, arguments: &Value) -> Result<String, String> {
        let mut path = operation.path.clone();
        for parameter in operation.parameters.iter().filter(|parameter| parameter.location == Location::Path) {
            let value = joined(parameter.style, &arguments[&parameter.argument]);
            if value.is_empty() || value.split(['/', '\\']).any(|part| [".", ".."].contains(&part)) {
                return Err(format!(
                    "`{}` is part of a path, so it cannot be empty or hold `.` or `..` as a segment",
                    parameter.argument
                ));
            }
            path = path.replace(&format!("{{{}}}", parameter.name), &encoded(&value));
        }
        // Many servers decode `%2F` before they route, and would take `7/refund` for another operation.
        let decoded = percent_decode_str(&path).decode_utf8_lossy();
        let is_a_rival = |route: &&String| {
            // Servers prefer `/orders/purge` to `/orders/{id}`.
            let is_preferred = path.contains("%2F") || literal_length(route) > literal_length(&operation.path);
            is_preferred && is_route_of(route, &decoded)
        };
        match self.routes.iter().find(is_a_rival) {
            Some(route) => Err(format!("these arguments would make this a call to {route}, so it was not sent")),
            None => Ok(path),
        }
    }
}

fn literal_length(route: &str) -> usize {
    route.split(['{', '}']).step_by(2).map(str::len).sum()
}

fn is_route_of(route: &str, path: &str) -> bool {
    let route: Vec<_> = route.trim_end_matches('/').split('/').collect();
    let path: Vec<_> = path.trim_end_matches('/').split('/').collect();
    let fits = |(wanted, segment): (&&str, &str)| match wanted.split_once('{').zip(wanted.rsplit_once('}')) {
        Some(((start, _), (_, end))) => segment.starts_with(start) && segment.ends_with(end),
        None => *wanted == segment,
    };
    route.len() == path.len() && route.iter().zip(path).all(fits)
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn joined(style: Style, value: &Value) -> String {
    match (style, value) {
        (Style::Json, _) => json::to_text(value),
        (Style::Joined(separator), Value::Array(items)) => {
            items.iter().map(as_text).collect::<Vec<_>>().join(separator)
        }
        (Style::Joined(separator), Value::Object(fields)) if json::long_integer(value).is_none() => {
            fields.iter().flat_map(|(name, field)| [name.clone(), as_text(field)]).collect::<Vec<_>>().join(separator)
        }
        _ => as_text(value),
    }
}

/// A value as the names and values of a query or a form.
fn pairs(name: &str, style: Style, value: &Value) -> Vec<(String, String)> {
    match (style, value) {
        (_, Value::Null) => Vec::new(),
        _ if json::long_integer(value).is_some() => vec![(name.to_owned(), as_text(value))],
        (Style::Exploded, Value::Object(fields)) => {
            fields.iter().map(|(name, field)| (name.clone(), as_text(field))).collect()
        }
        (Style::Bracketed, Value::Object(fields)) => {
            fields.iter().flat_map(|(key, field)| pairs(&format!("{name}[{key}]"), style, field)).collect()
        }
        (Style::Exploded | Style::Bracketed, Value::Array(items)) => {
            items.iter().map(|item| (name.to_owned(), as_text(item))).collect()
        }
        _ => vec![(name.to_owned(), joined(style, value))],
    }
}

fn with_body(request: RequestBuilder, body: &Body, arguments: &Value) -> RequestBuilder {
    let value = match &body.source {
        BodySource::Argument(name) => arguments[name].clone(),
        BodySource::Fields(names) => {
            Value::Object(names.iter().filter_map(|name| Some((name.clone(), arguments.get(name)?.clone()))).collect())
        }
    };
    if !body.is_required && (value.is_null() || value.as_object().is_some_and(|fields| fields.is_empty())) {
        return request;
    }
    let fields = value.as_object().into_iter().flatten().flat_map(|(name, field)| pairs(name, Style::Bracketed, field));
    let text = match body.encoding {
        Encoding::Multipart => {
            return request.multipart(fields.fold(Form::new(), |form, (name, text)| form.text(name, text)));
        }
        Encoding::Form => Serializer::new(String::new()).extend_pairs(fields).finish(),
        Encoding::Json => json::to_text(&value),
        Encoding::Text => as_text(&value),
    };
    request.header(CONTENT_TYPE, &body.media_type).body(text)
}

async fn read(response: Response) -> Result<String, String> {
    let status = response.status();
    let media_type = crewhttp::media_type(&response);
    let body = crewhttp::read_body(response, MAX_RESPONSE_BYTES).await.map_err(failed)?;
    let text = match encoding_rs::UTF_8.decode(&body).0 {
        text if text.contains('\0') => format!("[{} bytes of {media_type}, not shown]", body.len()),
        text => text.into_owned(),
    };
    match (status.is_success(), text.trim().is_empty()) {
        (true, false) => Ok(text),
        (true, true) => Ok(format!("HTTP {status}")),
        (false, true) => Err(format!("the API answered HTTP {status}")),
        (false, false) => Err(format!("the API answered HTTP {status}: {}", excerpt(&text, 2000))),
    }
}

fn failed(fault: Fault) -> String {
    format!("the request failed: {fault}")
}
