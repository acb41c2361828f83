//! The codec, the cache and the logs.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use object_store::memory::InMemory;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};
use tagmill_flow::{Error, Id, Log, Ref, Store, Stored, keys, object};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Note {
    text: String,
    numbers: Vec<Option<u64>>,
    others: Vec<Ref<Note>>,
}

impl Stored for Note {
    const KIND: &'static str = "note";
}

/// Any bytes, sealed as if they were a note, so that its decoder gets past the checksums.
#[derive(Serialize, Deserialize)]
struct Forged<const FORMAT: u16>([u8; 24]);

impl<const FORMAT: u16> Stored for Forged<FORMAT> {
    const KIND: &'static str = "note";
    const FORMAT: u16 = FORMAT;
}

fn note(text: &str, others: usize) -> Note {
    let others = (0..others).map(|other| Ref::new(Id::of(&other.to_le_bytes()))).collect();
    Note { text: text.into(), numbers: vec![Some(u64::MAX), None], others }
}

fn store(cache_bytes: usize) -> Store {
    Store::new(Arc::new(InMemory::new()), "memory", Duration::ZERO, cache_bytes)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn fuzz_any_change_to_an_object_is_noticed(text in "[a-z]{0,40}", others in 0..4usize, at: prop::sample::Index, bits in 1..=255u8) {
        let (note, damaged) = (note(&text, others), |bytes: &[u8]| matches!(object::decode::<Note>("key", bytes), Err(Error::Damaged { .. })));
        let mut bytes = object::encode(&note).unwrap().bytes.to_vec();
        prop_assert_eq!(object::decode::<Note>("key", &bytes).unwrap(), note);
        let at = at.index(bytes.len());
        prop_assert!(damaged(&bytes[..at]) && damaged(&[&bytes[..], &[bits]].concat()));
        bytes[at] ^= bits;
        prop_assert!(damaged(&bytes));
    }

    #[test]
    fn fuzz_a_forged_body_decodes_to_nothing_larger_than_itself(body in prop::array::uniform24(prop_oneof![0..4u8, 250..=255u8])) {
        if let Ok(note) = object::decode::<Note>("key", &object::encode(&Forged::<1>(body)).unwrap().bytes) {
            prop_assert!(note.text.len() + note.numbers.len() + note.others.len() < body.len());
        }
    }
}

#[test]
fn a_newer_format_is_not_mistaken_for_damage() {
    let newer = object::encode(&Forged::<2>([0; 24])).unwrap();
    assert!(matches!(object::decode::<Note>("key", &newer.bytes), Err(Error::Newer(_))));
}

#[tokio::test]
async fn the_header_lists_every_ref_however_many() {
    let store = store(0);
    for others in [0, 3, 2000] {
        let (note, key) = (note("", others), format!("note-{others}"));
        store.create(&key, object::encode(&note).unwrap().bytes).await.unwrap();
        let mut expected: Vec<Id> = note.others.iter().map(Ref::id).collect();
        expected.sort();
        assert_eq!(store.links(&key).await.unwrap(), Some(expected));
    }
}

#[tokio::test]
async fn the_cache_keeps_the_most_recent_objects_that_fit() {
    let (store, mut notes) = (store(25_000), Vec::new());
    for letter in ["a", "b", "c"] {
        let encoded = object::encode(&note(&letter.repeat(10_000), 0)).unwrap();
        store.create(&keys::object(encoded.id), encoded.bytes).await.unwrap();
        store.get(Ref::<Note>::new(encoded.id)).await.unwrap();
        store.delete(&keys::object(encoded.id)).await.unwrap();
        notes.push(Ref::<Note>::new(encoded.id));
    }
    let cached = join_all(notes.into_iter().map(|note| store.get(note))).await;
    assert_eq!(cached.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, true, true]);
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_writers_of_a_log_lose_no_update() {
    let store = store(0);
    let writers = (0..40).map(|writer| {
        let log = Log::<Note>::new(&store, "log".into());
        tokio::spawn(async move {
            let add = |latest: Option<Note>| {
                let mut next = latest.unwrap_or(Note { numbers: Vec::new(), ..note("", 0) });
                next.numbers.push(Some(writer));
                Some(next)
            };
            log.update(add).await.unwrap()
        })
    });
    join_all(writers).await;
    let (last, latest) = Log::<Note>::new(&store, "log".into()).head().await.unwrap();
    let mut numbers = latest.unwrap().numbers;
    numbers.sort();
    assert_eq!((last, numbers), (40, (0..40).map(Some).collect()));
}
