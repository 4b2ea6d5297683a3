//! A model request as its difference from the last of its conversation, so that history does not grow with the square.

use std::collections::BTreeMap;

use crewcore::step::effects::{EffectId, conversation_of};
use crewcore::values::model::{Message, ModelRequest};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    /// The request that it builds on, and how many of that one's messages are kept.
    after: Option<(EffectId, usize)>,
    /// All but the messages, unless that is as it was.
    setup: Option<ModelRequest>,
    messages: Vec<Message>,
}

/// The last request of each conversation. The workflow and the host each keep one.
#[derive(Default)]
pub struct Conversations(BTreeMap<String, Last>);

struct Last {
    id: EffectId,
    setup: ModelRequest,
    messages: Vec<Message>,
}

impl Conversations {
    pub fn difference(&self, id: &EffectId, request: &ModelRequest) -> Turn {
        let (last, mut setup) = (self.0.get(conversation_of(id.as_str())), ModelRequest::default());
        (setup.system, setup.tools, setup.output_schema) =
            (request.system.clone(), request.tools.clone(), request.output_schema.clone());
        (setup.must_answer, setup.max_tokens) = (request.must_answer, request.max_tokens);
        let kept = last
            .map_or(0, |last| last.messages.iter().zip(&request.messages).take_while(|(old, new)| old == new).count());
        Turn {
            after: last.map(|last| (last.id.clone(), kept)),
            setup: Some(setup).filter(|setup| last.is_none_or(|last| last.setup != *setup)),
            messages: request.messages[kept..].to_vec(),
        }
    }

    /// False if the request that `turn` builds on is not the last one here.
    pub fn advance(&mut self, id: &EffectId, turn: Turn) -> bool {
        let conversation = conversation_of(id.as_str()).to_owned();
        let (setup, mut messages) = match (turn.after, self.0.remove(&conversation)) {
            (None, _) => Default::default(),
            (Some((base, kept)), Some(mut last)) if last.id == base => {
                last.messages.truncate(kept);
                (last.setup, last.messages)
            }
            _ => return false,
        };
        messages.extend(turn.messages);
        self.0.insert(conversation, Last { id: id.clone(), setup: turn.setup.unwrap_or(setup), messages });
        true
    }

    pub fn request(&self, id: &EffectId) -> Option<ModelRequest> {
        let last = self.0.get(conversation_of(id.as_str()))?;
        let mut request = last.setup.clone();
        request.messages.clone_from(&last.messages);
        Some(request)
    }

    pub fn forget(&mut self, id: &EffectId) {
        self.0.remove(conversation_of(id.as_str()));
    }
}
