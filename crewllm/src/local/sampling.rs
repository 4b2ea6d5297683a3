//! Choosing the next token.

use crewcore::spec::LlmSpec;

/// A small model that is left alone may never stop.
const DEFAULT_MAX_TOKENS: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct Sampling {
    pub max_tokens: usize,
    /// The most that the model may think, which counts towards `max_tokens`.
    pub thinking_tokens: usize,
    temperature: f32,
    top_p: f32,
}

impl Sampling {
    pub fn of(spec: &LlmSpec) -> Self {
        let thinking_tokens = match spec.reasoning_effort.as_deref() {
            None | Some("none") => 0,
            Some("minimal" | "low") => 256,
            Some("medium") => 1024,
            Some(_) => 4096,
        };
        Self {
            max_tokens: spec
                .max_tokens
                .map_or(DEFAULT_MAX_TOKENS.max(2 * thinking_tokens), |limit| u32::from(limit) as usize),
            thinking_tokens,
            // `top_p` would mean nothing at temperature 0.
            temperature: spec.temperature.or(spec.top_p.map(|_| 1.0)).unwrap_or(0.0) as f32,
            top_p: spec.top_p.unwrap_or(1.0) as f32,
        }
    }

    pub fn pick(&self, scores: &[f32], is_allowed: impl Fn(u32) -> bool) -> Option<u32> {
        let allowed = (0..).zip(scores.iter().copied()).filter(|(token, _)| is_allowed(*token));
        if self.temperature <= 0.0 {
            return allowed.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(token, _)| token);
        }
        let mut ranked: Vec<_> = allowed.collect();
        ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        let (best, best_score) = *ranked.first()?;
        let weights = || ranked.iter().map(|(token, score)| (*token, ((score - best_score) / self.temperature).exp()));
        // Drawing from the likeliest `top_p` of the weight is nucleus sampling.
        let mut draw = rand::random::<f32>() * self.top_p * weights().map(|(_, weight)| weight).sum::<f32>();
        let drawn = weights().find(|(_, weight)| {
            draw -= weight;
            draw <= 0.0
        });
        Some(drawn.map_or(best, |(token, _)| token))
    }
}
