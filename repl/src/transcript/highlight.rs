//! Colours for code. A language's rules are compiled when its first block is shown.

use fleetsh_shared::view::{
    paint::{Line, Tone},
    transcript::Highlighter,
};
use synoptic::TokOpt;

/// Highlighting a line takes time by the square of its length, and a longer one is data.
const MAX_LINE_BYTES: usize = 400;

fn tone_of(kind: &str) -> Tone {
    match kind {
        "keyword" | "kw" | "tag" | "header" | "heading" => Tone::Keyword,
        "string" | "character" | "digit" | "boolean" => Tone::Literal,
        "function" | "macro" | "struct" | "type" | "key" | "attribute" => Tone::Busy,
        "comment" => Tone::Faint,
        _ => Tone::Plain,
    }
}

pub fn for_language(name: &str) -> Option<Highlighter> {
    let name = name.to_lowercase();
    let extension = match &*name {
        "rust" => "rs",
        "python" => "py",
        "javascript" | "jsx" | "mjs" => "js",
        "typescript" => "ts",
        "golang" => "go",
        "csharp" | "c#" => "cs",
        "kotlin" => "kt",
        "haskell" => "hs",
        "perl" => "pm",
        "shell" | "zsh" | "fish" | "console" => "sh",
        "jsonc" | "jsonl" => "json",
        name => name,
    };
    let (mut rules, mut count) = (synoptic::from_extension(extension, 4)?, 0);
    Some(Box::new(move |text| {
        if text.len() > MAX_LINE_BYTES {
            return Line::new(Tone::Plain, text);
        }
        rules.append(text);
        count += 1;
        rules.line(count - 1, text).into_iter().fold(Line::default(), |line, token| match token {
            TokOpt::Some(text, kind) => line.and(tone_of(&kind), text),
            TokOpt::None(text) => line.and(Tone::Plain, text),
        })
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn code_keeps_every_character(
            language in "rust|python|js|sh|json|html|go|md",
            lines in prop::collection::vec("([a-z0-9 \"'`#/*{}$<>()\\\\é日😀]|fn |\"\"\"|\\$\\{){0,16}", 1..5),
        ) {
            let mut highlight = for_language(&language).unwrap();
            for line in lines {
                prop_assert_eq!(highlight(&line).text(), line);
            }
        }
    }
}
