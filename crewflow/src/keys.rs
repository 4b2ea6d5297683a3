//! The JSON Schema of a flow's file, for editors. Where a key is a crew's, so is its schema.

use serde_json::{Map, Value, json};

use crate::load::{FORMAT, IDLE_SETTINGS, SHARED_KEYS, STATE_TYPES, TASK_KEYS};

/// `crew` is the schema of crew.yaml, in draft 7.
pub fn schema(mut crew: Value) -> Value {
    let mut definitions = crew["definitions"].take();
    let mut keys = properties(&crew, &SHARED_KEYS);
    keys.extend(fields(json!({
        "schema": { "const": FORMAT },
        "name": about("The flow's name.", text()),
        "state": about("What methods read as `state`. Inputs replace its defaults.", state()),
        "config": config(),
        "persist": about("Asks for a journal, which the `crew` command always keeps.", json!({})),
        "conversational": conversational(&crew),
        "output": about("A template for the result. Default: the output of the last method to finish.", json!({})),
        "methods": about("The methods, by name.", json!({ "type": "object", "additionalProperties": reference("Method") })),
    })));
    definitions["Condition"] = json!({ "anyOf": [
        { "type": ["string", "boolean", "number"] },
        object(json!({ "and": list(reference("Condition")) }), &["and"]),
        object(json!({ "or": list(reference("Condition")) }), &["or"]),
    ] });
    definitions["Method"] = method(&crew);
    definitions["Action"] = action(&definitions, &crew);
    let mut schema = object(keys.into(), &["name", "methods"]);
    schema["$schema"] = crew["$schema"].take();
    schema["title"] = "flow.yaml".into();
    schema["definitions"] = definitions;
    schema
}

fn state() -> Value {
    let keys = json!({
        "type": { "enum": STATE_TYPES },
        "json_schema": about("The schema of the state.", map()),
        "ref": about("A Pydantic class, as `module:Class`.", text()),
        "default": about("The first value of each field.", map()),
    });
    object(keys, &["type"])
}

fn config() -> Value {
    let mut keys = json!({
        "max_method_calls": about("Visits to any one method. Default: 100.", count(1)),
        "checkpoint": about("Asks for a journal, which the `crew` command always keeps.", json!({})),
    });
    IDLE_SETTINGS.iter().for_each(|(key, _)| keys[key] = about("Not supported.", json!({})));
    object(keys, &[])
}

fn method(crew: &Value) -> Value {
    let seconds = json!({ "type": "number", "minimum": 0 });
    let feedback = json!({
        "message": about("What the person is asked.", text()),
        "emit": about("The labels that their answer chooses between.", labels()),
        "default_outcome": about("The label of an empty answer. Default: the first.", text()),
        "llm": crew["properties"]["llm"],
        "metadata": map(),
        "provider": {}, "learn": {}, "learn_source": {}, "learn_strict": {},
    });
    let keys = json!({
        "description": text(),
        "do": reference("Action"),
        "start": about("True to begin at once, or a condition.", reference("Condition")),
        "listen": about("A method's name or a label, or `and` or `or` of those.", reference("Condition")),
        "router": about("Its output is a label, which other methods listen to.", json!({ "type": "boolean" })),
        "emit": about("A router's labels.", labels()),
        "human_feedback": about("Shows the output to a person, and asks.", object(feedback, &["message"])),
        "set": about("Fields of the state, each with a template for its value when the method finishes.", map()),
        "timeout": about("Seconds for one attempt.", seconds.clone()),
        "retry": about("More attempts after a failure. Default: 0.", json!({ "anyOf": [
            count(0), object(json!({ "times": count(0), "wait": seconds }), &["times"]),
        ] })),
        "on_error": about("A label to fire when it has failed for good.", text()),
        "persist": {},
    });
    object(keys, &["do"])
}

fn action(definitions: &Value, crew: &Value) -> Value {
    let cel = |description| about(description, json!({ "type": ["string", "number", "boolean"] }));
    let mut agent = fields(definitions["AgentSpec"]["properties"].clone());
    agent.extend(properties(&definitions["TaskSpec"], &TASK_KEYS));
    agent.extend(fields(json!({
        "input": about("A template for what it is asked.", json!({ "type": ["string", "array"] })),
        "response_format": definitions["TaskSpec"]["properties"]["output_json"],
        "settings": map(),
    })));
    let mut inline_crew = fields(crew["properties"].clone());
    for members in ["agents", "tasks"] {
        inline_crew[members] = json!({ "anyOf": [inline_crew[members], list(map())] });
    }
    let step = json!({ "name": text(), "if": cel("CEL that says whether it runs."), "action": reference("Action") });
    let call = |kind: &str, mut keys: Value, required: &[&str]| {
        keys["call"] = json!({ "const": kind });
        object(keys, required)
    };
    json!({ "anyOf": [
        call("expression", json!({ "expr": cel("CEL over `state` and `outputs`.") }), &["call", "expr"]),
        call("agent", json!({ "with": object(agent.into(), &["role", "goal", "backstory", "input"]) }), &["call", "with"]),
        call("crew", json!({
            "with": object(inline_crew.into(), &["agents", "tasks"]),
            "from_declaration": about("A crew's file or folder, under the flow's own.", text()),
            "inputs": about("A template for each of its placeholders.", map()),
        }), &["call"]),
        call("each", json!({
            "in": cel("CEL that gives the list."),
            "do": list(object(step, &["name", "action"])),
            "concurrency": about("Items in flight at once. Default: 1.", count(1)),
        }), &["call", "in", "do"]),
        call("tool", json!({
            "ref": about("SERVER/TOOL, or the name of a tool.", text()),
            "with": about("A template for each argument.", map()),
            "options": about("Those of a built-in tool.", map()),
        }), &["call", "ref"]),
        call("code", json!({ "ref": about("The name of a step in Rust.", text()), "with": map() }), &["ref"]),
    ] })
}

fn conversational(crew: &Value) -> Value {
    let llm = &crew["properties"]["llm"];
    let router = json!({
        "llm": llm,
        "prompt": about("What the router is told, beside the routes.", text()),
        "routes": about("Default: each name that is listened for, and is no method.", labels()),
        "route_descriptions": about("What each route is for. Default: the `description` of its method.", map()),
        "fallback_intent": about("The route for an answer that names none. Default: `converse`.", text()),
        "default_intent": about("It stands in for `fallback_intent`.", text()),
    });
    let keys = json!({
        "enabled": { "type": "boolean" },
        "llm": llm,
        "system_prompt": about("What the model that replies is told.", text()),
        "router": { "type": "object", "properties": router },
    });
    about("Makes each run one turn of a chat.", json!({ "type": ["object", "boolean"], "properties": keys }))
}

fn properties(of: &Value, names: &[&str]) -> Map<String, Value> {
    names.iter().map(|name| ((*name).to_owned(), of["properties"][name].clone())).collect()
}

fn fields(map: Value) -> Map<String, Value> {
    if let Value::Object(fields) = map { fields } else { Map::new() }
}

fn object(keys: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": keys, "required": required, "additionalProperties": false })
}

fn about(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}

fn reference(name: &str) -> Value {
    json!({ "allOf": [{ "$ref": format!("#/definitions/{name}") }] })
}

fn list(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

fn labels() -> Value {
    list(json!({ "type": ["string", "boolean", "number"] }))
}

fn count(minimum: u32) -> Value {
    json!({ "type": "integer", "minimum": minimum })
}

fn text() -> Value {
    json!({ "type": "string" })
}

fn map() -> Value {
    json!({ "type": "object" })
}
