//! A cell as Markdown.

use super::{Cell, cells::Call};
use crate::{
    model::RequestKind,
    text::{one_line, plain},
};

fn ticks_for(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

fn fenced(language: &str, text: &str) -> String {
    format!("{0}{language}\n{1}\n{0}", ticks_for(text, 3), text.trim_end())
}

fn quoted(text: &str) -> String {
    text.trim().lines().map(|line| format!("> {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

impl Cell {
    /// A block, with no empty line around it.
    pub fn markdown(&self) -> Option<String> {
        Some(plain(&match self {
            Self::Gap => return None,
            Self::Note { mark, text, .. } => format!("{mark}{text}").trim().to_owned(),
            Self::Prompt(text) => format!("## You\n\n{}\n\n## Reply", quoted(text)),
            Self::Reply(text) => text.trim().to_owned(),
            Self::Thought(text) => {
                format!("<details><summary>Thinking</summary>\n\n{}\n\n</details>", text.trim())
            }
            Self::Output(text) | Self::Excerpt { text, lines_cut: 0, .. } => fenced("text", text),
            Self::Excerpt { text, lines_cut, .. } => {
                fenced("text", &format!("[{lines_cut} lines were not kept]\n{text}"))
            }
            Self::Call(Call { name, summary, diff, by }) => {
                let by = by.as_ref().map_or(String::new(), |by| format!(" (by {})", one_line(by)));
                let summary = match summary {
                    _ if summary.is_empty() => String::new(),
                    _ if summary.contains(['\n', '`']) => format!("\n\n{}", fenced("text", summary)),
                    _ => format!(" `{summary}`"),
                };
                format!(
                    "**{name}**{by}{summary}{}",
                    diff.as_ref().map_or(String::new(), |diff| format!("\n\n{}", fenced("diff", diff)))
                )
            }
            Self::Report { subagent, text, .. } => {
                format!("**Report** of {}\n\n{}", one_line(subagent), quoted(text))
            }
            Self::Steps(steps) => {
                let items = steps.iter().map(|step| {
                    format!("- [{}] {}", if step.done { 'x' } else { ' ' }, one_line(&step.text))
                });
                items.collect::<Vec<_>>().join("\n")
            }
            Self::Request(request) => {
                let body = match request.kind {
                    _ if request.is_plan => quoted(&request.body),
                    RequestKind::Edit => fenced("diff", &request.body),
                    _ => fenced("text", &request.body),
                };
                format!("**Request** {}\n\n{body}", one_line(&request.title))
            }
        }))
    }
}
