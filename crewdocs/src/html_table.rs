//! A table as Markdown. The converter's own pads each cell to the widest of its column, which multiplies a page's size.

use htmd::Element;
use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;

pub(crate) fn convert(handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
    // A table without headers, or within another, is a page's layout and no data.
    let is_within_a_cell =
        std::iter::successors(table.node.parent(), Node::parent).any(|outer| is_one_of(&outer, &["td", "th"]));
    if is_within_a_cell || !has_headers(table.node) {
        return handlers.fallback(table);
    }
    let text_of = |node: &Node<'_>| handlers.walk_children_content(node, Context::BLOCK).trim().to_owned();
    let mut markdown = String::from("\n\n");
    let mut rows = Vec::new();
    for child in table.node.children().iter() {
        match child.tag_name() {
            Some("caption") => markdown += &format!("{}\n\n", text_of(&child)),
            Some("thead" | "tbody" | "tfoot") => {
                for row in child.children().iter().filter(|row| is_one_of(row, &["tr"])) {
                    let cells = row.children();
                    let cells = cells.iter().filter(|cell| is_one_of(cell, &["td", "th"]));
                    rows.push(
                        cells.map(|cell| text_of(&cell).replace('\n', " ").replace('|', "\\|")).collect::<Vec<_>>(),
                    );
                }
            }
            _ => {}
        }
    }
    rows.retain(|cells| !cells.is_empty());
    let columns = rows.iter().map(Vec::len).max().unwrap_or_default();
    if let Some(header) = rows.first_mut() {
        header.resize(columns, String::new());
        rows.insert(1, vec!["---".to_owned(); columns]);
    }
    markdown.extend(rows.iter().map(|cells| format!("| {} |\n", cells.join(" | "))));
    Some((markdown + "\n").into())
}

fn has_headers(node: &Node<'_>) -> bool {
    node.children().iter().any(|child| is_one_of(&child, &["th", "thead"]) || has_headers(&child))
}

fn is_one_of(node: &Node<'_>, tags: &[&str]) -> bool {
    node.tag_name().is_some_and(|tag| tags.contains(&tag))
}
