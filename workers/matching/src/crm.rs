//! Neighbours by CRM's kernel density.

use tagmill_flow::{Context, Result};
use tagmill_learn::neighbours::Search;
use tagmill_schema::features::Selection;
use tagmill_schema::matching::{BuildCrm, MatchCrm, Matches};
use tagmill_schema::model::CrmShard;

use crate::scope::within;

pub async fn build(context: Context, task: BuildCrm) -> Result<CrmShard> {
    let standardiser = context.get(task.standardiser).await?;
    let images = Selection::fetch(&context, task.images).await?;
    Ok(CrmShard(context.compute(move || standardiser.encode(&images)).await))
}

pub async fn search(context: Context, task: MatchCrm) -> Result<Matches> {
    let (standardiser, shard) =
        futures::try_join!(context.get(task.standardiser), context.get(task.shard.part))?;
    let search = move |images: &[_], search: &Search<'_>| {
        task.kernel.search(&shard.0, &standardiser.encode(images), search)
    };
    within(&context, task.query, task.shard.first, search).await
}
