use super::kernel::LEVELS_A_DEVIATION;
use super::*;
use crate::Mention;
use crate::neighbours::Search;
use crate::testing::{tags, unit_rows};
use crate::vectors::flat;

fn plain_log_likelihood(kernel: Kernel, query: &[u8], image: &[u8], cols: usize) -> f64 {
    let apart = |(a, b): (&u8, &u8)| {
        (f64::from(a.abs_diff(*b)) / f64::from(LEVELS_A_DEVIATION)).powf(kernel.power.into())
    };
    let density =
        |f: &[u8], j: &[u8]| (-f.iter().zip(j).map(apart).sum::<f64>() / f64::from(kernel.bandwidth)).exp();
    query.chunks(cols).map(|f| image.chunks(cols).map(|j| density(f, j)).sum::<f64>().ln()).sum()
}

#[test]
fn the_kernel_matches_its_formula_on_regions_and_on_embeddings() {
    for (regions, cols, power) in [(24, 7, 0.75), (24, 50, 2.0), (1, 130, 0.5), (4, 3, 1.3)] {
        let values = unit_rows(30 * regions, cols, 1);
        let images: Vec<_> = flat(&values).chunks(regions * cols).map(<[_]>::to_vec).collect();
        let codes = Standardiser::fit(&images, cols).apply(&images);
        let kernel = Kernel { power, bandwidth: 1.5 };
        let exclude = |query: usize, scores: &mut [f32]| scores[query] = f32::NAN;
        let found = kernel.search(&codes, &codes, &Search { first: 100, count: 99, exclude: &exclude });
        let image = |index: usize| &codes.codes[index * regions * cols..][..regions * cols];
        for (query, found) in found.iter().enumerate() {
            assert_eq!(found.len(), 29);
            for one in found {
                let plain = plain_log_likelihood(kernel, image(query), image(one.id as usize - 100), cols);
                assert!((f64::from(one.score) - plain).abs() < 0.1 + 0.002 * plain.abs(), "{one:?} {plain}");
            }
        }
    }
}

#[test]
fn standardised_values_are_centred_and_clipped() {
    let standardiser = Standardiser::fit(&[vec![1.0, 5.0], vec![3.0, 5.0]], 2);
    assert_eq!(standardiser.apply(&[vec![3.0, 5.0], vec![-90.0, 6.0]]).codes, [80, 64, 0, 127]);
}

const WORDS: u32 = 7;
const SMOOTHING: Smoothing = Smoothing { mu: 2.0, temperature: 3.0 };

struct Reference {
    images: Vec<(f32, Vec<Mention>)>,
    counts: WordCounts,
    labels: f32,
}

impl Reference {
    fn random(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let image = |index: u32| {
            (-(index as f32), tags((0..WORDS).filter(|&word| word == index % WORDS || rng.u8(..3) == 0)))
        };
        let images: Vec<_> = (0..12).map(image).collect();
        let count = |word| {
            images.iter().flat_map(|image| &image.1).filter(|mention| mention.word == word).count() as u32
        };
        let counts = WordCounts { images: 12, counts: (0..WORDS).map(count).collect() };
        Self { labels: counts.labels(), images, counts }
    }

    fn neighbours(&self) -> Vec<Neighbour<'_>> {
        self.images.iter().map(|(score, mentions)| Neighbour { score: *score, mentions }).collect()
    }

    fn frequency(&self, word: u32) -> f32 {
        self.counts.of(word) as f32 / self.labels
    }

    fn plain_probability(&self, set: &[u32]) -> f32 {
        let weight = |score: f32| (score / SMOOTHING.temperature).exp();
        let given = |word: u32, own: &[Mention]| {
            let count = own.iter().filter(|mention| mention.word == word).count() as f32;
            (SMOOTHING.mu * self.frequency(word) + count) / (SMOOTHING.mu + own.len() as f32)
        };
        let joint = self
            .images
            .iter()
            .map(|(score, own)| weight(*score) * set.iter().map(|&word| given(word, own)).product::<f32>());
        joint.sum::<f32>() / self.images.iter().map(|(score, _)| weight(*score)).sum::<f32>()
    }

    fn plain_information(&self, set: &[u32]) -> f32 {
        let probability = self.plain_probability(set);
        probability * (probability / set.iter().map(|&word| self.frequency(word)).product::<f32>()).ln()
    }
}

#[test]
fn word_probabilities_match_their_formula() {
    let reference = Reference::random(1);
    let relevance = Relevance::new(reference.neighbours(), SMOOTHING, &reference.counts, reference.labels);
    assert!(
        (0..WORDS)
            .all(|word| (relevance.probability(word) - reference.plain_probability(&[word])).abs() < 1e-6)
    );
    assert!((relevance.best(99).iter().map(|word| word.score).sum::<f32>() - 1.0).abs() < 1e-5);
}

#[test]
fn an_unbounded_beam_equals_exhaustive_search_and_a_narrow_one_can_miss() {
    let mut misses = 0;
    for (seed, words) in (0..40).zip((1..=4).cycle()) {
        let reference = Reference::random(seed);
        let relevance =
            Relevance::new(reference.neighbours(), SMOOTHING, &reference.counts, reference.labels);
        let subset = |bits: u32| (0..WORDS).filter(|word| bits >> word & 1 == 1).collect::<Vec<_>>();
        let sets = (0..1 << WORDS).map(subset).filter(|set| set.len() == words);
        let best = sets
            .max_by(|a, b| reference.plain_information(a).total_cmp(&reference.plain_information(b)))
            .unwrap();
        let search = |width| Beam { width, words }.search(&relevance, &subset(u32::MAX));
        assert_eq!(search(usize::MAX), best);
        misses += usize::from(search(1) != best);
    }
    assert!(misses > 0);
}
