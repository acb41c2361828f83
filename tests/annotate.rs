//! `annotate` on a laptop.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::harness::{Mill, TINY, column, json_lines, photos};

#[test]
fn siglip_names_colours_from_a_word_list() {
    let mill = Mill::new(0).with_hub();
    for (word, colour) in &photos::COLOURS[..3] {
        let disc = |x: u32, y: u32| {
            image::Rgb(if x.abs_diff(112).pow(2) + y.abs_diff(112).pow(2) < 6400 {
                *colour
            } else {
                [255; 3]
            })
        };
        image::RgbImage::from_fn(224, 224, disc).save(mill.path(&format!("{word}.png"))).unwrap();
    }
    mill.write("discs.txt", "a red circle\na green circle\na blue circle\na cat\n");
    let rows = json_lines(&mill.ok("annotate . --include *.png --words discs.txt --top 1"));
    let best: Vec<_> = rows.iter().map(|row| row["tags"][0].as_str().unwrap()).collect();
    assert_eq!(best, ["a blue circle", "a green circle", "a red circle"]);
}

#[test]
fn lines_are_sorted_by_name_with_the_best_tag_first() {
    let mill = Mill::new(70);
    mill.add_photos("photos/000010", [1]);
    let output = mill.ok(&format!("annotate photos {TINY}"));
    let names = column(&output, "file_name");
    assert!(names.len() == 71 && names.is_sorted() && names.contains(&"000010/000001.bmp".to_owned()));
    for row in json_lines(&output) {
        let scores: Vec<f64> =
            row["scores"].as_array().unwrap().iter().map(|score| score.as_f64().unwrap()).collect();
        assert_eq!((row["tags"].as_array().unwrap().len(), scores.len()), (3, 3));
        assert!(scores.is_sorted_by(|a, b| a >= b), "{row}");
    }
}

#[test]
fn an_images_tags_do_not_depend_on_its_company_or_the_threads() {
    let mill = Mill::new(40);
    let train = mill.reference();
    let together = mill.undisturbed(&[train, "annotate photos --model colours --top 4"]);
    let alone = mill
        .with("TAGMILL_THREADS", 1)
        .undisturbed(&[train, "annotate photos/000017.bmp --model colours --top 4"]);
    assert_eq!(together.lines().nth(17), alone.lines().next());
}

#[test]
fn bad_files_are_named_and_the_rest_are_tagged() {
    let mill = Mill::new(5);
    mill.write("photos/empty.jpg", "");
    mill.write("photos/text.png", "not an image");
    mill.write("photos/notes.txt", "a sidecar");
    mill.write("photos/LICENSE", "no extension, and no image");
    mill.write("photos/clip.mp4", "a video");
    mill.write("photos/000001.bmp_original", photos::photo(1));
    mill.write("photos/unnamed", photos::photo(9));
    let run = mill.run(&format!("annotate photos {TINY}")).exits(3);
    let run = run
        .says("6 tagged (0 reused), 2 failed, 3 skipped")
        .says("empty.jpg: the file is empty")
        .says("tagmill failed");
    assert_eq!(column(&run.stdout, "file_name").len(), 6);
    assert_eq!(column(&mill.ok("failed --json"), "file_name"), ["empty.jpg", "text.png"]);
    assert!(mill.ok("failed").contains("1 image at extract: the file is empty\n  empty.jpg"));
}

#[test]
fn any_file_name_comes_back_and_stays_text() {
    let mill = Mill::new(0);
    let names = ["#1 100%.bmp", "line\nbreak.bmp", "猫.bmp"];
    names.iter().for_each(|name| mill.write(&format!("photos/{name}"), photos::photo(1)));
    std::fs::write(mill.path("photos").join(OsStr::from_bytes(b"\xff.bmp")), photos::photo(1)).unwrap();
    mill.write("photos/\x1b[2Jbad.jpg", "");
    let run = mill.run(&format!("annotate photos {TINY}")).exits(3);
    let listed = column(&run.stdout, "file_name");
    assert_eq!((listed.len(), &listed[..3]), (4, &names.map(String::from)[..]));
    assert!(!(run.stderr + &mill.ok("failed")).contains('\x1b'));
}

#[test]
fn mistakes_are_explained_before_any_download() {
    let mill = Mill::new(1);
    std::fs::create_dir(mill.path("empty")).unwrap();
    mill.write("papers/README", "words");
    for (arguments, code, message) in [
        ("annotate nowhere", 1, "nowhere does not exist"),
        ("annotate empty", 1, "there are no images in"),
        ("annotate papers", 1, "there are no images in"),
        ("annotate photos --model pets", 1, "no model named \"pets\""),
        ("annotate photos --words missing.txt", 1, "missing.txt"),
        ("annotate photos -o tags.xyz", 2, "tags.xyz"),
        ("annotate photos --top 0", 2, "--top"),
        ("annotate photos --model pets --words words.txt", 2, "cannot be used with"),
        ("annotate s3://bucket/photos", 1, "no S3 credentials"),
        ("annotate photos", 1, "HF_HUB_OFFLINE is set"),
    ] {
        mill.run(arguments).exits(code).says(message);
    }
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let mill = Mill::new(0);
    mill.write("tagmill.toml", "store = 'from-file'");
    mill.with("TAGMILL_STORE", "").run("runs").says("in from-file");
    mill.with("TAGMILL_STORE", "from-variable").run("runs").says("in from-variable");
    mill.run("runs --store from-flag").says("in from-flag");

    mill.with("TAGMILL_STOR", "typo").run("runs").exits(2).says("unknown setting `stor`");
    mill.write("tagmill.toml", "queue = 'amqp://user:hunter2@127.0.0.1");
    assert!(!mill.run("runs").exits(2).says("line 1").stderr.contains("hunter2"));
}

#[test]
fn max_failed_decides_the_exit_code_and_guards_the_output() {
    let mill = Mill::new(9);
    mill.write("photos/bad.jpg", "");
    let annotate = format!("annotate photos {TINY} -o tags.jsonl --max-failed 10");
    mill.ok(&annotate);
    let before = mill.read("tags.jsonl");
    mill.write("photos/000000.bmp", "spoilt");
    mill.run(&annotate).exits(1).says("over --max-failed");
    assert_eq!(mill.read("tags.jsonl"), before);
    assert_eq!(mill.json("failed").len(), 2);

    mill.run(&format!("annotate photos {TINY} --max-failed 10")).exits(1);
    mill.run("replay --json").exits(1).says("over --max-failed");
}

#[test]
fn export_gives_the_same_rows_and_never_replaces_a_newer_runs() {
    let mill = Mill::new(3);
    let first = mill.ok(&format!("annotate photos {TINY}"));
    let older = mill.status()["run"].as_str().unwrap().to_owned();
    assert_eq!(mill.ok("export --format jsonl"), first);

    mill.add_photos("photos", [3]);
    mill.ok(&format!("annotate photos {TINY} -o tags.csv"));
    let newer = mill.read("tags.csv");
    mill.run(&format!("export {older} -o tags.csv")).exits(1).says("newer run");
    assert_eq!(mill.read("tags.csv"), newer);
    mill.ok(&format!("export {older} -o tags.csv --force"));
    assert!(!mill.read("tags.csv").contains("000003.bmp"));
}
