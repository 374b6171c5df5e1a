//! An open pull request: when to look at it next, and what it has had its turns for.

use crate::{
    format::{
        checkpoint as stored,
        delivery::{Findings, Seen},
    },
    model::{Span, Time},
};

const SHORTEST_WAIT: Span = Span::seconds(2);
const LONGEST_WAIT: Span = Span::minutes(5);
/// A session with no goal has no limit of its own, and a CI run can fail for ever.
const MAX_TURNS: u32 = 10;

#[derive(Debug, Clone)]
pub struct Tending {
    url: String,
    next_poll: Time,
    quiet_since: Time,
    seen: Seen,
    turns: u32,
    /// What the last look found amiss, or why it failed.
    trouble: Option<String>,
}

impl Tending {
    pub fn new(url: String, now: Time) -> Self {
        Self { url, next_poll: now, quiet_since: now, seen: Seen::default(), turns: 0, trouble: None }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn next_poll(&self) -> Time {
        self.next_poll
    }

    pub fn seen(&self) -> &Seen {
        &self.seen
    }

    pub fn describe(&self) -> String {
        let name = format!("PR #{}", self.url.rsplit('/').next().unwrap_or_default());
        self.trouble.as_ref().map_or(name.clone(), |trouble| format!("{name}: {trouble}"))
    }

    /// Gives what is amiss, if that is news.
    pub fn note_look(&mut self, findings: &Findings, now: Time) -> Option<String> {
        let has_had_turn = |head: &Option<String>| head.as_ref() == Some(&findings.head);
        let trouble = match &findings.unreadable[..] {
            _ if has_had_turn(&self.seen.failed_head) => {
                Some("a run failed, and its turn changed nothing".to_owned())
            }
            [] => None,
            unreadable => Some(format!("gh's login may not read {}", unreadable.join(" or "))),
        };
        self.wait(now);
        let is_news = self.trouble != trouble;
        self.trouble.clone_from(&trouble);
        if is_news { trouble } else { None }
    }

    pub fn note_change(&mut self, now: Time) {
        (self.quiet_since, self.trouble) = (now, None);
        self.wait(now);
    }

    /// The longer that nothing has happened, the longer the wait.
    fn wait(&mut self, now: Time) {
        let share = Span::millis(Span::between(self.quiet_since, now).as_millis() / 4);
        self.next_poll = now + share.clamp(SHORTEST_WAIT, LONGEST_WAIT);
    }

    pub fn wait_out(&mut self, trouble: String, until: Option<Time>, now: Time) {
        self.wait(now);
        self.next_poll = self.next_poll.max(until.unwrap_or(now));
        self.trouble = Some(trouble);
    }

    /// Gives the limit, if a turn would pass it.
    pub fn reached_limit(&self) -> Option<u32> {
        (self.turns >= MAX_TURNS).then_some(MAX_TURNS)
    }

    pub fn reset_turns(&mut self) {
        self.turns = 0;
    }

    pub fn count_turn(&mut self) {
        self.turns += 1;
    }

    pub fn note_seen(&mut self, findings: &Findings) {
        if !findings.failed_runs.is_empty() {
            self.seen.failed_head = Some(findings.head.clone());
        }
        if findings.has_conflict {
            self.seen.conflicting_head = Some(findings.head.clone());
        }
        self.seen.review_ids.extend(findings.review_ids.iter().cloned());
    }

    pub fn rewind_clock(&mut self, by: Span) {
        (self.next_poll, self.quiet_since) = (self.next_poll - by, self.quiet_since - by);
    }

    pub fn to_stored(&self) -> stored::Tending {
        let Self { url, next_poll, quiet_since, seen, turns, .. } = self.clone();
        stored::Tending { url, next_poll, quiet_since, seen, turns }
    }

    pub fn from_stored(stored: stored::Tending) -> Self {
        let stored::Tending { url, next_poll, quiet_since, seen, turns } = stored;
        Self { url, next_poll, quiet_since, seen, turns, trouble: None }
    }
}
