//! Turns a screen back into the bytes that draw it.

use super::screen::Screen;
use alacritty_terminal::{
    grid::Dimensions,
    index::{Column, Line},
    term::{
        TermMode,
        cell::{Cell, Flags},
    },
    vte::ansi::{Color, Handler, NamedPrivateMode},
};

const ATTRIBUTES: [(Flags, &str); 7] = [
    (Flags::BOLD, ";1"),
    (Flags::DIM, ";2"),
    (Flags::ITALIC, ";3"),
    (Flags::ALL_UNDERLINES, ";4"),
    (Flags::INVERSE, ";7"),
    (Flags::HIDDEN, ";8"),
    (Flags::STRIKEOUT, ";9"),
];
const PRIVATE_MODES: [(TermMode, u16); 9] = [
    (TermMode::APP_CURSOR, 1),
    (TermMode::LINE_WRAP, 7),
    (TermMode::SHOW_CURSOR, 25),
    (TermMode::MOUSE_REPORT_CLICK, 1000),
    (TermMode::MOUSE_DRAG, 1002),
    (TermMode::MOUSE_MOTION, 1003),
    (TermMode::FOCUS_IN_OUT, 1004),
    (TermMode::SGR_MOUSE, 1006),
    (TermMode::BRACKETED_PASTE, 2004),
];
const KITTY_FLAGS: [TermMode; 5] = [
    TermMode::DISAMBIGUATE_ESC_CODES,
    TermMode::REPORT_EVENT_TYPES,
    TermMode::REPORT_ALTERNATE_KEYS,
    TermMode::REPORT_ALL_KEYS_AS_ESC,
    TermMode::REPORT_ASSOCIATED_TEXT,
];

fn pen(cell: &Cell) -> String {
    let colour = |colour: Color, base: usize| match colour {
        Color::Named(name) if (name as usize) < 8 => format!(";{}", base + name as usize),
        Color::Named(name) if (name as usize) < 16 => format!(";{}", base + 52 + name as usize),
        Color::Named(_) => String::new(),
        Color::Indexed(index) => format!(";{};5;{index}", base + 8),
        Color::Spec(rgb) => format!(";{};2;{};{};{}", base + 8, rgb.r, rgb.g, rgb.b),
    };
    let attributes: String =
        ATTRIBUTES.iter().filter(|(flag, _)| cell.flags.intersects(*flag)).map(|(_, code)| *code).collect();
    format!("\x1b[0{attributes}{}{}m", colour(cell.fg, 30), colour(cell.bg, 40))
}

fn glyph(cell: &Cell) -> String {
    [if cell.c == '\t' { ' ' } else { cell.c }].iter().chain(cell.zerowidth().unwrap_or_default()).collect()
}

impl Screen {
    /// The region is private to the emulator, but in origin mode the cursor stops at its edges.
    fn scroll_region(&mut self) -> (i32, i32) {
        let (cursor, had_origin) =
            (self.term.grid().cursor.clone(), self.term.mode().contains(TermMode::ORIGIN));
        self.term.set_private_mode(NamedPrivateMode::Origin.into());
        let [top, bottom] = [0, i32::from(u16::MAX)].map(|line| {
            self.term.goto(line, 0);
            self.term.grid().cursor.point.line.0
        });
        if !had_origin {
            self.term.unset_private_mode(NamedPrivateMode::Origin.into());
        }
        self.term.grid_mut().cursor = cursor;
        (top, bottom)
    }

    pub fn repaint(&mut self) -> String {
        self.settle();
        let (top, bottom) = self.scroll_region();
        let (grid, mode) = (self.term.grid(), *self.term.mode());
        let mut out = if mode.contains(TermMode::ALT_SCREEN) { "\x1b[?1049h" } else { "" }.to_owned()
            + "\x1b[0m\x1b[r\x1b[H\x1b[J";
        let mut last_pen = pen(&Cell::default());
        for line in (0..grid.screen_lines() as i32).map(Line) {
            let cells = &grid[line][..];
            let used = cells.iter().rposition(|cell| *cell != Cell::default()).map_or(0, |last| last + 1);
            out += &format!("\x1b[{}H", line.0 + 1);
            for cell in cells[..used].iter().filter(|cell| !cell.flags.contains(Flags::WIDE_CHAR_SPACER)) {
                if pen(cell) != last_pen {
                    last_pen = pen(cell);
                    out += &last_pen;
                }
                out += &glyph(cell);
            }
        }
        out += &format!("\x1b[{};{}r", top + 1, bottom + 1);
        let (cursor, has_origin) = (&grid.cursor, mode.contains(TermMode::ORIGIN));
        let row = cursor.point.line.0 + 1 - if has_origin { top } else { 0 };
        // Only writing the last cell again puts the cursor just past the edge.
        let on_spacer = cursor.input_needs_wrap && grid[cursor.point].flags.contains(Flags::WIDE_CHAR_SPACER);
        let column = cursor.point.column.0 - usize::from(on_spacer);
        out += &format!("{}\x1b[{row};{}H", if has_origin { "\x1b[?6h" } else { "" }, column + 1);
        if cursor.input_needs_wrap {
            let cell = &grid[cursor.point.line][Column(column)];
            out += &(pen(cell) + &glyph(cell));
        }
        out += &pen(&cursor.template);
        let (set, unset): (Vec<_>, Vec<_>) = PRIVATE_MODES.iter().partition(|(flag, _)| mode.contains(*flag));
        out.extend(
            unset
                .iter()
                .map(|(_, number)| format!("\x1b[?{number}l"))
                .chain(set.iter().map(|(_, number)| format!("\x1b[?{number}h"))),
        );
        out.extend(
            [(TermMode::APP_KEYPAD, "\x1b="), (TermMode::INSERT, "\x1b[4h")]
                .iter()
                .filter(|(flag, _)| mode.contains(*flag))
                .map(|(_, code)| *code),
        );
        match KITTY_FLAGS.iter().rev().fold(0, |flags, flag| flags * 2 + u8::from(mode.contains(*flag))) {
            0 => out,
            flags => format!("{out}\x1b[>{flags}u"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fleetsh_shared::format::wire::Size;
    use proptest::prelude::*;

    fn piece() -> impl Strategy<Value = String> {
        let fixed = [
            "\r\n",
            "\x1b[0m",
            "\x1b[1m",
            "\x1b[4;7m",
            "\x1b[31m",
            "\x1b[92m",
            "\x1b[38;5;200m",
            "\x1b[38;2;1;2;3m",
            "\x1b[?25l",
            "\x1b[?1h",
            "\x1b[?2004h",
        ];
        prop_oneof![
            "[a-z ]{1,30}",
            prop::sample::select(fixed.to_vec()).prop_map(String::from),
            (1..7, 1..20).prop_map(|(row, column)| format!("\x1b[{row};{column}H")),
            Just("\x1b[0m\r\x1b[2K日本e\u{301}\r\n\x1b[0m\x1b[1;1H\x1b[0m\x1b[2J".to_owned()),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]
        #[test]
        fn another_emulator_shows_the_same_from_the_repaint(alternate: bool, before in prop::collection::vec(piece(), 0..30), after in "[a-z]{0,45}") {
            let drawn = if alternate { "\x1b[?1049h\x1b[2;5r" } else { "" }.to_owned() + &before.concat();
            let mut screen = Screen::new(Size { rows: 6, cols: 20 });
            screen.feed(drawn.as_bytes());
            let [direct, restored] = [drawn.replace("\x1b[2;5r", "\x1b[2;5r\x1b[H"), screen.repaint()].map(|bytes| {
                let mut parser = vt100::Parser::new(6.try_into().unwrap(), 20.try_into().unwrap(), 0);
                parser.process((bytes + &after + "日e\u{301}").as_bytes());
                let screen = parser.screen();
                let cell = |at: u16| screen.cell(at / 20, at % 20).map(|it| (it.contents().trim().to_owned(), it.fgcolor(), it.bold(), it.inverse()));
                ((0..120).map(cell).collect::<Vec<_>>(), screen.cursor_position(), screen.input_mode_formatted(), screen.alternate_screen(), screen.hide_cursor())
            });
            prop_assert_eq!(direct, restored);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(20))]
        #[test]
        fn a_flood_leaves_the_same_screen_as_drawing_all_of_it(before in prop::collection::vec(piece(), 0..9), colours in prop::collection::vec(0..48u8, 2000), chunk in 9usize..9000) {
            let flood: String = colours.iter().enumerate().map(|(line, code)| {
                let bar = ["", "[##  ] 50%\r\x1b[K", "a bar that is wider than the screen\x1b[2K\x1b[3G"][usize::from(code % 3)];
                format!("\x1b[{code}m{bar}line é {line}\r\n")
            }).collect();
            let [lazy, eager] = [false, true].map(|draws_all| {
                let mut screen = Screen::new(Size { rows: 6, cols: 20 });
                for bytes in (before.concat() + &flood).as_bytes().chunks(if draws_all { 50 } else { chunk }) {
                    screen.feed(bytes);
                    if draws_all {
                        screen.settle();
                    }
                }
                (screen.repaint(), screen.all_text())
            });
            prop_assert_eq!(lazy, eager);
        }
    }

    #[test]
    fn a_synchronized_update_is_neither_held_back_nor_replayed() {
        let mut screen = Screen::new(Size { rows: 2, cols: 10 });
        assert_eq!(screen.feed("\x1b[?2026h日本\x1b[6n".as_bytes()), "\x1b[1;5R");
        assert!(screen.repaint().contains("日本") && !screen.repaint().contains("2026"));
    }
}
