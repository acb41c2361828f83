//! Tags with no reference.

use rayon::prelude::*;
use tagmill_flow::{Context, Result};

use tagmill_learn::zero_shot::ZeroShot;
use tagmill_schema::features::{Features, Selection};
use tagmill_schema::model::{self, Tags};
use tagmill_schema::refine::TagFromList;

pub async fn run(context: Context, task: TagFromList) -> Result<Tags> {
    let prepare = |model::ZeroShot { list, prompts }| {
        Ok(ZeroShot::new(list, prompts.embeddings, prompts.logit_scale, prompts.logit_bias))
    };
    let (tagger, images) =
        futures::try_join!(context.prepared(task.model, prepare), Selection::fetch(&context, task.images))?;
    let tag = move |image: &Features| -> Vec<_> {
        let tags = tagger.tags(&image.first_embedding(), task.choice.top, task.choice.min_score);
        tags.into_iter().map(|(word, score)| (word as u32, score)).collect()
    };
    Ok(Tags(context.compute(move || images.par_iter().map(tag).collect()).await))
}
