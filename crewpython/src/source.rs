//! One file of Python, parsed.

use std::path::{Path, PathBuf};

use crewcore::base::problem::{Place, Problem};
use crewcore::base::text::excerpt;
use crewcore::load::{read_text, shown};
use ruff_python_ast::visitor::{Visitor, walk_expr, walk_pattern, walk_stmt};
use ruff_python_ast::{Expr, ModModule, Pattern, PySourceType, Stmt};
use ruff_python_parser::parse_unchecked_source;
use ruff_text_size::{Ranged, TextSize};

/// Python itself stops at 200 brackets, but each `+` of a long sum is a level too.
const MAX_DEPTH: usize = 1000;

pub(crate) struct Source {
    pub path: PathBuf,
    place: Place,
    text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn read(path: &Path) -> Result<(Self, ModModule), Problem> {
        // Python reads any line ending as `\n`, within a string too.
        let text = read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let source = Self { path: path.to_owned(), place: Place::file(&shown(path)), text, line_starts };
        let parsed = parse_unchecked_source(&source.text, PySourceType::Python);
        let mut nesting = Nesting::default();
        nesting.visit_body(parsed.suite());
        if let Some(at) = nesting.too_deep {
            // To drop a tree is to recurse as deep as it is.
            std::mem::forget(parsed);
            let fault = format!("the Python is nested past the limit of {MAX_DEPTH} levels");
            return Err(source.place_at(at).error(fault, "split the expression"));
        }
        if let Some(error) = parsed.errors().first() {
            let fault = format!("this is not valid Python: {}", excerpt(&error.error.to_string(), 200));
            return Err(source.place_at(error.location.start()).error(fault, "correct it here, or just before"));
        }
        Ok((source, parsed.into_syntax()))
    }

    pub fn place_of(&self, node: &impl Ranged) -> Place {
        self.place_at(node.start())
    }

    fn place_at(&self, offset: TextSize) -> Place {
        self.place.at_line(self.line_starts.partition_point(|start| *start <= offset.to_usize()) as u64)
    }

    /// The start of an expression, for a message. It ends before any argument or string, which may be a secret.
    pub fn quote(&self, node: &impl Ranged) -> String {
        let text = self.text.get(node.range().start().to_usize()..node.range().end().to_usize()).unwrap_or_default();
        let text = crewcore::base::text::head(text, 60);
        let shown = match text.find(['(', '"', '\'', '\n', '{']) {
            Some(at) if text[at..].starts_with('(') => format!("{}(…)", &text[..at]),
            Some(at) => format!("{}…", &text[..at]),
            None => text.to_owned(),
        };
        if shown.starts_with(['(', '…']) || shown == "f…" {
            "this expression".to_owned()
        } else {
            format!("`{shown}`")
        }
    }
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    too_deep: Option<TextSize>,
}

impl Nesting {
    fn enter(&mut self, node: &impl Ranged, walk: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            self.too_deep.get_or_insert(node.start());
            return;
        }
        self.depth += 1;
        walk(self);
        self.depth -= 1;
    }
}

impl<'a> Visitor<'a> for Nesting {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.enter(statement, |nesting| walk_stmt(nesting, statement));
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.enter(expression, |nesting| walk_expr(nesting, expression));
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.enter(pattern, |nesting| walk_pattern(nesting, pattern));
    }
}
