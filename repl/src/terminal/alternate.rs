//! Whether the terminal is on its alternate screen. To leave that screen from elsewhere is not harmless: tmux moves the
//! cursor to where it was when the screen was last entered.

use alacritty_terminal::vte::{Params, Parser, Perform};
use std::sync::atomic::{AtomicBool, Ordering};

const MODES: [u16; 3] = [47, 1047, 1049];
/// The cursor is saved first, because leaving restores it.
const LEAVE: &str = "\x1b7\x1b[?1049l";

static IS_SHOWN: AtomicBool = AtomicBool::new(false);

struct Switches;

impl Perform for Switches {
    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        if intermediates == b"?"
            && matches!(action, 'h' | 'l')
            && params.iter().flatten().any(|mode| MODES.contains(mode))
        {
            IS_SHOWN.store(action == 'h', Ordering::Relaxed);
        }
    }
}

/// Reads what is written to the terminal, in pieces that may end anywhere.
#[derive(Default)]
pub struct Watcher(Parser);

impl Watcher {
    pub fn note(&mut self, output: &[u8]) {
        self.0.advance(&mut Switches, output);
    }
}

/// What to write to get back to the main screen.
pub fn leave() -> &'static str {
    if IS_SHOWN.swap(false, Ordering::Relaxed) { LEAVE } else { "" }
}
