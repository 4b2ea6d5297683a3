//! Counting a run's requests and tool calls against its `limits`.

use crate::spec::Limits;
use crate::step::effects::Draw;
use crate::values::failure::{Failure, limit_reached};
use crate::values::usage::Usage;

/// They are counted when they are granted, so that concurrent ones cannot pass a limit.
#[derive(Default)]
pub struct Meter {
    requests: u32,
    tool_calls: u32,
}

impl Meter {
    pub fn draw(&mut self, what: Draw, limits: &Limits, usage: Usage) -> Result<(), Failure> {
        let Self { requests, tool_calls } = self;
        let number = |limit: Option<std::num::NonZeroU32>| limit.map(|limit| f64::from(limit.get()));
        let (meters, count): (&[_], _) = match what {
            Draw::ToolCall => {
                (&[("max_tool_calls", f64::from(*tool_calls), limits.max_tool_calls.map(f64::from))], tool_calls)
            }
            Draw::Request => (
                &[
                    ("max_requests", f64::from(*requests), number(limits.max_requests)),
                    ("max_total_tokens", usage.total_tokens as f64, number(limits.max_total_tokens)),
                    ("max_cost", usage.cost.unwrap_or_default(), limits.max_cost),
                ],
                requests,
            ),
        };
        for (name, used, limit) in meters {
            limit.filter(|limit| used >= limit).map_or(Ok(()), |limit| Err(limit_reached(name, limit)))?;
        }
        *count = count.saturating_add(1);
        Ok(())
    }
}
