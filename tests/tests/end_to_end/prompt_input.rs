//! Typing at the prompt: menus, pastes, new lines, the editor and modes.

use fleetsh_tests::{
    Sandbox, assert_has, assert_lacks,
    model::{Kind, Model, Turn},
    terminal::{DOWN, ESC, Terminal, UP},
};

/// One transparent pixel.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";
const SHIFT_TAB: &str = "\x1b[Z";

fn with_agent(agent: &str) -> (Model, Sandbox) {
    let model = Model::new((1..9).map(|number| Turn::new().say(&format!("Reply {number}."))));
    let sandbox = Sandbox::with_agent(agent, &model);
    (model, sandbox)
}

fn open(sandbox: &Sandbox) -> Terminal {
    let terminal = sandbox.terminal(&["fleetsh"]);
    terminal.see_last("›");
    terminal
}

#[test]
fn the_menu_has_the_agents_commands_and_skills_before_any_session() {
    let (model, sandbox) = with_agent("claude");
    sandbox.write(
        "../.claude/skills/kumquat/SKILL.md",
        "---\nname: kumquat\ndescription: Peels fruit\n---\nPeel it.",
    );
    sandbox.write("../.claude/commands/land.md", "Land the plane.");
    let terminal = open(&sandbox);
    terminal.press("/").see("▸ /goal").press(DOWN).see("▸ /loop").press("kmq").see("▸ /kumquat  Peels fruit");
    assert!(sandbox.rows().is_empty() && model.all_sent().is_empty());
    terminal.press("\t").see_last("› /kumquat").enter("").see_idle_after("Reply 1.");
    assert_has(model.last(Kind::Prompt), "Peel it.");
    terminal.press("/land").see("▸ /land").see("  //land").press(ESC).see_last("› /land");
    terminal.press("\x15").enter("//land").see_idle_after("Reply 2.");
    assert_has(model.last(Kind::Prompt), "Land the plane.");
    terminal.press(UP).press(UP).see_last("› /kumquat");
}

#[test]
fn models_are_listed_and_picked() {
    for (agent, wanted, command) in [("claude", "haiku", "/compact"), ("codex", "gpt", "/review")] {
        let (model, sandbox) = with_agent(agent);
        let terminal = Terminal::open(&sandbox, &["fleetsh"], 50, 120);
        terminal.see_last("›").enter("/model").see("/model NAME sets it.\n  ").see(wanted);
        terminal.press(&command[..4]).see(&format!(" {command} ")).press("\x15");
        terminal
            .press(&format!("/model {wanted}"))
            .see("▸ ")
            .enter("\t")
            .see(&format!("Model: {wanted}"))
            .enter("hello")
            .see("Reply 1.");
        assert_has(&model.requests(Kind::Prompt)[0].body["model"], wanted);
    }
}

#[test]
fn a_near_miss_costs_nothing_and_a_new_command_of_the_users_is_none() {
    let (model, sandbox) = with_agent("claude");
    let terminal = open(&sandbox);
    terminal.enter("/gaol it works").see("Did you mean /goal?").see_last("›");
    assert_has(sandbox.run(&["--bg", "/gaol it works"]).exits(2).err, "Did you mean /goal?");
    assert!(sandbox.rows().is_empty() && model.all_sent().is_empty());
    sandbox.write("../.claude/commands/gaol.md", "Lock it up.");
    terminal.press("\x15").enter("/gaol now").see("Reply 1.");
}

#[test]
fn files_are_found_by_a_few_letters_unless_git_ignores_them() {
    let (model, sandbox) = with_agent("claude");
    sandbox.sh("mkdir -p src/auth build; echo kumquat > 'src/auth/token store.rs'; touch build/token_store.o; echo build > .gitignore");
    sandbox.commit();
    let terminal = open(&sandbox);
    terminal.press("read @tkst").see_last("▸ src/auth/token store.rs");
    assert_lacks(terminal.text(), "build");
    terminal.press("\t").see_last("› read @\"src/auth/token store.rs\"").enter("").see_idle_after("Reply 1.");
    assert_has(model.last(Kind::Prompt), "kumquat");
    terminal.press("thanks @sa").see("▸ src/auth/").enter("").see("› thanks @sa\nReply 2.");
}

#[test]
fn a_long_paste_is_one_mark_and_is_sent_whole_and_an_image_is_attached() {
    for agent in ["claude", "codex"] {
        let (model, sandbox) = with_agent(agent);
        let (terminal, log) =
            (open(&sandbox), (1..=300).map(|number| format!("line\t{number} É\n")).collect::<String>());
        terminal
            .paste("drop\r".repeat(20).as_str())
            .see_last("› [text #1: 20 lines]")
            .press("\x7f")
            .see_last("›");
        terminal
            .press("see ")
            .paste(&log.replace('\n', "\r\n"))
            .press("why?")
            .see_last("› see [text #2: 300 lines]why?");
        terminal.enter("").see("more lines").see_idle_after("Reply 1.");
        assert_has(model.last(Kind::Prompt), &serde_json::to_string(&format!("see {log}why?")).unwrap());

        sandbox.sh(&format!("echo {PNG} | base64 -d > '../a shot.png'"));
        terminal.press("look").paste(&format!("{}/home/a\\ shot.png ", sandbox.root.display()));
        terminal.see_last("› look [image #3: a shot.png]").enter("").see_idle_after("Reply 2.");
        assert_eq!(model.last(Kind::Prompt).matches(&PNG[..20]).count(), 1, "{agent}");
    }
}

#[test]
fn keys_add_a_line_and_open_the_editor() {
    let (model, mut sandbox) = with_agent("claude");
    sandbox.program("edit", "echo word?; read -r word; sed -i \"s/four/$word/\" \"$2\"; [ $word != quit ]");
    sandbox.set("EDITOR", "edit --wait");
    let terminal = open(&sandbox);
    terminal
        .press("one\ntwo\x1b[13;2u3rd\x1b[27;2;13~four")
        .see("› one\ntwo\n3rd\nfour")
        .press("\x07")
        .see_last("word?");
    terminal.enter("quit").see("the line is as it was").see_last("four").press("\x07").see_last("word?");
    terminal.enter("five").see("› one\ntwo\n3rd\nfive").enter("").see_idle_after("Reply 1.");
    assert_has(model.last(Kind::Prompt), r#""one\ntwo\n3rd\nfive""#);
}

#[test]
fn vi_keys_come_with_a_setting() {
    let (model, sandbox) = with_agent("claude");
    sandbox.settings("editing_mode = 'vi'");
    let terminal = open(&sandbox);
    terminal
        .press("bad kumquat")
        .see_last("› bad kumquat")
        .press(ESC)
        .press("0cwgood")
        .see_last("› good kumquat")
        .enter("")
        .see("Reply 1.");
    assert_has(model.last(Kind::Prompt), "good kumquat");
}

#[test]
fn the_idle_status_line_has_it_all_and_shift_tab_goes_through_the_modes() {
    let (model, mut sandbox) = with_agent("claude");
    sandbox.use_claude_plan();
    model.report_plan(42, fleetsh_tests::model::unix_time() + 7200);
    sandbox.commit();
    let terminal = sandbox.terminal(&["fleetsh", "--model", "haiku", "--dangerously-skip-permissions"]);
    terminal
        .see("claude · haiku · permissions bypassed · main\n›")
        .press("hel")
        .press(SHIFT_TAB)
        .see("haiku · manual · main\n› hel");
    terminal
        .press(SHIFT_TAB)
        .enter("lo")
        .see_idle_after("Reply 1.")
        .see("haiku · acceptEdits · main · 0% context · $")
        .see("5h 42%");
    terminal.press(SHIFT_TAB).see("· plan ·").resize(24, 20).press(SHIFT_TAB).see("\n── claude · auto\n›");
    assert_eq!(sandbox.rows()[0]["mode"], "auto");
}

#[test]
fn the_status_line_shows_what_the_agent_chose_for_itself() {
    for (agent, shown) in [("claude", "permissions bypassed"), ("codex", "% context")] {
        let (_model, sandbox) = with_agent(agent);
        sandbox.write(
            "../.claude/settings.json",
            r#"{"permissions": {"defaultMode": "bypassPermissions"}, "model": "sonnet"}"#,
        );
        open(&sandbox).enter("hello").see_idle_after("Reply 1.").see(shown).see(if agent == "claude" {
            "claude · sonnet"
        } else {
            "codex · gpt"
        });
    }
}

#[test]
fn a_paste_hides_no_command_and_an_edited_mark_is_not_sent() {
    let sandbox = Sandbox::with_worker("echo ok");
    let (terminal, lines) = (open(&sandbox), "\rx".repeat(20));
    terminal
        .paste(&format!("!touch made{lines}"))
        .see_last("› !touch [text #1: 21 lines]")
        .press("\x17")
        .see_last("› !touch")
        .press("\x15");
    terminal
        .paste(&lines)
        .press("\x1b[D\x7f")
        .enter("")
        .see("has been edited")
        .see_last("› [text #2: 21 line]");
    assert!(sandbox.rows().is_empty());
}

#[test]
fn a_model_that_the_agent_refuses_is_not_kept() {
    let (model, sandbox) = with_agent("codex");
    let terminal = open(&sandbox);
    terminal
        .enter("hello")
        .see_idle_after("Reply 1.")
        .enter("/model bogus")
        .see("refused")
        .see("── codex · gpt-");
    terminal.enter("again").see_idle_after("Reply 2.");
    assert_lacks(&model.requests(Kind::Prompt)[1].body["model"], "bogus");
}
