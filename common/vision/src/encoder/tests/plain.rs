//! Tiny random checkpoints, and their forward passes written the obvious way in f64.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use image::RgbImage;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::encoder::kernels::Gelu;

pub const WIDTH: usize = 48;
pub const HEADS: usize = 3;
pub const LAYERS: usize = 2;
pub const PATCH: usize = 4;
pub const SIDE: usize = 32;
pub const CONTEXT: usize = 8;

type Rows = Vec<Vec<f64>>;

pub fn gelu(gelu: Gelu, x: f64) -> f64 {
    match gelu {
        Gelu::Tanh => x / 2.0 * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh()),
        Gelu::Erf => {
            let density =
                |step| (-(x * (f64::from(step) + 0.5) / 200.0).powi(2) / 2.0).exp() / (2.0 * PI).sqrt();
            x * (0.5 + x / 200.0 * (0..200).map(density).sum::<f64>())
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn unit(x: &[f64]) -> Vec<f64> {
    x.iter().map(|value| value / dot(x, x).sqrt()).collect()
}

fn add(a: &Rows, b: &Rows) -> Rows {
    a.iter().zip(b).map(|(a, b)| a.iter().zip(b).map(|(a, b)| a + b).collect()).collect()
}

fn attend(queries: &Rows, keys: &Rows, values: &Rows) -> Rows {
    let len = WIDTH / HEADS;
    let mix = |query: &[f64], col: usize| {
        let head = col / len * len..(col / len + 1) * len;
        let weight =
            |key: &Vec<f64>| (dot(&query[head.clone()], &key[head.clone()]) / (len as f64).sqrt()).exp();
        let weights: Vec<f64> = keys.iter().map(weight).collect();
        weights.iter().zip(values).map(|(weight, value)| weight * value[col]).sum::<f64>()
            / weights.iter().sum::<f64>()
    };
    queries.iter().map(|query| (0..WIDTH).map(|col| mix(query, col)).collect()).collect()
}

/// Makes up each tensor when a forward pass first asks for it.
#[derive(Default)]
pub struct Model(pub BTreeMap<String, (Vec<usize>, Vec<f64>)>);

impl Model {
    pub fn safetensors(&self, dtype: Dtype) -> Vec<u8> {
        let encode = |&value: &f64| match dtype {
            Dtype::F16 => half::f16::from_f64(value).to_le_bytes().to_vec(),
            Dtype::BF16 => half::bf16::from_f64(value).to_le_bytes().to_vec(),
            _ => (value as f32).to_le_bytes().to_vec(),
        };
        let data: Vec<Vec<u8>> =
            self.0.values().map(|(_, values)| values.iter().flat_map(encode).collect()).collect();
        let tensors = self.0.iter().zip(&data);
        let views = tensors
            .map(|((name, (shape, _)), data)| (name, TensorView::new(dtype, shape.clone(), data).unwrap()));
        safetensors::serialize(views, None).unwrap()
    }

    /// Its values are exact in every float type.
    fn tensor(&mut self, name: &str, shape: &[usize]) -> Vec<f64> {
        let mut rng = fastrand::Rng::with_seed(self.0.len() as u64);
        let step = if shape.len() == 1 { 1.0 / 64.0 } else { 1.0 / 256.0 };
        let values = (0..shape.iter().product()).map(|_: usize| f64::from(rng.i8(-80..=80)) * step).collect();
        self.0.entry(name.to_owned()).or_insert((shape.to_vec(), values)).1.clone()
    }

    fn table(&mut self, name: &str, rows: usize) -> Rows {
        self.tensor(name, &[rows, WIDTH]).chunks(WIDTH).map(<[f64]>::to_vec).collect()
    }

    /// `prefix` ends in the character that precedes "weight" and "bias".
    fn linear(&mut self, prefix: &str, shape: &[usize], rows: &Rows) -> Rows {
        let weights = self.tensor(&format!("{prefix}weight"), shape);
        let bias = self.tensor(&format!("{prefix}bias"), &shape[..1]);
        let apply = |x: &Vec<f64>| weights.chunks(x.len()).zip(&bias).map(|(w, b)| dot(w, x) + b).collect();
        rows.iter().map(apply).collect()
    }

    fn norm(&mut self, name: &str, rows: &Rows) -> Rows {
        let [gain, shift] = ["weight", "bias"].map(|part| self.tensor(&format!("{name}.{part}"), &[WIDTH]));
        let apply = |x: &Vec<f64>| {
            let mean = x.iter().sum::<f64>() / WIDTH as f64;
            let deviation = (dot(x, x) / WIDTH as f64 - mean * mean + 1e-6).sqrt();
            (0..WIDTH).map(|at| (x[at] - mean) / deviation * gain[at] + shift[at]).collect()
        };
        rows.iter().map(apply).collect()
    }

    fn mlp(&mut self, prefix: &str, norm: &str, kind: Gelu, rows: &Rows) -> Rows {
        let normed = self.norm(&format!("{prefix}.{norm}"), rows);
        let mut hidden = self.linear(&format!("{prefix}.mlp.fc1."), &[100, WIDTH], &normed);
        hidden.iter_mut().flatten().for_each(|x| *x = gelu(kind, *x));
        self.linear(&format!("{prefix}.mlp.fc2."), &[WIDTH, 100], &hidden)
    }

    fn self_attention(&mut self, prefix: &str, norm: &str, names: [String; 4], rows: &Rows) -> Rows {
        let normed = self.norm(&format!("{prefix}.{norm}"), rows);
        let mut project =
            |at: usize, rows| self.linear(&format!("{prefix}.{}.", names[at]), &[WIDTH, WIDTH], rows);
        let mixed = attend(&project(0, &normed), &project(1, &normed), &project(2, &normed));
        project(3, &mixed)
    }

    fn patches(&mut self, prefix: &str, image: &RgbImage) -> Rows {
        let value = |patch: usize, at: usize| {
            let (x, y) = (
                patch % (SIDE / PATCH) * PATCH + at % PATCH,
                patch / (SIDE / PATCH) * PATCH + at / PATCH % PATCH,
            );
            f64::from(image[(x as u32, y as u32)][at / PATCH.pow(2)]) / 127.5 - 1.0
        };
        let patch = |patch| (0..3 * PATCH.pow(2)).map(|at| value(patch, at)).collect();
        self.linear(prefix, &[WIDTH, 3, PATCH, PATCH], &(0..(SIDE / PATCH).pow(2)).map(patch).collect())
    }

    fn siglip(&mut self, tower: &str, final_norm: &str, tokens: &Rows) -> Rows {
        let mut x =
            add(tokens, &self.table(&format!("{tower}.embeddings.position_embedding.weight"), tokens.len()));
        for layer in 0..LAYERS {
            let prefix = format!("{tower}.encoder.layers.{layer}");
            let names = ["q", "k", "v", "out"].map(|name| format!("self_attn.{name}_proj"));
            x = add(&x, &self.self_attention(&prefix, "layer_norm1", names, &x));
            x = add(&x, &self.mlp(&prefix, "layer_norm2", Gelu::Tanh, &x));
        }
        self.norm(&format!("{tower}.{final_norm}"), &x)
    }

    pub fn siglip_image(&mut self, image: &RgbImage) -> Vec<f64> {
        let patches = self.patches("vision_model.embeddings.patch_embedding.", image);
        let tokens = self.siglip("vision_model", "post_layernorm", &patches);
        let probe = self.table("vision_model.head.probe", 1);
        let [query, keys, values] = [(0, &probe), (1, &tokens), (2, &tokens)].map(|(part, rows)| {
            let all = self.linear("vision_model.head.attention.in_proj_", &[3 * WIDTH, WIDTH], rows);
            all.iter().map(|row| row[part * WIDTH..][..WIDTH].to_vec()).collect()
        });
        let x = self.linear(
            "vision_model.head.attention.out_proj.",
            &[WIDTH, WIDTH],
            &attend(&query, &keys, &values),
        );
        unit(&add(&x, &self.mlp("vision_model.head", "layernorm", Gelu::Tanh, &x))[0])
    }

    pub fn siglip_text(&mut self, ids: [usize; CONTEXT]) -> Vec<f64> {
        self.0.insert("logit_scale".into(), (vec![1], vec![2.0]));
        self.0.insert("logit_bias".into(), (vec![1], vec![-3.0]));
        let vocabulary = self.table("text_model.embeddings.token_embedding.weight", 6);
        let tokens =
            self.siglip("text_model", "final_layer_norm", &ids.map(|id| vocabulary[id].clone()).to_vec());
        unit(&self.linear("text_model.head.", &[WIDTH, WIDTH], &tokens)[CONTEXT - 1])
    }

    pub fn dinov2(&mut self, image: &RgbImage) -> Vec<f64> {
        let mut x = self.table("embeddings.cls_token", 1);
        x.extend(self.patches("embeddings.patch_embeddings.projection.", image));
        x = add(&x, &self.table("embeddings.position_embeddings", x.len()));
        for layer in 0..LAYERS {
            let prefix = format!("encoder.layer.{layer}");
            let [first, second] =
                [1, 2].map(|at| self.tensor(&format!("{prefix}.layer_scale{at}.lambda1"), &[WIDTH]));
            let scaled = |rows: Rows, gain: &[f64]| {
                rows.iter().map(|row| row.iter().zip(gain).map(|(x, gain)| x * gain).collect()).collect()
            };
            let names = ["attention.query", "attention.key", "attention.value", "output.dense"];
            let names = names.map(|name| format!("attention.{name}"));
            x = add(&x, &scaled(self.self_attention(&prefix, "norm1", names, &x), &first));
            x = add(&x, &scaled(self.mlp(&prefix, "norm2", Gelu::Erf, &x), &second));
        }
        let x = self.norm("layernorm", &x);
        let sum: Vec<f64> = (0..WIDTH).map(|col| x[1..].iter().map(|token| token[col]).sum()).collect();
        unit(&[unit(&x[0]), unit(&sum).iter().map(|value| 0.7 * value).collect()].concat())
    }
}
