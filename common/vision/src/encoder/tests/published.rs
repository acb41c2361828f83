//! The published encoders against vectors from transformers, which `scripts/bench/parity.py` writes.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use image::{Rgb, RgbImage};

use super::assert_close;
use crate::encoder::{Checkpoint, ImageEncoder, Precision, TextEncoder};

const TOLERANCES: [(Precision, f64); 2] = [(Precision::F32, 0.999), (Precision::Int8, 0.995)];

struct Model {
    name: &'static str,
    revision: &'static str,
}

const SIGLIP: Model =
    Model { name: "google/siglip-base-patch16-224", revision: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed" };
const DINOV2: Model =
    Model { name: "facebook/dinov2-small", revision: "ed25f3a31f01632728cabb09d1542f84ab7b0056" };

impl Model {
    /// Reads a file from the hub's cache, where it is downloaded once.
    fn read(&self, file: &str) -> Vec<u8> {
        let Self { name, revision } = self;
        let home =
            env::var_os("HF_HOME").map_or(env::home_dir().unwrap().join(".cache/huggingface"), PathBuf::from);
        let path = home.join(format!("hub/models--{}/snapshots/{revision}/{file}", name.replace('/', "--")));
        if !path.exists() {
            let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
            let partial = path.with_extension(format!("{}.partial", fastrand::u64(..)));
            let mut curl = Command::new("curl");
            curl.args([
                "--fail",
                "--location",
                "--no-progress-meter",
                "--retry",
                "3",
                "--create-dirs",
                "--output",
            ]);
            let status = curl.arg(&partial).arg(format!("{hub}/{name}/resolve/{revision}/{file}")).status();
            assert!(status.unwrap().success(), "cannot download {file} of {name}");
            fs::rename(partial, &path).unwrap();
        }
        fs::read(path).unwrap()
    }

    fn check(&self, image_reference: &str, text_reference: Option<&str>) {
        let vector = |json| serde_json::from_str::<Vec<f64>>(json).unwrap();
        let [config, preprocessor, tensors] =
            ["config.json", "preprocessor_config.json", "model.safetensors"].map(|file| self.read(file));
        let checkpoint = Checkpoint::new(&config, &preprocessor, &tensors).unwrap();
        assert_eq!(checkpoint.has_text_tower(), text_reference.is_some());
        for (precision, tolerance) in TOLERANCES {
            let embedding = ImageEncoder::new(checkpoint.image_tower(precision).unwrap()).embed(&scene());
            assert_close(&embedding, &vector(image_reference), tolerance);
            if let Some(reference) = text_reference {
                let weights =
                    checkpoint.text_tower(&self.read("tokenizer.json"), precision).unwrap().unwrap();
                let embedding =
                    TextEncoder::new(weights).unwrap().embed("A photo of  Crème brûlée!").unwrap();
                assert_close(&embedding, &vector(reference), tolerance);
            }
        }
    }
}

/// A sun over striped ground, as the script draws it.
fn scene() -> RgbImage {
    RgbImage::from_fn(420, 300, |x, y| {
        let colour = if x.abs_diff(270).pow(2) + y.abs_diff(80).pow(2) < 1600 {
            [255, 220, 70]
        } else if y > 170 + x / 12 {
            [40 + (x + 2 * y) % 48, 90 + (x * y / 64) % 80, 30 + x / 7]
        } else {
            [60 + y / 2, 120 + y / 3, 250 - x / 8]
        };
        Rgb(colour.map(|channel| channel as u8))
    })
}

#[test]
fn siglip_matches_transformers() {
    SIGLIP.check(
        include_str!("references/siglip-image.json"),
        Some(include_str!("references/siglip-text.json")),
    );
}

#[test]
fn dinov2_matches_transformers() {
    DINOV2.check(include_str!("references/dinov2-image.json"), None);
}
