//! Neither a damaged store nor a full disk yields a partial or wrong output.

use std::fs;
use std::process::Command;

use crate::harness::{Cluster, Mill, Servers, TINY};

#[test]
fn any_one_damaged_object_is_worked_around_or_named() {
    let mill = Mill::new(40);
    mill.ok(&format!("annotate photos {TINY}"));
    mill.add_photos("photos", [40]);
    // Another --top needs the stored features; the same one needs the stored tags.
    let commands = [format!("annotate photos {TINY}"), format!("annotate photos {}", TINY.replace('3', "2"))];
    let expected = commands.each_ref().map(|command| mill.undisturbed(&[command]));
    let mut worked_around = 0;
    for file in mill.files("store").iter().filter(|file| !file.to_str().unwrap().contains("/pins/")) {
        let copy = mill.path("damaged");
        assert!(
            Command::new("cp").arg("-r").args([mill.path("store"), copy.clone()]).status().unwrap().success()
        );
        let mut bytes = fs::read(file).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(copy.join(file.strip_prefix(mill.path("store")).unwrap()), bytes).unwrap();
        for (command, expected) in commands.iter().zip(&expected) {
            let run = mill.with("TAGMILL_STORE", "damaged").run(command).exits(0);
            assert_eq!(run.stdout, *expected, "{}", file.display());
            worked_around += usize::from(run.stderr.contains("working around it"));
        }
        fs::remove_dir_all(copy).unwrap();
    }
    assert!(worked_around >= 5, "{worked_around}");
}

#[test]
fn a_damaged_part_of_a_model_is_named_and_importing_mends_it() {
    let mill = Mill::new(5);
    mill.ok(mill.reference());
    mill.ok("model export colours");
    let annotate = "annotate photos --model colours --top 2";
    let expected = mill.ok(annotate);

    let servers = Servers::shared();
    let cluster = Cluster::start(&mill, &servers);
    cluster.mill.ok("model import colours.tagmill");
    let is_tower = |file: &&std::path::PathBuf| fs::read(file).unwrap()[6..].starts_with(b"image-tower");
    let objects = mill.files("store/objects");
    let tower = objects.iter().find(is_tower).unwrap().file_name().unwrap().to_str().unwrap();
    servers.s3(
        &format!("{}/objects/{tower}", cluster.name),
        &["--upload-file", mill.path("words.txt").to_str().unwrap()],
    );
    assert_eq!(cluster.mill.run(annotate).exits(1).says(tower).says("import or train").stdout, "");

    cluster.mill.ok("model import colours.tagmill");
    assert_eq!(cluster.mill.ok(annotate), expected);
}

#[test]
fn a_full_disk_leaves_the_last_output() {
    let mill = Mill::new(100).with("TAGMILL_ATTEMPTS", 2);
    let annotate = format!("annotate photos {TINY} -o out/tags.jsonl");
    mill.ok(&annotate);
    let before = mill.read("out/tags.jsonl");
    mill.add_photos("photos", 100..600);

    for kilobytes in [0, 1, 4, 16] {
        mill.with_room_for(kilobytes).run(&annotate).exits(1).says("File too large");
        assert_eq!((mill.read("out/tags.jsonl"), mill.files("out").len()), (before.clone(), 1));
    }
    mill.ok(&format!("annotate photos {TINY}"));
    mill.with_room_for(16).run("export -o out/tags.jsonl").exits(1).says("cannot write");
    assert_eq!((mill.read("out/tags.jsonl"), mill.files("out").len()), (before, 1));
    mill.ok(&annotate);
    assert_eq!(mill.read("out/tags.jsonl"), mill.undisturbed(&[&format!("annotate photos {TINY}")]));
}
