//! Draws the manual's pictures from the real prompt, the real view and the real plugin: `pictures FOLDER`.
//! The agents are the real ones too, with a scripted model.

use fleetsh_tests::{Model, Sandbox, Terminal, Turn, terminal::LEFT};
use std::{fmt::Write, path::Path};

const CELL: (u16, u16) = (9, 19);
const BACKGROUND: &str = "#1b1d23";
const FOREGROUND: &str = "#d8dbe2";
const COLOURS: [&str; 8] =
    ["#1b1d23", "#ef6b73", "#8fd18a", "#e8c170", "#70a8f0", "#d98ce8", "#5fcbd6", "#d8dbe2"];

fn colour(colour: vt100::Color, default: &str) -> String {
    let (red, green, blue) = match colour {
        vt100::Color::Default => return default.to_owned(),
        vt100::Color::Idx(index @ ..16) => return COLOURS[usize::from(index % 8)].to_owned(),
        vt100::Color::Idx(grey @ 232..) => [8 + (grey - 232) * 10; 3].into(),
        vt100::Color::Idx(index) => {
            [36, 6, 1].map(|place| [0, 95, 135, 175, 215, 255][usize::from((index - 16) / place % 6)]).into()
        }
        vt100::Color::Rgb(red, green, blue) => (red, green, blue),
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn save(terminal: &Terminal, path: &Path) -> std::fmt::Result {
    let screen = terminal.screen();
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let (width, height) = ((columns + 2) * CELL.0, (rows + 1) * CELL.1);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' font-family='DejaVu Sans Mono, Menlo, monospace' \
         font-size='15'>\n<rect width='{width}' height='{height}' rx='8' fill='{BACKGROUND}'/>\n"
    );
    for row in 0..rows {
        let cells: Vec<(u16, &vt100::Cell)> = (0..columns)
            .filter_map(|column| Some(((column + 1) * CELL.0, screen.cell(row, column)?)))
            .collect();
        let look =
            |cell: &vt100::Cell| (cell.fgcolor(), cell.bgcolor(), cell.bold(), cell.dim(), cell.inverse());
        for run in cells.chunk_by(|left, right| look(left.1) == look(right.1)) {
            let (start, first, top) = (run[0].0, run[0].1, row * CELL.1 + CELL.1 / 2);
            let (ink, paper) = (colour(first.fgcolor(), FOREGROUND), colour(first.bgcolor(), BACKGROUND));
            let (ink, paper) = if first.inverse() { (paper, ink) } else { (ink, paper) };
            if paper != BACKGROUND {
                writeln!(
                    svg,
                    "<rect x='{start}' y='{top}' width='{}' height='{}' fill='{paper}'/>",
                    run.len() as u16 * CELL.0,
                    CELL.1
                )?;
            }
            // The private range holds the arrows of zellij's bars, which few fonts have.
            let is_drawn = |text: &str| {
                !text.trim().is_empty() && !text.contains(|c| ('\u{e000}'..='\u{f8ff}').contains(&c))
            };
            let placed = |(x, cell): &(u16, &vt100::Cell)| {
                format!(
                    "<tspan x='{x}'>{}</tspan>",
                    cell.contents().replace('&', "&amp;").replace('<', "&lt;")
                )
            };
            let text: String = run.iter().filter(|(_, cell)| is_drawn(cell.contents())).map(placed).collect();
            let style = [(first.bold(), " font-weight='bold'"), (first.dim(), " opacity='0.6'")]
                .map(|(is_on, style)| if is_on { style } else { "" })
                .concat();
            if !text.is_empty() {
                writeln!(svg, "<text y='{}' fill='{ink}'{style}>{text}</text>", top + 14)?;
            }
        }
    }
    std::fs::write(path, svg + "</svg>\n").map_err(|_| std::fmt::Error)
}

fn main() -> std::fmt::Result {
    let folder = std::path::PathBuf::from(std::env::args().nth(1).expect("a folder for the pictures"));
    [draw_conversation, draw_backlog, draw_review, draw_fleet].iter().try_for_each(|draw| draw(&folder))
}

fn draw_conversation(folder: &Path) -> std::fmt::Result {
    let model = Model::saying("");
    let mut sandbox = Sandbox::with_agent("claude", &model);
    sandbox.use_claude_plan();
    model.report_plan(42, fleetsh_tests::model::unix_time() + 7200);
    sandbox.write("cache.py", &("\n".repeat(38) + "def is_fresh(entry):\n    return True\n"));
    sandbox.program("pytest", "[ $# = 0 ] || exec sleep 300; seq 14; echo 'FAILED test_cache.py::test_write'; echo '1 failed, 23 passed'; echo 'in 0.4s'; exit 1");
    sandbox.write("../.claude/settings.json", r#"{"permissions": {"allow": ["Bash(pytest *)"]}}"#);
    sandbox.commit();
    let (path, reply) = (
        sandbox.project.join("cache.py"),
        "Entries expire now, but **a write** leaves the old one in place:\n\n\
| After | `lookup` gives |\n|---|---|\n| 60 seconds | The new row |\n| A write | The old row |\n\n```python\ncache.pop(row.key, None)  # in write()\n```",
    );
    let edit = Turn::new().call("Read", serde_json::json!({ "file_path": path })).edit(
        &path,
        "return True",
        "return entry.age() < 60",
    );
    model.play([
        edit.run("pytest").think_and_say("One test writes a row and reads it back at once.", reply),
        Turn::new().run("pytest -k write").say(""),
    ]);
    let terminal = Terminal::open(
        &sandbox,
        &["fleetsh", "--permission-mode", "acceptEdits", "why does the cache give stale rows?"],
        33,
        90,
    );
    terminal
        .see_idle_after("# in write()")
        .enter("mend that too")
        .see("• Bash pytest -k")
        .enter("keep the 60 in a constant")
        .see("at its next step");
    save(&terminal, &folder.join("prompt.svg"))
}

fn draw_backlog(folder: &Path) -> std::fmt::Result {
    let model = Model::saying("The vendor's sandbox needs a login that I do not have.");
    let mut sandbox = Sandbox::with_agent("claude", &model);
    ["codex", "gemini"].iter().for_each(|agent| sandbox.use_agent(agent, &model));
    sandbox.program("make", "test -e \"$1\"");
    let tasks = [
        ("parser", "Split the parser into modules", ""),
        ("errors", "Errors name the line and column", ", after: parser"),
        ("docs", "The manual covers the new errors", ", after: errors, agent: gemini"),
        ("dates", "Dates are stored in UTC", ", agent: codex"),
        ("payments", "Move to the new payments API", ""),
        ("refunds", "Refunds use it too", ", after: payments"),
    ];
    let mut list = String::new();
    for (name, words, options) in tasks {
        writeln!(list, "- [ ] {words}; `make {name}` passes (name: {name}{options})")?;
        if name != "payments" {
            model.route(
                &format!("`make {name}` passes"),
                [Turn::new().run(&format!("touch {name}")).say("Done.")],
            );
        }
    }
    sandbox.write("tasks.md", &list);
    sandbox.commit();
    sandbox.run(&["backlog", "tasks.md", "--dangerously-skip-permissions", "--wait"]).exits(4);
    let script = "for line in 'cat tasks.md' 'fleetsh backlog show'; do printf '\\033[1m$ %s\\033[m\\n' \"$line\"; $line; echo; done; read";
    save(
        Terminal::open(&sandbox, &["bash", "-c", script], 22, 110).see("git merge"),
        &folder.join("backlog.svg"),
    )
}

fn draw_review(folder: &Path) -> std::fmt::Result {
    let edit = "sed -i 's/return True/return entry.age() < 60/' cache.py; echo 'Entries expire after a minute.' >> README.md";
    let model = Model::new([Turn::new().run(edit).say("Entries now expire.")]);
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.write(
        "cache.py",
        "def lookup(key):\n    return entries[key]\n\n\ndef is_fresh(entry):\n    return True\n",
    );
    sandbox.write("README.md", "# Cache\n\n");
    sandbox.program("make", "grep -q age cache.py");
    sandbox.commit();
    sandbox.ok(&[
        "--bg",
        "--name",
        "expiry",
        "--worktree",
        "--dangerously-skip-permissions",
        "/goal `make test` passes",
    ]);
    sandbox.wait("expiry", 0);
    let terminal = Terminal::open(&sandbox, &["fleetsh", "review", "expiry"], 17, 110);
    terminal.see("entry.age()").press("Gc").enter("keep the 60 in a constant").see("s send 1 comment");
    save(&terminal, &folder.join("review.svg"))
}

fn draw_fleet(folder: &Path) -> std::fmt::Result {
    let mut sandbox = Sandbox::trusted();
    sandbox.use_zellij();
    sandbox.program("cargo", "test -e fixed || { echo 'auth::expiry ... FAILED'; exit 101; }");
    sandbox.program("make", "echo '4 broken links'; exit 2");
    let say = |text: &str| Turn::new().say(text);
    let sessions = [
        (
            "claude",
            "migrate-db",
            "manual",
            "apply the pending migration",
            "blocked",
            Turn::new().run("psql -f 042_orders.sql").say(""),
        ),
        (
            "codex",
            "fix-links",
            "manual",
            "/goal `make links` passes",
            "blocked",
            say("The four targets no longer exist."),
        ),
        (
            "claude",
            "speed-up-import",
            "auto",
            "/goal the import takes under a second",
            "running",
            Turn::new().run("true").pause(std::time::Duration::from_secs(300)).say(""),
        ),
        (
            "gemini",
            "watch-deploy",
            "manual",
            "/loop 10m check the deploy",
            "waiting",
            say("All 12 pods are healthy."),
        ),
        (
            "claude",
            "explain-cache",
            "manual",
            "how does the cache expire?",
            "done",
            say("Entries expire after five minutes."),
        ),
    ];
    let mut models = Vec::new();
    for (agent, name, mode, line, status, turn) in sessions {
        models.push(Model::new([turn]));
        sandbox.use_agent(agent, &models[models.len() - 1]);
        sandbox.ok(&["--bg", "--agent", agent, "--name", name, "--permission-mode", mode, line]);
        sandbox.until_row(name, |row| {
            row["status"] == status && (status != "running" || row["usage"]["input_tokens"] != 0)
        });
    }
    let fix = Turn::new().run("touch fixed").say("Tokens now expire in **UTC**, as `auth::expiry` expects.");
    let model = Model::new([say("That should do it."), fix]);
    sandbox.use_agent("claude", &model);
    let zellij = Terminal::open(
        &sandbox,
        &["fleetsh", "zellij", "--name", "fix-auth", "--permission-mode", "acceptEdits"],
        26,
        124,
    );
    zellij.see("(y/n)").press("y").see(" blocked");
    sandbox.until_focus(|pane| pane.starts_with("terminal"));
    zellij
        .see("for the fleet")
        .enter("/goal `cargo test` passes")
        .see("Goal achieved")
        .see("2 done")
        .press(LEFT)
        .see("▸  fix-auth")
        .see("Ctrl +");
    save(&zellij, &folder.join("zellij.svg"))?;
    save(Terminal::open(&sandbox, &["fleetsh", "agents"], 19, 96).see("? keys"), &folder.join("fleet.svg"))
}
