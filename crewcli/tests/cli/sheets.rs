//! `--each` on spreadsheets, and `--out`.

use crewtest::documents::xlsx;
use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks, desk};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::batches::results;
use crate::{agent, asked, crew, declare, each, kill_when, obliging, resume, run, task, with};

fn project(description: &str, of_task: Value, settings: Value) -> Project {
    let project = Project::empty();
    let crew = json!({ "agents": { "a": agent("A", json!({})) }, "tasks": { "t": task(description, of_task) } });
    declare(&project, with(crew, settings));
    project
}

fn tickets() -> Project {
    project("{ticket_id}: {message}", json!({}), json!({}))
}

fn inputs_of(project: &Project, name: &str, content: impl AsRef<[u8]>) -> Value {
    project.write(name, content);
    each(&results(&run(project, &obliging(|_, _| None), &["--each", name, "--no-journal"]).exits(0)), "inputs")
}

fn text_cells(cells: &[&str]) -> String {
    let cell = |text: &&str| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
    format!("<row>{}</row>", cells.iter().map(cell).collect::<String>())
}

#[test]
fn a_sheet_as_people_save_it_gives_the_runs_of_a_clean_one() {
    let expected = json!([
        { "ticket_id": "007", "message": "Größe, bitte;\nin \"groß\"" },
        { "ticket_id": "8", "message": "café" },
    ]);
    let clean = "ticket_id,message\n007,\"Größe, bitte;\nin \"\"groß\"\"\"\n8,café\n";
    let with_delimiter = |it: &str| {
        clean.replace("d,m", &format!("d{it}m")).replace("7,", &format!("7{it}")).replace("8,", &format!("8{it}"))
    };
    let utf16: Vec<u8> =
        format!("\u{FEFF}{}", with_delimiter("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin: Vec<u8> = with_delimiter(";").chars().map(|character| character as u8).collect();
    let rows = [&["Tickets"][..], &[" Ticket ID ", "MESSAGE"], &["007", "Größe, bitte;\nin \"groß\""]]
        .map(text_cells)
        .concat();
    let workbook =
        xlsx(&format!(r#"{rows}<row></row><row><c><v>8.0</v></c><c t="inlineStr"><is><t>café</t></is></c></row>"#));
    let files: [(&str, Vec<u8>); 14] = [
        ("clean.csv", clean.into()),
        ("semicolons.csv", with_delimiter(";").into()),
        ("tabs.tsv", with_delimiter("\t").into()),
        ("tabs.csv", with_delimiter("\t").into()),
        ("windows.CSV", format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).into()),
        ("blank rows.csv", format!("\n{}\n , \n\n", clean.replace("\n8", "\n,\n\n8")).into()),
        ("title.csv", format!("Tickets, March;\n;\n{}", with_delimiter(";")).into()),
        ("hint.csv", format!("sep=;\n{}", with_delimiter(";").trim_end()).into()),
        ("headers.csv", clean.replace("ticket_id,message", " Ticket ID ,MESSAGE,,").into()),
        ("unicode.txt", utf16),
        ("latin.csv", latin),
        ("book.xlsx", workbook),
        ("array.json", format!("\u{FEFF}{expected:#}").replace("ticket_id", "Ticket ID").into()),
        ("lines.json", format!("{}\n{}", expected[0], expected[1]).into()),
    ];
    for (name, content) in files {
        assert_eq!(inputs_of(&tickets(), name, content), expected, "{name}");
    }
}

#[test]
fn one_column_keeps_its_commas_and_a_blank_cell_leaves_a_default() {
    let alone = project("{message}", json!({}), json!({}));
    assert_eq!(
        each(&inputs_of(&alone, "in.csv", "Message\nHi, you\na;b\n\"c\nd\"\n"), "message"),
        json!(["Hi, you", "a;b", "c\nd"])
    );

    let defaulted = project("{Ticket ID} {tone} {note}", json!({}), json!({ "inputs": { "tone": "kind" } }));
    defaulted.write("in.csv", "ticket id,tone,note\n1,,\n2,curt,x\n");
    let ran = run(&defaulted, &obliging(|_, _| None), &["--each", "in.csv"]).exits(0);
    assert_eq!(each(&results(&ran), "raw"), json!(["did 1 kind", "did 2 curt x"]));
    defaulted.write("in.csv", "tiket id,note\n1,x\n");
    assert_has(run(&defaulted, &MockModel::new([]), &["--each", "in.csv"]).exits(2).stderr, &["the column `tiket id`"]);
}

#[test]
fn a_flow_reads_each_cell_as_its_fields_type_and_a_doubtful_number_stops_the_batch() {
    let (project, model) = (Project::empty(), MockModel::new([]));
    let state = json!({ "type": "dict", "default": { "total": 0.5, "count": 1, "paid": false, "note": "" } });
    let method = json!({ "start": true, "do": { "call": "expression", "expr": "1" } });
    project.write("flow.yaml", json!({ "name": "f", "state": state, "methods": { "it": method } }).to_string());
    let typed = json!([{ "total": 12.5, "count": 7, "paid": true, "note": "007" }]);

    for sheet in ["total;count;paid;note\n12,5;007;Yes;007\n", "total, count, paid, note\n12.5, 7, TRUE, 007\n"] {
        assert_eq!(inputs_of(&project, "in.csv", sheet), typed);
    }
    for (rows, part) in [
        ("1,200;1", "`total` in row 2 is no number"),
        ("1.200;1\n12,5;1", "may mark thousands"),
        ("1;n/a", "`count` in row 2"),
    ] {
        project.write("in.csv", format!("total;count\n{rows}\n"));
        assert_has(run(&project, &model, &["--each", "in.csv"]).exits(2).stderr, &[part]);
    }
}

#[test]
fn a_missing_model_is_said_once() {
    let project = tickets();
    project.write("in.csv", "ticket_id,message\n1,a\n2,b\n");
    let ran = Ran::of(&mut crew(&project, &["run", "--each", "in.csv"])).exits(2);
    assert_eq!((ran.stderr.matches("has no model").count(), ran.stdout.as_str()), (1, ""));
}

#[test]
fn a_fault_of_the_file_is_one_message_before_any_model_is_asked() {
    let many = "1,fine\n".repeat(100);
    let files: [(&str, Vec<u8>, &[&str]); 11] = [
        ("a.csv", format!("ticket_id,mesage\n{many}").into(), &["no column is named `message`", "the column `mesage`"]),
        ("a.csv", format!("ticket_id,Body\n{many}").into(), &["no column is named `message`", "`Body`"]),
        ("a.csv", format!("ticket_id,message\n{many}2,Hi, you\n").into(), &["row 102 has 3 cells", "double quotes"]),
        ("a.csv", format!("ticket_id,message\n{many}2,\"Hi\n3,you\n").into(), &["row 102 opens a quotation mark"]),
        ("a.csv", "ticket_id,message,Message\n1,a,b\n".into(), &["`message` and `Message` have one name"]),
        ("a.csv", "ticket_id,message\n".into(), &["no row beneath the header"]),
        ("a.csv", Vec::new(), &["the file is empty"]),
        ("a.xlsx", b"PK\x03\x04 cut off".into(), &["a.xlsx", "damaged"]),
        ("a.xls", b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1".into(), &["old format", "CSV or XLSX"]),
        ("a.json", "[\n{\"message\": \"sesame\"},\n".into(), &["a.json:3", "not valid JSON"]),
        ("a.dat", format!("ticket_id,message\n{many}").into(), &["no JSON lines", ".csv"]),
    ];
    for (name, content, parts) in files {
        let (project, model) = (tickets(), MockModel::new([]));
        project.write(name, content);
        let ran = run(&project, &model, &["--each", name, "--out", "out.csv"]).exits(2);
        assert_has(&ran.stderr, parts);
        assert_lacks(&ran.stderr, "sesame");
        assert_eq!((ran.stderr.matches("error:").count(), ran.stdout.as_str(), model.requests().len()), (1, "", 0));
    }
}

#[test]
fn out_keeps_each_rows_cells_beside_its_typed_answer_and_computes_nothing() {
    let schema = json!({ "type": "object", "properties": { "total": {}, "status": {}, "note": {}, "never": {} } });
    let project = project("{id}", json!({ "output_json": schema }), json!({}));
    project.write("in.csv", "ID;Résumé;error\n007;=1+1;-12.50\nbad;@x;+49\n");
    let model = obliging(|task, _| match task {
        "bad" => Some(Reply::refusal(400, "no")),
        _ => Some(Reply::say(r#"{"total": -3, "status": ["a"], "note": "-é\nx"}"#)),
    });

    for name in ["out.csv", "out.jsonl", "made/out.xlsx"] {
        assert_eq!(run(&project, &model, &["--each", "in.csv", "--out", name]).exits(1).stdout, "");
    }

    let header = "\u{FEFF}ID,Résumé,input_error,status,error,total,answer_status,note,never\r\n";
    let rows = "007,'=1+1,-12.50,completed,,-3,\"[\"\"a\"\"]\",\"'-é\nx\",\r\nbad,'@x,'+49,failed,";
    assert!(project.read("out.csv").starts_with(&format!("{header}{rows}")), "{}", project.read("out.csv"));
    let first: Value = serde_json::from_str(project.read("out.jsonl").lines().next().unwrap()).unwrap();
    assert_eq!([&first["Résumé"], &first["total"], &first["error"]], [&json!("=1+1"), &json!(-3), &Value::Null]);
    let read = inputs_of(
        &self::project("{ID}", json!({}), json!({})),
        "in.xlsx",
        std::fs::read(project.path().join("made/out.xlsx")).unwrap(),
    );
    assert_eq!(
        [&read[0]["ID"], &read[0]["Résumé"], &read[0]["note"], &read[1]["status"]],
        ["007", "=1+1", "-é\nx", "failed"]
    );
}

#[test]
fn out_is_refused_before_any_run_if_it_cannot_be_written() {
    let (project, model) = (tickets(), MockModel::new([]));
    project.write("in.csv", "ticket_id,message\n1,a\n");
    for (name, part) in [("out.pdf", ".xlsx"), ("./in.csv", "would replace"), ("in.csv/out.csv", "cannot write")] {
        assert_has(run(&project, &model, &["--each", "in.csv", "--out", name]).exits(2).stderr, &[part]);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn out_is_whole_after_a_kill_and_a_pause_and_holds_no_secret() {
    let project = desk::project();
    project.write("crew.yaml", with(desk::crew(&project), json!({ "secrets": ["PIN"] })).to_string());
    project.write(".env", "PIN=sesame-4711\n").write("in.csv", "message,note\nhello,sesame-4711\nhang,\nrefund A,\n");
    let stuck = desk::model();
    let arguments = ["run", "--each", "in.csv", "--out", "out.csv", "--concurrency", "1"];
    kill_when(&project, &stuck, &arguments, || stuck.requests().len() == 2);
    let model =
        MockModel::answering(|request| if asked(request) == "hang" { Reply::say("Up") } else { desk::reply(request) });

    resume(&project, &model, &[]).exits(3);
    assert_has(project.read("out.csv"), &["refund A,,paused,"]);
    let ran = resume(&project, &model, &["--approve", "--json"]).exits(0);

    let sheet = project.read("out.csv");
    assert_has(&sheet, &["completed,,re: hello\r\nhang,,completed,,Up\r\nrefund A,,completed,,"]);
    assert_lacks(format!("{sheet}{}", ran.stdout), "sesame");
    Ran::of(&mut crew(&project, &["resume", "--out", "again.csv"])).exits(0);
    assert_eq!((project.read("again.csv"), model.requests().len()), (sheet, 3));
}

#[test]
fn any_cells_come_back_as_they_were_written() {
    let mut random = StdRng::seed_from_u64(20);
    let pieces = ["a", "é", "語", " ", ",", ";", "\t", "|", "\"", "\n", "007", "'", "message"];
    for delimiter in *b",;\t" {
        let mut cell = || {
            format!(
                "x{}",
                String::from_iter((0..random.random_range(0..8)).map(|_| *pieces.choose(&mut random).unwrap()))
            )
        };
        let rows: Vec<_> = (0..40).map(|_| [cell(), cell()]).collect();
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["ticket_id", "message"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let project = tickets();
        project.write("in.csv", writer.into_inner().unwrap());
        let expected: Value = rows.iter().map(|[id, message]| json!({ "ticket_id": id, "message": message })).collect();

        for name in ["out.csv", "out.tsv", "out.xlsx"] {
            run(
                &project,
                &MockModel::answering(|_| Reply::say("Done")),
                &["--each", "in.csv", "--out", name, "--no-journal"],
            )
            .exits(0);
            let read = inputs_of(&tickets(), name, std::fs::read(project.path().join(name)).unwrap());
            assert_eq!(
                [each(&read, "ticket_id"), each(&read, "message")],
                [each(&expected, "ticket_id"), each(&expected, "message")],
                "{name}"
            );
        }
    }
}
