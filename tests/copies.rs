//! Copies of reference images: their words, and `similar`.

use image::imageops::{self, FilterType};
use image::{GrayImage, Luma};
use serde_json::Value;

use crate::harness::{Cluster, Mill, Servers, json_lines};

const TRAIN: &str = "train art/labels.tsv --model art --encoder encoder --copies";
const ANNOTATE: &str = "annotate queries --model art";

fn painting(seed: u64) -> GrayImage {
    let mut random = fastrand::Rng::with_seed(seed);
    let dabs = GrayImage::from_fn(24, 18, |_, _| Luma([random.u8(..)]));
    imageops::resize(&dabs, 192, 144, FilterType::CatmullRom)
}

/// Twelve paintings with a title each, of which the third is there twice; and a copy of that, with two others.
fn gallery() -> Mill {
    let mill = Mill::new(0);
    let save = |name: &str, image: GrayImage| {
        mill.write(name, "");
        image.save(mill.path(name)).unwrap();
    };
    (0..12).for_each(|number| save(&format!("art/{number}.png"), painting(number)));
    save("art/again.png", imageops::resize(&painting(3), 160, 120, FilterType::Triangle));
    let rows: String = (0..12).map(|number| format!("{number}.png\tpainting,title {number}\n")).collect();
    mill.write("art/labels.tsv", rows + "again.png\tpostcard\n");
    save("queries/copy.png", imageops::rotate90(&*imageops::crop_imm(&painting(3), 40, 20, 136, 102)));
    save("queries/other.png", painting(50));
    save("queries/plain.png", GrayImage::from_pixel(100, 80, Luma([128])));
    mill
}

fn certain_tags(row: &Value) -> Vec<&str> {
    let tags = row["tags"].as_array().unwrap().iter().zip(row["scores"].as_array().unwrap());
    tags.filter(|(_, score)| **score == 0.99)
        .filter_map(|(tag, _)| tag.as_str())
        .filter(|tag| *tag != "painting")
        .collect()
}

#[test]
fn a_copy_takes_its_originals_words_however_rare() {
    let mill = gallery();
    mill.ok(TRAIN);
    let rows = json_lines(&mill.ok(ANNOTATE));
    assert_eq!(
        rows.iter().map(certain_tags).collect::<Vec<_>>(),
        [vec!["postcard", "title 3"], vec![], vec![]]
    );
    for row in json_lines(&mill.ok(&format!("{ANNOTATE} --top 4"))) {
        assert_eq!(row["tags"].as_array().unwrap().len(), 4);
    }
}

#[test]
fn similar_says_which_neighbours_are_originals() {
    let mill = gallery();
    let verified = |image: &str| {
        let neighbours = mill.json(&format!("similar queries/{image}.png --model art --top 5"));
        assert_eq!(neighbours.len(), 5);
        assert!(neighbours.is_sorted_by(|a, b| a["score"].as_f64() >= b["score"].as_f64()));
        let originals = neighbours.iter().filter(|neighbour| neighbour["verified"] == true);
        let mut names: Vec<_> =
            originals.map(|original| original["file_name"].as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    };
    mill.ok("train art/labels.tsv --model art --preset classic");
    assert_eq!(verified("copy"), ["3.png", "again.png"]);
    assert!(verified("other").is_empty() && verified("plain").is_empty());
    assert_eq!(mill.ok("similar queries/copy.png --model art").matches("verified").count(), 2);

    mill.ok(TRAIN.trim_end_matches("--copies"));
    assert!(verified("copy").is_empty());
    mill.write("queries/broken.jpg", "not a photo");
    assert!(mill.run("similar queries/broken.jpg --model art").exits(1).stderr.contains("not an image"));
}

#[test]
fn separate_workers_find_the_same_copies() {
    let mill = gallery();
    let local = mill.undisturbed(&[TRAIN, ANNOTATE]);
    let cluster = Cluster::start(&mill, &Servers::shared());
    cluster.mill.ok(TRAIN);
    assert!(local.contains("postcard"));
    assert_eq!(cluster.mill.ok(ANNOTATE), local);
}
