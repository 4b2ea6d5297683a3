//! One walk over a parsed expression, which notes what it reads and puts our own [`functions`] into it.

use cel::Env;
use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};

use super::functions;
use super::path::{Path, Root};

/// The variable that holds the time, and the start of those that say whether a field is there.
pub const NOW: &str = "@now";
pub const HAS: &str = "@has ";

/// The names that stand for a type, as in `type(x) == int`.
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

/// What an expression refers to.
#[derive(Default)]
pub struct References {
    pub paths: Vec<Path>,
    pub uses_now: bool,
    pub unknown_names: Vec<String>,
    pub unknown_functions: Vec<String>,
}

pub struct Rewriter<'a> {
    env: &'a Env,
    /// The variables of the macros around the present node. One may hide a root, as in `rows.map(item, item.id)`.
    bound: Vec<String>,
    pub references: References,
}

impl<'a> Rewriter<'a> {
    pub fn new(env: &'a Env) -> Self {
        Self { env, bound: Vec::new(), references: References::default() }
    }

    pub fn rewrite(&mut self, node: &mut IdedExpr) {
        if let Some(path) = self.path_of(node) {
            return self.references.paths.push(path);
        }
        match &mut node.expr {
            Expr::Ident(name) if self.bound.contains(name) || TYPES.contains(&name.as_str()) => {}
            Expr::Ident(name) => self.references.unknown_names.push(name.clone()),
            Expr::Select(select) if select.test => match self.path_of(&select.operand) {
                Some(mut path) => {
                    // Asked this way, the whole state need not be converted to find one field.
                    let is_of_a_table = path.fields.is_empty() && path.root != Root::Item;
                    path.fields.push(select.field.clone());
                    match is_of_a_table {
                        true => node.expr = Expr::Ident(format!("{HAS}{path}")),
                        false => false_on_error(node),
                    }
                    self.references.paths.push(path);
                }
                None => {
                    self.rewrite(&mut select.operand);
                    false_on_error(node);
                }
            },
            Expr::Select(select) => self.rewrite(&mut select.operand),
            Expr::Call(_) => self.rewrite_call(node),
            Expr::List(list) => list.elements.iter_mut().for_each(|element| self.rewrite_element(element)),
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.rewrite_element(&mut entry.key);
                        self.rewrite_element(&mut entry.value);
                    }
                }
            }
            Expr::Comprehension(fold) => {
                self.rewrite(&mut fold.iter_range);
                wrap(functions::SORTED_KEYS, &mut fold.iter_range);
                self.rewrite(&mut fold.accu_init);
                self.bound.extend([fold.accu_var.clone(), fold.iter_var.clone()]);
                [&mut fold.loop_cond, &mut fold.loop_step, &mut fold.result]
                    .into_iter()
                    .for_each(|part| self.rewrite(part));
                self.bound.truncate(self.bound.len() - 2);
            }
            Expr::Struct(message) => self.references.unknown_names.push(message.type_name.clone()),
            _ => {}
        }
    }

    /// An element is copied into its list or map.
    fn rewrite_element(&mut self, element: &mut IdedExpr) {
        self.rewrite(element);
        if !matches!(element.expr, Expr::List(_) | Expr::Map(_)) {
            wrap(functions::BUILT, element);
        }
    }

    fn rewrite_call(&mut self, node: &mut IdedExpr) {
        let Expr::Call(call) = &mut node.expr else { return };
        call.args.iter_mut().for_each(|argument| self.rewrite(argument));
        if !call.func_name.starts_with(char::is_alphabetic) {
            return rewrite_operator(call);
        }
        if call.func_name == "now" && call.target.is_none() && call.args.is_empty() {
            self.references.uses_now = true;
            call.func_name = "timestamp".to_owned();
            return call.args.push(IdedExpr { id: node.id, expr: Expr::Ident(NOW.to_owned()) });
        }
        if !self.is_in_a_namespace(call) {
            if self.env.function(&call.func_name).is_none() {
                self.references.unknown_functions.push(call.func_name.clone());
            }
            if let Some(target) = &mut call.target {
                self.rewrite(target);
            }
            let own = match (call.func_name.as_str(), call.args.len()) {
                ("size", _) => return,
                ("replace", 2 | 3) => Some(functions::REPLACE),
                ("join", 1) => Some(functions::JOIN),
                _ => None,
            };
            match (own, &mut call.target) {
                (Some(own), Some(_)) => {
                    call.func_name = own.to_owned();
                    call.args.splice(..0, call.target.take().map(|target| *target));
                    return;
                }
                (None, Some(target)) => wrap(functions::SEARCHED, target),
                (_, None) => {}
            }
        }
        wrap(functions::BUILT, node);
    }

    /// As in `math.abs(x)`.
    fn is_in_a_namespace(&self, call: &CallExpr) -> bool {
        matches!(call.target.as_deref().map(|target| &target.expr),
            Some(Expr::Ident(space)) if self.env.function(&format!("{space}.{}", call.func_name)).is_some())
    }

    /// The path that `node` is, if it is nothing more.
    pub fn path_of(&self, node: &IdedExpr) -> Option<Path> {
        let (whole, field) = match &node.expr {
            Expr::Ident(name) if self.bound.contains(name) => return None,
            Expr::Ident(name) => return Some(Path { root: Root::named(name)?, fields: Vec::new() }),
            Expr::Select(select) if !select.test => (&*select.operand, select.field.as_str()),
            Expr::Call(call) if call.func_name == operators::INDEX => match call.args.as_slice() {
                [whole, IdedExpr { expr: Expr::Literal(LiteralValue::String(key)), .. }] => (whole, key.inner()),
                _ => return None,
            },
            _ => return None,
        };
        let mut path = self.path_of(whole)?;
        path.fields.push(field.to_owned());
        Some(path)
    }
}

fn rewrite_operator(call: &mut CallExpr) {
    // CEL knows a macro's accumulator by its shape, and then appends to it without copying.
    let is_accumulating =
        matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name.starts_with('@'));
    let own = match (call.func_name.as_str(), call.args.as_mut_slice()) {
        (operators::ADD, _) if !is_accumulating => functions::ADD,
        (operators::SUBSTRACT, _) => functions::SUBTRACT,
        (operators::MULTIPLY, _) => functions::MULTIPLY,
        (operators::DIVIDE, _) => functions::DIVIDE,
        (operators::INDEX, _) => functions::INDEX,
        (operators::IN, [_, among]) => return wrap(functions::SEARCHED, among),
        _ => return,
    };
    call.func_name = own.to_owned();
}

/// CEL's own `not_strictly_false` is true for an error.
fn false_on_error(test: &mut IdedExpr) {
    [operators::LOGICAL_NOT, operators::NOT_STRICTLY_FALSE, operators::LOGICAL_NOT]
        .into_iter()
        .for_each(|name| wrap(name, test));
}

fn wrap(function: &str, node: &mut IdedExpr) {
    let inner = std::mem::take(node);
    node.id = inner.id;
    node.expr = Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args: vec![inner] });
}

/// The texts that it can give, if it only ever chooses between literals.
pub fn literal_results(node: &IdedExpr) -> Option<Vec<String>> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(vec![text.trim().to_owned()]),
        Expr::Literal(LiteralValue::Boolean(flag)) => Some(vec![flag.inner().to_string()]),
        Expr::Literal(LiteralValue::Null) => Some(Vec::new()),
        Expr::Select(select) if select.test => Some(booleans()),
        Expr::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
            (operators::CONDITIONAL, [_, then, otherwise]) => {
                Some([literal_results(then)?, literal_results(otherwise)?].concat())
            }
            (name, _) => gives_a_boolean(name).then(booleans),
        },
        _ => None,
    }
}

fn gives_a_boolean(operator: &str) -> bool {
    use operators::*;
    [EQUALS, NOT_EQUALS, LESS, LESS_EQUALS, GREATER, GREATER_EQUALS, IN, LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT]
        .contains(&operator)
}

fn booleans() -> Vec<String> {
    vec!["true".to_owned(), "false".to_owned()]
}
