use object_store::ObjectStoreExt;

use crate::export::{Destination, Format, Report, Settings, Tagged};
use crate::labels::tests::Scene;
use crate::source::{Filter, Source};
use crate::xmp::tests::{jpeg, packet};

/// Sidecars written, unchanged, removed and left alone.
async fn beside(scene: &Scene, format: Format, rows: &[Tagged], settings: Settings) -> [u64; 4] {
    let Report { written, unchanged, removed, left_alone, .. } =
        scene.export_with(None, Some(format), rows, &settings).await.unwrap();
    [written, unchanged, removed, left_alone]
}

fn removing() -> Settings {
    Settings { remove: true, ..Settings::default() }
}

#[tokio::test]
async fn txt_replaces_and_removes_only_its_own_and_is_not_learned_from() {
    let names = ["a.jpg", "b.jpg", "c.jpg", "c.jpg.webp", "c.png", "sub/d.jpg", "z.jpg"];
    let scene = Scene::with(&names);
    scene.put("b.txt", "mine");
    let rows = |word| names.map(|name| scene.row(name, &[word, &name.replace('.', " ")]));
    assert_eq!(beside(&scene, Format::Txt, &rows("sky"), Settings::default()).await, [6, 0, 0, 1]);
    assert_eq!(beside(&scene, Format::Txt, &rows("sky"), Settings::default()).await, [0, 6, 0, 1]);
    assert_eq!(
        ["a.txt", "c.jpg.txt", "c.png.txt"].map(|it| scene.text(it)),
        ["sky, a jpg\n", "sky, c jpg\n", "sky, c png\n"]
    );

    scene.put("z.txt", "sky, corrected");
    assert_eq!(beside(&scene, Format::Txt, &rows("sea"), Settings::default()).await, [5, 0, 0, 2]);
    assert_eq!(scene.learned("").await, "b.jpg: mine; z.jpg: sky, corrected");
    assert_eq!(beside(&scene, Format::Txt, &rows("sea"), removing()).await, [0, 0, 5, 0]);
    assert_eq!(scene.list("sub"), ["d.jpg"]);
    assert_eq!(scene.text("b.txt"), "mine");
}

#[tokio::test]
async fn a_sidecar_edited_before_the_commit_is_kept() {
    let scene = Scene::with(&["a.jpg"]);
    let to = scene.destination(None, Some(Format::Txt)).unwrap();
    let staged = scene.stage(&to, &[scene.row("a.jpg", &["sky"])], &Settings::default()).await.unwrap();
    assert_eq!(scene.list(""), ["a.jpg"]);
    scene.put("a.txt", "mine");
    assert_eq!(staged.commit().await.unwrap().left_alone, 1);
    assert_eq!(scene.text("a.txt"), "mine");
}

#[tokio::test]
async fn xmp_goes_where_each_image_has_it_and_comes_out_again() {
    let scene = Scene::with(&["adobe.jpg", "broken.jpg", "pair.jpg", "pair.CR2"]);
    scene.put("new.jpg", jpeg("", &[b"Frost"]));
    let theirs = packet(&["Ann"], &[], &[]);
    [("adobe.xmp", &theirs[..]), ("pair.xmp", &theirs), ("broken.jpg.xmp", "<x")]
        .iter()
        .for_each(|it| scene.put(it.0, it.1));
    let before = scene.list("");
    let rows = ["adobe.jpg", "broken.jpg", "new.jpg", "pair.jpg"].map(|name| scene.row(name, &["sky"]));

    assert_eq!(beside(&scene, Format::Xmp, &rows, Settings::default()).await, [3, 0, 0, 1]);
    assert_eq!(beside(&scene, Format::Xmp, &rows, Settings::default()).await, [0, 3, 0, 1]);
    for (sidecar, kept) in [("adobe.xmp", "Ann"), ("new.jpg.xmp", "Frost"), ("pair.jpg.xmp", "Ann")] {
        assert!(scene.text(sidecar).contains("tagmill/sky") && scene.text(sidecar).contains(kept));
    }
    assert_eq!(scene.text("pair.xmp"), theirs);
    assert_eq!(scene.learned("").await, "adobe.jpg: Ann; new.jpg: Frost; pair.jpg: Ann");

    assert_eq!(beside(&scene, Format::Xmp, &rows, removing()).await, [1, 0, 2, 1]);
    assert_eq!((scene.list(""), scene.text("adobe.xmp")), (before, theirs));
    beside(&scene, Format::Xmp, &rows, Settings { xmp_stem: true, ..Settings::default() }).await;
    assert!(scene.path("new.xmp").exists() && scene.path("pair.jpg.xmp").exists());
}

#[tokio::test]
async fn sidecars_go_to_another_folder_or_to_s3() {
    let scene = Scene::with(&["in/a.jpg"]);
    let rows = [scene.row("../b.jpg", &["sky"]), scene.row("in/a.jpg", &["sky"])];
    let report =
        scene.export_with(Some("out"), Some(Format::Txt), &rows, &Settings::default()).await.unwrap();
    assert_eq!((report.left_alone, scene.text("out/in/a.txt")), (1, "sky\n".into()));
    assert_eq!(scene.list("in"), ["a.jpg"]);

    scene.bucket.put(&"p/a.jpg".into(), jpeg("", &[b"Frost"]).into()).await.unwrap();
    let images = Source::resolve("s3://b/p".as_ref(), Filter::default()).unwrap();
    for format in [Format::Txt, Format::Xmp] {
        let to = Destination::resolve(None, Some(format), false, &images).unwrap();
        let staged = scene.stage(&to, &[scene.row("s3://b/p/a.jpg", &["sky"])], &Settings::default()).await;
        assert_eq!(staged.unwrap().commit().await.unwrap().written, 1);
    }
    assert_eq!(scene.learned("s3://b/p").await, "a.jpg: Frost");
}
