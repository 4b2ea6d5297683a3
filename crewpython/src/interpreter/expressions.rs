//! Expressions.

use std::rc::Rc;

use crewcore::base::problem::{Located, Place};
use ruff_python_ast::{
    BoolOp, CmpOp, Comprehension, Expr, ExprBoolOp, ExprCompare, ExprDict, ExprIf, Number, Operator, UnaryOp,
};
use ruff_text_size::Ranged;

use super::Interpreter;
use crate::value::{Doubt, Frame, Id, Item, Kind, Object, Scalar, Value};

impl Interpreter<'_> {
    pub fn evaluate(&mut self, expression: &Expr, frame: &Frame) -> Value {
        let known = self.nested(|python| python.evaluate_known(expression, frame)).flatten();
        known.unwrap_or_else(|| self.not_known(expression, frame))
    }

    pub(super) fn item(&mut self, expression: &Expr, frame: &Frame) -> Item {
        self.evaluate(expression, frame).at(&frame.source.place_of(expression))
    }

    pub(super) fn doubt_of(&self, node: &impl Ranged, frame: &Frame) -> Doubt {
        let value = format!("{} cannot be known without running it", frame.source.quote(node));
        Rc::new(Located { value, place: frame.source.place_of(node) })
    }

    pub(super) fn not_known(&self, node: &impl Ranged, frame: &Frame) -> Value {
        Value::Unknown(self.doubt_of(node, frame))
    }

    /// The first of `causes` that is unknown, since that is the line to show, or else `node` as the cause.
    pub(super) fn unless_unknown<'v>(
        &self,
        causes: impl IntoIterator<Item = &'v Value>,
        node: &impl Ranged,
        frame: &Frame,
    ) -> Value {
        let cause = causes.into_iter().find(|value| matches!(value, Value::Unknown(_)));
        cause.cloned().unwrap_or_else(|| self.not_known(node, frame))
    }

    fn evaluate_known(&mut self, expression: &Expr, frame: &Frame) -> Option<Value> {
        let place = &frame.source.place_of(expression);
        Some(match expression {
            Expr::NoneLiteral(_) => Value::None,
            Expr::EllipsisLiteral(_) => Value::External("Ellipsis".into()),
            Expr::BooleanLiteral(literal) => Value::flag(literal.value),
            Expr::NumberLiteral(literal) => match &literal.value {
                Number::Int(integer) => Value::number(integer.as_i64()?),
                Number::Float(float) => Value::number(serde_json::Number::from_f64(*float)?),
                Number::Complex { .. } => return None,
            },
            Expr::StringLiteral(literal) => {
                self.afford_text(literal.value.len()).then(|| Value::text(literal.value.to_str()))?
            }
            Expr::FString(string) => self.interpolate(string, frame)?,
            Expr::Name(name) => self.variable(&name.id, frame.scope),
            Expr::Attribute(attribute) => {
                let owner = self.evaluate(&attribute.value, frame);
                self.attribute(&owner, &attribute.attr, place)
            }
            Expr::Subscript(subscript) => {
                let container = self.evaluate(&subscript.value, frame);
                let key = self.item(&subscript.slice, frame);
                let found = self.subscript(&container, &key);
                found.unwrap_or_else(|| self.unless_unknown([&container, &key.value], expression, frame))
            }
            Expr::Call(call) => self.call_expression(call, frame),
            Expr::List(list) => self.sequence(&list.elts, place, frame),
            Expr::Tuple(tuple) => self.sequence(&tuple.elts, place, frame),
            Expr::Set(set) => self.sequence(&set.elts, place, frame),
            Expr::Dict(dict) => self.dict(dict, frame),
            Expr::ListComp(list) => self.comprehension(&list.elt, &list.generators, place, frame),
            Expr::Generator(generator) => self.comprehension(&generator.elt, &generator.generators, place, frame),
            Expr::If(choice) => self.choose(choice, frame),
            Expr::BoolOp(operation) => self.short_circuit(operation, frame),
            Expr::Compare(comparison) => self.compare(comparison, frame)?,
            Expr::UnaryOp(operation) => {
                let operand = self.evaluate(&operation.operand, frame);
                match operation.op {
                    UnaryOp::Not => Value::flag(!self.truth(&operand)?),
                    UnaryOp::USub => self.operate(&Value::number(0), Operator::Sub, &operand, place)?,
                    UnaryOp::UAdd | UnaryOp::Invert => return None,
                }
            }
            Expr::BinOp(operation) => {
                let left = self.evaluate(&operation.left, frame);
                let right = self.evaluate(&operation.right, frame);
                let value = self.operate(&left, operation.op, &right, place);
                value.unwrap_or_else(|| self.unless_unknown([&left, &right], expression, frame))
            }
            Expr::Named(named) => {
                let item = self.item(&named.value, frame);
                self.assign(&named.target, item.clone(), frame);
                item.value
            }
            _ => return None,
        })
    }

    /// From `innermost` out to its module.
    pub(super) fn scopes(&self, innermost: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(innermost), |id| {
            if let Kind::Scope(outer) = self.object(*id).kind { Some(outer) } else { None }
        })
    }

    /// A name that the project does not define is built in, or came by `import *`.
    pub fn variable(&self, name: &str, scope: Id) -> Value {
        let found = self.scopes(scope).find_map(|id| self.object(id).fields.get(name));
        found.map_or_else(|| Value::External(name.into()), |item| item.value.clone())
    }

    fn sequence(&mut self, parts: &[Expr], place: &Place, frame: &Frame) -> Value {
        let list = self.add(Object::new(Kind::List, place));
        for part in parts {
            let item = self.item(part.as_starred_expr().map_or(part, |starred| &starred.value), frame);
            if part.is_starred_expr() { self.extend(list, &item) } else { self.push(list, item) }
        }
        Value::Object(list)
    }

    fn dict(&mut self, dict: &ExprDict, frame: &Frame) -> Value {
        let id = self.add(Object::new(Kind::Dict(None), &frame.source.place_of(dict)));
        for entry in &dict.items {
            let key = entry.key.as_ref().map(|key| self.evaluate(key, frame));
            let item = self.item(&entry.value, frame);
            match key {
                Some(Value::Scalar(key)) => self.set(id, &key.text, item),
                Some(_) => self.spoil(&Value::Object(id), &self.doubt_of(dict, frame)),
                None => self.update(id, &item),
            }
        }
        Value::Object(id)
    }

    fn comprehension(&mut self, element: &Expr, generators: &[Comprehension], place: &Place, frame: &Frame) -> Value {
        let inner = Frame { scope: self.add(Object::new(Kind::Scope(frame.scope), place)), ..frame.clone() };
        let list = self.add(Object::new(Kind::List, place));
        self.generate(list, element, generators, &inner);
        Value::Object(list)
    }

    fn generate(&mut self, list: Id, element: &Expr, generators: &[Comprehension], frame: &Frame) {
        let Some((generator, inner)) = generators.split_first() else {
            let item = self.item(element, frame);
            return self.push(list, item);
        };
        let iterable = self.item(&generator.iter, frame);
        let Some(items) = self.items_of(&iterable) else {
            return self.push(list, self.unless_unknown([&iterable.value], &generator.iter, frame).at(&iterable.place));
        };
        'items: for item in items {
            self.assign(&generator.target, item, frame);
            for test in &generator.ifs {
                let value = self.item(test, frame);
                match self.truth(&value) {
                    Some(true) => continue,
                    Some(false) => {}
                    None => self.push(list, self.not_known(test, frame).at(&value.place)),
                }
                continue 'items;
            }
            self.nested(|python| python.generate(list, element, inner, frame));
        }
    }

    fn choose(&mut self, choice: &ExprIf, frame: &Frame) -> Value {
        let test = self.evaluate(&choice.test, frame);
        match self.truth(&test) {
            Some(true) => self.evaluate(&choice.body, frame),
            Some(false) => self.evaluate(&choice.orelse, frame),
            None => self.past_unknown(&choice.test, [&*choice.body, &*choice.orelse], frame),
        }
    }

    fn short_circuit(&mut self, operation: &ExprBoolOp, frame: &Frame) -> Value {
        let Some((last, others)) = operation.values.split_last() else { return Value::None };
        for (index, operand) in others.iter().enumerate() {
            let value = self.evaluate(operand, frame);
            match self.truth(&value) {
                Some(is_true) if is_true == (operation.op == BoolOp::Or) => return value,
                Some(_) => {}
                None => return self.past_unknown(operand, &operation.values[index + 1..], frame),
            }
        }
        self.evaluate(last, frame)
    }

    /// Follows expressions that are evaluated only if `test` says so.
    fn past_unknown<'e>(&mut self, test: &Expr, others: impl IntoIterator<Item = &'e Expr>, frame: &Frame) -> Value {
        let why = self.doubt_of(test, frame);
        self.in_doubt(&why, |python| others.into_iter().for_each(|other| drop(python.evaluate(other, frame))));
        Value::Unknown(why)
    }

    pub(super) fn truth(&self, value: &Value) -> Option<bool> {
        match value {
            Value::None => Some(false),
            Value::Scalar(scalar) => Some(match &scalar.typed {
                Some(typed) => *typed != false && typed.as_f64() != Some(0.0),
                None => !scalar.text.is_empty(),
            }),
            Value::External(name) if name.ends_with("TYPE_CHECKING") => Some(false),
            Value::Method(..) => Some(true),
            Value::External(_) | Value::Unknown(_) => None,
            Value::Object(id) => match &self.object(*id).kind {
                Kind::List | Kind::Dict(_) => Some(self.known_length(value)? > 0),
                _ => Some(true),
            },
        }
    }

    fn compare(&mut self, comparison: &ExprCompare, frame: &Frame) -> Option<Value> {
        let ([operator], [right]) = (&*comparison.ops, &*comparison.comparators) else { return None };
        let left = self.evaluate(&comparison.left, frame);
        let right = self.evaluate(right, frame);
        let number = |value: &Value| value.scalar()?.typed.as_ref()?.as_f64();
        Some(Value::flag(match operator {
            CmpOp::Eq | CmpOp::Is => equals(&left, &right)?,
            CmpOp::NotEq | CmpOp::IsNot => !equals(&left, &right)?,
            CmpOp::In => self.contains(&right, &left)?,
            CmpOp::NotIn => !self.contains(&right, &left)?,
            CmpOp::Lt => number(&left)? < number(&right)?,
            CmpOp::LtE => number(&left)? <= number(&right)?,
            CmpOp::Gt => number(&left)? > number(&right)?,
            CmpOp::GtE => number(&left)? >= number(&right)?,
        }))
    }

    fn contains(&mut self, container: &Value, wanted: &Value) -> Option<bool> {
        match container {
            Value::Scalar(text) => self.afford_text(text.text.len()).then_some(text.text.contains(wanted.string()?)),
            Value::External(name) if &**name == "os.environ" => {
                Some(!matches!(self.get_variable(wanted.string()?), Value::None))
            }
            _ => self.items_of(container)?.iter().try_fold(false, |found, item| Some(found || equals(item, wanted)?)),
        }
    }

    pub(super) fn operate(&mut self, left: &Value, operator: Operator, right: &Value, place: &Place) -> Option<Value> {
        if let (Value::Scalar(left), Value::Scalar(right)) = (left, right) {
            return self.operate_on_scalars(left, operator, right);
        }
        let kinds = [left, right].map(|value| self.object_of(value).map(|object| object.kind.clone()));
        let both = [left.clone().at(place), right.clone().at(place)];
        let id = match (operator, kinds) {
            (Operator::Add, [Some(Kind::List), _] | [_, Some(Kind::List)]) => {
                let list = self.add(Object::new(Kind::List, place));
                both.iter().for_each(|part| self.extend(list, part));
                list
            }
            (Operator::BitOr, [Some(Kind::Dict(_)), _]) => {
                let dict = self.add(Object::new(Kind::Dict(None), place));
                both.iter().for_each(|part| self.update(dict, part));
                dict
            }
            (Operator::BitOr, _) => {
                self.add(Object { items: both.into(), ..Object::new(Kind::Generic("Union".into()), place) })
            }
            _ => return None,
        };
        Some(Value::Object(id))
    }

    fn operate_on_scalars(&mut self, left: &Scalar, operator: Operator, right: &Scalar) -> Option<Value> {
        self.afford_text(left.text.len() + right.text.len()).then_some(())?;
        let (Some(left), Some(right)) = (&left.typed, &right.typed) else {
            return match (operator, &left.typed, &right.typed) {
                (Operator::Add, None, None) => Some(Scalar::joined([left, right])),
                // Only a path can be divided by a string.
                (Operator::Div, None, None) => {
                    Some(Value::text(std::path::Path::new(&left.text).join(&right.text).to_string_lossy()))
                }
                (Operator::Mult, None, Some(times)) => {
                    let times = usize::try_from(times.as_u64()?).ok()?;
                    self.afford_text(left.text.len().saturating_mul(times))
                        .then(|| Value::text(left.text.repeat(times)))
                }
                _ => None,
            };
        };
        if let (Some(left), Some(right), false) = (left.as_i64(), right.as_i64(), operator == Operator::Div) {
            return Some(Value::number(match operator {
                Operator::Add => left.checked_add(right)?,
                Operator::Sub => left.checked_sub(right)?,
                Operator::Mult => left.checked_mul(right)?,
                _ => return None,
            }));
        }
        let (left, right) = left.as_f64().zip(right.as_f64())?;
        Some(Value::number(serde_json::Number::from_f64(match operator {
            Operator::Add => left + right,
            Operator::Sub => left - right,
            Operator::Mult => left * right,
            Operator::Div => left / right,
            _ => return None,
        })?))
    }
}

fn equals(left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::Unknown(_) | Value::External(_), _) | (_, Value::Unknown(_) | Value::External(_)) => None,
        (Value::None, other) | (other, Value::None) => Some(matches!(other, Value::None)),
        (Value::Scalar(left), Value::Scalar(right)) => Some(match (&left.typed, &right.typed) {
            (Some(left), Some(right)) => left == right || (left.is_number() && left.as_f64() == right.as_f64()),
            (None, None) => left.text == right.text,
            _ => false,
        }),
        _ => (left.id()? == right.id()?).then_some(true),
    }
}
