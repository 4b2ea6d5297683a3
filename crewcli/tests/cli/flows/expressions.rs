//! CEL, templates and the state.

use crewtest::{MockModel, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use super::{after, asks, calls, flow, gives, ran, start, state};
use crate::{run, with};

fn evaluate(cel: &str) -> Ran {
    let default = json!({ "map": { "b": 1, "a": 2 }, "list": [1, 2, 3], "whole": 2.0, "name": "Zoë", "none": null });
    ran(&flow(json!({ "it": gives(cel, start()) }), state(default)))
}

#[test]
fn cel_is_bent_where_crewai_bends_it() {
    let cases = [
        ("2.5 * 2", json!(5.0)),
        ("7 / 2", json!(3)),
        ("7 / state.whole", json!(3.5)),
        ("has(state.map.c.d)", json!(false)),
        ("has(outputs.it)", json!(false)),
        ("state.list[-1]", json!(3)),
        ("string(true)", json!("true")),
        ("state.map.map(key, key)", json!(["a", "b"])),
        ("state.list.filter(n, n > 1).map(n, string(n)).join('+')", json!("2+3")),
        ("size(state.name)", json!(3)),
        (r#"from_json('{"a": [1, 2.5]}').a"#, json!([1, 2.5])),
        ("now() == now() && now() > timestamp('2020-01-01T00:00:00Z')", json!(true)),
    ];
    let all = Vec::from_iter(cases.iter().map(|(cel, _)| *cel)).join(", ");

    assert_eq!(evaluate(&format!("[{all}]")).exits(0).json()["json"], Value::from_iter(cases.map(|(_, value)| value)));
}

#[test]
fn a_failure_names_the_method_the_expression_and_the_value() {
    for (cel, fault) in [
        ("state.name + 1", "\"Zoë\""),
        ("state.map.c", "`c`"),
        ("state.list[3]", "no index 3"),
        ("1 / (state.list[0] - 1)", "divided by zero"),
        ("9223372036854775807 + state.list[0]", "does not fit"),
        ("int(state.name)", "state.name is \"Zoë\""),
        ("state.none.field", "state.none"),
        ("from_json(state.name)", "no JSON"),
    ] {
        assert_has(evaluate(cel).exits(1).stderr, &["method `it`", cel, fault, "fix:"]);
    }
}

#[test]
fn work_is_bounded() {
    let doubled = (0..8).fold("state.name".to_owned(), |text, _| format!("{text}.replace('', '{}')", "x".repeat(30)));
    assert_has(evaluate(&doubled).exits(1).stderr, &["limit of 256 MiB"]);

    let grows =
        json!({ "start": true, "listen": "again", "router": true, "set": { "text": "${state.text + state.text}" } });
    let project = flow(
        json!({ "grow": gives("'again'", with(grows, json!({ "listen": "more" }))), "more": gives("1", after("again")) }),
        state(json!({ "text": "x".repeat(1 << 20) })),
    );
    assert_has(run(&project, &MockModel::new([]), &["--no-journal"]).exits(1).stderr, &["`grow`", "32 MiB"]);
}

#[test]
fn a_template_alone_keeps_its_type_and_among_text_is_text() {
    let output =
        json!([" ${state.list} ", "<${state.list}${state.none}${state.name}>", "${{'a': '}'}}", "${'${'}x}", 7]);
    let settings = with(state(json!({ "list": [1, "é"], "none": null, "name": "Zoë" })), json!({ "output": output }));

    let output = ran(&flow(json!({ "it": gives("1", start()) }), settings)).exits(0).json();

    assert_eq!(output["json"], json!([[1, "é"], "<[1, \"é\"]Zoë>", { "a": "}" }, "${x}", 7]));
}

#[test]
fn text_from_an_input_or_a_model_is_never_evaluated() {
    const TEXT: &str = "${1 + 1} {topic} {{ 2 }} ${HOME}";
    let crew = json!({
        "agents": { "clerk": crate::agent("Clerk", json!({})) },
        "tasks": [crate::task("Read {text}", json!({ "agent": "clerk" }))],
    });
    let action = json!({ "call": "crew", "with": crew, "inputs": { "text": "${outputs.first.raw}", "topic": "bees" } });
    let methods = json!({
        "first": asks("Read ${state.text}", start()),
        "second": { "listen": "first", "do": action, "set": { "kept": "${outputs.second.raw}" } },
        "third": calls("echo", json!({ "text": "${state.kept}" }), after("second")),
    });
    let model = MockModel::answering(|_| Reply::say(TEXT));

    let ran = run(&flow(methods, json!({})), &model, &["-i", &format!("text={TEXT}")]).exits(0);

    model.requests().iter().for_each(|request| assert_has(request.prompt(), &[&format!("Read {TEXT}")]));
    assert_eq!(ran.json(), json!({ "text": TEXT }));
}

fn typed(set: Value, inputs: &[&str]) -> Ran {
    let properties = json!({
        "count": { "type": "integer", "minimum": 0 }, "code": { "type": "string", "default": "x" },
        "urgent": { "type": "boolean" },
    });
    let schema = json!({ "type": "object", "required": ["count"], "properties": properties });
    let methods = json!({ "it": gives("state.count + 1", json!({ "start": true, "set": set })) });
    let project = flow(methods, json!({ "state": { "type": "json_schema", "json_schema": schema } }));
    run(&project, &MockModel::new([]), &[&["--json"], inputs].concat())
}

#[test]
fn a_schema_reads_the_inputs_and_checks_each_change() {
    let inputs = ["-i", "count=7", "-i", "code=007", "-i", "urgent=yes", "-i", "cuont=1"];
    let output = typed(json!({ "count": "${outputs.it}" }), &inputs).exits(0).json();
    assert_eq!(output["state"], json!({ "id": output["run_id"], "count": 8, "code": "007", "urgent": true }));
    assert_has(&output["warnings"], &["`cuont`", "ignored", "`count`"]);

    assert_has(typed(json!({}), &[]).exits(2).stderr, &["`count`", "-i count="]);
    assert_has(typed(json!({}), &["-i", "count=many"]).exits(2).stderr, &["count", "many"]);

    let output = typed(json!({ "code": "changed", "count": -1 }), &["-i", "count=1"]).exits(1).json();
    assert_has(&output["error"], &["`it`", "does not match its schema"]);
    assert_eq!(output["state"]["code"], "x");
}

#[test]
fn a_pydantic_class_is_the_schema_of_the_state_or_of_an_answer() {
    let mut method = asks("Rate it", start());
    method["do"]["with"]["response_format"] = json!({ "python": "shop.models.Rating" });
    let settings = json!({
        "state": { "type": "pydantic", "ref": "shop.models:Order" },
        "output": "${state.count * outputs.it.pydantic.stars}",
    });
    let project = flow(json!({ "it": method }), settings);
    let classes = "from pydantic import BaseModel\nclass Order(BaseModel):\n    count: int = 2\nclass Rating(BaseModel):\n    stars: int\n";
    project.write("shop/models.py", classes);
    let model = MockModel::answering(|_| Reply::say(r#"{"stars": 4}"#));

    assert_eq!(run(&project, &model, &[]).exits(0).stdout, "8\n");
    assert_eq!(run(&project, &model, &["-i", "count=3"]).exits(0).stdout, "12\n");
}

#[test]
fn a_secret_in_the_state_is_neither_shown_nor_stored() {
    const SECRET: &str = "sk-0123456789abcdefghij";
    let methods = json!({
        "first": gives("state.key", json!({ "start": true, "set": { "copy": "${state.key}" } })),
        "second": gives("int(state.copy)", after("first")),
    });
    let project = flow(methods, json!({ "secrets": ["SHOP_KEY"] }));
    project.write(".env", format!("SHOP_KEY={SECRET}"));

    let ran =
        run(&project, &MockModel::new([]), &["--json", "--events", "events.jsonl", "-i", &format!("key={SECRET}")])
            .exits(1);

    let journal = std::fs::read(project.path().join(".crew/journal.db")).unwrap();
    for text in [ran.stdout, ran.stderr, project.read("events.jsonl"), String::from_utf8_lossy(&journal).into_owned()] {
        assert_lacks(text, SECRET);
    }
}
