//! A job's later runs do only what has changed.

use std::fs;

use crate::harness::{Cluster, Mill, Servers, TINY, column, photos};

#[test]
fn only_the_fifty_files_that_changed_among_five_thousand_are_decoded() {
    let cluster = Cluster::start(&Mill::new(5000), &Servers::shared());
    let (mill, annotate) = (&cluster.mill, format!("annotate photos {TINY}"));
    mill.ok(&annotate);
    assert_eq!(cluster.decoded(), 5000);

    for number in (37..5000).step_by(100) {
        mill.write(&format!("photos/{}", photos::name(number)), photos::photo(number + 1));
    }
    let run = mill.run(&annotate).exits(0).says("5,000 tagged (4,950 reused)");
    assert_eq!(cluster.decoded(), 5050);
    assert_eq!(run.stdout, mill.undisturbed(&[&annotate]));
}

#[test]
fn changes_include_deletions_and_can_be_had_alone() {
    let mill = Mill::new(10);
    let annotate = format!("annotate photos {TINY}");
    mill.ok(&annotate);
    fs::remove_file(mill.path("photos/000000.bmp")).unwrap();
    fs::remove_file(mill.path("photos/000009.bmp")).unwrap();
    mill.write("photos/000004.bmp", photos::photo(5));
    mill.write("photos/000005.bmp", photos::photo(5));
    mill.write("photos/000006b.bmp", photos::photo(77));

    let stored = mill.files("store");
    let rehearsal = mill.ok(&format!("{annotate} --dry-run -o tags.jsonl"));
    assert!(
        rehearsal.contains("1 new, 2 changed, 6 unchanged, 2 deleted")
            && rehearsal.contains("decode 3 files"),
        "{rehearsal}"
    );
    assert!(mill.files("store") == stored && !mill.path("tags.jsonl").exists());

    let changes = mill.run(&format!("{annotate} --changes")).exits(0).says("2 deleted since").stdout;
    assert_eq!(column(&changes, "file_name"), ["000000.bmp", "000004.bmp", "000006b.bmp", "000009.bmp"]);
    assert_eq!(column(&changes, "change"), ["deleted", "changed", "added", "deleted"]);
    assert_eq!(mill.ok("export --changes"), changes);
    assert_eq!(mill.ok("export"), mill.undisturbed(&[&annotate]));
}

#[test]
fn another_model_or_a_subfolder_decodes_nothing() {
    let mill = Mill::new(20);
    mill.add_photos("photos/trip", 20..25);
    mill.ok(&format!("annotate photos {TINY}"));
    mill.ok(mill.reference());
    for images in ["photos", "photos/trip", "reference"] {
        mill.ok(&format!("annotate {images} --model colours"));
        assert_eq!(mill.status()["decoded"], 0, "{images}");
    }
}

#[test]
fn a_source_that_has_mostly_vanished_is_refused() {
    let mill = Mill::new(10);
    let annotate = format!("annotate photos {TINY} -o tags.jsonl");
    mill.ok(&annotate);
    let before = mill.read("tags.jsonl");
    (0..6)
        .for_each(|number| fs::remove_file(mill.path(&format!("photos/{}", photos::name(number)))).unwrap());
    for _ in 0..2 {
        mill.run(&annotate).exits(1).says("6 of the 10 images").says("--allow-vanished");
        assert_eq!(mill.read("tags.jsonl"), before);
    }
    mill.ok(&format!("{annotate} --allow-vanished"));
    assert_eq!(mill.read("tags.jsonl").lines().count(), 4);
}

#[test]
fn an_unusable_file_is_read_again_only_when_it_changes_or_on_replay() {
    let mill = Mill::new(3);
    mill.write("photos/a.bmp", "spoilt");
    mill.write("photos/b.bmp", "spoilt");
    let annotate = format!("annotate photos {TINY} -o tags.jsonl");
    let extract_tasks = || mill.status()["stages"][0]["done"].clone();
    mill.run(&annotate).exits(3);
    mill.run(&annotate).exits(3);
    assert_eq!(extract_tasks(), 0);
    mill.run("replay").exits(3);
    assert_eq!(extract_tasks(), 1);

    mill.write("photos/a.bmp", photos::photo(50));
    fs::remove_file(mill.path("photos/b.bmp")).unwrap();
    mill.ok("replay");
    assert_eq!(mill.read("tags.jsonl"), mill.undisturbed(&[&format!("annotate photos {TINY}")]));
}

#[test]
fn jobs_are_kept_apart_and_a_command_that_changes_one_asks_which() {
    let mill = Mill::new(2);
    mill.add_photos("other/photos", 2..4);
    for folder in ["photos", "other/photos"] {
        mill.write(&format!("{folder}/bad.jpg"), "");
        mill.run(&format!("annotate {folder} {TINY}")).exits(3);
    }
    mill.run(&format!("annotate photos {TINY} --job nightly")).exits(3);
    assert_eq!(column(&mill.ok("runs --json"), "job"), ["nightly", "photos", "photos"]);
    mill.run("replay").exits(2).says("several jobs");
    mill.run("replay photos").exits(2).says("several jobs");
    assert_eq!(mill.json("replay nightly --dry-run")[0]["images"], 1);
    mill.run("status weekly").exits(1).says("no such run or job");

    mill.run(&format!("annotate unmounted {TINY} --job nightly")).exits(1);
    assert!(mill.ok("status nightly").contains("unmounted does not exist"));
}

#[test]
fn two_drivers_at_once_agree() {
    let mill = Mill::new(600);
    mill.add_photos("other", 600..700);
    let commands = ["photos", "photos", "other"].map(|folder| format!("annotate {folder} {TINY}"));
    let cluster = Cluster::start(&mill, &Servers::shared());
    for mill in [&mill, &cluster.mill] {
        let drivers = commands.each_ref().map(|command| mill.start(command));
        for (driver, command) in drivers.into_iter().zip(&commands) {
            assert_eq!(driver.finish().exits(0).stdout, mill.undisturbed(&[command]));
        }
        mill.ok(&commands[0]);
        assert_eq!(mill.status()["decoded"], 0);
    }
}
