use crate::{millis, percentile, under};
use fleetsh_tests::{Model, Sandbox, Terminal};
use std::time::Duration;

/// Typing comes in bursts, with pauses in which the reply is drawn, and starts over on an empty line.
pub fn echo_while_streaming() {
    let line = |number| match number % 20 {
        0 => "```rust\n".to_owned(),
        1..8 => format!("let total_{number} = rows.iter().map(|row| row.len()).sum::<usize>(); // \"why\"\n"),
        8 => "```\n".to_owned(),
        _ => format!(
            "Line {number} of a **long** reply, with `code` in it, which goes on for long enough to wrap.\n"
        ),
    };
    let model =
        Model::saying(&(0..5000).map(line).collect::<String>()).streaming_every(Duration::from_millis(20));
    let sandbox = Sandbox::with_agent("claude", &model);
    let terminal = sandbox.terminal(&["fleetsh", "talk"]);
    terminal.see("of a long reply");
    let mut typed = String::new();
    let press = |count: u64| {
        std::thread::sleep(Duration::from_millis(if count.is_multiple_of(5) {
            280 + count * 7 % 120
        } else {
            40
        }));
        if count % 20 == 19 {
            terminal.press("\x15").see_last("›");
            typed.clear();
        }
        typed.push('x');
        let wanted = format!("› {typed}");
        millis(|| terminal.press("x").see_last(&wanted))
    };
    let samples: Vec<f64> = (0..400).map(press).collect();
    terminal.see("Esc interrupts");
    under("A key's echo while a reply streams, 99th percentile", percentile(samples, 0.99), 16.0, "ms");
}

pub fn file_menu() {
    let sandbox = Sandbox::with_worker("true");
    let name = |number: usize| {
        format!("packages/part{}/src/module{}/handler{number}.ts", number / 500, number / 25 % 20)
    };
    (0..50_000).for_each(|number| sandbox.write(&name(number), ""));
    sandbox.commit();
    let open = || {
        let terminal = sandbox.terminal(&["fleetsh"]);
        terminal.see_last("›");
        terminal
    };
    // Each key is timed until the menu for it shows, since the line and its menu are drawn together.
    let complete = |terminal: &Terminal, number: usize| {
        let query = format!("@handler{number}.");
        let times: Vec<f64> = (1..=query.len())
            .map(|end| {
                millis(|| {
                    terminal.press(&query[end - 1..end]).see(&format!("› see {}\n▸ packages/", &query[..end]))
                })
            })
            .collect();
        terminal.see(&format!("▸ {}", name(number)));
        times
    };
    let (mut keys, mut first) = (Vec::new(), Vec::new());
    for number in (1..10).map(|run| run * 5321) {
        let terminal = open();
        for key in ["s", "e", "e", " "] {
            terminal.press(key);
            std::thread::sleep(Duration::from_millis(100));
        }
        keys.extend(complete(&terminal, number));
        let terminal = open();
        first.push(millis(|| terminal.press("@").see("▸ packages/")));
    }
    under("`@` among 50,000 files: a key to its menu, 99th percentile", percentile(keys, 0.99), 50.0, "ms");
    under("The same, if `@` is the first key of a new prompt", percentile(first, 0.5), 50.0, "ms");
}
