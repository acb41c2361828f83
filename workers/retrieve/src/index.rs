//! Builds the text index, a shard of the reference at a time.

use tagmill_flow::{Context, Result};
use tagmill_schema::model::TextIndex;
use tagmill_schema::retrieve::IndexTexts;

pub async fn run(context: Context, task: IndexTexts) -> Result<TextIndex> {
    let mut index = tagmill_learn::TextIndex::default();
    for shard in task.texts {
        let texts = context.get(shard.part).await?;
        let add = move || {
            index.add(shard.first, &texts.0);
            index
        };
        index = context.compute(add).await;
    }
    Ok(TextIndex(index))
}
