//! Without the feature `flow` there is no draft of one.

use std::collections::BTreeMap;

use crate::checked_flow::FlowDefinition;
use crate::folder::Folder;
use crate::{Crew, CrewBuilder};

pub(crate) enum FlowDraft {}

impl FlowDraft {
    pub fn change_crews(&mut self, _: Box<dyn Fn(CrewBuilder) -> CrewBuilder + Send + Sync>) {}

    pub fn build(self, _: &mut CrewBuilder, _: &Folder) -> (FlowDefinition, BTreeMap<String, Crew>) {
        match self {}
    }
}
