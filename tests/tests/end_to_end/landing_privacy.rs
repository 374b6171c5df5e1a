//! Nothing of the user's lands, and work that is only like theirs does.

use fleetsh_tests::{Sandbox, assert_has, assert_lacks, landing::KEEP_BOTH};

#[test]
fn nothing_of_the_users_lands_even_if_the_agent_committed_it() {
    let sandbox = Sandbox::with_mender("seq 20 > file; echo .env > .gitignore; touch log", KEEP_BOTH);
    sandbox.configure("[worktree]\ncopy = ['.env']");
    sandbox.sh("git branch night; sed -i 1s/1/private-edit/ file; echo private-notes > notes; echo private-key > .env");
    sandbox.work("one", "echo 21 >> file; echo one >> log; : > .gitignore; mkdir __pycache__; touch __pycache__/a.pyc; git add -A; git commit -qm All; touch new");
    sandbox.work("other", "echo other >> log");
    sandbox.ok(&["land", "other", "one", "--onto", "night"]);
    assert_lacks(sandbox.sh("git log -p night"), "private");
    assert_eq!(
        sandbox.sh("git ls-tree -r --name-only night | xargs; git show night:file | tail -1"),
        ".gitignore file log new\n21"
    );
    assert_has(sandbox.subjects("night"), "|All|");
    assert_eq!(sandbox.sh("git status --short"), " M file\n?? notes");
}

#[test]
fn work_that_needs_the_users_uncommitted_files_waits_for_them() {
    for (script, check, words) in [
        ("echo more >> helper", "true", "commit helper to land: the work builds on your changes"),
        ("mkdir lib; mv helper lib; echo >> lib/helper", "true", "uncommitted lines of yours, from helper"),
        ("cp helper helper.bak", "true", "uncommitted lines of yours, from helper"),
        (
            "touch new",
            "test -e helper",
            "commit helper to land: `test -e helper` passes only with your changes",
        ),
    ] {
        let sandbox = Sandbox::with_mender("touch file", "false");
        sandbox.write("helper", "a line of my own\n");
        sandbox.achieve("one", script, check);
        let said = sandbox.run(&["land", "one"]).exits(4).err;
        assert_has(&said, words);
        sandbox.sh("git add helper; git commit -qm helper");
        assert_eq!(sandbox.until_row("one", |row| row["work"]["state"] == "landed")["goal"]["turns"], 1);
    }
}

#[test]
fn the_users_lines_do_not_land_after_the_agent_has_stashed_and_rewritten_their_file() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.write("notes", "my secret\nand a second line of mine, which is longer\n");
    sandbox.sh("git branch side");
    sandbox.work("one", "git stash -uq; git stash pop -q; sed -i '2s/.*/what the agent says/' notes");
    assert_has(sandbox.run(&["land", "one", "--onto", "side"]).exits(4).err, "commit notes to land");
    assert_eq!(sandbox.subjects("side"), "start");
    assert_has(sandbox.ok(&["diff", "one"]), "\n my secret\n+what the agent says");
}

#[test]
fn a_line_of_the_users_that_the_agent_has_moved_is_merged_once_and_never_lands() {
    let sandbox = Sandbox::with_mender("seq 20 > file", "false");
    sandbox.sh("git branch side; echo 0 my secret >> file");
    sandbox.work("one", "sort -n file > sorted; cat sorted > file; rm sorted");
    assert_has(sandbox.run(&["land", "one", "--onto", "side"]).exits(4).err, "lines of yours, from file");
    assert_eq!(sandbox.subjects("side"), "start");
    sandbox.ok(&["merge", "one"]);
    assert_eq!(sandbox.sh("grep -n secret file"), "1:0 my secret");
}

#[test]
fn a_copy_of_the_users_file_waits_even_when_it_is_reformatted_or_added_to() {
    for (script, words) in [
        ("cp local.env example.env; seq 40 >> example.env", "from local.env"),
        ("cp local.env sample; echo PORT=80 >> sample", "from local.env"),
        ("mkdir lib; tr '\"' \"'\" < mine.py | sed 's/    /\\t/' > lib/mine.py; rm mine.py", "from mine.py"),
        ("git add -A; git commit -qm a; git mv mine.py b; git commit -qm b; seq 99 >> b", "from mine.py"),
        ("tr '\"' \"'\" < file > other", "from file"),
        ("git mv file other; sed -i \"s/\\\"/'/g\" other", "commit file to land"),
    ] {
        let sandbox = Sandbox::with_mender("seq 20 > file; echo KEY=sample > sample", "false");
        sandbox.write("local.env", "API_KEY=hunter2\n");
        sandbox.write("mine.py", "def mine():\n    token = \"hunter2\"\n    other = \"hunter3\"\n");
        sandbox.sh("echo 'TOKEN: \"hunter4\"' >> file");
        sandbox.work("one", script);
        assert_has(sandbox.run(&["land", "one"]).exits(4).err, words);
        assert_eq!(sandbox.subjects("main"), "start", "{script}");
    }
}

#[test]
fn the_users_edit_stays_private_when_the_branch_has_another_version_of_their_file() {
    let sandbox = Sandbox::with_mender("seq 20 > file", "false");
    sandbox.sh("git branch side; echo 21 >> file; git commit -qam Later; echo my secret >> file");
    sandbox.work("one", "cp file copy");
    assert_has(sandbox.run(&["land", "one", "--onto", "side"]).exits(4).err, "lines of yours, from file");
}

#[test]
fn a_file_of_the_users_of_any_size_or_shape_waits_when_it_is_edited_or_reformatted() {
    for (make, work) in [
        ("echo hunter2", "mv mine moved; echo >> moved"),
        ("echo hunter2", "mv mine moved; echo admin >> moved"),
        ("echo hunter2", "cp mine copy; echo admin >> copy"),
        ("seq 900000", "mv mine moved; echo more >> moved"),
        ("seq 900000", "head -500000 mine > copy"),
        ("echo my own notes", "tr a-z A-Z < mine > copy"),
        ("seq 100000 700000", "paste - - < mine > copy"),
        ("echo '{\"host\":\"internal\",\"password\":\"hunter2\"}'", "tr , '\\n' < mine > pretty"),
        ("seq -f 'name%g salary' 300", "sed 's/$/,more/' mine | sort -r > copy"),
        ("seq 9000 | tr '\\n' '\\0'", "mv mine moved; echo more >> moved"),
    ] {
        let sandbox = Sandbox::with_mender("touch file", "false");
        sandbox.sh(&format!("{make} > mine"));
        sandbox.work("one", work);
        assert_has(sandbox.run(&["land", "one"]).exits(4).err, "uncommitted lines of yours, from mine");
    }
}

#[test]
fn the_user_lets_a_file_land_that_is_like_one_of_theirs_and_no_other() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.sh("echo node_modules > .dockerignore; echo my own notes > notes");
    sandbox.work("one", "echo node_modules > .gitignore; cp notes copy");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "--allow");
    assert_has(sandbox.run(&["land", "one", "--allow", "typo"]).exits(1).err, "typo");
    assert_has(sandbox.run(&["land", "one", "--allow", "./.gitignore"]).exits(4).err, "are in copy.");
    sandbox.ok(&["land", "one", "--allow", "copy"]);
    assert_eq!(sandbox.sh("git ls-tree --name-only main"), ".gitignore\ncopy\nfile");
}

#[test]
fn a_file_is_let_go_only_as_it_is_and_for_the_session_that_has_it() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.sh("echo my own notes > notes; echo my real secret > secret");
    sandbox.work("one", "cp secret copy; git add copy; git commit -qm Copy; cp notes copy");
    sandbox.work("two", "touch other");
    sandbox.ok(&["land", "one", "two", "--allow", "copy"]);
    assert_lacks(sandbox.sh("git log -p main"), "real secret");
    sandbox.ok(&["send", "one", "!cp secret copy"]);
    sandbox.wait("one", 0);
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "from secret");
}

#[test]
fn a_backup_of_the_users_holds_no_renaming_of_its_original() {
    let sandbox = Sandbox::with_mender("seq -f 'line %g' 300 > file", "false");
    sandbox.sh("cp file backup; echo a note >> backup");
    sandbox.work("one", "git mv file renamed");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git ls-tree --name-only main"), "renamed");
}

#[test]
fn a_moved_file_of_the_users_still_waits_after_a_conflict_or_a_fork() {
    let sandbox = Sandbox::with_mender("echo old > file", "echo mended > file");
    sandbox.write("mine", "my own notes\n");
    sandbox.work("one", "mv mine moved; echo new > file");
    let fork = sandbox.ok(&["fork", "one"]);
    assert_has(sandbox.run(&["land", &fork]).exits(4).err, "uncommitted lines of yours, from mine");
    sandbox.ok(&["stop", &fork]);
    sandbox.sh("echo other > file; git commit -qm Other file");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "uncommitted lines of yours, from mine");
}

#[test]
fn an_ignored_file_that_the_worktree_was_given_does_not_land_under_another_name() {
    let sandbox = Sandbox::with_mender("echo .env > .gitignore", "false");
    sandbox.write(".env", "DEBUG=true\nPORT=3000\nTOKEN=8a7d6f5g\n");
    sandbox.configure("[worktree]\ncopy = ['.env']");
    sandbox.work("copied", "cp .env example; echo MORE=1 >> example");
    assert_has(sandbox.run(&["land", "copied"]).exits(4).err, "uncommitted lines of yours, from .env");
    sandbox.work("blanked", "sed s/TOKEN=.*/TOKEN=/ .env > sample");
    sandbox.ok(&["land", "blanked"]);
}

#[test]
fn a_large_file_of_the_agents_own_lands_beside_one_of_the_users() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.sh("seq 900000 > mine");
    sandbox.work("one", "seq 2000000 2700000 > own");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git ls-tree --name-only main"), "file\nown");
}

#[test]
fn work_lands_once_the_agent_has_taken_the_users_lines_out() {
    let sandbox = Sandbox::with_mender("touch file", "false");
    sandbox.write("local.env", "API_KEY=hunter2\n");
    sandbox.work(
        "one",
        "cp local.env example.env; echo PORT=80 >> example.env; git add example.env; git commit -qm Example",
    );
    assert_has(
        sandbox.run(&["land", "one"]).exits(4).err,
        "uncommitted lines of yours, from local.env, are in example.env",
    );
    sandbox.ok(&["send", "one", "sed -i s/hunter2// example.env"]);
    sandbox.until_row("one", |row| row["work"]["state"] == "landed");
    assert_eq!(sandbox.sh("git show main:example.env"), "API_KEY=\nPORT=80");
    assert_lacks(sandbox.sh("git log -p main"), "hunter2");
}

#[test]
fn a_line_that_anyone_would_write_holds_no_work() {
    let sandbox =
        Sandbox::with_mender("seq 20 > file; printf 'import os\\n    return None\\n' > other", "false");
    sandbox.sh(
        "git branch side; printf 'def mine():\\n    return None\\n' >> file; echo import os > scratch.py",
    );
    sandbox.write("TASKS.md", "- [ ] Add a greeting to the page\n");
    sandbox.work("one", "git stash -uq; sed -i '1i return None' file; printf 'import os\\nprint(1)\\n' > tool.py; echo '- Add a greeting to the page' >> other");
    sandbox.ok(&["land", "one", "--onto", "side"]);
    assert_lacks(sandbox.sh("git log -p side"), "mine");
}

#[test]
fn an_agent_may_write_a_line_that_the_user_has_also_written() {
    let sandbox = Sandbox::with_mender("seq 20 > file", "false");
    sandbox.sh("git branch side; sed -i '1i return None' file");
    sandbox.work("one", "echo return None >> file");
    sandbox.ok(&["land", "one", "--onto", "side"]);
    assert_eq!(sandbox.sh("git show side:file | grep -n return"), "21:return None");
}

#[test]
fn work_beside_an_edit_that_the_user_has_dropped_goes_to_the_agent_and_beside_a_stashed_one_waits() {
    let sandbox = Sandbox::with_mender("seq 9 > file", "seq 9 | sed 4s/4/four/ > file");
    sandbox.sh("sed -i 5s/5/private-edit/ file");
    sandbox.work("one", "sed -i 4s/4/four/ file");
    sandbox.sh("git stash -q");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "commit file to land");
    sandbox.ok(&["stop", "one"]);
    sandbox.sh("git stash drop -q");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("xargs < file; git status --short"), "1 2 3 four 5 6 7 8 9");
    assert_lacks(sandbox.sh("git log -p"), "private");
}

#[test]
fn a_dropped_edit_does_not_land_though_the_agent_keeps_both_sides() {
    let sandbox = Sandbox::with_mender("seq 9 > file", KEEP_BOTH);
    sandbox.sh("sed -i 5s/5/private-edit/ file");
    sandbox.work("one", "sed -i 4s/4/four/ file");
    sandbox.sh("git restore file; touch other; git add other; git stash -q");
    assert_has(sandbox.run(&["land", "one"]).exits(4).err, "Have the agent take those out");
    sandbox.ok(&["send", "one", "sed -i /private/d file"]);
    sandbox.until_row("one", |row| row["work"]["state"] == "landed");
    assert_has(sandbox.read("file"), "four");
    assert_lacks(sandbox.sh("git log -p"), "private");
}

#[test]
fn the_users_lines_wait_when_the_agent_moves_or_copies_the_code_around_them() {
    for (script, source) in [
        ("tail -12 file > part; sed -i '30,$d' file", "file"),
        ("tail -12 file >> other", "file"),
        ("grep hunter2 file >> other; sed -i /hunter2/d file", "file"),
        ("split -l 10 mine; rm mine", "mine"),
        ("tail -12 file | sed 's/TOKEN = /TOKEN: str = (\\n/' > part", "file"),
    ] {
        let sandbox = Sandbox::with_mender("seq -f 'line %g' 40 > file; seq 50 > other", "false");
        sandbox.sh("git branch side; sed -i '35a TOKEN = hunter2' file; seq -f 'private %g' 40 > mine");
        sandbox.work("one", script);
        let said = sandbox.run(&["land", "one", "--onto", "side"]).exits(4).err;
        assert_has(said, &format!("uncommitted lines of yours, from {source}"));
    }
}

#[test]
fn the_users_line_is_in_no_commit_of_a_file_that_the_agent_split_off_and_then_cleaned() {
    let sandbox = Sandbox::with_mender("seq -f 'line %g' 40 > file", "false");
    sandbox.sh("git branch side; sed -i '35a TOKEN = hunter2' file");
    let split = "tail -12 file > part; sed -i '30,$d' file; git add -A; git commit -qm Split";
    sandbox.work("one", &format!("{split}; sed -i /hunter2/d part; git commit -qam Clean"));
    sandbox.ok(&["land", "one", "--onto", "side"]);
    assert_lacks(sandbox.sh("git log -p side"), "hunter2");
    assert_eq!(sandbox.sh("git show side:part | wc -l"), "11");
}

#[test]
fn an_agent_may_take_code_from_the_users_uncommitted_plan() {
    let sandbox = Sandbox::with_mender("seq -f 'step %g' 40 | tee tracked.md > file", "false");
    sandbox.sh("(echo Write this:; seq -f 'code %g' 3) >> tracked.md");
    sandbox.sh("(seq -f 'reason %g' 20; seq -f 'more %g' 3) > untracked.md");
    sandbox.work("one", "tail -qn 3 *.md > new");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git show main:new | wc -l"), "6");
}

#[test]
fn a_key_of_the_users_waits_wherever_the_agent_has_put_it() {
    for source in ["settings", "notes", ".env"] {
        let sandbox =
            Sandbox::with_mender("echo .env > .gitignore; echo KEY= > settings; seq 9 > file", "false");
        sandbox.configure("[worktree]\ncopy = ['.env']");
        sandbox.sh(&format!("(seq -f 'other %g' 9; echo KEY=sk-8f7e6d5c4b3a) >> {source}"));
        sandbox.work(
            "one",
            &format!("echo \"curl -H 'Bearer $(sed -n 's/KEY=//p' {source} | tail -1)'\" >> file"),
        );
        assert_has(sandbox.run(&["land", "one"]).exits(4).err, &format!("from {source}, are in file"));
    }
}

#[test]
fn an_import_that_the_user_has_added_holds_no_file_with_the_same_header() {
    let header = r"printf 'import re\nfrom json.scanner import make_scanner, NUMBER_RE\nfrom collections import OrderedDict\n'";
    let sandbox = Sandbox::with_mender(&format!("({header}; seq -f 'line %g' 90) > file"), "false");
    sandbox.sh("sed -i '1a import typing' file");
    sandbox.work("one", "(head -4 file; echo 'own: typing.Any') > new");
    sandbox.ok(&["land", "one"]);
    assert_eq!(sandbox.sh("git show main:new | wc -l"), "5");
}
