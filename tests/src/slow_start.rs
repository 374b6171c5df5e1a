//! A session that is held between its making and its first line.

use crate::Sandbox;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use std::{
    fs::{self, File},
    process::{Child, Stdio},
};

pub struct SlowStart {
    launcher: Child,
    /// The host reads it as it starts, and so waits until it is closed.
    pipe: File,
}

impl Sandbox {
    /// The session is named `it`.
    pub fn start_slowly(&self, line: &str) -> SlowStart {
        let sessions = self.state().join("sessions");
        self.configure(&format!(
            "[worktree]\nsetup = 'cd {}/.new-* && mkfifo watched.json'",
            sessions.display()
        ));
        let mut command = self.command("fleetsh");
        command
            .args(["--bg", "--worktree", "--name", "it", line])
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let launcher = command.spawn().unwrap();
        let row = self.until_row("it", |row| !row.is_null());
        let path = sessions.join(row["id"].as_str().unwrap()).join("watched.json");
        let pipe = File::options().write(true).open(&path).unwrap();
        fs::remove_file(path).unwrap();
        SlowStart { launcher, pipe }
    }
}

impl SlowStart {
    /// So that it neither sends the line nor gives up on the host.
    pub fn freeze_launcher(&self) {
        kill(Pid::from_raw(self.launcher.id().cast_signed()), Signal::SIGSTOP).unwrap();
    }

    pub fn kill_launcher(mut self) {
        self.launcher.kill().unwrap();
        self.launcher.wait().unwrap();
    }

    pub fn finish(self) {
        drop(self.pipe);
        let output = self.launcher.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
