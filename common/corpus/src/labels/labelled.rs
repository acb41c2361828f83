//! Images with their labels, in which each text is stored once, and the summary of what was understood.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;

use super::text::{printable, quote};
use super::{Result, bail};
use crate::{Entry, Label, Locator, Name, TextSource, words};

#[derive(Clone, Copy, Debug)]
pub(super) struct Said {
    pub text: u32,
    pub weight: f32,
    pub rejected: bool,
}

/// Gathers texts, and a description of the input, while it is read.
#[derive(Debug, Default)]
pub(super) struct Collector {
    /// By text source.
    ids: [HashMap<Box<str>, u32>; 3],
    count: u32,
    /// Whether a tag's weight is its score, as in predictions.
    pub scored: bool,
    pub read_as: String,
    pub notes: Vec<String>,
}

impl Collector {
    pub fn say(&mut self, text: &str, source: TextSource) -> Result<Said> {
        let ids = &mut self.ids[source as usize];
        let id = match ids.get(text) {
            Some(&id) => id,
            None if source == TextSource::Tag && text.chars().count() > words::LONGEST => {
                bail!("{} is too long for a tag; if it is a caption, add --labels-are captions", quote(text))
            }
            None => {
                ids.insert(text.into(), self.count);
                self.count += 1;
                self.count - 1
            }
        };
        Ok(Said { text: id, weight: 1.0, rejected: false })
    }

    /// The tidied texts, by id.
    pub fn texts(&mut self) -> Vec<(String, TextSource)> {
        let mut texts = vec![(String::new(), TextSource::Tag); self.count as usize];
        let sources = [TextSource::Tag, TextSource::Caption, TextSource::Click];
        for (ids, source) in std::mem::take(&mut self.ids).into_iter().zip(sources) {
            for (text, id) in ids {
                texts[id as usize] = (words::tidy(&text), source);
            }
        }
        texts
    }
}

/// A row whose image was not found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missing {
    pub name: Name,
    pub line: usize,
}

/// Images in name order, each once. `Display` says what was understood, in a few lines.
#[derive(Debug)]
pub struct Labelled<Image> {
    images: Vec<(Image, Vec<Said>)>,
    texts: Vec<(String, TextSource)>,
    read_as: String,
    notes: Vec<String>,
    /// What the names are relative to. Every image is on its volume.
    pub root: Locator,
    /// In the order of the file, one for each image.
    pub missing: Vec<Missing>,
    /// How many images have no label. A reference leaves them out: they are no negative examples.
    pub unlabelled: usize,
}

impl<Image> Labelled<Image> {
    pub fn len(&self) -> usize {
        self.images.len()
    }

    pub fn is_empty(&self) -> bool {
        self.images.is_empty()
    }

    /// Each image with its labels. Every spelling of a tag has become the commonest one.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Image, Vec<Label>)> {
        self.images.iter().enumerate().map(|(index, (image, _))| (image, self.labels(index)))
    }

    /// The labels of the image at this place in [`Self::iter`].
    pub fn labels(&self, index: usize) -> Vec<Label> {
        let label = |said: &Said| {
            let (text, source) = self.texts[said.text as usize].clone();
            Label { text, source, weight: said.weight, rejected: said.rejected }
        };
        self.images[index].1.iter().map(label).collect()
    }

    /// Sorts, unites the spellings of each tag, and says each thing once for each image.
    fn settle(&mut self, name: fn(&Image) -> &Name) -> Result<()> {
        self.images.sort_by(|a, b| name(&a.0).cmp(name(&b.0)));
        self.images.dedup_by(|later, first| {
            let same = name(&later.0) == name(&first.0);
            first.1.extend(if same { &later.1[..] } else { &[] });
            same
        });
        let uses = self.uses();
        let mut by_use: Vec<_> =
            (0..self.texts.len()).filter(|&id| self.texts[id].1 == TextSource::Tag).collect();
        // Lower case wins a tie.
        by_use.sort_unstable_by_key(|&id| Reverse((uses[id], &self.texts[id].0)));
        let (mut commonest, mut chosen) = (HashMap::new(), Vec::from_iter(0..self.texts.len() as u32));
        for id in by_use {
            chosen[id] = *commonest.entry(words::key(&self.texts[id].0)).or_insert(id as u32);
        }

        // For each text, the last image that had it, and where.
        let mut seen = vec![(usize::MAX, 0); self.texts.len()];
        for (image, (_, all)) in self.images.iter_mut().enumerate() {
            let mut kept = 0;
            for at in 0..all.len() {
                let said = Said { text: chosen[all[at].text as usize], ..all[at] };
                let ((text, source), seen) = (&self.texts[said.text as usize], &mut seen[said.text as usize]);
                if seen.0 == image {
                    all[seen.1].rejected &= said.rejected;
                    all[seen.1].weight += if *source == TextSource::Click { said.weight } else { 0.0 };
                } else if !text.is_empty() {
                    (*seen, all[kept]) = ((image, kept), said);
                    kept += 1;
                }
            }
            all.truncate(kept);
        }
        self.unlabelled += self.images.iter().filter(|(_, said)| said.is_empty()).count();
        if self.images.iter().all(|(_, said)| said.is_empty()) {
            bail!("no image has a label (read as {})", self.read_as);
        }
        Ok(())
    }

    fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.texts.len()];
        for said in self.images.iter().flat_map(|(_, said)| said).filter(|said| !said.rejected) {
            uses[said.text as usize] += 1;
        }
        uses
    }

    pub(super) fn new(images: Vec<(Image, Vec<Said>)>, mut collector: Collector, root: Locator) -> Self {
        let texts = collector.texts();
        let Collector { read_as, notes, .. } = collector;
        Self { images, texts, read_as, notes, root, missing: Vec::new(), unlabelled: 0 }
    }
}

impl Labelled<Entry> {
    pub(super) fn complete(mut self) -> Result<Self> {
        self.settle(|entry| &entry.name)?;
        self.images.retain(|(_, said)| !said.is_empty());
        Ok(self)
    }

    pub(super) fn into_names(self) -> Labelled<Name> {
        let Self { images, texts, read_as, notes, root, missing, unlabelled } = self;
        let images = images.into_iter().map(|(entry, said)| (entry.name, said)).collect();
        Labelled { images, texts, read_as, notes, root, missing, unlabelled }
    }
}

impl Labelled<Name> {
    pub(super) fn complete(mut self) -> Result<Self> {
        self.settle(|name| name)?;
        Ok(self)
    }
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl<Image> fmt::Display for Labelled<Image> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 5;
        let uses = self.uses();
        let from = |source| {
            let used =
                self.texts.iter().zip(&uses).filter(move |((_, from), uses)| *from == source && **uses > 0);
            used.map(|((text, _), &uses)| (Reverse(uses), text))
        };
        let mut tags: Vec<_> = from(TextSource::Tag).collect();
        tags.sort_unstable();
        let total = |source| from(source).map(|(uses, _)| uses.0).sum();
        let counts = [
            (self.images.iter().filter(|(_, said)| !said.is_empty()).count(), "labelled image"),
            (tags.len(), "word"),
            (total(TextSource::Caption), "caption"),
            (total(TextSource::Click), "click log row"),
            (
                self.images.iter().flat_map(|(_, said)| said).filter(|said| said.rejected).count(),
                "rejected tag",
            ),
            (self.unlabelled, "unlabelled image"),
        ];
        let counts: Vec<_> =
            counts.iter().filter(|it| it.0 > 0).map(|&(number, noun)| count(number, noun)).collect();
        write!(f, "Read as {}\n  {}", printable(&self.read_as), counts.join(", "))?;

        let rarest = tags.len().saturating_sub(SHOWN);
        for (title, words) in [("commonest", &tags[..tags.len().min(SHOWN)]), ("rarest", &tags[rarest..])] {
            let words: Vec<_> = words.iter().map(|(uses, word)| format!("{word} ({})", uses.0)).collect();
            if !words.is_empty() {
                write!(f, "\n  {title}: {}", printable(&words.join(", ")))?;
            }
        }
        if !self.missing.is_empty() {
            let first = self.missing.iter().take(SHOWN);
            let first: Vec<_> = first.map(|row| format!("{} (line {})", row.name, row.line)).collect();
            let more = if self.missing.len() > SHOWN { ", …" } else { "" };
            write!(
                f,
                "\n  {} missing: {}{more}",
                count(self.missing.len(), "image"),
                printable(&first.join(", "))
            )?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "\n  {}", printable(note)))
    }
}
