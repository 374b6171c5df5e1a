//! A program in a real PTY, and what its screen shows.

use crate::{Sandbox, patience};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use std::{
    io::{Read, Write},
    sync::{Arc, Condvar, Mutex},
    time::Duration,
};

pub const LEFT: &str = "\x1b[D";
pub const RIGHT: &str = "\x1b[C";
pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const ESC: &str = "\x1b";
pub const APPROVE: &str = "\x19";
pub const DETACH: &str = "\x1c";

struct Shown {
    parser: vt100::Parser,
    bytes: Vec<u8>,
}

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Arc<Mutex<Box<dyn Write + Send>>>,
    shown: Arc<(Mutex<Shown>, Condvar)>,
}

impl Terminal {
    pub fn open(sandbox: &Sandbox, argv: &[&str], rows: u16, cols: u16) -> Self {
        let pair =
            portable_pty::native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::from_argv(argv.iter().map(Into::into).collect());
        command.env_clear();
        sandbox.environment.iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(&sandbox.project);
        let child = pair.slave.spawn_command(command).unwrap();
        let shown = Arc::new((
            Mutex::new(Shown {
                parser: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
                bytes: Vec::new(),
            }),
            Condvar::new(),
        ));
        let keyboard = Arc::new(Mutex::new(pair.master.take_writer().unwrap()));
        let (mut reader, screen, replies) =
            (pair.master.try_clone_reader().unwrap(), shown.clone(), keyboard.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 1 << 16];
            while let Ok(read @ 1..) = reader.read(&mut chunk) {
                let mut shown = screen.0.lock().unwrap();
                shown.parser.process(&chunk[..read]);
                shown.bytes.extend(&chunk[..read]);
                if chunk[..read].windows(4).any(|bytes| bytes == b"\x1b[6n") {
                    let (row, column) = shown.parser.screen().cursor_position();
                    let _ = write!(replies.lock().unwrap(), "\x1b[{};{}R", row + 1, column + 1);
                }
                screen.1.notify_all();
            }
        });
        Self { master: pair.master, child, keyboard, shown }
    }

    pub fn press(&self, keys: &str) -> &Self {
        self.keyboard.lock().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn enter(&self, line: &str) -> &Self {
        self.press(&format!("{line}\r"))
    }

    /// zellij 0.43 can hand a burst of keys to a plugin out of order, so the line is pasted.
    #[track_caller]
    pub fn enter_in_plugin(&self, line: &str) -> &Self {
        let typed = format!(" {line}▏");
        self.paste(line).see(&typed).press("\r");
        self.until("an answer to Enter", |text| text.contains("Not sent") || !text.contains(&typed));
        if self.text().contains("Not sent") { self.press("\r") } else { self }
    }

    pub fn screen(&self) -> vt100::Screen {
        self.shown.0.lock().unwrap().parser.screen().clone()
    }

    pub fn text(&self) -> String {
        text_of(&self.screen())
    }

    /// All that the program has written.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.shown.0.lock().unwrap().bytes).into_owned()
    }

    pub fn shows_within(&self, time: Duration, holds: impl Fn(&vt100::Screen) -> bool) -> bool {
        !self
            .shown
            .1
            .wait_timeout_while(self.shown.0.lock().unwrap(), time, |shown| !holds(shown.parser.screen()))
            .unwrap()
            .1
            .timed_out()
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> &Self {
        assert!(
            self.shows_within(patience(), |screen| holds(&text_of(screen))),
            "the screen never showed {what}:\n{}",
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn see(&self, wanted: &str) -> &Self {
        self.until(&format!("`{wanted}`"), |text| text.contains(wanted))
    }

    #[track_caller]
    pub fn see_no(&self, unwanted: &str) -> &Self {
        self.until(&format!("the end of `{unwanted}`"), |text| !text.contains(unwanted))
    }

    /// Waits until this is the end of the transcript, with only the status line and an empty prompt under it.
    #[track_caller]
    pub fn see_idle_after(&self, wanted: &str) -> &Self {
        let is_idle = |text: &str| {
            text.strip_suffix("\n›")
                .and_then(|text| text.rsplit_once('\n'))
                .is_some_and(|(transcript, _)| transcript.ends_with(wanted))
        };
        self.until(&format!("an idle prompt after `{wanted}`"), is_idle)
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Waits until the last line on the screen is this.
    #[track_caller]
    pub fn see_last(&self, line: &str) -> &Self {
        self.until(&format!("`{line}` last"), |text| text.lines().last() == Some(line))
    }

    pub fn resize(&self, rows: u16, cols: u16) -> &Self {
        self.shown
            .0
            .lock()
            .unwrap()
            .parser
            .screen_mut()
            .set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    pub fn is_in_line_mode(&self) -> bool {
        let flags = self.master.get_termios().unwrap().local_flags.bits();
        flags & nix::libc::ICANON != 0 && flags & nix::libc::ECHO != 0
    }

    pub fn pid(&self) -> nix::unistd::Pid {
        nix::unistd::Pid::from_raw(self.child.process_id().unwrap().cast_signed())
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        crate::until(|| {
            self.child.try_wait().unwrap().map(|status| status.exit_code()).ok_or_else(|| self.text())
        })
    }
}

fn text_of(screen: &vt100::Screen) -> String {
    screen
        .rows(0, screen.size().1.get())
        .map(|row| row.trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
        .trim_end()
        .to_owned()
}

impl Drop for Terminal {
    /// Hangs up, as closing a terminal's window does.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = (self.child.kill(), self.child.wait());
        }
    }
}
