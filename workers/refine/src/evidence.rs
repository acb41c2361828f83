//! Puts together what every stage says about each image's candidate words.

use std::sync::Arc;

use rayon::prelude::*;
use tagmill_flow::{Context, Result};
use tagmill_learn::decision::{Choice, Evidence, Signal};
use tagmill_learn::zero_shot::ZeroShot;
use tagmill_learn::{Scored, Vector, Vectors};
use tagmill_schema::features::{Features, Selection};
use tagmill_schema::model::{Prompts, Trained, Weights, WordCounts};
use tagmill_schema::optional;
use tagmill_schema::refine::Findings;
use tagmill_schema::retrieve::Retrieved;
use tagmill_schema::space::Space;

use crate::from_list;
use crate::indexes::{Neighbourhood, Subject};

/// [`Findings`], loaded.
pub struct Case {
    model: Arc<Trained>,
    counts: Arc<WordCounts>,
    images: Arc<Vec<Features>>,
    space: Arc<Space>,
    weights: Option<Arc<Weights>>,
    prompts: Option<Arc<Prompts>>,
    list_tagger: Option<Arc<ZeroShot>>,
    retrieved: Option<Arc<Retrieved>>,
    neighbourhoods: Vec<Neighbourhood>,
    words: usize,
}

impl Case {
    pub async fn load(context: &Context, findings: &Findings) -> Result<Self> {
        let model = context.get(findings.model).await?;
        let (images, counts, space, weights, prompts, retrieved) = futures::try_join!(
            Selection::fetch(context, findings.images),
            context.get(model.counts),
            context.get(model.space),
            optional(context, model.weights),
            optional(context, model.prompts),
            optional(context, findings.retrieved),
        )?;
        let (images, mut neighbourhoods) = (Arc::new(images), Vec::new());
        for (index, matches) in model.indexes.iter().zip(&findings.matches) {
            neighbourhoods.push(Neighbourhood::load(context, &model, index, matches, &images).await?);
        }
        let mut list_tagger = None;
        if let Some(listed) = &model.listed {
            list_tagger = Some(from_list::tagger(context, listed.tagger).await?);
        }
        Ok(Self {
            model,
            list_tagger,
            counts,
            images,
            space,
            weights,
            prompts,
            retrieved,
            neighbourhoods,
            words: findings.words,
        })
    }

    /// For each image in turn.
    pub fn evidence(&self) -> impl IndexedParallelIterator<Item = Evidence> {
        let (vectors, labels) = (self.space.project(&self.images), self.counts.0.labels());
        (0..self.images.len()).into_par_iter().map(move |image| self.about(image, &vectors, labels))
    }

    pub fn tags(&self, image: usize, evidence: &Evidence, choice: Choice) -> Vec<Scored> {
        let (decision, counts) = (&self.model.decision, &self.counts.0);
        let originals: Vec<_> = self.neighbourhoods.iter().flat_map(|found| found.originals(image)).collect();
        if originals.is_empty() {
            return decision.tags(evidence, counts, choice);
        }
        crate::copies::inherit(&originals, decision, evidence, counts, choice)
    }

    fn about(&self, image: usize, vectors: &Vectors, labels: f32) -> Evidence {
        let (counts, retrieved, vector) = (&self.counts.0, self.retrieved.as_deref(), vectors.get(image));
        let initial: Vec<u32> =
            retrieved.iter().flat_map(|retrieved| retrieved.initial_words(image)).collect();
        let subject = Subject { image, initial: &initial, counts, labels, words: self.words };
        let mut opinions: Vec<_> =
            self.neighbourhoods.iter().flat_map(|neighbours| neighbours.opinions(&subject)).collect();
        if let (Some(listed), Some(tagger)) = (&self.model.listed, &self.list_tagger) {
            opinions.push(from_list::opinion(listed, tagger, &self.images[image], self.words));
        }

        let ranked = retrieved.map_or(&[][..], |retrieved| &retrieved.words[image]);
        let prompted = retrieved
            .filter(|_| self.prompts.is_some())
            .map_or(&[][..], |retrieved| &retrieved.prompted[image]);
        let suggested =
            ranked.iter().chain(prompted).chain(opinions.iter().flat_map(|opinion| &opinion.suggested));
        // Without initial words, the commonest make up the number.
        let common = 0..if ranked.is_empty() { self.words.min(counts.counts.len()) as u32 } else { 0 };
        let mut evidence = Evidence::new(suggested.map(|word| word.id).chain(common));

        evidence.add(Signal::Frequency, |word| counts.frequency(word).ln());
        self.add_pamir(vector, &mut evidence);
        self.add_prompts(image, prompted, &mut evidence);
        for opinion in opinions {
            evidence.add(opinion.signal, opinion.value);
        }
        evidence
    }

    fn add_pamir(&self, image: Vector<'_>, evidence: &mut Evidence) {
        let Some(weights) = &self.weights else { return };
        evidence.add(Signal::Pamir, |word| weights.0.score(word, image));
        evidence.add_margin(Signal::PamirMargin, Signal::Pamir);
    }

    fn add_prompts(&self, image: usize, prompted: &[Scored], evidence: &mut Evidence) {
        let Some(prompts) = &self.prompts else { return };
        let embedding = self.images[image].first_embedding();
        evidence.add(Signal::Text, |word| prompts.0.logit(word, &embedding));
        evidence.add_margin(Signal::TextMargin, Signal::Text);
        evidence.add(Signal::TextRank, |word| {
            (1.0 + prompted.iter().take_while(|better| better.id != word).count() as f32).ln()
        });
        evidence.add(Signal::TextBaseline, |word| prompts.0.logit(word, self.space.mean_embedding()));
    }
}
