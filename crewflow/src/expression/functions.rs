//! `from_json`, and the functions that `rewrite` puts into a tree, which no expression can name because of their `@`.
//!
//! Some bend CEL as CrewAI's interpreter does. The others count work, which CEL's own budget of iterations does not
//! bound: one iteration can copy or search a value of any size.

use std::cell::Cell;
use std::sync::{Arc, LazyLock};

use cel::common::functions::Function;
use cel::common::types::{CelDouble, CelInt, CelList, CelMap, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, RuntimeOptions, extensions};
use crewcore::base::json;

use super::convert;
use crate::limits::{MAX_ITERATIONS, MAX_WORK};

pub const ADD: &str = "@add";
pub const SUBTRACT: &str = "@subtract";
pub const MULTIPLY: &str = "@multiply";
pub const DIVIDE: &str = "@divide";
pub const INDEX: &str = "@at";
pub const SORTED_KEYS: &str = "@sorted_keys";
pub const BUILT: &str = "@built";
pub const SEARCHED: &str = "@searched";
pub const REPLACE: &str = "@replace";
pub const JOIN: &str = "@join";

/// About what a value takes in memory beside its text.
const BYTES_PER_VALUE: usize = 32;

type Arguments<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

thread_local! {
    /// An evaluation never waits, so no other can come between its start and its end on this thread.
    static WORK: Cell<usize> = const { Cell::new(0) };
}

/// It is made when the first expression is read, and never changes.
pub fn environment() -> Result<Arc<Env>, String> {
    static ENVIRONMENT: LazyLock<Result<Arc<Env>, String>> =
        LazyLock::new(|| declare().map(Arc::new).map_err(|error| error.to_string()));
    ENVIRONMENT.clone()
}

fn declare() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::lists)?;
    env.add_extension(extensions::math)?;
    let own: [(&str, usize, Function); 12] = [
        (ADD, 2, add),
        (SUBTRACT, 2, subtract),
        (MULTIPLY, 2, multiply),
        (DIVIDE, 2, divide),
        (INDEX, 2, index),
        (SORTED_KEYS, 1, sorted_keys),
        (BUILT, 1, built),
        (SEARCHED, 1, searched),
        (REPLACE, 3, replace),
        (REPLACE, 4, replace),
        (JOIN, 2, join),
        ("from_json", 1, from_json),
    ];
    for (name, count, function) in own {
        let signature: Vec<_> = (0..count).map(|_| DYN_TYPE).collect();
        env.add_overload(name, &format!("{name}_{count}"), signature, function)?;
    }
    Ok(env)
}

/// Runs one evaluation. `None` if it did too much work, even where `||` or `has` hid the error.
pub fn within_budget<T>(evaluate: impl FnOnce() -> T) -> Option<T> {
    WORK.set(0);
    let outcome = evaluate();
    (WORK.get() <= MAX_WORK).then_some(outcome)
}

fn charge(bytes: usize) -> Result<(), ExecutionError> {
    WORK.set(WORK.get().saturating_add(bytes));
    if WORK.get() > MAX_WORK { Err(ExecutionError::Interrupted) } else { Ok(()) }
}

fn size_of(value: &dyn Val) -> usize {
    let inside = if let Some(text) = value.downcast_ref::<CelString>() {
        text.len()
    } else if let Some(items) = value.downcast_ref::<CelList>() {
        items.iter().map(|item| size_of(&**item)).sum()
    } else if let Some(fields) = value.downcast_ref::<CelMap>() {
        fields.iter().map(|(key, field)| size_of(key.inner()) + size_of(&**field)).sum()
    } else {
        0
    };
    BYTES_PER_VALUE + inside
}

fn built<'b, 'v>(mut arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let value = arguments.swap_remove(0);
    charge(size_of(&*value)).map(|()| value)
}

fn searched<'b, 'v>(mut arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let value = arguments.swap_remove(0);
    let characters = value.downcast_ref::<CelString>().map(|text| text.len() / BYTES_PER_VALUE);
    let items = value.downcast_ref::<CelList>().map(|items| items.len());
    charge(characters.or(items).unwrap_or_default()).map(|()| value)
}

/// An int beside a double becomes a double.
fn operands<'b, 'v>(mut arguments: Arguments<'b, 'v>) -> (CowVal<'b, 'v>, CowVal<'b, 'v>) {
    if arguments.iter().any(|operand| operand.downcast_ref::<CelDouble>().is_some()) {
        for operand in &mut arguments {
            if let Some(int) = operand.downcast_ref::<CelInt>() {
                *operand = CowVal::owned(CelDouble::from(*int.inner() as f64));
            }
        }
    }
    let right = arguments.swap_remove(1);
    (arguments.swap_remove(0), right)
}

fn mismatch(operator: &str, arguments: &[&dyn Val]) -> ExecutionError {
    let types = arguments.iter().map(|argument| argument.get_type().name().to_owned());
    ExecutionError::no_such_overload(operator, types.collect())
}

fn add<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let (left, right) = operands(arguments);
    charge(size_of(&*left) + size_of(&*right))?;
    let adder = left.as_adder().ok_or_else(|| mismatch("+", &[&*left, &*right]))?;
    Ok(CowVal::Owned(adder.add(&*right)?.into_owned()))
}

fn subtract<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let (left, right) = operands(arguments);
    let subtractor = left.as_subtractor().ok_or_else(|| mismatch("-", &[&*left, &*right]))?;
    Ok(CowVal::Owned(subtractor.sub(&*right)?.into_owned()))
}

fn multiply<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let (left, right) = operands(arguments);
    let multiplier = left.as_multiplier().ok_or_else(|| mismatch("*", &[&*left, &*right]))?;
    Ok(CowVal::Owned(multiplier.mul(&*right)?.into_owned()))
}

fn divide<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let (left, right) = operands(arguments);
    let divider = left.as_divider().ok_or_else(|| mismatch("/", &[&*left, &*right]))?;
    Ok(CowVal::Owned(divider.div(&*right)?.into_owned()))
}

/// An index below 0 counts from the end of a list.
fn index<'b, 'v>(mut arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let mut key = arguments.swap_remove(1);
    let whole = arguments.swap_remove(0);
    if let Some((items, position)) = whole.downcast_ref::<CelList>().zip(key.downcast_ref::<CelInt>())
        && (-(items.len() as i64)..0).contains(position.inner())
    {
        key = CowVal::owned(CelInt::from(items.len() as i64 + position.inner()));
    }
    let refused = || mismatch("[]", &[&*whole, &*key]);
    match &whole {
        CowVal::Borrowed(whole) => whole.as_indexer().ok_or_else(refused)?.get(&*key),
        CowVal::Owned(whole) => Ok(CowVal::Owned(whole.as_indexer().ok_or_else(refused)?.get(&*key)?.into_owned())),
    }
}

/// A map is walked in the order of its keys, so that a result is the same on every run.
fn sorted_keys<'b, 'v>(mut arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let range = arguments.swap_remove(0);
    let Some(map) = range.downcast_ref::<CelMap>() else { return Ok(range) };
    charge(map.len() * BYTES_PER_VALUE)?;
    let mut keys: Vec<_> = map.keys().collect();
    keys.sort();
    Ok(CowVal::owned(CelList::from(keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect::<Vec<_>>())))
}

/// This and `join` can give far more than they are given, so they are charged before they build anything.
fn replace<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let refused = || mismatch("replace", &Vec::from_iter(arguments.iter().map(|argument| &**argument)));
    let text =
        |position: usize| arguments[position].downcast_ref::<CelString>().map(CelString::inner).ok_or_else(refused);
    let (whole, old, new) = (text(0)?, text(1)?, text(2)?);
    let limit = arguments.get(3).map(|limit| limit.downcast_ref::<CelInt>().ok_or_else(refused)).transpose()?;
    let limit = limit.and_then(|limit| usize::try_from(*limit.inner()).ok()).unwrap_or(usize::MAX);
    charge(whole.matches(old).take(limit).count().saturating_mul(new.len()).saturating_add(whole.len()))?;
    Ok(CowVal::owned(CelString::from(whole.replacen(old, new, limit))))
}

fn join<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let refused = || mismatch("join", &[&*arguments[0], &*arguments[1]]);
    let items = arguments[0].downcast_ref::<CelList>().ok_or_else(refused)?;
    let separator = arguments[1].downcast_ref::<CelString>().ok_or_else(refused)?.inner();
    let texts = items
        .iter()
        .map(|item| item.downcast_ref::<CelString>().map(CelString::inner).ok_or_else(|| mismatch("join", &[&**item])));
    let texts = texts.collect::<Result<Vec<_>, _>>()?;
    charge(texts.iter().map(|text| text.len() + separator.len()).fold(0, usize::saturating_add))?;
    Ok(CowVal::owned(CelString::from(texts.join(separator))))
}

/// Many servers answer with JSON as text.
fn from_json<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let text = arguments[0].downcast_ref::<CelString>().ok_or_else(|| mismatch("from_json", &[&*arguments[0]]))?;
    charge(text.len())?;
    let value = json::parse(text.inner()).map_err(|error| ExecutionError::function_error("from_json", error))?;
    Ok(CowVal::Owned(convert::to_cel(&value)))
}
