//! Rates, comparisons, and the files that are written.

use std::sync::atomic::{AtomicUsize, Ordering};

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks, desk};
use serde_json::{Value, json};

use super::{case, eval};
use crate::{asked, crew, each};

/// Ten cases, which ask for their own numbers.
fn numbered() -> Project {
    let project = desk::project();
    let cases: Value =
        (0..10).map(|number| (format!("n{number}"), case(&number.to_string(), json!({ "equals": number })))).collect();
    project.write("evals.yaml", json!({ "cases": cases }).to_string());
    project
}

/// The model `knows-N` is right below N.
fn knowing() -> MockModel {
    MockModel::answering(|request| {
        let limit = request.body["model"].as_str().unwrap().strip_prefix("knows-").unwrap();
        let is_known = asked(request).parse::<u32>().unwrap() < limit.parse().unwrap();
        Reply::say(if is_known { asked(request) } else { "No idea" })
    })
}

#[test]
fn models_stand_side_by_side_and_a_failed_case_leads_to_its_run() {
    let project = numbered();
    let flags = ["--model", "openai/knows-10", "--model", "openai/knows-8", "--model", "openai/knows-4"];

    let ran = eval(&project, &knowing(), &flags).exits(1);

    assert_has(
        &ran.stdout,
        &[
            "openai/knows-10  10     100%       72.2% to 100%",
            "openai/knows-8   10     80%        49% to 94.3%",
            "openai/knows-8 against openai/knows-10: cannot tell (p = 0.500). 2 of 10 cases changed, and it takes at least 6",
            "openai/knows-4 against openai/knows-10: worse (p = 0.031)",
            "down: `n8`, `n9`",
        ],
    );
    assert_has(&ran.stderr, &["[30/30]", "✗ n9 · openai/knows-8", "openai/knows-4: the pass rate is below 100%"]);
    let run_id = ran.stdout.split("see: crew show ").nth(1).unwrap().lines().next().unwrap();
    assert_has(Ran::of(&mut crew(&project, &["show", run_id])).exits(0).stdout, &["No idea"]);
    eval(&project, &knowing(), &[&flags[..], &["--min-pass", "40%"]].concat()).exits(0);
}

#[test]
fn repeats_are_averaged_within_their_case() {
    let count = AtomicUsize::new(0);
    let model = MockModel::answering(move |request| match asked(request) {
        "0" if count.fetch_add(1, Ordering::Relaxed) > 0 => Reply::say("No idea"),
        number => Reply::say(number),
    });

    let report =
        eval(&numbered(), &model, &["--repeat", "4", "--case", "n0", "--case", "n1", "--json"]).exits(1).json();

    let score = &report["models"][0];
    assert_eq!(
        (&score["pass_rate"], &score["flaky"], &score["usage"]["requests"]),
        (&json!(0.625), &json!(["n0"]), &json!(8))
    );
    assert_eq!(each(&score["cases"], "pass_rate"), json!([0.25, 1.0]));
}

#[test]
fn against_says_better_worse_or_cannot_tell_and_reads_a_report_of_version_1() {
    let project = numbered();
    project.write("before.json", include_str!("../fixtures/report-v1.json"));
    let against = |model: &str, file: &str| {
        eval(&project, &knowing(), &["--model", model, "--against", file, "--min-pass", "0", "--json"])
    };

    let better = against("openai/knows-9", "before.json").exits(0);
    assert_has(&better.stderr, &["earlier report's openai/knows-3: better (p = 0.031)"]);
    assert_eq!(
        against("openai/knows-8", "before.json").exits(0).json()["models"][0]["against_earlier"]["change"],
        "cannot_tell"
    );
    project.write("after.json", better.stdout);
    assert_has(against("openai/knows-3", "after.json").exits(1).stderr, &["it is worse than the earlier report"]);
    project.write("later.json", r#"{"version": 2}"#);
    assert_has(against("openai/knows-3", "later.json").exits(2).stderr, &["version 2", "upgrade"]);
}

#[test]
fn in_the_page_and_in_the_xml_text_stays_text() {
    let (project, hostile) = (desk::project(), "</pre>\"'<script>\u{1b}]]>");
    let cases = json!({ hostile: case(hostile, json!({ "contains": "<b>" })), "good": case("x", json!([])), "down": case("fail", json!([])) });
    project.write("evals.yaml", json!({ "cases": cases }).to_string());

    eval(&project, &desk::model(), &["--html", "made/report.html", "--junit", "junit.xml"]).exits(1);

    let (page, xml) = (project.read("made/report.html"), project.read("junit.xml"));
    assert_has(&page, &["<svg", r##"href="#case-0-0""##, r#"id="case-0-0""#, "<iframe sandbox", "default-src 'none'"]);
    assert_has(
        &xml,
        &[r#"tests="3""#, r#"failures="1""#, r#"errors="1""#, "<failure message=", "<error message=", "crew show "],
    );
    for part in ["<script>", "<b>", "]]>"] {
        assert_lacks(format!("{page}{xml}"), part);
    }
    assert_lacks(xml, "\u{1b}");
}
