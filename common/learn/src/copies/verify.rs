//! Decides whether one image is a copy of another, from the two of them alone.

use std::collections::HashSet;

use tagmill_math::vectorised;
use tagmill_vision::sift::{Keypoint, Layout};

use super::pca::Point;
use super::tree::{LEAF, Leaf};
use super::{overlap, ransac};

/// The most that the nearest keypoint's distance may be, as a share of the second nearest's.
const RATIO: f32 = 0.8;
const MIN_INLIERS: usize = 6;
/// A caption in both images can win RANSAC, and hide the alignment of the photos under it.
const ALIGNMENTS: usize = 3;

/// Two keypoints that look alike.
#[derive(Clone, Copy)]
pub struct Pair {
    pub from: Keypoint,
    pub to: Keypoint,
    pub weight: f32,
}

pub enum Verdict {
    Copy {
        agreement: f32,
    },
    /// With the pairs that aligned although the pictures differ.
    Unrelated {
        overlay: Vec<Pair>,
    },
}

pub fn verify(query: (&Layout, &[Point]), reference: (&Layout, &[Point])) -> Verdict {
    let (mut pairs, mut overlay) = (distinctive_pairs(query, reference), Vec::new());
    for _ in 0..ALIGNMENTS {
        let Some((affine, MIN_INLIERS..)) = ransac::align(&most_consistent(&pairs)) else { break };
        if let Some(agreement) = overlap::agreement(&query.0.thumbnail, &reference.0.thumbnail, &affine) {
            return Verdict::Copy { agreement };
        }
        overlay.extend(pairs.extract_if(.., |pair| affine.fits(pair)));
    }
    Verdict::Unrelated { overlay }
}

/// Pairs that pass the ratio test, with no place in either image used twice.
fn distinctive_pairs(query: (&Layout, &[Point]), reference: (&Layout, &[Point])) -> Vec<Pair> {
    let leaves: Vec<_> = reference.1.chunks(LEAF).map(Leaf::new).collect();
    let mut distances = vec![[0; LEAF]; leaves.len()];
    let mut pairs = Vec::new();
    vectorised(
        #[inline(always)]
        || {
            for (&from, point) in query.0.keypoints.iter().zip(query.1) {
                let point = point.map(u16::from);
                for (distances, leaf) in distances.iter_mut().zip(&leaves) {
                    *distances = leaf.distances(&point);
                }
                let distances = &distances.as_flattened()[..reference.1.len()];
                let least = distances.iter().fold(u16::MAX, |least, &distance| least.min(distance));
                let rival = (f32::from(least) / RATIO.powi(2)) as u16;
                if distances.iter().map(|&distance| u16::from(distance <= rival)).sum::<u16>() == 1
                    && let Some(nearest) = distances.iter().position(|&distance| distance == least)
                {
                    pairs.push((least, Pair { from, to: reference.0.keypoints[nearest], weight: 1.0 }));
                }
            }
        },
    );
    pairs.sort_by_key(|&(distance, _)| distance);
    let mut taken = HashSet::new();
    let mut is_new = |image: u8, point: Keypoint| taken.insert((image, point.x as u32, point.y as u32));
    pairs
        .into_iter()
        .map(|(_, pair)| pair)
        .filter(|pair| is_new(0, pair.from) && is_new(1, pair.to))
        .collect()
}

/// The heaviest set of pairs within 28° and half an octave of one of them (Jégou, Douze and Schmid 2008).
pub fn most_consistent(pairs: &[Pair]) -> Vec<Pair> {
    let change = |pair: &Pair| {
        [pair.to.angle.wrapping_sub(pair.from.angle), pair.to.scale.wrapping_sub(pair.from.scale)]
    };
    let like = |centre: &Pair| {
        let [turn, zoom] = change(centre);
        let near = |a: u8, b: u8, limit: u8| (a.wrapping_sub(b) as i8).unsigned_abs() <= limit;
        pairs.iter().filter(move |pair| near(change(pair)[0], turn, 20) && near(change(pair)[1], zoom, 8))
    };
    let weighed =
        pairs.iter().take(64).map(|centre| (centre, like(centre).map(|pair| pair.weight).sum::<f32>()));
    let best = weighed.max_by(|a, b| a.1.total_cmp(&b.1));
    best.map_or_else(Vec::new, |(centre, _)| like(centre).copied().collect())
}
