//! `train` and `evaluate`.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::{Value, json};

use crate::harness::{Mill, json_lines, photos};

const TRAIN: &str = "train labels.tsv --model m --encoder encoder";
const CLASSIC: &str = "train labels.tsv --model m --preset classic";
const REFERENCE: Range<usize> = 900..936;

fn rows(folder: &str, numbers: Range<usize>, text: impl Fn([&str; 2]) -> String) -> String {
    numbers
        .map(|number| format!("{folder}/{}\t{}\n", photos::name(number), text(photos::words(number))))
        .collect()
}

/// Nine photos to tag, one of each pair of colours, listed in `test.tsv`, and a reference in `labels.tsv`.
fn mill_with(reference: Range<usize>, text: impl Fn([&str; 2]) -> String) -> Mill {
    let mill = Mill::new(9);
    mill.add_photos("reference", reference.clone());
    mill.write("labels.tsv", rows("reference", reference, text));
    mill.write("test.tsv", rows("photos", 0..9, |words| words.join(",")));
    mill
}

fn tagged_mill() -> Mill {
    mill_with(REFERENCE, |words| words.join(","))
}

fn overall_f1(mill: &Mill, flags: &str) -> f64 {
    mill.json(&format!("evaluate test.tsv --model m {flags}"))[0]["overall_f1"].as_f64().unwrap()
}

fn tags(row: &Value) -> Vec<&str> {
    row["tags"].as_array().unwrap().iter().map(|tag| tag.as_str().unwrap()).collect()
}

fn vocabulary(mill: &Mill) -> BTreeSet<String> {
    tags(&json_lines(&mill.ok("annotate photos --model m --top 99"))[0])
        .into_iter()
        .map(String::from)
        .collect()
}

fn colours_and(others: &[&str]) -> BTreeSet<String> {
    photos::COLOURS.iter().map(|(word, _)| word).chain(others).map(|word| word.to_string()).collect()
}

#[test]
fn every_method_learns_the_colours_on_embeddings_and_on_classic_features() {
    let mill = tagged_mill();
    for train in [TRAIN, CLASSIC] {
        for method in ["hybrid", "pamir", "expand", "crm", "bs-crm"] {
            mill.run(&format!("{train} --method {method}")).exits(0).says("36 images");
            let score = overall_f1(&mill, "--top 2");
            assert!(score > 75.0, "{train} --method {method}: {score}");
        }
    }
}

#[test]
fn reranking_reorders_the_initial_words_and_adds_none() {
    let mill = mill_with(REFERENCE, |[a, b]| format!("{a},{b},{a} {b}"));
    let initial = |method: &str| {
        mill.ok(&format!("{TRAIN} --method {method}"));
        json_lines(&mill.ok("annotate photos --model m --top 11"))
    };
    let (pamir, rerank) = (initial("pamir"), initial("rerank"));
    assert!(
        pamir.iter().zip(&rerank).all(|(a, b)| BTreeSet::from_iter(tags(a)) == BTreeSet::from_iter(tags(b)))
    );
    assert!(pamir.iter().zip(&rerank).any(|(a, b)| tags(a) != tags(b)));
}

#[test]
fn tags_depend_on_neither_index_shards_nor_threads_nor_file_names() {
    let mill = tagged_mill();
    let renamed = REFERENCE.map(|number| {
        mill.write(&format!("other/{}.bmp", 9999 - number), photos::photo(number));
        format!("{}.bmp\t{}\n", 9999 - number, photos::words(number).join(","))
    });
    mill.write("other/labels.tsv", renamed.collect::<String>());
    for train in [TRAIN, CLASSIC] {
        let annotate = "annotate photos --model m --top 6";
        let one =
            mill.with("TAGMILL_THREADS", 1).undisturbed(&[&format!("{train} --pamir-shards 3"), annotate]);
        let other = format!("{} --pamir-shards 3 --index-shards 5", train.replace("labels", "other/labels"));
        assert_eq!(mill.with("TAGMILL_THREADS", 3).undisturbed(&[&other, annotate]), one);
    }
}

#[test]
fn one_example_of_each_word_is_enough_and_copies_of_it_prove_nothing() {
    let mill = mill_with(900..909, |words| words.join(" on "));
    mill.write("test.tsv", rows("photos", 0..9, |words| words.join(" on ")));
    mill.run(TRAIN).exits(0).says("not measured");
    assert_eq!(overall_f1(&mill, ""), 100.0);

    mill.add_photos("identical", 900..909);
    for number in 900..909 {
        let mut retouched = photos::photo(number);
        *retouched.last_mut().unwrap() ^= 4;
        mill.write(&format!("retouched/{}", photos::name(number)), retouched);
    }
    let copies = ["identical", "retouched"].map(|folder| rows(folder, 900..909, |words| words.join(" on ")));
    mill.write("labels.tsv", mill.read("labels.tsv") + &copies.concat());
    mill.run(TRAIN).exits(0).says("9 more merged with an identical file").says("not measured");
    assert_eq!(overall_f1(&mill, "--top 1"), 100.0);
    // With nothing to tune it on, the threshold may let a near miss through, but it must pass the right word.
    assert_eq!(mill.json("evaluate test.tsv --model m")[0]["recall"], 100.0);
    assert!(overall_f1(&mill, "") > 90.0);
}

#[test]
fn a_reference_of_one_image_trains() {
    let mill = mill_with(900..901, |words| words.join(","));
    for train in [TRAIN, CLASSIC] {
        mill.run(&format!("{train} --pamir-shards 4")).exits(0).says("not measured");
        assert_eq!(vocabulary(&mill).len(), 2);
    }
}

#[test]
fn siglip_tags_a_listed_word_that_has_no_example() {
    let mill = Mill::new(0).with_hub();
    let draw = |name: &str, colour: [u8; 3], radius: u32| {
        let inside = |x: u32, y: u32| x.abs_diff(112).pow(2) + y.abs_diff(112).pow(2) < radius.pow(2);
        let disc = |x, y| image::Rgb(if inside(x, y) { colour } else { [255; 3] });
        image::RgbImage::from_fn(224, 224, disc).save(mill.path(name)).unwrap();
    };
    draw("1.png", [200, 20, 20], 80);
    draw("2.png", [20, 170, 20], 80);
    draw("new-1.png", [20, 20, 200], 70);
    draw("new-2.png", [210, 30, 30], 70);
    mill.write("labels.tsv", "1.png\tItem 17\n2.png\tItem 4\n");
    mill.write("more.txt", "a blue circle\na cat\n");
    mill.run("train labels.tsv --model m --words more.txt").exits(0).says("2 of them with no example");
    let rows = json_lines(&mill.ok("annotate . --include new-* --model m"));
    assert!(tags(&rows[0]).contains(&"a blue circle") && !tags(&rows[0]).contains(&"a cat"), "{rows:?}");
    assert_eq!(tags(&rows[1])[0], "Item 17");
}

#[test]
fn built_in_words_rank_beside_the_users_own_as_they_do_with_no_labels() {
    let mill = tagged_mill();
    let not_colours = |flags: &str| -> Vec<BTreeSet<String>> {
        let rows = json_lines(&mill.ok(&format!("annotate photos {flags}")));
        let words = |row| tags(row).into_iter().map(String::from).collect::<BTreeSet<_>>();
        rows.iter().map(|row| &words(row) - &colours_and(&[])).collect()
    };
    mill.ok(&format!("{TRAIN} --words builtin"));
    let (beside, alone) = (not_colours("--model m --top 8"), not_colours("--encoder encoder --top 14"));
    assert!(beside.iter().zip(&alone).all(|(beside, alone)| !beside.is_empty() && beside.is_subset(alone)));
}

#[test]
fn captions_give_real_words_without_stop_words_or_denied_ones() {
    let mill =
        mill_with(REFERENCE, |[a, b]| format!("Some {a} stripes are lying above the {b} stock photos."));
    mill.write("deny.txt", "Stocks\n");
    mill.ok(&format!("{TRAIN} --labels-are captions --deny deny.txt"));
    assert_eq!(vocabulary(&mill), colours_and(&["stripes", "lying"]));
}

#[test]
fn a_click_log_teaches_its_words_and_limits_drop_stray_clicks() {
    let mill = tagged_mill();
    let clicks = REFERENCE.map(|number| {
        let (image, [a, b]) = (photos::name(number), photos::words(number));
        format!("{a} and {b}\treference/{image}\t20\nkittens\treference/{image}\t1\n")
    });
    mill.write("labels.tsv", format!("query\timage\tclicks\n{}", clicks.collect::<String>()));
    mill.ok(TRAIN);
    assert_eq!(vocabulary(&mill), colours_and(&["kittens"]));
    for limit in ["--min-clicks 2", "--min-click-fraction 0.1 --click-weight fraction"] {
        mill.ok(&format!("{TRAIN} {limit}"));
        assert_eq!(vocabulary(&mill), colours_and(&[]));
        assert!(overall_f1(&mill, "--top 2") > 75.0);
    }
}

#[test]
fn retraining_keeps_the_codebooks_unless_told_to_refit() {
    let mill = tagged_mill();
    mill.ok(CLASSIC);
    mill.write("labels.tsv", mill.read("labels.tsv") + &mill.read("test.tsv"));
    let decoded = |flags: &str| {
        mill.ok(&format!("{CLASSIC} {flags}"));
        mill.status()["decoded"].as_u64().unwrap()
    };
    assert_eq!(decoded(""), 9);
    assert!(decoded("--refit") >= 45);
}

#[test]
fn bad_images_are_named_and_the_rest_are_learnt() {
    let mill = tagged_mill();
    mill.write("broken.jpg", "not a photo");
    mill.write("labels.tsv", mill.read("labels.tsv") + "broken.jpg\tpurple\ngone.jpg\tpink\n");
    mill.run(TRAIN).exits(3).says("broken.jpg: ").says("gone.jpg (line 38)");
    assert_eq!(vocabulary(&mill), colours_and(&[]));
    mill.write("labels.tsv", "broken.jpg\tpurple\n");
    mill.run(TRAIN).exits(1).says("none of the labelled files is a usable image");
}

#[test]
fn flags_that_would_do_nothing_are_refused_before_any_download() {
    let mill = tagged_mill();
    for flags in
        ["--preset fast --words words.txt", "--method crm --beam-width 3", "--kernel-power 2", "--refit"]
    {
        mill.run(&format!("train labels.tsv --model m {flags}")).exits(2);
    }
}

#[test]
fn predictions_are_scored_as_worked_out_by_hand() {
    let mill = Mill::new(0);
    mill.write("truth.tsv", "x/a.jpg\tsky,sea\nx/b.jpg\tsky,moon\nx/c.jpg\tsea\n");
    mill.write("train.tsv", "d.jpg\tsky,sea,cat\n");
    let lines = [
        json!({"file_name": "a.jpg", "tags": ["Sky", "cat", "sea"], "scores": [0.9, 0.8, 0.7]}),
        json!({"file_name": "b.jpg", "tags": ["sea", "sky"], "scores": [0.9, 0.8]}),
    ];
    mill.write("tags.jsonl", lines.map(|line| format!("{line}\n")).concat());
    let evaluate = "evaluate truth.tsv --predictions tags.jsonl --top 2";
    let expected = json!({
        "images": 3, "words": 2, "unknown_words": 1, "precision": 50.0, "recall": 50.0, "f1": 50.0, "n_plus": 1,
        "overall_f1": 50.0, "coverage": 66.7, "mean_correct": 1.0, "total_correct": 2, "correct_by_rank": [1, 1],
    });
    assert_eq!(mill.json(&format!("{evaluate} --train train.tsv")), [expected]);
    let unrestricted = &mill.json(evaluate)[0];
    assert_eq!((&unrestricted["f1"], &unrestricted["overall_f1"]), (&json!(33.3), &json!(44.4)));
    mill.run(evaluate).exits(0).says("counted as untagged: 1 image");
    mill.run("evaluate train.tsv --predictions tags.jsonl").exits(1).says("names none of the images");
}

#[test]
fn a_model_scores_as_its_own_output_does() {
    let mill = tagged_mill();
    mill.ok(TRAIN);
    mill.ok("annotate photos --model m --top 3 -o tags.jsonl");
    let from_file = mill.json("evaluate test.tsv --predictions tags.jsonl");
    assert_eq!(from_file, mill.json("evaluate test.tsv --model m --top 3"));
}
