//! Reading a file of lines from its end, or from the middle.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
};

const CHUNK_BYTES: usize = 64 << 10;
/// Enough of a line's start to hold its number.
const PREFIX_BYTES: u64 = 64;

/// Lines from the last to the first, without their newlines. A failed read is an error, and never
/// taken for the start of the file.
pub struct Backward<'a, F> {
    file: &'a F,
    /// How much of the file has not been read yet.
    unread: u64,
    buffer: Vec<u8>,
}

impl<'a, F: FileExt> Backward<'a, F> {
    pub fn new(file: &'a F, length: u64) -> Self {
        Self { file, unread: length, buffer: Vec::new() }
    }

    /// The chunks grow with the line, so that a long one is copied only a few times.
    fn read_more(&mut self) -> io::Result<()> {
        let size = self.unread.min(CHUNK_BYTES.max(self.buffer.len()) as u64);
        let mut chunk = vec![0; size as usize];
        self.file.read_exact_at(&mut chunk, self.unread - size)?;
        self.unread -= size;
        chunk.append(&mut self.buffer);
        self.buffer = chunk;
        Ok(())
    }
}

impl<F: FileExt> Iterator for Backward<'_, F> {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let content = self.buffer.strip_suffix(b"\n").unwrap_or(&self.buffer);
            let start = memchr::memrchr(b'\n', content).map(|at| at + 1);
            if start.is_some() || (self.unread == 0 && !self.buffer.is_empty()) {
                let line = content[start.unwrap_or(0)..].to_vec();
                self.buffer.truncate(start.unwrap_or(0));
                return Some(Ok(line));
            }
            if self.unread == 0 {
                return None;
            }
            if let Err(error) = self.read_more() {
                return Some(Err(error));
            }
        }
    }
}

/// Finds a whole line by bisection. `number_of` reads a line's number from its start; numbers rise
/// through the file, and lines without one are passed over.
pub fn find(
    file: &File,
    length: u64,
    wanted: u64,
    number_of: fn(&[u8]) -> Option<u64>,
) -> io::Result<Option<Vec<u8>>> {
    let mut reader = BufReader::new(file);
    // The wanted line starts in this range, and `low` is always the start of a line.
    let (mut low, mut high) = (0, length);
    'halving: while low < high {
        let middle = low.midpoint(high);
        let mut start = reader.seek(SeekFrom::Start(if middle == low { low } else { middle - 1 }))?;
        if middle != low {
            start += reader.skip_until(b'\n')? as u64;
        }
        while start < high {
            let mut line = Vec::new();
            reader.by_ref().take(PREFIX_BYTES).read_until(b'\n', &mut line)?;
            let number = number_of(&line);
            if number.is_some_and(|number| number > wanted) {
                break;
            }
            if !line.ends_with(b"\n") {
                reader.read_until(b'\n', &mut line)?;
            }
            start += line.len() as u64;
            match number {
                _ if !line.ends_with(b"\n") => break,
                Some(number) if number == wanted => return Ok(Some(line)),
                Some(_) => {
                    low = start;
                    continue 'halving;
                }
                None => {}
            }
        }
        high = middle;
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::io::Write;

    fn leading_number(line: &[u8]) -> Option<u64> {
        str::from_utf8(line).ok()?.split_once(' ')?.0.parse().ok()
    }

    proptest! {
        #![proptest_config(crate::seeded(60))]
        #[test]
        fn every_line_is_read_backwards_and_found_by_its_number(
            shapes in prop::collection::vec((any::<bool>(), prop_oneof![9 => 0usize..90, 1 => 60_000usize..200_000]), 0..30),
            torn in "(7 x)?",
        ) {
            let line = |(number, (is_numbered, size)): (usize, &(bool, usize))| {
                if *is_numbered { format!("{number} {}", "x".repeat(*size)) } else { "x".repeat(*size) }
            };
            let lines: Vec<String> = shapes.iter().enumerate().map(line).collect();
            let text = lines.iter().map(|line| format!("{line}\n")).collect::<String>() + if lines.len() == 8 { &torn } else { "" };
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(text.as_bytes()).unwrap();
            let length = text.len() as u64;

            let read: Vec<Vec<u8>> = Backward::new(&file, length).map(Result::unwrap).collect();
            prop_assert!(read.iter().map(Vec::as_slice).eq(text.lines().rev().map(str::as_bytes)));
            for (number, line) in lines.iter().enumerate() {
                let expected = shapes[number].0.then(|| format!("{line}\n").into_bytes());
                prop_assert!(find(&file, length, number as u64, leading_number).unwrap() == expected);
            }
        }
    }

    #[test]
    fn a_failed_read_is_an_error_and_not_the_start_of_the_file() {
        struct BadSector;
        impl FileExt for BadSector {
            fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
                buffer.fill(b'\n');
                if offset == 0 { Err(io::Error::other("bad sector")) } else { Ok(buffer.len()) }
            }
            fn write_at(&self, _: &[u8], _: u64) -> io::Result<usize> {
                Err(io::ErrorKind::Unsupported.into())
            }
        }
        let error = Backward::new(&BadSector, 2 * CHUNK_BYTES as u64).find_map(Result::err);
        assert_eq!(error.unwrap().to_string(), "bad sector");
    }
}
