//! Sources, the index and its search, through `crew knowledge`.

use crewtest::documents::pdf;
use crewtest::{MockModel, Ran, Reply, assert_has, eventually};
use serde_json::{Value, json};

use super::{command, desk, filler, is_stored, knowing, redeclare, search};
use crate::{agent, crew, each, run};

fn counts(project: &crewtest::Project, flags: &[&str]) -> [u64; 4] {
    let changes = command(project, &[&["knowledge", "index"], flags].concat()).exits(0).json();
    ["added", "changed", "removed", "unchanged"].map(|key| changes[key].as_u64().unwrap())
}

#[test]
fn words_are_found_in_any_form_and_any_script() {
    let cases = [
        ("You get 28 days of paid vacation.", "How long are the vacations?"),
        ("The ﬁnal docu-\nment is signed.", "final document"),
        ("员工每年有二十八天带薪假期。", "假期有几天"),
        ("経費の領収書は三十日以内に提出してください。", "領収書"),
        ("휴가는 일년에 이십팔일입니다.", "휴가"),
        ("พนักงานมีวันลาพักร้อนปีละยี่สิบแปดวัน", "พักร้อน"),
        ("Сотрудникам положен оплачиваемый отпуск.", "отпуска сотрудников"),
        ("يحصل الموظفون على إجازة سنوية", "الإجازة"),
        ("कर्मचारियों को छुट्टी मिलती है।", "छुट्टी"),
        ("Das Café öffnet um ９ Uhr.", "cafe"),
    ];
    let names = Vec::from_iter((0..cases.len()).map(|number| format!("{number}.txt")));
    let project =
        knowing(&Vec::from_iter(names.iter().zip(cases).map(|(name, (text, _))| (name.as_str(), text.as_bytes()))));

    for (text, query) in cases {
        assert_eq!(search(&project, query)[0]["text"], text, "{query}");
    }
}

#[test]
fn a_language_brings_its_own_stems() {
    let project = knowing(&[("a.txt", "Die Häuser sind alt.".as_bytes())]);
    assert_eq!(search(&project, "Haus"), json!([]));

    redeclare(
        &project,
        json!({ "knowledge_sources": "a.txt", "knowledge_config": { "language": "German" } }),
        json!({}),
    );
    assert_eq!(search(&project, "Haus")[0]["source"], "a.txt");
}

#[test]
fn a_query_is_only_ever_text() {
    let project = knowing(&[("a.txt", b"Ducks swim near the shore.")]);

    for query in
        ["\"ducks", "ducks AND NOT swim", "body: ducks*", "NEAR(ducks", "'; DROP TABLE terms; -- ducks", "-ducks^"]
    {
        assert_eq!(search(&project, query)[0]["source"], "a.txt", "{query}");
    }
    ["", "\"", "*", "geese"].into_iter().for_each(|query| assert_eq!(search(&project, query), json!([])));
}

#[test]
fn only_what_changed_is_read_again_and_what_is_deleted_is_gone() {
    let project = knowing(&[("a.md", b"Apples"), ("b.md", b"Bananas"), ("c/d.md", b"Zucchini")]);
    assert_eq!([counts(&project, &[]), counts(&project, &[])], [[3, 0, 0, 0], [0, 0, 0, 3]]);

    project.write("knowledge/a.md", "Apples").write("knowledge/b.md", "Berries");
    std::fs::remove_file(project.path().join("knowledge/c/d.md")).unwrap();

    assert_eq!(counts(&project, &[]), [0, 1, 1, 1]);
    assert_eq!(each(&search(&project, "bananas zucchini berries"), "text"), json!(["Berries"]));
    assert!(!is_stored(&project, "knowledge.db", "Zucchini"));
    assert_eq!(counts(&project, &["--rebuild"]), [2, 0, 0, 0]);
}

#[test]
fn a_damaged_index_is_made_again() {
    let project = knowing(&[("a.md", b"Apples")]);
    project.write(".crew/knowledge.db", "This is no database, and it is long enough to be looked at.".repeat(9));

    assert_eq!(search(&project, "apples")[0]["source"], "a.md");
}

#[test]
fn a_kill_while_indexing_loses_nothing_and_doubles_nothing() {
    let project = knowing(&[]);
    for number in 0..1500 {
        project.write(&format!("knowledge/{number}.md"), format!("Ducks {number}. {}", "More words. ".repeat(60)));
    }
    let mut child = crew(&project, &["knowledge", "index"]).spawn().unwrap();
    eventually("some of it is kept", || {
        project.path().join(".crew/knowledge.db-wal").metadata().is_ok_and(|log| log.len() > 200_000)
    });
    child.kill().and_then(|()| child.wait()).unwrap();

    let [added, changed, _, unchanged] = counts(&project, &[]);

    assert_eq!((added + unchanged, changed), (1500, 0));
    let all = command(&project, &["knowledge", "search", "ducks", "-k", "5000"]).exits(0).json();
    assert_eq!(all["results"].as_array().unwrap().len(), 1500);
}

#[test]
fn a_source_is_a_file_a_folder_a_glob_a_text_or_a_page() {
    let site = MockModel::answering(|_| Reply::bytes("text/plain", b"Ducks online".into()));
    let url = format!("{}/ducks", site.origin);
    let sources = json!(["own.txt", "docs", "policies/**/*.md", "policies/a.md", { "content": "Ducks inline" }, url]);
    let project = desk(json!({ "knowledge_sources": sources }), json!({}));
    for file in [
        "knowledge/own.txt",
        "own.txt",
        "docs/x/y.txt",
        "knowledge/policies/a.md",
        "knowledge/policies/b/c.md",
        "knowledge/policies/d.txt",
    ] {
        project.write(file, format!("Ducks in {file}"));
    }

    let found = command(&project, &["knowledge", "search", "ducks", "-k", "20"]).exits(0).json();

    let mut texts: Vec<String> = serde_json::from_value(each(&found["results"], "text")).unwrap();
    texts.sort();
    let files = ["docs/x/y.txt", "knowledge/own.txt", "knowledge/policies/a.md", "knowledge/policies/b/c.md"];
    assert_eq!(
        texts,
        [&files.map(|file| format!("Ducks in {file}"))[..], &["Ducks inline".into(), "Ducks online".into()]].concat()
    );
}

#[test]
fn a_named_source_that_is_missing_or_unreadable_stops_the_run_before_any_request() {
    let model = MockModel::new([]);
    let outside = crewtest::Project::empty();
    let secret = outside.write("secret.txt", "Hidden").path().join("secret.txt");
    for (source, code, cause) in [
        ("handbok.pdf", 2, "did you mean `handbook.pdf`?"),
        ("*.docx", 2, "has no files"),
        (".env", 2, "never served"),
        (secret.to_str().unwrap(), 2, "within the project"),
        ("../secret.txt", 2, "within the project"),
        ("handbook.pdf", 1, "may be a scan"),
        (".", 1, "may be a scan"),
    ] {
        let project = desk(json!({ "knowledge_sources": [source] }), json!({}));
        project.write("knowledge/handbook.pdf", pdf(&[""])).write(".env", "A=b");
        assert_has(run(&project, &model, &[]).exits(code).stderr, &[cause]);
        Ran::of(&mut crew(&project, &["check"])).exits(if code == 2 { 2 } else { 0 });
    }
    assert_eq!(model.requests().len(), 0);
}

#[cfg(unix)]
#[test]
fn a_link_leads_neither_out_of_the_folder_nor_to_its_keys() {
    let (project, outside) = (desk(json!({ "knowledge_sources": ["docs"] }), json!({})), crewtest::Project::empty());
    project.write("docs/a.txt", "Ducks").write("b.txt", "More ducks").write(".env", "NOTE=ducks");
    outside.write("c.txt", "Hidden ducks");
    for (link, target) in
        [("b.txt", "../b.txt".into()), ("env.txt", "../.env".into()), ("c.txt", outside.path().join("c.txt"))]
    {
        std::os::unix::fs::symlink::<std::path::PathBuf, _>(target, project.path().join("docs").join(link)).unwrap();
    }

    assert_eq!(each(&search(&project, "ducks"), "text"), json!(["Ducks", "More ducks"]));
}

#[test]
fn an_agent_has_its_own_sources_and_the_crews_but_not_anothers() {
    let own = |file: &str| agent("Reader", json!({ "knowledge_sources": [file] }));
    let agents = json!({ "clerk": own("clerk.txt"), "judge": own("judge.txt") });
    let project = desk(json!({ "knowledge_sources": ["all.txt"], "agents": agents }), json!({}));
    for name in ["all", "clerk", "judge"] {
        project.write(&format!("{name}.txt"), "Ducks");
    }
    let sources = |flags: &[&str]| -> Value {
        each(
            &command(&project, &[&["knowledge", "search", "ducks"], flags].concat()).exits(0).json()["results"],
            "source",
        )
    };

    assert_eq!(counts(&project, &[]), [3, 0, 0, 0]);
    assert_eq!([sources(&[]), sources(&["--agent", "judge"])], [json!(["all.txt"]), json!(["all.txt", "judge.txt"])]);
    assert_has(
        command(&project, &["knowledge", "search", "x", "--agent", "judg"]).exits(2).stderr,
        &["did you mean `judge`?"],
    );
}

#[test]
fn the_limits_and_the_size_of_a_chunk_hold() {
    let lengths = |source: Value, config: Value| -> Vec<usize> {
        let project = desk(json!({ "knowledge_sources": [source], "knowledge_config": config }), json!({}));
        let found = search(project.write("knowledge/a.md", filler()), "note");
        found.as_array().unwrap().iter().map(|passage| passage["text"].as_str().unwrap().len()).collect()
    };

    assert_eq!(lengths(json!("a.md"), json!({})), [144; 5]);
    assert_eq!(lengths(json!("a.md"), json!({ "results_limit": "2" })), [144; 2]);
    assert_eq!(lengths(json!("a.md"), json!({ "max_chars": 300 })), [144; 2]);
    assert!(
        lengths(json!({ "file_paths": "a.md", "chunk_size": 70, "chunk_overlap": 10 }), json!({}))
            .iter()
            .all(|it| *it <= 70)
    );
}
