//! Weights to 8 bits, in GGUF's Q8_0: blocks of 32 weights with one scale.

use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};
use half::{bf16, f16};

use crate::Result;
use crate::vectors::{largest, rounded, widen};

pub(crate) const BLOCK: usize = 32;
/// Its scale, and then its weights.
pub(crate) type StoredBlock = [u8; 2 + BLOCK];

/// `bytes` are little-endian numbers of that type. A vector, or a matrix whose rows are no whole blocks, keeps 32 bits.
pub fn quantize(bytes: &[u8], dtype: DType, shape: &[usize]) -> Result<QTensor> {
    let has_whole_blocks = matches!(shape, [_, columns] if columns.is_multiple_of(BLOCK));
    let blocks = match dtype {
        DType::BF16 if has_whole_blocks => blocks(bytes, |bits| bf16::from_le_bytes(bits).to_f32()),
        DType::F16 if has_whole_blocks => blocks(bytes, |bits| widen(f16::from_le_bytes(bits))),
        DType::F32 if has_whole_blocks => blocks(bytes, f32::from_le_bytes),
        _ => {
            return Ok(QTensor::quantize(
                &Tensor::from_raw_buffer(bytes, dtype, shape, &Device::Cpu)?,
                GgmlDType::F32,
            )?);
        }
    };
    Ok(qtensor_from_ggml(GgmlDType::Q8_0, blocks.as_flattened(), shape.to_vec(), &Device::Cpu)?)
}

fn blocks<const SIZE: usize>(bytes: &[u8], read: impl Fn([u8; SIZE]) -> f32) -> Vec<StoredBlock> {
    let block = |numbers: &[[u8; SIZE]; BLOCK]| {
        let values = numbers.map(&read);
        let scale = (largest(&values) / f32::from(i8::MAX)).max(f32::MIN_POSITIVE);
        let inverse = scale.recip();
        let mut block = [0; 2 + BLOCK];
        block[..2].copy_from_slice(&f16::from_f32(scale).to_le_bytes());
        block[2..].copy_from_slice(&values.map(|value| rounded(value * inverse) as u8));
        block
    };
    bytes.as_chunks().0.as_chunks().0.iter().map(block).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::numbers;

    #[test]
    fn each_weight_stays_within_a_step_of_its_block() {
        let mut random = fastrand::Rng::with_seed(1);
        let values = Vec::from_iter((0..320).map(|index| if index < 32 { 0.0 } else { random.f32() * 2.0 - 1.0 }));
        let stored = [
            (DType::BF16, Vec::from_iter(values.iter().flat_map(|value| bf16::from_f32(*value).to_le_bytes()))),
            (DType::F16, Vec::from_iter(values.iter().flat_map(|value| f16::from_f32(*value).to_le_bytes()))),
            (DType::F32, Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()))),
        ];
        for (dtype, bytes) in stored {
            for (shape, kind) in [([5, 64], GgmlDType::Q8_0), ([16, 20], GgmlDType::F32)] {
                let tensor = quantize(&bytes, dtype, &shape).unwrap();

                let read = numbers(&tensor.dequantize(&Device::Cpu).unwrap()).unwrap();
                assert_eq!((tensor.dtype(), read.len()), (kind, values.len()));
                assert!(read.iter().zip(&values).all(|(read, value)| (read - value).abs() < 1.0 / 127.0));
            }
        }
    }
}
