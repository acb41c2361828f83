//! The match worker's tasks that recognise copies.

use serde::{Deserialize, Serialize};
use tagmill_flow::Ref;
use tagmill_learn::copies::CopyIndex;

use crate::declare::{stored, task};
use crate::features::Selection;
use crate::matching::Matches;
use crate::model::Shard;

stored!(CopyShard(CopyIndex) = "copy-shard");

#[derive(Serialize, Deserialize)]
pub struct BuildCopies {
    pub images: Ref<Selection>,
}
task!(BuildCopies: MATCH, "build-copies", version 1 => CopyShard);

/// Its matches are the verified originals, scored by how much of the two pictures agrees.
#[derive(Serialize, Deserialize)]
pub struct MatchCopies {
    pub images: Ref<Selection>,
    pub shard: Shard<CopyShard>,
}
task!(MatchCopies: MATCH, "match-copies", version 1 => Matches);
