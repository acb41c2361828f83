//! Gives each image its initial words, and looks those up in the text index.

use std::collections::{BTreeMap, BTreeSet};

use tagmill_flow::{Context, Result};
use tagmill_learn::decision::BEST_PROMPTS;
use tagmill_learn::pamir::Ranker;
use tagmill_learn::{Rows, Vector};
use tagmill_schema::features::{Features, Selection};
use tagmill_schema::optional;
use tagmill_schema::retrieve::{Retrieve, Retrieved};

pub async fn run(context: Context, task: Retrieve) -> Result<Retrieved> {
    let (images, space, pamir, index) = futures::try_join!(
        Selection::fetch(&context, task.images),
        context.get(task.space),
        context.prepared(task.weights, |weights| Ok(weights.0.ranker())),
        optional(&context, task.text_index),
    )?;
    let prompts = match task.prompts {
        Some(prompts) => {
            Some(context.prepared(prompts, |prompts| Ok(Ranker::new(&prompts.0.embeddings))).await?)
        }
        None => None,
    };
    let retrieve = move || {
        let words = pamir.best_words(&space.project(&images).iter().collect::<Vec<_>>(), task.words);
        let prompted = prompts.map_or_else(Rows::default, |prompts| {
            let embeddings: Vec<_> = images.iter().map(Features::first_embedding).collect();
            prompts.best_words(
                &embeddings.iter().map(|image| Vector::Dense(image)).collect::<Vec<_>>(),
                BEST_PROMPTS,
            )
        });
        let mut retrieved = Retrieved { words, prompted, images: BTreeMap::new() };
        if let Some(index) = index {
            let initial: BTreeSet<u32> =
                (0..images.len()).flat_map(|image| retrieved.initial_words(image)).collect();
            for word in initial {
                let mut found: Vec<u32> = index.0.images(word).collect();
                found.sort_unstable();
                retrieved.images.insert(word, found);
            }
        }
        retrieved
    };
    Ok(context.compute(retrieve).await)
}
