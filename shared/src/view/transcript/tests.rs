//! Each kind of cell, at three widths. `UPDATE_EXPECT=1` writes the snapshots anew.

use super::*;
use crate::model::{
    Allowance, Answer, Event, Mode, Origin, PlanStep, Request, RequestKind, SUBAGENT, TurnEnd,
};
use proptest::prelude::*;

const REPLY: &str = "# Findings\n\nThe **cache** is never emptied, so `lookup` gives [stale rows](https://example.com/a) until the process restarts.\n\n\
    - Entries have no time to live, and nothing tells the cache that a row has been written\n  1. nested\n> It is by design, says the comment above it, which is older than the code.\n\n\
    ```rust\nlet ttl = 60; // **seconds**\n```\n";
const TABLE: &str = "| File | Lines | What it does |\n|---|--:|---|\n| `cache.rs` | 120 | Keeps rows in memory, and never lets go of one of them, however old it is |\n| 日本語.rs | 7 | a \\| b |\n\n\
    | One | Two | Three | Four | Five |\n|-|-|-|-|-|\n| a first long value | a second long value | third | fourth value | the fifth value |\n\n| not a table";
const DIFF: &str = "--- /app/src/cache.rs\n@@ -98,3 +98,3 @@\n fn get() {\n--- a comment\n+    let fresh = entry.age() < Duration::from_secs(60) && !entry.is_dirty();\n }\n@@ -200 +200,2 @@\n x\n+y\n";

fn call(id: &str, name: &str, summary: &str, diff: Option<&str>, parent: Option<&str>) -> Event {
    Event::Tool {
        id: id.into(),
        name: name.into(),
        summary: summary.into(),
        diff: diff.map(Into::into),
        parent: parent.map(Into::into),
    }
}

fn ended(id: &str, code: i32, output: &str) -> Event {
    Event::ToolEnded {
        id: id.into(),
        failed: code != 0,
        exit_code: Some(code),
        output: output.into(),
        lines_cut: None,
    }
}

fn asked(
    kind: RequestKind,
    title: &str,
    body: &str,
    change: impl FnOnce(&mut Request),
    answer: Answer,
) -> Vec<Event> {
    let mut request = Request::new("r".into(), kind, title.into(), body.into());
    change(&mut request);
    vec![Event::Request { request }, Event::Answered { id: "r".into(), answer }]
}

fn kinds() -> Vec<(&'static str, Vec<Event>)> {
    let numbers: String = (1..=20).map(|number| format!("line {number}\n")).collect();
    let (text, end) =
        (|text: &str| Event::Text { text: text.into() }, Event::TurnEnded { end: TurnEnd::Finished });
    let steps = |done: usize| {
        let step = |(at, text): (usize, &str)| PlanStep {
            text: text.into(),
            done: at < done,
            is_active: at == done,
        };
        Event::Plan {
            steps: ["Read the code", "Give each entry a time to live, and empty it on a write", "Test"]
                .into_iter()
                .enumerate()
                .map(step)
                .collect(),
        }
    };
    let rule =
        |request: &mut Request| request.always = Some(Allowance::Rules(vec!["Bash(npm test *)".into()]));
    let edit = asked(RequestKind::Edit, "Edit: /app/src/cache.rs", DIFF, |_| (), Answer::Approve);
    vec![
        (
            "prompt",
            vec![
                Event::Prompt {
                    text: format!("Why is this log so long, and where does it come from?\n{numbers}"),
                    origin: Origin::User,
                },
                Event::Prompt { text: "For the model".into(), origin: Origin::Goal },
            ],
        ),
        ("reply", vec![text(REPLY)]),
        ("table", vec![text(TABLE)]),
        (
            "thought",
            vec![Event::Thought {
                text: format!("**Looking** at the cache first, since the rows are stale.\n{numbers}"),
            }],
        ),
        (
            "output",
            vec![
                Event::Shell { command: "ls".into(), origin: Origin::User },
                Event::Output { text: "a\n\x1b[31mb".into() },
            ],
        ),
        (
            "calls",
            vec![
                call("1", "Bash", "cargo test --workspace --no-fail-fast -- cache", None, None),
                call("2", "Read", "/app/a.rs", None, None),
                ended("2", 0, &numbers),
                ended("1", 101, &numbers),
            ],
        ),
        ("edit", vec![call("1", "Edit", "/app/src/cache.rs", Some(DIFF), None), ended("1", 0, "")]),
        (
            "edit that is asked about",
            [vec![call("1", "Edit", "/app/src/cache.rs", Some(DIFF), None)], edit, vec![ended("1", 0, "")]]
                .concat(),
        ),
        (
            "subagent",
            vec![
                call("1", SUBAGENT, "Explore: find the callers", None, None),
                call("2", "Grep", "lookup", None, Some("1")),
                ended("2", 0, "a.rs"),
                Event::Reported { id: "1".into(), text: numbers.clone() },
            ],
        ),
        ("task list", vec![steps(0), steps(1), end]),
        (
            "request",
            asked(
                RequestKind::Permission,
                "Bash: npm test",
                "npm test\x1b[2K; rm -r x",
                rule,
                Answer::Always,
            ),
        ),
        (
            "denial",
            asked(RequestKind::Permission, "Bash: npm i", "npm i", |_| (), Answer::Text("use pnpm".into())),
        ),
        (
            "plan",
            asked(
                RequestKind::Permission,
                "Plan",
                REPLY,
                |request| request.is_plan = true,
                Answer::Into(Mode::AcceptEdits),
            ),
        ),
        (
            "question",
            asked(
                RequestKind::Question,
                "Which?",
                "",
                |request| request.options = vec!["This".into(), "That".into()],
                Answer::Text("That".into()),
            ),
        ),
        (
            "notes",
            vec![
                Event::GoalTurn { turn: 1, max_turns: 5 },
                Event::Error { text: "The model is unreachable, and has been for more than an hour.".into() },
                Event::TakenBack { text: numbers },
            ],
        ),
    ]
}

fn cells_of(events: &[Event], detail: Detail) -> Vec<Cell> {
    let mut cells = Cells::new(detail, "/app");
    events.iter().flat_map(|event| cells.take(event)).collect()
}

fn snapshot(name: &str, draw: impl Fn(&[Event]) -> Vec<String>) {
    let text: String =
        kinds().iter().map(|(kind, events)| format!("=== {kind}\n{}\n", draw(events).join("\n"))).collect();
    expect_test::expect_file![format!(
        "{}/src/view/transcript/snapshots/{name}.txt",
        env!("CARGO_MANIFEST_DIR")
    )]
    .assert_eq(&text);
}

fn drawn(events: &[Event], style: Style) -> Vec<String> {
    cells_of(events, style.detail)
        .iter()
        .flat_map(|cell| cell.lines(style))
        .map(|line| line.text().trim_end().to_owned())
        .collect()
}

#[test]
fn each_kind_of_cell_at_each_width() {
    for width in [40, 80, 120] {
        snapshot(&width.to_string(), |events| drawn(events, Style::plain(width, Detail::Brief)));
        for (kind, events) in kinds() {
            assert!(
                drawn(&events, Style::plain(width, Detail::Brief))
                    .iter()
                    .all(|line| unicode_width::UnicodeWidthStr::width(&**line) <= width),
                "{kind}"
            );
        }
    }
}

#[test]
fn each_kind_of_cell_unfolded_and_as_markdown() {
    snapshot("unfolded", |events| drawn(events, Style::plain(80, Detail::Whole)));
    snapshot("markdown", |events| {
        cells_of(events, Detail::Whole).iter().filter_map(Cell::markdown).collect()
    });
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_text_in_any_cell_stays_text(
        text in "(\\PC|[|`*>\\-\n\t ]|\n\\|-\\|\n|```|@@ -1,2 \\+1 @@\n|&#27;|&#10;|\x1b\\[31m|\r){0,40}",
        width in 0usize..60,
    ) {
        let mut events = vec![Event::Text { text: text.clone() }, Event::Thought { text: text.clone() }, Event::Reported { id: "1".into(), text: text.clone() }];
        events.extend([call("1", &text, &text, Some(&text), None), ended("1", 1, &text)]);
        events.extend(asked(RequestKind::Edit, &text, &text, |it| it.is_plan = width % 2 == 0, Answer::Text(text.clone())));
        for detail in [Detail::Brief, Detail::Whole] {
            prop_assert!(drawn(&events, Style::plain(width, detail)).iter().all(|line| !line.contains(char::is_control)));
        }
    }
}
