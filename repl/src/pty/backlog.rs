//! Output that has not been drawn yet. Most of a flood would scroll away unseen, so it never is.

const ESCAPE: u8 = 0x1b;

/// Whole lines of text and colour, and nothing that moves the cursor, sets a mode or asks a question.
pub fn is_plain(lines: &[u8]) -> bool {
    let is_colour = |after: &[u8]| {
        let parameters = after.strip_prefix(b"[").unwrap_or(b"?");
        parameters.iter().find(|byte| !byte.is_ascii_digit() && **byte != b';') == Some(&b'm')
    };
    // Shift Out and Shift In switch the character set.
    !lines.contains(&0x0e)
        && !lines.contains(&0x0f)
        && lines.split(|byte| *byte == ESCAPE).skip(1).all(is_colour)
}

/// The parts of plain output that leave the same screen as all of it: its first lines, which may
/// land on what was there, the colours in force, and its last lines.
pub fn essentials(plain: &[u8], first_lines: usize, last_lines: usize) -> Vec<&[u8]> {
    let line_ends =
        || plain.windows(2).enumerate().filter(|(_, pair)| *pair == b"\r\n").map(|(at, _)| at + 2);
    let Some((from, to)) =
        line_ends().nth(first_lines).zip(line_ends().nth_back(last_lines)).filter(|(from, to)| from < to)
    else {
        return vec![plain];
    };
    let mut parts = vec![&plain[to..]];
    for at in (from..to).rev().filter(|at| plain[*at] == ESCAPE) {
        let colour = plain[at..].split_inclusive(|byte| *byte == b'm').next().unwrap_or_default();
        parts.push(colour);
        if matches!(colour, b"\x1b[0m" | b"\x1b[m") {
            break;
        }
    }
    parts.push(&plain[..from]);
    parts.reverse();
    parts
}
