//! Acting on several rows at once.

use super::{Action, Address, Call, Key, Page, View};
use crate::text::count;

impl View {
    pub(super) fn toggle_mark(&mut self, address: Address) {
        if !self.marked.remove(&address) {
            self.marked.insert(address);
        }
    }

    /// Marks the sessions that are listed in the same group.
    pub(super) fn mark_group(&mut self, address: &Address) {
        let group = self.fleet.row(address).map(|row| row.group());
        let is_in_it = |it: &&Address| {
            self.fleet.row(it).is_some_and(|row| row.is_session() && Some(row.group()) == group)
        };
        self.marked.extend(self.fleet.order.iter().filter(is_in_it).cloned());
    }

    /// One command for each host, so that one `undo` takes it back and a landing is one batch.
    fn by_host(&self, call: fn(Vec<Address>) -> Call) -> Vec<Call> {
        let all: Vec<Address> = self.marked.iter().cloned().collect();
        all.chunk_by(|one, other| one.host == other.host).map(|addresses| call(addresses.to_vec())).collect()
    }

    pub(super) fn send_to_marked(&mut self, line: &str) {
        let reply = |address: Address| Call::Reply { address, line: line.to_owned() };
        self.calls.extend(std::mem::take(&mut self.marked).into_iter().map(reply));
    }

    pub(super) fn act_on_marked(&mut self, key: &Key) -> Option<Action> {
        let each = |call: fn(Address) -> Call| self.marked.iter().cloned().map(call).collect();
        let (verb, calls) = match key {
            Key::Ctrl('x') => ("Stop", each(Call::Stop)),
            Key::Ctrl('k') => ("Pin", each(Call::Pin)),
            Key::Ctrl('a') => ("Land", self.by_host(Call::Land)),
            Key::Delete => ("Remove", self.by_host(Call::Remove)),
            _ => {
                self.inform("That key is for one session. Esc clears the marks.");
                return None;
            }
        };
        self.page = Page::Confirm(format!("{verb} {}?", count(self.marked.len() as u64, "session")), calls);
        None
    }
}
