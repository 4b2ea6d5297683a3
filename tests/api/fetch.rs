//! The built-in `fetch`, against sites on loopback.

use crewcore::spec::FetchSpec;
use crewcore::values::seconds::Seconds;
use crewkit::prelude::*;
use crewkit::{ToolResult, Toolset};
use crewtest::documents::pdf_of;
use crewtest::{MockModel as Site, Reply, assert_has, assert_lacks};
use crewtools::{Fetch, is_public};

fn site(pages: impl IntoIterator<Item = (&'static str, Reply)>) -> Site {
    let pages: std::collections::BTreeMap<_, _> = pages.into_iter().collect();
    Site::answering(move |request| {
        pages.get(request.target.as_str()).cloned().unwrap_or_else(|| Reply::refusal(404, "none"))
    })
}

fn page(media_type: &str, body: impl Into<Vec<u8>>) -> Reply {
    Reply::bytes(media_type, body.into())
}

fn redirect(to: &str) -> Reply {
    Reply::json(302, json!({})).header("location", to)
}

fn private(spec: FetchSpec) -> Fetch {
    Fetch::new(&FetchSpec { allow_private: true, ..spec }).unwrap()
}

async fn call(fetch: &Fetch, arguments: Value) -> ToolResult {
    fetch.call("fetch", arguments, &RunContext::default()).await
}

async fn read(reply: Reply) -> ToolResult {
    call(&private(FetchSpec::default()), json!({ "url": site([("/a/b", reply)]).origin + "/a/b" })).await
}

fn targets(site: &Site) -> Vec<String> {
    site.requests().into_iter().map(|request| request.target).collect()
}

#[test]
fn only_global_addresses_are_public() {
    let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.0.1 100.64.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 \
                   fd00::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:c0a8:101::";
    for address in private.split_whitespace() {
        assert!(!is_public(address.parse().unwrap()), "{address}");
    }
    for address in ["1.2.3.4", "172.32.0.1", "2600::1", "::ffff:1.2.3.4", "64:ff9b::102:304"] {
        assert!(is_public(address.parse().unwrap()), "{address}");
    }
}

#[tokio::test]
async fn loopback_is_refused_by_default_however_it_is_spelt() {
    let (site, fetch) = (site([]), Fetch::new(&FetchSpec::default()).unwrap());

    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        assert_has(call(&fetch, json!({ "url": site.origin.replace("127.0.0.1", host) })).await, &["allow_private"]);
    }

    assert!(site.requests().is_empty());
}

#[tokio::test]
async fn the_address_rule_holds_at_every_redirect_and_for_robots_txt() {
    let inner = site([]);
    for path in ["/", "/robots.txt"] {
        let outer = site([(path, redirect(&inner.origin))]);
        let allowed = outer.origin.clone();
        let fetch =
            Fetch::with_rule(&FetchSpec::default(), move |address| allowed == format!("http://{address}")).unwrap();

        assert_has(call(&fetch, json!({ "url": outer.origin })).await, &["allow_private"]);
    }
    assert!(inner.requests().is_empty());
}

#[tokio::test]
async fn robots_txt_holds_at_every_redirect_for_the_agent_that_it_names() {
    let rules = page("text/plain", "User-agent: *\nDisallow: /secret\n\nUser-agent: friend\nAllow: /\n");
    let far = site([("/robots.txt", rules), ("/secret", page("text/plain", "Hidden"))]);
    let url = json!({ "url": site([("/", redirect(&format!("{}/secret", far.origin)))]).origin });

    assert_has(call(&private(FetchSpec::default()), url.clone()).await, &["robots.txt", "ignore_robots_txt"]);
    assert_eq!(targets(&far), ["/robots.txt"]);
    assert_has(
        call(&private(FetchSpec { ignore_robots_txt: true, ..FetchSpec::default() }), url.clone()).await,
        &["Hidden"],
    );
    assert_has(
        call(&private(FetchSpec { user_agent: Some("Friend/1".into()), ..FetchSpec::default() }), url).await,
        &["Hidden"],
    );
    assert_eq!(far.last().header("user-agent"), "Friend/1");
}

#[tokio::test]
async fn a_page_becomes_its_main_content_with_absolute_links() {
    let prose = "The moon pulls on the sea, and the sea follows it round the earth twice a day. ".repeat(8);
    let html = format!(
        "<title>Tides</title><nav><a href='/'>Menu</a></nav><script>track()</script>\
         <article><h2>Why</h2><p>{prose}</p><p>See <a href='../c?x=1'>more</a>.</p></article><footer>Cookies</footer>"
    );

    let text = read(page("text/html", html)).await;

    assert_has(&text, &["# Tides", "## Why", "twice a day", "[more](http://127.0.0.1:", "/c?x=1)"]);
    ["Menu", "track", "Cookies"].iter().for_each(|noise| assert_lacks(&text, noise));
}

#[tokio::test]
async fn each_kind_of_content_is_read_in_its_declared_charset() {
    for (media_type, body, expected) in [
        ("application/json", &b"{\"a\": \"<b>\"}"[..], "{\"a\": \"<b>\"}"),
        ("text/plain; charset=\"ISO-8859-1\"", b"caf\xe9", "café"),
        ("text/html", b"<meta charset=gbk><p>\xc4\xe3\xba\xc3", "你好"),
        ("text/html", b"<meta http-equiv=Content-Type content='text/html; charset=windows-1251'><p>\xe4\xe0", "да"),
        ("application/pdf", include_bytes!("hello.pdf"), "Hello from a PDF"),
        ("application/pdf", b"%PDF-1.4 and no more", "damaged"),
        ("image/png", b"\x89PNG\0\0", "[image/png of 6 bytes"),
    ] {
        assert_has(read(page(media_type, body)).await, &[expected]);
    }
}

#[tokio::test]
async fn reading_on_counts_characters_and_downloads_nothing() {
    let (site, fetch) = (site([("/", page("text/html", "<b>一二三四五"))]), private(FetchSpec::default()));
    let from =
        |start: Value| call(&fetch, json!({ "url": site.origin, "raw": true, "max_length": 5, "start_index": start }));

    assert_has(from(json!(0)).await, &["<b>一二\n", "start_index 5"]);
    assert!(from(json!("5")).await.text().ends_with(":\n三四五"));
    assert!(from(json!(8)).await.is_error());
    assert_eq!(targets(&site), ["/robots.txt", "/"]);
}

#[tokio::test]
async fn size_depth_time_and_redirects_are_bounded() {
    assert_has(read(page("text/plain", vec![b'x'; 33 << 20])).await, &["32 MiB"]);
    assert_has(read(page("text/html", "<div>".repeat(1_000_000))).await, &["nests"]);
    assert_has(read(redirect("/a/b")).await, &["more than 10 times"]);
    assert_has(read(redirect("file:///nothing")).await, &["not an http"]);
    assert_has(read(Reply::refusal(503, "later")).await, &["503"]);

    let hasty =
        private(FetchSpec { timeout: Some(Seconds(std::time::Duration::from_millis(200))), ..FetchSpec::default() });
    assert_has(call(&hasty, json!({ "url": site([("/", Reply::hang())]).origin })).await, &["not read within"]);
}

#[tokio::test]
async fn a_table_is_not_padded_to_its_widest_cell_or_its_longest_row() {
    let rows = "<tr><th>name</th><td>a|b</td></tr>".repeat(200);
    let html = format!(
        "<table><tr><th>One<th>Two</tr><tr><td>{}{}</tr>{rows}</table>",
        "w".repeat(12_000),
        "<td>".repeat(300)
    );
    let site = site([("/", page("text/html", html.clone()))]);

    let text =
        call(&private(FetchSpec::default()), json!({ "url": site.origin, "max_length": 1_000_000 })).await.to_string();

    assert_eq!(text.matches("\n| name | a\\|b |").count(), 200);
    assert!(text.len() < html.len(), "{} from {}", text.len(), html.len());
}

#[tokio::test]
async fn a_page_of_a_pdf_that_would_cost_too_much_is_left_out_and_the_others_are_read() {
    let good = b"BT /F 12 Tf 50 700 Td (Still here) Tj ET".to_vec();
    let heavy_form = "q Q ".repeat(10_000);
    for (costly, form) in
        [(vec![b' '; 5 << 20], ""), (b"/X Do".to_vec(), "/X Do"), (b"/X Do ".repeat(200), &heavy_form)]
    {
        let text = read(page("application/pdf", pdf_of(&[costly, good.clone()], form))).await;

        assert_has(text, &["[Page 1 is left out", "Still here"]);
    }
}

#[tokio::test]
async fn a_pdf_whose_pages_are_their_own_ancestors_is_refused() {
    let mut document = lopdf::Document::load_mem(&pdf_of(&[b"BT (Lost) Tj ET".to_vec()], "")).unwrap();
    let page_id = document.get_pages()[&1];
    document.get_dictionary_mut(page_id).unwrap().set("Parent", page_id);
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();

    assert_has(read(page("application/pdf", bytes)).await, &["no page of the PDF can be read"]);
}

#[tokio::test]
async fn robots_txt_is_read_as_its_rfc_says() {
    let huge = format!("Disallow: /{}", "*a".repeat(100_000));
    for (rules, path, is_allowed) in [
        ("Disallow: /%7Eann", "/~ann", false),
        ("Disallow: /caf%c3%a9", "/café", false),
        ("Disallow: /café", "/caf%C3%A9", false),
        ("Disallow: /a%2Fb", "/a/b", true),
        (&format!("{huge}\nDisallow: /private"), "/private", false),
        (&huge, "/public", true),
    ] {
        let robots = page("text/plain", format!("User-agent: *\n{rules}\n"));
        let site =
            Site::answering(
                move |request| if request.target == "/robots.txt" { robots.clone() } else { page("text/plain", "Hi") },
            );

        let result = call(&private(FetchSpec::default()), json!({ "url": site.origin.clone() + path })).await;

        assert_eq!(!result.is_error(), is_allowed, "{path}: {result}");
    }
}

#[tokio::test]
async fn a_robots_txt_that_is_cut_short_allows_nothing() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/page", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        use std::io::{Read, Write};
        let (mut socket, _) = listener.accept().unwrap();
        assert!(socket.read(&mut [0; 4096]).unwrap() > 0);
        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nUser-agent: *\n").unwrap();
    });

    assert_has(call(&private(FetchSpec::default()), json!({ "url": url })).await, &["robots.txt was cut short"]);
}
