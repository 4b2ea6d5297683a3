//! What a method waits for.

use crewcore::base::problem::{Located, Place, Problem};
use crewflow::spec;

/// The name of a method, a router's label, or [`all`] or [`any`] of those. Text converts into one.
#[derive(Debug, Clone)]
pub struct Trigger(spec::Trigger);

/// Met once every one of `events` has fired: `and` in a file.
pub fn all(events: impl IntoIterator<Item = impl Into<Trigger>>) -> Trigger {
    Trigger(spec::Trigger::And(events.into_iter().map(|event| event.into().0).collect()))
}

/// Met by the first of `events` to fire: `or` in a file.
pub fn any(events: impl IntoIterator<Item = impl Into<Trigger>>) -> Trigger {
    Trigger(spec::Trigger::Or(events.into_iter().map(|event| event.into().0).collect()))
}

impl From<&str> for Trigger {
    fn from(event: &str) -> Self {
        Self(spec::Trigger::Event(Located { value: event.trim().to_owned(), place: Place::default() }))
    }
}

impl From<String> for Trigger {
    fn from(event: String) -> Self {
        event.as_str().into()
    }
}

impl Trigger {
    #[track_caller]
    pub(super) fn declare(mut self, problems: &mut Vec<Problem>) -> spec::Trigger {
        locate(&mut self.0, &Place::caller(), problems);
        self.0
    }
}

fn locate(trigger: &mut spec::Trigger, place: &Place, problems: &mut Vec<Problem>) {
    match trigger {
        spec::Trigger::Event(event) => event.place = place.clone(),
        spec::Trigger::And(parts) | spec::Trigger::Or(parts) => {
            problems.extend(parts.is_empty().then(|| place.error("this has nothing to wait for", "list its events")));
            parts.iter_mut().for_each(|part| locate(part, place, problems));
        }
    }
}
