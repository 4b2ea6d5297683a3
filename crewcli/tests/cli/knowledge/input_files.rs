//! The documents and images that a task attaches.

use crewtest::documents::pdf;
use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use super::desk;
use crate::{crew, obliging, run};

/// `iVBORw==` in base64.
const PNG: &[u8] = b"\x89PNG";

#[test]
fn a_document_is_attached_by_a_path_that_an_input_fills_within_the_project() {
    let (project, model) =
        (desk(json!({}), json!({ "input_files": { "bill": "bills/{file}" } })), obliging(|_, _| None));
    project.write("bills/a.pdf", pdf(&["Total: 80 euros"])).write(".env", "A=b");

    run(&project, &model, &["-i", "file=a.pdf", "--record", "run.jsonl"]).exits(0);

    assert_has(model.last().prompt(), &["<file name=\"bill\" source=\"bills/a.pdf\">\nTotal: 80 euros\n</file>"]);
    for file in ["b.pdf", "../.env", "../../outside.txt"] {
        assert_has(run(&project, &model, &["-i", &format!("file={file}")]).exits(1).stderr, &["`input_files`", file]);
    }
    assert_eq!(model.requests().len(), 1);
    std::fs::remove_dir_all(project.path().join("bills")).unwrap();
    Ran::of(&mut crew(&project, &["replay", "run.jsonl"])).exits(0);
}

fn showing(llm: Value, model: &MockModel) -> Project {
    let llm = crate::with(json!({ "base_url": model.origin, "api_key": "key", "max_retries": 0 }), llm);
    let project = desk(json!({ "llm": llm }), json!({ "input_files": ["chart.png"] }));
    project.write("chart.png", PNG);
    project
}

#[test]
fn an_image_goes_with_the_task_in_each_format() {
    for (llm, turn, image) in [
        (json!({ "model": "openai/m" }), "/messages/1", "/content/1/image_url/url"),
        (json!({ "model": "openai/m", "api": "responses" }), "/input/1", "/content/1/image_url"),
        (json!({ "model": "anthropic/m" }), "/messages/0", "/content/1/source/data"),
        (json!({ "model": "gemini/m" }), "/contents/0", "/parts/1/inlineData/data"),
        (json!({ "model": "m", "provider": "bedrock" }), "/messages/0", "/content/1/image/source/bytes"),
        (json!({ "model": "ollama/m" }), "/messages/1", "/images/0"),
    ] {
        let model = MockModel::answering(|_| Reply::refusal(400, "images are not supported"));

        Ran::of(&mut crew(&showing(crate::with(llm, json!({ "vision": true })), &model), &["run"])).exits(1);

        assert_eq!(model.requests().len(), 1, "it is never sent again without its image");
        let body = model.last().body;
        assert_has(body.pointer(turn).unwrap(), &["Attached image 1", "How many vacation days?"]);
        assert_has(
            body.pointer(&format!("{turn}{image}")).unwrap_or_else(|| panic!("no {image} in {body}")),
            &["iVBORw=="],
        );
    }
}

#[test]
fn a_model_that_cannot_see_is_not_asked() {
    let model = MockModel::new([]);

    let ran = Ran::of(&mut crew(&showing(json!({ "model": "deepseek/deepseek-chat" }), &model), &["run"])).exits(1);

    assert_has(&ran.stderr, &["cannot see", "vision"]);
    assert_lacks(ran.stderr, "trying again");
    assert_eq!(model.requests().len(), 0);
}
