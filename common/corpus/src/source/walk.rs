//! Walks a local folder in the bytewise order of its entries' names.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::listing::Lister;
use super::sorter::{Sorted, Sorter};
use super::{ReadError, Result, SkipKind, SourceError, kind, local};
use crate::{Entry, Locator, Name, Version, Volume};

#[derive(Serialize, Deserialize)]
enum Child {
    File(Version),
    Folder { linked: bool },
}

struct Folder {
    /// The path with every link resolved.
    real: PathBuf,
    children: Sorted<Child>,
}

pub(super) fn walk(lister: &mut Lister, root: &Name) -> Result<()> {
    let real = root.as_path().to_owned();
    // The real path and name of the root and of each followed link: memory grows with links, not folders.
    let mut entered = HashMap::from([(real.clone(), Name::default())]);
    let children = read_folder(lister, root, &Name::default())?;
    let mut stack = vec![Folder { real, children }];
    while let Some(folder) = stack.last_mut() {
        let Some((mut name, child)) = folder.children.pop()? else {
            stack.pop();
            continue;
        };
        name.0.pop_if(|last| *last == b'/');
        let path = root.join(&name.0);
        let linked = match child {
            Child::File(version) => {
                lister.emit_file(Entry { name, locator: Locator::file(Volume::Local, path), version })?;
                continue;
            }
            Child::Folder { linked } => linked,
        };
        let mut real = folder.real.join(Name(name.split_last().1.to_vec()).as_path());
        if linked {
            real = fs::canonicalize(&real).map_err(|error| SourceError::unreadable(&path, error))?;
            let leads_up = stack.iter().any(|above| above.real.starts_with(&real));
            if leads_up || has_own_name(lister, &entered, &real) {
                continue;
            }
            entered.insert(real.clone(), name.clone());
        } else if entered.contains_key(&real) {
            continue;
        }
        let children = read_folder(lister, &path, &name)?;
        stack.push(Folder { real, children });
    }
    Ok(())
}

/// Whether the walk reaches a link's target, earlier or later, without that link.
fn has_own_name(lister: &Lister, entered: &HashMap<PathBuf, Name>, target: &Path) -> bool {
    target.ancestors().any(|above| {
        let (Some(name), Ok(below)) = (entered.get(above), target.strip_prefix(above)) else { return false };
        let below = Name::from_path(below);
        !below.components().any(kind::is_hidden) && !lister.matcher.excludes(&name.join(&below.0))
    })
}

fn read_folder(lister: &mut Lister, path: &Name, name: &Name) -> Result<Sorted<Child>> {
    let failed = |error| SourceError::unreadable(path, error);
    let mut children = Sorter::new();
    for item in fs::read_dir(path.as_path()).map_err(failed)? {
        let item = item.map_err(failed)?;
        let file_name = item.file_name();
        let mut name = name.join(file_name.as_bytes());
        if kind::is_hidden(file_name.as_bytes()) || lister.matcher.excludes(&name) {
            continue;
        }
        let file_type = item.file_type().map_err(failed)?;
        let child = if file_type.is_dir() {
            Child::Folder { linked: false }
        } else if file_type.is_file() && !lister.wants(&name) {
            continue;
        } else {
            let linked = file_type.is_symlink();
            let metadata = if linked { fs::metadata(item.path()) } else { item.metadata() };
            match metadata.map_err(ReadError::from) {
                Ok(metadata) if metadata.is_dir() => Child::Folder { linked },
                Ok(metadata) if metadata.is_file() && linked && !lister.wants(&name) => continue,
                Ok(metadata) if metadata.is_file() => Child::File(local::version(&metadata)),
                // A FIFO, a device, a dangling link, or a file deleted this moment.
                Ok(_) | Err(ReadError::Missing) => {
                    lister.skipped.count(SkipKind::Other);
                    continue;
                }
                Err(error) => return Err(SourceError::unreadable(Name::from_path(item.path()), error)),
            }
        };
        // What is in a folder or a tar sorts as `a/...`, which is after `a.b`.
        if matches!(child, Child::Folder { .. }) || kind::is_shard(&name) {
            name.0.push(b'/');
        }
        children.push(name, child)?;
    }
    children.finish()
}
