//! What the manual tells a user to type must be accepted.

use fleetsh_tests::{Model, Sandbox, Terminal, assert_has, assert_lacks, sandbox::Ran};
use std::{fs, path::PathBuf};

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir("../docs").unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain(["README", "CHANGELOG", "CONTRIBUTING"].map(|name| format!("../{name}.md").into()))
        .collect()
}

fn blocks(language: &str) -> Vec<String> {
    let of_page = |page: PathBuf| {
        let text = fs::read_to_string(page).unwrap();
        text.split("```")
            .skip(1)
            .step_by(2)
            .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
            .collect::<Vec<_>>()
    };
    let blocks: Vec<String> = pages().into_iter().flat_map(of_page).collect();
    assert!(!blocks.is_empty(), "the manual has no {language} blocks");
    blocks
}

#[test]
fn every_command_line_parses() {
    let sandbox = Sandbox::trusted();
    for line in
        blocks("sh").concat().lines().filter(|line| line.starts_with("fleetsh ") && !line.contains('|'))
    {
        // The help is reached only if all that comes before it is understood.
        let command = line.split(" # ").next().unwrap();
        Ran::of(sandbox.command("bash").args(["-c", &format!("{command} --help")])).exits(0);
    }
}

#[test]
fn every_slash_command_is_accepted() {
    let model = Model::saying("Fine.");
    let sandbox = Sandbox::with_agent("claude", &model);
    // Nothing in the examples is meant to run here: no slot is ever free.
    sandbox.settings("[fleet]\nmax_running = 1");
    let holder = sandbox.background("/goal --run 'sleep 8501' --check false");
    sandbox.until_row(&holder, |row| row["goal"]["turns"] == 1);
    ["cargo", "make", "gh", "git", "kubectl", "curl", "npm"]
        .iter()
        .for_each(|name| sandbox.program(name, "true"));
    let id = sandbox.ok(&["--bg", "/loop 1d look"]);
    for line in blocks("text").concat().lines().filter(|line| line.starts_with('/')) {
        sandbox.run(&["send", &id, line]).exits(0);
    }
}

#[test]
fn the_tour_works_with_no_agent_installed() {
    let sandbox = Sandbox::untrusted();
    let ran = Ran::of(sandbox.command("bash").args(["-ec", &blocks("bash").concat()])).exits(0);
    assert_has(ran.out, "I added a line to hello.txt");
    assert_eq!(
        sandbox.sh("cd tour; git show main:poem.txt main:apples.txt main:pears.txt | wc -l; wc -l < log.txt"),
        "5\n2"
    );
}

#[test]
fn every_settings_example_loads() {
    let sandbox = Sandbox::trusted();
    for settings in blocks("toml") {
        sandbox.settings(&settings);
        sandbox.ok(&["-p", "!true"]);
    }
}

#[test]
fn the_zellij_key_binding_and_layout_open_the_plugin() {
    for kdl in blocks("kdl") {
        let mut sandbox = Sandbox::trusted();
        sandbox.use_zellij();
        sandbox.ok(&["doctor"]);
        let terminal = if kdl.starts_with("layout") {
            sandbox.write("../mine.kdl", &kdl);
            Terminal::open(&sandbox, &["zellij", "--new-session-with-layout", "../mine.kdl"], 40, 160)
        } else {
            sandbox.write(
                "../.config/zellij/config.kdl",
                &(sandbox.read("../.config/zellij/config.kdl") + &kdl),
            );
            let terminal = Terminal::open(&sandbox, &["zellij"], 40, 160);
            terminal.see("shell$").press("\x1ba");
            terminal
        };
        terminal.see("(y/n)").press("y").see("No sessions yet");
    }
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        assert_lacks(&text, "TODO");
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
            .filter(|link| !link.starts_with("http"))
        {
            assert!(page.with_file_name(link).exists() || link.is_empty(), "{}: {link}", page.display());
        }
    }
}
