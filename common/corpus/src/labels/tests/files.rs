use std::os::unix::ffi::OsStrExt;

use object_store::ObjectStoreExt;

use super::{Scene, brief};
use crate::labels::{Options, read_names, read_predictions};
use crate::{Name, TextSource};

/// Each says that a.jpg has sky and sea, and that b.jpg has a polar bear.
pub(super) const SAME: &[&str] = &[
    "a.jpg\tsky,sea\nb.jpg\tpolar bear\n",
    "\u{feff}b.jpg\tpolar  bear \r\n\r\n./a.jpg\t sky, sea,\r\n",
    "a.jpg\tsky;sea\rb.jpg\tpolar bear\r",
    "a.jpg\tsky\tsea\nb.jpg\tpolar bear\n",
    "a.jpg,sky,sea\nb.jpg,polar bear\n",
    "a.jpg sky,sea\nb.jpg polar bear\n",
    "sky,sea\ta.jpg\npolar bear\tb.jpg\n",
    "a.jpg, \"sky, sea\"\nb.jpg, \"polar bear\"\n",
    "image,tag\na.jpg,sky\nb.jpg,polar bear\nimage,tag\na.jpg,sea\na.jpg,sky\n",
    "sep=;\nMy photos;;\n;;\nNo.;Keywords;File Name\n1;sky|sea;a.jpg\n2;polar bear;b.jpg\n",
    "Datei;Wörter\na.jpg;sky,sea\nb.jpg;polar bear\n",
    "file,Tag 1,Tag 2,split\na.jpg,sky,sea,train\nb.jpg,polar bear,NA,test\n",
    "path,label,class_name\na.jpg,0,sky\na.jpg,1,sea\nb.jpg,2,polar bear\n",
    ",file_name,labels\n0,a.jpg,\"['sky', 'sea']\"\n1,b.jpg,['polar bear']\n",
    "id,tags\na,\"['sky' 'sea']\"\nb,\"[\"\"polar bear\"\"]\"\n",
    "image,sky,sea,polar bear\na.jpg,1,1,0\nb.jpg,0,0,1\n",
    "# from the camera\nC:\\Users\\me\\Pictures\\A.JPG\tsky,sea\nC:\\Users\\me\\Pictures\\b.jpg\tpolar bear\n",
    r#"{"file_name":"a.jpg","tags":["sky","sea"]}
       {"file_name":"b.jpg","tags":"polar bear"}"#,
    r#"[{"image":{"path":"a.jpg"},"objects":{"category":["sky","sea"]}},
        {"image":{"path":"b.jpg"},"objects":{"category":[{"name":"polar bear"}]}}]"#,
    r#"{"a.jpg":["sky","sea"],"b.jpg":["polar bear"]}"#,
    r#"{"classes":["sky","sea","polar bear"],"labels":{"a":[0,1],"b":2}}"#,
    r#"{"images":[{"id":7,"file_name":"a.jpg"},{"id":8,"file_name":"b.jpg"}],
        "categories":[{"id":1,"name":"sky"},{"id":2,"name":"sea"},{"id":3,"name":"polar bear"}],
        "annotations":[{"image_id":7,"category_id":1},{"image_id":8,"category_id":3},{"image_id":7,"category_id":2}]}"#,
    r#"[{"data":{"image":"a.jpg"},"annotations":[{"result":[{"type":"choices","value":{"choices":["sky","sea"]}}]}],
         "predictions":[{"result":[{"type":"choices","value":{"choices":["dog"]}}]}]},
        {"data":{"image":"b.jpg"},"annotations":[{"result":[{"type":"taxonomy","value":{"taxonomy":[["animal","polar bear"]]}}]}]}]"#,
];

async fn learned(content: impl AsRef<[u8]>) -> String {
    let scene = Scene::with(&["a.jpg", "b.jpg", "c.jpg", "#1.jpg", "caf\u{e9}/d.jpg"]);
    scene.put("labels.csv", content);
    scene.learned("labels.csv").await
}

#[tokio::test]
async fn every_way_to_save_a_table_gives_the_same_labels() {
    let utf16: Vec<_> = format!("\u{feff}{}", SAME[0]).encode_utf16().flat_map(u16::to_be_bytes).collect();
    for content in SAME.iter().map(|text| text.as_bytes()).chain([&utf16[..]]) {
        assert_eq!(
            learned(content).await,
            "a.jpg: sky, sea; b.jpg: polar bear",
            "{}",
            content.escape_ascii()
        );
    }
}

#[tokio::test]
async fn each_kind_of_text_is_recognised() {
    let cases = [
        (
            "a.jpg\tSky,cafe\u{301}\nb.jpg\tSky,café\nc.jpg\tsky ,SKY\n",
            "a.jpg: Sky, café; b.jpg: Sky, café; c.jpg: Sky",
        ),
        ("a.jpg\tParis, France;sky\nb.jpg\tsky;sea\n", "a.jpg: Paris, France, sky; b.jpg: sky, sea"),
        ("#1.jpg\tsky\nCAFE\u{301}\\d.jpg\tsea\n", "#1.jpg: sky; café/d.jpg: sea"),
        (
            "a.jpg#0\t\"Stop, says the sign .\nb.jpg#0\tA dog is 12\"\n",
            "a.jpg: \"\"Stop, says the sign .\"; b.jpg: \"A dog is 12\"\"",
        ),
        (
            "image,caption\na.jpg,A dog runs, barking\nb.jpg,\"Two cats\non a mat\"\n",
            "a.jpg: \"A dog runs, barking\"; b.jpg: \"Two cats on a mat\"",
        ),
        (r#"{"file_name":"a.jpg","text":"red car","tags":["car"]}"#, "a.jpg: car, \"red car\""),
        (
            "query,image,clicks\nred car,a.jpg,3\nred car,a.jpg,4\ncat,a.jpg,0\ndog,b.jpg,1\n",
            "a.jpg: red car*7; b.jpg: dog*1",
        ),
        ("red car\ta.jpg\t3\ndog\tb.jpg\t1\n", "a.jpg: red car*3; b.jpg: dog*1"),
        ("ImageID,LabelName,Confidence\na,cat,1\na,dog,0\n", "a.jpg: cat, -dog"),
    ];
    for (content, expected) in cases {
        assert_eq!(learned(content).await, expected);
    }
}

#[tokio::test]
async fn what_could_be_misread_is_refused_with_its_line_and_fix() {
    let cases: [(&[u8], &str); 12] = [
        (b"file,tags\na.jpg,\"sky\nb.jpg,sea\"\n", "line 2: the quotation mark before \"sky\""),
        (b"a.jpg\tsky\nb.jpg\tcaf\xe9\n", "line 2: \"caf\u{fffd}\" is not UTF-8"),
        (b"file,tags,by\na.jpg,sky,me\nb.jpg,sky,sea,me\n", "line 3: \"me\" is in no column"),
        (b"file,place,by\na.jpg,Rome,me\n", "--label-column"),
        (b"a.jpg\tsky,sea\tme\nb.jpg\tdog,cat\tyou\n", "--label-column"),
        (b"a.jpg,10,20,30,40,cat\nb.jpg,1,2,3,4,dog\n", "--label-column"),
        (b"a.jpg\tsky sea\nb.jpg\tsea sun\nc.jpg\tsun sky\n", "--tag-separator"),
        (b"query,image,clicks\ncat,a.jpg,1.500\n", "line 2: \"1.500\" is not a plain number"),
        (b"a.jpg\tsky\nb.jpg\tsea c.jpg\tsun\n", "line 2: the tag \"sea c.jpg\""),
        (b"x.jpg\tsky\ny.jpg\tsea\na.jpg\tsun\n", "2 of its 3 images are missing, the first on line 1"),
        (b"d.jpg\tsky\n", "add --images"),
        (b"a.jpg\nb.jpg\n", "one column"),
    ];
    for (content, expected) in cases {
        let refusal = learned(content).await;
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[tokio::test]
async fn options_settle_what_a_file_leaves_open() {
    let scene = Scene::with(&["pics/a.jpg", "pics/b.jpg"]);
    scene.put("l.csv", "thumb,full,place,by\nb.jpg,pics/a.jpg,a view of the sea,me\n");
    let options = Options {
        image_column: Some("2".into()),
        label_columns: vec!["Place".into()],
        tag_separator: Some(' '),
        labels_are: Some(TextSource::Tag),
        labels_from: None,
    };
    assert_eq!(brief(scene.read("l.csv", Some("pics"), &options).await), "a.jpg: a, view, of, the, sea");
}

#[tokio::test]
async fn the_summary_says_what_was_understood() {
    let scene = Scene::with(&["a.jpg", "b.jpg", "c.jpg"]);
    let latin1 = std::ffi::OsStr::from_bytes(b"caf\xe9.jpg");
    std::fs::write(scene.path("").join(latin1), "").unwrap();
    scene.put(
        "l.csv",
        b"file,tags,by\na.jpg,\"sky,sea\",me\ngone.jpg,dog,me\nb.jpg,,me\ncaf\xe9.jpg,sky,me\n",
    );
    assert_eq!(
        scene.read("l.csv", None, &Options::default()).await.unwrap().to_string(),
        "Read as comma-separated text: images in \"file\", tags in \"tags\"; not read: \"by\"
  2 labelled images, 2 words, 1 unlabelled image
  commonest: sky (2), sea (1)
  rarest: sky (2), sea (1)
  1 image missing: gone.jpg (line 3)"
    );
    let names =
        read_names(scene.path("l.csv").as_os_str(), &Options::default(), &scene.volumes).await.unwrap();
    let names: Vec<_> = names.iter().map(|(name, labels)| format!("{name} {}", labels.len())).collect();
    assert_eq!(names, ["a.jpg 2", "b.jpg 0", ".//caf%E9.jpg 1", "gone.jpg 1"]);
}

#[tokio::test]
async fn labels_and_images_may_be_on_s3() {
    let scene = Scene::with(&[]);
    let objects = [
        ("set/l.tsv", "i/a.jpg\tsky\ni\\B.jpg\tsea\n"),
        ("set/i/a.jpg", "x"),
        ("set/i/b.jpg", "x"),
        ("set/i/b.txt", "dog"),
    ];
    for (key, content) in objects {
        scene.bucket.put(&key.into(), content.into()).await.unwrap();
    }
    assert_eq!(scene.learned("s3://b/set/l.tsv").await, "i/a.jpg: sky; i/b.jpg: sea");
    assert_eq!(scene.learned("s3://b/set/i").await, "b.jpg: dog");
    scene.put("l.tsv", "s3://b/set/i/a.jpg\tsky\n");
    assert_eq!(scene.learned("l.tsv").await, "set/i/a.jpg: sky");
}

#[tokio::test]
async fn predictions_are_matched_by_an_unambiguous_tail() {
    let scene = Scene::with(&[]);
    scene.put("p.csv", "file,tag,score\na.jpg,sea,0.2\na.jpg,sky,0.9\n1.jpg,dog,1\nall/z/b.jpg,cat,1\n");
    let predictions = read_predictions(scene.path("p.csv").as_os_str(), &scene.volumes).await.unwrap();
    let names = ["images/a.jpg", "x/1.jpg", "y/1.jpg", "z/b.jpg", "c.jpg"].map(|name| Name(name.into()));
    let best: Vec<_> =
        predictions.of(&names).iter().map(|tags| tags.map(|tags| tags[0].0.as_str())).collect();
    assert_eq!(best, [Some("sky"), None, None, Some("cat"), None]);
}

#[tokio::test]
async fn the_shared_samples_are_understood() {
    let (scene, data) = (Scene::with(&[]), concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data"));
    let samples = [
        ("corel5k/train.tsv", "4493 labelled images, 260 words, 7 unlabelled"),
        ("flickr500/train-captions.tsv", "350 labelled images, 1750 captions"),
        ("coco20/annotations/captions_val2017.json", "20 labelled images, 100 captions"),
        ("coco20/annotations/instances_val2017.json", "commonest: person (11)"),
        ("formats/metadata", "19 labelled images, 29 words, 2 unlabelled"),
    ];
    for (labels, expected) in samples.into_iter().filter(|_| std::path::Path::new(data).exists()) {
        let summary =
            scene.read(&format!("{data}/{labels}"), None, &Options::default()).await.unwrap().to_string();
        assert!(summary.contains(expected), "{summary}");
    }
}
