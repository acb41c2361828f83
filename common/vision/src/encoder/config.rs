//! A model's `config.json`. Absent fields take the defaults that transformers gives them.

use serde::Deserialize;

use super::kernels::Gelu;
use super::{EncoderError, Result, unreadable};

pub enum Architecture {
    Siglip { vision: Tower, text: Tower },
    Dinov2(Tower),
}

#[derive(Deserialize)]
#[serde(default)]
pub struct Tower {
    #[serde(rename = "hidden_size")]
    pub width: usize,
    #[serde(rename = "num_hidden_layers")]
    pub layers: usize,
    #[serde(rename = "num_attention_heads")]
    pub heads: usize,
    #[serde(rename = "layer_norm_eps")]
    pub epsilon: f32,
    pub patch_size: Option<usize>,
    hidden_act: Option<String>,
    use_swiglu_ffn: bool,
}

impl Default for Tower {
    fn default() -> Self {
        Self {
            width: 768,
            layers: 12,
            heads: 12,
            epsilon: 1e-6,
            patch_size: None,
            hidden_act: None,
            use_swiglu_ffn: false,
        }
    }
}

impl Architecture {
    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Config {
            model_type: String,
            #[serde(default)]
            vision_config: Tower,
            #[serde(default)]
            text_config: Tower,
        }
        let config: Config = serde_json::from_slice(json).map_err(unreadable("config.json"))?;
        match config.model_type.as_str() {
            "siglip" => Ok(Self::Siglip {
                vision: config.vision_config.checked()?,
                text: config.text_config.checked()?,
            }),
            "dinov2" => {
                let tower: Tower = serde_json::from_slice(json).map_err(unreadable("config.json"))?;
                Ok(Self::Dinov2(tower.checked()?))
            }
            other => Err(EncoderError::Unsupported(format!(
                "an encoder must be of type siglip or dinov2; type {other:?}"
            ))),
        }
    }
}

impl Tower {
    fn checked(self) -> Result<Self> {
        if self.use_swiglu_ffn {
            return Err(EncoderError::Unsupported("a model with SwiGLU layers".into()));
        }
        if [self.width, self.layers, self.heads].contains(&0) || self.patch_size == Some(0) {
            return Err(EncoderError::Inconsistent("config.json has a size of zero".into()));
        }
        if !self.width.is_multiple_of(self.heads) {
            let cause = format!("a width of {} does not divide among {} heads", self.width, self.heads);
            return Err(EncoderError::Inconsistent(cause));
        }
        Ok(self)
    }

    pub fn gelu(&self, default: Gelu) -> Result<Gelu> {
        match self.hidden_act.as_deref() {
            None => Ok(default),
            Some("gelu") => Ok(Gelu::Erf),
            Some("gelu_pytorch_tanh" | "gelu_new") => Ok(Gelu::Tanh),
            Some(other) => Err(EncoderError::Unsupported(format!("the activation {other:?}"))),
        }
    }
}
