//! The checks of a command, a Python file or an OpenAPI document.

use serde_json::Value;

use super::template::fill;
use super::validate_server::check_url;
use crate::base::problem::{Place, Problem};
use crate::base::text::excerpt;
use crate::base::typos::is_misspelling;
use crate::spec::{Endpoint, Wrapped};

const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

/// Programs that run the argument after one of these letters' flags as code.
#[rustfmt::skip]
const INTERPRETERS: &[(&str, &str)] = &[
    ("sh", "c"), ("bash", "c"), ("dash", "c"), ("zsh", "c"), ("ksh", "c"), ("fish", "c"), ("cmd", "ck"),
    ("powershell", "c"), ("pwsh", "c"), ("python", "c"), ("node", "ep"), ("perl", "e"), ("ruby", "e"), ("php", "r"),
];

pub(super) fn check(wrapped: &Wrapped, endpoint: &Endpoint, place: &Place) -> Vec<Problem> {
    match wrapped {
        Wrapped::Command { parameters, .. } => check_command(endpoint, parameters, place),
        Wrapped::Python { file, .. } if file.is_empty() => vec![place.error("`python` is empty", "name a file")],
        Wrapped::Python { .. } => Vec::new(),
        Wrapped::OpenApi { document } if document.expose().is_empty() => {
            vec![place.error("`openapi` is empty", "write the path or the URL of the document")]
        }
        Wrapped::OpenApi { .. } | Wrapped::Agent => {
            let base_url = endpoint.url.as_ref().and_then(|url| check_url(url, place));
            base_url
                .map(|fault| place.error(fault.message(), "write one such as https://example.com/v1"))
                .into_iter()
                .collect()
        }
    }
}

pub(super) fn check_program(endpoint: &Endpoint, place: &Place) -> Option<Problem> {
    let is_missing = endpoint.command.as_deref().is_none_or(str::is_empty);
    is_missing.then(|| place.error("`command` names no program", "write a list, as in [python3, check.py]"))
}

fn check_command(endpoint: &Endpoint, parameters: &str, place: &Place) -> Vec<Problem> {
    let schema: Value = serde_json::from_str(parameters).unwrap_or_default();
    let properties = schema["properties"].as_object().cloned().unwrap_or_default();
    let mut problems = Vec::from_iter(check_program(endpoint, place));
    for (name, schema) in &properties {
        if !schema.is_object() || schema["type"].as_str().is_some_and(|kind| !TYPES.contains(&kind)) {
            let fix = format!("write a JSON Schema, such as {{ type: number }}; the types are {}", TYPES.join(", "));
            problems.push(place.error(format!("the parameter `{name}` has no valid type"), fix));
        }
    }
    let program = endpoint.command.as_deref().unwrap_or_default();
    let words: Vec<_> = [program].into_iter().chain(endpoint.args.iter().map(|word| word.expose())).collect();
    for (index, word) in words.iter().enumerate() {
        let (parameters, strangers): (Vec<_>, Vec<_>) =
            fill(word, |_| None).1.into_iter().partition(|name| properties.contains_key(*name));
        if let Some(name) = parameters.first().filter(|_| index == 0 || is_code(&words[..index])) {
            let fix = "pass it as an argument of its own after the script, or read it from standard input";
            problems.push(place.error(format!("`{{{name}}}` would let a model choose what is run"), fix));
        }
        for name in strangers {
            let fault = format!("`{{{name}}}` in `command` is no parameter");
            match properties.keys().find(|parameter| is_misspelling(name, parameter)) {
                Some(meant) => problems.push(place.error(fault, format!("did you mean `{meant}`?"))),
                // It may be a program's own syntax, as in awk's `{print}`.
                None => problems.push(place.warning(
                    format!("{fault}, so `{}` is passed as it is written", excerpt(word, 60)),
                    "add it to `parameters`, if the model is to give it",
                )),
            }
        }
    }
    problems
}

/// Whether the argument that follows `before` is a script, or the path of one.
fn is_code(before: &[&str]) -> bool {
    // A launcher such as `env` or `docker run` may come before the interpreter.
    let interpreter = before.iter().enumerate().find_map(|(index, word)| Some((index, code_letters(word)?)));
    let Some((index, letters)) = interpreter else { return false };
    let options = &before[index + 1..];
    for (position, word) in options.iter().enumerate() {
        if last_letter(word).is_some_and(|letter| letters.contains(letter)) {
            return position + 1 == options.len();
        }
        // What follows a script's path or a module's name is that script's own.
        if *word == "-m" || (!word.starts_with('-') && word.contains(['.', '/'])) {
            return false;
        }
    }
    index == 0 && options.iter().all(|word| word.starts_with('-'))
}

/// The file that a command runs, if that is given by its path: the program, or an interpreter's first argument.
pub fn script_of<'a>(program: &'a str, first_argument: Option<&'a str>) -> Option<&'a str> {
    match code_letters(program) {
        Some(_) => first_argument.filter(|word| word.contains('.') && !word.starts_with('-')),
        None => Some(program).filter(|program| program.contains('/')),
    }
}

fn code_letters(program: &str) -> Option<&'static str> {
    let program = program.rsplit(['/', '\\']).next()?.to_lowercase();
    let program = program.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.iter().find(|(name, _)| *name == program).map(|(_, letters)| *letters)
}

/// The letter that a flag, or a group of them such as `-ec`, ends in.
fn last_letter(flag: &str) -> Option<char> {
    match flag.to_lowercase().as_str() {
        "-command" => Some('c'),
        "--eval" => Some('e'),
        short if short.starts_with(['-', '/']) && !short.starts_with("--") && short.len() <= 5 => short.chars().last(),
        _ => None,
    }
}
