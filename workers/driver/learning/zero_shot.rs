//! Models, and parts of models, that come from words alone.

use anyhow::{Context, Result};
use tagmill_flow::Ref;
use tagmill_learn::Prompts;
use tagmill_learn::zero_shot::WordList;
use tagmill_schema::features::{FeatureKind, FeatureSettings};
use tagmill_schema::model::{Model, Summary, Tagger, Vocabulary, ZeroShot};

use crate::encoders::Encoder;
use crate::runs::Run;

/// A model that tags from `list` with no labels.
pub async fn zero_shot_model(run: &Run, encoder: &Encoder, list: WordList) -> Result<Ref<Model>> {
    let prompts = embed_prompts(run, encoder, &list.prompts()).await?;
    let features = FeatureSettings { kinds: vec![FeatureKind::Embedding { encoder: encoder.image }] };
    let parents = |word| list.parents(word).iter().map(|&parent| parent as u32).collect();
    let vocabulary =
        Vocabulary { words: list.words().to_vec(), parents: (0..list.words().len()).map(parents).collect() };
    let model = Model {
        reference_features: features.clone(),
        corpus_features: features,
        summary: Summary(vec![(
            "Words".into(),
            format!("{}, from a list with no labels", vocabulary.words.len()),
        )]),
        vocabulary,
        pictures: Vec::new(),
        tagger: Tagger::ZeroShot(run.scheduler.put(&ZeroShot { list, prompts }).await?),
    };
    Ok(run.scheduler.put(&model).await?)
}

pub(super) async fn embed_prompts(run: &Run, encoder: &Encoder, prompts: &[String]) -> Result<Prompts> {
    let embeddings = encoder.embed(run, prompts).await?;
    let text = encoder.text.context("the encoder cannot read words")?;
    Ok(Prompts::new(&embeddings, text.logit_scale, text.logit_bias))
}
