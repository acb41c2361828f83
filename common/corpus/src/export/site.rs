//! The disk or bucket that an export goes to, where each file appears whole or not at all. All of it blocks.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use object_store::path::Path as Key;
use object_store::{Attribute, Attributes, GetOptions, MultipartUpload, ObjectStore, ObjectStoreExt};
use tempfile::NamedTempFile;
use tokio::runtime::Handle;

use super::{Destination, Error, Result, Settings};
use crate::source::ReadError;
use crate::{Name, xmp};

const TEMPORARY: &str = ".tagmill-partial-";
/// S3 allows 10,000 parts, of at least 5 MiB.
const UPLOAD_PART: usize = 16 << 20;

#[derive(Clone)]
pub(super) enum Site {
    Disk,
    Bucket(Arc<dyn ObjectStore>, Handle),
}

/// Marks an object as an export's. Uploading an edited copy drops it.
fn mark() -> Attribute {
    Attribute::Metadata("generator".into())
}

fn key(path: &Name) -> io::Result<Key> {
    let key = str::from_utf8(&path.0).ok().and_then(|key| Key::parse(key).ok());
    key.ok_or_else(|| io::Error::new(ErrorKind::InvalidFilename, "S3 cannot hold that name"))
}

/// `ReadError` leaves out the answers that echo a request's credentials.
fn wait<T>(runtime: &Handle, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    runtime.block_on(request).map_err(|error| match ReadError::from(error) {
        ReadError::Missing => ErrorKind::NotFound.into(),
        other => io::Error::other(other),
    })
}

pub(super) fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl Site {
    pub fn new(destination: &Destination, settings: &Settings) -> Result<Self> {
        match (destination.bucket(), &settings.bucket) {
            (None, _) => Ok(Self::Disk),
            (Some(_), Some(client)) => Ok(Self::Bucket(client.clone(), Handle::current())),
            (Some(bucket), None) => Err(Error::Usage(format!("there is no client for s3://{bucket}"))),
        }
    }

    /// The names in a folder, which need not exist.
    pub fn list(&self, folder: &Name) -> io::Result<Vec<Name>> {
        match self {
            Self::Disk => {
                let items = if_found(fs::read_dir(folder.as_path()))?.into_iter().flatten();
                items.map(|item| Ok(Name::from_path(item?.file_name()))).collect()
            }
            Self::Bucket(store, runtime) => {
                let objects = wait(runtime, store.list_with_delimiter(Some(&key(folder)?)))?.objects;
                Ok(objects.iter().filter_map(|it| Some(Name(it.location.filename()?.into()))).collect())
            }
        }
    }

    /// A sidecar, a manifest or receipts.
    pub fn read(&self, path: &Name, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let too_large = || {
            io::Error::new(ErrorKind::InvalidData, format!("it is not a file of up to {} MiB", limit >> 20))
        };
        if_found(match self {
            Self::Disk => fs::metadata(path.as_path()).and_then(|file| {
                if file.is_file() && file.len() <= limit {
                    fs::read(path.as_path())
                } else {
                    Err(too_large())
                }
            }),
            Self::Bucket(store, runtime) => wait(runtime, store.get(&key(path)?)).and_then(|object| {
                if object.meta.size <= limit {
                    Ok(wait(runtime, object.bytes())?.into())
                } else {
                    Err(too_large())
                }
            }),
        })
    }

    pub fn read_sidecar(&self, path: &Name) -> io::Result<Option<Vec<u8>>> {
        self.read(path, xmp::LARGEST as u64)
    }

    /// Whether what is at `path`, if anything, may be replaced. See [`Settings::digests`].
    pub fn is_replaceable(&self, path: &Name, digests: &[String]) -> io::Result<bool> {
        let verdict = match self {
            Self::Disk => File::open(path.as_path()).and_then(|file| {
                let size = file.metadata()?.len();
                if size > 0 && !digests.is_empty() {
                    return Ok(
                        digests.contains(&blake3::Hasher::new().update_reader(&file)?.finalize().to_string())
                    );
                }
                let read = |range: std::ops::Range<u64>| {
                    let (mut file, mut bytes) = (&file, Vec::new());
                    io::Seek::seek(&mut file, io::SeekFrom::Start(range.start))?;
                    file.take(range.end - range.start).read_to_end(&mut bytes).map(|_| bytes)
                };
                Ok(size == 0 || super::is_export(size, read)?)
            }),
            Self::Bucket(store, runtime) => {
                let object = wait(runtime, store.get_opts(&key(path)?, GetOptions::new().with_head(true)));
                object.map(|object| object.meta.size == 0 || object.attributes.get(&mark()).is_some())
            }
        };
        Ok(if_found(verdict)?.unwrap_or(true))
    }

    /// Starts a file that is not seen until it is published.
    pub fn begin(&self, path: &Name) -> io::Result<Pending> {
        match self {
            Self::Disk => {
                let target = path.as_path().canonicalize().unwrap_or_else(|_| path.as_path().to_owned());
                // Folders are made only on publishing, so the file waits in the nearest one that exists.
                let folder =
                    target.ancestors().skip(1).find(|folder| folder.exists()).ok_or(ErrorKind::NotFound)?;
                let mut builder = tempfile::Builder::new();
                let file =
                    builder.prefix(TEMPORARY).permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
                let file = file.map_err(|error| io::Error::from(error.kind()))?;
                // The lock tells a sweep that the file is in use. Where there are no locks, nothing is swept.
                file.as_file().try_lock().ok();
                if let Ok(old) = target.metadata() {
                    if old.permissions().readonly() {
                        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
                    }
                    // Shares and FAT disks refuse these, and only root may give a file away.
                    std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid())).ok();
                    file.as_file().set_permissions(old.permissions()).ok();
                }
                Ok(Pending::File(file, target))
            }
            Self::Bucket(store, runtime) => {
                let marked = Attributes::from_iter([(mark(), "tagmill")]);
                let parts = wait(runtime, store.put_multipart_opts(&key(path)?, marked.into()))?;
                Ok(Pending::Object(Upload {
                    parts: Some(parts),
                    buffer: Vec::new(),
                    runtime: runtime.clone(),
                }))
            }
        }
    }

    /// Writes a small file. `durable` is for one that replaces what cannot be made again.
    pub fn put(&self, path: &Name, bytes: &[u8], durable: bool) -> io::Result<()> {
        if let Self::Bucket(store, runtime) = self {
            return wait(runtime, store.put(&key(path)?, bytes.to_vec().into())).map(drop);
        }
        let mut pending = self.begin(path)?;
        pending.write(bytes)?;
        if durable {
            pending.flush()?;
        }
        pending.publish()
    }

    pub fn delete(&self, path: &Name) -> io::Result<()> {
        let deleted = match self {
            Self::Disk => fs::remove_file(path.as_path()),
            Self::Bucket(store, runtime) => wait(runtime, store.delete(&key(path)?)),
        };
        if_found(deleted).map(drop)
    }

    /// Deletes what killed exports left among these names in `folder`.
    pub fn sweep(folder: &Name, names: &[Name]) {
        for name in names.iter().filter(|name| name.0.starts_with(TEMPORARY.as_bytes())) {
            let path = folder.join(&name.0);
            let Ok((file, metadata)) =
                File::open(path.as_path()).and_then(|it| Ok((it.try_clone()?, it.metadata()?)))
            else {
                continue;
            };
            // A file is locked just after it is made, and before anything is written to it.
            let age =
                metadata.modified().ok().and_then(|modified| modified.elapsed().ok()).unwrap_or_default();
            if (metadata.len() > 0 || age.as_secs() > 60) && file.try_lock().is_ok() {
                fs::remove_file(path.as_path()).ok();
            }
        }
    }
}

pub(super) enum Pending {
    File(NamedTempFile, PathBuf),
    Object(Upload),
}

pub(super) struct Upload {
    parts: Option<Box<dyn MultipartUpload>>,
    buffer: Vec<u8>,
    runtime: Handle,
}

impl Upload {
    /// Some servers want every part but the last to be one size.
    fn send(&mut self, at_least: usize) -> io::Result<()> {
        while let Some(parts) = self.parts.as_mut().filter(|_| self.buffer.len() >= at_least) {
            let rest = self.buffer.split_off(self.buffer.len().min(UPLOAD_PART));
            wait(&self.runtime, parts.put_part(std::mem::replace(&mut self.buffer, rest).into()))?;
        }
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut parts) = self.parts.take() {
            self.runtime.spawn(async move { parts.abort().await });
        }
    }
}

impl Pending {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::File(file, _) => file.as_file().write_all(bytes),
            Self::Object(upload) => {
                upload.buffer.extend_from_slice(bytes);
                upload.send(UPLOAD_PART)
            }
        }
    }

    /// Ends the writing. A full disk may show only now.
    pub fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::File(file, _) => file.as_file().sync_all(),
            Self::Object(upload) => upload.send(1),
        }
    }

    pub fn publish(self) -> io::Result<()> {
        match self {
            Self::File(file, target) => {
                if file.path().parent() != target.parent() {
                    target.parent().map_or(Ok(()), fs::create_dir_all)?;
                }
                file.persist(target).map(drop).map_err(|failed| failed.error)
            }
            Self::Object(mut upload) => {
                let parts = upload.parts.as_mut().ok_or(ErrorKind::NotFound)?;
                wait(&upload.runtime, parts.complete()).map(|_| upload.parts = None)
            }
        }
    }

    /// Like dropping it, but an upload has ended when this returns.
    pub fn discard(self) {
        if let Self::Object(mut upload) = self
            && let Some(mut parts) = upload.parts.take()
        {
            // The right to write does not always come with the right to abort.
            wait(&upload.runtime, parts.abort()).ok();
        }
    }
}
