//! F-strings, and the methods of a string.

use std::rc::Rc;

use crewcore::base::problem::Place;
use ruff_python_ast::{ConversionFlag, ExprFString, FStringPart, InterpolatedStringElement};

use super::{Arguments, Interpreter};
use crate::value::{Frame, Scalar, Value};

fn plain(text: &str) -> Scalar {
    Scalar { text: text.to_owned(), ..Scalar::default() }
}

impl Interpreter<'_> {
    pub(super) fn interpolate(&mut self, string: &ExprFString, frame: &Frame) -> Option<Value> {
        let mut parts = Vec::new();
        for part in string.value.iter() {
            let elements = match part {
                FStringPart::Literal(literal) => {
                    parts.push(Rc::new(plain(&literal.value)));
                    continue;
                }
                FStringPart::FString(string) => &string.elements,
            };
            for element in elements {
                parts.push(match element {
                    InterpolatedStringElement::Literal(literal) => Rc::new(plain(&literal.value)),
                    InterpolatedStringElement::Interpolation(field) => {
                        let is_plain = field.format_spec.is_none()
                            && field.debug_text.is_none()
                            && field.conversion == ConversionFlag::None;
                        match self.evaluate(&field.expression, frame) {
                            Value::Scalar(scalar) if is_plain => scalar,
                            Value::None if is_plain => Rc::new(plain("None")),
                            other => return Some(self.unless_unknown([&other], &*field.expression, frame)),
                        }
                    }
                });
            }
        }
        self.join(&parts.iter().map(|part| &**part).collect::<Vec<_>>())
    }

    fn join(&mut self, parts: &[&Scalar]) -> Option<Value> {
        self.afford_text(parts.iter().map(|part| part.text.len()).sum()).then(|| Scalar::joined(parts.iter().copied()))
    }

    /// A change to the layout of a text, which holds for its template too.
    pub(super) fn rewrite(&self, scalar: &Scalar, change: impl Fn(&str) -> String) -> Value {
        Value::Scalar(Rc::new(Scalar {
            text: change(&scalar.text),
            typed: None,
            template: scalar.template.as_deref().map(change),
        }))
    }

    pub(super) fn call_on_text(
        &mut self,
        scalar: &Rc<Scalar>,
        method: &str,
        arguments: &Arguments,
        place: &Place,
    ) -> Option<Value> {
        let text = scalar.text.as_str();
        (scalar.typed.is_none() && arguments.doubt.is_none() && self.afford_text(text.len())).then_some(())?;
        (arguments.named.is_empty() || method == "format").then_some(())?;
        Some(match (method, arguments.positional.as_slice()) {
            ("strip", []) => self.rewrite(scalar, |text| text.trim().to_owned()),
            ("lstrip", []) => self.rewrite(scalar, |text| text.trim_start().to_owned()),
            ("rstrip", []) => self.rewrite(scalar, |text| text.trim_end().to_owned()),
            ("lower", []) => Value::text(text.to_lowercase()),
            ("upper", []) => Value::text(text.to_uppercase()),
            ("startswith", [start]) => Value::flag(text.starts_with(start.string()?)),
            ("endswith", [end]) => Value::flag(text.ends_with(end.string()?)),
            ("resolve" | "absolute", []) if std::path::Path::new(text).is_absolute() => Value::Scalar(scalar.clone()),
            ("split", [] | [_]) => {
                let parts: Vec<_> = match arguments.positional.first() {
                    Some(separator) => text.split(separator.string()?).collect(),
                    None => text.split_whitespace().collect(),
                };
                self.afford(parts.len()).then_some(())?;
                self.list(parts.into_iter().map(|part| Value::text(part).at(place)).collect(), place)
            }
            ("replace", [old, new]) => {
                let pieces: Vec<_> = text.split(old.string()?).map(plain).collect();
                self.join_with(&pieces.iter().collect::<Vec<_>>(), new.scalar()?)?
            }
            ("join", [items]) => {
                let items = self.items_of(items)?;
                self.join_with(&items.iter().map(|item| item.scalar()).collect::<Option<Vec<_>>>()?, scalar)?
            }
            ("format", _) => self.format(text, arguments)?,
            _ => return None,
        })
    }

    fn join_with(&mut self, parts: &[&Scalar], separator: &Scalar) -> Option<Value> {
        self.afford(parts.len()).then_some(())?;
        self.join(&parts.iter().flat_map(|part| [separator, part]).skip(1).collect::<Vec<_>>())
    }

    /// `str.format`, for fields that are only a name, a number or nothing.
    fn format(&mut self, template: &str, arguments: &Arguments) -> Option<Value> {
        let mut parts = Vec::new();
        let mut unnumbered = arguments.positional.iter();
        let mut rest = template;
        while let Some(at) = rest.find(['{', '}']) {
            let (before, marked) = rest.split_at(at);
            parts.push(Rc::new(plain(before)));
            if marked.starts_with("{{") || marked.starts_with("}}") {
                parts.push(Rc::new(plain(&marked[..1])));
                rest = &marked[2..];
                continue;
            }
            let (name, after) = marked.strip_prefix('{')?.split_once('}')?;
            let item = match name.parse::<usize>() {
                Ok(index) => arguments.positional.get(index),
                Err(_) if name.is_empty() => unnumbered.next(),
                Err(_) => arguments.named.get(name),
            };
            let Value::Scalar(scalar) = &item?.value else { return None };
            parts.push(scalar.clone());
            rest = after;
        }
        parts.push(Rc::new(plain(rest)));
        self.join(&parts.iter().map(|part| &**part).collect::<Vec<_>>())
    }
}

/// As `textwrap.dedent`.
pub(super) fn dedent(text: &str) -> String {
    let is_blank = |line: &str| line.trim_start_matches([' ', '\t']).is_empty();
    let indents = text
        .split('\n')
        .filter(|line| !is_blank(line))
        .map(|line| &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]);
    let shared = indents
        .reduce(|shared, indent| &shared[..shared.bytes().zip(indent.bytes()).take_while(|(a, b)| a == b).count()]);
    let margin = shared.map_or(0, str::len);
    text.split('\n').map(|line| if is_blank(line) { "" } else { &line[margin..] }).collect::<Vec<_>>().join("\n")
}

/// As `inspect.cleandoc`.
pub(crate) fn cleandoc(text: &str) -> String {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    format!("{}\n{}", first.trim_start(), dedent(rest)).trim_matches('\n').to_owned()
}
