//! Settings and weights from a GGUF file. Each is checked to have the shape that the network expects.

use std::fs::File;

use candle_core::Device;
use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{Content, Value};

use crate::Result;
use crate::matrix::{Matrix, numbers};

pub(crate) struct Gguf<'a> {
    pub content: &'a Content,
    pub file: &'a File,
    pub architecture: &'a str,
}

impl Gguf<'_> {
    pub fn setting(&self, key: &str) -> Result<&Value> {
        let key = format!("{}.{key}", self.architecture);
        Ok(self.content.metadata.get(&key).ok_or(format!("its GGUF file lacks `{key}`"))?)
    }

    pub fn count(&self, key: &str) -> Result<usize> {
        let count = usize::try_from(self.setting(key)?.to_u64()?)?;
        if count == 0 { Err(format!("its `{key}` is 0").into()) } else { Ok(count) }
    }

    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        let tensor = self.content.tensor_infos.get(&format!("{name}.weight"));
        Ok(tensor.ok_or(format!("it lacks `{name}`"))?.shape.dims())
    }

    pub fn rows_and_columns(&self, name: &str) -> Result<[usize; 2]> {
        Ok(self.shape(name)?.try_into().map_err(|_| format!("its `{name}` is no matrix"))?)
    }

    fn tensor(&self, name: &str, shape: &[usize]) -> Result<QTensor> {
        let found = self.shape(name)?;
        if found != shape || shape.contains(&0) {
            return Err(format!("its `{name}` has the shape {found:?}, which does not fit its other weights").into());
        }
        Ok(self.content.tensor(&mut { self.file }, &format!("{name}.weight"), &Device::Cpu)?)
    }

    pub fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Matrix> {
        Matrix::new(self.tensor(name, &[rows, columns])?)
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        numbers(&self.tensor(name, &[length])?.dequantize(&Device::Cpu)?)
    }
}
