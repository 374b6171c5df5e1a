//! Files that git converts: their line endings, and what a clean filter hides in them.

use fleetsh_tests::{Sandbox, assert_has, assert_lacks};

const NOTEBOOK: &str = "one\nOUTPUT 1\ntwo\nOUTPUT 2\n";

/// Git sees no change in `tracked.nb`, and does not know `mine.nb`.
fn with_notebooks() -> Sandbox {
    let sandbox = Sandbox::with_mender("echo '*.nb filter=strip' > .gitattributes", "false");
    sandbox.sh("git config filter.strip.clean 'sed /^OUTPUT/d'");
    sandbox.write("tracked.nb", NOTEBOOK);
    sandbox.sh("touch -d '1 hour ago' tracked.nb; git add .; git commit -qm Notebook; cp tracked.nb mine.nb");
    sandbox
}

fn in_checkout(sandbox: &Sandbox, name: &str, script: &str) {
    sandbox.ok(&["-p", "--no-worktree", "--name", name, script]);
}

#[test]
fn line_endings_survive_a_rewind_a_merge_and_a_landing() {
    for (rule, ending) in [("text=auto", "\r\n"), ("text eol=crlf", "\n")] {
        let sandbox = Sandbox::with_mender(&format!("echo '* {rule}' > .gitattributes"), "false");
        let text = |lines: &str| lines.split(' ').map(|line| format!("{line}{ending}")).collect::<String>();
        ["gone", "edited", "tracked"].iter().for_each(|name| sandbox.write(name, &text("a b")));
        sandbox.sh("git add tracked; git commit -qm Text");
        in_checkout(&sandbox, "here", "rm gone; echo c > edited; echo c >> tracked");
        sandbox.ok(&["rewind", "here", "0"]);
        ["gone", "edited", "tracked"]
            .iter()
            .for_each(|name| assert_eq!(sandbox.read(name), text("a b"), "{name}"));
        sandbox.sh("git add tracked");
        sandbox.work("apart", "echo c >> tracked");
        for verb in ["merge", "land"] {
            sandbox.ok(&[verb, "apart"]);
            assert_eq!(sandbox.read("tracked"), text("a b c"), "{verb}");
            sandbox.ok(&["undo"]);
            assert_eq!(sandbox.read("tracked"), text("a b"), "{verb}");
        }
    }
}

#[test]
fn a_rewind_brings_back_what_a_filter_hides() {
    for script in
        ["echo three >> $it", "rm $it", "echo other > $it", "echo other > $it; git commit -qam Edit"]
    {
        let sandbox = with_notebooks();
        in_checkout(&sandbox, "one", &format!("for it in mine.nb tracked.nb; do {script}; done; true"));
        sandbox.ok(&["rewind", "one", "0"]);
        assert_eq!(["mine.nb", "tracked.nb"].map(|name| sandbox.read(name)), [NOTEBOOK; 2], "{script}");
    }
}

#[test]
fn a_rewind_keeps_what_the_user_has_hidden_between_turns() {
    let sandbox = with_notebooks();
    in_checkout(&sandbox, "one", "echo three >> mine.nb");
    sandbox.sh("sed -i 's/OUTPUT 1/OUTPUT new/' mine.nb");
    sandbox.ok(&["-p", "-r", "one", "echo four >> mine.nb"]);
    sandbox.ok(&["rewind", "one", "0"]);
    assert_eq!(sandbox.read("mine.nb"), "one\nOUTPUT new\ntwo\nOUTPUT 2\n");
}

#[test]
fn a_merge_and_a_landing_keep_what_a_filter_hides_or_change_nothing() {
    for (verb, refused) in [("merge", 1), ("land", 4)] {
        let sandbox = with_notebooks();
        sandbox.work("whole", "echo other > tracked.nb");
        sandbox.work("gone", "rm tracked.nb");
        for name in ["whole", "gone"] {
            assert_has(
                sandbox.run(&[verb, name]).exits(refused).err,
                "a filter hides from git in tracked.nb",
            );
            assert_eq!(sandbox.read("tracked.nb"), NOTEBOOK);
        }
        sandbox.work("moved", "git mv tracked.nb moved.nb");
        sandbox.sh("chmod 600 tracked.nb");
        sandbox.ok(&[verb, "moved"]);
        assert_eq!(sandbox.sh("stat -c %a moved.nb"), "600");
        assert_eq!(sandbox.read("moved.nb"), NOTEBOOK);
        sandbox.ok(&["undo"]);
        sandbox.work("edit", "sed -i s/one/1/ tracked.nb; echo three >> tracked.nb");
        sandbox.ok(&[verb, "edit"]);
        assert_eq!(sandbox.read("tracked.nb"), "1\nOUTPUT 1\ntwo\nOUTPUT 2\nthree\n");
        assert_eq!(sandbox.sh("git status -s tracked.nb").is_empty(), verb == "land");
        sandbox.ok(&["undo"]);
        assert_eq!(sandbox.read("tracked.nb"), NOTEBOOK);
    }
}

#[test]
fn a_change_that_only_a_filter_sees_does_not_hold_a_landing() {
    let sandbox = with_notebooks();
    sandbox.work("one", "echo three >> tracked.nb");
    sandbox.write("tracked.nb", "one\nOUTPUT of another run\ntwo\n");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.read("tracked.nb"), "one\nOUTPUT of another run\ntwo\nthree\n");
}

#[test]
fn mixed_endings_and_an_expanded_id_are_rewound() {
    let sandbox = Sandbox::with_mender(
        r"printf 'mixed text\nid ident\n' > .gitattributes; printf 'a\r\nb\n' > mixed; printf '$Id$\na\n' > id",
        "false",
    );
    sandbox.sh("rm id; git checkout -q id; touch -d '1 hour ago' id mixed; git add .");
    let before = ["mixed", "id"].map(|name| sandbox.read(name));
    in_checkout(&sandbox, "one", "echo c >> mixed; sed -i s/^a/b/ id");
    sandbox.ok(&["rewind", "one", "0"]);
    assert_eq!(["mixed", "id"].map(|name| sandbox.read(name)), before);
}

#[test]
fn a_rewind_takes_back_a_change_of_endings_in_a_file_that_was_clean() {
    for rule in ["text=auto", "text eol=crlf"] {
        let sandbox = Sandbox::with_mender(&format!("echo '* {rule}' > .gitattributes"), "false");
        let files = [("dos", "a\r\nb\r\n"), ("unix", "a\nb\n")];
        for (script, commit) in [("c", "true"), ("c", "git commit -qam Edit"), ("b", "true")] {
            files.iter().for_each(|(name, text)| sandbox.write(name, text));
            sandbox.sh("touch -d '1 hour ago' dos unix; git add .; git commit -q --allow-empty -m Text");
            let script =
                format!(r"printf 'a\n{script}\n' > dos; printf 'a\r\n{script}\r\n' > unix; {commit}");
            let id = sandbox.ok(&["--bg", "--no-worktree", &script]);
            sandbox.wait(&id, 0);
            sandbox.ok(&["rewind", &id, "0"]);
            files.iter().for_each(|(name, text)| assert_eq!(sandbox.read(name), *text, "{rule}: {script}"));
        }
    }
}

#[test]
fn a_rewind_takes_back_a_change_that_only_a_filter_sees_unless_the_user_has_made_another() {
    let sandbox = with_notebooks();
    in_checkout(&sandbox, "one", "sed -i /^OUTPUT/d tracked.nb mine.nb");
    assert_has(sandbox.ok(&["rewind", "one", "0"]), "M tracked.nb");
    assert_eq!(["mine.nb", "tracked.nb"].map(|name| sandbox.read(name)), [NOTEBOOK; 2]);
    sandbox.ok(&["undo"]);
    assert_has(sandbox.ok(&["rewind", "one"]), "2 files");
    sandbox.sh("echo OUTPUT new >> mine.nb");
    assert_has(sandbox.ok(&["rewind", "one", "0"]), "changed it too: mine.nb");
    assert_eq!(
        ["mine.nb", "tracked.nb"].map(|name| sandbox.read(name)),
        ["one\ntwo\nOUTPUT new\n", NOTEBOOK]
    );
}

#[test]
fn a_rewind_loses_nothing_that_a_filter_hides_in_a_large_file() {
    let with_outputs = |size: &str| {
        let sandbox = with_notebooks();
        sandbox.sh(&format!("(printf OUTPUT; head -c {size} /dev/zero | tr '\\0' x; echo) >> tracked.nb"));
        sandbox.sh("touch -d '1 hour ago' tracked.nb; git add tracked.nb; cp tracked.nb ../kept");
        sandbox
    };
    for script in [
        "echo three >> tracked.nb",
        "git rm -q tracked.nb; git commit -qm Gone",
        "sed -i /^OUTPUT/d tracked.nb",
    ] {
        let sandbox = with_outputs("5M");
        in_checkout(&sandbox, "one", script);
        sandbox.ok(&["rewind", "one", "0"]);
        sandbox.sh("cmp tracked.nb ../kept");
        sandbox.ok(&["rewind", "one", "1"]);
    }
    let sandbox = with_outputs("5M");
    in_checkout(&sandbox, "one", "echo three >> tracked.nb");
    sandbox.ok(&["-p", "-r", "one", "git commit -qam Edit"]);
    assert_lacks(sandbox.ok(&["rewind", "one", "1"]), "tracked.nb");
    let sandbox = with_outputs("33M");
    in_checkout(&sandbox, "one", "echo three >> tracked.nb");
    assert_has(sandbox.ok(&["rewind", "one", "0"]), "tracked.nb");
    sandbox.sh("echo three >> ../kept; cmp tracked.nb ../kept");
}

#[test]
fn a_rewind_names_a_file_that_keeps_what_a_turn_did_unseen_by_git() {
    for (script, is_named) in
        [("sed -i '/OUTPUT 1/d; s/one/1/' mine.nb", true), ("sed -i s/one/1/ mine.nb", false)]
    {
        let sandbox = with_notebooks();
        in_checkout(&sandbox, "one", script);
        sandbox.sh("echo three >> mine.nb");
        let said = sandbox.ok(&["rewind", "one", "0"]);
        assert_eq!(said.contains("changed it too: mine.nb"), is_named, "{said}");
        assert!(sandbox.read("mine.nb").starts_with("one\n"));
    }
}
