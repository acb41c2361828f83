use proptest::prelude::*;

use super::{Field, Keyword, Keywords, Merged, Packet, embedded, merge};
use crate::labels::tests::{mutations, seeded};

const RDF: &str = r#"xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#""#;
const DC: &str = r#"xmlns:dc="http://purl.org/dc/elements/1.1/""#;

pub(crate) fn packet(subject: &[&str], hierarchical: &[&str], tags_list: &[&str]) -> String {
    let mut text = format!(
        "<x:xmpmeta xmlns:x='adobe:ns:meta/'>\n<rdf:RDF {RDF}>\n<rdf:Description rdf:about='uuid:1' rating='5'>"
    );
    let lists = Field::KEYWORDS.into_iter().zip([subject, hierarchical, tags_list]);
    for (field, items) in lists.filter(|(_, items)| !items.is_empty()) {
        let ((namespace, _, name), items) = (field.name(), items.join("</rdf:li>\n  <rdf:li>"));
        text += &format!(
            "\n <n:{name} xmlns:n='{namespace}'><rdf:Bag>\n  <rdf:li>{items}</rdf:li></rdf:Bag></n:{name}>"
        );
    }
    text + "</rdf:Description><!-- kept -->\n</rdf:RDF></x:xmpmeta>"
}

fn iptc(keywords: &[&[u8]]) -> Vec<u8> {
    keywords.iter().flat_map(|word| [&[0x1c, 2, 25, 0, word.len() as u8], *word].concat()).collect()
}

pub(crate) fn jpeg(xmp: &str, keywords: &[&[u8]]) -> Vec<u8> {
    let segment = |marker: u8, body: Vec<u8>| {
        [&[0xff, marker][..], &(body.len() as u16 + 2).to_be_bytes(), &body].concat()
    };
    let iptc = iptc(keywords);
    let resources = [
        &b"Photoshop 3.0\08BIM\x03\xed\0\0\0\0\0\x01x\08BIM\x04\x04\0\0"[..],
        &(iptc.len() as u32).to_be_bytes(),
        &iptc,
    ];
    let xmp = [b"http://ns.adobe.com/xap/1.0/\0", xmp.as_bytes()].concat();
    [vec![0xff, 0xd8], segment(0xe1, xmp), segment(0xed, resources.concat()), vec![0xff, 0xd9]].concat()
}

/// Each holds the keyword `sky`.
fn images() -> Vec<Vec<u8>> {
    let xmp = packet(&["sky"], &[], &[]);
    let (bytes, length) = (xmp.as_bytes(), xmp.len() as u32);
    let png = |chunk: Vec<u8>| {
        [&b"\x89PNG\r\n\x1a\n"[..], &(chunk.len() as u32 - 4).to_be_bytes(), &chunk, b"crc."].concat()
    };
    let deflate = |bytes: &[u8]| miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6);
    vec![
        jpeg(&xmp, &[]),
        jpeg("", &[b"sky"]),
        png([b"iTXtXML:com.adobe.xmp\0\0\0\0\0", bytes].concat()),
        png([&b"iTXtXML:com.adobe.xmp\0\x01\0\0\0"[..], &deflate(bytes)].concat()),
        png([&b"zTXtRaw profile type iptc\0\0"[..], &deflate(b"\nIPTC profile\n  8\n1c02190003\n736b79\n")]
            .concat()),
        [&b"RIFF....WEBPVP8 \x01\0\0\0x\0XMP "[..], &length.to_le_bytes(), bytes].concat(),
        [&b"MM\0*\0\0\0\x08\0\x01\x02\xbc\0\x01"[..], &length.to_be_bytes(), b"\0\0\0\x16", bytes].concat(),
        [&b"II*\0\x08\0\0\0\x01\0\xbb\x83\x04\0\x02\0\0\0\x16\0\0\0"[..], &iptc(&[b"sky"])].concat(),
        [b"\0\0\0\x18ftypheic....mdat", bytes].concat(),
    ]
}

fn inside(image: &[u8]) -> Keywords {
    embedded(image.len() as u64, |range| Ok(image[range.start as usize..range.end as usize].to_vec()))
        .unwrap()
}

fn sidecars() -> Vec<String> {
    let around = |description: &str| format!("\u{feff}<rdf:RDF {RDF} {DC}>{description}</rdf:RDF>\0");
    vec![
        packet(&["beach", "AC/DC", "R&amp;D"], &["Places|Rome"], &[]),
        packet(&[], &[], &["People/Ann", "beach"]),
        packet(&[], &[], &[]),
        around("<rdf:Description dc:subject='beach'/>"),
        around("<rdf:Description><dc:subject>beach</dc:subject></rdf:Description>"),
        around("<rdf:Description><dc:subject><rdf:Bag/></dc:subject></rdf:Description>"),
        around(
            "<rdf:Description><dc:subject><rdf:Seq><rdf:li><![CDATA[beach]]></rdf:li></rdf:Seq></dc:subject></rdf:Description>",
        ),
        format!("<r:RDF {}/>", RDF.replace(":rdf", ":r")),
    ]
}

fn tagged(sidecar: &str, elsewhere: &[Keywords], words: &[&str]) -> String {
    let tags: Vec<_> = words.iter().filter_map(|word| Keyword::machine(&["scene".into()], word)).collect();
    match merge(sidecar.as_bytes(), elsewhere, &tags).unwrap() {
        Merged::Unchanged => sidecar.into(),
        Merged::Rewritten(text) => text,
        Merged::Emptied => String::new(),
    }
}

fn keywords(sidecar: &str) -> Keywords {
    Packet::parse(sidecar.as_bytes()).unwrap().keywords
}

fn field(sidecar: &str, field: Field) -> Vec<String> {
    keywords(sidecar).0.into_iter().filter(|item| item.0 == field).map(|item| item.1).collect()
}

#[test]
fn keywords_are_found_in_every_kind_of_image() {
    for image in images() {
        assert_eq!(inside(&image).words(), ["sky"], "{}", image.escape_ascii());
    }
}

#[test]
fn every_field_shows_peoples_keywords_beside_the_machines() {
    let image = [inside(&jpeg("", &[b"Frost"]))];
    let sidecar = tagged(&packet(&["beach", "Rome"], &["Places|Rome"], &[]), &image, &["Beach", "b/w"]);
    assert_eq!(field(&sidecar, Field::Subject), ["beach", "Rome", "Frost", "b/w"]);
    assert_eq!(
        field(&sidecar, Field::HierarchicalSubject),
        ["Places|Rome", "beach", "Frost", "tagmill|scene|Beach", "tagmill|scene|b/w"]
    );
    assert_eq!(
        field(&sidecar, Field::TagsList),
        ["beach", "Places/Rome", "Frost", "tagmill/scene/Beach", "tagmill/scene/b|w"]
    );
    assert_eq!(keywords(&sidecar).words(), ["beach", "Rome", "Frost"]);
    assert_eq!(sidecar.matches("uuid:1").count(), 2);

    let later = tagged(&sidecar, &image, &["dog"]);
    assert_eq!(field(&later, Field::Subject), ["beach", "Rome", "Frost", "dog"]);
    let pruned = later.replace("<rdf:li>Frost</rdf:li>", "");
    assert_eq!(tagged(&pruned, &image, &["dog"]), pruned, "a person's deletion stands");
}

#[test]
fn removing_machine_tags_gives_back_the_sidecar() {
    let image = [inside(&jpeg("", &[b"Frost"]))];
    for original in sidecars().into_iter().take(3).chain([String::new()]) {
        let twice = tagged(&tagged(&original, &image, &["beach", "sea"]), &image, &["dog", "sea"]);
        assert_eq!(tagged(&twice, &image, &[]), original);
    }
    let orphan = tagged(&tagged("", &image, &["dog"]), &[], &[]);
    assert_eq!(keywords(&orphan).words(), ["Frost"], "the last copy of a keyword stays");
}

#[test]
fn machine_tags_are_known_after_another_program_rewrote_them() {
    let lightroom = packet(&["Ann", "dog", "scene", "tagmill"], &["Ann", "tagmill|scene|dog"], &[]);
    assert_eq!(keywords(&lightroom).words(), ["Ann"]);
    assert_eq!(field(&tagged(&lightroom, &[], &[]), Field::Subject), ["Ann"]);
    assert_eq!(keywords(&packet(&["tagmill/dog"], &[], &["tagmill|dog", "Ann"])).words(), ["Ann"]);
    let added_by_hand = packet(&["dog", "sea", "scene", "sea"], &["tagmill|scene|dog", "tagmill|sea"], &[]);
    assert_eq!(keywords(&added_by_hand).words(), ["sea", "scene"]);
    let embedded = jpeg(&packet(&["dog"], &["tagmill|dog"], &[]), &[b"dog", b"Ann"]);
    assert_eq!(inside(&embedded).words(), ["Ann"]);
}

#[test]
fn deep_nesting_and_entities_are_refused() {
    let deep = format!("<rdf:RDF {RDF}>{}", "<a b='/>'><!--</a>-->".repeat(100_000));
    assert!(Packet::parse(deep.as_bytes()).is_err());
    assert!(Packet::parse(format!("<!DOCTYPE a [<!ENTITY b 'c'>]><rdf:RDF {RDF}/>").as_bytes()).is_err());
}

const XML: &[&[u8]] = &[
    b"<",
    b">",
    b"/",
    b"'",
    b"|",
    b" ",
    b"\n",
    b"&amp;",
    b"<!-- </a> -->",
    b"<a/>",
    b"<rdf:li/>",
    b"<rdf:li>sea</rdf:li>",
    b"<rdf:li>tagmill|x</rdf:li>",
    b"<rdf:Description/>",
    b"<dc:subject/>",
    b" dc:subject='dog'",
    b"\xc3\xa9",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn fuzz_sidecars(bytes in mutations(sidecars().into_iter().map(String::into_bytes).collect(), XML)) {
        let Ok(packet) = Packet::parse(&bytes) else { return Ok(()) };
        let words = |keywords: &Keywords| -> std::collections::BTreeSet<_> {
            keywords.words().iter().map(|word| crate::words::key(word)).collect()
        };
        let once = tagged(str::from_utf8(&bytes).unwrap(), &[], &["beach", "sea"]);
        prop_assert!(field(&once, Field::TagsList).contains(&"tagmill/scene/sea".into()));
        prop_assert_eq!(&tagged(&once, &[], &["beach", "sea"]), &once);
        prop_assert_eq!(words(&keywords(&once)), words(&packet.keywords));
        prop_assert_eq!(words(&keywords(&tagged(&once, &[], &[]))), words(&packet.keywords));
    }

    #[test]
    fn fuzz_embedded_metadata(image in mutations(images(), &[b"\0", b"\xff", b"\xff\xff\xff\xff", b"\0\0\0\0", b"II+\0", b"8BIM"])) {
        prop_assert!(inside(&image).words().iter().all(|word| !word.is_empty()));
    }
}
