//! A matrix of weights, in the fastest form that its numbers and the processor allow.

use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{Device, Module, Tensor};

use crate::Result;

pub(crate) enum Matrix {
    #[cfg(target_arch = "x86_64")]
    Tiles(crate::tiles::Tiles),
    Candle {
        weights: QMatMul,
        columns: usize,
    },
}

impl Matrix {
    pub fn new(tensor: QTensor) -> Result<Self> {
        #[cfg(target_arch = "x86_64")]
        if tensor.dtype() == candle_core::quantized::GgmlDType::Q8_0
            && let Some(tiles) = crate::tiles::Tiles::new(&tensor.data()?, tensor.shape().dim(0)?)
        {
            return Ok(Self::Tiles(tiles));
        }
        Ok(Self::Candle { columns: tensor.shape().dim(1)?, weights: QMatMul::from_qtensor(tensor)? })
    }

    pub fn row(&self, row: u32) -> Result<Vec<f32>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Tiles(tiles) => Ok(tiles.row(row as usize)),
            Self::Candle { weights, .. } => numbers(&weights.embedding(&Tensor::new(&[row], &Device::Cpu)?)?),
        }
    }

    /// `inputs` has a row for each token, and so has the result.
    pub fn multiply(&self, inputs: &[f32]) -> Result<Vec<f32>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Tiles(tiles) => Ok(tiles.multiply(inputs)),
            Self::Candle { weights, columns } => {
                numbers(&weights.forward(&Tensor::from_slice(inputs, ((), *columns), &Device::Cpu)?)?)
            }
        }
    }
}

pub(crate) fn numbers(tensor: &Tensor) -> Result<Vec<f32>> {
    Ok(tensor.flatten_all()?.to_vec1()?)
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::GgmlDType;

    use super::*;

    #[test]
    fn a_matrix_of_any_shape_multiplies_as_its_plain_numbers_do() {
        let mut random = fastrand::Rng::with_seed(1);
        for kind in [GgmlDType::Q8_0, GgmlDType::Q4_0, GgmlDType::F32].repeat(20) {
            let (rows, columns, tokens) = (random.usize(1..50), 32 * random.usize(1..5), random.usize(1..11));
            let mut table = |rows: usize| {
                let values = (0..rows * columns).map(|_| random.f32() - 0.5).collect();
                Tensor::from_vec(values, (rows, columns), &Device::Cpu).unwrap()
            };
            let (stored, inputs) = (QTensor::quantize(&table(rows), kind).unwrap(), table(tokens));
            let plain = stored.dequantize(&Device::Cpu).unwrap();
            let matrix = Matrix::new(stored).unwrap();

            let product = matrix.multiply(&numbers(&inputs).unwrap()).unwrap();

            let expected = numbers(&inputs.matmul(&plain.t().unwrap()).unwrap()).unwrap();
            // candle rounds its inputs to 8 bits.
            let tolerance = if matches!(matrix, Matrix::Candle { .. }) { 0.03 } else { 0.000_1 };
            assert_eq!(product.len(), expected.len());
            assert!(product.iter().zip(expected).all(|(ours, plain)| (ours - plain).abs() < tolerance), "{kind:?}");
            assert_eq!(matrix.row(rows as u32 - 1).unwrap(), numbers(&plain.get(rows - 1).unwrap()).unwrap());
        }
    }
}
