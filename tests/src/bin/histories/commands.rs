//! fleetsh's own commands, some of them killed, and what must hold after each.

use crate::{
    checkout::{Files, Names, git_state},
    history::{History, Outcome, Session},
};
use fleetsh_tests::{sandbox::Ran, until_true};
use nix::{sys::signal::killpg, unistd::Pid};
use std::{
    collections::BTreeMap,
    os::unix::process::CommandExt,
    process::Stdio,
    sync::Mutex,
    time::{Duration, Instant},
};

pub const KILLED: i32 = -1;
const KILLED_ONE_IN: u8 = 6;

/// How long each command last took when it did something, so that a kill can land anywhere in it.
static DURATIONS: Mutex<BTreeMap<String, Duration>> = Mutex::new(BTreeMap::new());

pub struct Effect {
    pub ran: Ran,
    before: Files,
    after: Files,
}

pub fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Outcome {
    if holds { Ok(()) } else { Err(problem()) }
}

impl Effect {
    pub fn changed_nothing(&self) -> Outcome {
        ensure(self.before == self.after, || {
            format!("changed: {:?}, after {:?}", self.before.differences(&self.after), self.ran)
        })
    }
}

impl History {
    /// `kill_at` is the share of its usual time after which it is killed.
    pub fn fleetsh(&mut self, arguments: &[&str], kill_at: Option<f64>) -> Result<Effect, String> {
        let (before, git_before, started) =
            (self.users_files(), git_state(&self.sandbox.project), Instant::now());
        let undoes_a_landing = arguments[0] == "undo" && self.is_a_landing(arguments[1]);
        let mut command = self.sandbox.command("fleetsh");
        let mut child = command
            .args(arguments)
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let group = Pid::from_raw(child.id().cast_signed());
        if let Some(share) = kill_at {
            let usual = DURATIONS.lock().unwrap().get(arguments[0]).copied().unwrap_or_default();
            std::thread::sleep(usual.mul_f64(share));
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        until_true("its git never ended", || killpg(group, None).is_err());
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let ran = Ran {
            code: output.status.code().unwrap_or(KILLED),
            out: text(&output.stdout),
            err: text(&output.stderr),
        };
        let after = self.users_files();
        if ran.code == 0 && kill_at.is_none() && (arguments[0] != "merge" || before != after) {
            DURATIONS.lock().unwrap().insert(arguments[0].to_owned(), started.elapsed());
        }
        self.steps.push(format!("fleetsh {} -> {} {}{}", arguments.join(" "), ran.code, ran.out, ran.err));
        let outcome = match (ran.code, before == after) {
            (KILLED, true) => "killed",
            (KILLED, false) => "killed after writing",
            (0, true) => "ok",
            (0, false) => "wrote files",
            _ => "refused",
        };
        self.outcomes.push(format!("{} {outcome}", arguments[0].replace("-p", "start")));
        self.changed_in_checkout.extend(before.differences(&after));
        ensure(undoes_a_landing || git_state(&self.sandbox.project) == git_before, || {
            format!("git state: {} changed the user's", arguments[0])
        })?;
        ensure(ran.code <= 1 && !ran.err.contains(" failed: "), || {
            format!("error: {arguments:?} gave {}", ran.err.lines().next().unwrap_or(""))
        })?;
        Ok(Effect { ran, before, after })
    }

    fn is_a_landing(&self, number: &str) -> bool {
        let list = self.sandbox.run(&["undo", "--list"]).out;
        list.lines()
            .any(|line| line.trim_start().starts_with(&format!("{number} ")) && line.contains("landing of"))
    }

    /// Most of a command's time goes on looking, so kills lean toward its end.
    pub fn kill_at(&mut self) -> Option<f64> {
        let (is_killed, share) = (self.random.u8(0..KILLED_ONE_IN) == 0, self.random.f64().sqrt());
        is_killed.then_some(share)
    }

    pub fn start_session(&mut self) -> Outcome {
        let start = ["-p", "--trust", "--worktree", "--output-format=json", "!true"];
        let effect = self.fleetsh(&start, None)?;
        effect.changed_nothing()?;
        ensure(effect.ran.code == 0, || format!("error: no session: {}", effect.ran.err))?;
        let (row, prefix) = (effect.ran.json(), format!("# agent{} ", self.sessions.len()));
        let (id, root) = (row["id"].as_str().unwrap().to_owned(), row["cwd"].as_str().unwrap().into());
        let session = Session { id, root, prefix, ..Session::default() };
        let ignored = effect.before.0.get(".gitignore").cloned().unwrap_or_default();
        let mut missing = effect.before.differences(&Files::read(&session.root));
        missing.retain(|name| !ignored.lines().any(|line| line == name));
        self.sessions.push(session);
        ensure(missing.is_empty(), || format!("not carried: {missing:?}"))
    }

    /// The agent's tokens that never reached the user, in files that `said` does not name.
    fn undelivered(&self, session: usize, files: &Files, said: &str) -> Vec<String> {
        let is_missing = |(token, file): &(&str, &str)| {
            token.starts_with(&self.sessions[session].prefix)
                && !self.delivered.contains(*token)
                && !said.contains(file)
        };
        files
            .tokens()
            .into_iter()
            .filter(is_missing)
            .map(|(token, file)| format!("{token} in {file}"))
            .collect()
    }

    pub fn merge(&mut self, at: usize) -> Outcome {
        let (id, kill_at) = (self.sessions[at].id.clone(), self.kill_at());
        let work = Files::read(&self.sessions[at].root);
        let effect = self.fleetsh(&["merge", &id], kill_at)?;
        let (Effect { ran, before, after }, session) = (&effect, &self.sessions[at]);
        ensure(work == Files::read(&session.root), || "changed: merge wrote to the worktree".to_owned())?;
        for (token, file) in before.without(after) {
            let is_edited = session.overwritten.contains(token)
                || (session.has_wiped_unseen && session.touched.contains(file));
            ensure(is_edited || token.starts_with(&session.prefix), || {
                format!("lost: merge took {token} from {file}")
            })?;
        }
        let changed = before.differences(after);
        ensure(changed.is_subset(&session.touched), || format!("not its work: merge wrote {changed:?}"))?;
        self.delivered.extend(after.without(before).into_iter().map(|(token, _)| token.to_owned()));
        match ran.code {
            0 => {
                let listed: Names = ran
                    .out
                    .lines()
                    .filter_map(|line| Some(line.strip_prefix("  ")?[2..].to_owned()))
                    .collect();
                ensure(listed == changed, || {
                    format!("misreported: merge listed {listed:?} and wrote {changed:?}")
                })?;
                let named: String = ran.out.lines().filter(|line| line.starts_with("Not merged")).collect();
                let missing = self.undelivered(at, &work, &named);
                ensure(missing.is_empty(), || format!("not delivered: {missing:?}"))
            }
            KILLED => Ok(()),
            _ => {
                let may_conflict =
                    session.has_changed_base || !session.touched.is_disjoint(&self.changed_in_checkout);
                ensure(may_conflict, || format!("refused: {}", ran.err))?;
                effect.changed_nothing()
            }
        }
    }

    fn is_listed(&self, at: usize) -> bool {
        !self.sandbox.row(&self.sessions[at].id).is_null()
    }

    pub fn remove(&mut self, at: usize) -> Outcome {
        let (id, root, kill_at) =
            (self.sessions[at].id.clone(), self.sessions[at].root.clone(), self.kill_at());
        let (work, commit) = (Files::read(&root), self.git(&root, "rev-parse HEAD").out);
        let is_forced = self.random.bool();
        let effect = self.fleetsh(&["rm", &id, "--force"][..2 + usize::from(is_forced)], kill_at)?;
        effect.changed_nothing()?;
        if effect.ran.code != 0 && self.is_listed(at) {
            return ensure(work == Files::read(&root), || {
                "lost: a session that was not removed has lost files".to_owned()
            });
        }
        let missing = self.undelivered(at, &work, &effect.ran.err);
        self.sessions[at].removed = Some((work, commit));
        ensure(is_forced || effect.ran.code == KILLED || missing.is_empty(), || {
            format!("not delivered: rm took {missing:?}")
        })
    }

    pub fn undo(&mut self, number: usize) -> Outcome {
        let (kill_at, number) = (self.kill_at(), number.to_string());
        let is_a_landing = self.is_a_landing(&number);
        let listed = self.sandbox.run(&["undo", "--list"]).out.lines().count();
        let mut effect = self.fleetsh(&["undo", &number], kill_at)?;
        if is_a_landing {
            self.check_claims()?;
            // Until it is run again, the checkout may be ahead of its branch.
            if effect.ran.code == KILLED
                && self.sandbox.run(&["undo", "--list"]).out.lines().count() == listed
            {
                effect = Effect { before: effect.before, ..self.fleetsh(&["undo", &number], None)? };
            }
        }
        if effect.ran.code == 1 {
            return effect.changed_nothing();
        }
        for (token, file) in effect.before.without(&effect.after) {
            ensure(self.delivered.remove(token), || format!("lost: undo took {token} from {file}"))?;
        }
        if is_a_landing {
            let mut kept = [self.tokens_in("main"), self.tokens_in("side")].concat();
            kept.extend(effect.after.tokens().into_keys().map(str::to_owned));
            self.delivered.extend(kept);
        }
        self.delivered
            .extend(effect.after.without(&effect.before).into_iter().map(|(token, _)| token.to_owned()));
        for at in 0..self.sessions.len() {
            if self.sessions[at].removed.is_some() && self.is_listed(at) {
                let ((work, commit), root) =
                    (self.sessions[at].removed.take().unwrap(), self.sessions[at].root.clone());
                let now = Files::read(&root);
                ensure(now == work, || format!("lost: undo left {:?} different", now.differences(&work)))?;
                ensure(self.git(&root, "log -1 --format=%H").out == commit, || {
                    "lost: undo left another commit".to_owned()
                })?;
            }
        }
        Ok(())
    }

    pub fn bring_back_removed(&mut self) -> Outcome {
        for _ in 0..20 {
            let Some(id) = self.sessions.iter().find(|it| it.removed.is_some()).map(|it| it.id.clone())
            else {
                return Ok(());
            };
            let list = self.sandbox.run(&["undo", "--list"]).out;
            let line = list.lines().position(|line| line.contains("rm of") && line.contains(&id));
            self.undo(line.ok_or_else(|| format!("lost: the rm of {id} cannot be undone"))? + 1)?;
        }
        Err("lost: undo does not bring a session back".to_owned())
    }

    pub fn collect(&mut self) -> Outcome {
        let before: Vec<Files> = self.sessions.iter().map(|session| Files::read(&session.root)).collect();
        let kill_at = self.kill_at();
        let effect = self.fleetsh(&["gc"], kill_at)?;
        if effect.ran.code == KILLED {
            self.fleetsh(&["gc"], None)?;
        }
        for (session, files) in
            self.sessions.iter().zip(before).filter(|(session, _)| session.removed.is_none())
        {
            let has_work = files.tokens().keys().any(|token| token.starts_with(&session.prefix));
            ensure(Files::read(&session.root) == files || !(has_work || session.root.exists()), || {
                "lost: gc took work".to_owned()
            })?;
        }
        effect.changed_nothing()
    }
}
