//! Sessions with work to land.

use crate::Sandbox;

/// Keeps both sides of each conflict.
pub const KEEP_BOTH: &str = "grep -rl '^<<<<<<<' --exclude=.git . | xargs -r sed -i '/^[<=>]\\{7\\}/d'";

impl Sandbox {
    /// A repository whose worker runs its prompt as a script, and `mend` when its work comes back.
    pub fn with_mender(files: &str, mend: &str) -> Self {
        let sandbox = Self::with_worker(
            r#"case "$1" in *"could not be delivered"* | *"has been pushed"*) mend ;; *) eval "$1" ;; esac"#,
        );
        sandbox.program("mend", mend);
        sandbox.sh(files);
        sandbox.commit();
        sandbox
    }

    /// A session with a worktree, whose agent has run this script.
    #[track_caller]
    pub fn work(&self, name: &str, script: &str) {
        self.ok(&["-p", "--worktree", "--name", name, script]);
    }

    /// The same, as a goal with this check. Its later turns run `mend`.
    #[track_caller]
    pub fn achieve(&self, name: &str, script: &str, check: &str) {
        self.ok(&["-p", "--worktree", "--name", name, &self.goal_line(name, script, check)]);
    }

    pub fn goal_line(&self, name: &str, script: &str, check: &str) -> String {
        let first = format!("$SANDBOX/{name}-began");
        self.program(
            &format!("do-{name}"),
            &format!("if [ -e {first} ]; then mend; else touch {first}; {script}; fi"),
        );
        format!("/goal --run do-{name} --check \"{check}\"")
    }

    /// A project's test that notes each of its runs in `runs`.
    pub fn project_check(&self, script: &str) {
        self.program("check", &format!("git rev-parse 'HEAD^{{tree}}' >> \"$SANDBOX/runs\"\n{script}"));
        self.configure("[checks]\ntest = 'check'");
    }

    /// The trees that it has run on.
    pub fn check_runs(&self) -> Vec<String> {
        self.read("../../runs").lines().map(str::to_owned).collect()
    }

    pub fn work_state(&self, id: &str) -> String {
        self.row(id)["work"]["state"].as_str().unwrap_or_default().to_owned()
    }

    /// Oldest first, on one line.
    pub fn subjects(&self, revision: &str) -> String {
        self.sh(&format!("git log --reverse --format=%s {revision} | paste -sd'|'"))
    }
}
