//! The keys and values that one head remembers, and attention over them.
//!
//! They are kept in half precision, in pages. A page's keys are stored by dimension and its values by token, so that
//! both halves of attention are weighted sums of lines.

use half::f16;

use crate::vectors::{softmax, vectorized, widen};

/// The tokens in a page, and the numbers in a line.
const PAGE: usize = 64;

#[derive(Clone)]
pub(crate) struct Cache {
    head_size: usize,
    pages: Vec<Page>,
}

#[derive(Clone)]
struct Page {
    /// A line for each dimension.
    keys: Vec<[f16; PAGE]>,
    /// A line for each token, and as many again for each further 64 dimensions.
    values: Vec<[f16; PAGE]>,
}

pub(crate) struct Query<'a> {
    pub head: &'a [f32],
    /// It sees the tokens up to this one.
    pub position: usize,
}

impl Cache {
    pub fn new(head_size: usize) -> Self {
        Self { head_size, pages: Vec::new() }
    }

    /// Whatever was at `position` is written over, which is how the cache is cut back.
    pub fn store(&mut self, position: usize, key: &[f32], value: &[f32]) {
        let lines = |count: usize| vec![[f16::ZERO; PAGE]; count];
        while self.pages.len() <= position / PAGE {
            self.pages.push(Page { keys: lines(self.head_size), values: lines(self.head_size.next_multiple_of(PAGE)) });
        }
        let (page, token) = (&mut self.pages[position / PAGE], position % PAGE);
        for (dimension, (key, value)) in key.iter().zip(value).enumerate() {
            page.keys[dimension][token] = f16::from_f32(*key);
            page.values[dimension / PAGE * PAGE + token][dimension % PAGE] = f16::from_f32(*value);
        }
    }

    /// The mix of values for each query.
    pub fn attend(&self, queries: &[Query<'_>]) -> Vec<Vec<f32>> {
        let last = queries.iter().map(|query| query.position).max().unwrap_or_default();
        let pages = &self.pages[..=last / PAGE];
        let mut lines = vec![[0.0; PAGE]; self.head_size.next_multiple_of(PAGE)];

        let mut scores = vec![vec![[0.0; PAGE]; pages.len()]; queries.len()];
        for (number, page) in pages.iter().enumerate() {
            widen_all(&page.keys, &mut lines);
            for (query, scores) in queries.iter().zip(&mut scores) {
                add_weighted(&mut scores[number], query.head, &lines);
            }
        }
        let scale = (self.head_size as f32).sqrt().recip();
        for (query, scores) in queries.iter().zip(&mut scores) {
            let (seen, later) = scores.as_flattened_mut().split_at_mut(query.position + 1);
            seen.iter_mut().for_each(|score| *score *= scale);
            softmax(seen);
            later.fill(0.0);
        }

        let mut mixes = vec![vec![[0.0; PAGE]; lines.len() / PAGE]; queries.len()];
        for (number, page) in pages.iter().enumerate() {
            widen_all(&page.values, &mut lines);
            for (mix, scores) in mixes.iter_mut().zip(&scores) {
                for (sum, lines) in mix.iter_mut().zip(lines.chunks(PAGE)) {
                    add_weighted(sum, &scores[number], lines);
                }
            }
        }
        mixes.iter().map(|mix| mix.as_flattened()[..self.head_size].to_vec()).collect()
    }
}

fn widen_all(stored: &[[f16; PAGE]], lines: &mut [[f32; PAGE]]) {
    vectorized(
        #[inline(always)]
        || {
            for (wide, stored) in lines.as_flattened_mut().iter_mut().zip(stored.as_flattened()) {
                *wide = widen(*stored);
            }
        },
    );
}

fn add_weighted(sum: &mut [f32; PAGE], weights: &[f32], lines: &[[f32; PAGE]]) {
    vectorized(
        #[inline(always)]
        || {
            // A copy stays in registers.
            let mut total = *sum;
            for (weight, line) in weights.iter().zip(lines) {
                for lane in 0..PAGE {
                    total[lane] += weight * line[lane];
                }
            }
            *sum = total;
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attention_is_the_softmax_of_the_scores_of_the_earlier_tokens() {
        let mut random = fastrand::Rng::with_seed(1);
        for head_size in [2, 16, 64, 80, 128] {
            let mut head = || Vec::from_iter((0..head_size).map(|_| random.f32() * 4.0 - 2.0));
            let tokens = Vec::from_iter((0..150).map(|_| (head(), head())));
            let mut cache = Cache::new(head_size);
            (0..200).for_each(|position| cache.store(position, &head(), &head()));
            tokens.iter().enumerate().for_each(|(position, (key, value))| cache.store(position, key, value));
            let head = head();
            let queries = [0, 63, 64, 149].map(|position| Query { head: &head, position });

            for (query, mix) in queries.iter().zip(cache.attend(&queries)) {
                let seen = &tokens[..=query.position];
                let score = |key: &[f32]| key.iter().zip(&head).map(|(key, query)| key * query).sum::<f32>();
                let weights =
                    Vec::from_iter(seen.iter().map(|(key, _)| (score(key) / (head_size as f32).sqrt()).exp()));
                for dimension in 0..head_size {
                    let sum: f32 =
                        seen.iter().zip(&weights).map(|((_, value), weight)| value[dimension] * weight).sum();
                    assert!((mix[dimension] - sum / weights.iter().sum::<f32>()).abs() < 0.005);
                }
            }
        }
    }
}
