//! Models, and parts of models, that come from words alone.

use std::collections::HashMap;

use anyhow::{Context, Result};
use tagmill_corpus::words;
use tagmill_flow::Ref;
use tagmill_learn::Prompts;
use tagmill_learn::words::Reading;
use tagmill_learn::zero_shot::WordList;
use tagmill_schema::model::{Listed, Model, Summary, Tagger, Trained, Vocabulary, ZeroShot};

use crate::encoders::Encoder;
use crate::runs::Run;

/// A model that tags from `list` with no labels.
pub async fn zero_shot_model(run: &Run, encoder: &Encoder, list: WordList) -> Result<Ref<Model>> {
    let features = encoder.features();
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
        tagger: Tagger::ZeroShot(list_tagger(run, encoder, list).await?),
    };
    Ok(run.scheduler.put(&model).await?)
}

async fn list_tagger(run: &Run, encoder: &Encoder, list: WordList) -> Result<Ref<ZeroShot>> {
    let prompts = embed_prompts(run, encoder, &list.prompts()).await?;
    Ok(run.scheduler.put(&ZeroShot { list, prompts }).await?)
}

/// Has `list` score those of a trained model's words that have no example.
pub(super) async fn defer_to_list(
    run: &Run,
    encoder: &Encoder,
    list: &WordList,
    reading: &Reading,
    model: &mut Trained,
) -> Result<()> {
    let places: HashMap<String, usize> = list.words().iter().map(|word| words::key(word)).zip(0..).collect();
    let untaught = (0..).zip(&reading.words).filter(|&(word, _)| reading.counts.of(word) == 0);
    let words = untaught.filter_map(|(word, text)| Some((word, *places.get(&words::key(text))?))).collect();
    model.listed = Some(Listed { tagger: list_tagger(run, encoder, list.clone()).await?, words });
    model.decision.defer_to_list();
    Ok(())
}

pub(super) async fn embed_prompts(run: &Run, encoder: &Encoder, prompts: &[String]) -> Result<Prompts> {
    let embeddings = encoder.embed(run, prompts).await?;
    let text = encoder.text.context("the encoder cannot read words")?;
    Ok(Prompts::new(&embeddings, text.logit_scale, text.logit_bias))
}
