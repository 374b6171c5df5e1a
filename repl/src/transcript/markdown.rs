//! Markdown for a terminal, a line at a time, so that a reply can be shown as it arrives.

use fleetsh_shared::{
    text::plain,
    view::paint::{Palette, Tone, diff_tone, paint},
};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

#[derive(Debug, Clone, Default)]
pub struct Markdown {
    /// The mark that opened the code block we are in, and whether it is a diff.
    fence: Option<(String, bool)>,
}

impl Markdown {
    pub fn line(&mut self, source: &str, palette: Option<Palette>, width: usize) -> Vec<String> {
        let line = plain(source);
        let content = line.trim_start();
        let mark: String = content.chars().take_while(|c| matches!(c, '`' | '~')).collect();
        match &self.fence {
            Some((open, _)) if mark.starts_with(open) && mark.len() == content.trim_end().len() => {
                self.fence = None
            }
            Some((_, is_diff)) => {
                return vec![format!(
                    "  {}",
                    paint(palette, if *is_diff { diff_tone(&line) } else { Tone::Busy }, &line)
                )];
            }
            None if mark.len() >= 3 && !content[mark.len()..].contains('`') => {
                self.fence = Some((mark, content.ends_with("diff")))
            }
            None if content.starts_with('|') => return vec![line],
            None => {
                let indent = &line[..line.len() - content.len()];
                let (bullet, text) = inline(content, palette);
                let (first, rest) =
                    (format!("{indent}{bullet}"), " ".repeat(indent.len() + bullet.chars().count()));
                let options = textwrap::Options::new(width)
                    .initial_indent(&first)
                    .subsequent_indent(&rest)
                    .break_words(false);
                return textwrap::wrap(&text, options).into_iter().map(Into::into).collect();
            }
        }
        Vec::new()
    }
}

/// A line's bullet, if it has one, and its text.
fn inline(source: &str, palette: Option<Palette>) -> (String, String) {
    let (mut bullet, mut text, mut strong, mut link) = (String::new(), String::new(), 0, None);
    for event in Parser::new_ext(source, Options::ENABLE_TASKLISTS) {
        match event {
            Event::Start(Tag::List(number)) => {
                bullet += &number.map_or("• ".to_owned(), |number| format!("{number}. "))
            }
            Event::Start(Tag::BlockQuote(_)) => bullet += "│ ",
            Event::Start(Tag::Heading { .. } | Tag::Strong | Tag::Emphasis) => strong += 1,
            Event::End(TagEnd::Heading(_) | TagEnd::Strong | TagEnd::Emphasis) => strong -= 1,
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                link = Some(plain(&dest_url))
            }
            Event::End(TagEnd::Link | TagEnd::Image) => text.extend(
                link.take()
                    .filter(|url| !source.contains(&format!("<{url}>")))
                    .map(|url| format!(" ({url})")),
            ),
            // An entity such as `&#27;` has become a control character by now.
            Event::Text(part) | Event::Html(part) | Event::InlineHtml(part) => {
                text += &paint(palette, if strong > 0 { Tone::Strong } else { Tone::Plain }, &plain(&part))
            }
            Event::Code(code) if palette.is_some() => text += &paint(palette, Tone::Busy, &code),
            Event::Code(code) => text += &format!("`{code}`"),
            Event::TaskListMarker(done) => text += if done { "✓ " } else { "☐ " },
            Event::Rule => text += "───",
            _ => {}
        }
    }
    (bullet, if text.is_empty() { source.to_owned() } else { text })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_reads_as_text_and_code_is_left_alone() {
        let source = "# Plan\n- **fix** the [docs](http://x.test) and more words\n```sh\n# **raw**\n```\nuse `Vec<T>` &#27;[2J";
        let mut markdown = Markdown::default();
        let lines: Vec<String> = source.lines().flat_map(|line| markdown.line(line, None, 32)).collect();
        assert_eq!(
            lines,
            ["Plan", "• fix the docs (http://x.test)", "  and more words", "  # **raw**", "use `Vec<T>` [2J"]
        );
    }
}
