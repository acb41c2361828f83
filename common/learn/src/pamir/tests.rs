use ndarray::Array2;

use super::update::{Averaged, Triple};
use super::*;
use crate::testing::{clustered, unit_rows};
use crate::{Texts, Vectors, WordCounts};

#[test]
fn updates_and_their_mean_follow_the_formula_on_the_flattened_matrix() {
    let (words, cols, steps, c) = (4, 6, 60, 0.4);
    let images = Vectors::Dense(unit_rows(10, cols, 1));
    let dense = |image: Option<usize>| {
        let mut values = vec![0.0; cols];
        image.into_iter().for_each(|image| images.get(image).add_to(&mut values, 1.0));
        values
    };
    let mut rng = fastrand::Rng::with_seed(2);
    let mut fast = Averaged::new(Array2::zeros((words, cols)));
    let (mut w, mut mean) = (vec![0.0f32; words * cols], vec![0.0; words * cols]);
    for step in 0..steps {
        let query = [rng.u32(0..2), rng.u32(2..4)].map(|id| Scored { id, score: rng.f32() * 4.0 - 2.0 });
        let (plus, minus) = (rng.usize(0..5), rng.bool().then(|| rng.usize(5..10)));
        let triple =
            Triple { query: &query, relevant: images.get(plus), irrelevant: minus.map(|i| images.get(i)) };
        fast.learn(&triple, c, step as f32 / steps as f32);

        let mut v = vec![0.0; words * cols];
        for (word, col) in query.iter().flat_map(|word| (0..cols).map(move |col| (word, col))) {
            v[word.id as usize * cols + col] = word.score * (dense(Some(plus))[col] - dense(minus)[col]);
        }
        let tau = c.min((1.0 - tagmill_math::dot(&w, &v)).max(0.0) / tagmill_math::dot(&v, &v));
        axpy(tau, &v, &mut w);
        axpy(1.0 / steps as f32, &w, &mut mean);
    }
    assert!(fast.mean().iter().zip(mean).all(|(a, b)| (a - b).abs() < 1e-4));
}

/// Trains on the first 400 images and gives the share of the rest whose best word is right.
fn accuracy(vectors: &Vectors, texts: &Texts, counts: &WordCounts, shards: usize) -> f32 {
    let mut weights = Weights::start(counts.counts.len(), vectors.cols(), None);
    let training: Vec<usize> = (0..400).collect();
    for seed in 0..6 {
        let mut merge = Merge::new(weights.clone());
        for images in training.chunks(400 / shards) {
            merge.add(&Round { aggressiveness: 0.1, seed }.train(&weights, vectors, texts, images, counts));
        }
        weights = merge.finish();
    }
    let best = weights.ranker().best_words(&vectors.iter().collect::<Vec<_>>(), 1);
    let right = (400..vectors.len()).filter(|&image| best[image][0].id == texts.mentions[image][0].word);
    right.count() as f32 / (vectors.len() - 400) as f32
}

#[test]
fn learns_dense_and_sparse_images_in_one_shard_or_eight() {
    let (dense, texts, counts) = clustered(600, 20, 3);
    let Vectors::Dense(matrix) = &dense else { unreachable!() };
    let terms = |image| (0..).zip(row(matrix, image)).map(|(id, &score)| Scored { id, score });
    let sparse = Vectors::Sparse { cols: dense.cols(), rows: (0..600).map(terms).collect() };
    let whole = accuracy(&dense, &texts, &counts, 1);
    assert!(whole > 0.85, "{whole}");
    assert!((accuracy(&sparse, &texts, &counts, 1) - whole).abs() < 0.02);
    assert!(accuracy(&dense, &texts, &counts, 8) > whole - 0.03);
}

#[test]
fn a_word_without_examples_keeps_its_prompt() {
    let (vectors, texts, mut counts) = clustered(30, 3, 4);
    counts.counts.push(0);
    let prompts = Prompts { embeddings: unit_rows(4, vectors.cols(), 5), logit_scale: 1.0, logit_bias: 0.0 };
    let start = Weights::start(4, vectors.cols(), Some(&prompts));
    let mut merge = Merge::new(start.clone());
    let images: Vec<_> = (0..30).collect();
    merge.add(&Round { aggressiveness: 0.1, seed: 0 }.train(&start, &vectors, &texts, &images, &counts));
    let trained = merge.finish();
    assert_eq!(trained.0.row(3), start.0.row(3));
    assert_ne!(trained.0.row(0), start.0.row(0));
}
