//! The JSON Schema of evals.yaml, for editors.

use serde_json::{Value, json};

/// `crew` is the schema of crew.yaml, in draft 7.
pub fn schema(mut crew: Value) -> Value {
    let case = json!({
        "inputs": { "description": "Values for the crew's placeholders, or for a flow's state.", "type": "object" },
        "expect": about("The checks that a run must pass.", one_or_more(json!({ "$ref": "#/definitions/Check" }))),
        "stubs": { "description": "In a dry run, what each tool returns.", "type": "object" },
        "answers": about("What a person says to each review or request for feedback, in turn.", one_or_more(text())),
    });
    let mut keys = case.clone();
    keys["judge"] = about("The model that judges. Default: the crew's.", crew["properties"]["llm"].take());
    keys["dry_run"] = json!({ "description": "Make every run a dry one, as --dry-run does.", "type": "boolean" });
    keys["cases"] = json!({
        "description": "The cases by name, or the path of a spreadsheet that has them.",
        "type": ["object", "string"],
        "additionalProperties": object(case),
    });
    let mut definitions = crew["definitions"].take();
    if let Some(definitions) = definitions.as_object_mut() {
        definitions.retain(|name, _| ["LlmSpec", "Api", "Price", "NameOrModel"].contains(&name.as_str()));
    }
    definitions["Check"] = check();
    let mut schema = object(keys);
    schema["$schema"] = crew["$schema"].take();
    schema["title"] = "evals.yaml".into();
    schema["definitions"] = definitions;
    schema
}

fn check() -> Value {
    let texts = |description| about(description, one_or_more(text()));
    let count = |description| json!({ "description": description, "type": "integer", "minimum": 0 });
    let call = object(json!({
        "tool": text(),
        "arguments": { "description": "Those that it must have, beside any others.", "type": "object" },
        "times": count("How many such calls there must be. Default: one or more."),
    }));
    object(json!({
        "contains": texts("Text that the answer must hold, in the same case."),
        "not_contains": texts("Text that it must not hold."),
        "equals": { "description": "The whole answer, as text or as JSON." },
        "not_equals": { "description": "What the whole answer must not be." },
        "matches": texts("A regular expression that some of the answer must match."),
        "check": texts("An expression as in `condition`, which also sees `raw`, `json`, `state` and `outputs`."),
        "tool_called": about("A tool that must have been called with success.", one_or_more(json!({ "anyOf": [text(), call] }))),
        "tool_not_called": texts("A tool that must not even have been tried."),
        "retrieved": texts("A file or a page that must have been given to an agent."),
        "command": { "description": "A program that gets the answer on standard input, and passes it by exiting with 0." },
        "judge": texts("A statement that the judge must find true of the answer."),
        "status": { "description": "How the run must end. Default: completed.", "enum": ["completed", "paused", "failed"] },
        "max_requests": count("The most model requests."),
        "max_total_tokens": count("The most tokens."),
        "max_cost": { "description": "The highest cost.", "type": "number" },
    }))
}

fn text() -> Value {
    json!({ "type": ["string", "number", "boolean"] })
}

fn one_or_more(item: Value) -> Value {
    json!({ "anyOf": [item, { "type": "array", "items": item }] })
}

fn object(keys: Value) -> Value {
    json!({ "type": "object", "properties": keys, "additionalProperties": false })
}

fn about(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}
