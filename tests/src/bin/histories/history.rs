//! One history: a repository, its remote, and what everyone has done so far.

use crate::{
    checkout::{Files, Names},
    landing::CHECK,
    turns::WORKER,
};
use fastrand::Rng;
use fleetsh_tests::{Sandbox, sandbox::Ran};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

pub const TRACKED: [&str; 3] = ["a.txt", "b.txt", "dir/c.txt"];
const MAX_SESSIONS: usize = 2;

pub type Outcome = Result<(), String>;

#[derive(Default)]
pub struct Session {
    pub id: String,
    pub root: PathBuf,
    /// The start of its agent's tokens.
    pub prefix: String,
    /// The files that its agent has written or deleted on purpose, and the tokens that this took away.
    pub touched: Names,
    pub overwritten: Names,
    /// It has dropped changes in a way that git keeps no log of. What it then writes in their place
    /// cannot be told from an edit of them.
    pub has_wiped_unseen: bool,
    pub has_changed_base: bool,
    pub turns: u32,
    /// The tokens that came into its worktree during its turns and rewinds.
    pub written_in_turns: Names,
    /// While it is removed: its files and its commit as they were.
    pub removed: Option<(Files, String)>,
}

pub struct History {
    pub sandbox: Sandbox,
    pub random: Rng,
    pub sessions: Vec<Session>,
    pub tokens_made: u32,
    /// Files that anyone, and that the user, has given to `git add`.
    pub added: Names,
    pub added_by_user: Names,
    /// Files that have ever changed in the user's checkout.
    pub changed_in_checkout: Names,
    /// Tokens that a merge or a landing has brought to the user, and that no undo has taken out.
    pub delivered: BTreeSet<String>,
    pub has_pushed: bool,
    /// A worktree holds a conflict for its agent, whose markers the oracle cannot follow.
    pub is_over: bool,
    pub steps: Vec<String>,
    pub outcomes: Vec<String>,
}

/// A trusted repository with two commits and two branches, and an empty remote.
pub fn template() -> Sandbox {
    let sandbox = Sandbox::untrusted();
    for name in TRACKED {
        let slot = |slot| {
            format!("# first {name} {slot}\n{name} {slot} one\n{name} {slot} two\n{name} {slot} three\n")
        };
        sandbox.write(name, &(0..3).map(slot).collect::<String>());
    }
    sandbox.sh("git init -q --template= && git commit -q --allow-empty -m empty && git add -A && git commit -qm start
        git branch side && git init -q --bare --template= ../remote.git");
    sandbox
}

impl History {
    pub fn new(template: &Sandbox, seed: u64) -> Self {
        let sandbox = Sandbox::untrusted();
        Ran::of(
            sandbox
                .command("cp")
                .arg("-r")
                .args([template.project.clone(), template.root.join("home/remote.git")])
                .arg(".."),
        )
        .exits(0);
        let remote = format!(
            "[remote \"origin\"]\nurl = {}/home/remote.git\nfetch = +refs/heads/*:refs/remotes/origin/*\n[maintenance]\nauto = false\n",
            sandbox.root.display()
        );
        sandbox.write(".git/config", &(sandbox.read(".git/config") + &remote));
        sandbox.settings(&format!("agent = 'worker'\n[agents.worker]\ncommand = ['sh', '-c', '''{WORKER}''', '{{prompt}}']\n[checks]\ntest = '''{CHECK}'''"));
        Self {
            sandbox,
            random: Rng::with_seed(seed),
            sessions: Vec::new(),
            tokens_made: 0,
            added: TRACKED.map(String::from).into(),
            added_by_user: TRACKED.map(String::from).into(),
            changed_in_checkout: Names::new(),
            delivered: BTreeSet::new(),
            has_pushed: false,
            is_over: false,
            steps: Vec::new(),
            outcomes: Vec::new(),
        }
    }

    pub fn users_files(&self) -> Files {
        Files::read(&self.sandbox.project)
    }

    /// Git may refuse, as it would a person, and the history goes on.
    pub fn git(&mut self, top: &Path, line: &str) -> Ran {
        let ran = Ran::of(
            self.sandbox.command("git").current_dir(top).env("GIT_EDITOR", "true").args(line.split(' ')),
        );
        self.steps.push(format!("{}: git {line} -> {}", top.file_name().unwrap().display(), ran.code));
        ran
    }

    pub fn play(&mut self) -> Outcome {
        for _ in 0..self.random.usize(1..4) {
            self.user_acts();
        }
        self.start_session()?;
        for _ in 0..self.random.usize(4..12) {
            let living: Vec<usize> =
                (0..self.sessions.len()).filter(|at| self.sessions[*at].removed.is_none()).collect();
            let present: Vec<usize> =
                living.iter().copied().filter(|at| self.sessions[*at].root.exists()).collect();
            let session = self.random.choice(living).filter(|at| present.contains(at));
            match (self.random.u8(0..100), session) {
                (0..22, _) => self.user_acts(),
                (22..44, Some(session)) => self.agent_acts(session),
                (44..62, Some(session)) => self.take_turn(session)?,
                (62..64, Some(session)) => self.rewind(session)?,
                (64..66, Some(session)) => self.fork(session)?,
                (66..69, Some(_)) => self.land(&present)?,
                (69..76, Some(session)) => self.land(&[session])?,
                (76..84, Some(session)) => self.merge(session)?,
                (84..88, Some(session)) => self.remove(session)?,
                (95..97, _) => self.collect()?,
                (97.., _) | (_, None) if self.sessions.len() < MAX_SESSIONS => self.start_session()?,
                _ => self.undo(1)?,
            }
            if self.is_over {
                return self.check_remote();
            }
        }
        self.bring_back_removed()?;
        for session in 0..self.sessions.len() {
            self.merge(session)?;
        }
        self.check_remote()
    }

    fn check_remote(&mut self) -> Outcome {
        if !self.has_pushed {
            return Ok(());
        }
        let listing = self.git(&self.sandbox.root.join("home/remote.git"), "rev-list --all --objects").out;
        let names = listing.lines().filter_map(|line| Some(line.split_once(' ')?.1));
        match names.filter(|name| !["", "dir"].contains(name)).find(|name| !self.added.contains(*name)) {
            Some(name) => Err(format!("published: the remote holds {name}, which nobody added")),
            None => Ok(()),
        }
    }
}
