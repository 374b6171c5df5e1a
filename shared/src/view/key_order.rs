//! zellij 0.43 hands each key to a plugin in a task of its own, so keys that are under way together can arrive in any order.
//!
//! Nothing says what the order was. So a timer is started at each key, and comes back by the same route. A key that
//! arrives before it may have been overtaken, and a line that holds such a key is sent only once it has been read.

use super::{Action, Key, View};
use crate::model::{Span, Time};

pub const SETTLES_AFTER: Span = Span::millis(30);

#[derive(Debug, Default)]
pub struct KeyOrder {
    timers: usize,
    is_in_doubt: bool,
    /// Enter waits, since it may have overtaken the end of its line.
    holds_enter: bool,
}

impl KeyOrder {
    /// Start a timer of `SETTLES_AFTER` with each call.
    pub fn press(&mut self, view: &mut View, key: Key, now: Time) -> Option<Action> {
        self.is_in_doubt |= self.timers > 0;
        self.timers += 1;
        if key == Key::Enter {
            self.holds_enter = true;
            return None;
        }
        view.press(key, now)
    }

    pub fn on_timer(&mut self, view: &mut View, now: Time) -> Option<Action> {
        self.timers = self.timers.checked_sub(1)?;
        if self.timers > 0 {
            return None;
        }
        self.is_in_doubt &= view.is_writing();
        if !std::mem::take(&mut self.holds_enter) {
            return None;
        }
        if std::mem::take(&mut self.is_in_doubt) {
            view.complain("Not sent: this zellij can mix up fast keys. Read it, and press Enter again.");
            return None;
        }
        view.press(Key::Enter, now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::Call;

    /// `.` is a timer that comes back.
    fn sent(events: &str) -> Vec<String> {
        let (mut order, mut view) = (KeyOrder::default(), View::default());
        let action = |event| match event {
            '.' => order.on_timer(&mut view, Time::default()),
            '\r' => order.press(&mut view, Key::Enter, Time::default()),
            c => order.press(&mut view, Key::Char(c), Time::default()),
        };
        let line = |action| match action {
            Action::Call(Call::Start { line, .. }) => line,
            other => panic!("{other:?}"),
        };
        events.chars().filter_map(action).map(line).collect()
    }

    #[test]
    fn a_line_is_sent_at_once_only_if_no_two_of_its_keys_were_under_way_together() {
        assert_eq!(sent("a.b.\r."), ["ab"]);
        for events in ["ab..\r.", "a.b\r..", "a.\rb..", "ab\r\r...."] {
            assert_eq!(sent(events), [""; 0], "{events:?}");
            assert_eq!(sent(&format!("{events}\r.c.\r.")), ["ab", "c"], "{events:?}");
        }
    }
}
