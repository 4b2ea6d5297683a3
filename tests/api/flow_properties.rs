//! Seeded properties of expressions and templates.

use crewkit::flow::{Action, Flow, Method};
use crewkit::prelude::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::properties::any_json;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "state", ".value", ".x", "outputs", "${", "}", "{", "(", ")", "[", "]", "'", "\"", "'''", "\\", ",", ":", "?", " + ", " - ",
    " / ", " % ", " in ", "!", "-1", "0", "2.5", "1u", "9223372036854775807", "'é'", "b'a'", "null", "has(", "size(", "int(",
    "string(", ".map(x, x)", ".filter(x, x)", ".substring(", ".split('')", ".join(", "duration('1s')", "now()", "//", "\n",
];

fn result_of(cel: &str, output: &str, value: &Value) -> crewkit::Result<Value> {
    let method = Method::of("it", Action::expression(cel)).start();
    let flow = Flow::<Inputs>::builder("trial").method(method).output(json!([output])).build()?;
    Ok(flow.kickoff([("value", value)]).wait()?.output.json.unwrap()[0].take())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_a_value_or_an_error_with_a_fix(pieces in vec(prop::sample::select(PIECES), 1..6), value in any_json()) {
        let text = pieces.concat();
        for outcome in [result_of(&text, "1", &value), result_of("1", &format!("a ${{{text}}} b"), &value)] {
            let error = outcome.err().map(|error| error.to_string());
            prop_assert!(error.as_ref().is_none_or(|error| error.contains("fix:") && !error.contains("panick")), "{error:?}");
        }
    }

    #[test]
    fn a_value_comes_through_cel_as_it_was(value in any_json()) {
        prop_assert_eq!(result_of("[state.value].map(x, x)[0]", "${outputs.it}", &value).unwrap(), value);
    }

    #[test]
    fn among_text_a_string_is_itself_and_the_rest_is_json(value in any_json()) {
        let text = result_of("1", "<${state.value}", &value).unwrap().as_str().unwrap()[1..].to_owned();
        prop_assert_eq!(if value.is_string() { text.into() } else { text.parse::<Value>().unwrap() }, value);
    }
}
