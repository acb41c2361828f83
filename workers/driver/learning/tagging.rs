//! The one flow from features to tags: retrieve, match on every shard, refine.

use futures::future::try_join_all;
use tagmill_corpus::Entry;
use tagmill_flow::{Ref, Result, Scheduler};
use tagmill_schema::copies::MatchCopies;
use tagmill_schema::features::Selection;
use tagmill_schema::matching::{MatchCosine, MatchCrm, Matches, Query};
use tagmill_schema::model::{Choice, Index, Model, Tagger, Tags, Trained};
use tagmill_schema::refine::{Broaden, Findings, Refine, TagFromList};
use tagmill_schema::retrieve::{Retrieve, Retrieved};
use tagmill_schema::train::Hidden;

use crate::extraction::{GROUP_IMAGES, Seen, extract_all};
use crate::runs::Run;

/// The words that each stage suggests, unless more tags than this are wanted.
const SUGGESTED_WORDS: usize = 24;

pub async fn tag(
    scheduler: &Scheduler,
    model: Ref<Model>,
    images: Ref<Selection>,
    choice: Choice,
) -> Result<Ref<Tags>> {
    let whole = scheduler.get(model).await?;
    match whole.tagger {
        Tagger::ZeroShot(model) => scheduler.run(TagFromList { model, images, choice }).await,
        Tagger::Trained(trained) => {
            let findings = find(scheduler, trained, images, None, choice).await?;
            let tags = scheduler.run(Refine { findings, choice }).await?;
            if whole.vocabulary.parents.iter().all(Vec::is_empty) {
                return Ok(tags);
            }
            scheduler.run(Broaden { model, tags, top: choice.top }).await
        }
    }
}

/// The words given to each of `entries`, which are in name order. A file that fails gets none.
pub async fn tag_entries(
    run: &Run,
    model: Ref<Model>,
    entries: &[Entry],
    choice: Choice,
) -> Result<Vec<Vec<u32>>> {
    let scheduler = &run.scheduler;
    let seen = extract_all(run, &scheduler.get(model).await?.corpus_features, entries).await?;
    let images: Vec<_> = seen.iter().filter_map(Seen::features).collect();
    run.begin("Tagging", Some(images.len() as u64));
    let groups = images.chunks(GROUP_IMAGES).map(async |images| {
        let tags = tag(scheduler, model, scheduler.put(&Selection(images.to_vec())).await?, choice).await?;
        run.advance(images.len() as u64);
        scheduler.get(tags).await
    });
    let groups = try_join_all(groups).await?;
    let mut rows = groups.iter().flat_map(|tags| &tags.0);
    let words = |seen: &Seen| {
        seen.features().and_then(|_| rows.next()).into_iter().flatten().map(|&(word, _)| word).collect()
    };
    Ok(seen.iter().map(words).collect())
}

/// Everything before refinement. No `hidden` image is a neighbour.
pub(super) async fn find(
    scheduler: &Scheduler,
    model: Ref<Trained>,
    images: Ref<Selection>,
    hidden: Option<Ref<Hidden>>,
    choice: Choice,
) -> Result<Findings> {
    let trained = scheduler.get(model).await?;
    let Trained { space, prompts, text_index, .. } = *trained;
    let words = SUGGESTED_WORDS.max(choice.top.unwrap_or(0));
    let retrieved = match trained.weights {
        Some(weights) => {
            Some(scheduler.run(Retrieve { images, space, weights, words, prompts, text_index }).await?)
        }
        None => None,
    };
    let searches = trained.indexes.iter().map(|index| search(scheduler, index, images, retrieved, hidden));
    Ok(Findings { model, images, retrieved, matches: try_join_all(searches).await?, words })
}

async fn search(
    scheduler: &Scheduler,
    index: &Index,
    images: Ref<Selection>,
    retrieved: Option<Ref<Retrieved>>,
    hidden: Option<Ref<Hidden>>,
) -> Result<Vec<Ref<Matches>>> {
    let neighbours = index.neighbours();
    let query =
        |retrieved_only| Query { images, neighbours, among: retrieved.filter(|_| retrieved_only), hidden };
    match index {
        Index::Cosine(index) => {
            let (query, space) = (query(index.retrieved_only), index.space);
            try_join_all(index.shards.iter().map(|&shard| scheduler.run(MatchCosine { query, space, shard })))
                .await
        }
        Index::Crm(index) => {
            let (query, standardiser, kernel) =
                (query(index.retrieved_only), index.standardiser, index.kernel);
            let task = |&shard| scheduler.run(MatchCrm { query, standardiser, shard, kernel });
            try_join_all(index.shards.iter().map(task)).await
        }
        Index::Copies(shards) => {
            try_join_all(shards.iter().map(|&shard| scheduler.run(MatchCopies { images, shard }))).await
        }
    }
}
