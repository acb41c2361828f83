//! Exact search of one shard of the reference by cosine.
//!
//! A score depends on its two images alone, so merging the shards' answers with [`crate::best`] gives the same
//! neighbours however the reference was cut.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tagmill_math::{Int8Matrix, QuantisedRows};

use crate::vectors::flat;
use crate::{Rows, Scored, Vectors, best_of};

/// Queries scored at once, which bounds memory to this many rows of scores a thread.
const BATCH: usize = 128;

/// A shard as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CosineShard {
    Dense(QuantisedRows),
    /// For each visterm, the images that have it.
    Inverted {
        images: usize,
        postings: Rows<Scored>,
    },
}

impl CosineShard {
    pub fn new(vectors: &Vectors) -> Self {
        match vectors {
            Vectors::Dense(matrix) => Self::Dense(QuantisedRows::new(flat(matrix), matrix.ncols())),
            Vectors::Sparse { cols, rows } => {
                let mut postings = vec![Vec::new(); *cols];
                for (id, terms) in (0..).zip(rows.iter()) {
                    terms
                        .iter()
                        .for_each(|term| postings[term.id as usize].push(Scored { id, score: term.score }));
                }
                Self::Inverted { images: rows.len(), postings: postings.into_iter().collect() }
            }
        }
    }

    pub fn searcher(&self) -> CosineSearcher {
        match self {
            Self::Dense(rows) => CosineSearcher::Dense(Int8Matrix::new(rows)),
            Self::Inverted { images, postings } => {
                CosineSearcher::Inverted { images: *images, postings: postings.clone() }
            }
        }
    }
}

/// A shard as this CPU searches it.
pub enum CosineSearcher {
    Dense(Int8Matrix),
    Inverted { images: usize, postings: Rows<Scored> },
}

/// Which of a shard's images a search may return, and how many.
pub struct Search<'a> {
    /// The number of the shard's first image.
    pub first: u32,
    pub count: usize,
    /// Given a query's index, sets to NaN the scores of the images that it may not have.
    pub exclude: &'a (dyn Fn(usize, &mut [f32]) + Sync),
}

impl Search<'_> {
    fn choose(&self, query: usize, scores: &mut [f32]) -> Vec<Scored> {
        (self.exclude)(query, scores);
        best_of(scores, self.first, self.count)
    }
}

impl CosineSearcher {
    pub fn search(&self, queries: &Vectors, search: &Search<'_>) -> Rows<Scored> {
        let found: Vec<Vec<Scored>> = match (self, queries) {
            (Self::Dense(shard), Vectors::Dense(queries)) => {
                let batches = flat(queries).par_chunks(BATCH * queries.ncols()).enumerate();
                let answer = |(batch, queries): (usize, &[f32])| -> Vec<_> {
                    let mut scores = shard.product(queries);
                    let rows = (batch * BATCH..).zip(scores.chunks_mut(shard.rows()));
                    rows.map(|(query, scores)| search.choose(query, scores)).collect()
                };
                batches.flat_map_iter(answer).collect()
            }
            (Self::Inverted { images, postings }, Vectors::Sparse { rows, .. }) => {
                let answer = |query: usize| {
                    let mut scores = vec![0.0; *images];
                    for term in &rows[query] {
                        crate::Vector::Sparse(&postings[term.id as usize]).add_to(&mut scores, term.score);
                    }
                    search.choose(query, &mut scores)
                };
                (0..rows.len()).into_par_iter().map(answer).collect()
            }
            _ => unreachable!("a model's shards and queries come from one space"),
        };
        found.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::s;

    use super::*;
    use crate::testing::unit_rows;
    use crate::{TfIdf, best};

    fn search(reference: &Vectors, first: u32, queries: &Vectors) -> Rows<Scored> {
        let exclude = |query: usize, scores: &mut [f32]| {
            if let Some(own) = query.checked_sub(first as usize).and_then(|own| scores.get_mut(own)) {
                *own = f32::NAN;
            }
        };
        CosineShard::new(reference).searcher().search(queries, &Search { first, count: 5, exclude: &exclude })
    }

    fn assert_nearest(vectors: &Vectors, tolerance: f32) {
        for (query, found) in search(vectors, 0, vectors).iter().enumerate() {
            let cosine = |id: u32| Scored { id, score: vectors.get(query).dot(vectors.get(id as usize)) };
            let plain = best((0..vectors.len() as u32).filter(|&id| id as usize != query).map(cosine), 5);
            assert_eq!(found.len(), 5);
            for (found, plain) in found.iter().zip(plain) {
                assert!((found.score - plain.score).abs() < tolerance);
                assert!((found.score - cosine(found.id).score).abs() < tolerance);
            }
        }
    }

    #[test]
    fn finds_the_nearest_images_that_are_not_excluded() {
        assert_nearest(&Vectors::Dense(unit_rows(150, 64, 1)), 0.015);
        let mut rng = fastrand::Rng::with_seed(2);
        let visterms: Vec<u16> = (0..600).map(|_| rng.u16(..40)).collect();
        let images: Vec<_> = visterms.chunks(10).collect();
        assert_nearest(&TfIdf::fit(&images, 40).apply(&images), 1e-5);
    }

    #[test]
    fn sharding_changes_no_bit() {
        let matrix = unit_rows(90, 48, 3);
        let all = Vectors::Dense(matrix.clone());
        let shard = |from: usize, to: usize| {
            search(&Vectors::Dense(matrix.slice(s![from..to, ..]).to_owned()), from as u32, &all)
        };
        let shards = [shard(0, 1), shard(1, 40), shard(40, 90)];
        let merged = (0..90).map(|query| best(shards.iter().flat_map(|found| found[query].to_vec()), 5));
        assert_eq!(merged.collect::<Rows<_>>(), search(&all, 0, &all));
    }
}
