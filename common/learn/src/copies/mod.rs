//! Finds the reference images that an image is a copy of (Hu 2009, chapter 4).
//!
//! A shard reduces its SIFT descriptors to 40 dimensions and keeps them in a kd-tree. The tree only nominates:
//! a ratio test across the whole shard would reject every match to an original that is there twice. Each
//! nominee is then verified alone, by the ratio test, affine RANSAC, and a comparison of the aligned pictures.

mod overlap;
mod pca;
mod ransac;
#[cfg(test)]
mod tests;
mod tree;
mod verify;

use serde::{Deserialize, Serialize};
use tagmill_vision::sift::{Layout, Sift};

use crate::Scored;
use pca::Pca;
pub use pca::{DIMENSIONS, Point};
pub use tree::KdTree;
use verify::{Pair, Verdict};

/// How many leaves of the tree each keypoint looks in.
const LEAVES: usize = 8;
/// A keypoint votes for those of its nearest neighbours that stand out from the last of them.
const NEIGHBOURS: usize = 8;
/// A squared distance that unrelated keypoints seldom come within. It stands in for the last neighbour's
/// where that is nearer still, as when the original is in the reference many times.
const UNRELATED: f32 = 1200.0;
const MIN_WEIGHT: f32 = 0.1;
const MIN_VOTES: f32 = 1.5;
pub const MAX_NOMINEES: usize = 16;

#[derive(Serialize, Deserialize)]
pub struct CopyIndex {
    pca: Pca,
    /// Its ids count keypoints through all the images.
    tree: KdTree,
    first_keypoints: Vec<u32>,
    layouts: Vec<Layout>,
}

impl CopyIndex {
    pub fn build(images: Vec<Sift>) -> Self {
        let pca = Pca::fit(&images.iter().flat_map(|image| &image.descriptors).collect::<Vec<_>>());
        let (mut points, mut first_keypoints, mut layouts) = (Vec::new(), Vec::new(), Vec::new());
        for Sift { layout, descriptors } in images {
            first_keypoints.push(points.len() as u32);
            points.extend(pca.project(&descriptors));
            layouts.push(layout);
        }
        Self { pca, tree: KdTree::build(points), first_keypoints, layouts }
    }

    /// The images that `query` is a copy of, by their places in the shard, scored by how much of the two
    /// pictures agrees.
    pub fn originals(&self, query: &Sift) -> Vec<Scored> {
        let points = self.pca.project(&query.descriptors);
        let mut ballots = self.ballots(&query.layout, &points);
        let mut originals = Vec::new();
        for _ in 0..MAX_NOMINEES {
            let Some(image) = elect(&mut ballots) else { break };
            let (layout, first) = (&self.layouts[image], self.first_keypoints[image]);
            let theirs: Vec<_> =
                (first..).take(layout.keypoints.len()).map(|id| self.tree.point(id)).collect();
            match verify::verify((&query.layout, &points), (layout, &theirs)) {
                Verdict::Copy { agreement } => originals.push(Scored { id: image as u32, score: agreement }),
                // Every other image with this caption or logo would fail alike, and use up the nominations.
                Verdict::Unrelated { overlay } => {
                    for (_, votes) in &mut ballots {
                        votes.retain(|vote| overlay.iter().all(|pair| pair.from != vote.from));
                    }
                }
            }
        }
        originals
    }

    /// The images that have a keypoint like one of the query's, each with those votes.
    fn ballots(&self, query: &Layout, points: &[Point]) -> Vec<(usize, Vec<Pair>)> {
        let mut votes = Vec::new();
        for (&from, point) in query.keypoints.iter().zip(points) {
            let nearest = self.tree.nearest(point, NEIGHBOURS, LEAVES);
            let unrelated = nearest.last().map_or(0.0, |&(distance, _)| f32::from(distance)).max(UNRELATED);
            let start = votes.len();
            for (distance, id) in nearest {
                let weight = 1.0 - f32::from(distance) / unrelated;
                if weight < MIN_WEIGHT {
                    break;
                }
                let image = self.first_keypoints.partition_point(|&first| first <= id) - 1;
                if votes[start..].iter().all(|(other, _)| *other != image) {
                    let to = self.layouts[image].keypoints[(id - self.first_keypoints[image]) as usize];
                    votes.push((image, Pair { from, to, weight }));
                }
            }
        }
        votes.sort_by_key(|(image, _)| *image);
        let ballots = votes.chunk_by(|a, b| a.0 == b.0);
        ballots.map(|votes| (votes[0].0, votes.iter().map(|(_, pair)| *pair).collect())).collect()
    }
}

/// Takes out the image with most votes that agree on a rotation and a scale, if it has enough.
fn elect(ballots: &mut Vec<(usize, Vec<Pair>)>) -> Option<usize> {
    let tally = |votes: &[Pair]| verify::most_consistent(votes).iter().map(|vote| vote.weight).sum::<f32>();
    ballots.retain(|(_, votes)| votes.len() > 1 && tally(votes) >= MIN_VOTES);
    let tallies = ballots.iter().map(|(_, votes)| tally(votes)).enumerate();
    let (best, _) = tallies.rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(ballots.remove(best).0)
}
