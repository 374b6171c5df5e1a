//! Output that has not been drawn yet. Most of a flood would scroll away unseen, so it never is.

const ESCAPE: u8 = 0x1b;

/// The control sequence after an escape, up to its final letter, if its parameters are only numbers.
fn sequence(after: &[u8]) -> Option<&[u8]> {
    let parameters = after.strip_prefix(b"[")?;
    Some(&after[..parameters.iter().position(|byte| !byte.is_ascii_digit() && *byte != b';')? + 2])
}

/// Lines of text and colour, which may be drawn over as a progress bar is. Nothing in them leaves
/// its line, sets a mode or asks a question.
pub fn is_plain(lines: &[u8]) -> bool {
    let stays_in_line = |at: usize| matches!(sequence(&lines[at + 1..]), Some([.., b'm' | b'K' | b'G']));
    // Shift Out and Shift In switch the character set.
    memchr::memchr2(0x0e, 0x0f, lines).is_none() && memchr::memchr_iter(ESCAPE, lines).all(stays_in_line)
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
    for at in memchr::memrchr_iter(ESCAPE, &plain[from..to]).map(|at| from + at) {
        let Some(found @ [.., b'm']) = sequence(&plain[at + 1..]) else { continue };
        let colour = &plain[at..=at + found.len()];
        parts.push(colour);
        if matches!(colour, b"\x1b[0m" | b"\x1b[m") {
            break;
        }
    }
    parts.push(&plain[..from]);
    parts.reverse();
    parts
}
