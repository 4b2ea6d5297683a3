//! A project's `.env`, read as Python and Node projects expect: `$` and `\` in an unquoted value are plain text.

use std::collections::BTreeMap;
use std::path::Path;

use super::files::{read_text, shown};
use crate::base::problem::{Place, Problem};
use crate::base::vars::{Environment, Piece, pieces};

/// The longest value, once the variables in it are expanded.
const MAX_VALUE_BYTES: usize = 1024 * 1024;

/// The environment of the project in `dir`.
pub fn read(dir: &Path) -> Result<Environment, Problem> {
    let path = dir.join(".env");
    if !path.is_file() {
        return Ok(Environment::default());
    }
    parse(&Place::file(&shown(&path)), &read_text(&path)?).map(Environment::with_dotenv)
}

/// A message never quotes the line, which may hold a secret.
pub fn parse(file: &Place, text: &str) -> Result<BTreeMap<String, String>, Problem> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = BTreeMap::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let here = || file.at_line(text[..text.len() - rest.len()].matches('\n').count() as u64 + 1);
        let line = first_line(rest);
        if line.starts_with('#') {
            rest = rest[line.len()..].trim_start();
            continue;
        }
        let name = line.split_once('=').map(|(name, _)| name);
        let Some((name, start)) = name.and_then(|name| Some((variable_name(name)?, name.len() + 1))) else {
            return Err(here().error("this line is not NAME=value", "write NAME=value, or start the line with #"));
        };
        let Some((value, expands, after)) = value(&rest[start..]) else {
            let fix = "close the quote, and put nothing but a comment after it";
            return Err(here().error(format!("the quotes around the value of {name} do not match"), fix));
        };
        let Some(value) = (if expands { expand(&value, &variables) } else { Some(value) }) else {
            return Err(here().error(format!("the value of {name} is longer than 1 MiB"), "shorten it"));
        };
        variables.insert(name.to_owned(), value);
        rest = after.trim_start();
    }
    Ok(variables)
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

fn variable_name(text: &str) -> Option<&str> {
    let name = text.strip_prefix("export ").unwrap_or(text).trim();
    (!name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c))).then_some(name)
}

/// The value at the start of `text`, whether `${VAR}` counts in it, and the text after its line.
fn value(text: &str) -> Option<(String, bool, &str)> {
    let start = text.trim_start_matches([' ', '\t']);
    let Some(quote) = start.chars().next().filter(|c| ['"', '\''].contains(c)) else {
        let line = first_line(text);
        let comment = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
        return Some((line[..comment.unwrap_or(line.len())].trim().to_owned(), true, &text[line.len()..]));
    };
    let mut value = String::new();
    let mut characters = start[1..].chars();
    loop {
        match characters.next()? {
            closing if closing == quote => break,
            '\\' if quote == '"' => match characters.next()? {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
    let after = characters.as_str();
    let trailer = first_line(after);
    (trailer.trim().is_empty() || trailer.trim().starts_with('#'))
        .then(|| (value, quote == '"', &after[trailer.len()..]))
}

fn expand(value: &str, earlier: &BTreeMap<String, String>) -> Option<String> {
    pieces(value).into_iter().try_fold(String::new(), |mut expanded, piece| {
        match piece {
            Piece::Literal(text) => expanded.push_str(text),
            Piece::Variable { name, default } => {
                let found = std::env::var(name).ok().or_else(|| earlier.get(name).cloned());
                expanded.push_str(found.as_deref().or(default).unwrap_or_default());
            }
        }
        (expanded.len() <= MAX_VALUE_BYTES).then_some(expanded)
    })
}
