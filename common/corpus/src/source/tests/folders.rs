use std::os::unix::fs::symlink;

use super::*;

const AWKWARD: [&str; 9] = [
    "#1 100%.jpg",
    "a b.JPG",
    "a%20b.jpg",
    "a-b/c.png",
    "a.b",
    "a/b.jpg",
    "a/b/c.jpg",
    "a0.jpg",
    "写真/海.heic",
];

#[test]
fn any_name_is_listed_in_order_and_maps_back_to_its_file() {
    for root in ["in", "s3://photos/my #1 100%"] {
        let world = World::new(&[]);
        AWKWARD.iter().for_each(|name| world.write(&format!("{root}/{name}"), name));
        world.write(&format!("{root}2/beside.jpg"), "");
        let entries = world.list(root).unwrap();
        assert_eq!(names(&entries), AWKWARD);
        for entry in &entries {
            assert_eq!(world.read(entry).unwrap(), entry.name.to_text());
            let found = world.runtime.block_on(world.volumes.stat(&entry.locator)).unwrap();
            assert_eq!(found, (entry.locator.clone(), entry.version.clone()));
        }
        assert_eq!(world.names(&format!("{root}/a/b.jpg")), ["b.jpg"]);
        assert_eq!(world.names(&format!("{root}/a.b")), ["a.b"]);
        let source = |images: &str| world.source(images, Filter::default()).unwrap();
        assert_eq!(source(root), source(&format!("{root}/")));
        assert_eq!(source(&format!("{root}/a-b/")).label(), "a-b");
        assert!(world.error(&format!("{root}/absent")).ends_with("absent does not exist"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn names_need_not_be_text() {
    let files = ["caf%E9.jpg", ".//caf%E9.jpg", "two\nlines.jpg"];
    let world = World::new(&files);
    let entries = world.list("").unwrap();
    assert_eq!(names(&entries), files);
    assert_eq!(entries[1].name.0, b"caf\xe9.jpg");
    assert_eq!(world.read(&entries[1]).unwrap(), files[1]);
}

#[test]
fn other_files_are_counted_and_clutter_is_not() {
    let counted = ["a.jpg", "a.CR2", "b.dng", "a.mov", "a.xmp", "unknown"];
    let clutter = ["._a.jpg", ".cache/a.jpg", "x/@eaDir/a.jpg/THUMB.jpg", "Thumbs.db", "$Recycle.Bin/a.mp4"];
    for root in ["in", "s3://photos"] {
        let world = World::new(&[]);
        counted.iter().chain(&clutter).for_each(|name| world.write(&format!("{root}/{name}"), name));
        let (entries, skipped) = world.list_with(root, Filter::default()).unwrap();
        assert_eq!(names(&entries), ["a.jpg", "unknown"]);
        assert_eq!(skipped, Skipped { raw: 2, video: 1, other: 1 });
    }
}

#[test]
fn patterns_choose_files_and_folders_in_any_case() {
    let files = ["2019/Été/a.JPG", "2019/b.png", "2019/tmp/c.jpg", "d.jpg", "old/2019/e.jpg"];
    let world = World::new(&files);
    let chosen = |include: &[&str], exclude: &[&str]| {
        let [include, exclude] = [include, exclude].map(|all| all.iter().map(|p| p.to_string()).collect());
        let names = names(&world.list_with("", Filter { include, exclude })?.0);
        Ok::<Vec<_>, SourceError>((0..files.len()).filter(|&i| names.iter().any(|n| n == files[i])).collect())
    };
    assert_eq!(chosen(&["*.jpg"], &["TMP"]).unwrap(), [0, 3, 4]);
    assert_eq!(chosen(&["2019"], &[]).unwrap(), [0, 1, 2, 4]);
    assert_eq!(chosen(&["./2019/"], &["*.{png,gif}"]).unwrap(), [0, 2]);
    assert_eq!(chosen(&["2019/*.png", "e\u{301}te\u{301}"], &[]).unwrap(), [0, 1]);
    assert_eq!(chosen(&[], &["**/2019/**"]).unwrap(), [3]);
    assert!(chosen(&["[a"], &[]).unwrap_err().to_string().starts_with("pattern [a:"));
}

#[test]
fn links_are_followed_but_list_no_folder_twice() {
    let world = World::new(&["in/m/a.jpg", "in/.store/b.jpg", "out/deep/c.jpg", "out/d.jpg", "beside.jpg"]);
    for (link, target) in [
        ("in/a-alias", "m"),
        ("in/m/loop", ".."),
        ("in/up", ".."),
        ("in/shown", ".store"),
        ("in/x", "../out/deep"),
        ("in/y", "../out"),
        ("in/z", "../out/deep"),
        ("out/back", "../in/m"),
        ("in/file.jpg", "../beside.jpg"),
        ("in/dangling.jpg", "nowhere"),
        ("in/self", "self"),
    ] {
        symlink(target, world.path(link)).unwrap();
    }
    assert_eq!(world.names("in"), ["file.jpg", "m/a.jpg", "shown/b.jpg", "x/c.jpg", "y/d.jpg"]);
    assert_eq!(world.names("in/file.jpg"), ["file.jpg"]);
}

#[test]
fn a_folder_that_cannot_be_read_stops_the_listing() {
    // Permissions do not stop root, but a path longer than the system's limit does.
    let long = vec!["d".repeat(200); 4].join("/");
    let world = World::new(&["in/a.jpg"]);
    for _ in 0..6 {
        fs::create_dir_all(world.path(&format!("next/{long}"))).unwrap();
        fs::rename(world.path("in"), world.path(&format!("next/{long}/in"))).unwrap();
        fs::rename(world.path("next"), world.path("in")).unwrap();
    }
    assert!(world.error("in").starts_with("cannot list /"));
    assert!(world.error("s3://elsewhere/in").ends_with("no route"));
}

#[test]
fn reading_checks_the_listed_version() {
    for root in ["in", "s3://photos/in"] {
        let world = World::new(&[]);
        for (name, content) in
            [("changed.jpg", "old"), ("empty.jpg", ""), ("long.jpg", &"0123456".repeat(2 << 20))]
        {
            world.write(&format!("{root}/{name}"), content);
        }
        let mut entries = world.list(root).unwrap();
        world.write(&format!("{root}/changed.jpg"), "newer");
        assert_eq!(world.read(&entries[0]), Err(ReadError::Changed));
        assert_eq!(world.read(&entries[1]).unwrap(), "");
        assert!(world.read(&entries[2]).unwrap() == "0123456".repeat(2 << 20));
        assert_eq!(world.runtime.block_on(world.volumes.head(&entries[2])).unwrap().len(), 4096);
        entries[1].locator.path.0.push(b'x');
        assert_eq!(world.read(&entries[1]), Err(ReadError::Missing));
        entries[1].version.size = MAX_FILE_BYTES + 1;
        assert_eq!(
            world.read(&entries[1]).unwrap_err().to_string(),
            "the file is 513 MiB, and the limit is 512 MiB"
        );
    }
}

#[test]
fn a_fifo_blocks_nothing() {
    let world = World::new(&["a.jpg"]);
    let entries = world.list("").unwrap();
    fs::remove_file(world.path("a.jpg")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(world.path("a.jpg")).status().unwrap().success());
    assert_eq!(world.read(&entries[0]), Err(ReadError::Changed));
    assert_eq!(world.list("").unwrap(), []);
}
