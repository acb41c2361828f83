//! A `.txt` or `.xmp` file for each image. Changes are planned first, and made on commit. All of it blocks.

use std::collections::HashMap;
use std::io::{self, ErrorKind};

use serde::{Deserialize, Serialize};

use super::destination::Place;
use super::plan::{Planner, Step};
use super::site::Site;
use super::spool::Spool;
use super::{Change, Destination, Format, Receipts, Report, Settings, Tagged};
use crate::labels::fetch::{Fetcher, in_parallel};
use crate::labels::paths::{self, fold, stem};
use crate::source::{Kind, SkipKind, kind};
use crate::{Name, Volume};

const BATCH: usize = 1024;
const LARGEST_RECEIPTS: u64 = 1 << 30;

/// What is known of a folder that sidecars go to.
pub(super) struct Folder {
    path: Name,
    /// Sorted.
    names: Vec<Name>,
    /// For each folded stem, the files that a sidecar of that stem could be about.
    media: HashMap<Vec<u8>, Vec<Name>>,
    pub receipts: Receipts,
    ledger: Ledger,
}

/// The receipts that a folder gains and loses.
#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    folder: Name,
    gained: Vec<u64>,
    lost: Vec<u64>,
}

impl Folder {
    pub fn has(&self, sidecar: &Name) -> bool {
        self.names.binary_search_by(|name| name.0[..].cmp(sidecar.split_last().1)).is_ok()
    }

    /// The other files with the stem of `image`.
    pub fn namesakes(&self, image: &Name) -> impl Iterator<Item = &Name> {
        let name = image.split_last().1;
        self.media.get(&fold(stem(name))).into_iter().flatten().filter(move |other| other.0 != name)
    }

    /// The sidecar `a.jpg.txt` could be about `a.jpg` or about `a.jpg.webp`.
    fn note(&mut self, name: Name) {
        for base in [stem(&name.0), &name.0] {
            let known = self.media.entry(fold(base)).or_default();
            if !known.contains(&name) {
                known.push(name.clone());
            }
        }
    }
}

pub(super) struct Sidecars {
    planner: Planner,
    /// Where sidecars are laid out like the images, if not beside them.
    mirror: Option<Name>,
    /// Rows come in name order, so only the folders above the last one can be met again.
    folders: Vec<Folder>,
    steps: Spool<Step>,
    /// The same list twice: receipts are gained before the files are written, and lost after.
    ledgers: [Spool<Ledger>; 2],
    pub report: Report,
}

impl Sidecars {
    pub fn new(
        site: Site,
        destination: &Destination,
        settings: Settings,
        fetcher: Fetcher,
    ) -> io::Result<Self> {
        let mirror = match &destination.place {
            Place::Folder(folder) => Some(folder.path.clone()),
            _ => None,
        };
        Ok(Self {
            planner: Planner { site, format: destination.format, settings, fetcher },
            mirror,
            folders: Vec::new(),
            steps: Spool::new()?,
            ledgers: [Spool::new()?, Spool::new()?],
            report: Report::default(),
        })
    }

    pub fn plan(&mut self, rows: &[Tagged]) -> io::Result<()> {
        // Each row with the path that its image has, or would have, among the sidecars.
        let mut placed = Vec::new();
        for row in rows {
            match &self.mirror {
                Some(_) if row.name.components().any(|part| part == b"..") => {
                    self.report.leave(&row.name, "its sidecar would be outside the folder");
                }
                Some(root) => {
                    placed.push((row, row.name.components().fold(root.clone(), |path, it| path.join(it))))
                }
                None if row.locator.member.is_some() => {
                    self.report.leave(&row.name, "it is inside a tar; name a folder for its sidecar with -o");
                }
                None => placed.push((row, row.locator.path.clone())),
            }
        }
        for run in placed.chunk_by(|a, b| a.1.split_last().0 == b.1.split_last().0) {
            let at = self.enter(paths::parent(&run[0].1), run[0].0)?;
            let folder = &mut self.folders[at];
            let present = run.iter().filter(|(row, _)| row.change != Some(Change::Deleted));
            present.for_each(|(_, image)| folder.note(Name(image.split_last().1.to_vec())));
            let plan = |(row, image): &(&Tagged, Name)| match self.planner.plan(row, image, folder) {
                Err(error) if concerns_one_file(&error) => {
                    Ok(vec![Step::Leave(image.clone(), error.to_string())])
                }
                other => other,
            };
            for step in in_parallel(run, plan)?.into_iter().flatten() {
                match &step {
                    Step::Keep => self.report.unchanged += 1,
                    Step::Leave(path, reason) => self.report.leave(path, reason),
                    Step::Replace { path, before, after } => {
                        if self.planner.format == Format::Txt {
                            folder.ledger.lost.extend(before);
                            folder
                                .ledger
                                .gained
                                .extend(after.as_ref().map(|it| Receipts::of(path, it.as_bytes())));
                        }
                        self.steps.push(&step)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn enter(&mut self, path: Name, first: &Tagged) -> io::Result<usize> {
        self.close_folders(|folder| !path.as_path().starts_with(folder.path.as_path()))?;
        if let Some(at) = self.folders.iter().position(|folder| folder.path == path) {
            return Ok(at);
        }
        let site = &self.planner.site;
        let mut names = site.list(&path)?;
        names.sort_unstable();
        if let Site::Disk = site {
            Site::sweep(&path, &names);
        }
        let mut beside_images = Vec::new();
        if self.mirror.is_some() && first.locator.volume == Volume::Local && first.locator.member.is_none() {
            beside_images = Site::Disk.list(&paths::parent(&first.locator.path))?;
        }
        let ledger = Ledger { folder: path.clone(), ..Ledger::default() };
        let mut folder =
            Folder { receipts: receipts(site, &path)?, path, names, media: HashMap::new(), ledger };
        let is_media = |name: &Name| {
            matches!(kind::by_name(name), Kind::Image | Kind::Skipped(SkipKind::Raw | SkipKind::Video))
        };
        beside_images.extend(folder.names.iter().filter(|name| is_media(name)).cloned());
        beside_images.into_iter().filter(is_media).for_each(|name| folder.note(name));
        self.folders.push(folder);
        Ok(self.folders.len() - 1)
    }

    pub fn close_folders(&mut self, is_done: impl Fn(&Folder) -> bool) -> io::Result<()> {
        for Folder { ledger, .. } in self.folders.extract_if(.., |folder| is_done(folder)) {
            if !ledger.gained.is_empty() || !ledger.lost.is_empty() {
                self.ledgers.iter_mut().try_for_each(|spool| spool.push(&ledger))?;
            }
        }
        Ok(())
    }

    pub fn commit(self) -> io::Result<Report> {
        let Self {
            planner: Planner { site, format, .. }, steps, ledgers: [gains, losses], mut report, ..
        } = self;
        for ledger in gains.drain()? {
            let Ledger { folder, gained, .. } = ledger?;
            amend(&site, &folder, |receipts| receipts.0.extend(gained))?;
        }
        let (mut steps, left_in_planning) = (steps.drain()?.peekable(), report.left_alone);
        while steps.peek().is_some() {
            let batch = steps.by_ref().take(BATCH).collect::<io::Result<Vec<_>>>()?;
            let failures = in_parallel(&batch, |step| match apply(&site, step, format == Format::Xmp) {
                Err(error) if !concerns_one_file(&error) => Err(error),
                outcome => Ok(outcome.err()),
            })?;
            for (step, failure) in batch.iter().zip(failures) {
                match (step, failure) {
                    (Step::Replace { path, .. }, Some(failure)) => report.leave(path, failure),
                    (Step::Replace { after: None, .. }, None) => report.removed += 1,
                    _ => report.written += 1,
                }
            }
        }
        // A file that could not be replaced is still a machine's.
        for ledger in losses.drain()?.filter(|_| report.left_alone == left_in_planning) {
            let Ledger { folder, lost, .. } = ledger?;
            amend(&site, &folder, |receipts| lost.iter().for_each(|receipt| _ = receipts.0.remove(receipt)))?;
        }
        Ok(report)
    }
}

/// A full disk or an outage stops the export. These do not.
fn concerns_one_file(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidFilename | ErrorKind::InvalidData)
}

fn receipts(site: &Site, folder: &Name) -> io::Result<Receipts> {
    Ok(Receipts::parse(&site.read(&folder.join(Receipts::FILE), LARGEST_RECEIPTS)?.unwrap_or_default()))
}

fn amend(site: &Site, folder: &Name, change: impl FnOnce(&mut Receipts)) -> io::Result<()> {
    let (mut receipts, path) = (receipts(site, folder)?, folder.join(Receipts::FILE));
    let before = receipts.0.len();
    change(&mut receipts);
    let amended = match receipts.0.len() {
        length if length == before => Ok(()),
        0 => site.delete(&path),
        _ => site.put(&path, receipts.to_text().as_bytes(), true),
    };
    // In a folder that cannot be written, each sidecar is reported.
    amended.or_else(|error| {
        if error.kind() == ErrorKind::PermissionDenied && before == 0 { Ok(()) } else { Err(error) }
    })
}

fn apply(site: &Site, step: &Step, holds_persons_work: bool) -> io::Result<()> {
    let Step::Replace { path, before, after } = step else { return Ok(()) };
    if site.read_sidecar(path)?.map(|now| Receipts::of(path, &now)) != *before {
        return Err(io::Error::new(ErrorKind::InvalidData, "it changed during the export"));
    }
    match after {
        Some(text) => site.put(path, text.as_bytes(), holds_persons_work && before.is_some()),
        None => site.delete(path),
    }
}
