pub mod plain;
mod published;

use image::{Rgb, RgbImage, imageops};
use safetensors::Dtype;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use plain::{HEADS, LAYERS, Model, PATCH, SIDE, WIDTH};

/// The least cosine to the exact embedding.
const TOLERANCES: [(Precision, f64); 2] = [(Precision::F32, 0.999_999), (Precision::Int8, 0.995)];

struct Files {
    config: Value,
    preprocessor: Value,
    safetensors: Vec<u8>,
}

impl Files {
    fn siglip(model: &Model, dtype: Dtype) -> Self {
        Self {
            config: json!({"model_type": "siglip", "vision_config": tower(), "text_config": tower()}),
            preprocessor: json!({
                "size": {"height": SIDE, "width": SIDE}, "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5],
            }),
            safetensors: model.safetensors(dtype),
        }
    }

    fn dinov2(model: &Model) -> Self {
        let mut files = Self { config: tower(), ..Self::siglip(model, Dtype::F32) };
        files.config["model_type"] = json!("dinov2");
        files.preprocessor["crop_size"] = files.preprocessor["size"].take();
        files.preprocessor["size"] = json!({"shortest_edge": SIDE});
        files
    }

    fn open(&self) -> Result<Checkpoint<'_>> {
        Checkpoint::new(
            self.config.to_string().as_bytes(),
            self.preprocessor.to_string().as_bytes(),
            &self.safetensors,
        )
    }

    fn image_encoder(&self, precision: Precision) -> Result<ImageEncoder> {
        Ok(ImageEncoder::new(through_storage(self.open()?.image_tower(precision)?)))
    }
}

fn tower() -> Value {
    json!({"hidden_size": WIDTH, "num_attention_heads": HEADS, "num_hidden_layers": LAYERS, "patch_size": PATCH})
}

fn tokenizer() -> String {
    let vocabulary = ["<pad>", "</s>", "<unk>", "▁a", "▁cat", "▁"].map(|piece| (piece, -1.0));
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true},
        "model": {"type": "Unigram", "unk_id": 2, "vocab": vocabulary},
    });
    tokenizer.to_string()
}

fn through_storage<T: Serialize + DeserializeOwned>(value: T) -> T {
    let config = bincode::config::standard();
    bincode::serde::decode_from_slice(&bincode::serde::encode_to_vec(value, config).unwrap(), config)
        .unwrap()
        .0
}

fn noise(width: usize, height: usize) -> RgbImage {
    let mut rng = fastrand::Rng::with_seed(1);
    RgbImage::from_fn(width as u32, height as u32, |_, _| Rgb([rng.u8(..), rng.u8(..), rng.u8(..)]))
}

#[track_caller]
fn assert_close(embedding: &[f32], expected: &[f64], least_cosine: f64) {
    assert_eq!(embedding.len(), expected.len());
    assert!((tagmill_math::dot(embedding, embedding) - 1.0).abs() < 1e-5);
    let cosine: f64 = embedding.iter().zip(expected).map(|(&a, b)| f64::from(a) * b).sum();
    assert!(cosine > least_cosine, "cosine {cosine}");
}

#[test]
fn siglip_images_match_the_plain_model_from_any_float_type() {
    let (mut model, image) = (Model::default(), noise(SIDE, SIDE));
    let expected = model.siglip_image(&image);
    for dtype in [Dtype::F32, Dtype::F16, Dtype::BF16] {
        for (precision, tolerance) in TOLERANCES {
            let encoder = Files::siglip(&model, dtype).image_encoder(precision).unwrap();
            assert_eq!(encoder.dimensions(), expected.len());
            assert_close(&encoder.embed(&image), &expected, tolerance);
        }
    }
}

#[test]
fn texts_are_padded_and_cut_to_match_the_plain_model() {
    let mut model = Model::default();
    let cases = [
        ("A cat", model.siglip_text([3, 4, 1, 1, 1, 1, 1, 1])),
        ("", model.siglip_text([1; 8])),
        (&"cat ".repeat(20), model.siglip_text([4, 4, 4, 4, 4, 4, 4, 1])),
    ];
    let files = Files::siglip(&model, Dtype::F32);
    let other_kind = tokenizer().replace("</s>", "<eos>").replace("<pad>", "</s>");
    let refusal = files.open().unwrap().text_tower(other_kind.as_bytes(), Precision::Int8);
    assert!(matches!(refusal, Err(EncoderError::Unsupported(_))));
    for (precision, tolerance) in TOLERANCES {
        let weights = through_storage(
            files.open().unwrap().text_tower(tokenizer().as_bytes(), precision).unwrap().unwrap(),
        );
        assert_eq!((weights.logit_scale, weights.logit_bias), (7.389_056, -3.0));
        let encoder = TextEncoder::new(weights).unwrap();
        for (text, expected) in &cases {
            assert_close(&encoder.embed(text).unwrap(), expected, tolerance);
        }
    }
}

#[test]
fn dinov2_matches_the_plain_model_on_the_centre() {
    let (mut model, image) = (Model::default(), noise(SIDE + 11, SIDE));
    let expected = model.dinov2(&imageops::crop_imm(&image, 5, 0, SIDE as u32, SIDE as u32).to_image());
    let files = Files::dinov2(&model);
    assert!(files.open().unwrap().text_tower(b"", Precision::Int8).unwrap().is_none());
    for (precision, tolerance) in TOLERANCES {
        let encoder = files.image_encoder(precision).unwrap();
        assert_eq!(encoder.dimensions(), expected.len());
        assert_close(&encoder.embed(&image), &expected, tolerance);
    }
}

#[test]
fn images_of_any_shape_give_the_same_bits_on_any_number_of_threads() {
    let mut model = Model::default();
    model.siglip_image(&noise(SIDE, SIDE));
    model.dinov2(&noise(SIDE, SIDE));
    let mut rng = fastrand::Rng::with_seed(2);
    let shapes = [(0, 0), (1, 1), (1, 9000), (9000, 1)].into_iter();
    let shapes = shapes.chain((0..100).map(|_| (rng.usize(1..90), rng.usize(1..90))));
    let images: Vec<_> = shapes.map(|(width, height)| noise(width, height)).collect();
    for files in [Files::siglip(&model, Dtype::F32), Files::dinov2(&model)] {
        let [one, many] = [1, 5].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let encoder = files.image_encoder(Precision::Int8).unwrap();
                images.iter().flat_map(|image| encoder.embed(image)).collect::<Vec<_>>()
            })
        });
        assert!(one == many);
    }
}

#[test]
fn unusable_files_are_refused_with_their_cause() {
    let mut model = Model::default();
    model.dinov2(&noise(SIDE, SIDE));
    let refused = |cause: &str, spoil: &dyn Fn(&mut Files)| {
        let mut files = Files::dinov2(&model);
        spoil(&mut files);
        let message = files.image_encoder(Precision::Int8).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    };
    refused("type \"clip\" is not supported", &|files| files.config["model_type"] = json!("clip"));
    refused("\"relu\" is not supported", &|files| files.config["hidden_act"] = json!("relu"));
    refused("among 5 heads", &|files| files.config["num_attention_heads"] = json!(5));
    refused("size of zero", &|files| files.config["patch_size"] = json!(0));
    refused("has shape", &|files| files.config["hidden_size"] = json!(96));
    refused("is missing", &|files| files.config["num_hidden_layers"] = json!(1_u64 << 40));
    refused("crop to a square", &|files| files.preprocessor["crop_size"]["width"] = json!(8));
    refused("model.safetensors cannot be read", &|files| files.safetensors.truncate(5000));
    refused("NaN", &|files| *files.safetensors.last_chunk_mut().unwrap() = f32::NAN.to_le_bytes());
}
