use super::{Scene, brief};
use crate::labels::{Carrier, Options};
use crate::xmp::tests::{jpeg, packet};

#[tokio::test]
async fn text_sidecars_are_tags_or_captions_as_a_set() {
    let scene = Scene::with(&["a.jpg", "b.png", "c.jpg"]);
    scene.put("a.txt", "\u{feff}sky, sea\r\n");
    scene.put("b.png.txt", "dog\ncat\n");
    assert_eq!(scene.learned("").await, "a.jpg: sky, sea; b.png: dog, cat");
    assert_eq!(scene.read("", None, &Options::default()).await.unwrap().unlabelled, 1);

    scene.put("a.txt", "a view of the sea, at dusk");
    scene.put("c.txt", "Two dogs in a park.");
    assert_eq!(
        scene.learned("").await,
        r#"a.jpg: "a view of the sea, at dusk"; b.png: "dog", "cat"; c.jpg: "Two dogs in a park.""#
    );

    scene.put("a.txt", "0 0.5 0.5 0.2 0.1\n");
    assert!(scene.learned("").await.contains("holds numbers"));
}

#[tokio::test]
async fn keywords_come_from_sidecars_and_from_inside() {
    let scene = Scene::with(&["Rome/b.jpg", "Oslo/c.jpg", "Oslo/d.jpg"]);
    scene.put("Rome/a.jpg", jpeg(&packet(&["sky"], &["Places|Italy"], &[]), &[b"caf\xe9"]));
    scene.put("Rome/a.xmp", packet(&[], &[], &["People/Ann"]));
    scene.put(
        "Rome/b.jpg.xmp",
        packet(&["Folk", "darktable", "format", "cr2"], &["Folk", "darktable|format|cr2"], &[]),
    );
    scene.put("Oslo/c.jpg.xmp", "<x:xmpmeta");
    let reference = scene.read("", None, &Options::default()).await;
    let summary = reference.as_ref().unwrap().to_string();
    assert!(summary.contains("2 unlabelled images") && summary.contains("1 sidecar not read"), "{summary}");
    assert_eq!(brief(reference), "Rome/a.jpg: sky, café, Italy, Ann; Rome/b.jpg: Folk");
}

#[tokio::test]
async fn folders_are_classes_unless_they_are_dates_or_splits() {
    let scene = Scene::with(&["set/train/cat/1.jpg", "set/train/train/2.jpg", "set/test/dog/pug/3.jpg"]);
    assert_eq!(
        scene.learned("").await,
        "set/test/dog/pug/3.jpg: dog, pug; set/train/cat/1.jpg: cat; set/train/train/2.jpg: train"
    );
    for images in [
        ["2019/07/a.jpg", "2019/08/b.jpg"],
        ["100CANON/a.jpg", "101CANON/b.jpg"],
        ["train/a.jpg", "test/b.jpg"],
    ] {
        assert!(Scene::with(&images).learned("").await.contains("none of its 2 images has a label"));
    }
}

#[tokio::test]
async fn a_few_keywords_among_class_folders_need_a_choice() {
    let scene = Scene::with(&["cat/1.jpg", "cat/2.jpg", "cat/3.jpg", "dog/4.jpg", "dog/5.jpg"]);
    scene.put("dog/6.jpg", jpeg("", &[b"stock"]));
    assert!(scene.learned("").await.contains("--labels-from"));
    let from = |carrier| Options { labels_from: Some(carrier), ..Options::default() };
    assert_eq!(brief(scene.read("", None, &from(Carrier::Keywords)).await), "dog/6.jpg: stock");
    assert!(brief(scene.read("", None, &from(Carrier::Folders)).await).ends_with("dog/6.jpg: dog"));
}

#[tokio::test]
async fn hugging_face_metadata_is_read_in_each_split() {
    let scene = Scene::with(&["train/a.jpg", "test/b.jpg"]);
    scene.put("train/metadata.jsonl", r#"{"file_name": "a.jpg", "text": "a dog"}"#);
    scene.put("test/metadata.csv", "file_name,label\nb.jpg,cat\n");
    scene.put(
        "metadata.jsonl",
        "{\"file_name\":\"train/a.jpg\",\"tags\":[\"machine\"],\"scores\":[0.5000]}\n",
    );
    assert_eq!(scene.learned("").await, r#"test/b.jpg: cat; train/a.jpg: "a dog""#);
}

#[tokio::test]
async fn shards_carry_labels_and_can_be_named_by_a_label_file() {
    let members = [
        ("0.jpg", "x"),
        ("0.txt", "A dog on a beach."),
        ("0.json", r#"{"caption": "A dog on a beach.", "key": "0", "exif": {"label": "no"}}"#),
        ("1.cls", "7\n"),
        ("1.jpg", "x"),
        ("2.jpg", "x"),
        ("2.json", r#"{"tags": ["sky", "sea"]}"#),
    ];
    let mut shard = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        shard.append_data(&mut header, name, content.as_bytes()).unwrap();
    }
    let scene = Scene::with(&[]);
    scene.put("s/00.tar", shard.into_inner().unwrap());
    for labels in ["s", "s/00.tar", "s/{00..00}.tar"] {
        assert_eq!(
            scene.learned(labels).await,
            r#"00.tar/0.jpg: "A dog on a beach."; 00.tar/1.jpg: 7; 00.tar/2.jpg: sky, sea"#
        );
    }
    scene.put("s/l.csv", "key,tags\n1,cat\n");
    assert_eq!(scene.learned("s/l.csv").await, "00.tar/1.jpg: cat");
    scene.put("s/l.csv", "00.tar/2.jpg,cat\n");
    assert_eq!(scene.learned("s/l.csv").await, "00.tar/2.jpg: cat");
}
