//! Telling from a program's screen that it waits for a choice, where a prompt's letters would be answers.

const LINES_READ: usize = 12;
const POINTERS: [char; 6] = ['❯', '›', '>', '●', '▶', '→'];
const QUESTIONS: [&str; 5] = ["y/n", "yes/no", "password", "passphrase", "press any key"];
const INVITATIONS: [&str; 7] = ["choose", "choice", "select", "option", "pick", "which", "#?"];
const FOOTERS: [&str; 5] =
    ["enter to confirm", "enter to select", "enter to continue", "use arrow keys", "esc to cancel"];

fn is_letter(text: &str) -> bool {
    text.len() == 1 && text.starts_with(|c: char| c.is_ascii_alphabetic())
}

/// As in `1. Yes`, `a) Yes`, `(a) Yes` and `[y]es`.
fn is_option(line: &str) -> bool {
    let label = line.trim_start_matches(['(', '[']).split_once(['.', ')', ']']);
    label.is_some_and(|(label, rest)| label.parse::<u8>().is_ok() || (is_letter(label) && !rest.is_empty()))
}

/// As in `(a)bort or (r)etry?` and `Stage this hunk [y,n,q]?`.
fn offers_letters(line: &str) -> bool {
    let bracketed = line.split(['(', '[']).skip(1).filter_map(|part| Some(part.split_once([')', ']'])?.0));
    bracketed.flat_map(|inside| inside.split([',', '/', '|'])).filter(|it| is_letter(it.trim())).count() >= 2
}

fn has_any(line: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| line.contains(sign))
}

pub fn shows_menu(screen: &str) -> bool {
    let lines = screen.lines().rev().map(|line| line.trim_matches([' ', '│', '┃']).to_lowercase());
    let lines: Vec<String> = lines.filter(|line| !line.is_empty()).take(LINES_READ).collect();
    let Some((last, above)) = lines.split_first() else { return false };
    let has_options = lines.iter().any(|line| is_option(line));
    let is_pointed_at =
        |line: &String| line.strip_prefix(POINTERS).is_some_and(|rest| is_option(rest.trim_start()));
    let last_asks = last.ends_with([':', '?']) || last.starts_with("#?");
    // A list above a bare prompt may be a reply's, unless its heading asks for a choice.
    let listed = above.iter().take_while(|line| is_option(line)).count();
    let is_headed = above
        .get(listed)
        .is_some_and(|heading| heading.ends_with([':', '?']) && has_any(heading, &INVITATIONS));
    has_any(last, &QUESTIONS)
        || offers_letters(last)
        || (has_options && last_asks && has_any(last, &INVITATIONS))
        || (has_options && lines.iter().any(is_pointed_at))
        || (listed >= 2 && (last_asks || is_headed))
        || (listed >= 1 && is_option(last))
        || lines.iter().take(2).any(|line| has_any(line, &FOOTERS))
}
