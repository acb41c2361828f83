use super::*;

fn spelling(text: &str) -> Spelling {
    Spelling { key: text.to_lowercase(), shown: text.to_owned() }
}

/// A negative weight is a rejection.
fn read(images: &[&[(Source, &str, f32)]], options: &Options) -> Reading {
    let mut reader = Reader::default();
    for labels in images {
        reader.add_image(labels.iter().map(|&(source, text, weight)| Statement {
            text: spelling(text),
            source,
            weight: weight.abs(),
            rejected: weight < 0.0,
        }));
    }
    reader.finish(options)
}

fn words_of(reading: &Reading, image: usize) -> Vec<(&str, f32)> {
    let mut words: Vec<_> = distinct_words(&reading.texts.mentions[image])
        .map(|word| (&*reading.words[word.id as usize], word.score))
        .collect();
    words.sort_by_key(|word| word.0);
    words
}

#[test]
fn tags_stay_as_typed_and_captions_join_them() {
    let reading = read(
        &[
            &[
                (Source::Tag, "Golden Gate", 1.0),
                (Source::Tag, "glasses", 1.0),
                (Source::Tag, "The Who", 1.0),
            ],
            &[(Source::Tag, "glass", 1.0), (Source::Tag, "Puppy", 1.0), (Source::Tag, "Puppy", 1.0)],
            &[(
                Source::Caption,
                "The man’s 2 puppies, running by the golden gate with glasses… (close-up)",
                1.0,
            )],
            &[(Source::Caption, "It is a photo.", 1.0)],
            &[(Source::Caption, "Runs; running!", 1.0), (Source::Tag, "puppy", 1.0)],
        ],
        &Options::default(),
    );
    assert_eq!(
        reading.words,
        ["Puppy", "Golden Gate", "glasses", "running", "The Who", "close-up", "glass", "man"]
    );
    assert_eq!(reading.counts, WordCounts { images: 4, counts: vec![3, 2, 2, 2, 1, 1, 1, 1] });
    assert_eq!(reading.images, [0, 1, 2, 4]);
}

#[test]
fn denied_words_go_in_every_form_and_listed_ones_come_without_examples() {
    let options = Options {
        listed: vec![spelling("Zebra"), spelling("SKY")],
        denied: vec!["stock".into()],
        ..Options::default()
    };
    let reading = read(
        &[&[(Source::Tag, "Stock", 1.0), (Source::Tag, "sky", 1.0), (Source::Caption, "stocks", 1.0)]],
        &options,
    );
    assert_eq!(
        (reading.words, reading.counts.counts),
        (vec!["sky".to_owned(), "Zebra".to_owned()], vec![1, 0])
    );
}

#[test]
fn a_rejection_overrules_every_source() {
    let reading =
        read(&[&[(Source::Click, "red fox", 9.0), (Source::Tag, "fox", -1.0)]], &Options::default());
    assert_eq!(words_of(&reading, 0), [("red", 1.0)]);
    assert_eq!(reading.words[reading.texts.rejected[0][0] as usize], "fox");
}

#[test]
fn clicks_weigh_by_count_or_by_fraction() {
    let log: [&[_]; 2] = [
        &[(Source::Click, "red cars", 3.0), (Source::Click, "Red cars", 1.0), (Source::Click, "beetle", 1.0)],
        &[(Source::Click, "red cars", 60.0)],
    ];
    let with = |clicks| read(&log, &Options { clicks, ..Options::default() });
    let by_count = with(ClickRule::default());
    assert_eq!(words_of(&by_count, 0), [("beetle", 0.25), ("cars", 1.0), ("red", 1.0)]);
    assert_eq!(by_count.texts.queries[0], [vec![0, 1]]);
    let by_fraction = with(ClickRule { by_fraction: true, ..ClickRule::default() });
    assert_eq!(words_of(&by_fraction, 0), [("beetle", 1.0), ("cars", 0.25), ("red", 0.25)]);
    assert_eq!(with(ClickRule { min_clicks: 2.0, ..ClickRule::default() }).words, ["cars", "red"]);
    assert_eq!(
        words_of(&with(ClickRule { min_fraction: 0.1, ..ClickRule::default() }), 0),
        [("beetle", 1.0)]
    );
}
