//! Images as unit vectors: dense for embeddings, sparse for visterms.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tagmill_math::{axpy, dot, normalise};

use crate::{Rows, Scored};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Vectors {
    Dense(#[serde(with = "crate::floats::matrix")] Array2<f32>),
    /// Each row is sorted by id.
    Sparse {
        cols: usize,
        rows: Rows<Scored>,
    },
}

impl Vectors {
    pub fn len(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.nrows(),
            Self::Sparse { rows, .. } => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn cols(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.ncols(),
            Self::Sparse { cols, .. } => *cols,
        }
    }

    pub fn get(&self, index: usize) -> Vector<'_> {
        match self {
            Self::Dense(matrix) => Vector::Dense(row(matrix, index)),
            Self::Sparse { rows, .. } => Vector::Sparse(&rows[index]),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Vector<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

pub(crate) fn row(matrix: &Array2<f32>, index: usize) -> &[f32] {
    matrix.row(index).to_slice().expect("matrices are row-major")
}

pub(crate) fn row_mut(matrix: &mut Array2<f32>, index: usize) -> &mut [f32] {
    matrix.row_mut(index).into_slice().expect("matrices are row-major")
}

pub(crate) fn flat(matrix: &Array2<f32>) -> &[f32] {
    matrix.as_slice().expect("matrices are row-major")
}

#[derive(Clone, Copy)]
pub enum Vector<'a> {
    Dense(&'a [f32]),
    Sparse(&'a [Scored]),
}

impl Vector<'_> {
    pub fn dot(self, other: Vector<'_>) -> f32 {
        match (self, other) {
            (Vector::Dense(a), Vector::Dense(b)) => dot(a, b),
            (Vector::Dense(dense), Vector::Sparse(sparse))
            | (Vector::Sparse(sparse), Vector::Dense(dense)) => {
                sparse.iter().map(|term| term.score * dense[term.id as usize]).sum()
            }
            (Vector::Sparse(a), Vector::Sparse(b)) => {
                let (mut i, mut j, mut sum) = (0, 0, 0.0);
                while let (Some(x), Some(y)) = (a.get(i), b.get(j)) {
                    sum += if x.id == y.id { x.score * y.score } else { 0.0 };
                    i += usize::from(x.id <= y.id);
                    j += usize::from(y.id <= x.id);
                }
                sum
            }
        }
    }

    /// The vectors as dense rows of `cols` values.
    pub(crate) fn stack(vectors: &[Self], cols: usize) -> Vec<f32> {
        let mut rows = vec![0.0; vectors.len() * cols];
        vectors.iter().zip(rows.chunks_mut(cols)).for_each(|(vector, row)| vector.add_to(row, 1.0));
        rows
    }

    /// `target += factor * self`.
    pub fn add_to(self, target: &mut [f32], factor: f32) {
        match self {
            Self::Dense(values) => axpy(factor, values, target),
            Self::Sparse(terms) => {
                terms.iter().for_each(|term| target[term.id as usize] += factor * term.score)
            }
        }
    }
}

/// Joins an image's embeddings, one for each encoder, after taking away what all the reference has in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Centring {
    pub means: Vec<Vec<f32>>,
}

impl Centring {
    /// The mean of a handful of images is mostly their content, so it is shrunk as if this many more were zero.
    const SHRINKAGE: f32 = 4.0;

    /// Fits to the embeddings of at least one image.
    pub fn fit(images: &[Vec<Vec<f32>>]) -> Self {
        let share = (images.len() as f32 + Self::SHRINKAGE).recip();
        let mut means: Vec<_> = images[0].iter().map(|embedding| vec![0.0; embedding.len()]).collect();
        for image in images {
            image.iter().zip(&mut means).for_each(|(embedding, mean)| axpy(share, embedding, mean));
        }
        Self { means }
    }

    pub fn cols(&self) -> usize {
        self.means.iter().map(Vec::len).sum()
    }

    pub fn apply(&self, images: &[Vec<Vec<f32>>]) -> Vectors {
        let mut matrix = Array2::zeros((images.len(), self.cols()));
        for (index, image) in images.iter().enumerate() {
            let mut rest = row_mut(&mut matrix, index);
            for (embedding, mean) in image.iter().zip(&self.means) {
                let part = rest.split_off_mut(..mean.len()).expect("the row is as long as its parts");
                part.copy_from_slice(embedding);
                axpy(-1.0, mean, part);
                normalise(part);
            }
            normalise(row_mut(&mut matrix, index));
        }
        Vectors::Dense(matrix)
    }
}

/// Weighs an image's visterms by count times inverse document frequency (Hu 2009, equation 3.1).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TfIdf {
    pub idf: Vec<f32>,
}

impl TfIdf {
    /// Fits to images given as the visterm of each block, out of `cols` visterms.
    pub fn fit(images: &[&[u16]], cols: usize) -> Self {
        let mut counts = vec![0; cols];
        for image in images {
            counted(image).iter().for_each(|term| counts[term.id as usize] += 1);
        }
        Self { idf: counts.into_iter().map(|count| idf(count, images.len())).collect() }
    }

    pub fn apply(&self, images: &[&[u16]]) -> Vectors {
        let weigh = |image: &&[u16]| {
            let mut terms = counted(image);
            terms.iter_mut().for_each(|term| term.score *= self.idf[term.id as usize]);
            to_unit_length(&mut terms);
            terms
        };
        Vectors::Sparse { cols: self.idf.len(), rows: images.iter().map(weigh).collect() }
    }
}

/// -ln(count / images), smoothed so that it is finite and positive for a term in no image or in all.
pub(crate) fn idf(count: u32, images: usize) -> f32 {
    ((images as f32 + 1.0) / (count as f32 + 0.5)).ln()
}

pub(crate) fn to_unit_length(terms: &mut [Scored]) {
    let length = terms.iter().map(|term| term.score * term.score).sum::<f32>().sqrt();
    terms.iter_mut().for_each(|term| term.score /= length);
}

fn counted(visterms: &[u16]) -> Vec<Scored> {
    let mut sorted = visterms.to_vec();
    sorted.sort_unstable();
    sorted.chunk_by(PartialEq::eq).map(|run| Scored { id: run[0].into(), score: run.len() as f32 }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_visterm_counts_by_frequency_and_rarity() {
        let images: [&[u16]; 3] = [&[2, 0, 2], &[0, 1], &[0]];
        let vectors = TfIdf::fit(&images, 4).apply(&images);
        let mut dense = [0.0; 4];
        vectors.get(0).add_to(&mut dense, 1.0);
        let (common, rare) = ((4.0f32 / 3.5).ln(), 2.0 * (4.0f32 / 1.5).ln());
        let expected = [common, 0.0, rare, 0.0].map(|value| value / common.hypot(rare));
        assert!(dense.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{dense:?}");
        let both_sparse = vectors.get(0).dot(vectors.get(1));
        assert!(both_sparse > 0.0 && (both_sparse - Vector::Dense(&dense).dot(vectors.get(1))).abs() < 1e-6);
    }

    #[test]
    fn each_encoder_gets_an_equal_share_even_of_a_single_image() {
        let images = [vec![vec![3.0, 4.0], vec![0.1]]];
        let Vectors::Dense(matrix) = Centring::fit(&images).apply(&images) else { unreachable!() };
        let expected = [0.6, 0.8, 1.0].map(|value| value / 2f32.sqrt());
        assert!(matrix.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{matrix}");
    }
}
