//! Reading a project's files.

use crewtest::{MockModel, Project, Ran, Reply, assert_has};

use crate::{crew, run};

const AGENTS: &str = "writer:\n  role: Writer\n  goal: >\n    Write on\n    {topic}\n  backstory: 写作者\n";
const TASKS: &str = "write:\n  description: |\n    Line one\n    Line two\n  expected_output: 42\n  markdown: yes\n";

fn check(project: &Project) -> Ran {
    Ran::of(&mut crew(project, &["check"]))
}

#[test]
fn every_fault_is_reported_together_with_its_file_line_and_fix() {
    let project = Project::empty();
    project.write("crew.yaml", "nmae: x\nllm: opnai/gpt\nmcp_servers:\n  docs:\n    command: x\n    tool_filter:\n      roles:\n        Raeder: {}\n");
    project.write(
        "config/agents.yaml",
        "reader:\n  role: Reader\n  gaol: Read\n  backstory: B\n  max_iter: many\n  multimodal: true\n  tools: [word_count, SerperDevTool]\n  mcps:\n    - doc\n    - ftp://example.com\n    - { args: [x] }\n",
    );
    project.write("config/tasks.yaml", "one:\n  description: D\n  expected_output: E\n  agent: raeder\n  context: [two, zero]\ntwo:\n  description: {topic}\n  expected_output: E\n");

    insta::assert_snapshot!(check(&project).exits(2).stderr);
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    let utf16 = |text: &str| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    type Saving<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let savings: [Saving<'_>; 5] = [
        &|text| text.into(),
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{FEFF}{text}").into(),
        &|text| format!("{}\n\n# the end", text).into(),
        &utf16,
    ];
    let model = MockModel::answering(|_| Reply::say("Done"));
    for (save, folder) in savings.into_iter().zip(["config", ".", "src/my_crew/config", "config", "config"]) {
        let project = Project::empty();
        project
            .write(&format!("{folder}/agents.yaml"), save(AGENTS))
            .write(&format!("{folder}/tasks.yml"), save(TASKS));
        project
            .write("crew.yaml", save("inputs:\n  topic: NO\nllm: {model: openai/x, api_key: \"${KEY}\"}\n"))
            .write(".env", save("export KEY=\"a b\" # mine\n"));

        run(&project, &model, &[]).exits(0);

        assert_eq!((model.last().header("authorization"), &model.last().body), ("Bearer a b", &model.request(0).body));
    }
    assert_has(&model.last().body, &["Write on NO", "写作者", "Line one\\nLine two", "output: 42", "Markdown"]);
}

#[test]
fn dotenv_never_overrides_the_real_environment() {
    let (project, model) = (Project::empty(), MockModel::new([Reply::say("Done")]));
    project
        .write("agents.yaml", AGENTS)
        .write("tasks.yaml", TASKS)
        .write(".env", "MODEL=openai/from-file\nOPENAI_API_KEY=from-file\n");

    run(&project, &model, &["-i", "topic=x"]).exits(0);

    assert_eq!(
        (model.last().body["model"].as_str(), model.last().header("authorization")),
        (Some("mock"), "Bearer from-file")
    );
}

#[test]
fn a_file_that_is_ambiguous_or_past_a_limit_is_refused_by_name() {
    let laughs = (1..30)
        .fold("a0: &a0 [x, x]\n".to_owned(), |text, n| text + &format!("a{n}: &a{n} [*a{}, *a{}]\n", n - 1, n - 1));
    for (content, expected) in [
        (b"name: caf\xe9\n".to_vec(), "not UTF-8"),
        (b"agents:\n\twriter: {}\n".to_vec(), "tabs"),
        (b"name: a\nname: b\n".to_vec(), "duplicate"),
        (b"name: {topic} crew\n".to_vec(), "quote it"),
        (format!("inputs: {}{}", "[".repeat(100), "]".repeat(100)).into(), "32 levels"),
        (laughs.into(), "aliases"),
        (vec![b'#'; 5 << 20], "4 MiB"),
    ] {
        let project = Project::empty();
        project.write("crew.yaml", content);
        assert_has(check(&project).exits(2).stderr, &["crew.yaml", expected]);
    }
}

#[test]
fn a_folder_with_no_crew_says_what_it_should_hold() {
    assert_has(check(&Project::empty()).exits(2).stderr, &["no crew in this folder", "crew.yaml"]);
}

#[test]
fn a_setting_that_is_given_twice_or_left_blank_is_not_passed_over() {
    for (settings, expected) in [
        ("llm: { model: azure/a, deployment_name: b }", "`model` and `deployment_name` are two names for one setting"),
        ("llm: { model: openai/a, price: { input: , output: 1 } }", "a price needs `input`"),
        ("cache: true\nCache: false", "`cache` is set twice"),
        ("tasks: { t: { prompt: , expected_output: E } }", "a task needs `description`"),
    ] {
        let project = Project::empty();
        project.write("crew.yaml", format!("agents: {{ a: {{ role: R, goal: G, backstory: B }} }}\n{settings}"));
        assert_has(check(&project).exits(2).stderr, &[expected]);
    }
}
