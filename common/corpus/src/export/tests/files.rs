use std::fs;

use object_store::ObjectStoreExt;

use crate::Name;
use crate::export::{Change, Error, Format, Settings, Tagged};
use crate::labels::read_predictions;
use crate::labels::tests::Scene;

fn awkward(scene: &Scene) -> Vec<Tagged> {
    let mut rows = vec![
        scene.row("#1 100%.jpg", &["sky"]),
        scene.row("=cmd().jpg", &["=1+1", "Paris, France"]),
        scene.row("a\n\n\u{1b}[2J;b.jpg", &["[x]", "12\" disc", "a;b"]),
        scene.row("b.jpg", &[]),
        scene.row("latin1.jpg", &["café"]),
    ];
    rows[4].name = Name(b"caf\xe9.jpg".into());
    rows
}

async fn read_back(scene: &Scene, out: &str) -> Vec<(Name, Vec<(String, f32)>)> {
    let predictions = read_predictions(scene.path(out).as_os_str(), &scene.volumes).await.unwrap();
    predictions.iter().map(|(name, tags)| (name.clone(), tags.to_vec())).collect()
}

#[tokio::test]
async fn lines_are_as_documented() {
    let scene = Scene::with(&[]);
    let mut rows = [scene.row("2019/beach.jpg", &["beach", "sea"])];
    scene.export("t.jsonl", &rows).await.unwrap();
    assert_eq!(
        scene.text("t.jsonl"),
        "{\"file_name\":\"2019/beach.jpg\",\"tags\":[\"beach\",\"sea\"],\"scores\":[0.9400,0.4700]}\n"
    );

    (rows[0].tags, rows[0].change) = (Vec::new(), Some(Change::Deleted));
    for out in ["t.jsonl", "t.csv", "t.parquet"].repeat(2) {
        scene
            .export_with(Some(out), None, &rows, &Settings { changes: true, ..Settings::default() })
            .await
            .unwrap();
    }
    assert!(scene.text("t.jsonl").ends_with("\"scores\":[],\"change\":\"deleted\"}\n"));
    assert_eq!(scene.text("t.csv"), "file_name,tags,scores,change\n2019/beach.jpg,,,deleted\n");
}

#[tokio::test]
async fn every_format_reads_back_and_replaces_itself_with_the_same_bytes() {
    let scene = Scene::with(&[]);
    let rows = awkward(&scene);
    for format in Format::ALL.into_iter().filter(|format| !format.is_sidecars()) {
        let out = format!("{format}.{}", format.extension());
        let mut written = Vec::new();
        for rows in [&rows[..0], &rows, &rows] {
            scene.export_with(Some(&out), Some(format), rows, &Settings::default()).await.unwrap();
            written.push(fs::read(scene.path(&out)).unwrap());
        }
        assert_eq!(written[1], written[2]);
        if format == Format::Table {
            assert_eq!(scene.text(&out).matches(char::is_control).count(), 1 + rows.len());
            continue;
        }
        for (row, (name, tags)) in rows
            .iter()
            .zip(read_back(&scene, &out).await.into_iter().chain(std::iter::repeat(Default::default())))
        {
            assert!(
                tags.iter().map(|tag| &tag.0).eq(row.tags.iter().map(|tag| &tag.word)),
                "{format}: {tags:?}"
            );
            assert!(name == row.name || name == row.locator.path, "{format}: {name}");
            assert!(
                format == Format::LabelStudio || tags.first().is_none_or(|tag| tag.1 == 0.94),
                "{format}"
            );
        }
    }
    assert!(scene.text("csv.csv").contains("\n./=cmd().jpg,\"'=1+1,"));
}

#[tokio::test]
async fn a_persons_file_is_kept_unless_forced() {
    let scene = Scene::with(&[]);
    let rows = [scene.row("a.jpg", &["sky", "sea"])];
    let theirs = [
        ("l.tsv", "a.jpg\tsky\n"),
        ("metadata.jsonl", "{\"file_name\":\"a.jpg\",\"tags\":[\"sky\"]}\n"),
        ("other.jsonl", "{\"file_name\": \"a.jpg\", \"tags\": [\"sky\"], \"scores\": [0.5]}\n"),
        ("edited.csv", "file_name,tags,scores\na.jpg,\"sky,dog\",0.9400\n"),
    ];
    for (out, content) in theirs {
        scene.put(out, content);
        assert!(matches!(scene.export(out, &rows).await, Err(Error::NotOurs(_))), "{out}");
        assert_eq!(scene.text(out), content);
        scene
            .export_with(Some(out), None, &rows, &Settings { force: true, ..Settings::default() })
            .await
            .unwrap();
    }

    let to = scene.destination(Some("t.jsonl"), None).unwrap();
    let staged = scene.stage(&to, &rows, &Settings::default()).await.unwrap();
    let settings = Settings { digests: vec![staged.digest().unwrap().into()], ..Settings::default() };
    staged.commit().await.unwrap();
    to.check(&settings).await.unwrap();
    scene.put("t.jsonl", scene.text("t.jsonl").replace("sea", "lake"));
    assert!(matches!(to.check(&settings).await, Err(Error::NotOurs(_))));
}

#[tokio::test]
async fn nothing_shows_before_commit_and_nothing_is_left_without_it() {
    let scene = Scene::with(&[]);
    scene.put(".tagmill-partial-killed", "half");
    for out in ["t.csv", "new/t.parquet", "parts/"] {
        let to = scene.destination(Some(out), None).unwrap();
        let staged = scene.stage(&to, &awkward(&scene), &Settings::default()).await.unwrap();
        assert!(scene.list("").iter().all(|name| name.starts_with('.')));
        drop(staged);
        assert_eq!(scene.list(""), [""; 0]);
    }
}

#[tokio::test]
async fn a_link_is_written_through_and_a_full_device_is_an_error() {
    let scene = Scene::with(&[]);
    std::os::unix::fs::symlink("real.jsonl", scene.path("link.jsonl")).unwrap();
    scene.export("link.jsonl", &awkward(&scene)).await.unwrap();
    assert!(scene.path("link.jsonl").is_symlink() && scene.path("real.jsonl").is_file());
    if cfg!(target_os = "linux") {
        assert!(matches!(scene.export("/dev/full", &awkward(&scene)).await, Err(Error::Io { .. })));
    }
}

#[tokio::test]
async fn a_folder_loses_its_stale_parts_and_nothing_else() {
    let scene = Scene::with(&[]);
    let rows = awkward(&scene);
    scene.put("out/notes.txt", "mine");
    for out in ["out/", "s3://b/out/"] {
        scene.export(out, &rows).await.unwrap();
        assert_eq!(read_back(&scene, out).await.len(), 5);
        scene.export_with(Some(out), Some(Format::Parquet), &rows[..4], &Settings::default()).await.unwrap();
        assert_eq!(read_back(&scene, out).await.len(), 4);
    }
    assert_eq!(scene.list("out"), ["_manifest.json", "notes.txt", "part-00000.parquet"]);
    assert!(scene.bucket.head(&"out/part-00001.jsonl".into()).await.is_err());

    scene.put("out/part-00007.csv", "by,spark\n");
    scene.bucket.put(&"l.csv".into(), "a.jpg,sky".into()).await.unwrap();
    for out in ["out", "s3://b/l.csv"] {
        assert!(matches!(scene.export(out, &rows).await, Err(Error::NotOurs(_))));
    }
}

#[test]
fn unclear_arguments_are_usage_errors() {
    let scene = Scene::with(&[]);
    let unclear = [
        ("t.xlsx", None),
        ("t.txt", None),
        ("t.parquet", Some(Format::Csv)),
        ("t.xmp", Some(Format::Xmp)),
        ("s3://", None),
    ];
    for (out, format) in unclear {
        assert!(matches!(scene.destination(Some(out), format), Err(Error::Usage(_))), "{out}");
    }
    assert_eq!(
        scene.destination(Some("x/../T.CSV"), None).unwrap().to_string(),
        scene.path("T.CSV").to_str().unwrap()
    );
    assert_eq!(scene.destination(Some("s3://b/t.ndjson"), None).unwrap().format(), Format::Jsonl);
}
