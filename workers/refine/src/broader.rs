//! Adds the words that an image's tags imply.

use tagmill_flow::{Context, Result};
use tagmill_learn::decision::MOST_TAGS;
use tagmill_schema::model::Tags;
use tagmill_schema::refine::Broaden;

pub async fn run(context: Context, task: Broaden) -> Result<Tags> {
    let (model, tags) = futures::try_join!(context.get(task.model), context.get(task.tags))?;
    Ok(Tags(tags.0.iter().map(|tags| broaden(tags, &model.vocabulary.parents, task.top)).collect()))
}

/// A broader word is as likely as the best tag under it, and follows that tag. It competes for one of the
/// `top` places, but otherwise takes only a place that is free.
fn broaden(tags: &[(u32, f32)], parents: &[Vec<u32>], top: Option<usize>) -> Vec<(u32, f32)> {
    let mut free = top.unwrap_or(MOST_TAGS.saturating_sub(tags.len()));
    let mut all: Vec<(u32, f32)> = Vec::new();
    for &(tag, score) in tags {
        for &word in [&tag].into_iter().chain(parents[tag as usize].iter().rev()) {
            let is_new = tags.iter().all(|&(other, _)| other != word);
            if all.iter().all(|&(other, _)| other != word) && (!is_new || free > 0) {
                free -= usize::from(is_new);
                all.push((word, score));
            }
        }
    }
    all.truncate(top.unwrap_or(MOST_TAGS));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn broader_words_follow_their_best_tag_within_the_limit() {
        let mut parents = vec![Vec::new(); 12];
        (parents[0], parents[1]) = (vec![11, 10], vec![11, 2]);
        let tags = [(0, 0.9), (1, 0.8), (2, 0.4)];
        assert_eq!(broaden(&tags, &parents, None), [(0, 0.9), (10, 0.9), (11, 0.9), (1, 0.8), (2, 0.8)]);
        assert_eq!(broaden(&tags[..2], &parents, Some(2)), [(0, 0.9), (10, 0.9)]);

        let nine: Vec<_> = (0..9).map(|word| (word, 0.5)).collect();
        let words: Vec<_> = broaden(&nine, &parents, None).iter().map(|tag| tag.0).collect();
        assert_eq!(words, [0, 10, 1, 2, 3, 4, 5, 6, 7, 8]);
    }
}
