//! zellij's keys and colours, in the view's terms.

use anstyle::{Ansi256Color, Color, RgbColor};
use fleetsh_shared::view::{Key, paint::Palette};
use zellij_tile::prelude::{BareKey, Event, KeyModifier, Mouse, PaletteColor, Styling};

pub fn key_of(event: Event) -> Option<Key> {
    Some(match event {
        Event::PastedText(text) => Key::Paste(text),
        Event::Mouse(Mouse::LeftClick(line, _)) => Key::Click { line: line.try_into().ok()? },
        Event::Mouse(Mouse::ScrollUp(_)) => Key::WheelUp,
        Event::Mouse(Mouse::ScrollDown(_)) => Key::WheelDown,
        Event::Key(key) if !key.key_modifiers.contains(&KeyModifier::Alt) => match key.bare_key {
            BareKey::Char(c) if key.key_modifiers.contains(&KeyModifier::Ctrl) => Key::Ctrl(c),
            BareKey::Char(c) if key.key_modifiers.contains(&KeyModifier::Shift) => {
                Key::Char(c.to_ascii_uppercase())
            }
            BareKey::Char(c) => Key::Char(c),
            BareKey::Up => Key::Up,
            BareKey::Down => Key::Down,
            BareKey::Left => Key::Left,
            BareKey::Right => Key::Right,
            BareKey::PageUp => Key::PageUp,
            BareKey::PageDown => Key::PageDown,
            BareKey::Home => Key::Home,
            BareKey::End => Key::End,
            BareKey::Enter => Key::Enter,
            BareKey::Esc => Key::Esc,
            BareKey::Tab => Key::Tab,
            BareKey::Backspace => Key::Backspace,
            BareKey::Delete => Key::Delete,
            _ => return None,
        },
        _ => return None,
    })
}

pub fn palette_of(theme: &Styling) -> Palette {
    let colour = |colour| match colour {
        PaletteColor::Rgb((red, green, blue)) => Color::Rgb(RgbColor(red, green, blue)),
        PaletteColor::EightBit(index) => Color::Ansi256(Ansi256Color(index)),
    };
    Palette {
        good: colour(theme.exit_code_success.base),
        bad: colour(theme.exit_code_error.base),
        urgent: colour(theme.text_unselected.emphasis_0),
        busy: colour(theme.text_unselected.emphasis_1),
    }
}
