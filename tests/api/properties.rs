//! Seeded properties of what we parse and transform.

use std::collections::BTreeSet;

use crewcore::base::problem::Place;
use crewcore::base::secrets::Secrets;
use crewcore::load::{self, Part, SourceFile, dotenv};
use crewcore::plan::{ToolNames, template, validate};
use crewcore::spec::Address;
use crewcore::values::reading::Reading;
use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        "\\PC{0,8}".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map("[a-z{}]{1,4}", inner, 0..4).prop_map(Value::from_iter)
        ]
    })
}

const YAML_PIECES: &[&str] = &[
    "agents:",
    "tasks:",
    "mcps:",
    "llm:",
    "url:",
    "role:",
    "context:",
    "output_json:",
    "\n",
    "\n  ",
    "\n    ",
    "\r\n",
    " ",
    "- ",
    "[",
    "]",
    "{",
    "}",
    ",",
    "a:",
    "&x ",
    "*x",
    "<<:",
    "|",
    ">",
    "'",
    "\"",
    "#",
    "${",
    "é",
    "010",
    "~",
    "http://",
];

#[rustfmt::skip]
const CODE_PIECES: &[&str] = &[
    "@agent\n", "@task\n", "def a(", "Task(", "tools=", "=", "(", ")", "[", "]", "{", "}", "\n", "#", "é", ",", ":", "'", "\"agents\"",
    "\"tasks\"", "\"settings\"", "//", "previous", "inputs.", ".raw", " and ", "|", "1", "*",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_yaml_loads_or_is_refused_with_a_file_and_a_fix(pieces in vec(prop::sample::select(YAML_PIECES), 0..40)) {
        let problems = match load::parse(&[SourceFile { part: Part::Crew, name: "crew.yaml".into(), text: pieces.concat() }], Reading::Parsed) {
            Ok((spec, mut problems)) => {
                validate(&spec, &mut problems);
                problems
            }
            Err(error) => error.problems().to_vec(),
        };
        prop_assert!(problems.iter().all(|problem| problem.file() == Some("crew.yaml") && !problem.fix().is_empty()));
    }

    #[test]
    fn any_jsonc_or_condition_is_read_or_refused_with_a_fix(pieces in vec(prop::sample::select(CODE_PIECES), 0..20)) {
        let code = pieces.concat();
        let conditional = json!({ "tasks": { "a": { "condition": code } } }).to_string();
        for (part, text) in [(Part::JsonCrew, code), (Part::Crew, conditional)] {
            let problems = load::parse(&[SourceFile { part, name: "file".into(), text }], Reading::Parsed).map_or_else(|error| error.problems().to_vec(), |(spec, mut problems)| {
                validate(&spec, &mut problems);
                problems
            });
            prop_assert!(problems.iter().all(|problem| !problem.fix().is_empty()));
        }
    }

    #[test]
    fn any_mix_of_tasks_runs_each_once_and_reports_them_in_order(kinds in vec(any::<[bool; 3]>(), 1..8), cap in 1u32..4) {
        let tasks = kinds.iter().enumerate().map(|(index, [is_async, fans_out, runs])| {
            let task = Task::new("Go.", "").name(format!("t{index}")).async_execution(*is_async);
            let task = if *fans_out { task.for_each("inputs.two") } else { task };
            if *runs { task } else { task.condition("false") }
        });
        let requests = kinds.iter().map(|[_, fans_out, runs]| usize::from(*runs) << usize::from(*fans_out)).sum();
        let model = (0..requests).fold(ScriptedModel::new(), ScriptedModel::says);
        let crew = Crew::builder().agent(crate::worker().llm(model.clone())).tasks(tasks).max_concurrency(cap);

        let output = crew.build().unwrap().kickoff([("two", [1, 2])]).wait().unwrap();

        let reported: Vec<_> = output.tasks.into_iter().map(|task| (task.name, !task.skipped)).collect();
        prop_assert_eq!(reported, kinds.iter().enumerate().map(|(index, [.., runs])| (format!("t{index}"), *runs)).collect::<Vec<_>>());
        prop_assert_eq!(model.remaining(), 0);
    }

    #[test]
    fn an_input_is_only_ever_text(before in "[^{$]{0,8}", value in "[{}a$\\PC]{0,12}", after in "[^{]{0,8}") {
        let (text, input) = (format!("{before}{{a}}{after}"), Value::from(value.as_str()));
        prop_assert_eq!(template::fill(&text, |_| Some(&input)), (format!("{before}{value}{after}"), Vec::new()));
    }

    #[test]
    fn a_quoted_dotenv_value_is_read_as_written(value in "[^'\r]{0,20}") {
        let variables = dotenv::parse(&Place::default(), &format!("# c\r\nA = '{value}' # c\r\nB=2")).unwrap();
        prop_assert_eq!((&variables["A"], variables["B"].as_str()), (&value, "2"));
    }

    #[test]
    fn tool_names_are_valid_and_distinct(tools in vec(("\\PC{0,70}", "[a_.9字]{0,3}|\\PC{60,70}"), 0..20)) {
        let mut names = ToolNames::default();
        let given: BTreeSet<_> = tools.iter().map(|(prefix, tool)| names.assign(prefix, tool)).collect();
        prop_assert_eq!(given.len(), tools.len());
        for name in given {
            prop_assert!(name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphabetic()));
            prop_assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
        }
    }

    #[test]
    fn a_secret_is_hidden_however_the_stream_is_cut(secret in "[A-Zé]{8,12}", around in "[a-z 字]{0,8}", size in 1usize..9) {
        let mut secrets = Secrets::default();
        secrets.add("key", &secret);
        let (characters, mut pending) = (format!("{around}{secret}{around}").chars().collect::<Vec<_>>(), String::new());
        let release = |piece: &[char]| {
            pending.extend(piece);
            secrets.release(&mut pending)
        };
        let shown: String = characters.chunks(size).map(release).collect();
        prop_assert_eq!(shown + &pending, format!("{around}[hidden:key]{around}"));
    }

    #[test]
    fn a_url_is_shown_without_its_password_or_query_values(start in "[a-z:/@é]{0,12}", name in "[a-z]{0,4}") {
        let shown = Address::from(format!("{start}?{name}=SECRET&SECRET")).to_string() + &Address::from(format!("http://{name}:SECRET@x")).to_string();
        prop_assert!(!shown.contains("SECRET"));
    }

    #[test]
    fn a_json_answer_is_found_in_prose(value in any_json(), prose in "[a-zA-Z .:\n字]{0,20}") {
        let answer = json!({ "value": value });
        let model = ScriptedModel::new().says(format!("{prose}```json\n{answer:#}\n```{prose}"));
        let crew = Crew::builder().agent(crate::worker().llm(model)).task(Task::new("Go.", "").output_json(json!({ "type": "object" })));
        prop_assert_eq!(crew.build().unwrap().kickoff(()).wait().unwrap().json, Some(answer));
    }
}
