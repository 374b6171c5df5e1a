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

    /// A busy zellij can fail to find its own session, and is then asked again.
    #[track_caller]
    pub fn zellij_action(&self, action: &str) -> String {
        let script = format!("zellij --session {SESSION} action {action}");
        crate::until(|| match Ran::of(self.command("bash").args(["-c", &script])) {
            Ran { code: 0, out, .. } => Ok(out),
            Ran { err, .. } => Err(err),
        })
    }

    /// The pane that has the focus, such as `terminal_0` or `plugin_2`.
    /// A busy zellij may list no client, and is then asked again.
    #[track_caller]
    pub fn focused_pane(&self) -> String {
        self.until_focus(|_| true)
    }

    #[track_caller]
    pub fn until_focus(&self, holds: impl Fn(&str) -> bool) -> String {
        crate::until(|| {
            let clients = self.zellij_action("list-clients");
            match clients.lines().nth(1).and_then(|line| line.split_whitespace().nth(1)) {
                Some(pane) if holds(pane) => Ok(pane.to_owned()),
                pane => Err(format!("the focus is on {pane:?}")),
            }
        })
    }
}
