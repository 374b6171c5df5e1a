//! Real zellij, on a socket of its own.

use crate::{Sandbox, Terminal, sandbox::Ran};

pub const SESSION: &str = "test";

impl Sandbox {
    pub fn use_zellij(&mut self) {
        let version = std::env::var("FLEETSH_ZELLIJ").ok().filter(|version| !version.is_empty());
        self.link_tool(&format!("zellij-{}", version.as_deref().unwrap_or("0.43.1")), &["zellij"]);
        self.set("ZELLIJ_SOCKET_DIR", self.root.join("run/zellij").display());
        let settings = format!(
            "session_name \"{SESSION}\"\nshow_startup_tips false\nshow_release_notes false\nsession_serialization false\n"
        );
        self.write("../.config/zellij/config.kdl", &settings);
        self.write("../.bashrc", "PS1='shell$ '\n");
    }

    /// `fleetsh zellij`, past its first question.
    pub fn open_zellij(&self, rows: u16, columns: u16) -> Terminal {
        let terminal = Terminal::open(self, &["fleetsh", "zellij"], rows, columns);
        terminal.see("(y/n)").press("y").see(" blocked");
        terminal
    }

    /// The pane that has the focus, such as `terminal_0` or `plugin_2`.
    pub fn focused_pane(&self) -> String {
        let clients =
            Ran::of(self.command("zellij").args(["--session", SESSION, "action", "list-clients"])).out;
        clients.lines().nth(1).and_then(|line| line.split_whitespace().nth(1)).unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn until_focus(&self, holds: impl Fn(&str) -> bool) -> String {
        crate::until(|| {
            Some(self.focused_pane())
                .filter(|pane| holds(pane))
                .ok_or_else(|| format!("the focus is on {}", self.focused_pane()))
        })
    }
}
