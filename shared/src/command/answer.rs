//! Reading a typed line as the answer to a request.

use crate::{
    format::RequestRow,
    model::{Answer, RequestKind},
    text::first_word,
};

/// `None` for a line that is meant for the agent. Only a line that says nothing else approves.
pub fn parse(line: &str, request: &RequestRow) -> Option<Answer> {
    let (word, rest) = first_word(line);
    Some(match (word.to_lowercase().trim_end_matches([',', '.', ':', '!']), rest) {
        _ if request.kind == RequestKind::Question => Answer::Text(line.to_owned()),
        ("y" | "yes", "") => Answer::Approve,
        ("a" | "always", "") if !request.is_plan => Answer::Always,
        ("y" | "yes", mode)
            if request.is_plan
                && let Ok(mode) = mode.parse() =>
        {
            Answer::Into(mode)
        }
        ("n", reason) | ("no", reason @ "") => Answer::denial(reason),
        // Without the comma, it may be "no problem".
        ("no", reason) if word.len() > 2 => Answer::denial(reason),
        _ if request.is_plan && !line.starts_with('/') => Answer::Text(line.to_owned()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Mode;

    #[test]
    fn only_a_bare_word_approves() {
        let read = |line, is_plan| {
            parse(
                line,
                &RequestRow {
                    id: "r".into(),
                    kind: RequestKind::Permission,
                    title: String::new(),
                    always: None,
                    is_plan,
                },
            )
        };
        let words = |text: &str| Some(Answer::Text(text.into()));
        assert_eq!(
            ["Y", "a", "No."].map(|line| read(line, false)),
            [Answer::Approve, Answer::Always, Answer::Deny].map(Some)
        );
        assert_eq!(
            ["yes, but", "y auto", "a test", "always ask", "no problem"].map(|line| read(line, false)),
            [const { None }; 5]
        );
        assert_eq!(
            ["n use pnpm", "no, use pnpm"].map(|line| read(line, false)),
            [words("use pnpm"), words("use pnpm")]
        );
        assert_eq!(
            ["y accept edits", "yes but less"].map(|line| read(line, true)),
            [Some(Answer::Into(Mode::AcceptEdits)), words("yes but less")]
        );
    }
}
