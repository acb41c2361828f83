//! Which reference images are held out, and when.

use std::collections::BTreeMap;

use crate::{Rows, Scored, Texts, WordCounts, distinct_words};

const FOLDS: usize = 5;
/// No more images than this are ever scored in validation.
pub const MOST_HELD_OUT: usize = 5000;
/// Images this alike are taken for the same shot. Hiding a few that are not does no harm.
const COPY_COSINE: f32 = 0.95;

/// Images that a trial model may not learn from or take as neighbours.
#[derive(Clone, Debug, PartialEq)]
pub struct Fold {
    /// The ones that it is scored on, ascending.
    pub scored: Vec<u32>,
    /// Those and their near copies, ascending.
    pub hidden: Vec<u32>,
}

impl Fold {
    /// The words that have no example outside this fold.
    pub fn untestable(&self, texts: &Texts, counts: &WordCounts) -> impl Iterator<Item = u32> {
        let mut hidden = BTreeMap::<u32, u32>::new();
        for word in self.hidden.iter().flat_map(|&image| distinct_words(&texts.mentions[image as usize])) {
            *hidden.entry(word.id).or_default() += 1;
        }
        hidden.into_iter().filter(|&(word, hidden)| hidden == counts.of(word)).map(|(word, _)| word)
    }
}

/// Cuts the first images of a reference of `images` into folds, given their nearest neighbours.
///
/// The reference is in the order of its content hashes, so its first images are a random sample. A fold is at
/// most a fifth of the reference, bar copies, and a large reference needs only one.
pub fn folds(images: usize, neighbours: &Rows<Scored>) -> Vec<Fold> {
    let sample = neighbours.len();
    let copies = |image: usize| {
        neighbours[image].iter().filter(|other| other.score >= COPY_COSINE).map(|other| other.id)
    };
    let mut leaders: Vec<usize> = (0..sample).collect();
    for image in 0..sample {
        for copy in copies(image).filter(|&copy| (copy as usize) < sample) {
            let (a, b) = (leader(&mut leaders, image), leader(&mut leaders, copy as usize));
            leaders[a.max(b)] = a.min(b);
        }
    }
    let count = (sample * FOLDS).div_ceil(images);
    let mut folds = vec![Fold { scored: Vec::new(), hidden: Vec::new() }; count];
    for image in 0..sample {
        let fold = &mut folds[leader(&mut leaders, image) % count];
        fold.scored.push(image as u32);
        fold.hidden.extend(copies(image).chain([image as u32]));
    }
    for fold in &mut folds {
        fold.hidden.sort_unstable();
        fold.hidden.dedup();
    }
    folds.retain(|fold| !fold.scored.is_empty() && fold.hidden.len() < images);
    folds
}

/// The lowest image that `image` is joined to.
fn leader(leaders: &mut [usize], mut image: usize) -> usize {
    while leaders[image] != image {
        leaders[image] = leaders[leaders[image]];
        image = leaders[image];
    }
    image
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_copies(sample: u32, pairs: &[(u32, u32)]) -> Rows<Scored> {
        let near = |image| {
            let copies = pairs
                .iter()
                .filter(move |pair| pair.0 == image)
                .map(|pair| Scored { id: pair.1, score: 0.99 });
            copies.chain([Scored { id: 0, score: 0.5 }])
        };
        (0..sample).map(near).collect()
    }

    #[test]
    fn a_chain_of_copies_stays_in_one_fold() {
        let folds = folds(10, &with_copies(10, &[(9, 3), (3, 1)]));
        let scored: Vec<_> = folds.iter().map(|fold| fold.scored.as_slice()).collect();
        assert_eq!(scored, [&[0, 5][..], &[1, 3, 6, 9], &[2, 7], &[8], &[4]]);
    }

    #[test]
    fn a_large_reference_has_one_fold_that_also_hides_copies_outside_it() {
        let expected = Fold { scored: vec![0, 1, 2], hidden: vec![0, 1, 2, 77] };
        assert_eq!(folds(100, &with_copies(3, &[(1, 77)])), [expected]);
    }

    #[test]
    fn nothing_is_held_out_if_nothing_would_be_left() {
        assert_eq!(folds(2, &with_copies(2, &[(0, 1)])), []);
    }
}
