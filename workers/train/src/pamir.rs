//! PAMIR's rounds.

use tagmill_flow::{Context, Result};
use tagmill_learn::pamir::{self, Merge};
use tagmill_schema::features::Selection;
use tagmill_schema::model::{Vectors, Weights};
use tagmill_schema::optional;
use tagmill_schema::train::{MergeShards, Project, StartWeights, TrainShard, TrainedRows};

pub async fn project(context: Context, task: Project) -> Result<Vectors> {
    let (space, images) = (context.get(task.space).await?, Selection::fetch(&context, task.images).await?);
    Ok(Vectors(context.compute(move || space.project(&images)).await))
}

pub async fn start(context: Context, task: StartWeights) -> Result<Weights> {
    let (cols, prompts) = (context.get(task.space).await?.cols(), optional(&context, task.prompts).await?);
    let start = move || pamir::Weights::start(task.words, cols, prompts.as_ref().map(|prompts| &prompts.0));
    Ok(Weights(context.compute(start).await))
}

pub async fn train(context: Context, task: TrainShard) -> Result<TrainedRows> {
    let (start, vectors, texts, counts, hidden) = futures::try_join!(
        context.get(task.start),
        context.get(task.vectors.part),
        context.get(task.texts),
        context.get(task.counts),
        optional(&context, task.hidden),
    )?;
    let train = move || {
        let hidden = hidden.as_ref().map_or(&[][..], |hidden| &hidden.0);
        let is_visible = |image: &usize| hidden.binary_search(&(task.vectors.first + *image as u32)).is_err();
        let images: Vec<usize> = (0..vectors.0.len()).filter(is_visible).collect();
        task.round.train(&start.0, &vectors.0, &texts.0, &images, &counts.0)
    };
    Ok(TrainedRows(context.compute(train).await))
}

/// Holds one shard at a time.
pub async fn merge(context: Context, task: MergeShards) -> Result<Weights> {
    let mut merge = Merge::new(context.get(task.start).await?.0.clone());
    for shard in task.shards {
        let shard = context.get(shard).await?;
        let add = move || {
            merge.add(&shard.0);
            merge
        };
        merge = context.compute(add).await;
    }
    Ok(Weights(merge.finish()))
}
