//! A scratch home and project, with an environment that holds nothing of the caller's.

use crate::{
    Terminal,
    processes::{self, Process},
    until, until_true,
};
use nix::sys::signal::Signal;
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

const AGENT_PROGRAMS: [&str; 5] = ["claude", "codex", "codex-acp", "gemini", "opencode"];

/// Set by the scripts that run the tests.
pub fn setting(name: &str) -> PathBuf {
    std::env::var_os(name)
        .unwrap_or_else(|| panic!("{name} is not set: run the tests with scripts/test"))
        .into()
}

/// The system's programs, less any agent that is installed on the machine.
static SYSTEM_PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = setting("HOME").join(format!("system-programs-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    for entry in ["/usr/bin", "/bin", "/usr/sbin"].iter().flat_map(fs::read_dir).flatten().flatten() {
        let is_excluded =
            AGENT_PROGRAMS.iter().chain(&["fleetsh", "zellij", "gh"]).any(|name| entry.file_name() == *name);
        if !is_excluded && !folder.join(entry.file_name()).is_symlink() {
            symlink(entry.path(), folder.join(entry.file_name())).unwrap();
        }
    }
    folder
});

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

#[derive(Debug)]
pub struct Sandbox {
    pub root: PathBuf,
    pub project: PathBuf,
    pub environment: BTreeMap<String, String>,
    _folder: tempfile::TempDir,
}

impl Sandbox {
    pub fn untrusted() -> Self {
        Self::under("/tmp")
    }

    pub fn under(parent: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("fs").tempdir_in(parent).unwrap();
        let root = folder.path().to_owned();
        ["home/app", "bin", "run", "tmp"]
            .iter()
            .for_each(|name| fs::create_dir_all(root.join(name)).unwrap());
        symlink(setting("FLEETSH_BINARY"), root.join("bin/fleetsh")).unwrap();
        let inside = |name: &str| root.join(name).display().to_string();
        let environment = [
            ("HOME", inside("home")),
            ("PATH", format!("{}:{}", inside("bin"), SYSTEM_PROGRAMS.display())),
            ("XDG_RUNTIME_DIR", inside("run")),
            ("TMPDIR", inside("tmp")),
            ("SANDBOX", inside("")),
            ("LANG", "C.UTF-8".to_owned()),
            ("TERM", "xterm-256color".to_owned()),
            ("SHELL", "/bin/bash".to_owned()),
        ];
        let environment = environment.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let sandbox = Self { project: root.join("home/app"), root, environment, _folder: folder };
        sandbox.write(
            "../.gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
        sandbox
    }

    pub fn trusted() -> Self {
        let sandbox = Self::untrusted();
        sandbox.ok(&["trust"]);
        sandbox
    }

    /// With a worker that is this shell script, and a judge that always agrees.
    pub fn with_worker(script: &str) -> Self {
        let sandbox = Self::trusted();
        sandbox.program("worker", &format!("printf '%s\\n--\\n' \"$1\" >> \"$SANDBOX/prompts\"\n{script}"));
        sandbox.judge(r#"echo '{"verdict": "met", "reason": "It holds."}'"#);
        sandbox.configure("");
        sandbox
    }

    /// A repository of the files that this script makes, with a worker that runs each prompt as a script.
    pub fn with_repository(files: &str) -> Self {
        let sandbox = Self::with_worker("eval \"$1\"");
        sandbox.sh(files);
        sandbox.commit();
        sandbox
    }

    pub fn judge(&self, script: &str) {
        self.program(
            "judge",
            &format!("cat > \"$SANDBOX/judge-input\"; echo >> \"$SANDBOX/judge-calls\"\n{script}"),
        );
    }

    /// Settings, on top of the script worker and judge.
    pub fn configure(&self, more: &str) {
        let worker = "[agents.worker]\ndriver = 'command'\ncommand = ['worker', '{prompt}']\n[judge]\ncommand = ['judge']\n";
        self.settings(&format!("agent = 'worker'\n{more}\n{worker}"));
    }

    pub fn settings(&self, text: &str) {
        self.write("../.config/fleetsh/config.toml", text);
    }

    pub fn prompts(&self) -> Vec<String> {
        self.read("../../prompts").split_terminator("\n--\n").map(str::to_owned).collect()
    }

    pub fn judge_calls(&self) -> usize {
        self.read("../../judge-calls").len()
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.environment.insert(name.to_owned(), value.to_string());
    }

    /// Paths are relative to the project.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project.join(path)).unwrap_or_default()
    }

    pub fn has(&self, path: &str) -> bool {
        self.project.join(path).exists()
    }

    #[track_caller]
    pub fn until_file(&self, path: &str) {
        until_true(&format!("no file {path}"), || self.has(path));
    }

    /// Written by a child, since a file that this process holds open while another thread forks cannot be run.
    pub fn program(&self, name: &str, script: &str) {
        let path = self.root.join("bin").join(name);
        Ran::of(
            self.command("sh")
                .args(["-c", "rm -f \"$2\"; printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$2\"", "sh", script])
                .arg(&path),
        )
        .exits(0);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn link_tool(&self, tool: &str, programs: &[&str]) {
        for program in programs {
            let path = setting("FLEETSH_TOOLS").join(tool).join("bin").join(program);
            assert!(path.exists(), "{} is missing: run scripts/tools {tool}", path.display());
            let _ = symlink(path, self.root.join("bin").join(program));
        }
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(&self.environment).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::of(self.command("bash").args(["-ec", script])).exits(0).out.trim_end().to_owned()
    }

    pub fn commit(&self) {
        self.sh("git init -q && git add -A && git commit -q --allow-empty -m start");
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command("fleetsh").args(arguments))
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        self.run(arguments).exits(0).out.trim_end().to_owned()
    }

    /// Runs a line headless, and gives the session as JSON.
    #[track_caller]
    pub fn headless(&self, line: &str, code: i32) -> Value {
        self.run(&["-p", "--output-format", "json", line]).exits(code).json()
    }

    #[track_caller]
    pub fn background(&self, line: &str) -> String {
        self.ok(&["--bg", line])
    }

    #[track_caller]
    pub fn wait(&self, id: &str, code: i32) -> Value {
        let ran = self.run(&["wait", id, "--timeout", &format!("{}s", crate::patience().as_secs())]);
        assert_eq!(ran.code, code, "{}\n{}", ran.err, self.run(&["logs", id]).out);
        self.row(id)
    }

    pub fn rows(&self) -> Vec<Value> {
        self.run(&["agents", "--json"]).exits(0).json().as_array().unwrap().clone()
    }

    /// By id or name; null if there is none.
    pub fn row(&self, id: &str) -> Value {
        self.rows().into_iter().find(|row| row["id"] == id || row["name"] == id).unwrap_or_default()
    }

    #[track_caller]
    pub fn until_row(&self, id: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until(|| {
            Some(self.row(id))
                .filter(&holds)
                .ok_or_else(|| format!("{}\n{}", self.row(id), self.run(&["logs", id]).out))
        })
    }

    #[track_caller]
    pub fn wait_for_reason(&self, id: &str, reason: &str) -> Value {
        self.until_row(id, |row| row["reason"] == reason)
    }

    pub fn events(&self, id: &str, kind: &str) -> Vec<Value> {
        let records = self.ok(&["logs", "--json", id]);
        records
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|record| record["type"] == kind)
            .collect()
    }

    pub fn state(&self) -> PathBuf {
        self.root.join("home/.local/state/fleetsh")
    }

    pub fn terminal(&self, argv: &[&str]) -> Terminal {
        Terminal::open(self, argv, 24, 80)
    }

    pub fn processes(&self) -> Vec<Process> {
        processes::marked(&format!("={}/", self.root.display()))
    }

    /// A child has its parent's command line until it has started its own program, and is left out.
    pub fn running(&self, command: &str) -> Vec<Process> {
        let found: Vec<Process> =
            self.processes().into_iter().filter(|process| process.command.contains(command)).collect();
        let is_own = |process: &&Process| {
            process.parent().is_some_and(|parent| {
                !found.iter().any(|it| it.pid == parent && it.command == process.command)
            })
        };
        found.iter().filter(is_own).cloned().collect()
    }

    #[track_caller]
    pub fn until_gone(&self, command: &str) {
        until(|| {
            Some(self.running(command))
                .filter(|found| !found.is_empty())
                .map_or(Ok(()), |found| Err(found[0].command.clone()))
        });
    }

    pub fn kill_host(&self, id: &str) {
        let host = until(|| match &self.running(&format!("fleetsh host {id}"))[..] {
            [host] => Ok(host.clone()),
            hosts => Err(format!("{} hosts", hosts.len())),
        });
        host.signal(Signal::SIGKILL);
    }

    /// Stops them all first, so that none reacts to another's end.
    fn end_processes(&self) {
        let mut killed = Vec::new();
        until(|| {
            let found = self.processes();
            for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
                found.iter().for_each(|process| process.signal(signal));
            }
            killed.extend(found.iter().cloned());
            killed.retain(Process::has_files_open);
            found.first().or(killed.first()).map_or(Ok(()), |process| Err(process.command.clone()))
        });
    }

    /// Ends every process and empties the runtime directory, as a reboot does.
    pub fn reboot(&self) {
        self.end_processes();
        fs::remove_dir_all(self.root.join("run")).unwrap();
        fs::create_dir(self.root.join("run")).unwrap();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.end_processes();
    }
}
