//! `fleetsh zellij`, and the files that it gives zellij. The user's own configuration is never touched.

use super::{NO_PLUGIN, PLUGIN, Zellij};
use crate::{
    process::{ExecContext, own_path},
    store::{
        Store,
        files::{self, Durability},
    },
};
use anyhow::{Context, Result};
use std::os::unix::process::CommandExt;

/// In fewer columns, as on a phone, the fleet goes above the prompt.
const SIDE_BY_SIDE_FROM: u16 = 80;

/// Writes the plugin to a path that never changes, since zellij remembers permissions by path.
/// Gives its URL.
pub fn install_plugin(store: &Store) -> Result<String> {
    let (plugin, link) =
        (store.data.join("fleetsh.wasm"), files::make_folder(store.data.join("bin"))?.join("fleetsh"));
    if std::fs::read(&plugin).ok().as_deref() != Some(PLUGIN) {
        files::replace(&plugin, PLUGIN, Durability::Synced)?;
    }
    // The plugin looks here first, so fleetsh need not be on zellij's PATH.
    if link != own_path() && link.read_link().ok().as_deref() != Some(own_path()) {
        let fresh = link.with_file_name(crate::id::new_id());
        std::os::unix::fs::symlink(own_path(), &fresh)?;
        std::fs::rename(fresh, link)?;
    }
    Ok(format!("file:{}", plugin.display()))
}

fn kdl_string(text: &str) -> String {
    let escape = |c: char| {
        if c.is_control() {
            c.escape_unicode().to_string()
        } else if matches!(c, '"' | '\\') {
            format!("\\{c}")
        } else {
            c.to_string()
        }
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// The user's shell takes the pane over when fleetsh leaves it, as after `/bg`.
fn command_pane(options: &str, arguments: &[String]) -> String {
    let script =
        ["-c", "\"$@\"; exec \"${SHELL:-sh}\"", "sh", &own_path().to_string_lossy()].map(str::to_owned);
    let words: Vec<String> = script.iter().chain(arguments).map(|word| kdl_string(word)).collect();
    format!("pane {options} command=\"sh\" close_on_exit=true {{ args {}; }}", words.join(" "))
}

/// Whether zellij is about to ask for the plugin's permissions. Its record of them is only read.
fn will_ask(store: &Store) -> bool {
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or(store.home.join(".cache"), Into::into);
    let folders = [cache.join("zellij"), store.home.join("Library/Caches/org.Zellij-Contributors.Zellij")];
    let records =
        folders.map(|folder| std::fs::read_to_string(folder.join("permissions.kdl")).unwrap_or_default());
    !records
        .iter()
        .flat_map(|record| record.split('}'))
        .any(|entry| entry.contains("fleetsh.wasm") && entry.contains("RunCommands"))
}

pub fn open(store: &Store, flags: &[String]) -> Result<u8> {
    // The question must get the keys. The plugin hands the focus to the prompt once it is answered.
    let is_asked = !PLUGIN.is_empty() && will_ask(store);
    let name = if is_asked { fleetsh_shared::format::wire::FIRST_RUN_TITLE } else { "fleet" };
    let fleet = if PLUGIN.is_empty() {
        remark!("{NO_PLUGIN}");
        command_pane("size=\"45%\" name=\"fleet\"", &[&["agents".to_owned()], flags].concat())
    } else {
        format!(
            "pane size=\"45%\" name=\"{name}\" focus={is_asked} {{ plugin location={}; }}",
            kdl_string(&install_plugin(store)?)
        )
    };
    let direction = if crate::terminal::size().cols < SIDE_BY_SIDE_FROM { "horizontal" } else { "vertical" };
    let bar = |name: &str| format!("pane size=1 borderless=true {{ plugin location=\"zellij:{name}\"; }}");
    let layout = format!(
        "layout {{\n  default_tab_template {{\n    {}\n    children\n    {}\n  }}\n  tab name=\"fleetsh\" focus=true {{\n    \
         pane split_direction=\"{direction}\" {{\n      {fleet}\n      {}\n    }}\n  }}\n}}\n",
        bar("tab-bar"),
        bar("status-bar"),
        command_pane(&format!("focus={} name=\"\"", !is_asked), flags),
    );
    let path = files::make_folder(store.data.clone())?.join("layout.kdl");
    files::replace(&path, layout.as_bytes(), Durability::Cached)?;
    match Zellij::around(store) {
        Some(zellij) => zellij
            .run(&[
                "action",
                "new-tab",
                "--layout",
                &path.to_string_lossy(),
                "--cwd",
                &crate::process::current_folder()?.to_string_lossy(),
            ])
            .map(|_| 0),
        None => {
            let advice = "cannot run zellij. Get it with `cargo install --locked zellij`";
            let mut zellij = ExecContext::inherited(".").command(&["zellij"]).context(advice)?;
            Err(zellij.arg("--new-session-with-layout").arg(path).exec()).context(advice)
        }
    }
}
