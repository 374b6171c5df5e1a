//! Decides which of the commands in a sentence are checks.
//!
//! One is a check when the words require it to succeed, or when it is a known verifier that is not
//! negated or merely mentioned. Nothing else is ever run.

use super::{
    Reading,
    extent::is_script,
    predicates::{
        Lead, Predicate, Said, allows_failure, is_implied, lead, predicate, take_repeats, verb_after,
    },
    sentence::Sentence,
    tokens::Kind,
    vocabulary as words,
};
use crate::{
    text::first_word,
    verify::{
        Check, Expect, GIT_CLEAN,
        programs::{self, Role},
        project::Project,
        roles_in, shell,
    },
};

/// A folder with one of these is a project that a command can be run in.
const MANIFESTS: &[&str] =
    &["package.json", "Makefile", "justfile", "Cargo.toml", "go.mod", "pyproject.toml", "pom.xml"];

struct Command {
    line: String,
    roles: Vec<Role>,
    /// Its first word is a program, or is shaped like a script.
    is_plain: bool,
    /// It may be the name of a test or a file, of which "passes" is said too.
    may_be_a_name: bool,
    is_installed: bool,
}

impl Command {
    fn new(line: &str, project: &dyn Project) -> Self {
        let program = shell::simple_commands(line).first().map(|words| words[0].clone()).unwrap_or_default();
        let (roles, has_arguments) = (roles_in(line), !first_word(line).1.is_empty());
        let is_installed = project.is_program(&program) || program == "cd";
        let is_known = is_installed || programs::is_known(&program);
        let is_plain = is_script(&program)
            || (has_arguments && is_known)
            || (!program.contains('/')
                && !program.contains('.')
                && roles.iter().any(|role| role.is_verifier()))
            || (program.contains('/') && is_installed);
        let may_be_a_name = !is_installed
            && !is_plain
            && line.contains(|c: char| c.is_uppercase() || "_/.:".contains(c))
            && !has_arguments;
        Self { line: line.to_owned(), roles, is_plain, may_be_a_name, is_installed }
    }

    fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    fn is_verifier(&self) -> bool {
        self.is_plain
            && self.roles.iter().any(|role| role.is_verifier())
            && self.roles.iter().all(|role| role.is_verifier() || role.is_passive())
    }

    fn sends_data(&self) -> bool {
        self.line.contains("curl ")
            && self
                .line
                .split(' ')
                .any(|word| ["POST", "PUT", "PATCH", "DELETE", "-XPOST", "-d", "--data"].contains(&word))
    }

    fn has_placeholder(&self) -> bool {
        let is_placeholder = |word: &str| {
            word == "..."
                || word == "…"
                || word.split_once('<').is_some_and(|(_, rest)| rest.len() > 2 && rest.contains('>'))
        };
        !self.line.contains(['"', '\'']) && self.line.split(' ').any(is_placeholder)
    }

    fn expectation(&self, said: Option<Said>, lead: Lead) -> Option<Expect> {
        let is_listing = self.line.starts_with("gh ") && self.line.contains(" list");
        let searches = (self.has(Role::Search) || is_listing) && !self.is_verifier();
        let counts = searches && shell::prints_a_count(&self.line);
        let is_safe = self.is_plain && !self.has(Role::Hazard) && !self.sends_data();
        match said {
            _ if lead == Lead::Cancels || self.has_placeholder() => None,
            Some(Said::Succeeds) if !self.may_be_a_name => Some(Expect::Success),
            _ if !is_safe => None,
            Some(Said::Fails) => None,
            Some(Said::Prints)
                if !self.roles.iter().all(|role| role.is_passive()) && !self.has(Role::Formatter) =>
            {
                Some(Expect::Success)
            }
            Some(Said::Prints) => None,
            Some(Said::PrintsFailure) => self.is_verifier().then_some(Expect::Evidence),
            Some(Said::CountsNone) if counts => Some(Expect::NoOutput),
            Some(Said::CountsNone | Said::IsWellAndMore) if searches => None,
            Some(Said::IsWellAndMore) if self.roles.iter().all(|role| *role == Role::Filter) => None,
            Some(Said::ExitsOne) => searches.then_some(Expect::NoOutput),
            Some(_) if searches => Some(Expect::NoOutput),
            Some(Said::IsSilent) if !self.is_verifier() => Some(Expect::NoOutput),
            Some(_) if self.has(Role::Formatter) => Some(Expect::NoChange),
            Some(Said::ChangesNothing) if !self.is_verifier() => Some(Expect::NoChange),
            Some(_) => Some(Expect::Success),
            None if lead == Lead::Demands
                && !self.roles.iter().all(|role| role.is_passive())
                && !self.has(Role::Formatter) =>
            {
                Some(Expect::Success)
            }
            // Nobody has asked for it, so a program that is missing is no reason to stop.
            None => {
                (lead == Lead::Nothing && self.is_verifier() && self.is_installed).then_some(Expect::Success)
            }
        }
    }
}

/// Commands in a row, which share what is said before and after them.
struct Group {
    members: Vec<usize>,
    is_choice: bool,
}

fn group_at(sentence: &Sentence, first: usize) -> Group {
    let mut group = Group { members: vec![first], is_choice: false };
    loop {
        let end = sentence.skip_brackets(group.members[group.members.len() - 1] + 1);
        let choice = sentence.after(end, words::ALTERNATIVE);
        match choice.or(sentence.after(end, words::SEPARATOR)).filter(|next| sentence.code(*next).is_some()) {
            Some(next) => group.members.push(next),
            None => return group,
        }
        group.is_choice |= choice.is_some();
    }
}

/// The project inside this one in which the words say to run the command.
fn folder(sentence: &mut Sentence, places: [usize; 3], project: &dyn Project) -> Option<String> {
    places.into_iter().find_map(|start| {
        let at = sentence.after(start, &["(? run? in|from|inside|under the?"])?;
        let name = sentence.code(at).unwrap_or(sentence.text(at..at + 1)).trim_end_matches('/').to_owned();
        let is_project = !name.is_empty()
            && name != "."
            && MANIFESTS.iter().any(|file| project.has(&format!("{name}/{file}")));
        is_project.then(|| sentence.take(start..at + 1)).map(|()| name)
    })
}

/// The checks that a group makes, and where its words end.
fn read_group(
    sentence: &mut Sentence,
    group: &Group,
    project: &dyn Project,
    reading: &mut Reading,
) -> (Vec<Check>, usize) {
    let (first, last) = (group.members[0], group.members[group.members.len() - 1]);
    let (lead, opens_clause) = (lead(sentence, first), sentence.opens_clause(first));
    // It may head a list of other things, which share a verb.
    let shared = || {
        verb_after(sentence, last + 1).map(|(verb, _)| Predicate {
            said: Said::IsWellAndMore,
            verb: verb.end - 1,
            end: verb.end,
        })
    };
    let predicate = predicate(sentence, last + 1).or_else(|| if opens_clause { shared() } else { None });
    let end = predicate.as_ref().map_or(last + 1, |it| it.end);
    let is_plural = predicate.as_ref().is_some_and(|it| it.is_plural(sentence));
    let is_evidence = allows_failure(sentence, last..end);
    let lead =
        if lead == Lead::Nothing && !is_implied(sentence, first..last + 1) { Lead::Mentions } else { lead };
    let mut checks = Vec::new();
    for &at in &group.members {
        let command = Command::new(sentence.code(at).unwrap_or_default(), project);
        let is_shared =
            at == last || command.is_verifier() || (opens_clause && (is_plural || group.is_choice));
        let names_a_thing = (!command.is_plain || (!command.is_installed && !command.line.contains(' ')))
            && sentence.before(at, &["@in|to|with|named|test|function"]).is_some();
        let has_object = |it: &Predicate| {
            let is_narrowed =
                command.line.starts_with("git ") && sentence.is_at(it.end, &["@in|to|@outside"]);
            is_narrowed
                || ((!command.is_verifier() || sentence.word(it.end) == "rate")
                    && sentence.word(it.end - 1).starts_with("pass")
                    && sentence.is_at(it.end, words::OBJECT))
        };
        let said =
            predicate.as_ref().filter(|it| is_shared && !names_a_thing && !has_object(it)).map(|it| it.said);
        // "Do not push, and `make test` passes" says nothing against the second command.
        let is_own_clause = at == last && at != first && said.is_some() && !is_plural && !group.is_choice;
        let is_bare = matches!(sentence.tokens[at].kind, Kind::Bare(_));
        let is_stated = said.is_some_and(|said| said != Said::Prints)
            && (!is_bare || sentence.text(at..at + 1).contains(' '));
        if !is_stated && !reading.checks.iter().any(|check| check.command == command.line) {
            reading.short_forms.push(command.line.clone());
        } else if is_stated {
            reading.short_forms.retain(|short| *short != command.line);
        }
        match command.expectation(said, if is_own_clause { Lead::Nothing } else { lead }) {
            Some(Expect::NoOutput) if command.line == "git status" => {
                checks.push(Check::new(GIT_CLEAN, Expect::Success))
            }
            Some(_) if is_evidence && command.is_verifier() => {
                checks.push(Check::new(command.line, Expect::Evidence))
            }
            Some(expect) if !is_evidence => checks.push(Check::new(command.line, expect)),
            _ => {
                if (command.is_plain || is_bare) && !names_a_thing {
                    reading.leave_to_judge(&command.line);
                }
                continue;
            }
        }
        sentence.take(at..at + 1);
    }
    if checks.is_empty() {
        return (checks, last + 1);
    }
    if let Some(Predicate { said, verb, end }) =
        predicate.filter(|it| !matches!(it.said, Said::IsWellAndMore | Said::Prints | Said::PrintsFailure))
    {
        let gap = sentence.skip_back(verb, words::GAP).max(last + 1);
        sentence.take(gap..if said == Said::Fails { verb } else { end });
    }
    let (times, folder) = (take_repeats(sentence, end), folder(sentence, [last + 1, end, 0], project));
    for check in &mut checks {
        check.times = times;
        if let Some(folder) = &folder {
            check.command = format!("cd {} && {}", shell_words::quote(folder), check.command);
        }
    }
    (checks, sentence.skip(end, words::ADDS_NOTHING))
}

/// One check that holds if any of these does, where they are plain enough for that.
fn either(checks: &[Check]) -> Option<Check> {
    let grouped = |check: &Check| {
        if check.command.contains([';', '&', '|']) {
            format!("({})", check.command)
        } else {
            check.command.clone()
        }
    };
    let is_plain = checks.iter().all(|check| check.expect == Expect::Success && check.times == 1);
    is_plain.then(|| Check::new(checks.iter().map(grouped).collect::<Vec<_>>().join(" || "), Expect::Success))
}

pub fn read(sentence: &mut Sentence, project: &dyn Project, reading: &mut Reading) {
    // Each entry is a set of alternatives, one of which must hold.
    let (mut demands, mut previous_end): (Vec<Vec<Check>>, _) = (Vec::new(), None);
    let mut grouped = vec![false; sentence.len()];
    for at in 0..sentence.len() {
        if let Some(end) = sentence.after(at, words::GIT_IS_CLEAN)
            && !sentence.is_taken(at)
            && lead(sentence, at) != Lead::Cancels
        {
            sentence.take(at..end);
            demands.push(vec![Check::new(GIT_CLEAN, Expect::Success)]);
        }
        if sentence.code(at).is_none() || grouped[at] || sentence.is_taken(at) {
            continue;
        }
        let group = group_at(sentence, at);
        for member in &group.members {
            grouped[*member] = true;
        }
        let choice = sentence.before(at, words::ALTERNATIVE);
        let (checks, end) = read_group(sentence, &group, project, reading);
        let has_checks = !checks.is_empty();
        match (choice, demands.last_mut()) {
            (Some(start), Some(last)) if previous_end == Some(start) && checks.len() == 1 => {
                last.extend(checks)
            }
            // It is one way among others that only a judge can weigh.
            (Some(_), _) => checks.iter().for_each(|check| reading.leave_to_judge(&check.command)),
            _ if group.is_choice && has_checks => demands.push(checks),
            _ => demands.extend(checks.into_iter().map(|check| vec![check])),
        }
        previous_end = has_checks.then_some(end);
    }
    for alternatives in demands {
        match (&alternatives[..], either(&alternatives)) {
            ([only], _) => reading.add_check(only.clone()),
            (_, Some(check)) => reading.add_check(check),
            _ => alternatives.iter().for_each(|check| reading.leave_to_judge(&check.command)),
        }
    }
}
