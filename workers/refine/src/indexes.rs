//! The signals that each kind of index draws from an image's neighbours.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use tagmill_flow::{Context, Ref, Result};
use tagmill_learn::crm::Relevance;
use tagmill_learn::decision::Signal;
use tagmill_learn::votes::{Neighbour, Votes, ridge, softmax};
use tagmill_learn::{Scored, Source, WordCounts};
use tagmill_schema::all;
use tagmill_schema::features::Features;
use tagmill_schema::matching::{Matches, VOTERS};
use tagmill_schema::model::{CrmIndex, Index, Texts, Trained, Vectors};

use crate::shards::Loaded;

/// A neighbour that is nearer by 0.05 in cosine has about twice the vote.
const VOTE_SHARPNESS: f32 = 15.0;
/// Expansion transfers this many words (Hu 2009, section 5.1).
const EXPANDED_WORDS: usize = 20;
/// The beam chooses among this many of CRM's words.
const BEAM_WORDS: usize = 64;

/// The image being tagged.
pub struct Subject<'a> {
    pub image: usize,

    pub initial: &'a [u32],
    pub counts: &'a WordCounts,
    /// The sum of the counts.
    pub labels: f32,
    /// How many words an opinion may suggest.
    pub words: usize,
}

/// One signal, and the words that it would have considered.
pub struct Opinion<'a> {
    pub signal: Signal,
    pub suggested: Vec<Scored>,
    pub value: Box<dyn Fn(u32) -> f32 + 'a>,
}

impl<'a> Opinion<'a> {
    pub fn new(signal: Signal, suggested: Vec<Scored>, value: impl Fn(u32) -> f32 + 'a) -> Self {
        Self { signal, suggested, value: Box::new(value) }
    }
}

struct Ridge {
    images: tagmill_learn::Vectors,
    reference: Loaded<Vectors>,
}

/// One index's neighbours of every image, merged over its shards.
pub struct Neighbourhood {
    index: Index,
    nearest: Vec<Vec<Scored>>,
    texts: Loaded<Texts>,
    ridge: Option<Ridge>,
}

impl Neighbourhood {
    pub async fn load(
        context: &Context,
        model: &Trained,
        index: &Index,
        matches: &[Ref<Matches>],
        images: &Arc<Vec<Features>>,
    ) -> Result<Self> {
        let (matches, size, count) = (all(context, matches).await?, images.len(), index.neighbours());
        let nearest: Vec<_> = context
            .compute(move || (0..size).map(|image| Matches::merge(&matches, image, count)).collect())
            .await;
        let found: Vec<u32> = nearest.iter().flatten().map(|neighbour| neighbour.id).collect();
        let mut ridge = None;
        if let Index::Cosine(index) = index
            && !index.vectors.is_empty()
        {
            let (space, images) = (context.get(index.space).await?, images.clone());
            let images = context.compute(move || space.project(&images)).await;
            ridge = Some(Ridge { images, reference: Loaded::new(context, &index.vectors, &found).await? });
        }
        Ok(Self {
            index: index.clone(),
            nearest,
            texts: Loaded::new(context, &model.texts, &found).await?,
            ridge,
        })
    }

    pub fn opinions<'a>(&'a self, subject: &Subject<'a>) -> Vec<Opinion<'a>> {
        let neighbour = |found: &Scored| {
            let (texts, place) = self.texts.find(found.id);
            Neighbour { score: found.score, mentions: &texts.0.mentions[place] }
        };
        let neighbours: Vec<_> = self.nearest[subject.image].iter().map(neighbour).collect();
        match &self.index {
            Index::Cosine(index) if !index.votes => self.by_ridge(&neighbours, subject),
            Index::Cosine(_) => by_voting(&neighbours, subject)
                .into_iter()
                .chain(self.by_ridge(&neighbours, subject))
                .collect(),
            Index::Crm(index) => by_crm(index, &neighbours, subject),
            Index::Copies(_) => Vec::new(),
        }
    }

    /// The texts, and the row in them, of each reference image that this one is a verified copy of.
    pub fn originals(&self, image: usize) -> impl Iterator<Item = (&tagmill_learn::Texts, usize)> {
        let verified = self.nearest[image].iter().filter(|_| matches!(self.index, Index::Copies(_)));
        verified.map(|original| self.texts.find(original.id)).map(|(texts, row)| (&texts.0, row))
    }

    fn by_ridge<'a>(&self, neighbours: &[Neighbour<'_>], subject: &Subject<'_>) -> Vec<Opinion<'a>> {
        let Some(Ridge { images, reference }) = &self.ridge else { return Vec::new() };
        let vector = |found: &Scored| {
            let (vectors, place) = reference.find(found.id);
            vectors.0.get(place)
        };
        let weights = ridge(
            images.get(subject.image),
            &self.nearest[subject.image].iter().map(vector).collect::<Vec<_>>(),
            images.cols(),
        );
        let opinion = |source| {
            let votes = Votes::cast(neighbours, &weights, source);
            Opinion::new(Signal::Ridge(source), votes.best(subject.words), move |word| votes.of(word))
        };
        sources(neighbours).into_iter().map(opinion).collect()
    }
}

fn sources(neighbours: &[Neighbour<'_>]) -> BTreeSet<Source> {
    neighbours.iter().flat_map(|neighbour| neighbour.mentions).map(|mention| mention.source).collect()
}

fn by_voting<'a>(neighbours: &[Neighbour<'_>], subject: &Subject<'a>) -> Vec<Opinion<'a>> {
    let voters = &neighbours[..neighbours.len().min(VOTERS)];
    let expanded = Votes::expansion(voters).best(EXPANDED_WORDS);
    let (expansion, counted, initial) =
        (expanded.iter().copied().collect::<Votes>(), Votes::count(voters), subject.initial);
    let mut opinions = vec![
        Opinion::new(Signal::Expansion, expanded, move |word| expansion.of(word) / VOTERS as f32),
        Opinion::new(Signal::Reranking, Vec::new(), move |word| {
            if initial.contains(&word) { counted.of(word) / VOTERS as f32 } else { 0.0 }
        }),
    ];
    let weights = softmax(voters, VOTE_SHARPNESS);
    for source in sources(voters) {
        let votes = Rc::new(Votes::cast(voters, &weights, source));
        let same = votes.clone();
        opinions
            .push(Opinion::new(Signal::Votes(source), votes.best(subject.words), move |word| votes.of(word)));
        opinions.push(Opinion::new(Signal::RootVotes(source), Vec::new(), move |word| same.of(word).sqrt()));
    }
    opinions
}

fn by_crm<'a>(index: &CrmIndex, neighbours: &[Neighbour<'a>], subject: &Subject<'a>) -> Vec<Opinion<'a>> {
    let relevance = Relevance::new(neighbours.to_vec(), index.smoothing, subject.counts, subject.labels);
    let beam = index.beam.map(|beam| {
        let candidates: Vec<u32> = relevance.best(BEAM_WORDS).iter().map(|word| word.id).collect();
        let set = beam.search(&relevance, &candidates);
        let suggested = set.iter().map(|&id| Scored { id, score: 1.0 }).collect();
        Opinion::new(Signal::Beam, suggested, move |word| f32::from(set.contains(&word)))
    });
    let crm = Opinion::new(Signal::Crm, relevance.best(subject.words), move |word| {
        relevance.probability(word).ln()
    });
    [crm].into_iter().chain(beam).collect()
}
