//! What stands in for Postgres in a build without it.

use std::sync::Arc;

use super::Store;
use crate::Result;

pub(super) fn open(_: &str) -> Result<Arc<dyn Store>> {
    Err("`storage` is in Postgres, which this build lacks\n  fix: build it with the feature `postgres`".to_owned())
}
