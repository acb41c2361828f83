//! Keywords as photo managers keep them: in XMP, beside an image or inside it, and in IPTC.
//!
//! Machine tags are the paths under [`BRANCH`]. A flat keyword is a machine's only where such a path explains
//! it and no person's path does. Exports copy people's flat keywords into the hierarchical fields, so the rule
//! still tells the two apart after another program has rewritten the file.

mod embedded;
mod merge;
mod packet;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{HashMap, HashSet};

pub(crate) use embedded::{LARGEST, embedded};
pub(crate) use merge::{Merged, merge};
pub(crate) use packet::{Malformed, Packet};

use crate::words;

const BRANCH: &str = "tagmill";
/// Branches that programs fill by themselves: `darktable|format|cr2` says nothing of the picture.
const AUTOMATIC: [&str; 3] = [BRANCH, "darktable", "_digikam_internal_tags_"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Subject,
    HierarchicalSubject,
    TagsList,
    /// Which items of the other fields an export copied there from elsewhere.
    Copied,
}

impl Field {
    const KEYWORDS: [Self; 3] = [Self::Subject, Self::HierarchicalSubject, Self::TagsList];

    /// The namespace, its usual prefix, and the property's name.
    fn name(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Subject => ("http://purl.org/dc/elements/1.1/", "dc", "subject"),
            Self::HierarchicalSubject => ("http://ns.adobe.com/lightroom/1.0/", "lr", "hierarchicalSubject"),
            Self::TagsList => ("http://www.digikam.org/ns/1.0/", "digiKam", "TagsList"),
            Self::Copied => ("urn:tagmill:xmp:1/", "tagmill", "Copied"),
        }
    }
}

/// A keyword after its parents, broadest first. No level is empty or holds a `|`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Keyword(Vec<String>);

impl Keyword {
    fn new<'a>(levels: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let legal = |level: &str| words::tidy(&level.replace('|', "/").replace(['\u{fffe}', '\u{ffff}'], ""));
        let levels: Vec<_> = levels.into_iter().map(legal).filter(|level| !level.is_empty()).collect();
        (!levels.is_empty()).then_some(Self(levels))
    }

    pub fn machine(parents: &[String], word: &str) -> Option<Self> {
        Self::new([BRANCH].into_iter().chain(parents.iter().map(String::as_str)).chain([word]))
    }

    /// Adobe Bridge and others write whole paths into flat fields too, or with another field's separator.
    fn parse(field: Field, item: &str) -> Option<Self> {
        let mut root = item.split(['/', '|']).filter(|level| !level.trim().is_empty());
        let is_ours = root.next().is_some_and(|root| root.trim().eq_ignore_ascii_case(BRANCH));
        let usual = Self::new(item.split(if field == Field::TagsList { '/' } else { '|' }))?;
        if is_ours && !usual.is_under(&[BRANCH]) { Self::new(item.split(['/', '|'])) } else { Some(usual) }
    }

    /// In TagsList a `/` inside a level becomes `|`, as Immich writes it.
    fn item(&self, field: Field) -> String {
        match field {
            Field::HierarchicalSubject => self.0.join("|"),
            Field::TagsList => {
                self.0.iter().map(|level| level.replace('/', "|")).collect::<Vec<_>>().join("/")
            }
            _ => self.word().to_owned(),
        }
    }

    pub fn word(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// Equal for one keyword in any field, though digiKam does not escape a `/` inside a level.
    fn key(&self) -> String {
        words::key(&self.0.join("/"))
    }

    fn level_keys(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|level| words::key(level))
    }

    fn is_under(&self, branches: &[&str]) -> bool {
        self.0.len() > 1 && branches.iter().any(|branch| self.0[0].eq_ignore_ascii_case(branch))
    }
}

/// The keyword items of one file, as written there. IPTC keywords count as `Subject`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Keywords(pub Vec<(Field, String)>);

impl Keywords {
    /// Parses each item, and says whether it belongs to one of `branches`.
    fn sort_out(&self, branches: &[&str]) -> Vec<Option<(Keyword, bool)>> {
        let parse = |(field, item): &(Field, String)| match field {
            Field::Copied => None,
            _ => Keyword::parse(*field, item),
        };
        let parsed: Vec<_> = self.0.iter().map(parse).collect();
        let items =
            || self.0.iter().zip(&parsed).filter_map(|((field, _), path)| Some((*field, path.as_ref()?)));
        let mut flat = HashMap::<_, usize>::new();
        for (_, keyword) in items().filter(|item| item.0 == Field::Subject) {
            *flat.entry(keyword.key()).or_default() += 1;
        }

        // For each word, the paths that account for its being a flat keyword.
        let mut explained = HashMap::<_, HashSet<_>>::new();
        let (mut roots, mut persons) = (HashSet::new(), HashSet::new());
        for (field, keyword) in items() {
            if keyword.is_under(branches) {
                // Lightroom and darktable list every level of a path as a flat keyword, the root included.
                let root = words::key(&keyword.0[0]);
                let listed = if flat.contains_key(&root) { keyword.0.len() } else { 1 };
                for level in keyword.0.iter().rev().take(listed) {
                    explained.entry(words::key(level)).or_default().insert(keyword.key());
                }
                roots.insert(root);
            } else if field != Field::Subject {
                persons.extend(keyword.level_keys().chain([keyword.key()]));
            }
        }
        let judge = |((field, _), keyword): (&(Field, String), Option<Keyword>)| {
            let keyword = keyword?;
            let key = keyword.key();
            // A word that is listed once more than its paths explain was added by hand.
            let is_explained = explained.get(&key).is_some_and(|paths| flat.get(&key) <= Some(&paths.len()));
            let follows = *field == Field::Subject && is_explained && !persons.contains(&key);
            let automatic = keyword.is_under(branches) || follows || roots.contains(&key);
            Some((keyword, automatic))
        };
        self.0.iter().zip(parsed).map(judge).collect()
    }

    /// What people wrote, each keyword once. A flat keyword that is a level of a path is in that path.
    fn by_people(&self) -> Vec<Keyword> {
        let mut kept = self.kept();
        // The flat spelling of "AC/DC" is surer than TagsList's, and a path says more than its levels.
        kept.sort_by_key(|(field, _)| *field == Field::TagsList);
        let mut seen = HashSet::new();
        kept.retain(|(_, keyword)| seen.insert(keyword.key()));
        let paths = kept.iter().filter(|(_, keyword)| keyword.0.len() > 1);
        let levels: HashSet<_> = paths.flat_map(|(_, keyword)| keyword.level_keys()).collect();
        kept.retain(|(field, keyword)| *field != Field::Subject || !levels.contains(&keyword.key()));
        kept.into_iter().map(|(_, keyword)| keyword).collect()
    }

    fn kept(&self) -> Vec<(Field, Keyword)> {
        let sorted = self.0.iter().zip(self.sort_out(&AUTOMATIC));
        sorted.filter_map(|((field, _), it)| it.filter(|it| !it.1).map(|it| (*field, it.0))).collect()
    }

    /// The words to learn from: people's flat keywords, and the last level of each of their paths.
    pub fn words(&self) -> Vec<String> {
        let flat = self.kept().into_iter().filter(|(field, _)| *field == Field::Subject).map(|kept| kept.1);
        let mut seen = HashSet::new();
        let all = flat.chain(self.by_people()).map(|keyword| keyword.word().to_owned());
        all.filter(|word| seen.insert(words::key(word))).collect()
    }
}
