//! Keeping quoted text from making an agent read a file.
//!
//! Several agents replace `@path` in a prompt with that file, and ask nobody. So each `@` in text that
//! the user did not type is marked when a prompt is composed. The mark makes the path name nothing,
//! and a driver turns it into whatever its agent takes as plain text.

const MARKED: &str = "@\u{2060}";

pub fn mark(quoted: &str) -> String {
    let mut marked = String::with_capacity(quoted.len());
    for (index, part) in quoted.split('@').enumerate() {
        if index > 0 {
            let could_be_path = part.starts_with(|c: char| !c.is_whitespace() && c != '\u{2060}');
            marked += if could_be_path { MARKED } else { "@" };
        }
        marked += part;
    }
    marked
}

pub fn has_marks(prompt: &str) -> bool {
    prompt.contains(MARKED)
}

/// For people, and for an agent that can be told to expand nothing.
pub fn verbatim(prompt: &str) -> String {
    prompt.replace(MARKED, "@")
}

/// For a program that may expand mentions. A backslash stops every one that is known to.
pub fn escaped(prompt: &str) -> String {
    prompt.replace(MARKED, "\\@")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_quoted_mentions_are_escaped_and_the_text_can_be_had_back() {
        let quoted = "@@ -1 +1 @@\n@/etc/passwd a@b @\"c d\" @";
        let prompt = format!("see @own\n{}", mark(&mark(quoted)));
        assert_eq!(escaped(&prompt), "see @own\n@@ -1 +1 @@\n\\@/etc/passwd a\\@b \\@\"c d\" @");
        assert_eq!(verbatim(&prompt), format!("see @own\n{quoted}"));
    }
}
