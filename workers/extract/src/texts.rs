//! Embeds words and prompts.

use rayon::prelude::*;
use tagmill_flow::{Context, Error, Result};
use tagmill_schema::extract::{EmbedTexts, TextEmbeddings};
use tagmill_schema::features::Embedding;
use tagmill_vision::encoder::TextEncoder;

pub async fn run(context: Context, task: EmbedTexts) -> Result<TextEmbeddings> {
    let encoder =
        context.prepared(task.encoder, |tower| TextEncoder::new(tower.0).map_err(Error::permanent)).await?;
    let embed = move |text: &String| {
        encoder.embed(text).map(|vector| Embedding::new(&vector)).map_err(Error::permanent)
    };
    context.compute(move || task.texts.par_iter().map(embed).collect::<Result<_>>().map(TextEmbeddings)).await
}
