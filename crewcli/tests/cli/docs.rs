//! The YAML in the README, in `docs/` and in `examples/`.

use std::fs;
use std::path::{Path, PathBuf};

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};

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

#[test]
fn every_yaml_block_is_a_valid_crew_or_flow() {
    let blocks = blocks("yaml");
    assert!(blocks.len() > 3);
    for block in blocks.into_iter().filter(|block| kind_of(block) != "evals") {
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
fn every_block_of_cases_runs_on_the_crew_of_the_page_on_batches() {
    let cases: Vec<_> = blocks("yaml").into_iter().filter(|block| kind_of(block) == "evals").collect();
    assert!(!cases.is_empty());
    for block in cases {
        let (project, model) = (Project::empty(), MockModel::answering(|_| Reply::say("{}")));
        let page = include_str!("../../../docs/batches.md");
        let first = |language| page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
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

#[test]
fn the_readme_shows_the_crew_that_its_command_runs() {
    let (_comment, crew) = include_str!("../../../examples/party/crew.yaml").split_once('\n').unwrap();
    assert!(include_str!("../../../README.md").contains(&format!("```yaml\n{crew}```")));
}
