//! What is particular to SigLIP: its tensors' names, and the attention that pools its image tokens.

use half::f16;
use serde::{Deserialize, Serialize};
use tagmill_math::{F32Matrix, axpy, dot};

use super::checkpoint::{BlockNames, TowerReader};
use super::image_tower::{ImageTower, Pooling};
use super::kernels::{Gelu, exponentiate};
use super::layers::{Dense, Linear, Matrix, Mlp, Packed};
use super::preprocess::Preprocess;
use super::text_tower::Tokens;
use super::transformer::Transformer;
use super::{EncoderError, ImageWeights, Precision, Result, TextWeights, unreadable};

const NAMES: BlockNames = BlockNames {
    attention_norm: "layer_norm1",
    query_key_value: ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    output: "self_attn.out_proj",
    mlp_norm: "layer_norm2",
    layer_scales: [None, None],
};

fn transformer(reader: &TowerReader, tower: &str, final_norm: &str) -> Result<Transformer<Matrix>> {
    let (blocks, final_norm) = (format!("{tower}.encoder.layers"), format!("{tower}.{final_norm}"));
    reader.transformer(&blocks, &NAMES, &final_norm, reader.config.gelu(Gelu::Tanh)?)
}

pub fn image_tower(reader: &TowerReader, preprocess: Preprocess) -> Result<ImageWeights> {
    let (tensors, width) = (reader.tensors, reader.config.width);
    let patch = reader.config.patch_size.unwrap_or(16);
    let patches = tensors.dense("vision_model.embeddings.patch_embedding", width, &[3, patch, patch])?;
    let tokens = preprocess.grid(patch)?.pow(2);
    Ok(ImageWeights(ImageTower {
        preprocess,
        patch,
        patches: patches.store(Precision::F32),
        positions: tensors.read("vision_model.embeddings.position_embedding.weight", &[tokens, width])?,
        transformer: transformer(reader, "vision_model", "post_layernorm")?,
        pooling: Pooling::Probe(Box::new(Probe::read(reader)?)),
    }))
}

pub fn text_tower(reader: &TowerReader, tokenizer_json: &[u8]) -> Result<TextWeights> {
    let (tensors, width) = (reader.tensors, reader.config.width);
    let table = |name| tensors.read(name, &[tensors.rows(name, width)?, width]);
    let tokenizer_json = str::from_utf8(tokenizer_json).map_err(unreadable("tokenizer.json"))?;
    let vocabulary = table("text_model.embeddings.token_embedding.weight")?;
    let positions = table("text_model.embeddings.position_embedding.weight")?;
    if Tokens::new(tokenizer_json, positions.len() / width)?.count() > vocabulary.len() / width {
        return Err(EncoderError::Inconsistent("tokenizer.json has more tokens than the model".into()));
    }
    let vocabulary = vocabulary.into_iter().flat_map(|value| f16::from_f32(value).to_le_bytes()).collect();
    let dimensions = tensors.rows("text_model.head.weight", width)?;
    Ok(TextWeights {
        tokenizer_json: tokenizer_json.to_owned(),
        vocabulary,
        positions,
        transformer: transformer(reader, "text_model", "final_layer_norm")?,
        head: tensors.dense("text_model.head", dimensions, &[width])?.store(Precision::F32),
        logit_scale: f64::from(tensors.read("logit_scale", &[])?[0]).exp() as f32,
        logit_bias: tensors.read("logit_bias", &[])?[0],
    })
}

/// Attention from one learned query to all tokens, then an MLP.
///
/// The query is fixed, so each head's keys reduce to one direction. Values are linear in the tokens, so they
/// are taken of each head's weighted mean instead of each token.
#[derive(Serialize, Deserialize)]
pub struct Probe<M> {
    /// A row a head.
    directions: Vec<f32>,
    value: Linear<M>,
    output: Linear<M>,
    mlp: Mlp<M>,
}

impl Probe<Matrix> {
    fn read(reader: &TowerReader) -> Result<Self> {
        let (tensors, width, heads) = (reader.tensors, reader.config.width, reader.config.heads);
        let probe = tensors.read("vision_model.head.probe", &[width])?;
        let weights = tensors.read("vision_model.head.attention.in_proj_weight", &[3 * width, width])?;
        let bias = tensors.read("vision_model.head.attention.in_proj_bias", &[3 * width])?;
        let [query, key, value] = [0, 1, 2].map(|part| Dense {
            weights: weights[part * width * width..][..width * width].to_vec(),
            bias: bias[part * width..][..width].to_vec(),
        });
        let query = reader.tempered(query);
        // The keys' bias adds the same to every score, which softmax ignores.
        let mut directions = vec![0.0; heads * width];
        for (at, (query_row, key_row)) in
            query.weights.chunks(width).zip(key.weights.chunks(width)).enumerate()
        {
            let direction = &mut directions[at / (width / heads) * width..][..width];
            axpy(dot(query_row, &probe) + query.bias[at], key_row, direction);
        }
        let output = tensors.dense("vision_model.head.attention.out_proj", width, &[width])?;
        Ok(Self {
            directions,
            value: value.store(Precision::F32),
            output: output.store(Precision::F32),
            mlp: reader.mlp("vision_model.head", "layernorm", None, reader.config.gelu(Gelu::Tanh)?)?,
        })
    }

    pub fn pack(self) -> Probe<Packed> {
        let Self { directions, value, output, mlp } = self;
        Probe { directions, value: value.pack(), output: output.pack(), mlp: mlp.pack() }
    }
}

impl Probe<Packed> {
    pub fn pool(&self, tokens: &[f32]) -> Vec<f32> {
        let width = self.value.bias.len();
        let head_width = width / (self.directions.len() / width);
        let mut scores = F32Matrix::new(tokens, width).product(&self.directions);
        for scores in scores.chunks_mut(tokens.len() / width) {
            let total = exponentiate(scores);
            scores.iter_mut().for_each(|score| *score /= total);
        }
        let means = F32Matrix::from_columns(tokens, width).product(&scores);
        let values = self.value.apply(&means);
        let mixed: Vec<f32> = (0..width).map(|at| values[at / head_width * width + at]).collect();
        let mut pooled = self.output.apply(&mixed);
        self.mlp.add_to(&mut pooled, &mut Default::default());
        pooled
    }
}
