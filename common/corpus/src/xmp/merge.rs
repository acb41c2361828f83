//! Replaces the machine tags of a sidecar, and keeps everything that people put there.

use std::collections::HashSet;

use super::{BRANCH, Field, Keyword, Keywords, Malformed, Packet};
use crate::words;

const BLANK: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="tagmill">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
 </rdf:RDF>
</x:xmpmeta>
"#;

#[derive(Debug, PartialEq)]
pub(crate) enum Merged {
    Unchanged,
    Rewritten(String),
    /// An export made this sidecar, and nothing is left in it.
    Emptied,
}

/// Gives `sidecar`, which is empty if there is none yet, exactly the machine tags `tags`.
///
/// A program that finds a field in a sidecar looks no further, so people's keywords, from the other fields and
/// from `elsewhere`, are copied into each. A copy is made once: a person who deletes it is not overruled. With
/// no tags, the copies go too, unless they are all that is left of a keyword.
pub(crate) fn merge(sidecar: &[u8], elsewhere: &[Keywords], tags: &[Keyword]) -> Result<Merged, Malformed> {
    let packet = Packet::parse(if sidecar.trim_ascii().is_empty() { BLANK.as_bytes() } else { sidecar })?;
    let items = &packet.keywords.0;
    let sorted = packet.keywords.sort_out(&[BRANCH]);
    let mut dropped: Vec<_> = sorted.iter().map(|item| matches!(item, Some((_, true)))).collect();
    let copied: HashSet<_> =
        items.iter().filter(|item| item.0 == Field::Copied).map(|item| &item.1).collect();

    let mut added = Vec::new();
    if tags.is_empty() {
        let is_copy = |(field, item): &(Field, String)| copied.contains(&receipt(*field, item));
        let originals = items.iter().zip(&dropped).filter(|(item, dropped)| !**dropped && !is_copy(item));
        let originals = Keywords(originals.map(|(item, _)| item.clone()).collect());
        let known: HashSet<_> =
            people(&originals, elsewhere).into_iter().map(|(field, it)| receipt(field, &it)).collect();
        for (item, dropped) in items.iter().zip(&mut dropped) {
            *dropped |= item.0 == Field::Copied || is_copy(item) && known.contains(&receipt(item.0, &item.1));
        }
    } else {
        let identity =
            |field: Field, item: &str| (field as u8, Keyword::parse(field, item).map(|it| it.key()));
        let theirs = items.iter().zip(&dropped).filter(|(_, dropped)| !**dropped);
        let mut present: HashSet<_> = theirs.map(|((field, item), _)| identity(*field, item)).collect();
        for (field, item) in people(&packet.keywords, elsewhere) {
            let receipt = receipt(field, &item);
            if !copied.contains(&receipt) && present.insert(identity(field, &item)) {
                added.extend([(field, item), (Field::Copied, receipt)]);
            }
        }
        for (field, item) in in_every_field(tags) {
            if present.insert(identity(field, &item)) {
                match items.iter().position(|old| old.0 == field && old.1 == item) {
                    Some(old) => dropped[old] = false,
                    None => added.push((field, item)),
                }
            }
        }
    }
    if added.is_empty() && !dropped.contains(&true) {
        return Ok(Merged::Unchanged);
    }
    let edited = packet.edit(&dropped, added);
    let is_bare = Packet::parse(edited.as_bytes())?.is_empty();
    Ok(if is_bare && edited == BLANK { Merged::Emptied } else { Merged::Rewritten(edited) })
}

fn receipt(field: Field, item: &str) -> String {
    format!("{}:{}", field.name().2, words::key(item))
}

/// The items that would show each person's keyword to a program that reads only one field.
fn people(sidecar: &Keywords, elsewhere: &[Keywords]) -> Vec<(Field, String)> {
    let files = || [sidecar].into_iter().chain(elsewhere);
    let flat = files().flat_map(Keywords::words).map(|word| (Field::Subject, word));
    let paths: Vec<_> = files().flat_map(Keywords::by_people).collect();
    let reads_as_ours = |(field, item): &(Field, String)| {
        Keyword::parse(*field, item).is_some_and(|it| it.is_under(&[BRANCH]))
    };
    flat.chain(in_every_field(&paths)).filter(|item| !reads_as_ours(item)).collect()
}

fn in_every_field(keywords: &[Keyword]) -> impl Iterator<Item = (Field, String)> {
    Field::KEYWORDS.into_iter().flat_map(|field| keywords.iter().map(move |it| (field, it.item(field))))
}
