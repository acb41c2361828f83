//! Seeded inputs for tests.

use ndarray::Array2;
use tagmill_math::{axpy, normalise};

use crate::vectors::{row, row_mut};
use crate::{Mention, Source, Texts, Vectors, WordCounts};

pub fn unit_rows(rows: usize, cols: usize, seed: u64) -> Array2<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut matrix = Array2::from_shape_simple_fn((rows, cols), || rng.f32() + rng.f32() - 1.0);
    (0..rows).for_each(|index| normalise(row_mut(&mut matrix, index)));
    matrix
}

pub fn tags(words: impl IntoIterator<Item = u32>) -> Vec<Mention> {
    words.into_iter().map(|word| Mention { word, source: Source::Tag, weight: 1.0 }).collect()
}

/// Images scattered around a centre for each word, and tagged with it.
pub fn clustered(images: usize, words: usize, seed: u64) -> (Vectors, Texts, WordCounts) {
    let (centres, mut matrix) = (unit_rows(words, 32, seed), unit_rows(images, 32, seed + 100));
    let mut texts = Texts::default();
    for image in 0..images {
        axpy(0.8, row(&centres, image % words), row_mut(&mut matrix, image));
        normalise(row_mut(&mut matrix, image));
        texts.mentions.push(tags([(image % words) as u32]));
        texts.queries.push([]);
        texts.rejected.push([]);
    }
    (Vectors::Dense(matrix), texts, WordCounts { images, counts: vec![(images / words) as u32; words] })
}
