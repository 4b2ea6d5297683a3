//! What is known of a model by its name.

use std::collections::BTreeMap;
use std::path::Path;

use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::json;

use crate::{crew, run, task, with_tasks};

const CATALOGUE: &str = include_str!("../../../crewllm/src/catalogue.tsv");

fn rows() -> impl Iterator<Item = Vec<&'static str>> {
    CATALOGUE.lines().filter(|line| !line.starts_with('#')).map(|line| line.split('\t').collect())
}

fn limited() -> Project {
    with_tasks(json!({ "work": task("Work.", json!({})) }), json!({ "limits": { "max_cost": 1 } }))
}

#[test]
fn its_lines_are_sorted_as_the_search_needs() {
    assert!(CATALOGUE.lines().map(|line| line.split('\t').next()).is_sorted());
}

#[test]
fn a_known_model_has_a_cost_with_no_setting_and_a_long_prompt_its_own_price() {
    for (prompt_tokens, cost) in [(100_000, 0.01), (1_000_000, 0.2)] {
        let usage = json!({ "prompt_tokens": prompt_tokens, "completion_tokens": 0 });
        let model = MockModel::new([Reply::json(
            200,
            json!({ "choices": [{ "message": { "content": "Done" } }], "usage": usage }),
        )]);

        let output = run(&limited(), &model, &["--json", "--model", "openai/gpt-6-luna"]).exits(0).json();

        assert!((output["usage"]["cost"].as_f64().unwrap() - cost).abs() < 1e-9);
    }
}

#[test]
fn an_unknown_model_runs_but_cannot_be_held_to_a_cost() {
    let model = MockModel::new([Reply::say("Done")]);
    assert_has(run(&limited(), &model, &["--model", "openai/gpt-99"]).exits(2).stderr, &["has no price"]);

    let free = with_tasks(json!({ "work": task("Work.", json!({})) }), json!({}));
    assert_eq!(run(&free, &model, &["--json", "--model", "openai/gpt-99"]).exits(0).json()["warnings"], json!([]));
}

#[test]
fn a_model_at_its_end_is_a_warning() {
    let checked = Ran::of(crew(&limited(), &["check", "--model", "openai/gpt-4.1-mini"]).env("OPENAI_API_KEY", "k"));

    assert_has(checked.exits(0).stderr, &["`openai/gpt-4.1-mini`", "on 2027-01-14"]);
}

fn texts_in(path: &Path) -> Vec<(String, String)> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| texts_in(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(std::fs::read_to_string(path).ok().map(|text| (path.display().to_string(), text))),
    }
}

#[test]
fn no_model_that_we_recommend_has_an_end_in_the_catalogue() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let places = ["README.md", "docs", "examples", "src", "crewcli/src", "crewcli/templates", "crewcore/src"];
    let ends: BTreeMap<_, _> = rows().map(|row| (row[0], row.get(4).copied().unwrap_or_default())).collect();
    let mut named = 0;
    for (file, text) in places.iter().flat_map(|place| texts_in(&root.join(place))) {
        let words =
            text.split(|c: char| !c.is_ascii_alphanumeric() && !"/._-:".contains(c)).filter(|word| word.contains('/'));
        for (model, end) in words.filter_map(|word| ends.get_key_value(word.trim_end_matches('.'))) {
            assert!(end.is_empty(), "{file} names {model}, which ends on {end}");
            named += 1;
        }
    }
    assert!(named > 10);
}
