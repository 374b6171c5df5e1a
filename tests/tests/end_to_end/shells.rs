//! The integration and the completions, in real bash, zsh and fish.

use fleetsh_tests::{Sandbox, assert_has, terminal::*};

const HOSTILE: &str = r#"it's "done" `touch a` $(touch b); touch c | * !! \ $HOME # {x,y} & é"#;

fn open(shell: &str) -> (Sandbox, Terminal) {
    let sandbox = Sandbox::with_worker("echo worked");
    sandbox.write("../.bashrc", "PS1='sh> '\nbind '\"\\C-t\": \"own key\"'\neval \"$(fleetsh init bash)\"\neval \"$(fleetsh init bash)\"\n");
    sandbox.write("../.zshrc", "PS1='sh> '\nbindkey -e\nbindkey -s '^T' 'own key'\nautoload compinit; compinit -u\neval \"$(fleetsh init zsh)\"\n");
    let fish = "function fish_prompt; printf 'sh> '; end\nset fish_greeting\nset fish_autosuggestion_enabled 0\nbind \\ct 'commandline -i \"own key\"'\nfleetsh init fish | source\n";
    sandbox.write("../.config/fish/config.fish", fish);
    sandbox.write("../.local/share/fish/generated_completions/.keep", "");
    let terminal = Terminal::open(&sandbox, &[shell], 30, 200);
    terminal.see_last("sh>");
    (sandbox, terminal)
}

fn slash_commands_arrive_verbatim(shell: &str) {
    let (sandbox, terminal) = open(shell);
    terminal
        .enter(&format!("/goal {HOSTILE}"))
        .see("Goal achieved")
        .see_last("›")
        .press("\x04")
        .see_last("sh>");
    assert_eq!(sandbox.rows()[0]["goal"]["condition"], HOSTILE);
    terminal
        .press(UP)
        .until("it in the history", |text| text.lines().last().is_some_and(|line| line.contains("/goal it")));
    assert!(
        shell == "fish" || terminal.text().ends_with(&format!("sh> /goal {HOSTILE}")),
        "{}",
        terminal.text()
    );
    terminal
        .press("\x15")
        .see_last("sh>")
        .enter(&format!("/bg /loop 1h {HOSTILE}"))
        .see("is in the background")
        .see_last("sh>");
    assert_eq!(sandbox.rows()[0]["loops"][0]["line"], HOSTILE);
    terminal.enter("/bin/echo real $HOME/path").see("/home/path\n").press("\x14").see_last("sh> own key");
    assert_eq!(sandbox.sh("ls"), "");
}

fn left_opens_the_fleet_only_on_an_empty_line(shell: &str) {
    let (_sandbox, terminal) = open(shell);
    terminal
        .press("ab")
        .see_last("sh> ab")
        .press(LEFT)
        .press("X")
        .see_last("sh> aXb")
        .press("\x05\x15")
        .see_last("sh>");
    terminal.press(LEFT).see("No sessions yet").press(LEFT).see_last("sh>");
    terminal
        .enter("/agents")
        .see("No sessions yet")
        .press(LEFT)
        .see_last("sh>")
        .enter("expr 40 + 2")
        .see("\n42\n");
}

fn sessions_verbs_and_flags_complete(shell: &str) {
    let (sandbox, terminal) = open(shell);
    sandbox.ok(&["--bg", "--name", "nightly-build", "--exec", "sleep 8301"]);
    sandbox.wait(&sandbox.ok(&["--bg", "--name", "nightly-docs", "hello"]), 0);
    terminal.press("fleetsh peek nightly-b\t").see("sh> fleetsh peek nightly-build").press("\x15");
    terminal
        .press("fleetsh --permission-m\t")
        .see("sh> fleetsh --permission-mode")
        .press("acc\t")
        .see("--permission-mode acceptEdits")
        .press("\x15");
    terminal
        .press("fleetsh att\t")
        .see_last("sh> fleetsh attach")
        .press("nightly-\t\t")
        .see("running")
        .see("replied");
}

macro_rules! for_each_shell {
    ($($rule:ident),*) => {
        $(mod $rule {
            #[test]
            fn bash() { super::$rule("bash") }
            #[test]
            fn zsh() { super::$rule("zsh") }
            #[test]
            fn fish() { super::$rule("fish") }
        })*
    };
}

for_each_shell!(
    slash_commands_arrive_verbatim,
    left_opens_the_fleet_only_on_an_empty_line,
    sessions_verbs_and_flags_complete
);

#[test]
fn no_other_zsh_widget_or_keymap_gets_a_line_expanded_or_loses_its_turn() {
    let init = "eval \"$(fleetsh init zsh)\"";
    let (own, hook) =
        ("zle -N zle-line-finish mine", "autoload add-zle-hook-widget; add-zle-hook-widget line-finish");
    for start_up in [
        format!("{own}; {init}"),
        format!("{init}; {own}; bindkey -v"),
        format!("{hook} mine; {init}; {init}"),
        format!("{hook} other; {init}; {hook} mine"),
    ] {
        let sandbox = Sandbox::with_worker("echo worked");
        let widgets = "mine() { echo >> ~/finished; return 1 }; other() { true }";
        sandbox.write("../.zshrc", &format!("PS1='sh> '\n{widgets}\n{start_up}\n"));
        let terminal = Terminal::open(&sandbox, &["zsh"], 30, 200);
        terminal
            .see_last("sh>")
            .enter(&format!("/bg /loop 1h {HOSTILE}"))
            .see("is in the background")
            .see_last("sh>");
        assert_eq!(sandbox.rows()[0]["loops"][0]["line"], HOSTILE, "{start_up}");
        assert_eq!((&*sandbox.sh("ls"), &*sandbox.read("../finished")), ("", "\n"), "{start_up}");
        terminal.press(LEFT).see("0 blocked");
    }
}

#[test]
fn an_enter_of_the_users_own_still_works_and_gets_the_line_quoted() {
    let own_fish = "function mine; echo >> ~/finished; commandline -f execute; end; bind \\r mine";
    let own_bash = r#"bind -x '"\C-t": echo >> ~/finished'; bind '"\C-m": "\C-t\C-o"'"#;
    for (shell, file, start_up) in [
        ("bash", "../.bashrc", format!("PS1='sh> '; {own_bash}; eval \"$(fleetsh init bash)\"")),
        (
            "fish",
            "../.config/fish/config.fish",
            format!("function fish_prompt; printf 'sh> '; end; fleetsh init fish | source; {own_fish}"),
        ),
    ] {
        let sandbox = Sandbox::with_worker("echo worked");
        sandbox.write("../.local/share/fish/generated_completions/.keep", "");
        sandbox.write(file, &start_up);
        let terminal = Terminal::open(&sandbox, &[shell], 30, 200);
        terminal.see_last("sh>").enter(&format!("/bg /loop 1h {HOSTILE}")).see("is in the background");
        assert_eq!(sandbox.rows()[0]["loops"][0]["line"], HOSTILE, "{shell}");
        assert_eq!((&*sandbox.sh("ls"), &*sandbox.read("../finished")), ("", "\n"), "{shell}");
    }
}

/// What bash 3.2 lacks is taken away.
#[test]
fn bash_completes_words_and_files_without_compopt() {
    let sandbox = Sandbox::trusted();
    sandbox.write("tasks.md", "");
    sandbox.write("../.bashrc", "PS1='sh> '\nenable -n compopt\neval \"$(fleetsh completions bash)\"\n");
    let terminal = Terminal::open(&sandbox, &["bash"], 30, 200);
    terminal
        .see_last("sh>")
        .press("fleetsh backl\t")
        .see_last("sh> fleetsh backlog")
        .press("--settings ta\t");
    terminal.see_last("sh> fleetsh backlog --settings tasks.md").see_no("not found");
}

#[test]
fn completions_and_the_man_page_keep_in_step_with_the_help() {
    let sandbox = Sandbox::trusted();
    let offered = |words: &[&str]| sandbox.ok(&[&["complete-words", "--"], words].concat());
    let help = sandbox.ok(&["--help"]);
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let verbs: Vec<&str> = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert_eq!(offered(&[""]).lines().filter_map(|line| line.split('\t').next()).collect::<Vec<_>>(), verbs);
    let man = sandbox.ok(&["man"]);
    for verb in verbs {
        assert_has(&man, &format!("fleetsh\\-{verb}"));
        let flags = offered(&[verb, "--"]);
        let help = sandbox.ok(&[verb, "--help"]);
        let defined = help.lines().filter_map(|line| {
            line.split_whitespace()
                .take(2)
                .find(|word| word.starts_with("--"))
                .filter(|_| line.trim_start().starts_with('-'))
        });
        defined.for_each(|flag| assert_has(&flags, &format!("{flag}\t")));
    }
    assert_has(offered(&["--agent", "co"]), "codex\t");
    assert_has(offered(&["-p", "/go"]), "/goal\t");
}
