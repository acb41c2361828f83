//! What a release stored opens whole in every later one. `stores/` has a small store of each format version.

use std::path::Path;
use std::process::Command;

use crate::harness::{Mill, TINY, column, json_lines, photos};

const STORES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores");
const MODELS: [&str; 2] = ["colours", "papers"];

fn tar(mill: &Mill, arguments: &[&str]) {
    assert!(Command::new("tar").args(arguments).current_dir(mill.path("")).status().unwrap().success());
}

#[test]
fn every_released_store_opens_whole() {
    let archives: Vec<_> = Path::new(STORES).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!archives.is_empty());
    for archive in archives {
        let mill = Mill::new(9);
        tar(&mill, &["-xzf", archive.to_str().unwrap()]);
        assert_eq!(mill.json("runs").len(), 3);
        assert_eq!(column(&mill.ok("failed nightly --json"), "file_name"), ["empty.jpg"]);
        mill.ok("gc");
        assert_eq!(mill.ok("export nightly"), mill.read("tags.jsonl"));

        for model in MODELS {
            let run = mill.run(&format!("annotate photos --model {model} --top 2")).exits(0);
            assert!(!run.stderr.contains("damaged"), "{}", run.stderr);
            let found = |(number, row): &(usize, serde_json::Value)| {
                photos::words(*number)
                    .iter()
                    .all(|word| row["tags"].as_array().unwrap().contains(&(*word).into()))
            };
            assert_eq!(json_lines(&run.stdout).into_iter().enumerate().filter(found).count(), 9, "{model}");
        }
    }
}

#[test]
#[ignore = "run it once for each new format version, and name the archive after that version"]
fn write_a_store_of_this_format() {
    let mill = Mill::new(4);
    let train = mill.reference();
    mill.ok(&format!("{train} --copies"));
    mill.ok(&train.replace("colours", "papers --method bs-crm"));
    mill.write("photos/empty.jpg", "");
    mill.run(&format!("annotate photos {TINY} --job nightly -o tags.jsonl")).exits(3);
    mill.ok("gc");
    std::fs::create_dir_all(STORES).unwrap();
    tar(&mill, &["--numeric-owner", "-czf", &format!("{STORES}/new.tar.gz"), "store", "tags.jsonl"]);
}
