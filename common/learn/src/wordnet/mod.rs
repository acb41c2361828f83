//! Broader words from WordNet (Miller 1995): a tiger is a mammal, and an animal.
//!
//! A word's senses are weighed by how common they are, whether they can be photographed, and whether their
//! definitions mention the words that it occurs with. A broader word is given only if most of that weight lies
//! under it, so an ambiguous word gets none. Of a person nothing is inferred but "person".

mod database;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use database::Synset;
pub use database::{FILES, FormatError, WordNet};

/// Lexicographers' files.
const TOP: u8 = 3;
const ANIMAL: u8 = 5;
const PERSON: u8 = 18;
/// Animals, artifacts, food, natural objects and plants.
const THINGS: [u8; 5] = [ANIMAL, 6, 13, 17, 20];
/// Body parts, places, weather and substances. They can be seen, but what is above them is jargon.
const SCENERY: [u8; 4] = [8, 15, 19, 27];

const MIN_SHARE: f32 = 0.6;
/// The only words of the top file that anyone would search for.
const TOP_WORDS: [&str; 4] = ["animal", "plant", "food", "person"];
/// Too vague or too technical to be tags, or apt to be read as a remark on whoever is in the picture.
const UNHELPFUL: &str = "\
    adult area article attire barrier base being block chordate commodity consumer_goods conveyance \
    covering craft creation device drug drug_of_abuse excavation facility female foodstuff herb housing \
    implement instrument instrumentality invertebrate juvenile kerchief land leaf ligneous_plant machinery \
    male material means mechanism medium natural_object nutriment obstruction offspring part piece \
    place_of_business placental plant_organ plant_part product production protective_covering pup \
    representation reproductive_structure residence ridge room section self-propelled_vehicle sheet \
    solid_food spermatophyte staff structural_member structure support supporting_structure surface system \
    thing thoroughfare unit upright vascular_plant vertebrate way wheeled_vehicle woody_plant work young";

impl WordNet<'_> {
    /// The words above `word`, broadest first. `companions` are words that the same images have.
    pub fn broader(&self, word: &str, companions: &[&str]) -> Vec<String> {
        let Some(lemma) = self.lemma(word) else { return Vec::new() };
        let senses = self.weighed_senses(lemma, companions);
        let total: f32 = senses.iter().map(|(_, weight)| weight).sum();
        let is_likely = |holds: &dyn Fn(&Synset) -> bool| {
            let under = senses.iter().filter(|(sense, _)| holds(sense));
            under.map(|(_, weight)| weight).sum::<f32>() >= MIN_SHARE * total
        };
        let Some((best, _)) = senses.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return Vec::new();
        };
        let mut words = Vec::new();
        if is_likely(&|sense| self.is_person(sense)) {
            // "Whale" and "booby" are a person only as slang for some other word.
            let is_animal = senses.iter().any(|(sense, _)| sense.kind == ANIMAL && !self.is_person(sense));
            words.extend((!is_animal || best.names[0] == lemma).then(|| "person".to_owned()));
        } else if THINGS.contains(&best.kind) && !self.is_person(best) {
            let above = self.lineage(best.id).skip(1);
            let likely = above.filter(|up| is_likely(&|sense| self.lineage(sense.id).any(|s| s.id == up.id)));
            words.extend(likely.filter_map(|up| self.everyday_name(up)));
        }
        words.retain(|broader| self.lemma(broader) != Some(lemma));
        words.reverse();
        words
    }

    fn weighed_senses(&self, lemma: &str, companions: &[&str]) -> Vec<(&Synset<'_>, f32)> {
        let senses = &self.nouns[lemma];
        // "Black", "African" and "marine" usually describe something else in the picture.
        if self.adjectives.get(lemma).is_some_and(|adjective| adjective.attested >= senses.attested) {
            return Vec::new();
        }
        let companions: HashSet<_> =
            companions.iter().filter_map(|word| self.lemma(word)).filter(|word| *word != lemma).collect();
        let synsets = senses.synsets.iter().filter_map(|id| self.synsets.get(id));
        let usually_a_person =
            senses.attested > 0 && synsets.clone().take(1).any(|first| self.is_person(first));
        let weighed = synsets.enumerate().map(|(rank, synset)| {
            let attested = rank < senses.attested;
            let frequency =
                if attested { ((rank + 1) as f32).powf(-1.3) } else { 0.3 / (senses.attested + 1) as f32 };
            let visibility = match synset.kind {
                _ if synset.is_instance => 0.05,
                // Most animals' names are also slang for a person; but a boxer is not to be called a dog.
                _ if self.is_person(synset) => 0.25,
                _ if usually_a_person && !attested => 0.0,
                kind if kind == TOP || THINGS.contains(&kind) || SCENERY.contains(&kind) => 1.0,
                _ => 0.3,
            };
            (synset, frequency * visibility * (1.0 + 2.0 * self.mentions(synset, &companions) as f32))
        });
        weighed.collect()
    }

    /// How many of `words` are in a synset's definition, or name something above it.
    fn mentions(&self, synset: &Synset, words: &HashSet<&str>) -> usize {
        let definition = synset.gloss.split(|c: char| !c.is_alphabetic());
        let names = self.lineage(synset.id).flat_map(|up| up.names.iter().copied());
        let mentioned: HashSet<_> = definition.chain(names).filter_map(|word| self.lemma(word)).collect();
        mentioned.intersection(words).count()
    }

    /// WordNet also files humans among the animals.
    fn is_person(&self, synset: &Synset) -> bool {
        synset.kind == PERSON
            || self.lineage(synset.id).any(|up| ["person", "hominid"].contains(&up.names[0]))
    }

    /// A synset's first name, if people really use it in that sense.
    fn everyday_name(&self, synset: &Synset) -> Option<String> {
        let name = synset.names[0];
        let senses = self.nouns.get(name)?;
        let helpful = match synset.kind {
            TOP => TOP_WORDS.contains(&name),
            kind => THINGS.contains(&kind) && !UNHELPFUL.split(' ').any(|unhelpful| unhelpful == name),
        };
        let is_used = senses.synsets.iter().take(senses.attested.min(2)).any(|&id| id == synset.id);
        (helpful && is_used).then(|| name.replace('_', " "))
    }
}
