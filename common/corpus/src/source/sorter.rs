//! Sorts any number of named records in bounded memory, spilling sorted runs to temporary files.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};

use bincode::config::standard;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, SourceError};
use crate::Name;

const RUN_RECORDS: usize = 1 << 17;
/// Runs of one size are merged when there are this many, which keeps few files open.
const FAN_IN: usize = 32;

fn spill_failed(cause: impl ToString) -> SourceError {
    SourceError::unreadable(format!("through the temporary folder {}", std::env::temp_dir().display()), cause)
}

struct Run {
    file: BufReader<File>,
    left: u64,
    merges: u32,
}

/// Of records with one name, the last pushed is kept.
pub(super) struct Sorter<T> {
    records: Vec<(Name, T)>,
    runs: Vec<Run>,
    run_records: usize,
}

impl<T: Serialize + DeserializeOwned> Sorter<T> {
    pub fn new() -> Self {
        Self { records: Vec::new(), runs: Vec::new(), run_records: RUN_RECORDS }
    }

    pub fn push(&mut self, name: Name, value: T) -> Result<()> {
        self.records.push((name, value));
        if self.records.len() < self.run_records {
            return Ok(());
        }
        let (mut runs, mut merges) = (Vec::new(), 0);
        loop {
            let run = Sorted::new(runs, std::mem::take(&mut self.records))?.spill(merges)?;
            self.runs.push(run);
            match self.runs.len().checked_sub(FAN_IN) {
                Some(first) if self.runs[first].merges == merges => runs = self.runs.split_off(first),
                _ => return Ok(()),
            }
            merges += 1;
        }
    }

    pub fn finish(self) -> Result<Sorted<T>> {
        Sorted::new(self.runs, self.records)
    }
}

/// Merges runs, oldest first, and then the records still in memory.
pub(super) struct Sorted<T> {
    runs: Vec<Run>,
    memory: std::vec::IntoIter<(Name, T)>,
    /// The next name of each input; of equal names, the newest input's is on top.
    names: BinaryHeap<(Reverse<Name>, usize)>,
    values: Vec<Option<T>>,
}

impl<T: Serialize + DeserializeOwned> Sorted<T> {
    fn new(runs: Vec<Run>, mut records: Vec<(Name, T)>) -> Result<Self> {
        records.reverse();
        records.sort_by(|a, b| a.0.cmp(&b.0));
        records.dedup_by(|a, b| a.0 == b.0);
        let values = std::iter::repeat_with(|| None).take(runs.len() + 1).collect();
        let mut sorted = Self { runs, memory: records.into_iter(), names: BinaryHeap::new(), values };
        (0..sorted.values.len()).try_for_each(|input| sorted.advance(input))?;
        Ok(sorted)
    }

    fn advance(&mut self, input: usize) -> Result<()> {
        let record = match self.runs.get_mut(input) {
            None => self.memory.next(),
            Some(Run { left: 0, .. }) => None,
            Some(run) => {
                run.left -= 1;
                Some(bincode::serde::decode_from_std_read(&mut run.file, standard()).map_err(spill_failed)?)
            }
        };
        if let Some((name, value)) = record {
            self.names.push((Reverse(name), input));
            self.values[input] = Some(value);
        }
        Ok(())
    }

    pub fn pop(&mut self) -> Result<Option<(Name, T)>> {
        let Some((Reverse(name), input)) = self.names.pop() else { return Ok(None) };
        let value = self.values[input].take();
        self.advance(input)?;
        while let Some(&(_, older)) = self.names.peek().filter(|(next, _)| next.0 == name) {
            self.names.pop();
            self.advance(older)?;
        }
        Ok(value.map(|value| (name, value)))
    }

    fn spill(mut self, merges: u32) -> Result<Run> {
        let (mut writer, mut left) = (BufWriter::new(tempfile::tempfile().map_err(spill_failed)?), 0);
        while let Some(record) = self.pop()? {
            bincode::serde::encode_into_std_write(record, &mut writer, standard()).map_err(spill_failed)?;
            left += 1;
        }
        let mut file = writer.into_inner().map_err(spill_failed)?;
        file.rewind().map_err(spill_failed)?;
        Ok(Run { file: BufReader::new(file), left, merges })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn spilled_and_merged_runs_sort_like_a_map() {
        for run_records in [1, 3, 64, RUN_RECORDS] {
            let mut sorter = Sorter { run_records, ..Sorter::new() };
            let mut expected = BTreeMap::new();
            for value in 0..1100_u32 {
                let name = Name((value.wrapping_mul(2_654_435_761) % 700).to_string().into());
                expected.insert(name.clone(), value);
                sorter.push(name, value).unwrap();
            }
            assert!(sorter.runs.len() < 2 * FAN_IN);
            let mut sorted = sorter.finish().unwrap();
            let records: Vec<_> = std::iter::from_fn(|| sorted.pop().unwrap()).collect();
            assert_eq!(records, Vec::from_iter(expected));
        }
    }
}
