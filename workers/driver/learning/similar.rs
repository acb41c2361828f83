//! Images' neighbours, from the flow that tags them, stopped before refinement.

use anyhow::{Result, bail};
use futures::future::try_join_all;
use tagmill_corpus::Entry;
use tagmill_flow::Ref;
use tagmill_learn::Scored;
use tagmill_schema::features::Selection;
use tagmill_schema::matching::Matches;
use tagmill_schema::model::{Choice, Index, Model, Picture, Tagger};

use super::tagging::find;
use crate::extraction::{GROUP_IMAGES, extract_all};
use crate::runs::Run;

pub struct Neighbour {
    pub picture: Picture,
    /// By the model's first index, unless that did not find it.
    pub similarity: Option<f32>,
    /// For an original that the image is a verified copy of, how much of the two agrees.
    pub agreement: Option<f32>,
}

/// For each usable image of `entries`, which are in name order: its originals, then its nearest others.
pub async fn neighbours<'a>(
    run: &Run,
    model: Ref<Model>,
    entries: &'a [Entry],
    count: usize,
) -> Result<Vec<(&'a Entry, Vec<Neighbour>)>> {
    let (scheduler, model) = (&run.scheduler, run.scheduler.get(model).await?);
    let Tagger::Trained(trained) = model.tagger else { bail!("this model has no reference images") };
    let indexes = &scheduler.get(trained).await?.indexes;
    if indexes.is_empty() {
        bail!(
            "this model keeps no index of its reference images; train it with another --method, or with --copies"
        );
    }
    let seen = extract_all(run, &model.corpus_features, entries).await?;
    let images: Vec<_> =
        entries.iter().zip(seen).filter_map(|(entry, seen)| Some((entry, seen.features()?))).collect();
    run.begin("Matching", Some(images.len() as u64));

    let mut found = Vec::new();
    for group in images.chunks(GROUP_IMAGES) {
        let selection =
            scheduler.put(&Selection(group.iter().map(|(_, features)| *features).collect())).await?;
        let findings = find(scheduler, trained, selection, None, Choice::default()).await?;
        let answers = async |of_copies: bool| {
            let place = indexes.iter().position(|index| matches!(index, Index::Copies(_)) == of_copies);
            try_join_all(
                place.iter().flat_map(|&place| &findings.matches[place]).map(|&one| scheduler.get(one)),
            )
            .await
        };
        let (originals, nearest) = futures::try_join!(answers(true), answers(false))?;
        for (image, &(entry, _)) in group.iter().enumerate() {
            let [originals, nearest] =
                [&originals, &nearest].map(|shards| Matches::merge(shards, image, count));
            let score =
                |among: &[Scored], id| among.iter().find(|other| other.id == id).map(|other| other.score);
            let others = nearest.iter().filter(|near| score(&originals, near.id).is_none());
            let mut neighbours = Vec::new();
            for &Scored { id, .. } in originals.iter().chain(others).take(count) {
                let shard = model.pictures[model.pictures.partition_point(|shard| shard.first <= id) - 1];
                let picture = scheduler.get(shard.part).await?.0[(id - shard.first) as usize].clone();
                neighbours.push(Neighbour {
                    picture,
                    similarity: score(&nearest, id),
                    agreement: score(&originals, id),
                });
            }
            found.push((entry, neighbours));
        }
        run.advance(group.len() as u64);
    }
    Ok(found)
}
