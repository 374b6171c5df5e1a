//! A command, and what must be true of a run of it.

use super::{
    programs::{self, Role},
    shell,
};
use crate::model::{CheckResult, Exit, Remark};
use std::fmt;

/// The command that stands for "git status is clean".
pub const GIT_CLEAN: &str = r#"dirty=$(git status --short) && echo "$dirty" && test -z "$dirty""#;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub command: String,
    pub expect: Expect,
    /// How many runs in a row must hold.
    pub times: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    Success,
    NoOutput,
    /// It succeeds, and leaves every file as it was.
    NoChange,
    /// Nothing: the run is shown to the judge.
    Evidence,
}

/// A check's command as the user wrote it.
pub fn check_name(command: &str) -> &str {
    if command == GIT_CLEAN { "git status is clean" } else { command }
}

impl Check {
    pub fn new(command: impl Into<String>, expect: Expect) -> Self {
        Self { command: command.into(), expect, times: 1 }
    }

    pub fn is_gate(&self) -> bool {
        self.expect != Expect::Evidence
    }

    pub fn roles(&self) -> Vec<Role> {
        roles_in(&self.command)
    }

    pub fn result(&self, exit: Exit, output: String) -> CheckResult {
        // A search exits 1 when it finds nothing, and a count prints 0.
        let ran = exit == Exit::OK || (exit == Exit::Code(1) && self.roles().contains(&Role::Search));
        let is_count = shell::prints_a_count(&self.command);
        let is_nothing = |line: &str| line.is_empty() || (is_count && (line == "0" || line.ends_with(":0")));
        let remark = match self.expect {
            Expect::NoOutput if ran && output.lines().map(str::trim).all(is_nothing) => {
                Some(Remark::FoundNothing)
            }
            Expect::NoOutput if ran => Some(Remark::FoundSomething),
            Expect::Evidence => Some(Remark::Evidence),
            _ => None,
        };
        CheckResult { command: self.command.clone(), exit, output, remark }
    }
}

/// The targets, such as `test`, that Make passed over because there is a file or folder of the same name.
pub fn idle_targets(command: &str, output: &str) -> Vec<String> {
    let commands = shell::simple_commands(command);
    let targets =
        commands.iter().filter(|words| words[0] == "make").flat_map(|words| programs::scripts_asked(words));
    let idle = targets.filter(|name| {
        programs::role_by_name(name).is_verifier() && output.contains(&format!("{name}' is up to date"))
    });
    idle.map(str::to_owned).collect()
}

pub fn roles_in(line: &str) -> Vec<Role> {
    shell::simple_commands(line).iter().map(|words| programs::role(words)).collect()
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(check_name(&self.command))?;
        f.write_str(match self.expect {
            Expect::Success | Expect::Evidence => "",
            Expect::NoOutput => " (must find nothing)",
            Expect::NoChange => " (must change no file)",
        })?;
        if self.times > 1 { write!(f, " ({} times in a row)", self.times) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zero_is_nothing_only_from_a_count() {
        let passes =
            |command| Check::new(command, Expect::NoOutput).result(Exit::OK, "a.py:0\n".into()).passed();
        for command in ["grep -ic old a.py b.py", "grep -cr old .", "rg --count old", "grep -r old . | wc -l"]
        {
            assert!(passes(command), "{command}");
        }
        assert!(!passes("grep -r --color=never old .") && !passes("find . -ctime 1"));
    }
}
