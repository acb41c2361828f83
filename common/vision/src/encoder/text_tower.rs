//! Embeddings of text, in the space of the same model's images.

use half::f16;
use serde::{Deserialize, Serialize};
use tagmill_math::{axpy, normalise};
use tokenizers::{EncodeOptions, Tokenizer};

use super::layers::{Linear, Matrix, Packed};
use super::tensors::decode;
use super::transformer::Transformer;
use super::{EncoderError, Result, unreadable};

/// The token that ends a text, and pads it.
const END: u32 = 1;

/// All that a [`TextEncoder`] needs, in a form that can be stored and that no CPU affects.
#[derive(Serialize, Deserialize)]
pub struct TextWeights {
    pub(super) tokenizer_json: String,
    /// A row of little-endian f16 for each token id.
    #[serde(with = "serde_bytes")]
    pub(super) vocabulary: Vec<u8>,
    pub(super) positions: Vec<f32>,
    pub(super) transformer: Transformer<Matrix>,
    pub(super) head: Linear<Matrix>,
    /// The log-odds that a text describes an image are `logit_scale * cosine + logit_bias`.
    pub logit_scale: f32,
    pub logit_bias: f32,
}

pub struct TextEncoder {
    tokens: Tokens,
    vocabulary: Vec<u8>,
    positions: Vec<f32>,
    transformer: Transformer<Packed>,
    head: Linear<Packed>,
}

impl TextEncoder {
    pub fn new(weights: TextWeights) -> Result<Self> {
        let TextWeights { tokenizer_json, vocabulary, positions, transformer, head, .. } = weights;
        let tokens = Tokens::new(&tokenizer_json, positions.len() / transformer.width())?;
        Ok(Self { tokens, vocabulary, positions, transformer: transformer.pack(), head: head.pack() })
    }

    /// The text's embedding, of unit length. Text beyond the model's context (64 tokens) is ignored.
    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let width = self.transformer.width();
        let mut tokens = self.positions.clone();
        for (token, id) in tokens.chunks_mut(width).zip(self.tokens.ids(text)?) {
            let row = &self.vocabulary[id as usize * 2 * width..][..2 * width];
            axpy(1.0, &decode(row, |bytes| f16::from_le_bytes(bytes).to_f32()), token);
        }
        let mut embedding = self.head.apply(&self.transformer.run(tokens, self.tokens.context - 1));
        normalise(&mut embedding);
        Ok(embedding)
    }
}

/// Text to a full context of token ids. SigLIP was trained with no mask, so the padding is part of its input.
pub(super) struct Tokens {
    tokenizer: Tokenizer,
    context: usize,
}

impl Tokens {
    pub fn new(tokenizer_json: &str, context: usize) -> Result<Self> {
        let tokenizer = tokenizers::from_str(tokenizer_json).map_err(unreadable("tokenizer.json"))?;
        // SigLIP 2 has the same model type, but ends and pads its text with other tokens.
        if tokenizer.token_to_id("</s>") != Some(END) {
            return Err(EncoderError::Unsupported(
                "a tokenizer unlike that of the first SigLIP models".into(),
            ));
        }
        Ok(Self { tokenizer, context })
    }

    /// One more than the highest id.
    pub fn count(&self) -> usize {
        self.tokenizer.get_vocab(true).map(|(_, id)| id as usize + 1).max().unwrap_or(0)
    }

    fn ids(&self, text: &str) -> Result<Vec<u32>> {
        let options = EncodeOptions::no_specials().with_encode_special_tokens(true).without_padding();
        let encodings = self.tokenizer.encode(text, &options).wait().map_err(unreadable("tokenizer.json"))?;
        let mut ids = encodings[0].ids().to_vec();
        ids.truncate(self.context - 1);
        ids.resize(self.context, END);
        Ok(ids)
    }
}
