//! Telling the user that a session needs them, or is done.

use super::Host;
use crate::{
    pipe::{Capture, Piped},
    process::{self, Place, SESSION_MARK},
    store::Mark,
};
use fleetsh_shared::{span::Span, text::one_line, wire::FromHost};

const TIMEOUT: Span = Span::seconds(20);

/// The words go as arguments, so they stay text.
fn desktop_command(place: &Place, title: &str, body: &str) -> Option<Vec<String>> {
    let markup_free = body.replace('&', "&amp;").replace('<', "&lt;");
    let words: &[&str] = if cfg!(target_os = "macos") {
        &[
            "osascript",
            "-e",
            "on run argv",
            "-e",
            "display notification (item 2 of argv) with title (item 1 of argv)",
            "-e",
            "end run",
            title,
            body,
        ]
    } else {
        ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"]
            .iter()
            .find_map(|name| place.environment.get(name))?;
        &["notify-send", "--app-name=fleetsh", "--", title, &markup_free]
    };
    Some(words.iter().map(|word| (*word).to_owned()).collect())
}

impl Host {
    pub(super) fn notify(&mut self, text: &str) {
        let (row, text) = (self.row(), one_line(text));
        let name = one_line(&row.name);
        let is_watched = self.clients.iter().any(|client| client.follows);
        // The mark is a convenience, and a full disk is reported elsewhere.
        let _ = self.folder.mark(Mark::Unread, !is_watched);
        // Someone who is looking at a reply as it arrives needs no telling.
        if is_watched && matches!(&*row.detail, "replied" | "exited") && !text.starts_with("Reminder") {
            return;
        }
        self.broadcast(&FromHost::Ring { text: format!("{name}: {text}") });
        let settings = &self.world.settings.notify;
        let mut place = self
            .world
            .home
            .with([("FLEETSH_ID", &row.id), ("FLEETSH_NAME", &name), ("FLEETSH_MESSAGE", &text)])
            .with([("FLEETSH_STATUS", row.status.name())]);
        // It acts for the user, and outlives a stop.
        place.environment = place.environment.without(SESSION_MARK);
        let wants_desktop = settings.desktop.unwrap_or(true) && !self.session.spec.headless;
        let desktop = desktop_command(&place, &format!("fleetsh: {name}"), &text).filter(|_| wants_desktop);
        self.notifiers.retain(|notifier| !notifier.is_finished());
        for argv in desktop.into_iter().chain(settings.command.as_deref().map(process::sh)) {
            let (piped, input) =
                (Piped::spawn(&place, &argv, true, Capture::Both), serde_json::to_string(&row).ok());
            let post = self.post.clone();
            self.notifiers.push(tokio::task::spawn_local(async move {
                match async { piped?.finish(input, TIMEOUT).await }.await {
                    Ok((fleetsh_shared::agent::Exit::OK, _)) => {}
                    failure => eprintln!("a notification failed: {failure:?}"),
                }
                // The host may have been staying only for this.
                post.input(fleetsh_shared::session::Input::Tick);
            }));
        }
    }
}
