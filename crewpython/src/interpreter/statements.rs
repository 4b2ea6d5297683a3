//! Statements.

use std::rc::Rc;

use crewcore::base::problem::Located;
use ruff_python_ast::{
    Decorator, ExceptHandler, Expr, Operator, Stmt, StmtAugAssign, StmtClassDef, StmtFor, StmtIf, StmtTry,
};
use ruff_text_size::Ranged;

use super::Interpreter;
use crate::value::{Class, Doubt, Frame, Function, Id, Item, Kind, Object, Value, last_part, of_crewai};

/// How a statement ends.
pub(super) enum Flow {
    Next,
    Return(Value),
    Break,
    Continue,
    Raise,
    /// A branch that could not be decided has a `return`.
    MayReturn(Doubt),
    /// Or a `break` or a `continue`.
    MayBreak(Doubt),
}

impl Flow {
    /// What it comes to for the code around a block that may not have run.
    fn doubted(self, why: &Doubt) -> Self {
        match self {
            Self::Return(_) | Self::MayReturn(_) => Self::MayReturn(why.clone()),
            Self::Break | Self::Continue | Self::MayBreak(_) => Self::MayBreak(why.clone()),
            Self::Next | Self::Raise => Self::Next,
        }
    }

    /// Of two doubted flows, the one that reaches further.
    fn or(self, other: Self) -> Self {
        if matches!(self, Self::Next) || matches!(other, Self::MayReturn(_)) { other } else { self }
    }

    fn after_loop(self) -> Self {
        if matches!(self, Self::Break | Self::Continue | Self::MayBreak(_)) { Self::Next } else { self }
    }
}

fn undecided(what: &str, node: &impl Ranged, frame: &Frame) -> Doubt {
    Rc::new(Located { value: format!("it depends on {what}"), place: frame.source.place_of(node) })
}

impl Interpreter<'_> {
    pub(super) fn block(&mut self, statements: &[Stmt], frame: &Frame) -> Flow {
        for (index, statement) in statements.iter().enumerate() {
            match self.nested(|python| python.statement(statement, frame)).unwrap_or(Flow::Raise) {
                Flow::Next => {}
                Flow::MayReturn(why) => {
                    return Flow::MayReturn(why.clone()).or(self.perhaps(&statements[index + 1..], &why, frame));
                }
                Flow::MayBreak(why) => {
                    return Flow::MayBreak(why.clone()).or(self.perhaps(&statements[index + 1..], &why, frame));
                }
                flow => return flow,
            }
        }
        Flow::Next
    }

    /// Follows statements that may not run.
    fn perhaps(&mut self, statements: &[Stmt], why: &Doubt, frame: &Frame) -> Flow {
        let each = |flow: Flow, statement| {
            let next = self.in_doubt(why, |python| python.nested(|python| python.statement(statement, frame)));
            flow.or(next.map_or(Flow::Next, |next| next.doubted(why)))
        };
        statements.iter().fold(Flow::Next, each)
    }

    fn statement(&mut self, statement: &Stmt, frame: &Frame) -> Flow {
        match statement {
            Stmt::Expr(statement) => drop(self.evaluate(&statement.value, frame)),
            Stmt::Assign(statement) => {
                let item = self.item(&statement.value, frame);
                statement.targets.iter().for_each(|target| self.assign(target, item.clone(), frame));
            }
            Stmt::AnnAssign(statement) => {
                if let Some(value) = &statement.value {
                    let item = self.item(value, frame);
                    self.assign(&statement.target, item, frame);
                }
            }
            Stmt::AugAssign(statement) => self.augment(statement, frame),
            Stmt::TypeAlias(statement) => {
                let item = self.item(&statement.value, frame);
                self.assign(&statement.name, item, frame);
            }
            Stmt::Import(statement) => self.import(statement, frame),
            Stmt::ImportFrom(statement) => self.import_from(statement, frame),
            Stmt::FunctionDef(definition) => {
                let function = Function { definition: definition.clone(), frame: frame.clone() };
                self.afford_text(definition.range().len().to_usize() * 10);
                let object = Object::new(Kind::Function(Rc::new(function)), &frame.source.place_of(&definition.name));
                self.define(&definition.name, object, &definition.decorator_list, frame);
            }
            Stmt::ClassDef(definition) => self.define_class(definition, frame),
            Stmt::Return(statement) => {
                return Flow::Return(statement.value.as_ref().map_or(Value::None, |value| self.evaluate(value, frame)));
            }
            Stmt::If(statement) => return self.branch(statement, frame),
            Stmt::For(statement) => return self.repeat(statement, frame),
            Stmt::While(statement) => {
                return self.perhaps(&statement.body, &undecided("this `while`", statement, frame), frame).after_loop();
            }
            Stmt::Match(statement) => {
                let why = undecided("this `match`", statement, frame);
                return statement
                    .cases
                    .iter()
                    .fold(Flow::Next, |flow, case| flow.or(self.perhaps(&case.body, &why, frame)));
            }
            Stmt::With(statement) => {
                for entered in &statement.items {
                    self.evaluate(&entered.context_expr, frame);
                    let unknown = self.not_known(&entered.context_expr, frame).at(&frame.source.place_of(entered));
                    entered.optional_vars.iter().for_each(|target| self.assign(target, unknown.clone(), frame));
                }
                return self.block(&statement.body, frame);
            }
            Stmt::Try(statement) => return self.attempt(statement, frame),
            Stmt::Delete(statement) => {
                for target in &statement.targets {
                    let why = undecided("this `del`", target, frame);
                    self.in_doubt(&why, |python| python.assign(target, Value::None.at(&why.place), frame));
                }
            }
            Stmt::Global(statement) => {
                self.objects[frame.scope].globals.extend(statement.names.iter().map(|name| name.to_string()))
            }
            Stmt::Nonlocal(statement) => {
                self.objects[frame.scope].nonlocals.extend(statement.names.iter().map(|name| name.to_string()))
            }
            Stmt::Break(_) => return Flow::Break,
            Stmt::Continue(_) => return Flow::Continue,
            Stmt::Raise(_) if self.tries > 0 => return Flow::Raise,
            // An uncaught one mostly says that a key is not set, which a run says too, and which is no matter to a check.
            Stmt::Raise(_) | Stmt::Assert(_) | Stmt::Pass(_) | Stmt::IpyEscapeCommand(_) => {}
        }
        Flow::Next
    }

    pub(super) fn assign(&mut self, target: &Expr, item: Item, frame: &Frame) {
        match target {
            Expr::Name(name) => self.set(self.home_of(&name.id, frame.scope), &name.id, item),
            Expr::Attribute(attribute) => match self.evaluate(&attribute.value, frame) {
                Value::Object(owner) => self.set(owner, &attribute.attr, item),
                Value::Unknown(_) => self.note_untraced_change(target, frame),
                _ => {}
            },
            Expr::Subscript(subscript) => {
                let container = self.evaluate(&subscript.value, frame);
                let key = self.evaluate(&subscript.slice, frame);
                match (&container, key.scalar()) {
                    (Value::External(name), Some(key)) if &**name == "os.environ" => self.set_variable(&key.text, item),
                    (Value::Object(id), Some(key)) if matches!(self.object(*id).kind, Kind::Dict(_)) => {
                        self.set(*id, &key.text, item)
                    }
                    _ => self.spoil(&container, &undecided("this assignment", target, frame)),
                }
            }
            Expr::Tuple(ruff_python_ast::ExprTuple { elts, .. })
            | Expr::List(ruff_python_ast::ExprList { elts, .. }) => {
                let parts = self.items_of(&item).filter(|parts| parts.len() == elts.len());
                for (index, target) in elts.iter().enumerate() {
                    let unknown = || self.unless_unknown([&item.value], target, frame).at(&item.place);
                    let part = parts.as_ref().map_or_else(unknown, |parts| parts[index].clone());
                    self.assign(target, part, frame);
                }
            }
            Expr::Starred(starred) => self.assign(&starred.value, self.not_known(target, frame).at(&item.place), frame),
            _ => {}
        }
    }

    /// The scope that an assignment to `name` changes.
    fn home_of(&self, name: &str, scope: Id) -> Id {
        let Object { globals, nonlocals, .. } = self.object(scope);
        let mut outer = self.scopes(scope).skip(1);
        let home = if globals.iter().any(|global| global == name) {
            outer.last()
        } else if nonlocals.iter().any(|nonlocal| nonlocal == name) {
            outer.find(|id| self.object(*id).fields.contains_key(name))
        } else {
            None
        };
        home.unwrap_or(scope)
    }

    fn augment(&mut self, statement: &StmtAugAssign, frame: &Frame) {
        let left = self.evaluate(&statement.target, frame);
        let right = self.item(&statement.value, frame);
        match left.id().filter(|id| matches!(self.object(*id).kind, Kind::List) && statement.op == Operator::Add) {
            Some(list) => self.extend(list, &right),
            None => {
                let value = self.operate(&left, statement.op, &right, &right.place);
                let value = value.unwrap_or_else(|| self.unless_unknown([&left, &right.value], statement, frame));
                self.assign(&statement.target, value.at(&right.place), frame);
            }
        }
    }

    fn branch(&mut self, statement: &StmtIf, frame: &Frame) -> Flow {
        let others = statement.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body[..]));
        let mut clauses = [(Some(&*statement.test), &statement.body[..])].into_iter().chain(others);
        while let Some((test, body)) = clauses.next() {
            let Some(test) = test else { return self.block(body, frame) };
            let value = self.evaluate(test, frame);
            match self.truth(&value) {
                Some(true) => return self.block(body, frame),
                Some(false) => {}
                None => {
                    let why = undecided("this `if`", test, frame);
                    let first = self.perhaps(body, &why, frame);
                    return clauses.fold(first, |flow, (_, body)| flow.or(self.perhaps(body, &why, frame)));
                }
            }
        }
        Flow::Next
    }

    fn repeat(&mut self, statement: &StmtFor, frame: &Frame) -> Flow {
        let iterable = self.evaluate(&statement.iter, frame);
        let mut doubt = None;
        let items = self.items_of(&iterable).unwrap_or_else(|| {
            let why = doubt.insert(undecided("this `for`", statement, frame));
            vec![Value::Unknown(why.clone()).at(&why.place)]
        });
        let mut ending = Flow::Next;
        for item in items {
            self.assign(&statement.target, item, frame);
            let flow = match &doubt {
                Some(why) => self.perhaps(&statement.body, why, frame),
                None => self.block(&statement.body, frame),
            };
            match flow {
                Flow::Next | Flow::Continue => {}
                Flow::MayBreak(why) => doubt = Some(why),
                Flow::MayReturn(why) => ending = Flow::MayReturn(doubt.insert(why).clone()),
                flow => return flow.after_loop(),
            }
        }
        match &doubt {
            Some(why) => ending.or(self.perhaps(&statement.orelse, why, frame)),
            None => self.block(&statement.orelse, frame),
        }
    }

    /// It is read as if nothing failed but a `raise`.
    fn attempt(&mut self, statement: &StmtTry, frame: &Frame) -> Flow {
        self.tries += 1;
        let flow = self.block(&statement.body, frame);
        self.tries -= 1;
        let flow = match (flow, statement.handlers.as_slice()) {
            (Flow::Next, _) => self.block(&statement.orelse, frame),
            (Flow::Raise, [ExceptHandler::ExceptHandler(only)]) => self.block(&only.body, frame),
            (Flow::Raise, handlers) => {
                let why = undecided("this `try`", statement, frame);
                let each = |flow: Flow, ExceptHandler::ExceptHandler(handler): &_| {
                    flow.or(self.perhaps(&handler.body, &why, frame))
                };
                handlers.iter().fold(Flow::Next, each)
            }
            (flow, _) => flow,
        };
        match self.block(&statement.finalbody, frame) {
            Flow::Next => flow,
            last => last,
        }
    }

    fn define_class(&mut self, definition: &StmtClassDef, frame: &Frame) {
        let place = frame.source.place_of(&definition.name);
        let bases = definition.bases().iter().map(|base| self.item(base, frame)).collect();
        let body = Frame { scope: self.add(Object::new(Kind::Scope(frame.scope), &place)), ..frame.clone() };
        self.block(&definition.body, &body);
        let annotated = definition.body.iter().filter_map(Stmt::as_ann_assign_stmt);
        let annotations = annotated
            .filter_map(|field| Some((field.target.as_name_expr()?.id.to_string(), (*field.annotation).clone())));
        let docstring = definition.body.first().and_then(|first| first.as_expr_stmt()?.value.as_string_literal_expr());
        let class = Class {
            name: definition.name.to_string(),
            docstring: docstring.map(|text| text.value.to_str().to_owned()),
            annotations: annotations.collect(),
            frame: frame.clone(),
        };
        // Its methods do not see its attributes as variables.
        let fields = std::mem::take(&mut self.objects[body.scope].fields);
        self.afford_text(definition.range().len().to_usize() * 10);
        let object = Object { items: bases, fields, ..Object::new(Kind::Class(Rc::new(class)), &place) };
        self.define(&definition.name, object, &definition.decorator_list, frame);
    }

    fn define(&mut self, name: &str, mut object: Object, decorators: &[Decorator], frame: &Frame) {
        for Decorator { expression, .. } in decorators {
            let called = expression.as_call_expr().map_or(expression, |call| &call.func);
            match self.evaluate(called, frame) {
                Value::External(decorator) => {
                    self.warn_of_hook(&decorator, &frame.source.place_of(expression));
                    object.decorators.push(decorator);
                }
                _ => object.doubt = Some(undecided("this decorator", expression, frame)),
            }
        }
        let place = object.place.clone();
        let id = self.add(object);
        self.set(frame.scope, name, Value::Object(id).at(&place));
    }

    /// CrewAI's own loop calls these, and that loop does not run here.
    pub(super) fn warn_of_hook(&mut self, name: &str, place: &crewcore::base::problem::Place) {
        const HOOKS: [&str; 4] = ["before_llm_call", "after_llm_call", "before_tool_call", "after_tool_call"];
        let is_a_hook = of_crewai(name).is_some_and(|name| HOOKS.iter().any(|hook| name.contains(hook)));
        if is_a_hook || name.starts_with("crewai.hooks") || name.ends_with("event_bus.on") {
            let fault = format!(
                "`{}` hooks into CrewAI's own loop, which does not run here, even under CREW_PYTHON",
                last_part(name)
            );
            let fix = "use `require_approval`, a guardrail or `--events`, or `Hooks` in Rust";
            self.problems.push(place.warning(fault, fix));
        }
    }
}
