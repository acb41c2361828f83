//! Rows as Parquet: `file_name`, and `tags` and `scores` as lists.

use std::io;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use super::encode::rounded;
use super::{Change, Tagged};

pub(super) const CREATOR: &str = "tagmill export";
/// Fixed, so that the bytes do not depend on how the rows were handed over.
const GROUP_ROWS: usize = 1 << 16;

/// Strings end to end, which spares an allocation for each.
#[derive(Default)]
struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    fn push(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
        self.ends.push(self.bytes.len());
    }

    fn into_values(self) -> Vec<ByteArray> {
        let bytes = bytes::Bytes::from(self.bytes);
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| bytes.slice(start..end).into()).collect()
    }
}

#[derive(Default)]
struct Group {
    names: Strings,
    words: Strings,
    scores: Vec<f64>,
    changes: Strings,
    /// Of both lists: whether there is an item, and whether it continues its row.
    defined: Vec<i16>,
    repeated: Vec<i16>,
}

pub(super) struct ParquetEncoder {
    file: SerializedFileWriter<Vec<u8>>,
    group: Group,
}

impl ParquetEncoder {
    pub fn new(changes: bool) -> io::Result<Self> {
        let schema = format!(
            "message tags {{
                required binary file_name (STRING);
                required group tags (LIST) {{ repeated group list {{ optional binary element (STRING); }} }}
                required group scores (LIST) {{ repeated group list {{ optional double element; }} }}
                {}
            }}",
            if changes { "required binary change (STRING);" } else { "" }
        );
        let properties = WriterProperties::builder()
            .set_created_by(CREATOR.into())
            .set_compression(Compression::SNAPPY)
            .set_column_dictionary_enabled("file_name".into(), false);
        let schema = Arc::new(parse_message_type(&schema)?);
        let file = SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties.build()))?;
        Ok(Self { file, group: Group::default() })
    }

    pub fn rows(&mut self, rows: &[Tagged]) -> io::Result<Vec<u8>> {
        for row in rows {
            let group = &mut self.group;
            group.names.push(&row.name.to_text());
            group.changes.push(row.change.map_or("", Change::name));
            for tag in &row.tags {
                group.words.push(&tag.word);
                group.scores.push(rounded(tag.score) as f64 / 1e4);
            }
            let slots = 0..row.tags.len().max(1);
            group.defined.extend(slots.clone().map(|_| if row.tags.is_empty() { 0 } else { 2 }));
            group.repeated.extend(slots.map(|at| i16::from(at > 0)));
            if group.names.ends.len() == GROUP_ROWS {
                self.write_group()?;
            }
        }
        // The writer counts its own offsets, so what it has written can be taken from under it.
        Ok(std::mem::take(self.file.inner_mut()))
    }

    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        if !self.group.names.ends.is_empty() {
            self.write_group()?;
        }
        Ok(self.file.into_inner()?)
    }

    fn write_group(&mut self) -> Result<()> {
        let Group { names, words, scores, changes, defined, repeated } = std::mem::take(&mut self.group);
        let levels = Some((&defined[..], &repeated[..]));
        let mut group = self.file.next_row_group()?;
        write_column::<ByteArrayType>(&mut group, &names.into_values(), None)?;
        write_column::<ByteArrayType>(&mut group, &words.into_values(), levels)?;
        write_column::<DoubleType>(&mut group, &scores, levels)?;
        write_column::<ByteArrayType>(&mut group, &changes.into_values(), None)?;
        group.close().map(drop)
    }
}

/// Writes the next column, if the schema has another.
fn write_column<T: DataType>(
    group: &mut SerializedRowGroupWriter<Vec<u8>>,
    values: &[T::T],
    levels: Option<(&[i16], &[i16])>,
) -> Result<()> {
    let Some(mut column) = group.next_column()? else { return Ok(()) };
    let (defined, repeated) = levels.unzip();
    column.typed::<T>().write_batch(values, defined, repeated)?;
    column.close()
}
