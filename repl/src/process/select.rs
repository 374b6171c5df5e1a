//! Which processes belong to a job or a session. It is given a list of them, and looks at nothing itself.

use std::collections::{HashMap, HashSet};

const MAX_ANCESTORS: usize = 64;
/// Servers that whoever needs one first starts, and that the user then shares: a process's name,
/// and a part of its command line.
const SHARED_SERVERS: &[(&str, &str)] = &[
    ("tmux", ""),
    ("screen", "SCREEN"),
    ("zellij", "--server"),
    ("emacs", "daemon"),
    ("ssh", "[mux]"),
    ("ssh-agent", ""),
    ("gpg-agent", ""),
    ("keyboxd", ""),
    ("dirmngr", ""),
    ("dbus-daemon", "--session"),
    ("git", "--daemon"),
    ("watchman", ""),
    ("sccache", ""),
    ("adb", "fork-server"),
    ("java", "GradleDaemon"),
    ("java", "KotlinCompileDaemon"),
    ("limactl", "hostagent"),
    ("conmon", ""),
    ("catatonit", "-P"),
];
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "fish"];

#[derive(Debug, Clone, Default)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    pub name: String,
    pub arguments: Vec<String>,
    /// Empty where it is hidden, as macOS does for its own programs.
    pub environment: Vec<String>,
}

pub type Processes = HashMap<u32, Process>;

impl Process {
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.iter().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    fn is_detached_fleetsh(&self) -> bool {
        self.name.starts_with("fleetsh")
            && self.arguments.get(1).is_some_and(|verb| ["supervise", "host", "scheduler"].contains(&&**verb))
    }

    /// A client of the same name stays in the session of the terminal or the job that ran it.
    fn is_shared_server(&self, all: &Processes) -> bool {
        let name = self.name.split([':', '-']).next().unwrap_or_default();
        let is_detached = all
            .get(&self.parent)
            .is_none_or(|parent| parent.session != self.session && !parent.is_detached_fleetsh());
        let is_it = |(known, part): &(&str, &str)| {
            (self.name == *known || name == *known) && self.arguments.join(" ").contains(part)
        };
        (is_detached || self.name == "screen") && SHARED_SERVERS.iter().any(is_it)
    }

    /// Such a shell outlives SIGTERM, and would go on to its next command.
    pub fn is_interactive_shell(&self) -> bool {
        let options = || self.arguments.iter().skip(1).take_while(|word| word.starts_with('-'));
        let has = |letter: char| options().any(|word| !word.starts_with("--") && word.contains(letter));
        SHELLS.contains(&&*self.name)
            && (has('i') || (!has('c') && options().count() + 1 >= self.arguments.len()))
    }

    /// A terminal multiplexer's server keeps the command line of the client that started it.
    fn is_first_window_of(&self, server: &Process) -> bool {
        let command = match &self.arguments[..] {
            [_, option, script] if option == "-c" => script.clone(),
            words => words.join(" "),
        };
        !self.is_interactive_shell()
            && !command.is_empty()
            && server.arguments.join(" ").ends_with(&format!(" {command}"))
    }

    /// The server whose window it was started in, even if it has since left that window.
    fn multiplexer<'a>(&self, all: &'a Processes) -> Option<&'a Process> {
        let pid = self
            .variable("TMUX")
            .and_then(|it| it.rsplit(',').nth(1))
            .or_else(|| self.variable("STY")?.split('.').next());
        all.get(&pid?.parse().ok()?)
    }
}

/// The process and those of its ancestors whose marks say who it works for. It is empty for one that a
/// shared server started for someone else, since that has the server's marks only by inheritance.
pub fn lineage<'a>(all: &'a Processes, process: &'a Process, mark: &str) -> Vec<&'a Process> {
    let mut chain: Vec<&Process> = Vec::new();
    for ancestor in std::iter::successors(Some(process), |it| all.get(&it.parent)).take(MAX_ANCESTORS) {
        if ancestor.is_shared_server(all) {
            if !chain.last().is_some_and(|window| window.is_first_window_of(ancestor)) {
                chain.retain(|it| {
                    it.variable(mark).is_some_and(|value| Some(value) != ancestor.variable(mark))
                });
            }
            return chain;
        }
        // A session that was launched from inside another is a session of its own.
        if ancestor.is_detached_fleetsh() && ancestor.variable(mark).is_none() {
            break;
        }
        chain.push(ancestor);
    }
    let inherited = process.multiplexer(all).and_then(|server| server.variable(mark));
    if inherited.is_some() && inherited == process.variable(mark) { Vec::new() } else { chain }
}

/// Parents come before their children. `known` are processes that were found earlier, or started for it.
pub fn select(all: &Processes, (mark, value): (&str, &str), known: &HashSet<u32>) -> Vec<u32> {
    let mut found = HashSet::new();
    loop {
        let groups: HashSet<u32> =
            found.iter().flat_map(|pid| [*pid, all[pid].group]).chain(known.iter().copied()).collect();
        // An orphan whose environment is hidden is still in the group or the session that it was started in.
        let is_ours = |it: &&Process| {
            it.variable(mark) == Some(value)
                || known.contains(&it.pid)
                || (it.environment.is_empty() && (groups.contains(&it.group) || groups.contains(&it.session)))
        };
        let before = found.len();
        found.extend(all.values().filter(|it| lineage(all, it, mark).iter().any(is_ours)).map(|it| it.pid));
        if found.len() == before {
            break;
        }
    }
    let mut found = Vec::from_iter(found);
    found.sort_by_cached_key(|pid| (lineage(all, &all[pid], mark).len(), *pid));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a pid, its parent, its group and session, its environment and its command line.
    fn selected(processes: &[(u32, u32, u32, &str, &str)], known: &[u32]) -> Vec<u32> {
        let words = |text: &str| {
            text.split(' ').filter(|word| !word.is_empty()).map(String::from).collect::<Vec<_>>()
        };
        let process = |&(pid, parent, group, environment, command): &(u32, u32, u32, &str, &str)| {
            let (arguments, environment) = (words(command), words(environment));
            (
                pid,
                Process {
                    pid,
                    parent,
                    group,
                    session: group,
                    name: arguments[0].clone(),
                    arguments,
                    environment,
                },
            )
        };
        select(&processes.iter().map(process).collect(), ("MARK", "a"), &known.iter().copied().collect())
    }

    #[test]
    fn programs_whose_environment_macos_hides_are_found() {
        let processes = [
            (10, 1, 10, "", "sh -c work"),
            (11, 10, 10, "", "sleep 600"),
            (21, 1, 20, "", "sleep 600"),
            (31, 1, 30, "MARK=a", "node agent"),
            (32, 1, 30, "", "sleep 600"),
            (33, 31, 33, "", "sh -c tool"),
            (34, 1, 33, "", "sleep 600"),
            (40, 1, 40, "", "sh -c strangers"),
            (41, 1, 41, "MARK=b", "node agent"),
        ];
        assert_eq!(selected(&processes, &[10, 20]), [10, 21, 31, 32, 34, 11, 33]);
    }

    #[test]
    fn a_shared_server_and_what_it_runs_for_others_are_spared() {
        let processes = [
            (10, 1, 10, "MARK=a", "tmux new -d npm start"),
            (11, 10, 11, "MARK=a", "npm start"),
            (12, 10, 12, "MARK=a", "bash"),
            (13, 12, 12, "MARK=a", "vim notes"),
            (14, 1, 14, "MARK=a TMUX=/tmp/s,10,1", "backup"),
            (20, 1, 20, "MARK=a", "ssh-agent"),
            (30, 1, 30, "MARK=a", "sh -c tool"),
            (31, 30, 30, "MARK=a", "tmux wait-for done"),
        ];
        assert_eq!(selected(&processes, &[]), [11, 30, 31]);
    }
}
