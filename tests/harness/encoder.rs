//! A SigLIP checkpoint with random weights, small enough to embed thousands of images a second.

use std::fs;
use std::path::Path;

use serde_json::json;

const WIDTH: usize = 32;
const PATCH: usize = 8;
const CONTEXT: usize = 32;

pub fn write_tiny_siglip(folder: &Path) {
    let tower = json!({ "hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": PATCH });
    let special = ["<pad>", "</s>", "<unk>", "▁"].map(String::from);
    let pieces: Vec<_> =
        special.into_iter().chain(('a'..='z').map(String::from)).map(|piece| (piece, -1.0)).collect();
    let (half, side) = ([0.5; 3], 2 * PATCH);
    let files = [
        ("config.json", json!({ "model_type": "siglip", "vision_config": tower, "text_config": tower })),
        (
            "preprocessor_config.json",
            json!({ "size": { "height": side, "width": side }, "image_mean": half, "image_std": half }),
        ),
        (
            "tokenizer.json",
            json!({
                "version": "1.0",
                "added_tokens": [],
                "normalizer": { "type": "Lowercase" },
                "pre_tokenizer": { "type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true },
                "model": { "type": "Unigram", "unk_id": 2, "vocab": pieces },
            }),
        ),
    ];
    fs::create_dir_all(folder).unwrap();
    files.iter().for_each(|(name, json)| fs::write(folder.join(name), json.to_string()).unwrap());
    fs::write(folder.join("model.safetensors"), safetensors(&shapes(pieces.len()))).unwrap();
}

fn shapes(tokens: usize) -> Vec<(String, Vec<usize>)> {
    let mut layers = vec![
        ("vision_model.embeddings.patch_embedding".to_owned(), vec![WIDTH, 3, PATCH, PATCH]),
        ("vision_model.embeddings.position_embedding".to_owned(), vec![4, WIDTH]),
        ("text_model.embeddings.token_embedding".to_owned(), vec![tokens, WIDTH]),
        ("text_model.embeddings.position_embedding".to_owned(), vec![CONTEXT, WIDTH]),
    ];
    let block = [
        "layer_norm1",
        "layer_norm2",
        "mlp.fc1",
        "mlp.fc2",
        "self_attn.q_proj",
        "self_attn.k_proj",
        "self_attn.v_proj",
        "self_attn.out_proj",
    ];
    let parts: [(&str, &[&str]); 4] = [
        ("vision_model.encoder.layers.0", &block),
        ("text_model.encoder.layers.0", &block),
        (
            "vision_model",
            &["post_layernorm", "head.layernorm", "head.attention.out_proj", "head.mlp.fc1", "head.mlp.fc2"],
        ),
        ("text_model", &["final_layer_norm", "head"]),
    ];
    for (prefix, names) in parts {
        layers.extend(names.iter().map(|name| {
            (format!("{prefix}.{name}"), vec![WIDTH; if name.contains("norm") { 1 } else { 2 }])
        }));
    }
    let others = [
        ("vision_model.head.probe", vec![1, 1, WIDTH]),
        ("vision_model.head.attention.in_proj_weight", vec![3 * WIDTH, WIDTH]),
        ("vision_model.head.attention.in_proj_bias", vec![3 * WIDTH]),
        ("logit_scale", vec![1]),
        ("logit_bias", vec![1]),
    ];
    let tensors = layers.into_iter().flat_map(|(name, shape)| {
        [(format!("{name}.bias"), vec![shape[0]]), (format!("{name}.weight"), shape)]
    });
    tensors.chain(others.map(|(name, shape)| (name.to_owned(), shape))).collect()
}

fn safetensors(shapes: &[(String, Vec<usize>)]) -> Vec<u8> {
    let (mut header, mut data, mut random) = (json!({}), Vec::new(), fastrand::Rng::with_seed(1));
    for (name, shape) in shapes {
        let (start, is_gain) =
            (data.len(), name.contains("norm") && name.ends_with("weight") || name == "logit_scale");
        let values = (0..shape.iter().product())
            .map(|_: usize| if is_gain { 1.0 } else { (random.f32() - 0.5) / 2.0 });
        data.extend(values.flat_map(f32::to_le_bytes));
        header[name] = json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, data.len()] });
    }
    let header = header.to_string().into_bytes();
    [(header.len() as u64).to_le_bytes().to_vec(), header, data].concat()
}
