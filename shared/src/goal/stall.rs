//! Noticing that turns have stopped changing anything.

use crate::format::checkpoint as stored;

pub const STALL_TURNS: u32 = 3;

/// What could be seen of a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    UsedTools,
    /// It called no tool, or every call failed.
    Idle,
    /// The worker does not show its tools, so there is only this fingerprint of its output.
    Printed(u64),
    /// It did not run to its end, and so says nothing about a stall.
    CutShort,
}

#[derive(Debug, Clone, Default)]
pub struct StallDetector {
    idle_turns: u32,
    workspace: u64,
    output: Option<u64>,
    /// Set when a turn ends, and taken when the files are next inspected.
    turn_was_active: Option<bool>,
}

impl StallDetector {
    pub fn note_turn(&mut self, activity: Activity) {
        self.turn_was_active = match activity {
            Activity::UsedTools => Some(true),
            Activity::Idle => Some(false),
            Activity::Printed(output) => Some(self.output.replace(output).is_some_and(|last| last != output)),
            Activity::CutShort => None,
        };
    }

    pub fn note_workspace(&mut self, fingerprint: u64) {
        let has_changed = std::mem::replace(&mut self.workspace, fingerprint) != fingerprint;
        match self.turn_was_active.take() {
            Some(false) if !has_changed => self.idle_turns += 1,
            None if !has_changed => {}
            _ => self.reset(),
        }
    }

    /// The files' fingerprint when they were last inspected.
    pub fn workspace(&self) -> u64 {
        self.workspace
    }

    pub fn reset(&mut self) {
        self.idle_turns = 0;
    }

    pub fn is_stalled(&self) -> bool {
        self.idle_turns >= STALL_TURNS
    }

    pub fn to_stored(&self) -> stored::Progress {
        stored::Progress {
            idle_turns: self.idle_turns,
            workspace: self.workspace,
            output: self.output,
            turn_was_active: self.turn_was_active,
        }
    }

    pub fn from_stored(stored: &stored::Progress) -> Self {
        Self {
            idle_turns: stored.idle_turns,
            workspace: stored.workspace,
            output: stored.output,
            turn_was_active: stored.turn_was_active,
        }
    }
}
