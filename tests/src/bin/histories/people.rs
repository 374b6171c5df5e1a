//! What the user and the agents do with their files and with git.

use crate::{
    checkout::{Files, Names, is_token},
    history::{History, TRACKED},
};
use std::{fs, path::Path};

const USERS_OWN: [&str; 2] = [".env", "notes"];
const AGENTS_OWN: [&str; 2] = ["new.txt", "dir/made.txt"];

impl History {
    fn token(&mut self, prefix: &str) -> String {
        self.tokens_made += 1;
        format!("{prefix}{}", self.tokens_made)
    }

    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        self.random.choice(choices).unwrap()
    }

    /// Replaces, adds or deletes a line, or makes or deletes the file.
    fn edit(&mut self, top: &Path, name: &str, prefix: &str) {
        let (path, token) = (top.join(name), self.token(prefix));
        let text = fs::read_to_string(&path).unwrap_or_default();
        let mut lines: Vec<&str> = text.lines().collect();
        let places: Vec<usize> = (0..lines.len()).filter(|at| is_token(lines[*at])).collect();
        match (self.random.u8(0..20), self.random.choice(places)) {
            (0, Some(_)) => lines.clear(),
            (1, Some(at)) => drop(lines.remove(at)),
            (2..11, Some(at)) => lines[at] = &token,
            (11..16, Some(at)) => lines.insert(at + 1, &token),
            _ => lines.push(&token),
        }
        self.steps.push(format!(
            "{}: {name} = {:?}",
            top.file_name().unwrap().display(),
            lines.iter().filter(|it| is_token(it)).collect::<Vec<_>>()
        ));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if lines.is_empty() { fs::remove_file(path) } else { fs::write(path, lines.join("\n") + "\n") }
            .unwrap();
    }

    fn ignore(&mut self, top: &Path, name: &str, prefix: &str) {
        let (path, token) = (top.join(".gitignore"), self.token(prefix));
        self.steps.push(format!("{}: ignore {name} {token}", top.file_name().unwrap().display()));
        fs::write(&path, format!("{}{token}\n{name}\n", fs::read_to_string(&path).unwrap_or_default()))
            .unwrap();
    }

    /// Stages one file or all, and gives their names.
    fn stage(&mut self, top: &Path) -> Names {
        let all: Names = Files::read(top).0.into_keys().collect();
        let one = self.random.choice(&all).cloned().filter(|_| self.random.u8(0..3) > 0);
        self.git(top, &one.as_ref().map_or("add -A".to_owned(), |name| format!("add {name}")));
        let names = one.map_or(all, |name| [name].into());
        self.added.extend(names.clone());
        names
    }

    pub fn user_acts(&mut self) {
        let (top, before) = (self.sandbox.project.clone(), self.users_files());
        match self.random.u8(0..20) {
            0..11 => {
                let name = self.pick(&[&TRACKED[..], &USERS_OWN].concat());
                self.edit(&top, name, "# user ");
            }
            11 => {
                let name = self.pick(&USERS_OWN);
                self.ignore(&top, name, "# user ");
            }
            12 | 13 => {
                let names = self.stage(&top);
                self.added_by_user.extend(names);
            }
            14..17 => {
                let name = self.pick(&TRACKED);
                self.edit(&top, name, "# user ");
                self.git(&top, "commit -qam user");
            }
            17 => {
                let branch = self.pick(&["main", "side"]);
                self.git(&top, &format!("checkout -q {branch}"));
            }
            18 => {
                self.has_pushed = true;
                self.git(&top, "push -q --mirror origin");
            }
            _ => drop(self.git(&top, "prune --expire=now")),
        }
        self.changed_in_checkout.extend(before.differences(&self.users_files()));
    }

    /// Runs something that the agent does on purpose to the files, and notes what that changed.
    fn on_purpose(&mut self, session: usize, act: impl FnOnce(&mut Self, &Path, &str)) {
        let (root, prefix) = (self.sessions[session].root.clone(), self.sessions[session].prefix.clone());
        let before = Files::read(&root);
        act(self, &root, &prefix);
        let (after, session) = (Files::read(&root), &mut self.sessions[session]);
        session.touched.extend(before.differences(&after));
        session.overwritten.extend(before.without(&after).into_iter().map(|(token, _)| token.to_owned()));
    }

    /// Keeps both sides of each conflict.
    fn resolve_conflicts(&mut self, session: usize) {
        let root = self.sessions[session].root.clone();
        for name in self.git(&root, "diff --name-only --diff-filter=U").out.lines() {
            let text = fs::read_to_string(root.join(name)).unwrap_or_default();
            let kept = text.lines().filter(|line| !line.starts_with(['<', '=', '>']));
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), kept.map(|line| format!("{line}\n")).collect::<String>()).unwrap();
            self.sessions[session].touched.insert(name.to_owned());
            self.added.insert(name.to_owned());
            self.git(&root, &format!("add -f {name}"));
        }
    }

    fn rebase(&mut self, session: usize) {
        let (root, onto) = (self.sessions[session].root.clone(), self.pick(&["main", "main", "side"]));
        let mut ran = self.git(&root, &format!("rebase -q --autostash {onto}"));
        for _ in 0..4 {
            if ran.code == 0 {
                break;
            }
            self.resolve_conflicts(session);
            ran = self.git(&root, "rebase --continue");
        }
        if ran.code != 0 {
            self.git(&root, "rebase --abort");
        }
        self.resolve_conflicts(session);
    }

    pub fn agent_acts(&mut self, session: usize) {
        let root = self.sessions[session].root.clone();
        let choice = self.random.u8(0..40);
        self.sessions[session].has_changed_base |= matches!(choice, 26..35);
        match choice {
            0..17 => self.on_purpose(session, |history, root, prefix| {
                let name = history.pick(&[&TRACKED[..], &TRACKED, &USERS_OWN[1..], &AGENTS_OWN].concat());
                history.edit(root, name, prefix);
            }),
            17..19 => {
                let name = self.pick(&[".env", ".env", "notes", "b.txt", "new.txt"]);
                self.on_purpose(session, |history, root, prefix| history.ignore(root, name, prefix));
                self.git(&root, &format!("rm -q --cached {name}"));
                // Taking a tracked file out of git is an edit of it, which deletes it at the next clean.
                if self.added_by_user.contains(name) {
                    let text = fs::read_to_string(root.join(name)).unwrap_or_default();
                    self.sessions[session].touched.insert(name.to_owned());
                    self.sessions[session].overwritten.extend(text.lines().map(String::from));
                }
            }
            19..24 => {
                self.stage(&root);
                self.git(&root, "commit -qm agent");
            }
            24 | 25 => {
                self.has_pushed = true;
                self.git(&root, "push -q -f origin HEAD");
            }
            26..29 => self.rebase(session),
            29 | 30 => {
                let (from, number) = (self.pick(&["main", "side"]), self.token(""));
                self.git(&root, &format!("checkout -q -f -b clean-{number} {from}"));
            }
            31..35 => {
                let line = self.pick(&[
                    "reset -q --hard",
                    "reset -q --hard HEAD~1",
                    "reset -q --soft HEAD~1",
                    "commit -q -a --amend -m again",
                ]);
                self.git(&root, line);
            }
            35 | 36 => {
                self.sessions[session].has_wiped_unseen = true;
                let line = self.pick(&["clean -qfd", "clean -qfdx", "checkout -q -- ."]);
                self.git(&root, line);
            }
            _ => {
                self.added.extend(Files::read(&root).0.into_keys());
                let line = self.pick(&["stash", "stash -u"]);
                if self.git(&root, line).out.starts_with("Saved") && self.random.bool() {
                    self.git(&root, "stash pop -q");
                }
            }
        }
    }
}
