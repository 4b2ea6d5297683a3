//! Noticing a model that is stuck. A call whose result changes is polling, which is fine.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::values::model::ToolCall;
use crate::values::tools::ToolResult;

const NUDGE_AT: u32 = 3;
const STOP_AT: u32 = 5;

type Fingerprint = [u8; 32];

/// A call and its result, reduced to what is needed to recognise them again.
pub(super) struct Exchange {
    call: Fingerprint,
    result: Fingerprint,
}

impl Exchange {
    pub fn new(call: &ToolCall, result: &ToolResult) -> Self {
        let mut arguments = call.arguments.clone();
        arguments.sort_all_objects();
        let call = Sha256::digest(format!("{}\0{arguments}", call.name)).into();
        let images = result.images().iter().map(|image| image.base64());
        Self {
            call,
            result: images.fold(Sha256::new_with_prefix(result.text()), Digest::chain_update).finalize().into(),
        }
    }
}

pub(super) enum Progress {
    Advancing,
    Repeating,
    Stuck,
}

#[derive(Default)]
pub(super) struct Repeats {
    /// For each call: its latest result, and in how many turns it has had it.
    seen: BTreeMap<Fingerprint, (Fingerprint, u32)>,
}

impl Repeats {
    /// Judges one turn by its least repeated call: a turn that learns anything new is progress.
    pub fn note(&mut self, exchanges: Vec<Exchange>) -> Progress {
        let distinct: BTreeMap<_, _> = exchanges.into_iter().map(|exchange| (exchange.call, exchange.result)).collect();
        let counts = distinct.into_iter().map(|(call, result)| {
            let seen = self.seen.entry(call).or_insert((result, 0));
            *seen = (result, if seen.0 == result { seen.1 + 1 } else { 1 });
            seen.1
        });
        match counts.min().unwrap_or_default() {
            STOP_AT.. => Progress::Stuck,
            NUDGE_AT.. => Progress::Repeating,
            _ => Progress::Advancing,
        }
    }
}
