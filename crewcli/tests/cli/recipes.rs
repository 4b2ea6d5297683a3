//! The recipes in `docs/guides/recipes.md`, against stand-ins that demand the key, and `expect_tools`.

use crewtest::{MockModel, Project, Ran, RemoteServer, Reply, assert_has, assert_lacks, example};
use serde_json::{Value, json};

use crate::{crew, run, with_server};

const RECIPES: &str = include_str!("../../../docs/guides/recipes.md");
const KEY: &str = "a-key-of-the-service";

fn scrapeless_tools() -> Value {
    let named = ["scrape_markdown", "scrape_html", "scrape_screenshot", "google_search", "google_trends"];
    named.map(str::to_owned).into_iter().chain((0..16).map(|number| format!("browser_{number}"))).collect()
}

/// The recipe that holds `real`, with `stand_in` in its place, and the recipe's commands.
fn recipe(real: &str, stand_in: &str) -> (Project, Vec<Vec<&'static str>>) {
    let section = RECIPES.split("\n## ").find(|section| section.contains(real)).unwrap();
    let block = section
        .split("```yaml\n")
        .map(|rest| rest.split("```").next().unwrap())
        .skip(1)
        .find(|block| block.contains(real));
    let project = Project::empty();
    Ran::of(&mut crew(&project, &["new", ".", "--template", "research"])).exits(0);
    project.write("crew.yaml", block.unwrap().replace(real, stand_in));
    let commands = section.lines().filter_map(|line| line.strip_prefix("crew "));
    (project, commands.map(|line| line.splitn(5, ' ').map(|word| word.trim_matches('\'')).collect()).collect())
}

#[test]
fn each_hosted_recipe_lists_and_calls_with_its_key_and_no_model() {
    let bearer = format!("Bearer {KEY}");
    for (url, variable, header, token, tools) in [
        ("https://api.scrapeless.com/mcp", "SCRAPELESS_KEY", "x-api-token", KEY, scrapeless_tools()),
        ("https://mcp.exa.ai/mcp", "EXA_API_KEY", "x-api-key", KEY, json!(["web_search_exa", "web_fetch_exa"])),
        (
            "https://mcp.tavily.com/mcp/",
            "TAVILY_API_KEY",
            "authorization",
            &bearer,
            json!(["tavily_search", "tavily_extract"]),
        ),
    ] {
        let server = RemoteServer::new(json!({ "token": token, "token_header": header, "tools": tools }));
        let (project, commands) = recipe(url, &server.url());
        assert_eq!(commands.len(), 2);
        for command in commands {
            assert_lacks(Ran::of(crew(&project, &command).env(variable, KEY)).exits(0).stderr, "warning");
            let refused = Ran::of(crew(&project, &command).env(variable, "a-key-that-is-wrong")).exits(1);
            let said = refused.stdout + &refused.stderr;
            assert_has(&said, &["401"]);
            assert_lacks(said, "a-key-that-is-wrong");
        }
    }
}

#[test]
fn the_local_recipe_hands_its_key_to_the_process() {
    // It lists its tools only if it has the key.
    let script = format!("[ \"$SCRAPELESS_KEY\" = {KEY} ] && exec \"$0\" \"$1\"");
    let arguments = json!(["-c", script, example("fake_server"), json!({ "tools": scrapeless_tools() }).to_string()]);
    let (project, commands) = recipe(
        "command: npx\n    args: [-y, scrapeless-mcp-server@0.4.9]",
        &format!("command: sh\n    args: {arguments}"),
    );
    for command in commands {
        assert_lacks(Ran::of(crew(&project, &command).env("SCRAPELESS_KEY", KEY)).exits(0).stderr, "warning");
        Ran::of(crew(&project, &command).env("SCRAPELESS_KEY", "another-key")).exits(1);
    }
}

#[test]
fn unexpected_tools_are_a_warning_or_for_a_required_server_an_error() {
    for (expected, fault) in
        [(json!("21"), "has 2 tools, and `expect_tools` says 21"), (json!(["a", "c*"]), "lacks `c*`")]
    {
        for (required, code) in [(false, 0), (true, 1)] {
            let entry = json!({ "expect_tools": expected, "required": required, "resources": true });
            let project = with_server(json!({ "tools": ["a", "b"] }), entry);

            assert_has(run(&project, &MockModel::new([Reply::say("Done")]), &[]).exits(code).stderr, &[fault]);
            let listed = Ran::of(&mut crew(&project, &["mcp", "list"])).exits(code);
            assert_has(listed.stdout + &listed.stderr, &[fault]);
        }
    }
}
