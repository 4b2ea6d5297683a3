//! How sure a pass rate is, and whether two of them differ.

/// The quantile of the normal distribution that leaves 2.5% on each side.
const Z: f64 = 1.959_963_984_540_054;
/// With more differences than this, patterns of signs are drawn and not all counted.
const MAX_COUNTED: usize = 20;
const DRAWS: u32 = 10_000;
const SEED: u64 = 1;
/// Sums that differ by less are equal, but for rounding.
const TOLERANCE: f64 = 1e-9;

/// The 95% Wilson interval of a rate that was seen in this many cases.
pub fn interval(rate: f64, cases: usize) -> [f64; 2] {
    let cases = cases as f64;
    let centre = rate + Z * Z / (2.0 * cases);
    let reach = Z * (rate * (1.0 - rate) / cases + Z * Z / (4.0 * cases * cases)).sqrt();
    [centre - reach, centre + reach].map(|bound| (bound / (1.0 + Z * Z / cases)).clamp(0.0, 1.0))
}

/// The chance of a sum at least as far from 0 as that of `differences`, if each were as likely to have the other sign.
pub fn p_value(differences: &[f64]) -> f64 {
    let sizes: Vec<_> =
        differences.iter().map(|difference| difference.abs()).filter(|size| *size > TOLERANCE).collect();
    let observed = differences.iter().sum::<f64>().abs();
    let is_as_far = |sum: &f64| sum.abs() >= observed - TOLERANCE;
    if sizes.len() <= MAX_COUNTED {
        let with_either_sign =
            |sums: Vec<f64>, size: &f64| sums.iter().flat_map(|sum| [sum + size, sum - size]).collect();
        let sums = sizes.iter().fold(vec![0.0], with_either_sign);
        return sums.iter().filter(|sum| is_as_far(sum)).count() as f64 / sums.len() as f64;
    }
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut draw = || sizes.iter().map(|size| if random.bool() { *size } else { -size }).sum::<f64>();
    let as_far = (0..DRAWS).map(|_| draw()).filter(is_as_far).count();
    // The pattern that was seen counts too, so the chance is never 0.
    (as_far + 1) as f64 / f64::from(DRAWS + 1)
}
