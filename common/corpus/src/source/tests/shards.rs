use super::*;

/// Each member holds its own name.
fn shard(members: &[&str]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for name in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        builder.append_data(&mut header, name, name.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

#[test]
fn members_are_listed_in_order_and_read_in_place() {
    let long = format!("z/{}.png", "n".repeat(120));
    for root in ["in", "s3://photos/in"] {
        let world = World::new(&[&format!("{root}/09.tar.jpg"), &format!("{root}/09.parquet")]);
        world.write(
            &format!("{root}/09.tar"),
            shard(&[&long, "b.jpg", "b.txt", "._b.jpg", "a.jpg", "a.json"]),
        );
        world.write(&format!("{root}/10.tar"), shard(&["c.jpg"]));
        let members = ["09.tar/a.jpg", "09.tar/b.jpg", &format!("09.tar/{long}"), "10.tar/c.jpg"];
        let (entries, skipped) = world.list_with(root, Filter::default()).unwrap();
        assert_eq!(names(&entries), [&["09.tar.jpg"][..], &members].concat());
        assert_eq!(skipped.total(), 3);
        for entry in &entries[1..] {
            assert_eq!(world.read(entry).unwrap(), entry.name.to_text()[7..]);
        }
        assert_eq!(world.list(&format!("{root}/{{09..10}}.tar")).unwrap(), entries[1..]);
        assert_eq!(world.list(&format!("{root}/10.tar")).unwrap(), entries[4..]);
        assert!(world.error(&format!("{root}/{{09..11}}.tar")).ends_with("11.tar does not exist"));
    }
}

#[test]
fn a_member_is_found_again_after_its_shard_is_rewritten() {
    let world = World::new(&[]);
    world.write("s3://photos/s.tar", shard(&["a.jpg", "b.jpg"]));
    let old = world.list("s3://photos/s.tar").unwrap();
    let stat = |locator: &Locator| world.runtime.block_on(world.volumes.stat(locator));
    let by_path = Locator::file(old[1].locator.volume.clone(), old[1].locator.key());
    assert_eq!(stat(&by_path).unwrap().0, old[1].locator);
    world.write("s3://photos/s.tar", shard(&["b.jpg"]));
    assert_eq!(world.read(&old[1]), Err(ReadError::Changed));
    assert_eq!(stat(&old[0].locator), Err(ReadError::Missing));
    let (locator, version) = stat(&old[1].locator).unwrap();
    assert_eq!(world.read(&Entry { name: Name::default(), locator, version }).unwrap(), "b.jpg");
}

#[test]
fn shards_that_cannot_be_read_are_named() {
    let world = World::new(&["zipped/0.tar.gz", "mixed/0.tgz", "mixed/a.jpg"]);
    world.write("disguised/0.tar", b"\x1f\x8b\x08");
    world.write("cut/0.tar", &shard(&["a.jpg", "b.jpg"])[..1538]);
    world.write("text/0.tar", "not a tar".repeat(99));
    for images in ["zipped", "zipped/0.tar.gz", "zipped/{0..1}.tar.gz", "s3://photos/0.tgz", "disguised"] {
        assert!(world.error(images).contains("a compressed tar"), "{images}");
    }
    assert_eq!(world.names("mixed"), ["a.jpg"]);
    for images in ["cut", "text"] {
        assert!(world.error(images).contains("0.tar: not a tar, or a damaged"), "{images}");
        let exclude = Filter { exclude: vec!["*.tar".into()], ..Filter::default() };
        assert_eq!(world.list_with(images, exclude).unwrap().0, []);
    }
}

proptest! {
    #![proptest_config(fuzz_config())]

    #[test]
    fn fuzz_shards(mut bytes in mutated(shard(&["d/a.jpg", &"b".repeat(101)])[..3072].to_vec())) {
        // Without this, nearly every change to a header would stop at its checksum.
        for block in bytes.as_chunks_mut::<512>().0.iter_mut().step_by(2) {
            let mut header = tar::Header::from_byte_slice(block).clone();
            header.set_cksum();
            *block = *header.as_bytes();
        }
        let world = World::new(&[]);
        world.write("s.tar", &bytes);
        world.write("s3://photos/s.tar", &bytes);
        let (local, remote) = (world.list("s.tar"), world.list("s3://photos/s.tar"));
        prop_assert_eq!(local.as_deref().map(names).ok(), remote.as_deref().map(names).ok());
        for entry in local.iter().chain(&remote).flatten() {
            prop_assert!(entry.name.components().all(|part| part != b".."));
            prop_assert!(entry.name.0.starts_with(b"s.tar/") && world.read(entry).is_ok());
        }
    }
}
