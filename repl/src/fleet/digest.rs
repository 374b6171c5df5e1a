//! What has happened since the user last looked, and what waits for them.

use super::ledger;
use crate::store::{
    Store,
    files::{self, Durability},
};
use anyhow::Result;
use chrono::{Local, Utc};
use fleetsh_shared::{
    format::{Row, WorkRow},
    model::{Group, Reason, SessionId, Span, Status, Time, Usage, WorkState},
    text::{cell, head, one_line},
    view::rows,
};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

const AWAY_AFTER: Span = Span::minutes(60);
const AT_FIRST: Span = Span::days(1);
const LISTED: usize = 30;

#[derive(Debug, Serialize)]
struct Item {
    id: SessionId,
    name: String,
    reason: Reason,
    /// For people.
    detail: String,
    work: Option<WorkRow>,
}

#[derive(Debug, Default, Serialize)]
pub struct Digest {
    since: Time,
    blocked: Vec<Item>,
    review: Vec<Item>,
    landed: Vec<Item>,
    finished: Vec<Item>,
    running: usize,
    usage: Usage,
    #[serde(skip)]
    has_news: bool,
}

fn last_look(store: &Store) -> Option<Time> {
    std::fs::read_to_string(store.state.join("looked")).ok()?.trim().parse().ok()
}

pub fn note_look(store: &Store) {
    // At worst, the next digest covers more.
    let _ = store.folder("").and_then(|state| {
        files::replace(&state.join("looked"), Utc::now().to_rfc3339().as_bytes(), Durability::Cached)
    });
}

fn item(row: &Row, parts: &[String]) -> Item {
    let detail = parts
        .iter()
        .filter(|part| !part.is_empty())
        .map(|part| head(part, 200))
        .collect::<Vec<_>>()
        .join(" · ");
    Item { id: row.id.clone(), name: row.name.clone(), reason: row.reason, detail, work: row.work.clone() }
}

impl Digest {
    /// What waits for the user is listed however old it is.
    pub fn of(store: &Store, since: Option<Time>) -> Result<Self> {
        let since = since.or_else(|| last_look(store)).unwrap_or(Utc::now() - AT_FIRST);
        let mut digest = Self { since, usage: ledger::spent_since(store, since)?, ..Self::default() };
        for row in super::list(store) {
            let (is_new, label, words) =
                (row.last_activity >= since, rows::label(&row), rows::last_words(&row));
            let landed = row
                .work
                .as_ref()
                .filter(|work| is_new && matches!(work.state, WorkState::Landed | WorkState::Pr));
            let why = if row.goal.as_ref().is_some_and(|goal| goal.state.blocking_reason().is_some())
                || row.question.is_some()
            {
                words.clone()
            } else {
                String::new()
            };
            digest.has_news |= is_new && (row.unread || landed.is_some());
            match (row.group(), landed) {
                _ if row.awaits_review() => digest.review.push(item(&row, &[label, rows::work(&row), why])),
                (Group::Blocked, _) => digest.blocked.push(item(&row, &[label, why])),
                (_, Some(work)) => {
                    let commit = work
                        .branch
                        .as_ref()
                        .zip(work.commit.as_ref())
                        .map(|(branch, commit)| format!("{branch} {commit:.8}"));
                    digest.landed.push(item(
                        &row,
                        &[rows::work(&row), work.url.clone().or(commit).unwrap_or_default()],
                    ));
                }
                (Group::Running, _) => digest.running += 1,
                (Group::Done, _) if is_new && row.status == Status::Done => {
                    digest.finished.push(item(&row, &[label, head(&words, 80)]))
                }
                (Group::Done, _) => {}
            }
        }
        Ok(digest)
    }

    /// `None` unless the user has been away, and something has happened meanwhile.
    pub fn after_absence(store: &Store) -> Result<Option<Self>> {
        let since = last_look(store).filter(|at| *at + AWAY_AFTER <= Utc::now());
        Ok(since.map(|since| Self::of(store, Some(since))).transpose()?.filter(|digest| digest.has_news))
    }

    pub fn text(&self) -> String {
        let (since, ago) =
            (self.since.with_timezone(&Local).format("%a %H:%M"), rows::rough(self.since, Utc::now()));
        let spent = if self.usage.tokens() == 0 && self.usage.cost_usd.is_none() {
            "nothing".to_owned()
        } else {
            self.usage.to_string()
        };
        let mut lines = vec![format!("Since {since}, {ago} ago"), format!("  Spent: {spent}")];
        lines.extend((self.running > 0).then(|| format!("  Still running or waiting: {}", self.running)));
        let sections = [
            ("Blocked", &self.blocked),
            ("Waiting for review", &self.review),
            ("Landed", &self.landed),
            ("Finished", &self.finished),
        ];
        let width = sections
            .iter()
            .flat_map(|(_, items)| items.iter())
            .map(|item| item.name.width())
            .max()
            .unwrap_or(0)
            .min(24);
        for (title, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
            lines.push(format!("\n{title} {}", items.len()));
            lines.extend(
                items.iter().take(LISTED).map(|item| {
                    format!("  {}  {}", cell(&one_line(&item.name), width), one_line(&item.detail))
                }),
            );
            lines.extend((items.len() > LISTED).then(|| format!("  and {} more", items.len() - LISTED)));
        }
        lines.extend(self.review.first().map(|item| {
            format!("\n  Ctrl-D in the view, or `fleetsh review {}`, starts on the reviews.", item.id)
        }));
        lines.join("\n")
    }
}
