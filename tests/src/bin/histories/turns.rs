//! Turns that fleetsh knows of, and `rewind` and `fork` after them.

use crate::{
    checkout::{Files, Names},
    commands::{KILLED, ensure},
    history::{History, Outcome},
};
use std::path::Path;

/// It holds a turn open while the history acts for it, and mends no landing.
pub const WORKER: &str = r#"case $0 in turn*) : > "$SANDBOX/began"; until rm "$SANDBOX/ended" 2>&-; do sleep 0.01; done ;; *) exit 1 ;; esac"#;

fn tokens(files: &Files) -> Names {
    files.tokens().into_keys().map(str::to_owned).collect()
}

impl History {
    /// No checkpoint has what git ignores.
    fn is_ignored(&mut self, root: &Path, name: &str) -> bool {
        self.git(root, &format!("check-ignore -q --no-index {name}")).code == 0
    }

    pub fn take_turn(&mut self, at: usize) -> Outcome {
        let (id, root) = (self.sessions[at].id.clone(), self.sessions[at].root.clone());
        self.sandbox.ok(&["send", &id, "turn"]);
        self.sandbox.until_file("../../began");
        std::fs::remove_file(self.sandbox.root.join("began")).unwrap();
        let before = Files::read(&root);
        let ignored: Names = before.0.keys().filter(|name| self.is_ignored(&root, name)).cloned().collect();
        self.steps.push(format!("{id}: a turn begins"));
        self.agent_acts(at);
        self.sandbox.write("../../ended", "");
        self.sandbox.until_row(&id, |row| !row["exit_code"].is_null() && row["pid"].is_null());
        let listed = self.sandbox.ok(&["rewind", &id]);
        let number: u32 = listed.lines().last().unwrap().split_whitespace().next().unwrap().parse().unwrap();
        let after = Files::read(&root);
        self.sessions[at].turns = number;
        self.sessions[at].written_in_turns.extend(tokens(&after).difference(&tokens(&before)).cloned());

        if self.random.u8(0..3) > 0 || !self.rewind_to(at, number - 1)? {
            return Ok(());
        }
        // An earlier rewind or a landing's turn may lie between the two.
        let is_plain = self.sandbox.ok(&["rewind", &id]).lines().count() == 1;
        let mut differing = before.differences(&Files::read(&root));
        differing.retain(|name| !ignored.contains(name) && !self.is_ignored(&root, name));
        ensure(differing.is_empty() || !is_plain, || format!("not rewound: {differing:?}"))
    }

    pub fn rewind(&mut self, at: usize) -> Outcome {
        let number = self.random.u32(0..=self.sessions[at].turns);
        self.rewind_to(at, number).map(drop)
    }

    /// Gives whether the rewind stands.
    fn rewind_to(&mut self, at: usize, number: u32) -> Result<bool, String> {
        let (id, root, kill_at) =
            (self.sessions[at].id.clone(), self.sessions[at].root.clone(), self.kill_at());
        let (before, listed) =
            (Files::read(&root), self.sandbox.run(&["undo", "--list"]).out.matches("rewind of").count());
        let effect = self.fleetsh(&["rewind", &id, &number.to_string()], kill_at)?;
        effect.changed_nothing()?;
        let (after, session) = (Files::read(&root), &mut self.sessions[at]);
        for (token, file) in before.without(&after) {
            ensure(session.written_in_turns.contains(token), || {
                format!("lost: rewind took {token} from {file}")
            })?;
        }
        session.touched.extend(before.differences(&after));
        session.written_in_turns.extend(tokens(&after).difference(&tokens(&before)).cloned());
        let is_recorded = self.sandbox.run(&["undo", "--list"]).out.matches("rewind of").count() > listed;
        if is_recorded && (effect.ran.code == KILLED || self.random.u8(0..4) == 0) {
            self.fleetsh(&["undo", "1"], None)?.changed_nothing()?;
        } else if effect.ran.code == 0 {
            return Ok(true);
        }
        ensure(Files::read(&root) == before, || {
            "lost: a rewind that was refused or undone has left changes".to_owned()
        })
        .map(|()| false)
    }

    pub fn fork(&mut self, at: usize) -> Outcome {
        let (id, root, kill_at) =
            (self.sessions[at].id.clone(), self.sessions[at].root.clone(), self.kill_at());
        let (before, work) = (Files::read(&root), self.sandbox.run(&["diff", &id]).out);
        let effect = self.fleetsh(&["fork", &id], kill_at)?;
        effect.changed_nothing()?;
        ensure(Files::read(&root) == before, || {
            "changed: fork wrote to the session that it copied".to_owned()
        })?;
        if effect.ran.code != 0 {
            return Ok(());
        }
        let fork = effect.ran.out.trim();
        let mut differing =
            before.differences(&Files::read(Path::new(self.sandbox.row(fork)["cwd"].as_str().unwrap())));
        differing.retain(|name| !self.is_ignored(&root, name));
        ensure(differing.is_empty(), || format!("not carried: the fork differs in {differing:?}"))?;
        let users = |line: &&str| line.starts_with("+# user") && !work.lines().any(|own| own == *line);
        let claimed = self.sandbox.run(&["diff", fork]).out.lines().find(users).map(str::to_owned);
        ensure(claimed.is_none(), || format!("not its work: the fork has {claimed:?}"))
    }
}
