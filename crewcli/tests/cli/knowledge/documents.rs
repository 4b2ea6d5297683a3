//! Each kind of document, through knowledge and through `read_file`.

use crewtest::documents::{docx, office, pdf, relations, xlsx};
use crewtest::{Project, assert_has, assert_lacks};
use serde_json::json;

use super::{command, knowing, search};
use crate::{each, results_of, solo};

fn paragraph(text: &str) -> String {
    format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")
}

fn text_of(name: &str, content: &[u8], query: &str) -> String {
    search(&knowing(&[(name, content)]), query)[0]["text"].as_str().unwrap().to_owned()
}

#[test]
fn a_pdf_names_its_page() {
    let found = search(
        &knowing(&[("handbook.pdf", &pdf(&["Welcome.", "You get 28 days of paid vacation."]))]),
        "vacation days",
    );

    assert_eq!(
        (&found[0]["source"], &found[0]["page"], found.as_array().unwrap().len()),
        (&json!("handbook.pdf"), &json!(2), 1)
    );
}

#[test]
fn a_word_file_has_its_headings_its_tables_and_each_text_box_once() {
    let row = |cells: [&str; 3]| {
        format!("<w:tr>{}</w:tr>", cells.map(|it| format!("<w:tc>{}</w:tc>", paragraph(it))).concat())
    };
    let split = "<w:p><w:r><w:t>Call the nu</w:t></w:r><w:r><w:t>rse &amp; wait</w:t></w:r></w:p>";
    let body = [
        r#"<w:p><w:pPr><w:pStyle w:val="Titre1"/></w:pPr><w:r><w:t>Lunch</w:t></w:r></w:p>"#.to_owned(),
        format!("<w:tbl>{}{}</w:tbl>", row(["Day", "Dish", "Price"]), row(["Monday", "", "4"])),
        format!("<w:p><mc:Choice>{split}</mc:Choice><mc:Fallback>{split}</mc:Fallback></w:p>"),
    ];

    let found = search(&knowing(&[("menu.docx", &docx(&body.concat()))]), "nurse");

    assert_eq!(found[0]["heading"], "Lunch");
    assert_eq!(found[0]["text"], "Day | Dish | Price\n\nDay: Monday | Price: 4\n\nCall the nurse & wait");
}

#[test]
fn slides_are_numbered_as_they_are_shown_and_have_their_own_notes() {
    let slide = |text: &str| format!("<p:sld><p:sp><a:p><a:t>{text}</a:t></a:p></p:sp></p:sld>");
    let deck = office(&[
        (
            "ppt/presentation.xml",
            r#"<p:presentation><p:sldId id="7" r:id="b"/><p:sldId id="8" r:id="a"/></p:presentation>"#,
        ),
        (
            "ppt/_rels/presentation.xml.rels",
            &relations(&[["a", "slide", "slides/1.xml"], ["b", "slide", "/ppt/slides/2.xml"]]),
        ),
        ("ppt/slides/1.xml", &slide("Budget")),
        ("ppt/slides/2.xml", &slide("Agenda")),
        ("ppt/slides/_rels/1.xml.rels", &relations(&[["n", "notesSlide", "../notes/9.xml"]])),
        ("ppt/notes/9.xml", &slide("Mention the roof")),
    ]);

    let found = search(&knowing(&[("deck.pptx", &deck)]), "roof");

    assert_eq!((&found[0]["page"], &found[0]["text"]), (&json!(2), &json!("Budget\n\nMention the roof")));
}

#[test]
fn a_sheet_has_its_headers_in_each_row_and_takes_no_memory_for_empty_cells() {
    let text = |place: &str, text: &str| format!(r#"<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let rows = [
        text("B2", "Ducks by year"),
        text("B4", "Year") + &text("C4", "Count"),
        r#"<c r="B5"><v>2022</v></c><c r="C5"><v>0.30000000000000004</v></c>"#.to_owned(),
        text("XFD1048576", "The end"),
    ];

    let read = text_of("ducks.xlsx", &xlsx(&rows.map(|cells| format!("<row>{cells}</row>")).concat()), "ducks");

    assert_eq!(read, "Ducks by year\n\nYear | Count\n\nYear: 2022 | Count: 0.3\n\nThe end");
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let clean = "Café,Prix\nCrème brûlée,\"3,5\"\n";
    let utf_16: Vec<u8> =
        "\u{FEFF}Café\tPrix\r\nCrème brûlée\t3,5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = b"Caf\xE9;Prix\r\nCr\xE8me br\xFBl\xE9e;3,5\r\n";

    for saved in [clean.as_bytes(), format!("\u{FEFF}{clean}").as_bytes(), &utf_16, windows] {
        assert_eq!(text_of("menu.csv", saved, "creme"), "Café | Prix\n\nCafé: Crème brûlée | Prix: 3,5");
    }
}

#[test]
fn a_page_loses_its_scripts_and_json_its_escapes() {
    let page = b"<script>var tides;</script><h2>Tides</h2><p>High water is <a href='/x'>at noon</a>.</p>";
    let json = br#"[{"port": {"name": "Malm\u00f6"}, "depth": 9}, {"port": {"name": "Hull"}}]"#;

    assert_eq!(text_of("a.html", page, "tides"), "High water is at noon.");
    assert_eq!(text_of("a.json", json, "malmö"), "port.name: Malmö\ndepth: 9\n\nport.name: Hull");
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_the_rest_are_indexed() {
    let whole = docx(&paragraph("Lost"));
    let nested = docx(&"<w:tbl><w:tr><w:tc>".repeat(100_000));
    let bomb = office(&[("word/document.xml", &" ".repeat(257 << 20))]);
    let files: [(&str, &[u8], &str); 7] = [
        ("bomb.docx", &bomb, "256 MiB"),
        ("cut.docx", &whole[..whole.len() / 2], "damaged"),
        ("locked.xlsx", b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "password"),
        ("nested.docx", &nested, "64 levels"),
        ("photo.jpg", b"\xFF\xD8\xFF\0\0", "binary"),
        ("scan.pdf", &pdf(&[""]), "may be a scan"),
        ("text.pdf", b"Not a PDF", "damaged"),
    ];
    let project = knowing(&files.map(|(name, content, _)| (name, content)));
    project.write("knowledge/good.txt", "Still here").write("knowledge/.DS_Store", "\0");

    for added in [1, 0] {
        let ran = command(&project, &["knowledge", "index"]).exits(0);
        let changes = ran.json();
        assert_eq!(
            (&changes["added"], each(&changes["skipped"], "source")),
            (&json!(added), json!(files.map(|it| it.0)))
        );
        files.iter().zip(0..).for_each(|((.., cause), at)| assert_has(&changes["skipped"][at]["reason"], &[cause]));
        assert_lacks(ran.stderr, "panicked");
    }
    assert_eq!(search(&project, "here still")[0]["source"], "good.txt");
}

#[test]
fn read_file_gives_a_documents_text_or_says_why_not() {
    let project = Project::empty();
    solo(&project, json!({ "tools": ["files"] }));
    project
        .write("a.pdf", pdf(&["One", "Two"]))
        .write("b.docx", docx(&paragraph("Three")))
        .write("scan.pdf", pdf(&[""]));
    project.write("c.csv", b"Ann\xE9e;Caf\xE9 cr\xE8me\r\n");

    let (results, _) = results_of(
        &project,
        &["a.pdf", "b.docx", "c.csv", "scan.pdf"].map(|path| ("read_file", json!({ "path": path }))),
    );

    assert_eq!(results[..3], ["[Page 1]\nOne\n\n[Page 2]\nTwo", "Three", "Année;Café crème\n"]);
    assert_has(&results[3], &["Error", "may be a scan"]);
}
