//! Skills, and when their text reaches a model.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::json;

use super::desk;
use crate::{agent, crew, results_of, run};

const REFUNDS: &str =
    "---\nname: refunds\ndescription: How to pay money back.\nlicense: MIT\n---\n\nAsk for the receipt.\n";

fn skilled() -> Project {
    let project =
        desk(json!({ "skills": ["skills", "---\nname: tone\ndescription: How to write.\n---\nBe brief."] }), json!({}));
    project.write("skills/refunds/SKILL.md", format!("\u{FEFF}{}", REFUNDS.replace('\n', "\r\n")));
    project.write("skills/refunds/references/limits.md", "At most 50.").write("skills/notes.txt", "Hidden");
    project
}

#[test]
fn a_model_sees_the_descriptions_and_loads_the_rest_within_the_skills_folder() {
    let (project, model) = (skilled(), MockModel::new([Reply::say("Done")]));
    run(&project, &model, &[]).exits(0);
    assert_has(model.last().prompt(), &["- refunds: How to pay money back.\n- tone: How to write."]);
    assert_lacks(&model.last().body, "receipt");

    let load = |name: &str, file: &str| ("load_skill", json!({ "skill_name": name, "file": file }));
    let calls = [
        load("refunds", ""),
        load("refunds", "references/limits.md"),
        load("tone", ""),
        load("refunds", "../notes.txt"),
        load("refund", ""),
    ];
    let (results, _) = results_of(&project, &calls);

    assert_has(&results[0], &[">\nAsk for the receipt.\n</skill>", "- references/limits.md"]);
    assert_eq!(results[1], "At most 50.");
    assert_has(&results[2], &["Be brief."]);
    assert!(results[3].starts_with("Error") && !results[3].contains("Hidden"));
    assert_has(&results[4], &["Error", "`refunds`"]);
}

#[test]
fn a_skill_outlasts_the_shortening_of_a_conversation() {
    let llm = json!({ "model": "openai/small", "context_window": 3000 });
    let project = desk(
        json!({ "agents": { "clerk": agent("Clerk", json!({ "skills": "refunds", "tools": ["files"], "llm": llm })) } }),
        json!({}),
    );
    project.write("refunds/SKILL.md", format!("{REFUNDS}{}The last rule.", "A rule. ".repeat(150)));
    for number in 0..12 {
        project.write(&format!("{number}.txt"), "Words. ".repeat(400));
    }
    let reads = (0..12).map(|number| Reply::call("read_file", json!({ "path": format!("{number}.txt") })));
    let loads = Reply::call("load_skill", json!({ "skill_name": "refunds" }));
    let model = MockModel::new([loads].into_iter().chain(reads).chain([Reply::say("Done")]));

    run(&project, &model, &[]).exits(0);

    assert_has(&model.last().body, &["earlier turns were removed", "The last rule."]);
}

#[test]
fn check_holds_a_skill_to_the_specification() {
    let check = |text: &str| Ran::of(&mut crew(skilled().write("skills/refunds/SKILL.md", text), &["check"]));
    for (old, new, fault) in [
        ("name: refunds", "name: Re--funds", "`name` cannot be"),
        ("name: refunds", "name: returns", "folder of another name"),
        ("description: How to pay money back.\n", "", "needs `description`"),
        ("How to pay money back.", &"long ".repeat(300), "1024"),
        ("How to pay", "Use when: how to pay", "quotes"),
        ("---\nname", "name", "front matter"),
    ] {
        assert_has(check(&REFUNDS.replace(old, new)).exits(2).stderr, &["skills/refunds/SKILL.md", fault]);
    }
    let doubtful = check(&REFUNDS.replace("license: MIT", "colour: red\nallowed-tools: Bash")).exits(0);
    assert_has(doubtful.stderr, &["SKILL.md:4: `colour` has no effect", "approves nothing"]);

    let named = |skill: &str| Ran::of(&mut crew(&desk(json!({ "skills": [skill] }), json!({})), &["check"]));
    assert_has(named("@acme/refunds").exits(0).stderr, &["registry"]);
    assert_has(named("gone").exits(2).stderr, &["`gone`"]);
}
