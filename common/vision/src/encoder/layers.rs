//! The layers that treat each token by itself. Each is generic over its matrices: stored, or packed to run.

use serde::{Deserialize, Serialize};
use tagmill_math::{Buffer, F32Matrix, Int8Matrix, QuantisedRows, axpy};

use super::kernels::{self, Gelu};
use super::tensors::decode;

/// The arithmetic of a tower's large matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Precision {
    Int8,
    /// The reference for `Int8`: slower, and four times the size.
    F32,
}

#[derive(Serialize, Deserialize)]
pub enum Matrix {
    Int8(QuantisedRows),
    /// Little-endian, row by row.
    F32(#[serde(with = "serde_bytes")] Vec<u8>),
}

pub enum Packed {
    Int8(Int8Matrix),
    F32(F32Matrix),
}

/// A linear layer while it is being converted.
pub struct Dense {
    /// A row an output.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Dense {
    fn inputs(&self) -> usize {
        self.weights.len() / self.bias.len()
    }

    /// One layer with the outputs of all these.
    pub fn stack(parts: [Self; 3]) -> Self {
        let (weights, bias): (Vec<_>, Vec<_>) =
            parts.into_iter().map(|part| (part.weights, part.bias)).unzip();
        Self { weights: weights.concat(), bias: bias.concat() }
    }

    pub fn scale_outputs(mut self, factors: &[f32]) -> Self {
        let inputs = self.inputs();
        for ((row, bias), factor) in self.weights.chunks_mut(inputs).zip(&mut self.bias).zip(factors) {
            row.iter_mut().for_each(|weight| *weight *= factor);
            *bias *= factor;
        }
        self
    }

    pub fn store(self, precision: Precision) -> Linear<Matrix> {
        let matrix = match precision {
            Precision::Int8 => Matrix::Int8(QuantisedRows::new(&self.weights, self.inputs())),
            Precision::F32 => Matrix::F32(self.weights.into_iter().flat_map(f32::to_le_bytes).collect()),
        };
        Linear { matrix, bias: self.bias }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Linear<M> {
    matrix: M,
    pub bias: Vec<f32>,
}

impl Linear<Matrix> {
    pub fn pack(self) -> Linear<Packed> {
        let matrix = match self.matrix {
            Matrix::Int8(rows) => Packed::Int8(Int8Matrix::new(&rows)),
            Matrix::F32(bytes) => {
                let weights = decode(&bytes, f32::from_le_bytes);
                Packed::F32(F32Matrix::new(&weights, weights.len() / self.bias.len()))
            }
        };
        Linear { matrix, bias: self.bias }
    }
}

impl Linear<Packed> {
    pub fn apply(&self, inputs: &[f32]) -> Vec<f32> {
        let mut outputs = self.product(inputs, &mut Buffer::default()).to_vec();
        outputs.chunks_mut(self.bias.len()).for_each(|output| axpy(1.0, &self.bias, output));
        outputs
    }

    /// Adds the layer's outputs to `tokens`.
    pub fn add_to(&self, tokens: &mut [f32], inputs: &[f32], buffer: &mut Buffer) {
        kernels::add_biased(self.product(inputs, buffer), &self.bias, tokens);
    }

    /// The outputs without their bias, which the caller adds in a pass that it makes anyway.
    pub fn product<'a>(&self, inputs: &[f32], buffer: &'a mut Buffer) -> &'a mut [f32] {
        let cols = match &self.matrix {
            Packed::Int8(matrix) => matrix.cols(),
            Packed::F32(matrix) => matrix.cols(),
        };
        let outputs = buffer.sized(inputs.len() / cols * self.bias.len());
        self.product_into(inputs, outputs);
        outputs
    }

    pub fn product_into(&self, inputs: &[f32], outputs: &mut [f32]) {
        match &self.matrix {
            Packed::Int8(matrix) => matrix.product_into(inputs, outputs),
            Packed::F32(matrix) => matrix.product_into(inputs, outputs),
        }
    }
}

/// Layer normalisation.
#[derive(Serialize, Deserialize)]
pub struct Norm {
    pub gain: Vec<f32>,
    pub shift: Vec<f32>,
    pub epsilon: f32,
}

impl Norm {
    pub fn apply<'a>(&self, tokens: &[f32], buffer: &'a mut Buffer) -> &'a [f32] {
        let normed = buffer.sized(tokens.len());
        kernels::layer_norm(tokens, &self.gain, &self.shift, self.epsilon, normed);
        normed
    }
}

#[derive(Serialize, Deserialize)]
pub struct Mlp<M> {
    pub norm: Norm,
    pub up: Linear<M>,
    pub gelu: Gelu,
    pub down: Linear<M>,
}

impl Mlp<Matrix> {
    pub fn pack(self) -> Mlp<Packed> {
        Mlp { norm: self.norm, up: self.up.pack(), gelu: self.gelu, down: self.down.pack() }
    }
}

impl Mlp<Packed> {
    pub fn add_to(&self, tokens: &mut [f32], [narrow, wide]: &mut Buffers) {
        let hidden = self.up.product(self.norm.apply(tokens, narrow), wide);
        self.gelu.apply_biased(hidden, &self.up.bias);
        self.down.add_to(tokens, hidden, narrow);
    }
}

/// Room for a layer's inputs and outputs, kept from one layer to the next.
pub type Buffers = [Buffer; 2];
