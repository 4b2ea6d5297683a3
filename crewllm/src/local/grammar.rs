//! Holding the model to a JSON Schema while it writes, so that it cannot write a malformed call or answer.

use std::sync::Arc;

use crewcore::values::tools::ToolDefinition;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use super::Result;
use super::prompt::{CallStyle, THINKING_ENDS, THINKING_STARTS};
use super::vocabulary::Vocabulary;
use crate::schema;

pub(super) struct Grammars(ParserFactory);

impl Grammars {
    pub fn new(vocabulary: &Vocabulary, size: usize, style: &CallStyle) -> Result<Self> {
        let mut words = vocabulary.token_bytes()?;
        words.resize(size, Vec::new());
        // In some vocabularies a cue is a control token, and it must be seen in the text all the same.
        for cue in [style.cue, THINKING_STARTS, THINKING_ENDS] {
            if let Some(word) = vocabulary.tokenizer.token_to_id(cue).and_then(|cue| words.get_mut(cue as usize)) {
                *word = cue.into();
            }
        }
        let end = *vocabulary.stops().first().ok_or("its tokenizer has no token that ends a reply")?;
        let tokens: TokEnv =
            Arc::new(ApproximateTokEnv::new(TokTrie::from(&TokRxInfo::new(u32::try_from(size)?, end), &words)));
        let mut factory = ParserFactory::new_simple(&tokens)?;
        factory.quiet();
        Ok(Self(factory))
    }

    /// What `token` adds to a reply. A control token adds nothing.
    pub fn bytes_of(&self, token: u32) -> &[u8] {
        let bytes = self.0.tok_env().tok_trie().token(token);
        if bytes.first() == Some(&TokTrie::SPECIAL_TOKEN_MARKER) && bytes.len() > 1 { &[] } else { bytes }
    }

    /// For a schema that cannot be compiled, it is any JSON. The loop validates the answer in any case.
    pub fn answer(&self, schema: &Value) -> Result<Matcher> {
        self.matcher(closed(schema.clone())).or_else(|_| self.matcher(json!({})))
    }

    /// One call to any of `tools`. One whose schema cannot be compiled takes any object.
    pub fn call(&self, tools: &[ToolDefinition], style: &CallStyle) -> Result<Matcher> {
        let arguments = |tool: &ToolDefinition| closed(schema::flat_parameters(tool.parameters()));
        let any_call = |arguments: &dyn Fn(&ToolDefinition) -> Value| {
            let call = |tool: &ToolDefinition| {
                let properties = json!({ "name": { "const": tool.name() }, style.arguments_key: arguments(tool) });
                closed(json!({ "type": "object", "properties": properties, "required": ["name", style.arguments_key] }))
            };
            self.matcher(json!({ "anyOf": tools.iter().map(call).collect::<Value>() }))
        };
        let if_usable = |tool: &ToolDefinition| {
            self.matcher(arguments(tool)).map_or_else(|_| json!({ "type": "object" }), |_| arguments(tool))
        };
        any_call(&arguments).or_else(|_| any_call(&if_usable))
    }

    fn matcher(&self, mut schema: Value) -> Result<Matcher> {
        // With free whitespace a small model can write it for ever.
        let layout = json!({ "item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false, "lenient": true, "coerce_one_of": true });
        schema.as_object_mut().ok_or("the schema is not an object")?.insert("x-guidance".into(), layout);
        Ok(Matcher::new(Ok(self.0.create_parser(TopLevelGrammar::from_json_schema(schema))?)))
    }
}

/// Forbids the fields that a schema allows only by not mentioning them, which a small model would invent.
fn closed(mut schema: Value) -> Value {
    schema::close_objects(&mut schema);
    schema
}
