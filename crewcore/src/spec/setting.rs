//! Values of settings. Those that may hold a secret are masked in `Debug`, `Display` and `Serialize`.

use std::fmt;

use schemars::{JsonSchema, Schema, json_schema};
use serde::{Serialize, Serializer};

use crate::base::vars::{Piece, pieces};

const MASK: &str = "***";

macro_rules! masked_text {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
        #[schemars(inline, description = "", extend("type" = ["string", "number", "boolean"]))]
        pub struct $name(String);

        impl $name {
            /// The text as written, with `${VAR}` unexpanded.
            pub fn expose(&self) -> &str {
                &self.0
            }
        }

        impl<T: Into<String>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:?}", self.to_string())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    };
}

masked_text! {
    /// Text that is shown with everything but the names of its variables masked.
    Secret
}

masked_text! {
    /// A URL that is shown with its password and query values masked.
    Address
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pieces(&self.0).into_iter().try_for_each(|piece| match piece {
            Piece::Literal(_) => f.write_str(MASK),
            Piece::Variable { name, .. } => write!(f, "${{{name}}}"),
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (address, tool) = self.split_tool();
        let (path, query) = address.0.split_once('?').map_or((&*address.0, None), |(path, query)| (path, Some(query)));
        let host_start = path.find("://").map_or(0, |at| at + 3);
        let host_end = path[host_start..].find('/').map_or(path.len(), |at| host_start + at);
        match path[..host_end].rfind('@') {
            Some(at) => write!(f, "{}{MASK}{}", &path[..host_start.min(at)], &path[at..])?,
            None => f.write_str(path)?,
        }
        for (index, pair) in query.into_iter().flat_map(|query| query.split('&')).enumerate() {
            f.write_str(if index == 0 { "?" } else { "&" })?;
            match pair.split_once('=') {
                Some((name, value)) => write!(f, "{name}={}", Secret::from(value))?,
                None => write!(f, "{}", Secret::from(pair))?,
            }
        }
        tool.map_or(Ok(()), |tool| write!(f, "#{tool}"))
    }
}

impl Address {
    /// The address without its `#tool`, and that tool.
    pub fn split_tool(&self) -> (Self, Option<&str>) {
        match self.0.trim().split_once('#') {
            Some((address, tool)) => (address.into(), Some(tool)),
            None => (self.0.trim().into(), None),
        }
    }
}

/// Lets a string stand for the map that `schema` describes.
pub(super) fn or_string(schema: &mut Schema) {
    let description = schema.remove("description");
    *schema = json_schema!({ "description": description, "anyOf": [{ "type": "string" }, schema.clone()] });
}
