//! The sessions that agents have without fleetsh, as their own files tell of them. Nothing here runs an agent.

use super::{acp::dialect::rollouts::Rollouts, claude::records::Records};
use crate::{
    process::ExecContext,
    settings::profile::{Dialect, DriverKind, Profile},
};
use fleetsh_shared::model::{Status, Time};
use serde_json::Value;
use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

/// A conversation's first prompt comes within this much of its file.
const OPENING_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub struct Live {
    pub pid: u32,
    pub id: String,
    pub name: String,
    pub cwd: String,
    pub status: Status,
    pub detail: String,
    pub started: Time,
    pub updated: Time,
}

#[derive(Debug, Clone)]
pub struct Past {
    pub id: String,
    pub cwd: PathBuf,
    pub prompt: String,
    pub updated: Time,
}

/// Which conversations are wanted.
#[derive(Debug, Clone, Copy)]
pub enum Wanted<'a> {
    In(&'a Path),
    /// Those whose ids start like this, wherever they were held.
    Named(&'a str),
}

pub(super) fn opening_records(path: &Path) -> impl Iterator<Item = Value> + use<> {
    let lines =
        File::open(path).into_iter().flat_map(|file| BufReader::new(file.take(OPENING_BYTES)).split(b'\n'));
    lines.map_while(Result::ok).filter_map(|line| serde_json::from_slice(&line).ok())
}

pub(super) fn updated(path: &Path) -> Time {
    path.metadata().and_then(|it| it.modified()).map(Into::into).unwrap_or_default()
}

/// Their processes may have gone.
pub fn live(profile: &Profile, context: &ExecContext) -> Vec<Live> {
    if profile.driver == DriverKind::Claude {
        Records::of(&context.with(&profile.env)).live()
    } else {
        Vec::new()
    }
}

/// Only of the agents that can fork one.
pub fn past(profile: &Profile, context: &ExecContext, wanted: Wanted) -> Vec<Past> {
    let context = context.with(&profile.env);
    match (profile.driver, profile.dialect) {
        (DriverKind::Claude, _) => Records::of(&context).past(wanted),
        (DriverKind::Acp, Dialect::Codex) => Rollouts::past(&context, wanted),
        _ => Vec::new(),
    }
}
