//! Settings with their `${VAR}`s expanded, ready to use. Expanding is also how a run learns its secrets.

mod server;
mod wrapped;

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use url::Url;

pub use wrapped::PYTHON_VARIABLE;

use super::secret_names::SecretNames;
use crate::base::problem::{Place, Problem};
use crate::base::secret_guess::name_suggests_a_secret;
use crate::base::secrets::Secrets;
use crate::base::vars::{Environment, Piece, pieces};
use crate::spec::{Address, CrewSpec, Secret};

/// Expands settings, collecting the secrets in them and the variables that are missing.
pub struct Expander<'a> {
    pub environment: &'a Environment,
    pub secrets: Secrets,
    pub problems: Vec<Problem>,
    secret_names: SecretNames,
}

impl<'a> Expander<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self { environment, secrets: Secrets::default(), problems: Vec::new(), secret_names: SecretNames::default() }
    }

    /// With the crew's `secrets` and `not_secret`.
    pub fn of_crew(environment: &'a Environment, spec: &CrewSpec) -> Self {
        let mut expander = Self::new(environment);
        expander.declare_secrets(&spec.secrets, &spec.place);
        expander.secret_names.replace_not_secret(spec.not_secret.clone());
        expander
    }

    fn declare_secrets(&mut self, names: &[String], place: &Place) {
        self.problems.extend(self.secret_names.declare(names, place, self.environment, &mut self.secrets));
    }

    /// Call it once everything is expanded. It takes in what was learnt for the crews of a flow.
    ///
    /// Those crews all have the flow's `secrets`, so such a name is unmet only if it is so in each of them.
    pub fn conclude(&mut self, inner: Vec<Expander<'_>>) {
        let of_flow = self.secret_names.unmet();
        let has = |unmet: &[Problem], wanted: &Problem| unmet.iter().any(|it| it.message() == wanted.message());
        let mut unmet_everywhere = of_flow.clone();
        for crew in inner {
            let unmet = crew.secret_names.unmet();
            unmet_everywhere.retain(|name| has(&unmet, name));
            self.problems.extend(unmet.into_iter().filter(|name| !has(&of_flow, name)).chain(crew.problems));
            self.secrets.extend(crew.secrets);
        }
        self.problems.extend(unmet_everywhere);
    }

    fn note(&mut self, names: &[&str], value: &str) {
        self.secret_names.note(names, value, &mut self.secrets);
    }

    /// Notes the user, the password and the query values of a URL. `written` is the URL before it was expanded.
    pub fn note_url(&mut self, url: &str, written: &str) {
        // Most URLs have none of these, and each kickoff would parse them for nothing.
        if !url.contains(['@', '?']) {
            return;
        }
        let Ok(url) = Url::parse(url) else { return };
        self.note(&["user"], url.username());
        self.secrets.add("password", url.password().unwrap_or_default());
        let as_encoded =
            url.query().unwrap_or_default().split('&').map(|pair| pair.split_once('=').unwrap_or(("query", pair)));
        for ((name, value), (encoded_name, encoded)) in
            url.query_pairs().zip(as_encoded.filter(|pair| *pair != ("query", "")))
        {
            let setting = written.split(['?', '&']).find_map(|pair| pair.strip_prefix(encoded_name)?.strip_prefix('='));
            let value = if encoded_name == "query" && value.is_empty() { encoded.into() } else { value };
            let label = if encoded_name == "query" { "query" } else { &*name };
            self.note(&names_of(label, setting.unwrap_or_default()), &value);
            match self.secrets.scrub(&value) == value {
                true => self.secrets.add_plain(label, encoded),
                false => self.secrets.add(label, encoded),
            }
        }
    }

    /// Expands a setting that is no secret, such as a model's name. `None` if a variable is missing.
    pub fn plain(&mut self, text: &str, place: &Place) -> Option<String> {
        let mut expanded = Some(String::new());
        for piece in pieces(text) {
            let part = match piece {
                Piece::Literal(text) => Some(text.to_owned()),
                Piece::Variable { name, default } => self.variable(name, default, place),
            };
            expanded = expanded.zip(part).map(|(so_far, part)| so_far + &part);
        }
        expanded
    }

    fn variable(&mut self, name: &str, default: Option<&str>, place: &Place) -> Option<String> {
        let value = match default {
            Some(default) => Some(self.environment.get(name).unwrap_or_else(|| default.to_owned())),
            None => self.environment.raw(name),
        };
        if value.is_none() {
            let fix = format!("set it in the environment or in .env, or write ${{{name}:-default}}");
            self.problems.push(place.error(format!("the variable {name} is not set"), fix));
        }
        value
    }

    /// Expands a setting, and notes which of the values of its variables are secrets.
    pub fn text(&mut self, text: &str, place: &Place) -> Option<String> {
        self.note_variables(None, text);
        self.plain(text, place)
    }

    /// Expands a setting that has a name of its own, such as a header, and notes whether it is a secret.
    fn named(&mut self, name: &str, text: &str, place: &Place) -> Option<String> {
        self.note_variables(Some(name), text);
        let value = self.plain(text, place)?;
        self.note(&names_of(name, text), &value);
        self.secrets.add("password", Url::parse(&value).ok().as_ref().and_then(Url::password).unwrap_or_default());
        Some(value)
    }

    /// A variable that is the whole of a setting goes by the setting's name too. One that is a part of it does not, or
    /// the `production` in `AUTH_URL: https://${STAGE}.example.com` would be a secret.
    fn note_variables(&mut self, setting: Option<&str>, text: &str) {
        for variable in variables_in(text) {
            let names: Vec<_> =
                [variable].into_iter().chain(setting.filter(|_| whole_variable(text).is_some())).collect();
            self.note(&names, &self.environment.get(variable).unwrap_or_default());
        }
    }

    /// Expands a setting whose whole value is a secret, however it reads.
    pub fn secret(&mut self, label: &str, secret: &Secret, place: &Place) -> Option<String> {
        for variable in variables_in(secret.expose()) {
            self.secrets.add(variable, &self.environment.get(variable).unwrap_or_default());
        }
        self.plain(secret.expose(), place).inspect(|value| self.secrets.add(label, value))
    }

    /// Expands each string among `fields`, at any depth.
    pub fn fields<'f>(
        &mut self,
        fields: impl IntoIterator<Item = (&'f String, &'f Value)>,
        place: &Place,
    ) -> Option<Map<String, Value>> {
        all(fields.into_iter().map(|(name, field)| Some((name.clone(), self.json(name, field, place)?))))
    }

    /// What is written out in a field is no secret, unless the field's name suggests one.
    fn json(&mut self, name: &str, value: &Value, place: &Place) -> Option<Value> {
        Some(match value {
            Value::String(text) if name_suggests_a_secret(name) => self.named(name, text, place)?.into(),
            Value::String(text) => self.text(text, place).inspect(|value| self.secrets.add_plain(name, value))?.into(),
            Value::Array(items) => all(items.iter().map(|item| self.json(name, item, place)))?,
            Value::Object(fields) => self.fields(fields, place)?.into(),
            scalar => scalar.clone(),
        })
    }

    pub fn headers<'h>(
        &mut self,
        headers: impl IntoIterator<Item = (&'h String, &'h Secret)>,
        place: &Place,
    ) -> Option<BTreeMap<String, String>> {
        all(headers.into_iter().map(|(name, value)| {
            let is_a_credential = name.to_lowercase().ends_with("authorization");
            let value =
                if is_a_credential { self.secret(name, value, place) } else { self.named(name, value.expose(), place) };
            let value = value?.trim().to_owned();
            // The token of a value such as `Bearer TOKEN` may be echoed alone.
            if let Some((_, token)) = value.split_once(' ') {
                match self.secrets.scrub(&value) == value {
                    true => self.secrets.add_plain(name, token),
                    false => self.secrets.add(name, token),
                }
            }
            let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
            if name.is_empty() || !name.chars().all(is_token) || value.contains(char::is_control) {
                let fix = "use letters, digits and `-` in its name, and keep its value on one line";
                self.problems.push(place.error(format!("the header `{name}` is not valid"), fix));
                return None;
            }
            Some((name.to_lowercase(), value))
        }))
    }

    /// Expands a URL. A variable in its query is percent-encoded, so that its value stays one value.
    pub fn url(&mut self, address: &Address, place: &Place) -> Option<Url> {
        let mut expanded = Some(String::new());
        self.plain(address.expose(), place)?;
        for part in address.expose().split(['?', '&']) {
            if let Some((parameter, value)) = part.split_once('=') {
                self.note_variables(Some(parameter), value);
            }
        }
        self.note_variables(None, address.expose());
        for piece in pieces(address.expose()) {
            let in_query = expanded.as_ref().is_some_and(|so_far| so_far.contains('?'));
            let part = match piece {
                Piece::Literal(text) => Some(text.to_owned()),
                Piece::Variable { name, default } => self.variable(name, default, place).map(|value| match in_query {
                    true => url::form_urlencoded::byte_serialize(value.trim().as_bytes()).collect(),
                    false => value,
                }),
            };
            expanded = expanded.zip(part).map(|(so_far, part)| so_far + &part);
        }
        let expanded = expanded?;
        self.note_url(&expanded, address.expose());
        let url = Url::parse(expanded.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        if url.is_none() {
            let fault = format!("`{address}` is not an http:// or https:// URL");
            self.problems.push(place.error(fault, "check it, and the variables in it"));
        }
        url
    }
}

/// The names that a setting's whole value goes by: the setting's own, and that of a variable which is all of it.
fn names_of<'a>(setting: &'a str, text: &'a str) -> Vec<&'a str> {
    [setting].into_iter().chain(whole_variable(text)).collect()
}

fn whole_variable(text: &str) -> Option<&str> {
    let mut pieces = pieces(text.trim());
    pieces.retain(|piece| !matches!(piece, Piece::Literal("")));
    match pieces.as_slice() {
        [Piece::Variable { name, .. }] => Some(name),
        _ => None,
    }
}

fn variables_in(text: &str) -> Vec<&str> {
    let name = |piece| if let Piece::Variable { name, .. } = piece { Some(name) } else { None };
    pieces(text).into_iter().filter_map(name).collect()
}

pub fn is_on_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    }
}

/// Whether what is sent to `url` can be read on the way.
pub fn is_exposed(url: &Url) -> bool {
    url.scheme() != "https" && !is_on_this_machine(url)
}

/// Like collecting into an `Option`, but visits every item so that every fault is reported.
fn all<T, C: FromIterator<T>>(items: impl Iterator<Item = Option<T>>) -> Option<C> {
    items.collect::<Vec<_>>().into_iter().collect()
}
