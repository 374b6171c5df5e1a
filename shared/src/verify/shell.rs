//! As much of a shell's grammar as it takes to see which commands a line runs.

use super::programs::{self, Role};
use crate::command::flags::Quoting;
use std::ops::Range;

const MAX_DEPTH: usize = 8;
const UNTELLING: &[&str] = &["grep", "egrep", "rg", "ag", "ack", "yes"];
/// These open a compound command, and the command proper follows them.
const KEYWORDS: &[&str] =
    &["if", "then", "elif", "else", "while", "until", "do", "!", "{", "}", "fi", "done"];

/// Each pipeline as the places of its stages. What is quoted or in brackets is not split.
fn pipelines(line: &str) -> Vec<Vec<Range<usize>>> {
    let (mut pipelines, mut stages) = (Vec::new(), Vec::new());
    let (mut quoting, mut depth, mut start, mut in_comment) = (Quoting::default(), 0_usize, 0, false);
    for (at, c) in line.char_indices().chain([(line.len(), '\n')]) {
        let (before, after) = (&line[..at], line.get(at + 1..).unwrap_or_default());
        in_comment &= c != '\n';
        if in_comment {
            start = if depth == 0 { at + c.len_utf8() } else { start };
            continue;
        }
        let is_last = at == line.len();
        if !quoting.is_bare(c) && !is_last {
            continue;
        }
        in_comment = c == '#' && before.chars().next_back().is_none_or(char::is_whitespace);
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if (depth > 0 && !is_last) || (c != '\n' && before.ends_with(['>', '<'])) => {}
            '|' if !before.ends_with('|') && !after.starts_with('|') => {
                stages.push(start..at);
                start = at + 1;
            }
            '#' if !in_comment => {}
            ';' | '&' | '|' | '\n' | '#' => {
                if !line[start..at].trim().is_empty() {
                    stages.push(start..at);
                    pipelines.push(std::mem::take(&mut stages));
                }
                start = at + 1;
            }
            _ => {}
        }
    }
    pipelines
}

fn subshell(stage: &str) -> Option<&str> {
    let inner = stage.trim().strip_prefix('(')?;
    Some(&inner[..inner.rfind(')')?])
}

fn words(stage: &str) -> Vec<String> {
    let is_prefix =
        |word: &String| KEYWORDS.contains(&word.as_str()) || (word.contains('=') && !word.contains("$("));
    shell_words::split(stage).unwrap_or_default().into_iter().skip_while(is_prefix).collect()
}

/// The simple commands of a line or a script, each without its leading assignments.
pub fn simple_commands(line: &str) -> Vec<Vec<String>> {
    let (mut commands, mut waiting) = (Vec::new(), vec![(line, 0)]);
    while let Some((text, depth)) = waiting.pop() {
        let list = match depth {
            0 => Some(text),
            1..MAX_DEPTH => subshell(text),
            _ => None,
        };
        match list {
            Some(list) => {
                let stages = pipelines(list).into_iter().flatten().rev();
                waiting.extend(stages.map(|stage| (&list[stage], depth + 1)));
            }
            None => commands.push(words(text)),
        }
    }
    commands.retain(|command| !command.is_empty());
    commands
}

/// Replaces each pipeline for which `replace` gives a text, in subshells too.
fn rewrite(line: &str, depth: usize, replace: &dyn Fn(&[&str]) -> Option<String>) -> String {
    let (mut rewritten, mut copied) = (String::new(), 0);
    for places in pipelines(line) {
        let stages: Vec<&str> = places.iter().map(|place| line[place.clone()].trim()).collect();
        let opens_compound = KEYWORDS.contains(&crate::text::first_word(stages[0]).0);
        let replacement = match (&stages[..], subshell(stages[0])) {
            _ if opens_compound || depth == MAX_DEPTH || line.contains("<<") => None,
            ([only], Some(inner)) if only.ends_with(')') => {
                Some(format!("( {} )", rewrite(inner, depth + 1, replace)))
            }
            ([only], None)
                if let Ok([shell, flag, script]) =
                    <[String; 3]>::try_from(shell_words::split(only).unwrap_or_default())
                    && shell.ends_with("sh")
                    && flag == "-c"
                    && only.ends_with('\'') =>
            {
                let inner = rewrite(&script, depth + 1, replace);
                (inner != script).then(|| shell_words::join([shell, flag, inner]))
            }
            _ => replace(&stages),
        };
        if let (Some(replacement), Some(last)) = (replacement, places.last()) {
            rewritten += &format!("{} {replacement} ", &line[copied..places[0].start]);
            copied = last.end;
        }
    }
    rewritten + &line[copied..]
}

fn role_of(stage: &str) -> Role {
    simple_commands(stage).last().map_or(Role::Unknown, |words| programs::role(words))
}

/// Makes `make test | tail` fail when `make test` does. A shell's `pipefail` would also fail
/// `grep x f | wc -l | grep -qx 0`, whose first stage is meant to find nothing.
pub fn with_true_status(line: &str) -> String {
    rewrite(line, 0, &|stages| {
        let only_shows =
            |stage: &&&str| role_of(stage) == Role::Filter || programs::picks_lines(&words(stage));
        let shown = stages.len() - stages[1..].iter().rev().take_while(only_shows).count();
        let (work, filters) = (stages[..shown].join(" | "), stages[shown..].join(" | "));
        let matters = match role_of(stages[shown - 1]) {
            Role::Verifier { .. } => true,
            Role::Filter => false,
            // A search may rightly find nothing, and `yes` never ends.
            _ if words(stages[shown - 1])
                .first()
                .is_some_and(|program| UNTELLING.contains(&program.as_str())) =>
            {
                false
            }
            _ => stages[shown..].iter().all(|stage| role_of(stage) == Role::Filter),
        };
        // Its status travels on descriptor 8. What the filters leave unread is drained, or `head` would kill it.
        (matters && !filters.is_empty()).then(|| {
            format!(
                "( {{ statuses=$( {{ {{ ( {work} ) 8>&- 9>&-; echo $? >&8; }} | \
                 {{ ( {filters} ) 8>&- 9>&-; echo $? >&8; cat >/dev/null; }} >&9; }} 8>&1 ); }} 9>&1; \
                 for status in $statuses; do [ $status = 0 ] || exit $status; done )"
            )
        })
    })
}

/// The line with each mention of a folder changed, whether it is by its full path or from the home folder.
/// `lead` must stand before a mention.
pub fn with_folder(line: &str, lead: &str, from: &str, to: &str, home: &str) -> String {
    let in_home =
        from.strip_prefix(home).filter(|rest| !home.is_empty() && (rest.is_empty() || rest.starts_with('/')));
    let short =
        in_home.into_iter().flat_map(|rest| ["~", "$HOME", "${HOME}"].map(|home| format!("{home}{rest}")));
    let mut line = format!("{line} ");
    for (name, quote) in
        short.chain([from.to_owned()]).flat_map(|name| ["", "\"", "'"].map(|quote| (name.clone(), quote)))
    {
        let target = if quote.is_empty() && !name.contains(' ') { shell_words::quote(to) } else { to.into() };
        let mention = format!("{lead}{quote}{name}");
        // The new folder may itself be under the old one, so it is marked until all are found.
        for next in ['/', ' ', ';', ')', '&', '"', '\''] {
            line = line.replace(
                &format!("{mention}{next}"),
                &format!("{lead}{quote}{}{next}", target.replace('/', "\0")),
            );
        }
    }
    line.replace('\0', "/").trim_end().to_owned()
}

/// The line with `true` in place of each pipeline whose first command is unwanted.
pub fn without(line: &str, is_unwanted: impl Fn(Role) -> bool) -> String {
    rewrite(line, 0, &|stages| is_unwanted(role_of(stages[0])).then(|| "true".to_owned()))
}

/// Whether a search gives the number of what it finds, and not the finds themselves.
pub fn prints_a_count(line: &str) -> bool {
    let asks_for_it = |word: &String| match word.strip_prefix("--") {
        Some(name) => name.starts_with("count"),
        None => word.starts_with('-') && word.contains('c'),
    };
    let counts = |words: &Vec<String>| {
        words.iter().any(|word| word == "wc") || (words[0] != "find" && words.iter().any(asks_for_it))
    };
    simple_commands(line).iter().any(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_found_through_quotes_comments_and_compounds() {
        for (line, programs) in [
            ("A=1 a 2>&1 | b && c; d &", "a b c d"),
            ("(cd x && a) || b 'c; d'", "cd a b"),
            ("# it's a note\na # and; this\nb x#y", "a b"),
            ("if a; then b; fi", "a b"),
            ("a $(b | c) \\\n d", "a"),
        ] {
            let found: Vec<String> =
                simple_commands(line).into_iter().map(|words| words[0].clone()).collect();
            assert_eq!(found.join(" "), programs, "{line}");
        }
    }

    #[test]
    fn a_line_with_no_hidden_status_is_run_as_it_is() {
        for line in
            ["make test", "grep x f | wc -l | grep -qx 0", "yes | head -1", "./app | grep 5", "! make | tail"]
        {
            assert_eq!(with_true_status(line), line);
        }
    }
}
