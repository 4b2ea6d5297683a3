//! Seeded properties of what models write: their thinking, their numbers and their arguments.

use crewcore::base::json;
use crewcore::base::thinking::{ThinkingFilter, without_thinking};
use crewcore::values::tools::conform;
use crewkit::prelude::*;
use crewkit::testing::{ScriptedModel, TestServer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::wire_properties::any_schema;
use crate::{solo, worker};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "<think>", "</think>", "[THINK]", "◁", "<", "é", "```", "`", "\"", "\n", " ", "a", "{", "}", "<tool_call>", "</tool_call>",
    "<function=s_it>", "</function>", "<parameter=a>", "</parameter>", "{\"name\": \"s_it\"", ":tool_call>", "I will ", "<result task=",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn thinking_is_never_streamed_however_the_reply_is_cut(thought in "[x<é\\[ \n]{0,12}", answer in "[a-c][a-c<\\[é ]{0,12}[a-c]", size in 1..9_usize) {
        let reply: Vec<_> = format!("<think>{thought}</think>\n{answer}").chars().collect();
        let mut filter = ThinkingFilter::default();

        let streamed: String = reply.chunks(size).map(|piece| filter.push(&String::from_iter(piece))).collect();

        prop_assert!(answer.starts_with(&streamed));
        prop_assert_eq!(without_thinking(&String::from_iter(reply)).text, answer);
    }

    #[test]
    fn any_text_ends_in_an_answer_or_a_failure_within_a_few_requests(pieces in vec(select(PIECES), 0..12)) {
        let model = (0..8).fold(ScriptedModel::new(), |model, _| model.says(pieces.concat()));
        let agent = worker().llm(model.clone()).mcp(TestServer::new("s").answers("it", "Fine"));

        let _ = solo(agent).build().unwrap().kickoff(()).wait();

        prop_assert!(model.remaining() > 0);
    }

    #[test]
    fn an_integer_of_any_length_is_written_as_it_was_read(integer in "-?[1-9][0-9]{0,40}", text in "[0-9\"\\\\]{0,30}") {
        let written = format!(r#"[{integer},{{"a":{integer}}},{},0.5]"#, json!(text));

        prop_assert_eq!(json::to_text(&json::parse(&written).unwrap()), written);
    }

    #[test]
    fn arguments_that_were_converted_need_no_more_converting(schema in any_schema(), mut arguments in any_schema()) {
        if conform(&mut arguments, &schema).is_ok() {
            let converted = arguments.clone();
            prop_assert_eq!((conform(&mut arguments, &schema), arguments), (Ok(()), converted));
        }
    }
}
