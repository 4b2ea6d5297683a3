//! Arithmetic on one row of numbers.

use half::f16;

/// Runs `work` with AVX2 if the processor has it. Only what is inlined into `work` gains, so mark the closure.
#[inline(always)]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        return simd.vectorize(work);
    }
    work()
}

/// `f16::to_f32` for a finite number, with no branch, so that a loop of it is vectorised.
#[inline(always)]
pub(crate) fn widen(number: f16) -> f32 {
    const SIGN_EXPONENT_AND_FRACTION: u32 = 0x8FFF_E000;
    // The biases of the two exponents differ by 112.
    const REBIAS: f32 = (1_u128 << 112) as f32;
    let shifted = i32::from(number.to_bits().cast_signed()) << 13;
    f32::from_bits(shifted.cast_unsigned() & SIGN_EXPONENT_AND_FRACTION) * REBIAS
}

/// The nearest whole number, if that fits 16 bits. Unlike `round`, a loop of it is vectorised.
#[inline(always)]
pub(crate) fn rounded(value: f32) -> i16 {
    // Adding this pushes the fraction out, and leaves the whole part in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    (value + ROUNDER).to_bits() as i16
}

/// The largest magnitude. Comparing bits gives the same order, and is vectorised.
#[inline(always)]
pub(crate) fn largest(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().fold(0, |largest, value| value.abs().to_bits().max(largest)))
}

pub(crate) fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// Scales `row` to a root mean square of 1, and then by `weights`.
pub(crate) fn normalize(row: &mut [f32], weights: &[f32], epsilon: f32) {
    let mean_square = row.iter().map(|value| value * value).sum::<f32>() / row.len() as f32;
    let scale = (mean_square + epsilon).sqrt().recip();
    row.iter_mut().zip(weights).for_each(|(value, weight)| *value *= scale * weight);
}

pub(crate) fn softmax(scores: &mut [f32]) {
    let highest = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    scores.iter_mut().for_each(|score| *score = (*score - highest).exp());
    let scale = scores.iter().sum::<f32>().recip();
    scores.iter_mut().for_each(|score| *score *= scale);
}

/// Turns each pair of neighbours in `head` by an angle, given as its sine and cosine.
pub(crate) fn rotate(head: &mut [f32], angles: &[(f32, f32)]) {
    for ([x, y], (sin, cos)) in head.as_chunks_mut().0.iter_mut().zip(angles) {
        (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_finite_number_is_widened_exactly() {
        for number in (0..=u16::MAX).map(f16::from_bits).filter(|number| number.is_finite()) {
            assert_eq!(widen(number).to_bits(), number.to_f32().to_bits());
        }
    }
}
