//! CrewAI's own ways to write knowledge, memory and skills.

use crewtest::{Project, assert_has, assert_lacks};
use serde_json::json;

use super::remembered;
use crate::{obliging, run};

fn assert_all_there(project: &Project) {
    project.write("knowledge/rules.txt", "Dogs stay outside.").write("bill.txt", "Total: 80");
    project.write("skills/tone/SKILL.md", "---\nname: tone\ndescription: How to write.\n---\nBe brief.");
    let model = obliging(|_, _| None);

    let output = run(project, &model, &["--json"]).exits(0).json();

    assert_has(model.last().prompt(), &["Dogs stay outside.", "We open at nine.", "How to write.", "Total: 80"]);
    assert_has(&output["warnings"], &["`recency_weight` has no effect"]);
    assert_lacks(&output["warnings"], "not read");
    assert_eq!(remembered(project, &["list", "--scope", "desk/front"]), json!(["Task: Greet.\nAnswer: did Greet."]));
}

#[test]
fn in_jsonc() {
    let project = Project::empty();
    let crew = json!({
        "agents": ["clerk"],
        "knowledge_sources": [{ "source_type": "text_file", "file_paths": ["rules.txt"], "chunk_size": 4000, "chunk_overlap": 200 }],
        "memory": { "root_scope": "/desk/front", "recency_weight": 0.5 },
        "skills": ["./skills"],
        "tasks": [{ "name": "greet", "description": "Greet.", "expected_output": "E", "agent": "clerk", "input_files": { "bill": { "source": "bill.txt" } } }],
    });
    let sources = json!([{ "source_type": "string", "content": "We open at nine." }]);
    let own =
        json!({ "knowledge_sources": sources, "knowledge_config": { "results_limit": 10, "score_threshold": 0.5 } });
    project.write("crew.jsonc", crew.to_string()).write("agents/clerk.jsonc", crate::agent("Clerk", own).to_string());

    assert_all_there(&project);
}

#[test]
fn in_python() {
    assert_all_there(Project::empty().write("src/desk/crew.py", include_str!("../fixtures/knowledge_crew.py")));
}
