use crate::{beside, median_of, millis, scale::store_sessions, under};
use fleetsh_tests::{Sandbox, Terminal, terminal::*};
use std::time::Duration;

const TMUX: &str = "tmux -f /dev/null -S $SANDBOX/run/tmux";

/// The two take turns, so that the machine's mood is the same for both.
fn echo_times(terminals: [Terminal; 2]) -> [f64; 2] {
    let press = |terminal: &Terminal, count: usize| {
        std::thread::sleep(Duration::from_millis(5));
        let before = terminal.see("ready").screen().cursor_position();
        millis(|| {
            terminal
                .press(if count % 50 == 49 { "\x15" } else { "x" })
                .shows_within(fleetsh_tests::patience(), |screen| screen.cursor_position() != before)
        })
    };
    let samples: Vec<[f64; 2]> =
        (0..500).map(|count| terminals.each_ref().map(|it| press(it, count))).collect();
    [0, 1].map(|which| crate::percentile(samples.iter().map(|pair| pair[which]), 0.5))
}

fn build_line(number: usize) -> String {
    format!(
        "\x1b[32m{number:>9}\x1b[0m \x1b[1;34mCompiling\x1b[0m some-crate v1.2.3 \x1b[33m(/a/path/to/the/crate/{number})\x1b[0m\n"
    )
}

/// As cargo prints: a bar under the last line, which is drawn three times and then rubbed out for the next.
fn line_and_progress_bar(number: usize) -> String {
    let bar = |step: usize| {
        format!(
            "\x1b[1;36m Building\x1b[0m [{:<25}] {number}/600000\r",
            "=".repeat((number + step) % 25) + ">"
        )
    };
    format!("\x1b[K{}{}", build_line(number), (0..3).map(bar).collect::<String>())
}

/// As top prints: every row of the other screen, each at its place.
fn full_screen_frame(number: usize) -> String {
    let row = |row: usize| format!("\x1b[{row};1H{}\x1b[K", build_line(number + row).trim_end());
    format!("\x1b[?1049h\x1b[?25l{}\x1b[?25h", (1..=40).map(row).collect::<String>())
}

/// How long a program takes to print 50 MB of these, with nobody looking.
fn flood(measure: &str, piece: fn(usize) -> String, share: f64) {
    let (sandbox, mut output) = (Sandbox::trusted(), String::new());
    for number in 0.. {
        output += &piece(number);
        if output.len() >= 50_000_000 {
            break;
        }
    }
    sandbox.write("output", &output);
    sandbox.write(
        "job",
        "start=$(date +%s%N); cat output; echo $((($(date +%s%N) - start) / 1000000)) > took; mv took time",
    );
    let time = |start: &str| {
        median_of(5, |_| {
            sandbox.sh(&format!("rm -f time; sleep 0.3; {start}"));
            sandbox.until_file("time");
            sandbox.read("time").trim().parse().unwrap()
        })
    };
    let theirs = time(&format!("{TMUX} new -d -x 120 -y 40 'sh job'"));
    beside(measure, time("fleetsh --bg --exec 'sh job'"), ("tmux", theirs), share, "ms");
}

pub fn pty() {
    flood("50 MB of coloured lines, detached", build_line, 0.66);
    flood("The same with a progress bar", line_and_progress_bar, 0.5);
    flood("The same from a full-screen program", full_screen_frame, 1.0);
}

pub fn key_echo() {
    let sandbox = Sandbox::trusted();
    let id = sandbox.ok(&["--bg", "--exec", "echo rea''dy; cat"]);
    let tmux = sandbox.terminal(&["sh", "-c", &format!("{TMUX} new 'echo ready; cat'")]);
    let [ours, theirs] = echo_times([sandbox.terminal(&["fleetsh", "attach", &id]), tmux]);
    beside("Key echo through attach", ours, ("tmux", theirs), 1.0, "ms");
}

pub fn zellij() {
    let mut sandbox = Sandbox::trusted();
    sandbox.use_zellij();
    store_sessions(&sandbox, 199);
    sandbox.sh("mkfifo gate");
    let script = "while read state < gate; do fleetsh signal $state; done";
    sandbox.ok(&["--bg", "--exec", script]);
    let terminal = sandbox.open_zellij(48, 180);
    sandbox.until_focus(|pane| pane.starts_with("terminal"));
    terminal.see("← for the fleet").press(LEFT);
    sandbox.until_focus(|pane| pane.starts_with("plugin"));
    let selected = |screen: &str| screen.lines().position(|line| line.contains('▸'));
    let key = median_of(41, |count| {
        std::thread::sleep(Duration::from_millis(150));
        let before = selected(&terminal.text());
        millis(|| {
            terminal
                .press(if count % 2 == 0 { DOWN } else { UP })
                .until("a move", |text| selected(text).is_some_and(|line| Some(line) != before))
        })
    });
    under("zellij, 200 sessions: a key press drawn", key, 30.0, "ms");
    let change = median_of(21, |count| {
        std::thread::sleep(Duration::from_millis(400));
        let (state, shown) =
            if count % 2 == 0 { ("blocked\n", "1 blocked") } else { ("working\n", "0 blocked") };
        millis(|| (std::fs::write(sandbox.project.join("gate"), state), terminal.see(shown)))
    });
    under("zellij, 200 sessions: a status change drawn", change, 100.0, "ms");
    let used = || {
        ["zellij --server", "fleetsh relay"]
            .map(|it| sandbox.running(it)[0].family_cpu_seconds())
            .iter()
            .sum::<f64>()
    };
    let before = used();
    std::thread::sleep(Duration::from_secs(60));
    under(
        "zellij, 200 sessions: idle CPU of its server and the relay",
        (used() - before) * 100.0 / 60.0,
        0.5,
        "%",
    );
}

pub fn shells() {
    let sandbox = Sandbox::trusted();
    sandbox.write("../.zshrc", "");
    sandbox.write("../.local/share/fish/generated_completions/.keep", "");
    for (shell, init) in [
        ("bash", "eval \"$(fleetsh init bash)\""),
        ("zsh", "eval \"$(fleetsh init zsh)\""),
        ("fish", "fleetsh init fish | source"),
    ] {
        // A zsh that shows a prompt loads its line editor anyway.
        let bare = if shell == "zsh" { "zmodload zsh/zle" } else { "true" };
        let start = |script: &str| {
            median_of(41, |_| {
                millis(|| {
                    let terminal =
                        sandbox.terminal(&[shell, "-ic", &format!("{script}; echo started; sleep 1")]);
                    terminal.see("started");
                    terminal
                })
            })
        };
        under(&format!("Added to the start of {shell}"), start(init) - start(bare), 10.0, "ms");
    }
}
