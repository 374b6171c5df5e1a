use crate::input::{key_of, palette_of};
use fleetsh_shared::{
    format::wire::{FIRST_RUN_TITLE, News, Relayed, Surroundings, Visit},
    model::{Span, Time},
    text::{plain, wrap},
    view::{
        Action, Address, Call, View,
        key_order::{self, KeyOrder},
        paint::Palette,
    },
};
use std::collections::BTreeMap;
use zellij_tile::prelude::*;

/// fleetsh leaves a link to itself beside the plugin. The shell changes folder, since zellij 0.45
/// would take a path such as `/tmp/x` for one in the plugin's own sandbox.
const RUN_FLEETSH: &str =
    r#"PATH="${XDG_DATA_HOME:-$HOME/.local/share}/fleetsh/bin:$PATH"; cd "$0" && exec fleetsh "$@""#;
const NOT_FOUND: i32 = 127;
/// zellij 0.45 drops every redraw for 0.1 s after a layout loads, and so would not draw its question.
const REDRAW_AFTER: Span = Span::millis(150);
const RETRY_SECONDS: f64 = 3.0;
/// An older visit was to an earlier zellij session of the same name, or is long over.
const VISIT_LASTS: Span = Span::minutes(2);
const PERMISSIONS: [PermissionType; 3] = [
    PermissionType::RunCommands,
    PermissionType::ReadApplicationState,
    PermissionType::ChangeApplicationState,
];

const ASKING: &str =
    "zellij is asking whether this pane may run fleetsh and focus panes. Focus it, and press y.";
const DENIED: &str = "Permission was denied, so this pane cannot see the fleet. It needs to run fleetsh and to focus panes.\n\n\
    Press Enter to be asked again, or run: fleetsh agents --native";
const MISSING: &str = "fleetsh is not on zellij's PATH.\n\nRun `fleetsh doctor` in any pane, which leaves a link for this one to find.";

/// A command whose result is awaited.
#[derive(Debug)]
enum Pending {
    Poll,
    View(Call),
    OpenPane,
}

#[derive(Default)]
pub struct Plugin {
    view: View,
    palette: Option<Palette>,
    /// Shown in place of the fleet.
    trouble: Option<String>,
    is_permitted: bool,
    zellij_session: Option<String>,
    relay: Option<String>,
    is_polling: bool,
    /// By the number that zellij gives back with each result.
    pending: BTreeMap<u64, Pending>,
    commands_run: u64,

    is_opening: bool,
    surroundings: Surroundings,
    visit: Option<Visit>,
    /// Terminal panes: those in this tab first.
    terminals: Vec<u32>,
    is_floating: bool,
    has_gone_back: bool,
    last_key: Time,
    /// `None` in a zellij that keeps keys in order.
    key_order: Option<KeyOrder>,
    /// As zellij last gave it.
    title: String,
    frame: (Vec<String>, usize, usize),
}

fn now() -> Time {
    std::time::SystemTime::now().into()
}

impl Plugin {
    fn ask_permission(&mut self) {
        self.trouble = Some(ASKING.to_owned());
        request_permission(&PERMISSIONS);
        // No timer would do: zellij holds back every event until its question is answered.
        std::thread::sleep(REDRAW_AFTER.duration());
        // This changes nothing, and causes the redraw that asking does not.
        set_selectable(true);
    }

    fn run(&mut self, pending: Pending, arguments: &[String], cwd: Option<&str>) {
        let command: Vec<&str> = ["sh", "-c", RUN_FLEETSH, cwd.unwrap_or(".")]
            .into_iter()
            .chain(arguments.iter().map(String::as_str))
            .collect();
        let environment =
            self.zellij_session.iter().map(|name| ("ZELLIJ_SESSION_NAME".to_owned(), name.clone())).collect();
        self.commands_run += 1;
        self.pending.insert(self.commands_run, pending);
        let context = BTreeMap::from([("command".to_owned(), self.commands_run.to_string())]);
        run_command_with_env_variables_and_cwd(&command, environment, ".".into(), context);
    }

    fn poll(&mut self) {
        if !self.is_permitted || self.is_polling {
            return;
        }
        let arguments = ["poll".to_owned()].into_iter().chain(self.relay.clone());
        self.is_polling = true;
        self.run(Pending::Poll, &arguments.collect::<Vec<_>>(), Some("/"));
    }

    fn on_news(&mut self, Relayed { relay, news }: Relayed) {
        if self.relay.as_ref() != Some(&relay) {
            self.view.fleet.clear();
        }
        (self.relay, self.trouble) = (Some(relay), None);
        for news in news {
            match news {
                News::Changes { host, mut changes } => {
                    let surroundings = std::mem::take(&mut changes.surroundings);
                    self.view.apply(host.as_deref(), *changes);
                    if host.is_none() {
                        self.on_surroundings(surroundings);
                    }
                }
                News::Unreachable { host, why } => self.view.fleet.lose(&host, &why),
            }
        }
    }

    fn on_poll(&mut self, code: Option<i32>, result: Result<String, String>) {
        self.is_polling = false;
        let trouble = match result
            .and_then(|json| serde_json::from_str(&json).map_err(|error| error.to_string()))
        {
            Ok(relayed) => {
                self.on_news(relayed);
                return self.poll();
            }
            Err(_) if code == Some(NOT_FOUND) => MISSING.to_owned(),
            Err(why) => format!("fleetsh failed: {}\n\nRun `fleetsh doctor` to see why.", plain(&why).trim()),
        };
        // What the relay last said may be lost.
        (self.trouble, self.relay) = (Some(trouble), None);
        set_timeout(RETRY_SECONDS);
    }

    fn on_surroundings(&mut self, surroundings: Surroundings) {
        self.view.home.clone_from(&surroundings.home);
        if let Some(visit) = surroundings
            .visit
            .clone()
            .filter(|visit| Some(visit) != self.visit.as_ref() && now() < visit.at + VISIT_LASTS)
        {
            // News of the visit can come after its first key.
            if self.last_key < visit.at {
                self.view.arrive(visit.session.as_deref().map(Address::local));
                self.view.greet();
            }
            self.view.session_flags.clone_from(&visit.flags);
            self.visit = Some(visit);
        }
        self.surroundings = surroundings;
    }

    fn on_result(
        &mut self,
        code: Option<i32>,
        stdout: &[u8],
        stderr: &[u8],
        context: &BTreeMap<String, String>,
    ) {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let result = if code == Some(0) { Ok(text(stdout)) } else { Err(text(stderr)) };
        match context.get("command").and_then(|number| self.pending.remove(&number.parse().ok()?)) {
            Some(Pending::Poll) => self.on_poll(code, result),
            Some(Pending::View(call)) => self.view.finished(call, result),
            Some(Pending::OpenPane) => {
                self.is_opening = false;
                match result.map(|pane| pane.trim().parse()) {
                    Ok(Ok(pane)) => focus_terminal_pane(pane, true),
                    // A new pane has had the focus, and the user may have moved on since.
                    Ok(Err(_)) => {}
                    Err(why) => {
                        self.view.complain(&why);
                        show_self(self.is_floating);
                    }
                }
            }
            None => {}
        }
    }

    fn go_back(&self) {
        let came_from =
            self.visit.as_ref().map(|visit| visit.pane).filter(|pane| self.terminals.contains(pane));
        if let Some(pane) = came_from.or(self.terminals.first().copied()) {
            focus_terminal_pane(pane, true);
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Call(call) => {
                let visit = if matches!(call, Call::Start { .. } | Call::Complete(_)) {
                    self.visit.as_ref()
                } else {
                    None
                };
                let (cwd, arguments) = (visit.map(|visit| visit.cwd.clone()), call.arguments());
                self.run(Pending::View(call), &arguments, cwd.as_deref());
            }
            Action::Back => self.go_back(),
            Action::Quit if self.is_floating => close_self(),
            Action::Quit => self.go_back(),
            Action::Attach(address) => {
                match self.surroundings.panes.get(&address.key()).filter(|pane| self.terminals.contains(pane))
                {
                    Some(pane) => focus_terminal_pane(*pane, true),
                    None if self.is_opening => {}
                    None => {
                        // A new pane is stacked on the focused one, which must not be this one.
                        self.go_back();
                        self.is_opening = true;
                        let place = address.host.iter().map(|host| format!("--on={host}"));
                        let arguments: Vec<String> = ["open-pane".to_owned()]
                            .into_iter()
                            .chain(place)
                            .chain(["--".to_owned(), address.id.to_string()])
                            .collect();
                        self.run(Pending::OpenPane, &arguments, None);
                    }
                }
            }
        }
    }

    fn on_panes(&mut self, manifest: &PaneManifest) {
        let own_id = get_plugin_ids().plugin_id;
        let own = |pane: &&PaneInfo| pane.is_plugin && pane.id == own_id;
        let mut tabs: Vec<&Vec<PaneInfo>> = manifest.panes.values().collect();
        tabs.sort_by_key(|panes| !panes.iter().any(|pane| own(&pane)));
        let Some(pane) = tabs.iter().copied().flatten().find(own) else { return };
        self.is_floating = pane.is_floating;
        self.terminals = tabs
            .into_iter()
            .flatten()
            .filter(|pane| !pane.is_plugin && !pane.is_suppressed)
            .map(|pane| pane.id)
            .collect();
        self.title.clone_from(&pane.title);
        self.settle_in();
    }

    /// News of the panes can come before the permission, or after it.
    fn settle_in(&mut self) {
        let title = if self.is_permitted { std::mem::take(&mut self.title) } else { return };
        if title == FIRST_RUN_TITLE || title.ends_with(".wasm") {
            rename_plugin_pane(get_plugin_ids().plugin_id, "fleet");
            // This changes nothing, and causes the redraw that renaming does not.
            set_selectable(true);
        }
        if title == FIRST_RUN_TITLE && !std::mem::replace(&mut self.has_gone_back, true) {
            self.go_back();
        }
    }

    fn draw(&mut self, rows: usize, columns: usize) -> Vec<String> {
        match &self.trouble {
            Some(trouble) => wrap(trouble, columns).into_iter().take(rows).collect(),
            None => self.view.draw(columns, rows, self.palette.or(Some(Palette::TERMINAL)), now()),
        }
    }
}

impl ZellijPlugin for Plugin {
    fn load(&mut self, _: BTreeMap<String, String>) {
        use EventType::*;
        subscribe(&[
            Key,
            Mouse,
            PastedText,
            Timer,
            ModeUpdate,
            PaneUpdate,
            RunCommandResult,
            PermissionRequestResult,
        ]);
        self.key_order = get_zellij_version().starts_with("0.43.").then(KeyOrder::default);
        self.ask_permission();
    }

    fn update(&mut self, event: Event) -> bool {
        match event {
            // A plugin that is loading can get the grant to another client before its own, and zellij drops its commands until then.
            Event::PermissionRequestResult(_) if self.is_permitted && self.relay.is_none() => {
                self.pending.retain(|_, it| !matches!(it, Pending::Poll));
                self.is_polling = false;
                self.poll();
            }
            Event::PermissionRequestResult(_) if self.is_permitted => {}
            Event::PermissionRequestResult(PermissionStatus::Granted) => {
                (self.is_permitted, self.trouble) = (true, Some(String::new()));
                self.view.greet();
                self.settle_in();
                self.poll();
            }
            Event::PermissionRequestResult(_) => self.trouble = Some(DENIED.to_owned()),
            Event::ModeUpdate(mode) => {
                (self.palette, self.zellij_session) =
                    (Some(palette_of(&mode.style.colors)), mode.session_name);
            }
            Event::PaneUpdate(manifest) => self.on_panes(&manifest),
            Event::RunCommandResult(code, stdout, stderr, context) => {
                self.on_result(code, &stdout, &stderr, &context)
            }
            Event::Timer(_) => {
                self.poll();
                if let Some(action) =
                    self.key_order.as_mut().and_then(|order| order.on_timer(&mut self.view, now()))
                {
                    self.act(action);
                }
            }
            Event::Key(key) if !self.is_permitted && key.bare_key == BareKey::Enter => self.ask_permission(),
            event if self.trouble.is_none() => {
                if let Some(key) = key_of(event) {
                    self.last_key = now();
                    let action = match &mut self.key_order {
                        Some(order) => {
                            set_timeout(key_order::SETTLES_AFTER.duration().as_secs_f64());
                            order.press(&mut self.view, key, now())
                        }
                        None => self.view.press(key, now()),
                    };
                    if let Some(action) = action {
                        self.act(action);
                    }
                }
            }
            _ => {}
        }
        while let Some(call) = self.view.refresh() {
            self.act(Action::Call(call));
        }
        // Printing a frame costs far more than making it, so one that is the same is not printed.
        let frame = self.draw(self.frame.1, self.frame.2);
        std::mem::replace(&mut self.frame.0, frame) != self.frame.0 || self.frame.1 == 0
    }

    fn render(&mut self, rows: usize, columns: usize) {
        if (rows, columns) != (self.frame.1, self.frame.2) {
            self.frame = (self.draw(rows, columns), rows, columns);
        }
        print!("{}", self.frame.0.join("\n"));
    }
}
