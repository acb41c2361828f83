//! Choosing the best scores.

/// The `k` highest scores with their indices, best first. Of equal scores the lower index wins, and a NaN is
/// never chosen.
pub fn top_k(scores: &[f32], k: usize) -> Vec<(usize, f32)> {
    let k = k.min(scores.len());
    if k == 0 {
        return Vec::new();
    }
    // Adding zero makes -0.0 equal to 0.0.
    let best_first =
        |a: &(usize, f32), b: &(usize, f32)| (b.1 + 0.0).total_cmp(&(a.1 + 0.0)).then(a.0.cmp(&b.0));
    let mut kept = Vec::with_capacity(2 * k);
    let mut floor = f32::NEG_INFINITY;
    for (index, &score) in scores.iter().enumerate() {
        if score >= floor {
            kept.push((index, score));
            if kept.len() == 2 * k {
                floor = kept.select_nth_unstable_by(k - 1, best_first).1.1.next_up();
                kept.truncate(k);
            }
        }
    }
    kept.sort_unstable_by(best_first);
    kept.truncate(k);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::random;

    #[test]
    fn matches_a_stable_sort() {
        let mut scores: Vec<f32> = random(500, 3).iter().map(|x| (x * 8.0).round()).collect();
        scores[7] = f32::NAN;
        scores[9] = f32::NEG_INFINITY;
        let mut sorted: Vec<_> = scores.iter().copied().enumerate().filter(|(_, x)| !x.is_nan()).collect();
        sorted.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap());
        for k in [0, 1, 2, 30, 249, 499, usize::MAX] {
            assert_eq!(top_k(&scores, k), sorted[..k.min(sorted.len())]);
        }
    }
}
