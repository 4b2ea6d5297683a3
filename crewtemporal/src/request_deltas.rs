//! A model request as its difference from the last of its conversation, so that history does not grow with the square.

use std::collections::BTreeMap;

use crewcore::step::StepPath;
use crewcore::values::model::{Message, ModelRequest, setup_of};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    /// The request that it builds on, and how many of that one's messages are kept.
    after: Option<(StepPath, usize)>,
    /// All but the messages, unless that is as it was.
    setup: Option<ModelRequest>,
    messages: Vec<Message>,
}

/// The last request of each conversation. The workflow and the host each keep one.
#[derive(Default)]
pub struct Conversations(BTreeMap<StepPath, Last>);

struct Last {
    path: StepPath,
    setup: ModelRequest,
    messages: Vec<Message>,
}

impl Conversations {
    pub fn difference(&self, path: &StepPath, request: &ModelRequest) -> Turn {
        let last = self.0.get(&path.conversation());
        let setup = setup_of(request);
        let kept = last
            .map_or(0, |last| last.messages.iter().zip(&request.messages).take_while(|(old, new)| old == new).count());
        Turn {
            after: last.map(|last| (last.path.clone(), kept)),
            setup: Some(setup).filter(|setup| last.is_none_or(|last| last.setup != *setup)),
            messages: request.messages[kept..].to_vec(),
        }
    }

    /// False if the request that `turn` builds on is not the last one here.
    pub fn advance(&mut self, path: &StepPath, turn: Turn) -> bool {
        let conversation = path.conversation();
        let (setup, mut messages) = match (turn.after, self.0.remove(&conversation)) {
            (None, _) => Default::default(),
            (Some((base, kept)), Some(mut last)) if last.path == base => {
                last.messages.truncate(kept);
                (last.setup, last.messages)
            }
            _ => return false,
        };
        messages.extend(turn.messages);
        self.0.insert(conversation, Last { path: path.clone(), setup: turn.setup.unwrap_or(setup), messages });
        true
    }

    pub fn request(&self, path: &StepPath) -> Option<ModelRequest> {
        let last = self.0.get(&path.conversation())?;
        let mut request = last.setup.clone();
        request.messages.clone_from(&last.messages);
        Some(request)
    }

    pub fn forget(&mut self, path: &StepPath) {
        self.0.remove(&path.conversation());
    }
}
