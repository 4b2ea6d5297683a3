//! Small PDF and Office files, made on the spot.

use std::io::{Cursor, Write};

use lopdf::{Document, Object, Stream, dictionary};

/// One page for each of `pages`, whose instructions may draw the form `/X`.
pub fn pdf_of(pages: &[Vec<u8>], form: &str) -> Vec<u8> {
    let mut document = Document::with_version("1.5");
    let tree = document.new_object_id();
    let form = document.add_object(Stream::new(dictionary! { "Subtype" => "Form" }, form.into()));
    let font = dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" };
    let resources = dictionary! { "Font" => dictionary! { "F" => font }, "XObject" => dictionary! { "X" => form } };
    let mut kids = Vec::<Object>::new();
    for content in pages {
        let content = document.add_object(Stream::new(dictionary! {}, content.clone()));
        kids.push(
            document.add_object(dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => content }).into(),
        );
    }
    let size: Vec<Object> = [0, 0, 600, 800].map(Object::from).into();
    let pages = dictionary! { "Type" => "Pages", "Count" => kids.len() as i64, "Kids" => kids, "Resources" => resources, "MediaBox" => size };
    document.objects.insert(tree, pages.into());
    let catalog = document.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    document.trailer.set("Root", catalog);
    document.compress();
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

/// One line of text on each page.
pub fn pdf(pages: &[&str]) -> Vec<u8> {
    pdf_of(&Vec::from_iter(pages.iter().map(|text| format!("BT /F 12 Tf 50 700 Td ({text}) Tj ET").into_bytes())), "")
}

/// Each is an id, the last word of a type, and a target.
pub fn relations(all: &[[&str; 3]]) -> String {
    let types = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let one = |[id, kind, target]: &[&str; 3]| {
        format!(r#"<Relationship Id="{id}" Type="{types}/{kind}" Target="{target}"/>"#)
    };
    format!("<Relationships>{}</Relationships>", all.iter().map(one).collect::<String>())
}

/// An Office file whose main part is the first.
pub fn office(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let main = relations(&[["main", "officeDocument", parts[0].0]]);
    for (name, text) in [("_rels/.rels", main.as_str())].iter().chain(parts) {
        archive.start_file(*name, zip::write::SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn docx(body: &str) -> Vec<u8> {
    let styles = r#"<w:styles><w:style w:styleId="Titre1"><w:name w:val="heading 1"/></w:style></w:styles>"#;
    office(&[
        ("word/document.xml", &format!("<w:document><w:body>{body}</w:body></w:document>")),
        ("word/_rels/document.xml.rels", &relations(&[["s", "styles", "styles.xml"]])),
        ("word/styles.xml", styles),
    ])
}

/// `rows` are those of its one sheet, which is called Stock.
pub fn xlsx(rows: &str) -> Vec<u8> {
    let space = r#"xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships""#;
    office(&[
        (
            "xl/workbook.xml",
            &format!(r#"<workbook {space}><sheets><sheet name="Stock" sheetId="1" r:id="s"/></sheets></workbook>"#),
        ),
        ("xl/_rels/workbook.xml.rels", &relations(&[["s", "worksheet", "worksheets/sheet1.xml"]])),
        ("xl/worksheets/sheet1.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ])
}
