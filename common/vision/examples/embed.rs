//! Prints embeddings for `scripts/bench/parity.py`, as one JSON array a line.
//!
//! `embed MODEL_FOLDER int8|f32 image|text INPUT...`, where an image is a binary PPM file.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use rayon::prelude::*;
use tagmill_vision::encoder::{Checkpoint, ImageEncoder, Precision, TextEncoder};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [folder, precision, tower, inputs @ ..] = &arguments[..] else {
        return Err("usage: embed MODEL_FOLDER int8|f32 image|text INPUT...".into());
    };
    let read = |name: &str| fs::read(Path::new(folder).join(name));
    let precision = if precision == "f32" { Precision::F32 } else { Precision::Int8 };
    let tensors = read("model.safetensors")?;
    let checkpoint = Checkpoint::new(&read("config.json")?, &read("preprocessor_config.json")?, &tensors)?;

    let embeddings: Vec<Vec<f32>> = if tower == "text" {
        let weights = checkpoint.text_tower(&read("tokenizer.json")?, precision)?;
        let encoder = TextEncoder::new(weights.ok_or("the model has no text tower")?)?;
        inputs.par_iter().map(|text| encoder.embed(text)).collect::<Result<_, _>>()?
    } else {
        let encoder = ImageEncoder::new(checkpoint.image_tower(precision)?);
        let embed = |path| image::open(path).map(|image| encoder.embed(&image.into_rgb8()));
        inputs.par_iter().map(embed).collect::<Result<_, _>>()?
    };
    for embedding in embeddings {
        println!("{embedding:?}");
    }
    Ok(())
}
