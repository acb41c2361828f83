//! Originals by SIFT.

use rayon::prelude::*;
use tagmill_flow::{Context, Result};
use tagmill_learn::Scored;
use tagmill_learn::copies::CopyIndex;
use tagmill_schema::copies::{BuildCopies, CopyShard, MatchCopies};
use tagmill_schema::features::Selection;
use tagmill_schema::matching::Matches;

pub async fn build(context: Context, task: BuildCopies) -> Result<CopyShard> {
    let images = Selection::fetch_sift(&context, task.images).await?;
    Ok(CopyShard(context.compute(move || CopyIndex::build(images)).await))
}

pub async fn search(context: Context, MatchCopies { images, shard }: MatchCopies) -> Result<Matches> {
    let (index, images) =
        futures::try_join!(context.get(shard.part), Selection::fetch_sift(&context, images))?;
    let rows: Vec<_> =
        context.compute(move || images.par_iter().map(|image| index.0.originals(image)).collect()).await;
    let in_reference = |original: Scored| Scored { id: shard.first + original.id, ..original };
    Ok(Matches(rows.into_iter().map(|row| row.into_iter().map(in_reference)).collect()))
}
