//! Tags from a word list, with no reference or beside one.

use std::sync::Arc;

use rayon::prelude::*;
use tagmill_flow::{Context, Ref, Result};
use tagmill_learn::Scored;
use tagmill_learn::decision::Signal;
use tagmill_learn::zero_shot::ZeroShot;
use tagmill_schema::features::{Features, Selection};
use tagmill_schema::model::{self, Listed, Tags};
use tagmill_schema::refine::TagFromList;

use crate::indexes::Opinion;

pub async fn tagger(context: &Context, model: Ref<model::ZeroShot>) -> Result<Arc<ZeroShot>> {
    let prepare = |model::ZeroShot { list, prompts }| {
        Ok(ZeroShot::new(list, prompts.embeddings, prompts.logit_scale, prompts.logit_bias))
    };
    context.prepared(model, prepare).await
}

pub async fn run(context: Context, task: TagFromList) -> Result<Tags> {
    let (tagger, images) =
        futures::try_join!(tagger(&context, task.model), Selection::fetch(&context, task.images))?;
    let tag = move |image: &Features| -> Vec<_> {
        let tags = tagger.tags(&image.first_embedding(), task.choice.top, task.choice.min_score);
        tags.into_iter().map(|(word, score)| (word as u32, score)).collect()
    };
    Ok(Tags(context.compute(move || images.par_iter().map(tag).collect()).await))
}

/// What the list's tagger makes of the words that a trained model leaves to it.
pub fn opinion<'a>(listed: &'a Listed, tagger: &ZeroShot, image: &Features, words: usize) -> Opinion<'a> {
    let scores = tagger.scores(&image.first_embedding());
    let scored = listed.words.iter().map(|(&id, &place)| Scored { id, score: scores[place] });
    Opinion::new(Signal::Listed, tagmill_learn::best(scored, words), move |word| {
        let score = listed.words.get(&word).map_or(0.0, |&place| scores[place]).clamp(1e-9, 1.0 - 1e-6);
        (score / (1.0 - score)).ln()
    })
}
