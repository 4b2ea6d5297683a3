//! Tools as data: their definitions, arguments and results.

mod arguments;
mod definition;
mod filter;
mod nulls;
mod result;
mod search;
pub mod typed;

pub use arguments::conform;
pub use definition::{Instructions, ToolDefinition, read_only};
pub use filter::FilterContext;
pub use nulls::drop_unwanted_nulls;
pub use result::{Image, ToolResult, scrub_result};
pub use search::ToolIndex;
