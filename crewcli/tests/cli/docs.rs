//! The links and the YAML in the README, in `docs/` and in `examples/`.

use std::fs;
use std::path::{Path, PathBuf};

use crewtest::{MockModel, Project, Ran, RemoteServer, Reply, assert_has, assert_lacks, documents};
use serde_json::json;

use crate::crew;
use crate::markdown::blocks_in;

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let folders = [".", "docs", "docs/start", "docs/guides", "docs/reference", "docs/internals"];
    folders.into_iter().flat_map(entries).filter(|path| path.extension().is_some_and(|kind| kind == "md"))
}

/// A block in `yml` is only an overlay. The tutorial's blocks need each other, and have a test of their own.
fn blocks(language: &str) -> Vec<String> {
    let pages = pages().filter(|page| !page.ends_with("tutorial.md"));
    let text: String = pages.map(|page| fs::read_to_string(page).unwrap()).collect();
    let blocks = Vec::from_iter(blocks_in(language, &text).into_iter().map(str::to_owned));
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn every_link_leads_to_a_file_and_to_a_heading_in_it() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        words.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
    };
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{link} in {}", page.display());
        }
    }
}

fn kind_of(block: &str) -> &str {
    match block {
        _ if block.contains("\nmethods:") => "flow",
        _ if block.contains("\ncases:") => "evals",
        _ => "crew",
    }
}

#[test]
fn the_schema_accepts_every_yaml_block() {
    for block in [blocks("yaml"), blocks("yml")].concat() {
        let schema = Ran::of(&mut crew(&Project::empty(), &["schema", kind_of(&block)])).exits(0).json();
        let validator = jsonschema::validator_for(&schema).unwrap();
        let faults: Vec<_> =
            validator.iter_errors(&serde_saphyr::from_str(&block).unwrap()).map(|fault| fault.to_string()).collect();
        assert_eq!(faults, [""; 0], "in:\n{block}");
    }
}

/// The block as a project, with what it names or leaves out.
fn project_of(block: &str) -> Project {
    let (project, kind) = (Project::empty(), kind_of(block));
    project
        .write(&format!("{kind}.yaml"), block)
        .write(".mcp.json", r#"{"mcpServers": {"docs": {"command": "docs"}}}"#)
        .write("knowledge/handbook.pdf", documents::pdf(&["You get 25 vacation days."]))
        .write("bill.pdf", documents::pdf(&["One lamp."]))
        .write("delivery.jpg", b"\xFF\xD8\xFF\xE0")
        .write("policies/a.md", "Be kind.")
        .write("skills/refunds/SKILL.md", &blocks("markdown")[0]);
    for (part, stand_in) in
        [("agents", "a: {role: A, goal: B, backstory: C}"), ("tasks", "t: {description: D, expected_output: E}")]
    {
        if kind == "crew" && !block.contains(&format!("{part}:")) {
            project.write(&format!("{part}.yaml"), stand_in);
        }
    }
    project
}

fn crews_and_flows() -> Vec<String> {
    blocks("yaml").into_iter().filter(|block| kind_of(block) != "evals").collect()
}

#[test]
fn every_yaml_block_is_a_valid_crew_or_flow() {
    for block in crews_and_flows() {
        assert_lacks(Ran::of(&mut crew(&project_of(&block), &["check"])).exits(0).stderr, "not supported");
    }
}

/// The block with `origin` in place of each host.
fn on_loopback(block: &str, origin: &str) -> String {
    let mut parts = block.split("https://");
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |text, rest| {
        text + origin + rest.trim_start_matches(|c: char| c.is_alphanumeric() || ".-".contains(c))
    })
}

#[test]
fn every_yaml_block_runs_unless_it_needs_a_certain_service() {
    // Each of these features has tests of its own, and so has each recipe.
    let needs =
        ["npx", "embedder: local", "client_credentials", "prompt: { server", "_KEY", "a2a:", "openapi:", "{url}"];
    let answer = json!({ "urgency": "low", "urgent": true, "reason": "None.", "queries": ["a"], "route": "hours" });
    let model = MockModel::answering(move |request| match request.prompt().contains("vacation") {
        true => Reply::say("25 [handbook.pdf#page=1]"),
        false => Reply::say(&answer.to_string()),
    });
    let server = RemoteServer::new(json!({}));
    let (left_out, runnable): (Vec<_>, Vec<_>) =
        crews_and_flows().into_iter().partition(|block| needs.iter().any(|sign| block.contains(sign)));
    assert_eq!(left_out.len(), 13, "{left_out:#?}");
    for block in runnable {
        let inputs = ["topic", "ticket", "tier", "service", "message", "order", "id", "question", "city"];
        let inputs = inputs.map(|name| format!("--input={name}=1"));
        let project = project_of(&on_loopback(&block, &server.origin));
        let ran =
            Ran::of(crew(&project, &["run", "--model", "openai/gpt-6-luna"]).args(inputs).envs(model.variables()));
        assert!(matches!(ran.code, Some(0 | 3)), "{}\nin:\n{block}", ran.stderr);
    }
}

#[test]
fn every_block_of_cases_runs_on_the_crew_of_the_page_on_batches() {
    let cases: Vec<_> = blocks("yaml").into_iter().filter(|block| kind_of(block) == "evals").collect();
    assert!(!cases.is_empty());
    for block in cases {
        let (project, model) = (Project::empty(), MockModel::answering(|_| Reply::say("{}")));
        let page = include_str!("../../../docs/guides/batches.md");
        let first = |language| blocks_in(language, page)[0];
        project.write("crew.yaml", first("yaml")).write("tickets.csv", first("csv")).write("evals.yaml", block);

        assert_has(Ran::of(crew(&project, &["eval"]).envs(model.variables())).stdout, &["pass rate"]);
        Ran::of(crew(&project, &["run", "--each", "tickets.csv", "--dry-run"]).envs(model.variables())).exits(0);
    }
}

#[test]
fn every_example_project_is_valid() {
    let projects: Vec<_> = entries("examples").filter(|path| path.join("crew.yaml").exists()).collect();
    assert!(!projects.is_empty());
    for path in projects {
        Ran::of(crew(&Project::empty(), &["check"]).arg(path)).exits(0);
    }
}
