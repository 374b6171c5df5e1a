//! The programs that tell the user of a row, wherever they are.

use crate::{
    process::{self, ExecContext, SESSION_MARK},
    settings::Notify,
};
use fleetsh_shared::{format::Row, model::Span, text::one_line};

pub const TIMEOUT: Span = Span::seconds(20);

/// Each command runs in `context`, with `input` on its stdin.
pub struct Notice {
    pub context: ExecContext,
    pub commands: Vec<Vec<String>>,
    pub input: Option<String>,
}

/// The words go as arguments, so they stay text.
fn desktop_command(context: &ExecContext, title: &str, body: &str) -> Option<Vec<String>> {
    let without_markup = body.replace('&', "&amp;").replace('<', "&lt;");
    let words: &[&str] = if cfg!(target_os = "macos") {
        let script = "display notification (item 2 of argv) with title (item 1 of argv)";
        &["osascript", "-e", "on run argv", "-e", script, "-e", "end run", title, body]
    } else {
        ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"]
            .iter()
            .find_map(|name| context.environment.get(name))?;
        &["notify-send", "--app-name=fleetsh", "--", title, &without_markup]
    };
    Some(words.iter().map(|word| (*word).to_owned()).collect())
}

impl Notice {
    pub fn new(row: &Row, text: &str, settings: &Notify, home: &ExecContext) -> Self {
        let (name, text) = (one_line(&row.name), one_line(text));
        let mut context = home.with([
            ("FLEETSH_ID", &*row.id),
            ("FLEETSH_NAME", &name),
            ("FLEETSH_MESSAGE", &text),
            ("FLEETSH_STATUS", row.status.name()),
        ]);
        // The command acts for the user, and outlives a stop.
        context.environment = context.environment.without(SESSION_MARK);
        if !context.cwd.is_dir() {
            // That the project's folder has gone may be the very news.
            context.cwd = "/".into();
        }
        let desktop = if settings.desktop.unwrap_or(true) {
            desktop_command(&context, &format!("fleetsh: {name}"), &text)
        } else {
            None
        };
        let commands = desktop.into_iter().chain(settings.command.as_deref().map(process::sh)).collect();
        Self { context, commands, input: serde_json::to_string(row).ok() }
    }
}
