//! What counts as read, and what an answer may cite and quote.

use crewcore::run::ledger::{Ledger, UrlKey, passages, sightings};
use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewkit::{SourceStatus, TaskOutput, ToolCall, ToolResult};
use crewtest::assert_has;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const MOON: &str = "# The Moon\n\nThe **Moon** pulls [the sea](https://a.example/sea) twice a day,[3] and it doesn't \
    rest. The range is 1.5 metres. 月球的引力使海水涨落。";
const SUN: &str = "The Sun adds a smaller pull of its own to every tide.";

fn ledger() -> Ledger {
    let mut ledger = Ledger::new(true);
    for (url, text) in [
        ("https://a.example/moon", MOON),
        ("https://b.example/wiki/Sun_(star)?x=1", SUN),
        ("https://c.example/潮汐", SUN),
        ("https://d.example/old", &format!("Contents of https://d.example/new:\n{SUN}")),
    ] {
        let call = ToolCall::new("fetch", json!({ "url": url }));
        sightings("fetch", &call, &ToolResult::success(text)).iter().for_each(|sighting| drop(ledger.note(sighting)));
    }
    ledger
}

fn objections(answer: &str) -> String {
    let mut output = TaskOutput::default();
    (output.raw, output.json) = (answer.to_owned(), crewkit::serde_json::from_str(answer).ok());
    ledger().objections(&output, "Why does the sea rise?").join("; ")
}

#[test]
fn a_url_is_recognised_however_people_write_it() {
    for answer in [
        "See https://a.example/moon.",
        "See <HTTP://www.A.example:80/moon/#top>!",
        "**[Moon](https://a.example/moon?utm_source=x \"A title of four words\")**",
        "[https://a.example/moon](https://a.example/moon)",
        "|https://a.example/moon|`https://a.example/moon`|_https://a.example/moon_",
        "(see [it](https://b.example/wiki/Sun_(star)?x=1))",
        "https://b.example/wiki/Sun_%28star%29?x=1, and https://a.example/moon[1]",
        "来源（https://a.example/moon）。见https://a.example/moon，又见【https://c.example/%E6%BD%AE%E6%B1%90】",
        "详见https://a.example/moon了解更多",
        "https://d.example/old or https://d.example/new",
    ] {
        assert_eq!(objections(answer), "", "{answer}");
    }
    for url in [
        "https://a.example/",
        "https://a.example/Moon",
        "https://a.example/moon2",
        "https://a.example/moon/伪造",
        "https://a.example/sea",
        "https://a.example.org/moon",
        "https://a.example:8443/moon",
        "https://b.example/wiki/Sun_(star)?x=2",
        "www.invented.example",
        "invented.com/page",
    ] {
        assert_eq!(
            objections(&format!("https://a.example/moon {url}.")),
            format!("{url} was not read (no tool returned it)")
        );
    }
}

#[test]
fn a_quotation_must_be_in_the_source_that_is_cited_beside_it() {
    let references = "\n\n## References\n[1] \"The Moon\" https://a.example/moon\n2. Sun\n   https://d.example/new";
    for (claim, objection) in [
        ("\"the moon pulls the sea twice a day, and it doesn’t rest\" [1].", ""),
        ("“The Moon pulls … twice a day”[1], and «a smaller pull of its own» [2].", ""),
        ("\"[It] pulls the sea\ntwice a day\" [1, 2].", ""),
        ("「引力使海水涨落」【1】", ""),
        ("> The Sun adds a smaller pull\n> — A. Writer [2]", ""),
        ("A \"spring tide\" on a 12\" rule, `\"not a real quotation\"`, the sailors' and pilots' way [1].", ""),
        ("You asked \"why does the sea rise?\" [1]", ""),
        ("\"The range is 15 metres\" [1].", "are not in https://a.example/moon"),
        ("\"twice a day … The Moon pulls\" [1].", "are not in"),
        ("\"a smaller pull of its own\" [1], unlike the Moon [2].", "are not in https://a.example/moon"),
        ("One source [2] says that \"the Moon pulls the sea\".", "are not in https://d.example/new"),
        ("It says 'the sea pulls the Moon' too.", "are not in"),
        ("“太阳的引力使海水涨落”[1]", "are not in"),
        ("> The Sun has no pull at all [2]", "are not in"),
        ("So it is [3].", "[3] has no URL"),
        ("So it is［5］.", "[5] has no URL"),
        ("So it is[^smith].\n\n[^smith]: Smith 2020", "[smith] has no URL"),
        (
            "\"adds a smaller pull\" [7], [8]\n\n| 7 | https://d.example/new |\n\n8. **Sun**\n   - URL: https://d.example/new",
            "",
        ),
        ("So it is [4].\n\nSources: [4] https://a.example/moon,https://d.example/new (www.a.example)", ""),
        ("> The Moon pulls the sea\n> Source: Tides [1]", ""),
        ("> The Moon pulls the sea (NOAA, 2020) [1].", ""),
        ("> 月球的引力使海水涨落。——《潮汐》[1]", ""),
        ("> **Note:** this is the writer's own remark [1].", ""),
        ("> Only the Sun \"pulls the sea twice a day\" at all. [1]", "are not in"),
        ("> The Moon pulls the sea [1]. Giants dug it out. [1]", "are not in"),
        ("> The Moon pulls the sea — but giants do the work [1]", "are not in"),
        ("- > Giants dug the sea out [1]", "are not in"),
        ("It says \"giants dug the sea\n\nThe Moon pulls the sea\" [1]", "\"giants dug the sea\" are not in"),
        ("It says \"the Moon pulls the sea\n\nand giants dug it out\" [1]", "\"and giants dug it out\" are not in"),
        ("It says “giants dug the sea\" [1]", "are not in"),
        ("It says *'90 giants dug the sea'* [1]", "are not in"),
        ("2020＂太阳的引力使海水涨落＂[1]", "are not in"),
    ] {
        let found = objections(&format!("{claim}{references}"));
        assert!(found.contains(objection) && found.is_empty() == objection.is_empty(), "{claim}: {found}");
    }
    let typed = |quote| objections(&json!([{ "quote": quote, "url": "https://a.example/moon" }]).to_string());
    assert_eq!((typed("pulls the sea").is_empty(), typed("pushes the sea").is_empty()), (true, false));
}

#[test]
fn a_source_is_read_only_if_a_result_holds_its_text() {
    use SourceStatus::{Failed, Listed, Read};
    let (a, b, long) = ("https://a.example/1", "https://b.example/2", SUN.repeat(12));
    let article = format!("Why sites ask: are you a robot? {}", SUN.repeat(20));
    let script = format!("<script>{long}</script>");
    for (tool, arguments, text, expected) in [
        ("scrape", json!({ "url": a }), SUN.to_owned(), vec![Read]),
        ("scrape", json!({ "url": a }), article, vec![Read]),
        ("scrape", json!({ "url": a }), format!("{SUN}\nURL: {b}\nText: {long}"), vec![Read]),
        ("scrape", json!({ "url": a }), format!("<title>{SUN}</title>{script}<p>Loading…"), vec![Failed]),
        ("scrape", json!({ "url": a }), "请完成安全验证后继续访问，拖动滑块完成拼图".into(), vec![Failed]),
        ("scrape", json!({ "url": a }), "Error: the upstream proxy did not answer in good time".into(), vec![Failed]),
        (
            "scrape",
            json!({ "url": a }),
            "Crawling error (402): there are no more credits on this account".into(),
            vec![Failed],
        ),
        (
            "scrape",
            json!({ "url": a }),
            json!({ "failed_results": [{ "url": a, "error": "It timed out today" }] }).to_string(),
            vec![Failed],
        ),
        (
            "scrape",
            json!({ "url": a }),
            "Home About Blog Contact Loading... All rights are reserved".into(),
            vec![Failed],
        ),
        (
            "browser_goto",
            json!({ "url": a }),
            format!("Navigated to {a} with success, in the session with the id 7"),
            vec![Failed],
        ),
        ("google_search", json!({ "url": a }), format!("1. [One]({a}) {long}"), vec![Listed]),
        (
            "find",
            json!({ "q": a }),
            json!([{ "link": a, "snippet": long }, { "url": b, "text": long }]).to_string(),
            vec![Listed, Read],
        ),
        ("find", json!({}), json!({ "results": [{ "url": a, "content": SUN }] }).to_string(), vec![Listed]),
        (
            "find",
            json!({}),
            format!("Title: A\nURL: {a}\nHighlights:\n{long}\n\nTitle: B\nURL: {b}\nContent: b\nRaw Content: {SUN}"),
            vec![Listed, Read],
        ),
        ("extract", json!({ "urls": [a, b] }), format!("# A\nURL: {a}\n\n{SUN}"), vec![Read, Failed]),
    ] {
        let found = sightings(tool, &ToolCall::new(tool, arguments), &ToolResult::success(&text));
        assert_eq!(found.iter().map(|sighting| sighting.record.status).collect::<Vec<_>>(), expected, "{text}");
    }
}

/// Reads a page.
#[tool]
fn read_page(url: &str) -> String {
    format!("{}{SUN} It is at {url}.", "Nothing to see here. ".repeat(100))
}

struct Scholars;

#[crew(description = "Reads.")]
impl Scholars {
    #[agent(role = "Scholar", goal = "Read", backstory = "", tools = [read_page])]
    fn scholar() {}

    #[task(description = "Read.", expected_output = "A line.", cite_sources, focus = ("{topic}", 500))]
    fn read() {}
}

#[test]
fn a_task_that_reads_for_itself_is_sent_back_until_it_has() {
    let answer = "It \"adds a smaller pull\": https://a.example/sun";
    let model =
        ScriptedModel::new().says(answer).calls("read_page", json!({ "url": "https://a.example/sun" })).says(answer);

    let output = Scholars.crew().unwrap().kickoff([("topic", "the Sun")]).llm(model.clone()).wait().unwrap();

    assert_eq!((output.raw.as_str(), output.sources[0].read), (answer, true));
    assert_has(model.transcript(), &["sun was not read", SUN]);
    assert!(crate::results(&model)[0].len() < 600);
}

const PIECES: &[&str] = &[
    "https://",
    "a.example",
    "/moon",
    "www.",
    "(",
    ")",
    "[",
    "]",
    "[1]",
    "\"",
    "'",
    "“",
    "”",
    "「",
    "\n",
    "\n\n",
    "> ",
    " ",
    "1. ",
    "月",
    "。",
    "é",
    "…",
    "`",
    "```",
    "#",
    "URL: ",
    "Title: ",
    "{",
    "the sea ",
    "<",
    ">",
    "%",
    "Contents of ",
    ":",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_text_around_it_hides_an_invented_url(before in vec(prop::sample::select(PIECES), 0..25), after in vec(prop::sample::select(PIECES), 0..25)) {
        let text = format!("{} https://invented.example/x {}", before.concat(), after.concat());
        prop_assert!(objections(&text).contains("https://invented.example/x was not read"));
        let listed = sightings("find", &ToolCall::new("find", json!({})), &ToolResult::success(&text));
        prop_assert!(listed.iter().all(|sighting| !sighting.record.read && UrlKey::of(&sighting.record.url).is_some()));
    }

    #[test]
    fn passages_fit_their_limit_and_are_the_pages_own_in_order(page in "(\\PC{1,12}[ .。\n]){0,300}", limit in 1..1500_usize) {
        let cut = passages(&page, "a b", limit);
        prop_assert!(cut.chars().count() <= limit);
        let rest = cut.split("\n[…]\n").try_fold(page.as_str(), |rest, piece| Some(&rest[rest.find(piece)? + piece.len()..]));
        prop_assert!(rest.is_some());
    }
}
