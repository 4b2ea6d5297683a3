//! What a server may ask of us: our roots, an answer from a person, or a reply from the model.

use crewcore::prompts;
use crewcore::spec::Terms;
use crewcore::values::context::{RunContext, host_of};
use crewcore::values::elicitation::{ElicitationReply, elicitation};
use crewcore::values::model::{Message, ModelReply, ModelRequest};
use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use crate::content;

/// What we tell a server that it may ask for.
pub(crate) fn capabilities(terms: &Terms) -> Value {
    json!({
        "elicitation": { "form": {}, "url": {} },
        "roots": (!terms.roots.is_empty()).then(|| json!({})),
        "sampling": terms.sampling.then(|| json!({})),
    })
}

/// The answer to one request of the server called `server`, on behalf of `context`.
pub(crate) async fn answer(
    method: &str,
    params: &Value,
    (server, terms): (&str, &Terms),
    context: &RunContext,
) -> Result<Value, ErrorData> {
    match method {
        "ping" => Ok(json!({})),
        "roots/list" => Ok(json!({ "roots": terms.roots.iter().map(|uri| json!({ "uri": uri })).collect::<Value>() })),
        "elicitation/create" => Ok(elicit(params, server, context).await),
        "sampling/createMessage" if terms.sampling => sample(params, context).await,
        "sampling/createMessage" => Err(refusal("sampling is off; set `sampling: true` on the server to allow it")),
        _ => Err(refusal("it asked for something that crewkit does not offer")),
    }
}

fn refusal(reason: &'static str) -> ErrorData {
    ErrorData::new(ErrorCode::METHOD_NOT_FOUND, reason, None)
}

async fn elicit(params: &Value, server: &str, context: &RunContext) -> Value {
    let reply = match host_of(context) {
        Some(host) => host.elicit(elicitation(server, params)).await,
        None => ElicitationReply::Decline,
    };
    match reply {
        ElicitationReply::Accept(_) if params["url"].is_string() => json!({ "action": "accept" }),
        ElicitationReply::Accept(mut content) => {
            for (name, field) in params["requestedSchema"]["properties"].as_object().into_iter().flatten() {
                if let Some(default) = field.get("default") {
                    content.entry(name).or_insert_with(|| default.clone());
                }
            }
            json!({ "action": "accept", "content": content })
        }
        ElicitationReply::Cancel => json!({ "action": "cancel" }),
        _ => json!({ "action": "decline" }),
    }
}

/// The model sees only what the server sent: nothing of the agent's conversation, and no tools.
async fn sample(params: &Value, context: &RunContext) -> Result<Value, ErrorData> {
    let host = host_of(context).ok_or_else(|| refusal("sampling is possible only during an agent's tool call"))?;
    let mut request = ModelRequest::default();
    request.system = params["systemPrompt"].as_str().unwrap_or(prompts::SAMPLING_SYSTEM).to_owned();
    request.max_tokens =
        params["maxTokens"].as_u64().and_then(|limit| limit.try_into().ok()).filter(|limit| *limit > 0);
    request.messages.extend(params["messages"].as_array().into_iter().flatten().map(|message| {
        let text = content::describe_all(&message["content"]);
        if message["role"] == "assistant" { Message::Assistant(ModelReply::text(text)) } else { Message::User(text) }
    }));
    let (model, reply) = host.sample(request).await.map_err(|reason| ErrorData::internal_error(reason, None))?;
    Ok(json!({
        "role": "assistant",
        "content": { "type": "text", "text": reply.text },
        "model": model,
        "stopReason": if reply.truncated { "maxTokens" } else { "endTurn" },
    }))
}
