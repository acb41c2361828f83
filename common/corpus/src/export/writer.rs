//! Takes rows in chunks, and hands their bytes to the destination.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Write};

use super::destination::Place;
use super::encode::Encoder;
use super::files::Files;
use super::sidecars::Sidecars;
use super::site::Site;
use super::{Destination, Error, Report, Result, Settings, Tagged, blocking};
use crate::labels::fetch::Fetcher;
use crate::source::Volumes;

const PART_ROWS: u64 = if cfg!(test) { 4 } else { 250_000 };

enum Sink {
    Stream(Box<dyn Write + Send + Sync>),
    /// A pipe whose reader has had enough.
    Closed,
    Files(Box<Files>),
    Sidecars(Box<Sidecars>),
}

impl Sink {
    /// `ends_part` is the number of rows in the part that these bytes end.
    fn write(&mut self, bytes: &[u8], ends_part: Option<u64>) -> io::Result<()> {
        match self {
            Self::Stream(stream) => match stream.write_all(bytes).and_then(|()| stream.flush()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => *self = Self::Closed,
                other => other?,
            },
            Self::Files(files) => {
                files.write(bytes)?;
                ends_part.map_or(Ok(()), |rows| files.end_part(rows))?;
            }
            Self::Closed | Self::Sidecars(_) => {}
        }
        Ok(())
    }
}

pub struct Writer {
    destination: Destination,
    changes: bool,
    /// Away while it works, and gone for good if that failed or was cancelled.
    sink: Option<Sink>,
    encoder: Encoder,
    rows: u64,
    rows_in_part: u64,
}

impl Writer {
    /// `volumes` holds the images, whose embedded keywords an XMP sidecar must not hide.
    pub async fn open(destination: &Destination, settings: &Settings, volumes: &Volumes) -> Result<Self> {
        let (site, fetcher) = (Site::new(destination, settings)?, Fetcher::new(volumes));
        let (destination, settings) = (destination.clone(), settings.clone());
        blocking(move || {
            let (changes, failed) = (settings.changes, Error::writing(destination.clone()));
            let sink = match (&destination.place, destination.locator()) {
                _ if destination.format.is_sidecars() => Sink::Sidecars(Box::new(
                    Sidecars::new(site, &destination, settings, fetcher).map_err(&failed)?,
                )),
                (_, Some(place)) => {
                    Sink::Files(Box::new(Files::new(site, &destination, place.clone(), settings)))
                }
                (Place::Stream(path), _) => Sink::Stream(Box::new(
                    OpenOptions::new().append(true).open(path.as_path()).map_err(&failed)?,
                )),
                _ => Sink::Stream(Box::new(io::stdout())),
            };
            let encoder = Encoder::new(destination.format, changes).map_err(&failed)?;
            Ok(Self { destination, changes, sink: Some(sink), encoder, rows: 0, rows_in_part: 0 })
        })
        .await
    }

    /// Whether the reader of a pipe has gone, so that further rows are dropped.
    pub fn is_closed(&self) -> bool {
        matches!(self.sink, Some(Sink::Closed))
    }

    /// Adds rows, which come in name order.
    pub async fn write(&mut self, mut rows: &[Tagged]) -> Result<()> {
        self.rows += rows.len() as u64;
        if self.destination.format.is_sidecars() {
            let rows = rows.to_vec();
            return self
                .with_sink(move |sink| if let Sink::Sidecars(it) = sink { it.plan(&rows) } else { Ok(()) })
                .await;
        }
        let limit = if matches!(self.destination.place, Place::Folder(_)) { PART_ROWS } else { u64::MAX };
        while !rows.is_empty() && !self.is_closed() {
            if self.rows_in_part == limit {
                self.end_part().await?;
            }
            let fitting;
            (fitting, rows) = rows.split_at((limit - self.rows_in_part).min(rows.len() as u64) as usize);
            self.rows_in_part += fitting.len() as u64;
            let bytes = self.encoder.rows(fitting).map_err(Error::writing(&self.destination))?;
            self.with_sink(move |sink| sink.write(&bytes, None)).await?;
        }
        Ok(())
    }

    async fn end_part(&mut self) -> Result<()> {
        let next = Encoder::new(self.destination.format, self.changes);
        let bytes = next.and_then(|next| std::mem::replace(&mut self.encoder, next).finish());
        let rows = std::mem::take(&mut self.rows_in_part);
        self.with_sink(move |sink| sink.write(&bytes?, Some(rows))).await
    }

    fn take_sink(&mut self) -> Result<Sink> {
        self.sink
            .take()
            .ok_or_else(|| Error::writing(&self.destination)(io::Error::other("an earlier write failed")))
    }

    async fn with_sink(
        &mut self,
        work: impl FnOnce(&mut Sink) -> io::Result<()> + Send + 'static,
    ) -> Result<()> {
        let (mut sink, failed) = (self.take_sink()?, Error::writing(self.destination.clone()));
        self.sink = Some(blocking(move || work(&mut sink).map(|()| sink).map_err(failed)).await?);
        Ok(())
    }

    /// Does all that can be done without changing the destination.
    pub async fn stage(mut self) -> Result<Staged> {
        self.end_part().await?;
        let mut sink = self.take_sink()?;
        let Self { destination, rows, .. } = self;
        blocking(move || {
            let mut digest = None;
            match &mut sink {
                Sink::Files(files) => digest = files.stage()?,
                Sink::Sidecars(sidecars) => {
                    sidecars.close_folders(|_| true).map_err(Error::writing(&destination))?
                }
                Sink::Stream(_) | Sink::Closed => {}
            }
            Ok(Staged { destination, sink, rows, digest })
        })
        .await
    }
}

/// An export that is ready to appear.
pub struct Staged {
    destination: Destination,
    sink: Sink,
    rows: u64,
    digest: Option<String>,
}

impl Staged {
    /// For an export to one file: what to record, before committing, for later [`Settings::digests`].
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    /// Renames the files into place, or writes the sidecars that have changed.
    pub async fn commit(self) -> Result<Report> {
        let Self { destination, sink, rows, .. } = self;
        blocking(move || {
            let report = match sink {
                Sink::Files(files) => files.commit().map(|()| Report::default()),
                Sink::Sidecars(sidecars) => sidecars.commit(),
                Sink::Stream(_) | Sink::Closed => Ok(Report::default()),
            };
            Ok(Report { rows, ..report.map_err(Error::writing(destination))? })
        })
        .await
    }
}
