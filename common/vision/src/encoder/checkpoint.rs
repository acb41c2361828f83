//! From a model's files to the weights of its towers.

use rayon::prelude::*;

use super::config::{Architecture, Tower};
use super::kernels::Gelu;
use super::layers::{Dense, Matrix, Mlp};
use super::preprocess::Preprocess;
use super::tensors::Tensors;
use super::transformer::{Block, Transformer};
use super::{ImageWeights, Precision, Result, TextWeights, dinov2, siglip};

/// A SigLIP or DINOv2 model in the format of transformers.
pub struct Checkpoint<'a> {
    architecture: Architecture,
    preprocess: Preprocess,
    tensors: Tensors<'a>,
}

impl<'a> Checkpoint<'a> {
    /// Takes the contents of `config.json`, `preprocessor_config.json` and `model.safetensors`.
    pub fn new(config_json: &[u8], preprocessor_json: &[u8], safetensors: &'a [u8]) -> Result<Self> {
        Ok(Self {
            architecture: Architecture::parse(config_json)?,
            preprocess: Preprocess::parse(preprocessor_json)?,
            tensors: Tensors::new(safetensors)?,
        })
    }

    /// Whether the model embeds text, and so comes with a `tokenizer.json`.
    pub fn has_text_tower(&self) -> bool {
        matches!(self.architecture, Architecture::Siglip { .. })
    }

    pub fn image_tower(&self, precision: Precision) -> Result<ImageWeights> {
        let reader = |config| TowerReader { tensors: &self.tensors, config, precision };
        match &self.architecture {
            Architecture::Siglip { vision, .. } => siglip::image_tower(&reader(vision), self.preprocess),
            Architecture::Dinov2(tower) => dinov2::image_tower(&reader(tower), self.preprocess),
        }
    }

    /// `None` for a model without a text tower.
    pub fn text_tower(&self, tokenizer_json: &[u8], precision: Precision) -> Result<Option<TextWeights>> {
        let Architecture::Siglip { text, .. } = &self.architecture else { return Ok(None) };
        siglip::text_tower(&TowerReader { tensors: &self.tensors, config: text, precision }, tokenizer_json)
            .map(Some)
    }
}

/// What an architecture calls the parts of a block.
pub struct BlockNames {
    pub attention_norm: &'static str,
    pub query_key_value: [&'static str; 3],
    pub output: &'static str,
    pub mlp_norm: &'static str,
    /// Gains on what attention and the MLP add to a token.
    pub layer_scales: [Option<&'static str>; 2],
}

/// Reads the parts that all towers share.
pub struct TowerReader<'a> {
    pub tensors: &'a Tensors<'a>,
    pub config: &'a Tower,
    pub precision: Precision,
}

impl TowerReader<'_> {
    pub fn transformer(
        &self,
        blocks: &str,
        names: &BlockNames,
        final_norm: &str,
        gelu: Gelu,
    ) -> Result<Transformer<Matrix>> {
        let &Tower { width, layers, heads, epsilon, .. } = self.config;
        // Reading the last block first checks the config's sizes before they size anything.
        self.tensors.norm(&format!("{blocks}.{}.{}", layers - 1, names.mlp_norm), width, epsilon)?;
        let blocks: Vec<_> = (0..layers)
            .into_par_iter()
            .map(|at| self.block(&format!("{blocks}.{at}"), names, gelu))
            .collect();
        Ok(Transformer {
            heads,
            spare: Default::default(),
            blocks: blocks.into_iter().collect::<Result<_>>()?,
            final_norm: self.tensors.norm(final_norm, width, epsilon)?,
        })
    }

    fn block(&self, prefix: &str, names: &BlockNames, gelu: Gelu) -> Result<Block<Matrix>> {
        let &Tower { width, epsilon, .. } = self.config;
        let square = |name: &str| self.tensors.dense(&format!("{prefix}.{name}"), width, &[width]);
        let [query, key, value] = names.query_key_value.map(square);
        let query_key_value = Dense::stack([self.tempered(query?), key?, value?]);
        let norm = self.tensors.norm(&format!("{prefix}.{}", names.attention_norm), width, epsilon)?;
        let output = self.layer_scaled(square(names.output)?, prefix, names.layer_scales[0])?;
        Ok(Block {
            norm,
            query_key_value: query_key_value.store(self.precision),
            output: output.store(self.precision),
            mlp: self.mlp(prefix, names.mlp_norm, names.layer_scales[1], gelu)?,
        })
    }

    pub fn mlp(
        &self,
        prefix: &str,
        norm: &str,
        layer_scale: Option<&str>,
        gelu: Gelu,
    ) -> Result<Mlp<Matrix>> {
        let &Tower { width, epsilon, .. } = self.config;
        let hidden = self.tensors.rows(&format!("{prefix}.mlp.fc1.weight"), width)?;
        let up = self.tensors.dense(&format!("{prefix}.mlp.fc1"), hidden, &[width])?;
        let norm = self.tensors.norm(&format!("{prefix}.{norm}"), width, epsilon)?;
        let down = self.tensors.dense(&format!("{prefix}.mlp.fc2"), width, &[hidden])?;
        let down = self.layer_scaled(down, prefix, layer_scale)?;
        Ok(Mlp { norm, up: up.store(self.precision), gelu, down: down.store(self.precision) })
    }

    /// Folds attention's division by the root of a head's width into the queries.
    pub fn tempered(&self, query: Dense) -> Dense {
        let factor = ((self.config.width / self.config.heads) as f32).sqrt().recip();
        query.scale_outputs(&vec![factor; self.config.width])
    }

    fn layer_scaled(&self, dense: Dense, prefix: &str, name: Option<&str>) -> Result<Dense> {
        let Some(name) = name else { return Ok(dense) };
        Ok(dense.scale_outputs(&self.tensors.read(&format!("{prefix}.{name}"), &[self.config.width])?))
    }
}
