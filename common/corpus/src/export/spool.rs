//! A queue on disk, so that memory does not grow with the number of sidecars.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) struct Spool<T> {
    file: BufWriter<File>,
    length: usize,
    items: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), length: 0, items: PhantomData })
    }

    pub fn push(&mut self, item: &T) -> io::Result<()> {
        bincode::serde::encode_into_std_write(item, &mut self.file, bincode::config::standard())
            .map_err(io::Error::other)?;
        self.length += 1;
        Ok(())
    }

    pub fn drain(self) -> io::Result<impl Iterator<Item = io::Result<T>>> {
        let mut file = self.file.into_inner()?;
        file.rewind()?;
        let mut file = BufReader::new(file);
        let next = move |_| bincode::serde::decode_from_std_read(&mut file, bincode::config::standard());
        Ok((0..self.length).map(next).map(|item| item.map_err(io::Error::other)))
    }
}
