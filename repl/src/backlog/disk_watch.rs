//! Deciding when the tasks that a full disk has stopped can go on.

use crate::workspace::Room;
use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

pub const LOOK_FOR_ROOM_EVERY: Duration = Duration::from_millis(500);
/// A task may still be recording its failure when the room comes back.
const SETTLING: Duration = Duration::from_secs(2);
/// The work itself may be what fills the disk.
const MAX_RECOVERIES: u32 = 5;

#[derive(Debug, Default)]
enum State {
    #[default]
    Usable,
    WasFull,
    AmpleSince(Instant),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Advice {
    Nothing,
    /// Tasks are waiting for room.
    Wait,
    /// These tasks, by position, stopped while there was no room.
    Retry(Vec<usize>),
}

#[derive(Debug, Default)]
pub struct DiskWatch {
    state: State,
    /// The tasks that had stopped for other reasons.
    stopped_before: BTreeSet<usize>,
    recoveries: u32,
}

impl DiskWatch {
    /// `room` must have been measured after the tasks were looked at.
    pub fn advise(&mut self, stopped: BTreeSet<usize>, room: Room, now: Instant) -> Advice {
        let waiting: Vec<usize> = stopped.difference(&self.stopped_before).copied().collect();
        let is_wanted = !waiting.is_empty() && self.recoveries < MAX_RECOVERIES;
        match (&self.state, room) {
            (State::Usable, Room::Little | Room::Ample) => {
                self.stopped_before = stopped;
                return Advice::Nothing;
            }
            (_, Room::None | Room::Little) => self.state = State::WasFull,
            (State::WasFull, Room::Ample) => self.state = State::AmpleSince(now),
            (State::AmpleSince(since), Room::Ample) if now < *since + SETTLING => {}
            (State::AmpleSince(_), Room::Ample) => {
                self.state = State::Usable;
                self.recoveries += u32::from(is_wanted);
                return if is_wanted { Advice::Retry(waiting) } else { Advice::Nothing };
            }
        }
        if is_wanted { Advice::Wait } else { Advice::Nothing }
    }

    /// A change of the room touches no file, so it has to be looked for.
    pub fn is_recovering(&self) -> bool {
        !matches!(self.state, State::Usable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stopped_on_a_full_disk_is_tried_again_and_not_for_ever() {
        let (mut watch, mut now) = (DiskWatch::default(), Instant::now());
        let mut advise = |stopped: &[usize], room| {
            now += SETTLING;
            watch.advise(stopped.iter().copied().collect(), room, now)
        };
        for _ in 0..MAX_RECOVERIES {
            assert_eq!(advise(&[1], Room::Little), Advice::Nothing);
            assert_eq!(advise(&[1], Room::None), Advice::Nothing);
            for room in [Room::None, Room::Little, Room::Ample, Room::Little, Room::Ample] {
                assert_eq!(advise(&[1, 2], room), Advice::Wait);
            }
            assert_eq!(advise(&[1, 2], Room::Ample), Advice::Retry(vec![2]));
        }
        for room in [Room::None, Room::Ample, Room::Ample] {
            assert_eq!(advise(&[1, 2], room), Advice::Nothing);
        }
    }
}
