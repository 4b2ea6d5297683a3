//! Multiplying by 8-bit weights with AVX2, which is where nearly all of a model's time goes.
//!
//! GGUF's Q8_0 stores a row as blocks of 32 weights with one scale. Here 16 rows are interleaved into a tile, so that
//! each lane of a register sums one row and no sum crosses lanes. Inputs are rounded to 16 bits.

use std::arch::x86_64::{__m256, _MM_HINT_T0};
use std::array;

use half::f16;
use pulp::cast;
use pulp::x86::V3;
use rayon::prelude::*;

use crate::quantize::{BLOCK, StoredBlock};
use crate::vectors::{largest, rounded, widen};

const ROWS: usize = 16;
const PAIRS: usize = BLOCK / 2;
/// The tokens that share one pass over a tile. Their sums take half of the registers.
const TOKENS: usize = 4;
/// How many blocks ahead the weights are asked for, since the processor's own guess stops at each page.
const LOOKAHEAD: usize = 4;

pub(crate) struct Tiles {
    simd: V3,
    rows: usize,
    blocks_in_row: usize,
    blocks: Vec<WeightBlock>,
}

/// One block of each row of a tile.
#[derive(Default)]
#[repr(C, align(32))]
struct WeightBlock {
    pairs: [[[i8; 2]; ROWS]; PAIRS],
    scales: [f16; ROWS],
}

struct InputBlock {
    pairs: [[i16; 2]; PAIRS],
    scale: f32,
}

impl Tiles {
    /// From a matrix in Q8_0, if the processor has AVX2.
    pub fn new(stored: &[u8], rows: usize) -> Option<Self> {
        let simd = V3::try_new()?;
        let stored: &[StoredBlock] = stored.as_chunks().0;
        let blocks_in_row = stored.len() / rows;
        let interleave = |index: usize| {
            let (tile, column) = (index / blocks_in_row, index % blocks_in_row);
            WeightBlock::of(stored.iter().skip(tile * ROWS * blocks_in_row + column).step_by(blocks_in_row))
        };
        let blocks = (0..rows.div_ceil(ROWS) * blocks_in_row).into_par_iter().map(interleave).collect();
        Some(Self { simd, rows, blocks_in_row, blocks })
    }

    pub fn row(&self, row: usize) -> Vec<f32> {
        let tile = &self.blocks[row / ROWS * self.blocks_in_row..][..self.blocks_in_row];
        let weights = |block: &WeightBlock| {
            let scale = widen(block.scales[row % ROWS]);
            block.pairs.map(|pair| pair[row % ROWS].map(|weight| f32::from(weight) * scale))
        };
        tile.iter().flat_map(weights).flatten().collect()
    }

    /// `inputs` has a row for each token, and so has the result.
    pub fn multiply(&self, inputs: &[f32]) -> Vec<f32> {
        let inputs: Vec<_> = inputs.as_chunks().0.par_iter().with_min_len(512).map(InputBlock::of).collect();
        let inputs: Vec<_> = inputs.chunks(self.blocks_in_row).collect();
        let mut by_tile = vec![[0.0; ROWS]; self.rows.div_ceil(ROWS) * inputs.len()];
        let tiles = self.blocks.par_chunks(self.blocks_in_row).zip(by_tile.par_chunks_mut(inputs.len()));
        tiles.for_each(|(tile, outputs)| {
            let (groups, rest) = inputs.as_chunks::<TOKENS>();
            let (group_outputs, rest_outputs) = outputs.as_chunks_mut::<TOKENS>();
            for (group, outputs) in groups.iter().zip(group_outputs) {
                *outputs = self.simd.vectorize(
                    #[inline(always)]
                    || multiply_tile(self.simd, tile, group),
                );
            }
            for (input, output) in rest.iter().zip(rest_outputs) {
                [*output] = self.simd.vectorize(
                    #[inline(always)]
                    || multiply_tile(self.simd, tile, &[input]),
                );
            }
        });
        let mut by_token = vec![0.0; self.rows * inputs.len()];
        by_token.par_chunks_mut(self.rows).enumerate().for_each(|(token, row)| {
            for (part, output) in row.chunks_mut(ROWS).zip(by_tile[token..].iter().step_by(inputs.len())) {
                part.copy_from_slice(&output[..part.len()]);
            }
        });
        by_token
    }
}

impl WeightBlock {
    /// Rows that the last tile lacks are zero.
    fn of<'a>(rows: impl Iterator<Item = &'a StoredBlock>) -> Self {
        let mut block = Self::default();
        for (row, [low, high, weights @ ..]) in rows.take(ROWS).enumerate() {
            block.scales[row] = f16::from_le_bytes([*low, *high]);
            for (pair, weights) in block.pairs.iter_mut().zip(weights.as_chunks().0) {
                pair[row] = weights.map(u8::cast_signed);
            }
        }
        block
    }
}

impl InputBlock {
    fn of(values: &[f32; BLOCK]) -> Self {
        let scale = (largest(values) / f32::from(i16::MAX)).max(f32::MIN_POSITIVE);
        let inverse = scale.recip();
        Self { pairs: cast(values.map(|value| rounded(value * inverse))), scale }
    }
}

/// A register holds 8 rows, so each token has two.
#[inline(always)]
fn multiply_tile<const N: usize>(simd: V3, tile: &[WeightBlock], inputs: &[&[InputBlock]; N]) -> [[f32; ROWS]; N] {
    let V3 { sse, avx, avx2, fma, .. } = simd;
    let mut totals = [[avx._mm256_setzero_ps(); 2]; N];
    for (index, block) in tile.iter().enumerate() {
        let ahead = tile.as_ptr().wrapping_add(index + LOOKAHEAD).cast::<i8>();
        for line in (0..size_of::<WeightBlock>()).step_by(64) {
            sse._mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(line));
        }
        let inputs: [_; N] = array::from_fn(|token| &inputs[token][index]);
        let mut sums = [[avx._mm256_setzero_si256(); 2]; N];
        for (pair, weights) in block.pairs.iter().enumerate() {
            let [low, high] = cast(*weights);
            let weights = [avx2._mm256_cvtepi8_epi16(low), avx2._mm256_cvtepi8_epi16(high)];
            for (sums, input) in sums.iter_mut().zip(inputs) {
                let values = avx._mm256_set1_epi32(cast(input.pairs[pair]));
                for half in 0..2 {
                    sums[half] = avx2._mm256_add_epi32(sums[half], avx2._mm256_madd_epi16(weights[half], values));
                }
            }
        }
        let scales: [__m256; 2] = cast(block.scales.map(widen));
        for token in 0..N {
            for half in 0..2 {
                let scale = avx._mm256_mul_ps(scales[half], avx._mm256_set1_ps(inputs[token].scale));
                let sum = avx._mm256_cvtepi32_ps(sums[token][half]);
                totals[token][half] = fma._mm256_fmadd_ps(sum, scale, totals[token][half]);
            }
        }
    }
    totals.map(cast)
}
