//! A balanced kd-tree with best-bin-first search (Beis and Lowe 1997).
//!
//! The tree has no pointers: a node is a range of leaves, and is split at the middle one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::{Deserialize, Serialize};
use tagmill_math::vectorised;

use super::pca::{DIMENSIONS, Point};

pub const LEAF: usize = 32;
const VARIANCE_SAMPLE: usize = 64;

/// Points laid out a dimension at a time, so that one vector instruction serves all of them.
#[derive(Serialize, Deserialize)]
pub struct Leaf(#[serde(with = "serde_bytes")] [u8; DIMENSIONS * LEAF]);

impl Leaf {
    pub fn new<'a>(points: impl IntoIterator<Item = &'a Point>) -> Self {
        let mut values = [0; _];
        for (lane, point) in points.into_iter().enumerate() {
            for (dimension, &value) in point.iter().enumerate() {
                values[dimension * LEAF + lane] = value;
            }
        }
        Self(values)
    }

    /// Squared distances. Those of lanes that hold no point mean nothing.
    #[inline(always)]
    pub fn distances(&self, query: &[u16; DIMENSIONS]) -> [u16; LEAF] {
        let mut sums = [0u16; LEAF];
        // Hiding the length keeps the compiler from unrolling this loop and vectorising across dimensions.
        for (values, &query) in self.0.as_chunks::<LEAF>().0.iter().zip(std::hint::black_box(&query[..])) {
            for (sum, &value) in sums.iter_mut().zip(values) {
                let difference = u16::from(value).wrapping_sub(query);
                *sum = sum.saturating_add(difference.wrapping_mul(difference));
            }
        }
        sums
    }
}

#[derive(Serialize, Deserialize)]
pub struct KdTree {
    /// For each leaf but the first, the dimension and value of the split that it comes just after.
    splits: Vec<[u8; 2]>,
    leaves: Vec<Leaf>,
    /// The id of the point in each slot of the leaves, and the slot of each id.
    ids: Vec<u32>,
    slots: Vec<u32>,
}

impl KdTree {
    /// A point's id is its place in `points`.
    pub fn build(points: Vec<Point>) -> Self {
        let mut points: Vec<_> = points.into_iter().zip(0u32..).collect();
        let mut splits = vec![[0; 2]; points.len().div_ceil(LEAF)];
        split(&mut points, &mut splits);
        let leaves = points.chunks(LEAF).map(|leaf| Leaf::new(leaf.iter().map(|(point, _)| point))).collect();
        let ids: Vec<_> = points.iter().map(|&(_, id)| id).collect();
        let mut slots = vec![0; ids.len()];
        ids.iter().zip(0..).for_each(|(&id, slot)| slots[id as usize] = slot);
        Self { splits, leaves, ids, slots }
    }

    pub fn point(&self, id: u32) -> Point {
        let slot = self.slots[id as usize] as usize;
        std::array::from_fn(|dimension| self.leaves[slot / LEAF].0[dimension * LEAF + slot % LEAF])
    }

    /// The squared distances and ids of the `count` nearest points in the `leaves` most promising leaves.
    pub fn nearest(&self, query: &Point, count: usize, leaves: usize) -> Vec<(u16, u32)> {
        let (visits, query) = (self.best_bins(query, leaves), query.map(u16::from));
        let mut nearest: Vec<(u16, u32)> = Vec::with_capacity(count + 1);
        vectorised(
            #[inline(always)]
            || {
                let mut bound = u16::MAX;
                for leaf in visits {
                    let distances = self.leaves[leaf].distances(&query);
                    if distances.iter().fold(u16::MAX, |least, &distance| least.min(distance)) >= bound {
                        continue;
                    }
                    for (slot, distance) in (leaf * LEAF..self.ids.len()).zip(distances) {
                        if distance < bound {
                            let place = nearest.partition_point(|&(other, _)| other <= distance);
                            nearest.insert(place, (distance, slot as u32));
                            nearest.truncate(count);
                            bound = nearest.get(count - 1).map_or(bound, |&(last, _)| last);
                        }
                    }
                }
            },
        );
        nearest.iter_mut().for_each(|(_, slot)| *slot = self.ids[*slot as usize]);
        nearest
    }

    /// Leaves in order of the squared distances to the splits that lie between them and the query.
    fn best_bins(&self, query: &Point, count: usize) -> Vec<usize> {
        // One integer orders faster than a tuple: the distance, the first leaf, and the end.
        let branch = |distance: u32, start: usize, end: usize| {
            Reverse(u64::from(distance.min(0xffff)) << 48 | (start as u64) << 24 | end as u64)
        };
        let mut untaken = BinaryHeap::with_capacity(8 * count + 24);
        untaken.extend((!self.leaves.is_empty()).then(|| branch(0, 0, self.leaves.len())));
        let mut bins = Vec::with_capacity(count);
        while bins.len() < count
            && let Some(Reverse(best)) = untaken.pop()
        {
            let (distance, mut start, mut end) =
                ((best >> 48) as u32, (best >> 24) as usize & 0xff_ffff, best as usize & 0xff_ffff);
            while end - start > 1 {
                let middle = start + (end - start) / 2;
                let [dimension, value] = self.splits[middle];
                let query = query[usize::from(dimension)];
                let sides = [(start, middle), (middle, end)];
                let far = sides[usize::from(query < value)];
                untaken.push(branch(distance + u32::from(query.abs_diff(value)).pow(2), far.0, far.1));
                (start, end) = sides[usize::from(query >= value)];
            }
            bins.push(start);
        }
        bins
    }
}

/// Orders `points` into leaves by splitting at the median of the dimension that varies most.
fn split(points: &mut [(Point, u32)], splits: &mut [[u8; 2]]) {
    if splits.len() < 2 {
        return;
    }
    let (mut sums, mut squares, mut count) = ([0u32; DIMENSIONS], [0u32; DIMENSIONS], 0);
    for (point, _) in points.iter().step_by(points.len().div_ceil(VARIANCE_SAMPLE)) {
        for (dimension, &value) in point.iter().enumerate() {
            sums[dimension] += u32::from(value);
            squares[dimension] += u32::from(u16::from(value).pow(2));
        }
        count += 1;
    }
    let dimension = (0..DIMENSIONS).max_by_key(|&d| count * squares[d] - sums[d].pow(2)).unwrap_or_default();
    let middle = splits.len() / 2;
    let (_, (median, _), _) = points.select_nth_unstable_by_key(middle * LEAF, |(point, _)| point[dimension]);
    splits[middle] = [dimension as u8, median[dimension]];
    let ((low, high), (low_splits, high_splits)) =
        (points.split_at_mut(middle * LEAF), splits.split_at_mut(middle));
    split(low, low_splits);
    split(high, high_splits);
}
