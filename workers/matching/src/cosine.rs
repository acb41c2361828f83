//! Neighbours by the cosine of embeddings or visterms.

use tagmill_flow::{Context, Result};
use tagmill_learn::neighbours;
use tagmill_schema::features::Selection;
use tagmill_schema::matching::{BuildCosine, MatchCosine, Matches};
use tagmill_schema::model::CosineShard;

use crate::scope::within;

pub async fn build(context: Context, task: BuildCosine) -> Result<CosineShard> {
    let (space, images) = (context.get(task.space).await?, Selection::fetch(&context, task.images).await?);
    Ok(CosineShard(context.compute(move || neighbours::CosineShard::new(&space.project(&images))).await))
}

pub async fn search(context: Context, task: MatchCosine) -> Result<Matches> {
    let space = context.get(task.space).await?;
    let shard = context.prepared(task.shard.part, |shard| Ok(shard.0.searcher())).await?;
    within(&context, task.query, task.shard.first, move |images, search| {
        shard.search(&space.project(images), search)
    })
    .await
}
