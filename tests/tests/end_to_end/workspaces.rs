//! The user's files are theirs, whatever an agent does in its worktree.

use fleetsh_tests::{Sandbox, assert_has, assert_lacks, sandbox::Ran};
use std::path::PathBuf;

/// Has a session named `job` do this in a worktree, and gives the worktree.
fn work(sandbox: &Sandbox, script: &str) -> PathBuf {
    let ran = sandbox.run(&[
        "-p",
        "--worktree",
        "--name",
        "job",
        "--output-format=json",
        &format!("set -e; {script}"),
    ]);
    ran.exits(0).json()["cwd"].as_str().unwrap().into()
}

fn more_work(sandbox: &Sandbox, script: &str) {
    sandbox.ok(&["-p", "-r", "job", &format!("set -e; {script}")]);
}

fn merged(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .ok(&["merge", "job"])
        .lines()
        .filter_map(|line| line.strip_prefix("  "))
        .map(String::from)
        .collect()
}

#[test]
fn an_untracked_file_that_the_agent_ignores_and_unstages_stays() {
    let sandbox = Sandbox::with_repository("echo code > app; echo local > config");
    sandbox.write(".env", "secret\n");
    work(
        &sandbox,
        "printf '.env\\nconfig\\n' > .gitignore; git add -Af; git rm -q --cached .env config; git commit -qm tidy",
    );
    assert_eq!(merged(&sandbox), ["A .gitignore"]);
    sandbox.ok(&["rm", "job"]);
    assert_eq!([sandbox.read(".env"), sandbox.read("config")], ["secret\n", "local\n"]);
}

#[test]
fn the_users_edits_outlive_whatever_the_agent_does_to_its_copy_of_them() {
    for wipe in [
        "git checkout -qf -b clean main; git clean -qfd",
        "git stash -qu",
        "git checkout -q .; git clean -qfd",
    ] {
        let sandbox = Sandbox::with_repository("seq 20 > file");
        sandbox.sh("sed -i s/^2$/mine/ file; echo mine > notes");
        work(&sandbox, &format!("{wipe}; sed -i s/^18$/theirs/ file; echo new > added"));
        assert_lacks(sandbox.ok(&["diff", "job"]), "mine");
        assert_has(
            sandbox.ok(&["merge", "--dry-run", "job"]),
            "Left as you have it, though the session's copy has gone back: notes",
        );
        assert_eq!(merged(&sandbox), ["A added", "M file"], "{wipe}");
        assert_eq!(
            sandbox.sh("grep '[a-z]' file notes | xargs"),
            "file:mine file:theirs notes:mine",
            "{wipe}"
        );
    }
}

#[test]
fn an_agent_can_edit_the_users_uncommitted_lines_but_not_write_over_ones_it_never_saw() {
    for (first, code, last) in
        [("true", 0, "theirs"), ("git reset -q --hard", 1, "mine"), ("git restore file", 1, "mine")]
    {
        let sandbox = Sandbox::with_repository("seq 3 > file");
        sandbox.sh("echo mine >> file");
        work(&sandbox, &format!("{first}; sed -i /mine/d file; echo theirs >> file"));
        sandbox.run(&["merge", "job"]).exits(code);
        assert_eq!(sandbox.read("file"), format!("1\n2\n3\n{last}\n"));
    }
}

#[test]
fn what_an_agent_does_after_dropping_the_users_work_never_takes_its_place() {
    for (script, code) in [
        ("git clean -qfd; echo theirs > draft", 1),
        ("git clean -qfd; ln -s file draft", 1),
        ("git checkout -q .; git rm -q file", 1),
        ("rm file", 1),
        ("git restore file; git mv file moved", 0),
    ] {
        let sandbox = Sandbox::with_repository("seq 20 > file");
        sandbox.sh("echo mine >> file; echo mine > draft");
        work(&sandbox, script);
        sandbox.run(&["merge", "job"]).exits(code);
        assert_eq!(sandbox.sh("cat * | grep -c mine"), "2", "{script}");
    }
}

#[test]
fn work_that_the_agent_put_aside_is_named_and_never_collected() {
    for (script, named) in [
        (
            "git switch -qc aside; touch a; git add a; git commit -qm a; git switch -q -",
            "Not merged: the commits on aside",
        ),
        ("echo more >> file; git stash -q", "Not merged: stash@{0}"),
        ("git switch -qd; touch a; git add a; git commit -qm a; git switch -q -", "nothing new"),
    ] {
        let sandbox = Sandbox::with_repository("touch file");
        work(&sandbox, script);
        assert_has(sandbox.ok(&["merge", "job"]), named);
        sandbox.until_gone("");
        assert_eq!(
            sandbox.sh("fleetsh gc >&2; git gc -q --prune=now; git log --all --reflog --oneline -2 | wc -l"),
            "2"
        );
    }
}

#[test]
fn another_branchs_commit_is_not_work_after_the_agent_has_squashed_it() {
    let sandbox = Sandbox::with_repository("touch file");
    sandbox.sh("git switch -qc side; touch side; git add .; git commit -qm side; git switch -q main");
    work(
        &sandbox,
        "git rebase -q side; touch own; git add own; git commit -qm own; git reset -q --soft HEAD~2",
    );
    assert_eq!(merged(&sandbox), ["A own"]);
}

#[test]
fn no_push_publishes_a_file_that_nobody_added() {
    let sandbox = Sandbox::with_repository("echo code > app");
    sandbox.sh("git init -q --bare ../remote; git remote add origin ~/remote; echo secret > .env; echo staged > draft; git add draft");
    work(&sandbox, "echo more >> app; git commit -qm work app; git push -q origin HEAD");
    sandbox.headless("/goal --run true --check true", 0);
    let names = sandbox.sh("git push -q --mirror origin; git -C ../remote rev-list --all --objects | cut -c42- | sort -u | xargs");
    assert_eq!(names, "app");
    assert_eq!(sandbox.sh("git cat-file -e $(git hash-object .env) || echo absent"), "absent");
}

#[test]
fn a_branch_and_a_diff_hold_only_the_sessions_own_work() {
    let sandbox = Sandbox::with_repository("echo code > app");
    sandbox.ok(&["-p", "echo left > by-another"]);
    work(&sandbox, "test -e by-another; echo own > own; git add own; git commit -qm own");
    assert_eq!(sandbox.sh("git log --format=%s --name-only main..$(git branch --list 'fleetsh/*' --format='%(refname)') | xargs"), "own own");
    assert_eq!(sandbox.ok(&["diff", "--stat", "job"]), " own | 1 +\n 1 file changed, 1 insertion(+)");
}

#[test]
fn work_that_was_rebased_through_a_conflict_merges_without_mains_commits() {
    for goal in [false, true] {
        let sandbox = Sandbox::with_repository("echo base > file");
        work(&sandbox, "echo theirs > file; git commit -qam work");
        if goal {
            sandbox.ok(&["-p", "-r", "job", "/goal --run true --check true"]);
        }
        sandbox.sh("echo mine > file; echo news > from-main; git add .; git commit -qm main");
        more_work(&sandbox, "git rebase main || true");
        assert_has(sandbox.run(&["merge", "job"]).exits(1).err, "in the middle of a merge or a rebase");
        more_work(&sandbox, "echo both > file; git add file; GIT_EDITOR=true git rebase --continue");
        assert_lacks(sandbox.ok(&["diff", "job"]), "from-main");
        assert_eq!((merged(&sandbox), &*sandbox.read("file")), (vec!["M file".to_owned()], "both\n"));
    }
}

#[test]
fn commits_that_the_agent_pulled_are_not_its_work_and_those_it_pushed_are() {
    let sandbox = Sandbox::with_repository("echo code > app");
    sandbox.sh("git clone -q . ../other; git remote add origin ~/other; cd ../other; touch upstream; git add .; git commit -qm up");
    work(
        &sandbox,
        "git pull -q origin main; touch own; git add own; git commit -qm own; git push -q origin HEAD:review",
    );
    assert_eq!(merged(&sandbox), ["A own"]);
}

#[test]
fn an_ignored_result_is_named_and_undo_brings_it_back_with_all_else_but_caches() {
    let sandbox = Sandbox::with_repository(
        "printf 'out/\\nnode_modules/\\n' > .gitignore; echo code > app; echo same > same",
    );
    let root = work(
        &sandbox,
        "mkdir out node_modules; echo result > out/report; touch node_modules/x; echo more >> app; git commit -qam work; echo staged > s; git add s",
    );
    let look = format!(
        "cd {}; git log -1 --format=%s; git status --short --branch; cat out/report same",
        root.display()
    );
    let before = sandbox.sh(&look);
    assert_has(sandbox.ok(&["merge", "--dry-run", "job"]), "Not merged: out/report (ignored)");
    assert_has(sandbox.run(&["rm", "--force", "job"]).exits(0).err, "out/report");
    assert_eq!(
        sandbox.sh("git gc -q --prune=now; git branch; find ~/.local/state -name same -o -name node_modules"),
        "* main"
    );
    assert_has(sandbox.ok(&["undo"]), "Undid the rm of job");
    assert_eq!(sandbox.sh(&look), before);
    assert_eq!(merged(&sandbox), ["M app", "A s"]);
}

#[test]
fn a_result_outside_a_sparse_cone_arrives() {
    let sandbox = Sandbox::with_repository(
        "mkdir in out; echo 1 > in/a; echo 1 > out/b; echo 1 > out/c; echo 1 > out/d",
    );
    sandbox.sh("git sparse-checkout set in");
    work(&sandbox, "test ! -e out; git sparse-checkout add out; echo 2 >> out/b; rm out/c; echo new > out/e");
    assert_has(sandbox.ok(&["merge", "--dry-run", "job"]), "Not merged: the deletion of out/c");
    assert_eq!(merged(&sandbox), ["M out/b", "A out/e"]);
    assert_eq!(sandbox.sh("cat out/*"), "1\n2\nnew");
    assert_eq!(sandbox.sh("git status >&2; fleetsh undo >&2; git status --short"), "");
}

#[test]
fn submodules_are_filled_in_from_the_local_copies_and_work_in_them_is_named_and_kept() {
    let sandbox = Sandbox::with_repository(
        "git init -q ../inner; git init -q ../lib; (cd ../inner; echo deep > file; git add .; git commit -qm inner)
        git config --global protocol.file.allow always
        (cd ../lib; echo lib > file; git submodule -q add ~/inner; git add .; git commit -qm lib)
        git init -q; git submodule -q add ~/lib; git submodule -q update --init --recursive
        rm -rf ../inner ../lib; git config --global --unset protocol.file.allow",
    );
    sandbox.write("lib/mine", "uncommitted\n");
    let root =
        work(&sandbox, "[ \"$(cat lib/file lib/inner/file lib/mine | xargs)\" = 'lib deep uncommitted' ]");
    assert_eq!(sandbox.ok(&["merge", "job"]), "There was nothing new to merge.");
    more_work(&sandbox, "cd lib; echo fixed > file; git commit -qam fix");
    assert_has(sandbox.ok(&["merge", "job"]), "Not merged: lib (a repository of its own)");
    assert_has(sandbox.run(&["rm", "job"]).exits(1).err, "lib (a repository of its own)");
    sandbox.ok(&["rm", "--force", "job"]);
    sandbox.ok(&["undo"]);
    assert_eq!(
        sandbox.sh(&format!("git -C {}/lib log -1 --format=%s; cat lib/file", root.display())),
        "fix\nlib"
    );
}

#[test]
fn a_file_that_git_does_not_look_at_is_not_overwritten_whatever_its_name() {
    let name = r#""$(printf 'caf\351')""#;
    for hide in [
        "echo 'caf*' > .git/info/exclude",
        "git update-index --skip-worktree config",
        "git update-index --assume-unchanged config",
    ] {
        let sandbox = Sandbox::with_repository("echo shared > config");
        let file = if hide.starts_with("echo") { name } else { "config" };
        work(&sandbox, &format!("echo theirs > {file}; git add {file}"));
        sandbox.sh(&format!("{hide}; echo mine > {file}"));
        sandbox.run(&["merge", "job"]).exits(1);
        assert_eq!(sandbox.sh(&format!("cat {file}")), "mine", "{hide}");
    }
}

const AWKWARD: &str = r#"head -c 9000 /dev/urandom > image; head -c 5000000 /dev/urandom > large; printf 'a\r\nb\351' >> text
    chmod +x tool; ln -s text link; git mv old 'new name'; rm gone; mkdir gone; : > gone/empty; echo x > "$(printf 'caf\351\n-n')""#;
const CHECKSUMS: &str =
    "find . -name .git -prune -o ! -type d -printf '%p %y %m %l ' -exec sha256sum {} \\; | sort | sha256sum";

fn awkward_project() -> (Sandbox, String) {
    let sandbox = Sandbox::with_repository(
        "head -c 900 /dev/urandom > image; echo text > text; echo tool > tool; seq 50 > old; echo gone > gone",
    );
    sandbox.sh("echo mine >> text");
    let root = work(&sandbox, AWKWARD);
    let checksums = sandbox.sh(&format!("cd {}; {CHECKSUMS}", root.display()));
    (sandbox, checksums)
}

#[test]
fn a_diff_applies_byte_for_byte() {
    let (sandbox, wanted) = awkward_project();
    assert_eq!(sandbox.sh(&format!("fleetsh diff job | git apply 2>/dev/null; {CHECKSUMS}")), wanted);
}

#[test]
fn a_merge_and_its_undo_are_byte_for_byte_and_a_dry_run_says_the_same() {
    let (sandbox, wanted) = awkward_project();
    let (before, plan) = (sandbox.sh(CHECKSUMS), sandbox.ok(&["merge", "--dry-run", "job"]));
    for _ in 0..2 {
        assert_eq!(sandbox.sh(CHECKSUMS), before);
        assert_eq!(
            sandbox.ok(&["merge", "job"]).split_once('\n').unwrap().1,
            plan.split_once('\n').unwrap().1
        );
        assert_eq!(sandbox.sh(CHECKSUMS), wanted);
        assert_has(sandbox.ok(&["undo", "--list"]), "merge of job (10 files)");
        sandbox.ok(&["undo"]);
    }
    assert_has(sandbox.run(&["undo"]).exits(1).err, "nothing to undo");
}

#[test]
fn undo_refuses_to_lose_later_work_or_the_only_copy() {
    let sandbox = Sandbox::with_repository("echo base > file");
    sandbox.sh("chmod 600 file");
    work(&sandbox, "echo theirs >> file; touch added");
    merged(&sandbox);
    assert_eq!(sandbox.sh("stat -c %a file; echo later >> file"), "600");
    assert_has(sandbox.run(&["undo"]).exits(1).err, "would lose later changes to file");
    sandbox.sh("sed -i /later/d file");
    sandbox.ok(&["rm", "job"]);
    assert_has(sandbox.run(&["undo", "2"]).exits(1).err, "the only copy");
    assert_has(sandbox.sh("mkdir ../elsewhere; cd ../elsewhere; fleetsh undo --list"), "nothing to undo");
    assert_eq!(sandbox.sh("test -e added; fleetsh undo >&2; fleetsh undo >&2; git status --short"), "");
}

#[test]
fn later_work_can_take_back_part_of_what_was_merged_but_a_reset_takes_nothing() {
    let sandbox = Sandbox::with_repository("seq 9 > file");
    work(&sandbox, "sed -i -e s/1/debug/ -e s/9/fix/ file; touch scratch keep");
    merged(&sandbox);
    more_work(&sandbox, "sed -i s/debug/1/ file; rm scratch");
    assert_eq!(merged(&sandbox), ["M file", "D scratch"]);
    more_work(&sandbox, "git reset -q --hard; git clean -qfd; touch next");
    assert_eq!(merged(&sandbox), ["A next"]);
    assert_eq!(sandbox.sh("grep '[a-z]' file; ls | xargs"), "fix\nfile keep next");
}

#[test]
fn an_agents_corrections_of_all_that_was_merged_arrive_but_a_checkout_takes_nothing() {
    for (script, changes) in [
        ("sed -i /debug/d file; mv tmp final", &["M file", "A final", "D tmp"][..]),
        ("git checkout -q .; git clean -qfd", &[]),
    ] {
        let sandbox = Sandbox::with_repository("seq 3 > file");
        work(&sandbox, "echo debug >> file; echo new > tmp");
        merged(&sandbox);
        more_work(&sandbox, script);
        assert_eq!(merged(&sandbox), changes);
    }
}

#[test]
fn an_edit_follows_the_users_rename() {
    let sandbox = Sandbox::with_repository("seq 20 > old");
    work(&sandbox, "echo theirs >> old");
    sandbox.sh("mv old new");
    assert_eq!(merged(&sandbox), ["M new"]);
}

#[test]
fn a_base_starts_clean_from_that_commit() {
    let sandbox = Sandbox::with_repository("echo one > file");
    sandbox.sh("git tag first; echo two > file; git commit -qam two; touch untracked");
    assert_eq!(
        sandbox.ok(&["-p", "--name", "job", "--base", "first", "cat file; ls; touch added"]),
        "one\nfile"
    );
    assert_eq!((merged(&sandbox), &*sandbox.read("file")), (vec!["A added".to_owned()], "two\n"));
    assert_has(sandbox.run(&["--bg", "--base", "nowhere", "true"]).exits(2).err, "no such commit");
}

#[test]
fn rm_takes_several_or_none_and_one_undo_brings_them_all_back() {
    let sandbox = Sandbox::with_repository("touch file");
    work(&sandbox, "touch unmerged");
    for name in ["one", "two", "pinned"] {
        sandbox.ok(&["-p", "--worktree", "--name", name, "true"]);
    }
    sandbox.ok(&["pin", "pinned"]);
    sandbox.ok(&["--bg", "--name", "busy", "--exec", "sleep 8601"]);
    let names = || sandbox.sh("fleetsh agents | tail -n +2 | awk '{print $2}' | sort | xargs");
    for refused in [["rm", "one", "job"], ["rm", "one", "nobody"]] {
        sandbox.run(&refused).exits(1);
    }
    assert_eq!(
        (sandbox.ok(&["rm", "--done"]), names()),
        ("Removed 2 sessions.".into(), "busy job pinned".into())
    );
    sandbox.ok(&["undo"]);
    sandbox.ok(&["rm", "one", "busy", "one"]);
    assert_eq!(names(), "job pinned two");
    assert!(sandbox.running("sleep 8601").is_empty());
}

#[test]
fn rm_removes_a_read_only_folder_for_a_user_who_is_not_root() {
    let sandbox = Sandbox::with_repository("echo node_modules > .gitignore");
    work(
        &sandbox,
        "mkdir -p node_modules/m kept/m; touch node_modules/m/f kept/m/f; chmod -R a-w node_modules kept",
    );
    let script = "! touch ~/.local/state/fleetsh/worktrees/*/kept/m/g 2>/dev/null; fleetsh rm --force job
        sed -i 's/\"at\":\"2/\"at\":\"1/' ~/.local/state/fleetsh/undo/*/record.json; fleetsh gc >&2; find ~/.local/state -name m";
    let as_user = ["--bounding-set=-dac_override,-dac_read_search,-fowner", "bash", "-ec", script];
    assert_eq!(Ran::of(sandbox.command("setpriv").args(as_user)).exits(0).out, "");
}
