//! Looking reference images up across shards.

use std::collections::BTreeSet;
use std::sync::Arc;

use tagmill_flow::{Context, Result, Stored};
use tagmill_schema::all;
use tagmill_schema::model::Shard;

pub struct Loaded<T> {
    firsts: Vec<u32>,
    parts: Vec<Arc<T>>,
}

impl<T: Stored> Loaded<T> {
    /// Loads only the shards that hold one of `images`.
    pub async fn new(context: &Context, shards: &[Shard<T>], images: &[u32]) -> Result<Self> {
        let holder = |&image: &u32| shards.partition_point(|shard| shard.first <= image).checked_sub(1);
        let needed: BTreeSet<usize> = images.iter().filter_map(holder).collect();
        let (firsts, parts): (_, Vec<_>) =
            needed.iter().map(|&index| (shards[index].first, shards[index].part)).unzip();
        Ok(Self { firsts, parts: all(context, &parts).await? })
    }

    /// The shard that holds one of those images, and its place there.
    pub fn find(&self, image: u32) -> (&T, usize) {
        let index = self.firsts.partition_point(|&first| first <= image) - 1;
        (&self.parts[index], (image - self.firsts[index]) as usize)
    }
}
