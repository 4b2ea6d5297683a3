//! Holding an answer's URLs, files, numbered marks and quotations against the ledger.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use lazy_regex::{regex, regex_replace_all};
use serde_json::Value;

use super::quotations::{self, Quotation};
use super::{Entry, Ledger, SourceStatus, UrlKey, prose, urls};
use crate::prompts;
use crate::values::output::TaskOutput;

/// The URLs under each number or footnote of the list of references.
type References<'a> = BTreeMap<&'a str, Vec<&'a str>>;

impl Ledger {
    /// What is wrong with the citations of `answer`. It may quote `brief`, which is its own task, freely.
    pub fn objections(&self, answer: &TaskOutput, brief: &str) -> Vec<String> {
        let text = answer.json.as_ref().map_or_else(|| answer.raw.clone(), |json| as_prose("", json));
        let cited: IndexSet<_> = self.sources_in(&text).collect();
        if cited.is_empty() {
            return vec![self.example_of_a_file().map_or(prompts::CITES_NOTHING.to_owned(), prompts::cites_no_file)];
        }
        let mut objections: IndexSet<_> = cited.iter().filter_map(|url| self.objection_to(url)).collect();

        let text = regex_replace_all!(r"(?ms)^\s*```.*?^\s*```", &text, "");
        let paragraphs = paragraphs(&text);
        let brief = prose::words(brief);
        let references = self.references(&paragraphs);
        for paragraph in &paragraphs {
            let quotations = quotations::in_paragraph(paragraph);
            let nearby = self.cited_in(paragraph, &references);
            let is_dangling =
                |mark: &&str| !references.contains_key(mark) && (nearby.is_empty() || !references.is_empty());
            objections
                .extend(marks(&outside(paragraph, &quotations)).filter(is_dangling).map(prompts::mark_without_url));
            for quotation in quotations.iter().filter(|quotation| !quotation.is_in(&brief)) {
                let beside =
                    regex!(r"^[\s\pP]{0,4}?(?:\s?(?:\[[^\[\]]*\](?:\(\S*\))?|【[^【】]*】|[(（<]?https?://\S+))+");
                let beside = beside
                    .find(&paragraph[quotation.place.end..])
                    .map(|marks| self.cited_in(marks.as_str(), &references));
                let own = beside.iter().chain([&nearby]).find(|urls| !urls.is_empty()).unwrap_or(&cited);
                let mut texts = own.iter().flat_map(|url| self.entries_for(url)).flat_map(|entry| &entry.texts);
                if !texts.any(|text| quotation.is_in(text)) {
                    objections.insert(prompts::not_in_source(
                        quotation.text,
                        &own.iter().take(3).copied().collect::<Vec<_>>(),
                    ));
                }
            }
        }
        objections.into_iter().collect()
    }

    fn objection_to(&self, url: &str) -> Option<String> {
        let record = self.entries_for(url).first().map(|entry| &entry.record);
        let key = UrlKey::of(url);
        // `www.example.org` alone is the name of a publisher.
        let is_beside =
            |(read, entry): (&UrlKey, &Entry)| entry.record.read && key.as_ref().is_some_and(|key| key.is_beside(read));
        if !url.contains('/') && self.entries.iter().any(is_beside) {
            return None;
        }
        record.is_none_or(|record| record.status != SourceStatus::Read).then(|| prompts::not_read(url, record))
    }

    /// A file that is cited without a page has an entry for each.
    fn entries_for(&self, url: &str) -> Vec<&Entry> {
        let page =
            [Some(url), urls::before_run_on(url)].into_iter().flatten().find_map(|url| self.find(&UrlKey::of(url)?));
        page.into_iter().chain(self.file_entries(url)).collect()
    }

    /// The URLs and the files that `text` names, in order.
    fn sources_in<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut places = [urls::find(text), self.find_files(text)].concat();
        places.sort_by_key(|place| (place.start, usize::MAX - place.end));
        // A file's name may stand within a URL, or within its own path.
        places.dedup_by(|next, kept| next.start < kept.end);
        places.into_iter().map(|place| &text[place])
    }

    fn cited_in<'a>(&self, text: &'a str, references: &References<'a>) -> IndexSet<&'a str> {
        self.sources_in(text).chain(marks(text).filter_map(|mark| references.get(mark)).flatten().copied()).collect()
    }

    /// A reference begins a paragraph or a table's row. Its URL may also be in a bullet right below it.
    fn references<'a>(&self, paragraphs: &'a [String]) -> References<'a> {
        let label = regex!(
            r"^(?:[-*+|\s]|\w+[:：]|\*\*)*(?:[\[【［]\^([^\]\s]+)\]|[\[【［]([0-9]+)[\]】］]|([0-9]+)(?:[.)、]|\s*\|))"
        );
        let mut references = References::new();
        let mut open = None;
        for paragraph in paragraphs {
            let own = label.captures(paragraph).and_then(|label| label.iter().skip(1).flatten().next());
            open = own
                .map(|own| own.as_str())
                .or(open.filter(|open| paragraph.starts_with(['-', '*']) && !references.contains_key(open)));
            for (label, url) in
                open.into_iter().flat_map(|label| self.sources_in(paragraph).map(move |url| (label, url)))
            {
                references.entry(label).or_default().push(url);
            }
        }
        references
    }
}

/// A typed answer's texts, with each flat object on one line, so that its `quote` stands beside its URL.
fn as_prose(name: &str, json: &Value) -> String {
    match json {
        Value::String(text) if ["quote", "quotes", "quotation"].contains(&name) => {
            format!("「{}」", text.replace('\n', " "))
        }
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(|item| as_prose(name, item) + "\n\n").collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| as_prose(name, field) + " ").collect(),
        _ => String::new(),
    }
}

/// Wrapped lines are joined. A list item, a heading, a table row or a reference begins a paragraph.
fn paragraphs(text: &str) -> Vec<String> {
    let mut paragraphs = vec![String::new()];
    for line in text.lines().map(str::trim) {
        let begins = regex!(r"^(?:$|[-*+]\s|[#|]|[0-9]+[.)、]|[\[【［](?:\^[^\]\s]+|[0-9]+)[\]】］])").is_match(line);
        match paragraphs.last_mut().filter(|last| !begins && last.starts_with('>') == line.starts_with('>')) {
            Some(last) => last.extend([if last.is_empty() { "" } else { "\n" }, line]),
            None => paragraphs.push(line.to_owned()),
        }
    }
    paragraphs
}

/// The labels in marks such as `[2]`, `[^smith]`, `【2】` and `[1, 3]`. A link whose text is a number is no mark.
fn marks(text: &str) -> impl Iterator<Item = &str> {
    let mark = regex!(r"`[^`]*`|\[\^([^\[\]\s]+)\]|[\[【［]([0-9]{1,3}(?:\s?[,，–-]\s?[0-9]{1,3})*)[\]】］](\()?");
    mark.captures_iter(text).filter(|found| found.get(3).is_none()).flat_map(|found| {
        let numbers = found.get(2).into_iter().flat_map(|list| list.as_str().split(|c: char| !c.is_ascii_digit()));
        found.get(1).map(|name| name.as_str()).into_iter().chain(numbers.filter(|number| !number.is_empty()))
    })
}

/// `paragraph` without its quotations, whose marks are their source's.
fn outside(paragraph: &str, quotations: &[Quotation<'_>]) -> String {
    let starts = [0].into_iter().chain(quotations.iter().map(|quotation| quotation.place.end));
    let ends = quotations.iter().map(|quotation| quotation.place.start).chain([paragraph.len()]);
    starts.zip(ends).map(|(start, end)| &paragraph[start..end]).collect()
}
