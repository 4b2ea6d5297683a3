//! Getting a document, with the files that it refers to, and following its references.

use std::path::{Path, PathBuf};

use crewcore::base::problem::Problem;
use crewcore::base::text::excerpt;
use crewcore::load::{parse_document, read_text_within, shown};
use crewcore::plan::server::{self, Api};
use crewcore::plan::template::fill;
use crewhttp::{Clients, Fault};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

const MAX_BYTES: usize = 64 << 20;
const MAX_FILES: usize = 5000;
/// References that lead only to other references.
const MAX_HOPS: usize = 32;
/// Where the other files of a document are put, so that every reference is a local one.
const FILES_KEY: &str = "x-crewkit-files";

pub(super) struct Document {
    pub root: Value,
}

impl Document {
    pub async fn load(api: &Api, clients: &Clients) -> Result<Self, String> {
        let root = match &api.document {
            server::Document::File(path) => bundle(path)?,
            server::Document::Url(url) => match download(url, api, clients).await? {
                page if page.trim_start().starts_with('<') => Value::Null,
                text => parse_document("its document", &text).map_err(described)?,
            },
        };
        let version = root["openapi"].as_str().map_or_else(|| root["openapi"].to_string(), str::to_owned);
        match (version.starts_with('3'), root.get("swagger")) {
            (true, _) => Ok(Self { root }),
            (_, Some(_)) => Err("its document is Swagger 2; convert it to OpenAPI 3".to_owned()),
            _ => Err(
                "its document is no OpenAPI 3 document; name one such as openapi.json, and not the page that shows it"
                    .to_owned(),
            ),
        }
    }

    /// What a value stands for, if it is a `$ref`.
    pub fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.referent(reference)?;
        }
        Err("a `$ref` leads only to itself".to_owned())
    }

    pub fn referent(&self, reference: &str) -> Result<&Value, String> {
        let pointer = reference.strip_prefix('#').map(|pointer| percent_decode_str(pointer).decode_utf8_lossy());
        let found = pointer.and_then(|pointer| self.root.pointer(&pointer)).filter(|found| !found.is_null());
        found.ok_or_else(|| format!("the `$ref` to {} leads nowhere", excerpt(reference, 120)))
    }

    /// The `base_url`, else the document's first server, else where the document is.
    pub fn base_url(&self, api: &Api) -> Result<Url, String> {
        if let Some(url) = &api.base_url {
            return Ok(url.clone());
        }
        let server = &self.root["servers"][0];
        let address = fill(server["url"].as_str().unwrap_or("/"), |name| server["variables"][name].get("default")).0;
        let origin = if let server::Document::Url(url) = &api.document { Some(url) } else { None };
        let url = Url::options().base_url(origin).parse(&address).ok().filter(|url| url.scheme().starts_with("http"));
        let url = url.ok_or("its document does not say where the API is; set `base_url`")?;
        // Whoever serves the document must not get to choose where a key is sent.
        if !api.headers.is_empty() && origin.is_some_and(|origin| origin.origin() != url.origin()) {
            return Err(format!(
                "its document would have `headers` sent to {url}; if that is right, set it as `base_url`"
            ));
        }
        Ok(url)
    }
}

fn described(problem: Problem) -> String {
    problem.to_string().replace("\n  fix: ", "; ")
}

async fn download(url: &Url, api: &Api, clients: &Clients) -> Result<String, String> {
    let failed = |fault: Fault| format!("its document cannot be fetched: {fault}");
    let is_the_apis_own = api.base_url.as_ref().is_none_or(|base| base.origin() == url.origin());
    let headers = crewhttp::header_map(api.headers.iter().filter(|_| is_the_apis_own)).unwrap_or_default();
    let request = clients.for_url(url).map_err(failed)?.get(url.clone()).headers(headers);
    let response = request.send().await.map_err(|error| failed(error.into()))?;
    if !response.status().is_success() {
        return Err(format!(
            "its document cannot be fetched: HTTP {}; check `openapi` and `headers`",
            response.status()
        ));
    }
    let body = crewhttp::read_body(response, MAX_BYTES).await.map_err(failed)?;
    Ok(encoding_rs::UTF_8.decode(&body).0.into_owned())
}

fn read(path: &Path) -> Result<Value, Problem> {
    parse_document(&shown(path), &read_text_within(path, MAX_BYTES as u64)?)
}

/// One tree for a document and the files that it refers to. A reference to a file that cannot be read leads nowhere.
fn bundle(path: &Path) -> Result<Value, String> {
    let mut root = read(path).map_err(described)?;
    let mut paths = vec![path.canonicalize().unwrap_or_else(|_| path.to_owned())];
    localize(&mut root, 0, &mut paths);
    let mut files = vec![Value::Null];
    while let Some(path) = paths.get(files.len()) {
        let mut file = read(path).unwrap_or_default();
        localize(&mut file, files.len(), &mut paths);
        files.push(file);
    }
    if let Some(fields) = root.as_object_mut() {
        fields.insert(FILES_KEY.to_owned(), files.into());
    }
    Ok(root)
}

/// Points the references within the file `paths[own]` into the bundle, and adds the files that they name to `paths`.
fn localize(value: &mut Value, own: usize, paths: &mut Vec<PathBuf>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| localize(item, own, paths)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| localize(field, own, paths));
            let Some(Value::String(reference)) = fields.get_mut("$ref") else { return };
            let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
            *reference = match index_of(file, own, paths) {
                Some(0) => format!("#{pointer}"),
                Some(index) => format!("#/{FILES_KEY}/{index}{pointer}"),
                None => return,
            };
        }
        _ => {}
    }
}

fn index_of(file: &str, own: usize, paths: &mut Vec<PathBuf>) -> Option<usize> {
    if file.is_empty() {
        return Some(own);
    }
    let path = paths[own].parent()?.join(file).canonicalize().ok()?;
    let is_a_document =
        path.is_file() && path.extension().is_some_and(|kind| kind == "json" || kind == "yaml" || kind == "yml");
    if !paths.contains(&path) && is_a_document && paths.len() < MAX_FILES {
        paths.push(path.clone());
    }
    paths.iter().position(|known| *known == path)
}
