//! A login service that keeps reviving, so that goals and schedules go on after a reboot or a logout.

use super::{grammar::ServiceVerb, revive};
use crate::{
    process::{ExecContext, own_path},
    store::{
        Store,
        files::{self, Durability},
    },
    terminal::say,
};
use anyhow::Result;
use std::{path::PathBuf, process::Stdio, time::Duration};

const LABEL: &str = "dev.fleetsh.revive";
const LOOK_EVERY: Duration = Duration::from_secs(30);

struct Service {
    path: PathBuf,
    text: String,
    start: Vec<String>,
    stop: Vec<String>,
    advice: &'static str,
}

/// The folders that this shell uses, which a service would not otherwise know.
fn folders(store: &Store) -> impl Iterator<Item = (&'static str, String)> {
    let folders = [("XDG_STATE_HOME", &store.state), ("XDG_CONFIG_HOME", &store.config)];
    folders.into_iter().filter_map(|(name, path)| Some((name, path.parent()?.to_string_lossy().into_owned())))
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

fn systemd(store: &Store) -> Service {
    let quote = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('\n', "\\n")
        )
    };
    let environment: String = folders(store)
        .map(|(name, path)| format!("Environment={}\n", quote(&format!("{name}={path}"))))
        .collect();
    Service {
        path: store.config.with_file_name("systemd/user/fleetsh.service"),
        // KillMode keeps the sessions that it revived alive when the service is restarted.
        text: format!(
            "[Unit]\nDescription=Revive fleetsh's sessions and run its schedules\n\n[Service]\nExecStart={} service run\n{environment}\
             Restart=on-failure\nRestartSec=30\nKillMode=process\n\n[Install]\nWantedBy=default.target\n",
            quote(&own_path().to_string_lossy())
        ),
        start: words("systemctl --user enable --now fleetsh.service"),
        stop: words("systemctl --user disable --now fleetsh.service"),
        advice: "\nTo keep it running while you are logged out, run: loginctl enable-linger",
    }
}

fn launchd(store: &Store) -> Service {
    let string = |text: &str| format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;"));
    let environment: String =
        folders(store).map(|(name, path)| format!("<key>{name}</key>{}", string(&path))).collect();
    let path = store.home.join(format!("Library/LaunchAgents/{LABEL}.plist"));
    let domain = format!("gui/{}", nix::unistd::getuid());
    Service {
        text: format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n<key>Label</key>{}\n\
             <key>ProgramArguments</key><array>{}</array>\n<key>EnvironmentVariables</key><dict>{environment}</dict>\n\
             <key>KeepAlive</key><true/>\n<key>AbandonProcessGroup</key><true/>\n</dict></plist>\n",
            string(LABEL),
            [&*own_path().to_string_lossy(), "service", "run"].map(string).concat(),
        ),
        start: [words(&format!("launchctl bootstrap {domain}")), vec![path.to_string_lossy().into_owned()]]
            .concat(),
        stop: words(&format!("launchctl bootout {domain}/{LABEL}")),
        path,
        advice: "",
    }
}

fn succeeds(command: &[String]) -> bool {
    let Ok(mut command) = ExecContext::inherited("/").command(command) else { return false };
    command.stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

pub fn run(store: &Store, verb: &ServiceVerb) -> Result<()> {
    let service = if cfg!(target_os = "macos") { launchd(store) } else { systemd(store) };
    match verb {
        ServiceVerb::Install => {
            service.path.parent().map(std::fs::create_dir_all).transpose()?;
            files::replace(&service.path, service.text.as_bytes(), Durability::Synced)?;
            let next = if succeeds(&service.start) {
                "It is running.".to_owned()
            } else {
                format!("It is not running yet. Start it with: {}", shell_words::join(&service.start))
            };
            say(format!("Wrote {}.\n{next}{}", service.path.display(), service.advice))
        }
        ServiceVerb::Uninstall if !service.path.exists() => say("No service is installed."),
        ServiceVerb::Uninstall => {
            succeeds(&service.stop);
            std::fs::remove_file(&service.path)?;
            say(format!("Removed {}.", service.path.display()))
        }
        ServiceVerb::Run => loop {
            revive::sweep(store)?;
            std::thread::sleep(LOOK_EVERY);
        },
    }
}
