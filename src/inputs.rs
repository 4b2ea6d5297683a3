use crewcore::base::json::{MAX_DEPTH, is_too_deep};
use crewcore::base::problem::{Place, Problem};
use serde::Serialize;
use serde_json::{Map, Value};

/// The values of a run's `{placeholders}`, by name.
pub type Inputs = Map<String, Value>;

/// What a run is [labelled](crate::Kickoff::label) with, by name.
pub type Labels = std::collections::BTreeMap<String, String>;

#[track_caller]
pub(crate) fn gather(inputs: impl Serialize) -> Result<Inputs, Problem> {
    let place = Place::caller();
    let fix = "pass pairs such as [(\"topic\", \"tides\")], a map, a struct, or ()";
    let pair = |item: Value| serde_json::from_value::<(String, Value)>(item).ok();
    let gathered = match serde_json::to_value(inputs) {
        Ok(Value::Null) => Some(Inputs::new()),
        Ok(Value::Object(inputs)) => Some(inputs),
        Ok(Value::Array(pairs)) => pairs.into_iter().map(pair).collect(),
        Ok(_) => None,
        Err(error) => return Err(place.error(format!("the inputs cannot be written as JSON: {error}"), fix)),
    };
    gathered.ok_or_else(|| place.error("the inputs have no names", fix))
}

pub(crate) fn within_limits(inputs: Inputs) -> Result<Inputs, Problem> {
    match inputs.iter().find(|(_, value)| is_too_deep(value)) {
        Some((name, _)) => {
            let fault = format!("the input `{name}` nests more than {MAX_DEPTH} levels deep");
            Err(Place::default().error(fault, "flatten it, or pass it as text"))
        }
        None => Ok(inputs),
    }
}
