//! Counting a run's requests, tokens and tool calls against its `limits`.

use std::num::NonZeroU32;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::lock;
use crate::spec::Limits;
use crate::values::failure::{Failure, limit_reached};
use crate::values::usage::Usage;

/// What a step takes from the run's limits before it is carried out.
#[derive(Debug, Clone, Copy)]
pub enum Draw {
    Request,
    ToolCall,
}

/// What a run has used, in all its attempts.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    pub requests: u32,
    pub tool_calls: u32,
    pub tokens: u64,
    pub cost: f64,
}

impl Spent {
    pub fn count(&mut self, draw: Draw) {
        match draw {
            Draw::Request => self.requests = self.requests.saturating_add(1),
            Draw::ToolCall => self.tool_calls = self.tool_calls.saturating_add(1),
        }
    }

    pub fn add_usage(&mut self, usage: Usage) {
        self.tokens = self.tokens.saturating_add(usage.total_tokens);
        self.cost += usage.cost.unwrap_or_default();
    }
}

#[derive(Default)]
pub struct Meter(Mutex<Spent>);

impl Meter {
    /// A meter that starts from what earlier attempts used, in whatever order their steps are read back.
    pub fn starting_at(spent: Spent) -> Self {
        Self(Mutex::new(spent))
    }

    /// Counts a request or a call when it is granted, so that concurrent ones cannot pass a limit together.
    pub fn draw(&self, draw: Draw, limits: &Limits) -> Result<(), Failure> {
        let mut spent = lock(&self.0);
        let as_number = |limit: NonZeroU32| f64::from(limit.get());
        match draw {
            Draw::ToolCall => check("max_tool_calls", spent.tool_calls.into(), limits.max_tool_calls.map(f64::from))?,
            Draw::Request => {
                check("max_requests", spent.requests.into(), limits.max_requests.map(as_number))?;
                check("max_total_tokens", spent.tokens as f64, limits.max_total_tokens.map(as_number))?;
                check("max_cost", spent.cost, limits.max_cost)?;
            }
        }
        spent.count(draw);
        Ok(())
    }

    pub fn update(&self, change: impl FnOnce(&mut Spent)) {
        change(&mut lock(&self.0));
    }

    pub fn spent(&self) -> Spent {
        *lock(&self.0)
    }
}

fn check(name: &str, used: f64, limit: Option<f64>) -> Result<(), Failure> {
    match limit {
        Some(limit) if used >= limit => Err(limit_reached(name, limit)),
        _ => Ok(()),
    }
}
