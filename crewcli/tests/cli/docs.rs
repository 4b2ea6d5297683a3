//! The YAML in the README, in `docs/` and in `examples/`.

use std::fs;
use std::path::{Path, PathBuf};

use crewtest::{Project, Ran, assert_lacks};

use crate::crew;

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

/// A block in `yml` is only an overlay.
fn blocks(language: &str) -> Vec<String> {
    let pages = entries("docs").chain(entries(".")).filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    let text: String = pages.map(|page| fs::read_to_string(page).unwrap()).collect();
    let blocks: Vec<_> = text
        .split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect();
    assert!(!blocks.is_empty());
    blocks
}

fn kind_of(block: &str) -> &str {
    if block.contains("\nmethods:") { "flow" } else { "crew" }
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

#[test]
fn every_yaml_block_is_a_valid_crew_or_flow() {
    let blocks = blocks("yaml");
    assert!(blocks.len() > 3);
    for block in blocks {
        let project = Project::empty();
        let kind = kind_of(&block);
        project
            .write(&format!("{kind}.yaml"), &block)
            .write(".mcp.json", r#"{"mcpServers": {"docs": {"command": "docs"}}}"#);
        for named in ["knowledge/handbook.pdf", "policies/a.md", "bill.pdf", "delivery.jpg"] {
            project.write(named, "");
        }
        project.write("skills/refunds/SKILL.md", &self::blocks("markdown")[0]);
        for (part, stand_in) in
            [("agents", "a: {role: A, goal: B, backstory: C}"), ("tasks", "t: {description: D, expected_output: E}")]
        {
            if kind == "crew" && !block.contains(&format!("{part}:")) {
                project.write(&format!("{part}.yaml"), stand_in);
            }
        }
        assert_lacks(Ran::of(&mut crew(&project, &["check"])).exits(0).stderr, "not supported");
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

#[test]
fn the_readme_shows_the_crew_that_its_command_runs() {
    let (_comment, crew) = include_str!("../../../examples/party/crew.yaml").split_once('\n').unwrap();
    assert!(include_str!("../../../README.md").contains(&format!("```yaml\n{crew}```")));
}
