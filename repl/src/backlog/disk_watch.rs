//! Deciding when the tasks that a full disk has stopped can go on.

use super::{observer::Look, retry};
use crate::{
    store::{BacklogDir, Store},
    workspace::is_nearly_full,
};
use std::{
    collections::BTreeSet,
    path::Path,
    time::{Duration, Instant, SystemTime},
};

/// A change of the room touches no file, so it has to be looked for.
pub const LOOK_FOR_ROOM_EVERY: Duration = Duration::from_millis(500);
/// A host that had no room to record its failure does so within this time of there being some.
const LATE_FAILURES: Duration = Duration::from_secs(15);
/// The work itself may be what fills the disk.
const MAX_RECOVERIES: u32 = 5;

/// The state folder or the backlog's own, if its disk is nearly full.
pub fn full_folder<'a>(store: &'a Store, cwd: &'a Path) -> Option<&'a Path> {
    [&store.state, cwd].into_iter().find(|folder| is_nearly_full(folder))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Disk {
    NearlyFull,
    HasRoom,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Usual,
    Full,
    RoomSince(Instant),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Advice {
    Nothing,
    /// Tasks are waiting for room.
    Wait,
    /// These tasks, by position, stopped while there was none.
    Retry(Vec<usize>),
}

pub struct DiskWatch {
    state: State,
    was_usual_at: SystemTime,
    stopped_before: BTreeSet<usize>,
    /// Since there has been room again.
    retried: BTreeSet<usize>,
    recoveries: u32,
}

impl DiskWatch {
    pub fn new() -> Self {
        Self {
            state: State::Usual,
            was_usual_at: SystemTime::now(),
            stopped_before: BTreeSet::new(),
            retried: BTreeSet::new(),
            recoveries: 0,
        }
    }

    /// What the user has stopped since the disk filled stays stopped.
    pub fn look(&mut self, folder: &BacklogDir, Look { backlog, progress, .. }: &Look) -> Advice {
        let (since, now) = (self.was_usual_at, SystemTime::now());
        let mut stopped: BTreeSet<usize> = retry::stopped_tasks(progress).collect();
        if self.is_recovering() {
            let is_held = progress.hold().is_some() || folder.was_stopped_since(None, since);
            stopped
                .retain(|at| !is_held && !folder.was_stopped_since(Some(&backlog.tasks[*at].session), since));
        }
        let disk = full_folder(&folder.store, &backlog.cwd).map_or(Disk::HasRoom, |_| Disk::NearlyFull);
        let advice = self.advise(stopped, disk, Instant::now());
        if !self.is_recovering() {
            self.was_usual_at = now;
        }
        advice
    }

    fn advise(&mut self, stopped: BTreeSet<usize>, disk: Disk, now: Instant) -> Advice {
        let state = match (self.state, disk) {
            (_, Disk::NearlyFull) => State::Full,
            (State::Full, _) => State::RoomSince(now),
            (State::RoomSince(since), _) if now < since + LATE_FAILURES => self.state,
            _ => State::Usual,
        };
        if std::mem::replace(&mut self.state, state) != state && !self.retried.is_empty() {
            self.retried.clear();
            self.recoveries += 1;
        }
        let due: Vec<usize> = stopped
            .difference(&self.stopped_before)
            .copied()
            .filter(|at| !self.retried.contains(at))
            .collect();
        match state {
            State::Usual => self.stopped_before = stopped,
            _ if due.is_empty() || self.recoveries == MAX_RECOVERIES => {}
            State::Full => return Advice::Wait,
            State::RoomSince(_) => {
                self.retried.extend(&due);
                return Advice::Retry(due);
            }
        }
        Advice::Nothing
    }

    pub fn is_recovering(&self) -> bool {
        self.state != State::Usual
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stopped_on_a_full_disk_is_tried_again_and_not_for_ever() {
        let (mut watch, mut now) = (DiskWatch::new(), Instant::now());
        let mut advise = |stopped: &[usize], disk, seconds| {
            now += Duration::from_secs(seconds);
            watch.advise(stopped.iter().copied().collect(), disk, now)
        };
        for _ in 0..MAX_RECOVERIES {
            assert_eq!(advise(&[1], Disk::HasRoom, 60), Advice::Nothing);
            assert_eq!(advise(&[1], Disk::NearlyFull, 1), Advice::Nothing);
            assert_eq!(advise(&[1, 2], Disk::NearlyFull, 1), Advice::Wait);
            assert_eq!(advise(&[1, 2], Disk::HasRoom, 600), Advice::Retry(vec![2]));
            assert_eq!(advise(&[1, 2, 3], Disk::HasRoom, 5), Advice::Retry(vec![3]));
            assert_eq!(advise(&[1, 2, 3, 4], Disk::HasRoom, 60), Advice::Nothing);
        }
        for disk in [Disk::NearlyFull, Disk::HasRoom] {
            assert_eq!(advise(&[5], disk, 1), Advice::Nothing);
        }
    }
}
