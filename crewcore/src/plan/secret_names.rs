//! Which of a crew's settings are secrets: what the user says, and else what their names and values suggest.

use std::collections::BTreeSet;

use crate::base::problem::{Place, Problem};
use crate::base::secret_guess::{name_suggests_a_secret, reads_as_plain};
use crate::base::secrets::Secrets;
use crate::base::typos::is_misspelling;
use crate::base::vars::Environment;

/// Even a value that is named under `secrets` would match too much text if it were shorter.
const SHORTEST_NAMED: usize = 4;

#[derive(Clone, Default)]
pub(super) struct SecretNames {
    secrets: Vec<NamedSecret>,
    not_secret: Vec<String>,
    /// Those of `secrets` that some setting has had.
    met: BTreeSet<String>,
}

#[derive(Clone)]
struct NamedSecret {
    name: String,
    place: Place,
    is_a_variable: bool,
}

impl SecretNames {
    /// A variable that is named is hidden even if no setting uses it, since an agent may come upon its value.
    pub fn declare(
        &mut self,
        names: &[String],
        place: &Place,
        environment: &Environment,
        secrets: &mut Secrets,
    ) -> Vec<Problem> {
        let mut problems = Vec::new();
        for name in names {
            let value = environment.get(name);
            match value.as_deref().map(str::trim) {
                Some(value) if value.chars().count() >= SHORTEST_NAMED => secrets.add_however_short(name, value),
                Some(_) => problems
                    .push(place.warning(format!("the secret `{name}` is too short to be hidden"), "make it longer")),
                None => {}
            }
            self.secrets.push(NamedSecret { name: name.clone(), place: place.clone(), is_a_variable: value.is_some() });
        }
        problems
    }

    /// Replaces the names that are no secrets, and returns those that it had.
    pub fn replace_not_secret(&mut self, names: Vec<String>) -> Vec<String> {
        std::mem::replace(&mut self.not_secret, names)
    }

    pub fn not_secret(&self) -> &[String] {
        &self.not_secret
    }

    /// Notes `value` under the first of its `names`, which are those of its setting and of the variables in it.
    pub fn note(&mut self, names: &[&str], value: &str, secrets: &mut Secrets) {
        let label = names.first().copied().unwrap_or_default();
        let is_one_of_them = |name: &str| names.iter().any(|own| own.eq_ignore_ascii_case(name));
        self.met.extend(self.secrets.iter().map(|secret| &secret.name).filter(|name| is_one_of_them(name)).cloned());
        // A misspelt name must not leave the value that it was meant for in the open.
        let is_meant = |secret: &NamedSecret| {
            is_one_of_them(&secret.name)
                || (!secret.is_a_variable && names.iter().any(|own| is_misspelling(&secret.name, own)))
        };
        let is_excused = self.not_secret.iter().any(|name| is_one_of_them(name));
        if self.secrets.iter().any(is_meant) && value.trim().chars().count() >= SHORTEST_NAMED {
            secrets.add_however_short(label, value);
        } else if !is_excused && (names.iter().any(|name| name_suggests_a_secret(name)) || !reads_as_plain(value)) {
            secrets.add(label, value);
        } else {
            secrets.add_plain(label, value);
        }
    }

    /// A warning for each name under `secrets` that is neither a variable nor a setting's.
    pub fn unmet(&self) -> Vec<Problem> {
        let unmet = self.secrets.iter().filter(|secret| !secret.is_a_variable && !self.met.contains(&secret.name));
        let warning = |NamedSecret { name, place, .. }: &NamedSecret| {
            place.warning(
                format!("`secrets` names `{name}`, which is no variable and no setting"),
                "correct it, or set it",
            )
        };
        unmet.map(warning).collect()
    }
}
