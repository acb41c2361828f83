//! The images of a query, and which of a shard's images each may be matched with.

use std::sync::Arc;

use tagmill_flow::{Context, Result};
use tagmill_learn::neighbours::Search;
use tagmill_learn::{Rows, Scored};
use tagmill_schema::features::{Features, Selection};
use tagmill_schema::matching::{Matches, Query};
use tagmill_schema::optional;
use tagmill_schema::retrieve::Retrieved;
use tagmill_schema::train::Hidden;

struct Scope {
    first: u32,
    among: Option<Arc<Retrieved>>,
    hidden: Option<Arc<Hidden>>,
}

/// Runs `search` for the query's images on the shard that starts at image `first`.
pub async fn within(
    context: &Context,
    query: Query,
    first: u32,
    search: impl FnOnce(&[Features], &Search<'_>) -> Rows<Scored> + Send + 'static,
) -> Result<Matches> {
    let (images, among, hidden) = futures::try_join!(
        Selection::fetch(context, query.images),
        optional(context, query.among),
        optional(context, query.hidden),
    )?;
    let scope = Scope { first, among, hidden };
    let run = move || {
        let exclude = |image: usize, scores: &mut [f32]| scope.exclude(image, scores);
        search(&images, &Search { first, count: query.neighbours, exclude: &exclude })
    };
    Ok(Matches(context.compute(run).await))
}

impl Scope {
    fn exclude(&self, image: usize, scores: &mut [f32]) {
        let size = scores.len();
        if let Some(retrieved) = &self.among {
            let all = scores.to_vec();
            scores.fill(f32::NAN);
            for images in retrieved.initial_words(image).filter_map(|word| retrieved.images.get(&word)) {
                self.in_shard(images, size).for_each(|index| scores[index] = all[index]);
            }
        }
        if let Some(hidden) = &self.hidden {
            self.in_shard(&hidden.0, size).for_each(|index| scores[index] = f32::NAN);
        }
    }

    /// The places in the shard of those of the ascending `images` that it holds.
    fn in_shard(&self, images: &[u32], size: usize) -> impl Iterator<Item = usize> {
        let from_first = &images[images.partition_point(|&image| image < self.first)..];
        from_first.iter().map(|image| (image - self.first) as usize).take_while(move |&index| index < size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_initial_words_images_that_are_not_hidden_stay() {
        let words = [(0..12).map(|id| Scored { id, score: 0.0 })].into_iter().collect();
        let images = [(0, vec![3, 10, 12]), (10, vec![12, 14, 99]), (11, vec![11])].into();
        let among = Some(Arc::new(Retrieved { words, prompted: Rows::default(), images }));
        let mut scores = [1.0, 2.0, 3.0, 4.0, 5.0];
        Scope { first: 10, among, hidden: Some(Arc::new(Hidden(vec![2, 12]))) }.exclude(0, &mut scores);
        assert!(scores.into_iter().filter(|score| !score.is_nan()).eq([1.0, 5.0]));
    }
}
