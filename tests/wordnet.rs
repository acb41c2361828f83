//! Broader words from a WordNet folder.

use crate::harness::{Mill, json_lines, photos};

/// Calls the red photos tigers and the green ones geese.
fn zoo() -> (Mill, String) {
    let mill = Mill::new(3);
    let train = format!("{} --wordnet wordnet", mill.reference());
    mill.write(
        "reference/labels.tsv",
        mill.read("reference/labels.tsv").replace("red", "Tiger").replace("green", "geese"),
    );
    let nouns = [("animal", 3, 0), ("mammal", 5, 1), ("tiger", 5, 2), ("bird", 5, 1), ("goose", 5, 4)];
    let lines = nouns.iter().zip(1..).map(|((name, kind, parent), id)| {
        (
            format!("{name} n 1 1 @ 1 1 {id}\n"),
            format!("{id} {kind} n 01 {name} 0 001 @ {parent} n 0000 | a creature\n"),
        )
    });
    let (index, data): (String, String) = lines.unzip();
    for (file, text) in
        [("index.noun", &*index), ("data.noun", &data), ("noun.exc", "geese goose"), ("index.adj", "")]
    {
        mill.write(&format!("wordnet/dict/{file}"), text);
    }
    (mill, train)
}

#[test]
fn tags_gain_broader_words_and_hierarchical_keywords() {
    let (mill, train) = zoo();
    mill.write("deny.txt", "Birds");
    mill.ok(&format!("{train} --deny deny.txt"));
    let rows = json_lines(&mill.ok("annotate photos --model colours"));
    let has = |photo: usize, word: &str| rows[photo]["tags"].as_array().unwrap().contains(&word.into());
    assert!(has(0, "Tiger") && has(0, "mammal") && has(0, "animal"), "{rows:?}");
    assert!(has(1, "geese") && has(1, "animal") && !has(1, "bird") && !has(2, "animal"), "{rows:?}");

    mill.ok("export --format xmp");
    let sidecar = mill.read(&format!("photos/{}.xmp", photos::name(0)));
    assert!(sidecar.contains("animal|mammal|Tiger"), "{sidecar}");
}

#[test]
fn a_folder_that_is_not_wordnet_is_refused() {
    let (mill, train) = zoo();
    mill.write("wordnet/dict/data.noun", "<html>");
    assert!(mill.run(&train).exits(1).stderr.contains("data.noun, line 1"));
    assert!(
        mill.run(&train.replace("--wordnet wordnet", "--wordnet photos"))
            .exits(1)
            .stderr
            .contains("index.noun")
    );
}
