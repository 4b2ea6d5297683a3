//! Plain values, as they would be written in YAML.

use crewcore::base::problem::Located;
use crewcore::base::secret_guess::name_suggests_a_secret;
use crewcore::base::vars::{Piece, pieces};
use crewcore::load::{Node, Shape};

use super::{Describer, list, map};
use crate::value::{Doubt, Item, Kind, Scalar, Value};

/// As deep as a YAML file may be. A list may also hold itself.
const MAX_DEPTH: usize = 24;

/// What becomes of the parts of a text that are from the environment.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Variables {
    /// For a setting in which `${VARIABLE}` is expanded when a run starts.
    Kept,
    Filled,
}

impl Describer<'_, '_> {
    pub(super) fn data(&mut self, item: &Item, variables: Variables) -> Result<Node, Doubt> {
        self.data_within(item, variables, MAX_DEPTH)
    }

    fn data_within(&mut self, item: &Item, variables: Variables, depth: usize) -> Result<Node, Doubt> {
        let place = &item.place;
        let size = item.scalar().map_or(0, |scalar| scalar.text.len());
        let object = self.python.object_of(item).filter(|object| object.doubt.is_none() && depth > 0).cloned();
        match (&item.value, object) {
            _ if !self.python.afford(1 + size / 100) => Err(self.doubt(item, "value")),
            (Value::None, _) => Ok(Node { place: place.clone(), shape: Shape::Null }),
            (Value::Scalar(scalar), _) => {
                let text = match variables {
                    Variables::Kept if scalar.typed.is_none() => scalar.as_setting(),
                    _ if let Some(value) = self.why_unfillable(scalar) => {
                        return Err(Located { value, place: place.clone() }.into());
                    }
                    _ => scalar.text.clone(),
                };
                Ok(Node { place: place.clone(), shape: Shape::Scalar { text, typed: scalar.typed.clone() } })
            }
            (_, Some(object)) if matches!(object.kind, Kind::List) => {
                let items = object.items.iter().map(|item| self.data_within(item, variables, depth - 1));
                Ok(list(items.collect::<Result<_, _>>()?, place))
            }
            (_, Some(object)) if matches!(object.kind, Kind::Dict(_)) => {
                let mut entries = Vec::new();
                for (key, item) in object.fields {
                    let node = self.data_within(&item, variables, depth - 1)?;
                    entries.push((Located { value: key, place: item.place }, node));
                }
                Ok(map(entries, place))
            }
            _ => Err(match self.label(item) {
                Some(name) => Located { value: format!("`{name}` is Python code"), place: place.clone() }.into(),
                None => self.doubt(item, "value"),
            }),
        }
    }

    /// A text cannot have its variables filled in if one of them is not set, or is probably a secret.
    fn why_unfillable(&self, scalar: &Scalar) -> Option<String> {
        let template = scalar.template.as_ref().filter(|template| **template != scalar.text)?;
        pieces(template).into_iter().find_map(|piece| match piece {
            Piece::Variable { name, .. } if name_suggests_a_secret(name) => {
                Some(format!("it would copy {name} into the crew"))
            }
            Piece::Variable { name, .. } if matches!(self.python.get_variable(name), Value::None) => {
                Some(format!("{name} is not set"))
            }
            _ => None,
        })
    }
}
