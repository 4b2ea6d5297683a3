//! A server's settings, expanded.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use url::Url;

use super::{Expander, all, is_exposed, names_of};
use crate::base::problem::{Located, Place, Problem};
use crate::base::secret_guess::is_secret_flag;
use crate::plan::server::{Aside, Process, Remote, Server, Target};
use crate::spec::{Address, Endpoint, OAuthSpec, Secret, ServerSpec, Terms};

impl Expander<'_> {
    /// Expands a server. Relative paths start at `dir`.
    pub fn server(&mut self, name: &str, spec: &Located<ServerSpec>, dir: &Path) -> Option<Server> {
        self.declare_secrets(&spec.secrets, &spec.place);
        let not_secret = [self.secret_names.not_secret(), &spec.not_secret].concat();
        let of_crew = self.secret_names.replace_not_secret(not_secret);
        let server = self.server_settings(name, spec, dir);
        self.secret_names.replace_not_secret(of_crew);
        server
    }

    fn server_settings(&mut self, name: &str, spec: &Located<ServerSpec>, dir: &Path) -> Option<Server> {
        let endpoint = &spec.endpoint;
        let place = &spec.place;
        let terms = self.terms(&endpoint.terms, place, dir);
        let target = match (&endpoint.url, endpoint.in_process.as_ref().and_then(|code| code.value.clone())) {
            _ if let Some(wrapped) = &endpoint.wraps => self.wrapped(name, wrapped, spec, dir)?,
            (_, Some(tools)) => Target::InProcess(Arc::as_ptr(&tools).addr(), Aside(tools)),
            (Some(address), _) => {
                let url = self.url(address, place);
                let headers = self.headers(&endpoint.headers, place);
                let shown = address.to_string();
                let is_known_by_name = spec.name.is_some() || endpoint.terms.oauth.is_some();
                let login_name = if is_known_by_name { name } else { shown.split('?').next().unwrap_or_default() };
                let login_name = Aside(login_name.to_owned());
                let remote = Remote { url: url?, headers: headers?, shown: Aside(shown), login_name };
                self.problems.extend(exposure(
                    &format!("the MCP server `{name}`"),
                    &remote.url,
                    &remote.headers,
                    address,
                    place,
                ));
                Target::Remote(remote)
            }
            (None, _) => Target::Process(self.process(endpoint, place, dir)?),
        };
        Some(Server {
            name: name.to_owned(),
            target,
            terms: terms?,
            max_call_timeout: spec.max_call_timeout.map(|limit| limit.0),
            offers_resources: spec.resources,
            shows_instructions: spec.instructions != Some(false),
            pins: None,
            locked: false,
            transport: spec.transport,
            connect_timeout: spec.connect_timeout(),
            call_timeout: spec.call_timeout(),
            required: spec.required,
            cache_tools_list: spec.cache_tools_list,
            shared: spec.shared,
        })
    }

    fn terms(&mut self, terms: &Terms, place: &Place, dir: &Path) -> Option<Terms> {
        let problems_before = self.problems.len();
        let roots = terms.roots.iter().filter_map(|root| {
            let folder = dir.join(self.plain(&with_home(root.trim()), place)?).canonicalize().ok();
            let url = folder.and_then(|folder| Url::from_file_path(folder).ok());
            if url.is_none() {
                let fix = "write a folder's path from the project's";
                self.problems.push(place.error(format!("the root `{root}` does not exist"), fix));
            }
            url.map(String::from)
        });
        let roots = roots.collect();
        let oauth = terms.oauth.as_ref().map(|oauth| {
            let mut plain = |text: &Option<String>| self.plain(text.as_ref()?.trim(), place);
            let client_id = plain(&oauth.client_id);
            let issuer = plain(&oauth.issuer);
            let client_metadata_url = plain(&oauth.client_metadata_url);
            let mut secret = |label, text: &Option<Secret>| self.secret(label, text.as_ref()?, place).map(Secret::from);
            let client_secret = secret("client_secret", &oauth.client_secret);
            let private_key = secret("private_key", &oauth.private_key);
            OAuthSpec { client_id, issuer, client_metadata_url, client_secret, private_key, ..oauth.clone() }
        });
        (self.problems.len() == problems_before).then(|| Terms { roots, oauth, ..terms.clone() })
    }

    pub fn process(&mut self, endpoint: &Endpoint, place: &Place, dir: &Path) -> Option<Process> {
        let command = self.text(&with_home(endpoint.command.as_deref().unwrap_or_default()), place);
        let cwd = endpoint
            .cwd
            .as_ref()
            .map_or(Some(dir.to_owned()), |cwd| Some(dir.join(self.text(&with_home(cwd.trim()), place)?)));
        let args: Option<Vec<_>> =
            all(endpoint.args.iter().map(|argument| self.text(&with_home(argument.expose()), place)));
        let own: Option<Vec<_>> = all(endpoint
            .env
            .iter()
            .map(|(name, value)| Some((name.clone(), self.named(name, &with_home(value.expose()), place)?))));
        let args = args?;
        self.note_secret_arguments(&args, &endpoint.args);
        let inherited = self.environment.dotenv().filter(|_| endpoint.inherit_env);
        let mut env: BTreeMap<_, _> = inherited.map(|(name, value)| (name.to_owned(), value)).collect();
        env.iter().for_each(|(name, value)| self.note(&[name], value));
        env.extend(own?);
        Some(Process {
            command: command?,
            args,
            env,
            cwd: cwd?.components().collect(),
            inherit_env: endpoint.inherit_env,
        })
    }

    fn note_secret_arguments(&mut self, args: &[String], written: &[Secret]) {
        for (index, argument) in args.iter().enumerate() {
            self.note_url(argument, written[index].expose());
            let following = || Some((argument.as_str(), args.get(index + 1)?.as_str()));
            let Some((flag, value)) = argument.split_once('=').or_else(following) else { continue };
            let label = flag.trim_start_matches('-');
            let last_word = value.rsplit([' ', ':']).next().unwrap_or_default();
            if is_secret_flag(argument) {
                let setting = match written[index].expose().split_once('=') {
                    Some((_, setting)) => setting,
                    None => written.get(index + 1).map_or("", Secret::expose),
                };
                let mut names = names_of(label, setting);
                // As in `--header "X-Api-Key: …"`.
                names.extend(value.split_once(':').map(|(header, _)| header));
                self.note(&names, value);
                self.note(&names, last_word);
            } else if flag != label || argument.contains('=') {
                // The first release hid more, such as the value of `--author`, and its stand-ins are still stored.
                self.secrets.add_plain(label, value);
                self.secrets.add_plain(label, last_word);
            }
        }
    }
}

/// A setting with the home folder for a `~` that starts a path, alone or as in `--root=~/docs`.
pub(super) fn with_home(setting: &str) -> String {
    let flag = setting.split_once('=').filter(|(flag, _)| flag.starts_with('-')).map_or(0, |(flag, _)| flag.len() + 1);
    let (flag, value) = setting.split_at(flag);
    let rest = value.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(std::path::is_separator));
    match rest.and_then(|rest| Some((std::env::home_dir()?, rest))) {
        Some((home, rest)) => format!("{flag}{}{rest}", home.display().to_string().replace("${", "$${")),
        None => setting.to_owned(),
    }
}

pub(super) fn exposure(
    label: &str,
    url: &Url,
    headers: &BTreeMap<String, String>,
    written: &Address,
    place: &Place,
) -> Option<Problem> {
    let mut names = headers.keys().cloned().chain(url.query_pairs().map(|(name, _)| name.into_owned()));
    let has_a_secret = url.password().is_some()
        || written.expose().split_once('?').is_some_and(|(_, query)| query.contains("${"))
        || names.any(|name| name == "cookie" || is_secret_flag(&format!("{name}=")));
    let fault = || format!("a secret is sent to {label} over plain http, where others can read it");
    (has_a_secret && is_exposed(url)).then(|| place.warning(fault(), "use its https:// URL"))
}
