//! `land`, with kills of any of its processes, and what must hold after it.

use crate::{
    checkout::{Files, Names},
    commands::ensure,
    history::{History, Outcome},
};
use fleetsh_tests::{sandbox::Ran, until_true};
use nix::sys::signal::Signal;
use std::{
    process::Stdio,
    sync::Mutex,
    time::{Duration, Instant},
};

/// It notes each tree that passes. Any two agents' own files pass alone, and fail together.
pub const CHECK: &str =
    r#"! test -e new.txt -a -e dir/made.txt && git rev-parse 'HEAD^{tree}' >> "$SANDBOX/passed""#;
/// The arguments of the processes that a kill may be aimed at.
const VICTIMS: [&[&str]; 4] = [
    &["run-queue"],
    &["fleetsh host"],
    &["run-queue", "fleetsh host"],
    &["run-queue", "fleetsh host", "fleetsh supervise", "fleetsh land"],
];

/// How long a landing last took, so that a kill can come anywhere in it.
static DURATION: Mutex<Duration> = Mutex::new(Duration::from_millis(300));

impl History {
    fn ask_git(&self, line: &str) -> Ran {
        Ran::of(self.sandbox.command("git").args(line.split(' ')))
    }

    fn tip(&self, branch: &str) -> String {
        self.ask_git(&format!("rev-parse {branch}")).out.trim().to_owned()
    }

    /// Each line of the commit that is a token, as often as it occurs.
    pub fn tokens_in(&self, commit: &str) -> Vec<String> {
        self.ask_git(&format!("grep -h ^#.[a-z] {commit}")).out.lines().map(str::to_owned).collect()
    }

    /// The user's files that differ from their commit, and what they have staged.
    fn uncommitted(&self) -> (Names, String) {
        let status = self.ask_git("--no-optional-locks status --porcelain -uall --ignored --no-renames").out;
        (status.lines().map(|line| line[3..].to_owned()).collect(), self.ask_git("diff --cached").out)
    }

    /// Runs it to its end, however it is cut off. Gives whether a kill was aimed at it.
    fn run_landing(&mut self, arguments: &[&str]) -> (Ran, bool) {
        let (started, is_killed) = (Instant::now(), self.random.bool());
        let mut command = self.sandbox.command("fleetsh");
        let child = command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        if is_killed {
            let usual = *DURATION.lock().unwrap();
            std::thread::sleep(usual.mul_f64(self.random.f64()));
            for name in *self.random.choice(&VICTIMS).unwrap() {
                self.sandbox.running(name).iter().for_each(|process| process.signal(Signal::SIGKILL));
            }
        }
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let ran = Ran {
            code: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        };
        if !is_killed && ran.out.contains("Landed on") {
            *DURATION.lock().unwrap() = started.elapsed();
        }
        (ran, is_killed)
    }

    pub fn land(&mut self, sessions: &[usize]) -> Outcome {
        let (branch, ids) =
            (self.pick(&["main", "main", "side"]), sessions.iter().map(|at| self.sessions[*at].id.clone()));
        let ids: Vec<String> = ids.collect();
        let (old_tip, files, (dirty, staged)) = (self.tip(branch), self.users_files(), self.uncommitted());
        let work: Vec<Files> = sessions.iter().map(|at| Files::read(&self.sessions[*at].root)).collect();
        let arguments: Vec<&str> =
            ["land", "--onto", branch].into_iter().chain(ids.iter().map(String::as_str)).collect();
        let (ran, is_killed) = self.run_landing(&arguments);
        self.steps.push(format!(
            "fleetsh {} -> {} killed: {is_killed} {}{}",
            arguments.join(" "),
            ran.code,
            ran.out,
            ran.err
        ));
        self.check_claims()?;
        if is_killed {
            self.sandbox.run(&["revive"]);
            ids.iter().for_each(|id| drop(self.sandbox.run(&["wait", id])));
        }
        // One that waits for the user would land in the middle of a later step.
        ids.iter().for_each(|id| drop(self.sandbox.run(&["stop", id])));
        until_true("the queue never ended", || self.sandbox.processes().is_empty());
        let (tip, now) = (self.tip(branch), self.users_files());
        let outcome = match (ran.code, tip == old_tip) {
            (_, false) => "moved the branch",
            (0, true) => "ok",
            _ => "refused",
        };
        self.outcomes.push(format!("land {}{outcome}", if is_killed { "killed, " } else { "" }));
        ensure(is_killed || (ran.code != 1 && !ran.err.contains(" failed: ")), || {
            format!("error: land gave {}", ran.err)
        })?;

        let changed = files.differences(&now);
        ensure(changed.is_disjoint(&dirty), || {
            format!("lost: land wrote {changed:?}, of which the user had {dirty:?}")
        })?;
        let (dirty_now, staged_now) = self.uncommitted();
        let is_left_dirty = dirty_now.iter().any(|name| changed.contains(name));
        ensure(!is_left_dirty, || format!("half moved: {dirty_now:?} after {changed:?}"))?;
        ensure(staged_now.lines().all(|line| staged.contains(line)), || {
            format!("git state: land staged {staged_now}")
        })?;
        self.changed_in_checkout.extend(changed);
        self.delivered.extend(now.without(&files).into_iter().map(|(token, _)| token.to_owned()));
        for (at, before) in sessions.iter().zip(&work) {
            self.check_worktree(*at, before)?;
        }
        self.check_claims()?;
        if tip == old_tip { Ok(()) } else { self.check_move(&old_tip, &tip, sessions) }
    }

    /// Work that goes back to its agent is first moved onto the branch, with all of the agent's lines.
    fn check_worktree(&mut self, at: usize, before: &Files) -> Outcome {
        let (session, after) = (&self.sessions[at], Files::read(&self.sessions[at].root));
        if after == *before {
            return Ok(());
        }
        let went_back = self.sandbox.ok(&["logs", &session.id]).contains("goes back to the agent");
        ensure(went_back, || "changed: land wrote to a worktree".to_owned())?;
        for (token, file) in before.without(&after) {
            let is_lost = token.starts_with(&session.prefix) && !self.delivered.contains(token);
            ensure(!is_lost, || format!("lost: land took {token} from its worktree's {file}"))?;
        }
        self.outcomes.push("land went back to the agent".to_owned());
        self.is_over = true;
        Ok(())
    }

    fn check_move(&mut self, old_tip: &str, tip: &str, sessions: &[usize]) -> Outcome {
        ensure(self.ask_git(&format!("merge-base --is-ancestor {old_tip} {tip}")).code == 0, || {
            "lost: the branch's commits".to_owned()
        })?;
        let is_checked = self.sandbox.read("../../passed").contains(&self.tip(&format!("{tip}^{{tree}}")));
        ensure(is_checked, || format!("unchecked: {tip}"))?;
        let (old, new) = (self.tokens_in(old_tip), self.tokens_in(tip));
        let sessions: Vec<_> = sessions.iter().map(|at| &self.sessions[*at]).collect();
        let times = |all: &[String], token: &String| all.iter().filter(|it| *it == token).count();
        for token in &new {
            ensure(times(&new, token) <= times(&old, token).max(1), || format!("twice: {token}"))?;
        }
        for commit in self.ask_git(&format!("rev-list {old_tip}..{tip}")).out.lines() {
            for token in self.tokens_in(commit).iter().filter(|token| !old.contains(token)) {
                // An agent may take back a deletion of its own that has landed.
                let was_there = || {
                    !self.ask_git(&format!("log -G^{}$ {old_tip}", token.replace(' ', "."))).out.is_empty()
                };
                let is_its_own = sessions.iter().any(|it| {
                    token.starts_with(&it.prefix) || (it.overwritten.contains(token) && was_there())
                });
                ensure(is_its_own, || format!("not its work: {token} is in {commit}"))?;
            }
        }
        for token in old.iter().filter(|token| !new.contains(token)) {
            let is_edited = |it: &&crate::history::Session| {
                it.overwritten.contains(token) || it.has_wiped_unseen || token.starts_with(&it.prefix)
            };
            ensure(sessions.iter().any(is_edited), || format!("lost: land took {token}"))?;
        }
        let landed = self.ask_git(&format!("ls-tree -r --name-only {tip}")).out;
        let is_work = |name: &&str| sessions.iter().any(|it| it.touched.contains(*name));
        self.added.extend(landed.lines().filter(is_work).map(str::to_owned));
        self.delivered.extend(new.into_iter().filter(|token| !old.contains(token)));
        Ok(())
    }

    /// Nothing is called landed that is not on its branch.
    pub fn check_claims(&self) -> Outcome {
        for work in
            self.sandbox.rows().iter().map(|row| &row["work"]).filter(|work| work["state"] == "landed")
        {
            let (commit, branch) = (work["commit"].as_str().unwrap(), work["branch"].as_str().unwrap());
            let is_there = self.ask_git(&format!("merge-base --is-ancestor {commit} {branch}")).code == 0;
            ensure(is_there, || format!("misreported: {commit} is not on {branch}"))?;
        }
        Ok(())
    }
}
