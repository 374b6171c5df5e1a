//! Task lists, with a worker that does what they ask.

use crate::{Sandbox, until};
use serde_json::Value;

/// It makes `made/NAME`, after the task's own script if it has one, and notes each turn.
const WORKER: &str = r#"name=$(echo "$1" | grep -o 'made/[a-z0-9-]*' | head -1 | cut -d/ -f2)
echo "$name" >> "$SANDBOX/turns"
if [ -e "$SANDBOX/bin/task-$name" ]; then "task-$name" "$1" || exit 0; fi
mkdir -p made; touch "made/$name""#;

pub const UNTIL_GO: &str = r#"until [ -e "$SANDBOX/go" ]; do sleep 0.02; done"#;

/// An item whose task is to make `made/NAME`. `options` go in its bracket.
pub fn item(name: &str, options: &str) -> String {
    format!("- [ ] `test -e made/{name}` passes (name: {name}, {options})\n")
}

impl Sandbox {
    /// A repository with this list in `tasks.md`.
    pub fn with_list(list: &str) -> Self {
        let sandbox = Self::with_worker(WORKER);
        sandbox.write("tasks.md", list);
        sandbox.commit();
        sandbox
    }

    /// The worker runs this first, and gives the turn up if it fails.
    pub fn before_task(&self, name: &str, script: &str) {
        self.program(&format!("task-{name}"), script);
    }

    /// The tasks that the worker has had a turn on, in order.
    pub fn turns(&self) -> Vec<String> {
        self.read("../../turns").lines().map(str::to_owned).collect()
    }

    /// What is in `made` on this branch, on one line.
    pub fn made_on(&self, branch: &str) -> String {
        self.sh(&format!("git ls-tree --name-only {branch} made/ | cut -d/ -f2 | xargs"))
    }

    /// The oldest; null if there is none.
    pub fn backlog(&self) -> Value {
        self.run(&["backlog", "list", "--json"]).exits(0).json()[0].clone()
    }

    pub fn task(&self, name: &str) -> Value {
        self.backlog()["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|task| task["name"] == name)
            .cloned()
            .unwrap_or_default()
    }

    #[track_caller]
    pub fn until_backlog(&self, holds: impl Fn(&Value) -> bool) -> Value {
        until(|| {
            Some(self.backlog())
                .filter(&holds)
                .ok_or_else(|| format!("{}\n{}", self.run(&["backlog", "show"]).out, self.runner_log()))
        })
    }

    /// Gives the summary. It fails in time, where `--wait` alone would hang.
    #[track_caller]
    pub fn finish_backlog(&self, code: i32) -> String {
        self.until_backlog(|backlog| backlog["state"] != "running");
        self.run(&["backlog", "show", "--wait"]).exits(code).out
    }

    pub fn runner_log(&self) -> String {
        self.sh(&format!("cat {}/backlogs/*/runner.log || true", self.state().display()))
    }

    pub fn worktree_count(&self) -> usize {
        std::fs::read_dir(self.state().join("worktrees")).into_iter().flatten().count()
    }
}
