use super::*;

const FILES: [&str; 2] = ["in/a é.jpg", "in/b/c.jpg"];

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let world = World::new(&FILES);
    let utf16 = "\u{feff}b/c.jpg\r\na é.jpg\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "b/c.jpg\na é.jpg",
        "\u{feff}a é.jpg\r\n\r\n  b/c.jpg \r\n",
        "\"a é.jpg\"\r'b/c.jpg'\r",
        ".\0./b\0./b//c.jpg\0./a é.jpg\0./.DS_Store\0./b/@eaDir/c.jpg\0",
        "a é.jpg\nb\\c.jpg\nb/c.jpg\nnotes.txt\n",
    ];
    for text in texts.map(Vec::from).into_iter().chain([utf16]) {
        world.write("in/list.TXT", &text);
        let entries = world.list("in/list.TXT").unwrap();
        assert_eq!(names(&entries), ["a é.jpg", "b/c.jpg"], "{}", text.escape_ascii());
        assert_eq!(entries.iter().map(|entry| world.read(entry).unwrap()).collect::<Vec<_>>(), FILES);
    }
}

#[test]
fn paths_may_lead_anywhere_and_a_missing_one_fails_alone() {
    let world = World::new(&FILES);
    let absolute = world.path(FILES[0]).display().to_string();
    world.write("lists/l.lst", format!("{absolute}\n../in/b/c.jpg\ngone.jpg\n"));
    let entries = world.list("lists/l.lst").unwrap();
    assert_eq!(names(&entries), ["../in/b/c.jpg", &absolute, "gone.jpg"]);
    let read: Vec<_> = entries.iter().map(|entry| world.read(entry)).collect();
    assert_eq!(read, [Ok(FILES[1].into()), Ok(FILES[0].into()), Err(ReadError::Missing)]);
}

#[test]
fn a_list_may_name_one_bucket() {
    let world = World::new(&["s3://photos/x/a#.jpg"]);
    world.write("l.txt", "s3://photos/x/a#.jpg\n");
    assert_eq!(world.read(&world.list("l.txt").unwrap()[0]).unwrap(), "s3://photos/x/a#.jpg");
    for (text, problem) in [
        ("s3://photos/x/a#.jpg\nb.jpg", "not on the same disk or bucket"),
        ("https://user:secret@example.com/a.jpg", "https://: only paths and s3://"),
        ("\n\n", "names no images"),
        (&"a.jpg,".repeat(9000), "one path a line"),
    ] {
        world.write("l.txt", text);
        assert!(world.error("l.txt").contains(problem), "{problem}");
    }
}

proptest! {
    #![proptest_config(fuzz_config())]

    #[test]
    fn fuzz_path_lists(text in mutated("\u{feff}\"a é.jpg\"\r\n../b\\c.jpg\n.//%E9.jpg\ns3://photos/k\n".into())) {
        let world = World::new(&[]);
        world.write("l.txt", text);
        let mut list = path_list::PathList::open(&Name::from_path(world.path("l.txt"))).unwrap();
        while let Ok(Some((name, locator))) = list.next_path() {
            prop_assert_eq!(&Name::from_text(&name.to_text()), &name);
            prop_assert!(locator.volume != Volume::Local || locator.path.0.starts_with(b"/"));
        }
    }
}
