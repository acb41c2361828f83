//! Stopping runs, freeing space, and managing models.

use crate::harness::{Cluster, Mill, Servers, TINY, photos};

#[test]
fn ctrl_c_stops_a_run_and_says_how_to_resume() {
    // With one attempt allowed, an interruption that counted would fail the batch.
    let (mill, annotate) = (Mill::new(100).with("TAGMILL_ATTEMPTS", 1), format!("annotate photos {TINY}"));
    for _ in 0..3 {
        let driver = mill.with("MILL_FAULT", "read:000090.bmp").start(&annotate);
        driver.await_log("stalled at");
        driver.signal("INT");
        assert_eq!(driver.finish().exits(130).says("run the same command again").stdout, "");
        assert_eq!(mill.status()["state"], "interrupted");
    }
    let resumed = mill.run(&annotate).exits(0);
    assert!(!resumed.stderr.contains("splitting"));
    assert_eq!(resumed.stdout, mill.undisturbed(&[&annotate]));
}

#[test]
fn a_cancelled_run_stops_and_can_be_replayed() {
    let mill = Mill::new(50);
    let driver =
        mill.with("MILL_FAULT", "read:000040.bmp").start(&format!("annotate photos {TINY} -o tags.jsonl"));
    driver.await_log("stalled at");
    mill.run("replay").exits(1).says("still going");
    assert_eq!(mill.json("cancel photos")[0]["state"], "cancelled");
    driver.finish().exits(1).says("cancelled");
    assert!(mill.status()["state"] == "cancelled" && !mill.path("tags.jsonl").exists());

    mill.ok("replay");
    assert_eq!(mill.read("tags.jsonl"), mill.undisturbed(&[&format!("annotate photos {TINY}")]));
    mill.run("cancel photos").exits(1).says("already ended");
}

#[test]
fn gc_frees_what_is_unused_and_nothing_else() {
    let mill = Mill::new(64);
    mill.ok(mill.reference());
    let annotate = "annotate photos --model colours";
    mill.ok(annotate);
    (0..64).for_each(|number| {
        mill.write(&format!("photos/{}", photos::name(number)), photos::photo(number + 1))
    });
    let expected = mill.ok(annotate);
    let batches = || {
        mill.files("store/objects")
            .iter()
            .filter(|file| std::fs::read(file).unwrap()[6..].starts_with(b"batch\0"))
            .count()
    };

    let (files, batches_before) = (mill.files("store"), batches());
    let promised = mill.json("gc --keep 1 --dry-run").remove(0);
    assert_eq!(mill.files("store"), files);
    let freed = mill.json("gc --keep 1").remove(0);
    assert_eq!((&freed["bytes"], &freed["runs"]), (&promised["bytes"], &1.into()));
    assert!(batches() < batches_before);
    assert_eq!(mill.json("gc --keep 1")[0]["objects"], 0);
    assert_eq!(mill.ok("export"), expected);
    assert_eq!(mill.ok("export --changes").lines().count(), 64);

    mill.ok("gc --keep 0");
    assert_eq!(mill.run(annotate).exits(0).says("64 tagged (64 reused)").stdout, expected);
    mill.ok("model remove colours");
    assert!(mill.json("gc --keep 0")[0]["bytes"].as_u64() > Some(0));
}

#[test]
fn gc_beside_a_run_takes_nothing_that_it_needs() {
    let cluster = Cluster::start(&Mill::new(1200), &Servers::shared());
    let (mill, train) = (&cluster.mill, cluster.mill.reference());
    let annotate = "annotate photos --model colours --top 3";
    // The second round reuses objects that the first left as garbage.
    for command in [train, annotate, train, annotate] {
        let mut driver = mill.start(command);
        while !driver.has_ended() {
            mill.ok("gc --keep 0");
        }
        let run = driver.finish().exits(0);
        assert!(!run.stderr.contains("damaged"), "{}", run.stderr);
        assert!(command == train || run.stdout == mill.undisturbed(&[train, annotate]));
    }
    assert_eq!(cluster.decoded(), 1248);
}

#[test]
fn versions_are_listed_pinned_rolled_back_and_removed() {
    let mill = Mill::new(6);
    let train = mill.reference();
    let tags = |model: &str| mill.ok(&format!("annotate photos --model {model} --top 2"));
    mill.ok(train);
    let first = tags("colours");
    mill.write("reference/labels.tsv", mill.read("reference/labels.tsv").replace("red", "rouge"));
    mill.ok(train);
    assert!(tags("colours").contains("rouge") && tags("colours@1") == first);
    let listed = || {
        mill.json("model list")
            .iter()
            .map(|row| (row["version"].as_u64().unwrap(), row["current"] == true))
            .collect::<Vec<_>>()
    };
    assert_eq!(listed(), [(1, false), (2, true)]);
    assert!(mill.ok("model show colours").contains("colours@2"));

    mill.ok("model rollback colours");
    assert_eq!(tags("colours"), first);
    mill.run("model rollback colours").exits(1).says("no earlier version");
    mill.ok("model remove colours@1");
    assert_eq!(listed(), [(2, true)]);
    mill.run("annotate photos --model colours@1").exits(1).says("no version 1");
}

#[test]
fn a_model_file_that_is_damaged_or_cut_short_is_refused() {
    let mill = Mill::new(0);
    mill.ok(mill.reference());
    mill.run("model export colours words.txt").exits(1).says("is not a model");
    mill.ok("model export colours -o whole");
    let (whole, elsewhere) =
        (std::fs::read(mill.path("whole")).unwrap(), mill.with("TAGMILL_STORE", "elsewhere"));
    let label_end = 8 + u64::from_le_bytes(whole[..8].try_into().unwrap()) as usize;
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for bytes in [&flipped, &whole[..whole.len() - 1], &whole[..label_end], &whole[..5]] {
        mill.write("broken", bytes);
        elsewhere.run("model import broken").exits(1);
    }
    assert_eq!(elsewhere.ok("model list --json"), "");
    elsewhere.run("model import whole --model renamed").exits(0).says("renamed@1");
}
