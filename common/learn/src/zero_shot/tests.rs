use std::collections::HashSet;

use super::*;

const UNRELATED: f32 = -16.0;
const SCALE: f32 = 1000.0;

/// Each prompt gets an axis of its own, so a test can dictate every logit.
struct Bench {
    list: WordList,
    tagger: ZeroShot,
}

impl Bench {
    fn new(list: WordList) -> Self {
        let count = list.prompts.len();
        let axes = Array2::from_shape_fn((count, count + 1), |(row, col)| if row == col { 2.0 } else { 0.0 });
        Self { tagger: ZeroShot::new(list.clone(), axes, SCALE, UNRELATED), list }
    }

    fn builtin() -> Self {
        Self::new(WordList::builtin())
    }

    fn plain(words: &[&str]) -> Self {
        Self::new(WordList::plain(words.iter().map(|&word| word.to_owned()).collect()))
    }

    /// An image with these logits for words, "PEOPLE" and "BLANK", and a real photo's scatter for the rest.
    fn image(&self, logits: &[(&str, f32)]) -> Vec<f32> {
        let cosine = |(i, (_, role)): (usize, &(String, Role))| {
            let name = match *role {
                Role::Word(word) => self.list.words()[word].as_str(),
                Role::People => "PEOPLE",
                Role::Blank => "BLANK",
                Role::Background => "",
            };
            let given = logits.iter().find(|(other, _)| *other == name);
            given.map_or([-3.0, 3.0][i % 2], |(_, logit)| logit - UNRELATED) / SCALE
        };
        let mut image: Vec<_> = self.list.prompts.iter().enumerate().map(cosine).collect();
        image.push((1.0 - image.iter().map(|x| x * x).sum::<f32>()).sqrt());
        image
    }

    fn tags(&self, logits: &[(&str, f32)], top: Option<usize>) -> Vec<&str> {
        let tags = self.tagger.tags(&self.image(logits), top, None);
        tags.iter().map(|&(word, _)| self.list.words()[word].as_str()).collect()
    }
}

fn parents<'a>(list: &'a WordList, word: &str) -> Vec<&'a str> {
    let word = list.words().iter().position(|other| other == word).unwrap();
    list.parents(word).iter().map(|&parent| list.words()[parent].as_str()).collect()
}

#[test]
fn an_outline_gives_words_parents_and_prompts() {
    let list = outline::parse(
        "# note\nan animal\n  (pets)\n    a dog = a dog | a hound *\n      a pug !\n\n\
         the sea\nsurfing +sea +pug\na map = \"a map\"\n",
    );
    assert_eq!(list.words(), ["animal", "dog", "pug", "sea", "surfing", "map"]);
    assert_eq!(parents(&list, "pug"), ["animal", "dog"]);
    assert_eq!(parents(&list, "surfing"), ["sea", "animal", "dog", "pug"]);
    assert_eq!(list.prompts()[4..7], ["a photo of surfing", "a map", "a photo of a hound"]);
    assert_eq!(list.prompts[6].1, Role::Word(1));
    assert_eq!([list.places[1].prior, list.places[2].prior], [Prior::Common, Prior::Guarded]);
}

#[test]
fn builtin_words_are_distinct_and_free_of_markup() {
    let list = WordList::builtin();
    let distinct: HashSet<_> = list.words().iter().map(|word| word.to_lowercase()).collect();
    assert_eq!(distinct.len(), list.words().len());
    assert!(distinct.len() >= 1000);
    for text in list.words().iter().chain(&list.prompts()) {
        assert!(text.chars().all(|c| c.is_ascii_alphanumeric() || " -".contains(c)), "{text}");
    }
    for (word, (_, role)) in list.prompts[..distinct.len()].iter().enumerate() {
        assert_eq!(*role, Role::Word(word));
    }
}

#[test]
fn no_builtin_word_guesses_at_a_person() {
    let banned = "man woman boy girl teenager elderly bride groom couple gay black white asian african muslim \
        christian jewish hijab turban priest funeral wheelchair hospital pregnant fat homeless poor prison";
    for word in WordList::builtin().words() {
        let word = word.to_lowercase();
        assert!(!word.split(' ').any(|part| banned.split(' ').any(|ban| ban == part)), "{word}");
    }
}

#[test]
fn a_word_brings_its_parents_after_it() {
    let bench = Bench::builtin();
    assert_eq!(bench.tags(&[("iguana", -1.0)], None), ["iguana", "reptile", "animal"]);
    assert_eq!(bench.tags(&[("snowboarding", -1.0)], None), ["snowboarding", "person", "snow"]);
}

#[test]
fn a_rival_loses_where_an_unrelated_word_passes() {
    let bench = Bench::builtin();
    let tags = bench.tags(&[("coyote", 0.0), ("wolf", -3.0), ("tunnel", -3.0)], None);
    assert_eq!(tags, ["coyote", "animal", "tunnel"]);
    let tags = bench.tags(&[("beagle", 2.0), ("kitten", -4.0)], None);
    assert_eq!(tags, ["dog", "animal", "beagle"]);
}

#[test]
fn a_common_word_needs_less() {
    assert_eq!(Bench::builtin().tags(&[("fence", -6.0), ("tunnel", -6.0)], None), ["fence"]);
}

#[test]
fn people_are_found_without_their_word() {
    let people = [("PEOPLE", -13.0)];
    assert_eq!(Bench::builtin().tags(&people, None), ["person"]);
    assert_eq!(Bench::plain(&["cat", "People"]).tags(&people, None), ["People"]);
}

#[test]
fn a_guarded_word_must_be_the_best_match_where_people_are() {
    let bench = Bench::builtin();
    let (sofa, gorilla, people) = (("sofa", -1.0), ("gorilla", -2.0), ("PEOPLE", -13.0));
    assert!(bench.tags(&[sofa, gorilla], None).contains(&"gorilla"));
    assert!(bench.tags(&[gorilla, people], None).contains(&"gorilla"));
    assert_eq!(bench.tags(&[sofa, gorilla, people], None), ["person", "sofa", "furniture"]);
    assert!(!bench.tags(&[sofa, gorilla, people], Some(50)).contains(&"gorilla"));
}

#[test]
fn noise_gets_no_tag_unless_a_number_is_asked_for() {
    let bench = Bench::builtin();
    let noise = [("pattern", -3.0), ("BLANK", 4.0)];
    assert_eq!(bench.tags(&noise[..1], None), ["pattern"]);
    assert!(bench.tags(&noise, None).is_empty());
    assert_eq!(bench.tags(&noise, Some(1)), ["pattern"]);
}

#[test]
fn a_short_list_gives_the_right_word_or_none() {
    let bench = Bench::plain(&["Cat", "dog"]);
    assert_eq!(bench.list.prompts()[..2], ["a photo of cat", "a photo of dog"]);
    assert_eq!(bench.tags(&[("Cat", -6.0), ("dog", -3.0)], None), ["dog"]);
    assert!(bench.tags(&[("Cat", -12.0), ("dog", -11.0)], None).is_empty());
    assert_eq!(bench.tags(&[("Cat", -12.0), ("dog", -12.0)], Some(5)), ["Cat", "dog"]);
    assert!(Bench::plain(&[]).tags(&[], Some(5)).is_empty());
}

#[test]
fn every_choice_of_tags_is_a_prefix_of_one_ranking() {
    let bench = Bench::builtin();
    let (words, mut rng) = (bench.list.words(), fastrand::Rng::with_seed(1));
    for matches in 0..30 {
        let logits: Vec<_> =
            (0..matches).map(|_| (words[rng.usize(..words.len())].as_str(), -8.0 * rng.f32())).collect();
        let image = bench.image(&logits);
        let all = bench.tagger.tags(&image, Some(words.len()), None);
        assert_eq!(all.len(), words.len());
        assert!(all.is_sorted_by(|a, b| a.1 > b.1 || (a.1 == b.1 && a.0 < b.0)));
        assert!(all.iter().all(|(_, score)| (0.0..=1.0).contains(score)));

        let passing = |least: f32| all.iter().filter(|(_, score)| *score >= least).count();
        assert_eq!(bench.tagger.tags(&image, None, None), all[..passing(PASS).min(10)]);
        assert_eq!(bench.tagger.tags(&image, None, Some(0.2)), all[..passing(0.2).min(10)]);
        assert_eq!(bench.tagger.tags(&image, Some(12), None), all[..12]);
        assert_eq!(bench.tagger.tags(&image, Some(12), Some(0.9)), all[..passing(0.9).min(12)]);

        let longer: Vec<_> = image.iter().map(|x| 4.0 * x).collect();
        assert_eq!(bench.tagger.scores(&longer), bench.tagger.scores(&image));
    }
}
