use proptest::prelude::*;

use super::files::SAME;
use super::{mutations, seeded};
use crate::labels::labelled::{Collector, Labelled};
use crate::labels::{Options, parse};
use crate::{Locator, Name, Volume, export, words};

const TOKENS: &[&[u8]] = &[
    b"\"",
    b"\"\"",
    b"'",
    b",",
    b";",
    b"\t",
    b"|",
    b" ",
    b"\n",
    b"\r",
    b"#",
    b"[",
    b"]",
    b"{",
    b"}",
    b"null",
    b"1",
    b"-1",
    b".jpg",
    b"\\",
    b"../",
    b".//%E9",
    b"\xff\xfe",
    b"\xef\xbb\xbf",
    b"e\xcc\x81",
    b"tags",
    b"query",
    b",clicks",
    b",score",
];

fn files() -> impl Strategy<Value = Vec<u8>> {
    let more = [
        "query,image,clicks\nred car,a.jpg,3\n",
        "file_name,tags,scores\na.jpg,\"a,b\",\"0.9000,0.1000\"\n",
        "sky\n1. sea\n",
    ];
    mutations(SAME.iter().chain(&more).map(|text| text.as_bytes().to_vec()).collect(), TOKENS)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn fuzz_label_files(bytes in files(), scored: bool) {
        let read = |range: std::ops::Range<u64>| Ok::<_, ()>(bytes[range.start as usize..range.end as usize].to_vec());
        export::is_export(bytes.len() as u64, read).unwrap();
        let mut collector = Collector::default();
        collector.scored = scored;
        let Ok(rows) = parse(bytes, &Options::default(), &mut collector) else { return Ok(()) };
        let images: Vec<(Name, _)> = rows.into_iter().map(|row| (row.name, row.said)).collect();
        let Ok(labelled) = Labelled::new(images, collector, Locator::file(Volume::Local, Name::default())).complete() else {
            return Ok(());
        };
        prop_assert!(labelled.iter().map(|(name, _)| name).is_sorted_by(|a, b| a < b));
        for label in labelled.iter().flat_map(|(_, labels)| labels) {
            prop_assert!(!label.text.is_empty() && label.text == words::tidy(&label.text));
        }
        prop_assert!(!labelled.to_string().contains(|c: char| c.is_control() && c != '\n'));
    }

    #[test]
    fn fuzz_word_lists(bytes in files()) {
        let Ok(list) = words::parse_list(&bytes) else { return Ok(()) };
        let keys: std::collections::HashSet<_> = list.iter().map(|word| words::key(word)).collect();
        prop_assert!(keys.len() == list.len() && !keys.contains(""));
    }
}
