//! Reads checks, guards and limits out of a condition's own words, with no model.
//!
//! The text is cut into sentences, and four readers each take the words that they understand. What
//! none of them takes is prose, for the judge. Their phrases are in `vocabulary`.

mod bare;
mod claims;
mod commands;
mod extent;
mod guards;
mod limits;
mod objects;
mod phrases;
mod predicates;
mod sentence;
mod tokens;
mod vocabulary;

#[cfg(test)]
mod tests;

use super::limits::Limits;
use crate::{
    model::Refusal,
    text::{head, one_line},
    verify::{Check, guard::Protect, project::Project},
};
use sentence::Sentence;

const MAX_QUOTED_BYTES: usize = 160;

#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub checks: Vec<Check>,
    pub protect: Vec<Protect>,
    pub limits: Limits,
    /// Words that look like a command, a limit or a path, and that are left to the judge.
    pub not_enforced: Vec<String>,
    /// Something is left that only a judge can decide.
    pub has_prose: bool,
    /// Words such as "the tests pass" were taken to mean one of the project's commands.
    pub guesses: bool,
    /// Checks that may only be a short way to refer to a longer one.
    short_forms: Vec<String>,
}

impl Reading {
    /// For words that are somebody else's, from which nothing may be taken to run.
    pub fn all_prose() -> Self {
        Self { has_prose: true, ..Self::default() }
    }

    fn add_check(&mut self, check: Check) {
        self.has_prose |= !check.is_gate();
        match self.checks.iter_mut().find(|known| known.command == check.command) {
            Some(known) if !known.is_gate() || check.times > known.times => *known = check,
            Some(_) => {}
            None => self.checks.push(check),
        }
    }

    /// "When pytest exits 0" goes on about the `pytest -q` that is named elsewhere.
    fn drop_references(&mut self) {
        let all: Vec<String> = self.checks.iter().map(|check| format!(" {} ", check.command)).collect();
        for short in std::mem::take(&mut self.short_forms) {
            if all
                .iter()
                .filter(|command| command.contains(&format!(" {} ", short.trim_end_matches(" ."))))
                .count()
                > 1
            {
                self.checks.retain(|check| check.command != short);
            }
        }
    }

    fn leave_to_judge(&mut self, words: &str) {
        let words = head(&one_line(words), MAX_QUOTED_BYTES);
        self.has_prose = true;
        if !self
            .not_enforced
            .iter()
            .any(|known| known == &words || known.starts_with(&format!("{words} and")))
        {
            self.not_enforced.push(words);
        }
    }
}

/// `given` are the checks that the goal has by its flags.
pub fn read(condition: &str, given: &[Check], project: &dyn Project) -> Result<Reading, Refusal> {
    let mut reading = Reading::default();
    let mut sentences: Vec<Sentence> = tokens::sentences(condition);
    for sentence in &mut sentences {
        bare::mark_commands(sentence, project);
        commands::read(sentence, project, &mut reading);
    }
    reading.drop_references();
    let named: Vec<Check> = given.iter().chain(&reading.checks).cloned().collect();
    let (mut scopes, mut stated) = (Vec::new(), Vec::new());
    for sentence in &mut sentences {
        scopes.extend(claims::read(sentence, &named, project, &mut reading));
        stated.extend(limits::read(sentence, &mut reading)?);
    }
    limits::settle(&stated, &mut reading);
    scopes.extend(named.iter().flat_map(claims::tests_named_by));
    scopes.sort();
    scopes.dedup();
    for sentence in &mut sentences {
        guards::read(sentence, &scopes, project, &mut reading);
        reading.has_prose |= sentence.has_prose();
    }
    // Of files that may be changed, an empty diff means that the changes are committed.
    if !reading
        .protect
        .iter()
        .any(|protect| matches!(protect, Protect::AllOutside(_) | Protect::CodeOutside(_)))
    {
        reading.protect.extend(reading.checks.iter().flat_map(guards::implied_by));
    }
    let Reading { checks, protect, not_enforced, .. } = &mut reading;
    let is_enforced = |words: &String| {
        given.iter().chain(&*checks).any(|check| check.command == *words)
            || protect.iter().any(|it| it.patterns().contains(words))
    };
    not_enforced.retain(|words| !is_enforced(words));
    Ok(reading)
}
