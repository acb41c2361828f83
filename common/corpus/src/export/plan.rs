//! What to do with the sidecars of one image.

use std::io::{self, ErrorKind};

use serde::{Deserialize, Serialize};

use super::encode::joined;
use super::sidecars::Folder;
use super::site::Site;
use super::{Change, Format, Receipts, Settings, Tagged};
use crate::Name;
use crate::labels::fetch::Fetcher;
use crate::labels::paths::stem;
use crate::source::{Kind, ReadError, kind};
use crate::xmp::{Keyword, Keywords, Merged, Packet, merge};

#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    Keep,
    Leave(Name, String),
    /// Write or delete the file, if it still has the receipt `before`.
    Replace {
        path: Name,
        before: Option<u64>,
        after: Option<String>,
    },
}

fn replace(path: Name, old: Option<&[u8]>, after: Option<String>) -> Step {
    Step::Replace { before: old.map(|old| Receipts::of(&path, old)), path, after }
}

pub(super) struct Planner {
    pub site: Site,
    pub format: Format,
    pub settings: Settings,
    pub fetcher: Fetcher,
}

/// A place for a sidecar, and what is there.
struct Slot {
    path: Name,
    content: Option<Vec<u8>>,
}

impl Planner {
    /// `image` is the path that the sidecars are named after.
    pub fn plan(&self, row: &Tagged, image: &Name, folder: &Folder) -> io::Result<Vec<Step>> {
        let slot = |base: &[u8]| {
            let extension = self.format.extension();
            let [lower, upper] = [extension.into(), extension.to_uppercase()]
                .map(|it| Name([base, b".", it.as_bytes()].concat()));
            let path = if folder.has(&upper) && !folder.has(&lower) { upper } else { lower };
            let content = if folder.has(&path) { self.site.read_sidecar(&path)? } else { None };
            io::Result::Ok(Slot { path, content })
        };
        let full = slot(&image.0)?;
        let short = (stem(&image.0) != image.0).then(|| slot(stem(&image.0))).transpose()?;
        let clears = self.settings.remove || row.change == Some(Change::Deleted);
        match self.format {
            Format::Txt => Ok(self.text(row, image, folder, full, short, clears)),
            _ => self.xmp(row, folder.namesakes(image).next().is_some(), full, short, clears),
        }
    }

    /// Images that share a stem get `a.jpg.txt` and `a.png.txt`, since `a.txt` would be taken for both.
    fn text(
        &self,
        row: &Tagged,
        image: &Name,
        folder: &Folder,
        full: Slot,
        short: Option<Slot>,
        clears: bool,
    ) -> Vec<Step> {
        let namesakes =
            || folder.namesakes(image).filter(|name| !matches!(kind::by_name(name), Kind::Skipped(_)));
        let (wanted, other) = match short {
            Some(short) if namesakes().next().is_none() => (short, Some(full)),
            // One of the namesakes clears away what was written while an image had the stem to itself.
            short => {
                let is_first = namesakes().all(|name| name.0[..] > *image.split_last().1);
                (full, short.filter(|_| is_first && !self.settings.changes))
            }
        };
        let is_ours =
            |slot: &Slot| slot.content.as_ref().is_some_and(|it| folder.receipts.cover(&slot.path, it));
        let remove = |slot: Slot| replace(slot.path, slot.content.as_deref(), None);
        let mut steps = Vec::from_iter(other.filter(is_ours).map(remove));
        let text = joined(&row.tags, ", ") + "\n";
        steps.extend(match wanted.content.as_deref() {
            _ if clears => is_ours(&wanted).then(|| remove(wanted)),
            Some(old) if old == text.as_bytes() => Some(Step::Keep),
            Some(old) if !is_ours(&wanted) && !old.is_empty() => {
                Some(Step::Leave(wanted.path, "tagmill did not write it, or it has been edited since".into()))
            }
            old => Some(replace(wanted.path, old, Some(text))),
        });
        steps
    }

    /// Updates the sidecars that the image has under either name. `a.xmp` beside `a.cr2` is the RAW file's.
    fn xmp(
        &self,
        row: &Tagged,
        is_shared: bool,
        full: Slot,
        short: Option<Slot>,
        clears: bool,
    ) -> io::Result<Vec<Step>> {
        let tags =
            row.tags.iter().filter(|_| !clears).filter_map(|tag| Keyword::machine(&tag.parents, &tag.word));
        let tags: Vec<_> = tags.collect();
        let slots: Vec<_> = [full].into_iter().chain(short).collect();
        let own = &slots[..if is_shared { 1 } else { slots.len() }];
        let is_new = |at: usize| match self.settings.xmp_stem {
            true => at + 1 == own.len(),
            false => at == 0 && own.iter().all(|slot| slot.content.is_none()),
        };
        let mut targets = own
            .iter()
            .enumerate()
            .filter(|(at, slot)| slot.content.is_some() || is_new(*at) && !tags.is_empty());
        let Some(first) = targets.next() else { return Ok(Vec::new()) };

        let embedded = match self.fetcher.find(&row.locator) {
            Ok(Some(image)) => self.fetcher.embedded_keywords(&image)?,
            Ok(None) if tags.is_empty() => Keywords::default(),
            Ok(None) => return Err(io::Error::new(ErrorKind::InvalidData, "the image is gone")),
            Err(ReadError::Denied) => return Err(ErrorKind::PermissionDenied.into()),
            Err(error) => return Err(io::Error::other(error)),
        };
        let step = |(at, Slot { path, content }): (usize, &Slot)| {
            let others = slots.iter().enumerate().filter(|(other, _)| *other != at);
            let others =
                others.filter_map(|(_, slot)| Some(Packet::parse(slot.content.as_ref()?).ok()?.keywords));
            let elsewhere: Vec<_> = [embedded.clone()].into_iter().chain(others).collect();
            match merge(content.as_deref().unwrap_or_default(), &elsewhere, &tags) {
                Ok(Merged::Unchanged) => Step::Keep,
                Ok(Merged::Rewritten(text)) => replace(path.clone(), content.as_deref(), Some(text)),
                Ok(Merged::Emptied) => replace(path.clone(), content.as_deref(), None),
                Err(malformed) => Step::Leave(path.clone(), malformed.to_string()),
            }
        };
        Ok([first].into_iter().chain(targets).map(step).collect())
    }
}
