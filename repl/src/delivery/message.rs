//! The words of a commit or a pull request, made with no model.

use crate::{
    store::{Secrets, journal::Snapshot},
    workspace::{turns::Turns, worktree::Worktree},
};
use fleetsh_shared::{
    backlog::import,
    goal::Goal,
    model::{Event, GoalStatus, Origin},
    session::Session,
    text::{head, listed, one_line, plain, wrap},
};

const SUBJECT_WIDTH: usize = 72;
const MAX_PURPOSE_BYTES: usize = 2000;
const SEARCHED_RECORDS: usize = 5000;

pub fn achieved_goal(session: &Session) -> Option<&Goal> {
    session.goal().filter(|goal| goal.status() == GoalStatus::Achieved)
}

/// The goal's condition, or else the first line that the user gave it since its work last landed. A landing that was undone
/// does not count.
pub fn purpose_of(worktree: &Worktree, session: &Session) -> String {
    let first_line = || {
        let (folder, has_landed) = (worktree.folder(), worktree.landed().is_ok_and(|it| it.is_some()));
        let journal = Snapshot::open(&folder.journal(), Secrets::default()).ok()?;
        let turns = Turns::of(folder, "").entries().ok()?;
        let begun_anew = turns.iter().rfind(|entry| entry.rewound_to == Some(0)).map(|entry| entry.at);
        let records = journal.records_newest_first().map_while(Result::ok).take(SEARCHED_RECORDS);
        let events = records.take_while(|it| Some(it.at) > begun_anew).map(|it| it.event);
        let lines = events
            .take_while(|event| !(has_landed && matches!(event, Event::Landed { .. })))
            .filter_map(|event| match event {
                Event::Prompt { text, origin: Origin::User | Origin::Task(_) } => Some(text),
                Event::Shell { command, origin: Origin::User | Origin::Task(_) } => {
                    Some(format!("Run `{command}`"))
                }
                _ => None,
            });
        lines.last()
    };
    let purpose =
        achieved_goal(session).map(|goal| goal.terms().criteria.condition.clone()).or_else(first_line);
    let purpose = purpose.unwrap_or_default();
    head(plain(purpose.split(import::FRAME).next().unwrap_or_default()).trim(), MAX_PURPOSE_BYTES)
}

/// As in `fix(parser): …`.
fn is_conventional(subject: &str) -> bool {
    let kind = subject.split_once(": ").map(|(kind, _)| kind.split(['(', '!']).next().unwrap_or(kind));
    kind.is_some_and(|kind| {
        ["feat", "fix", "chore", "docs", "refactor", "test", "perf", "build", "ci", "style"].contains(&kind)
    })
}

/// The purpose's first clause. One that only names a command says less than the `files` do. `recent` are the
/// branch's latest subjects, whose convention a hook may demand.
pub fn subject(purpose: &str, files: &[String], recent: &[&str]) -> String {
    let line = one_line(purpose.lines().next().unwrap_or_default());
    let ends = ["; ", ". "].into_iter().filter_map(|mark| line.find(mark));
    let clause = line[..ends.min().unwrap_or(line.len())].trim_end_matches(['.', ':']);
    let is_command = clause.is_empty() || clause.starts_with(['`', '-', '#']);
    let words =
        if is_command { format!("Update {}", one_line(&listed(files, 2))) } else { clause.to_owned() };
    let (first, rest) = words.split_at(words.ceil_char_boundary(1));
    let is_plain_word = rest.split(' ').next().is_some_and(|word| word.chars().all(char::is_lowercase));
    let has_convention = recent.iter().filter(|subject| is_conventional(subject)).count() * 2 > recent.len();
    let subject = match (has_convention, is_plain_word) {
        _ if is_conventional(&words) => words.clone(),
        (true, true) => format!("chore: {}{rest}", first.to_lowercase()),
        (true, false) => format!("chore: {words}"),
        (false, true) => format!("{}{rest}", first.to_uppercase()),
        (false, false) => words.clone(),
    };
    wrap(&subject, SUBJECT_WIDTH).into_iter().next().unwrap_or(subject)
}

pub fn commit(subject: &str, purpose: &str, session: &Session) -> String {
    let mut parts = vec![subject.to_owned()];
    match achieved_goal(session) {
        Some(goal) => {
            parts.push(format!("Goal: {purpose}"));
            let checks: Vec<String> =
                goal.terms().criteria.gates().map(|it| format!("- {}", one_line(&it.to_string()))).collect();
            parts.extend((!checks.is_empty()).then(|| format!("Checks:\n{}", checks.join("\n"))));
        }
        None if !purpose.is_empty() && !subject.eq_ignore_ascii_case(purpose) => {
            parts.push(purpose.to_owned())
        }
        None => {}
    }
    parts.push(format!("Fleetsh-Session: {} ({})", session.spec.id, one_line(&session.spec.name)));
    wrap(&parts.join("\n\n"), SUBJECT_WIDTH).join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_is_short_and_follows_the_branch() {
        let files = ["a.rs".to_owned(), "b.rs".to_owned(), "c.rs".to_owned()];
        for (purpose, recent, wanted) in [
            ("split the parser; `npm test` passes", &["Add docs"][..], "Split the parser"),
            ("`npm test` passes", &[], "Update a.rs, b.rs and 1 more"),
            (
                "Split the parser. Keep it fast",
                &["fix(io): x", "feat!: y", "Other"],
                "chore: split the parser",
            ),
            ("fix: the parser", &["fix: x"], "fix: the parser"),
            ("README.md covers it\nand more", &[], "README.md covers it"),
            ("größe stimmt", &[], "Größe stimmt"),
        ] {
            assert_eq!(subject(purpose, &files, recent), wanted);
        }
        assert!(subject(&"word ".repeat(50), &files, &[]).len() <= SUBJECT_WIDTH);
    }
}
