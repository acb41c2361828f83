//! Lists of lists, and ranked ids.

use serde::{Deserialize, Serialize};

/// Rows of varying length in one allocation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rows<T> {
    ends: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { ends: Vec::new(), items: Vec::new() }
    }
}

impl<T> Rows<T> {
    pub fn push(&mut self, row: impl IntoIterator<Item = T>) {
        self.items.extend(row);
        self.ends.push(self.items.len().try_into().expect("a shard holds fewer than 2^32 items"));
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        (0..self.len()).map(|row| &self[row])
    }

    /// Every row, end to end.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}

impl<T> std::ops::Index<usize> for Rows<T> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.items[start as usize..self.ends[row] as usize]
    }
}

impl<T, R: IntoIterator<Item = T>> FromIterator<R> for Rows<T> {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut all = Self::default();
        rows.into_iter().for_each(|row| all.push(row));
        all
    }
}

/// A word, reference image or visterm, by its number, with a score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scored {
    pub id: u32,
    pub score: f32,
}

/// The `count` highest, best first. Of equal scores the lower id wins, so the order given does not matter.
pub fn best(scored: impl IntoIterator<Item = Scored>, count: usize) -> Vec<Scored> {
    let mut scored: Vec<_> = scored.into_iter().collect();
    // Adding zero makes -0.0 equal to 0.0.
    scored.sort_unstable_by(|a, b| (b.score + 0.0).total_cmp(&(a.score + 0.0)).then(a.id.cmp(&b.id)));
    scored.truncate(count);
    scored.shrink_to_fit();
    scored
}

/// [`best`] of scores whose ids count up from `first`. A NaN is never chosen.
pub fn best_of(scores: &[f32], first: u32, count: usize) -> Vec<Scored> {
    let top = tagmill_math::top_k(scores, count);
    top.into_iter().map(|(index, score)| Scored { id: first + index as u32, score }).collect()
}
