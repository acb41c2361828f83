//! Named tensors of a safetensors file, as f32 and with their shapes checked.

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::layers::{Dense, Norm};
use super::{EncoderError, Result, unreadable};

pub struct Tensors<'a>(SafeTensors<'a>);

impl<'a> Tensors<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        SafeTensors::deserialize(bytes).map(Self).map_err(unreadable("model.safetensors"))
    }

    fn view(&self, name: &str) -> Result<TensorView<'a>> {
        self.0.tensor(name).map_err(|_| EncoderError::Inconsistent(format!("tensor {name} is missing")))
    }

    /// How many rows of `cols` values a tensor holds, if it holds any.
    pub fn rows(&self, name: &str, cols: usize) -> Result<usize> {
        Ok((self.view(name)?.shape().iter().product::<usize>() / cols).max(1))
    }

    /// A tensor of this shape, give or take axes of length one.
    pub fn read(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let view = self.view(name)?;
        if !view.shape().iter().filter(|&&len| len != 1).eq(shape.iter().filter(|&&len| len != 1)) {
            let cause = format!("tensor {name} has shape {:?}, not {shape:?}", view.shape());
            return Err(EncoderError::Inconsistent(cause));
        }
        let values = match view.dtype() {
            Dtype::F32 => decode(view.data(), f32::from_le_bytes),
            Dtype::F16 => decode(view.data(), |bytes| f16::from_le_bytes(bytes).to_f32()),
            Dtype::BF16 => decode(view.data(), |bytes| bf16::from_le_bytes(bytes).to_f32()),
            other => return Err(EncoderError::Unsupported(format!("tensor {name}'s type, {other:?},"))),
        };
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(unreadable("model.safetensors")(format!("tensor {name} holds a NaN or an infinity")));
        }
        Ok(values)
    }

    /// The weight and bias under `prefix`, of a layer whose outputs each see an input of this shape.
    pub fn dense(&self, prefix: &str, outputs: usize, input: &[usize]) -> Result<Dense> {
        Ok(Dense {
            weights: self.read(&format!("{prefix}.weight"), &[&[outputs], input].concat())?,
            bias: self.read(&format!("{prefix}.bias"), &[outputs])?,
        })
    }

    pub fn norm(&self, prefix: &str, width: usize, epsilon: f32) -> Result<Norm> {
        let Dense { weights, bias } = self.dense(prefix, width, &[])?;
        Ok(Norm { gain: weights, shift: bias, epsilon })
    }
}

pub fn decode<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| value(bytes)).collect()
}
