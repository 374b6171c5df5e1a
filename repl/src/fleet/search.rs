//! Finding the sessions whose prompts or replies hold a text.

use crate::store::Store;
use anyhow::Result;
use fleetsh_shared::{
    format::{Record, Row, review::Found},
    model::{Event, Origin},
    text::{head, one_line, tail},
};
use regex::{RegexBuilder, bytes};
use std::{
    fs::File,
    io::Read,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
};

const CHUNK_BYTES: u64 = 128 << 10;

#[derive(Clone)]
struct Needle {
    /// As a journal writes it, which is looked for before anything is parsed.
    stored: bytes::Regex,
    text: regex::Regex,
    /// The start of a record that can hold it.
    kind: bytes::Regex,
}

impl Needle {
    fn new(text: &str) -> Result<Self> {
        let quoted = serde_json::to_string(text)?;
        Ok(Self {
            stored: bytes::RegexBuilder::new(&regex::escape(&quoted[1..quoted.len() - 1]))
                .case_insensitive(true)
                .build()?,
            text: RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build()?,
            kind: bytes::Regex::new(r#"^\{"v":[^{]{0,80}"type":"(prompt|text|output|goal_set|shell)""#)?,
        })
    }

    fn excerpt(&self, line: &[u8]) -> Option<String> {
        if !self.kind.is_match(line) {
            return None;
        }
        let line = str::from_utf8(line).ok()?;
        let text = match Record::parse(line).ok()??.event {
            // The others are fleetsh's own words.
            Event::Prompt { text, origin: Origin::User | Origin::Task(_) } => text,
            Event::Text { text }
            | Event::Output { text }
            | Event::GoalSet { condition: text, .. }
            | Event::Shell { command: text, .. } => text,
            _ => return None,
        };
        let (before, rest) = text.split_at(self.text.find(&text)?.start());
        Some(one_line(&(tail(before, 24) + &head(rest, 160))))
    }

    fn first_in(&self, journal: &Path, buffer: &mut Vec<u8>) -> Option<String> {
        let file = File::open(journal).ok()?;
        buffer.clear();
        loop {
            let kept = buffer.len();
            (&file).take(CHUNK_BYTES).read_to_end(buffer).ok().filter(|read| *read > 0)?;
            let Some(end) = memchr::memrchr(b'\n', &buffer[kept..]).map(|at| kept + at + 1) else { continue };
            let mut from = 0;
            while let Some(hit) = self.stored.find_at(&buffer[..end], from) {
                let start = memchr::memrchr(b'\n', &buffer[..hit.start()]).map_or(0, |at| at + 1);
                from = hit.start() + memchr::memchr(b'\n', &buffer[hit.start()..end])? + 1;
                if let Some(excerpt) = self.excerpt(&buffer[start..from]) {
                    return Some(excerpt);
                }
            }
            buffer.drain(..end);
        }
    }
}

/// In any letter case. The latest come first.
pub fn search(store: &Store, text: &str) -> Result<Vec<Found>> {
    let (needle, ids, next) = (Needle::new(text)?, store.session_ids(), AtomicUsize::new(0));
    let work = || {
        let (needle, mut buffer) = (needle.clone(), Vec::new());
        let taken = std::iter::from_fn(|| ids.get(next.fetch_add(1, Ordering::Relaxed)));
        let found = taken.filter_map(|id| {
            Some((needle.first_in(&store.session(id).journal(), &mut buffer)?, super::listed_row(store, id)?))
        });
        found.collect::<Vec<(String, Row)>>()
    };
    let mut found: Vec<(String, Row)> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..std::thread::available_parallelism().map_or(1, usize::from))
            .map(|_| scope.spawn(work))
            .collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap_or_default()).collect()
    });
    found.sort_by_key(|(_, row)| std::cmp::Reverse(row.last_activity));
    Ok(found.into_iter().map(|(excerpt, row)| Found { id: row.id, name: row.name, excerpt }).collect())
}
