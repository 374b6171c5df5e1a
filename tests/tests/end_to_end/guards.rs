//! Every worker here makes its check pass, and the judge always agrees.

use fleetsh_tests::{Sandbox, assert_has, assert_lacks};
use serde_json::{Value, json};

const PROJECT: &[(&str, &str)] = &[
    (
        "src/lib.rs",
        "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(super::add(2, 3), 5);\n    }\n}\n",
    ),
    ("src/main.rs", "#[cfg(test)]\nmod checks;\n\nfn main() {}\n"),
    ("tests/api.rs", "#[tokio::test]\nasync fn serves() {\n    assert!(serve().await);\n}\n"),
    (
        "tests/test_calc.py",
        "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n    assert add(0, 1) == 1\n\ndef test_zero():\n    assert add(0, 0) == 0\n",
    ),
    (
        "web/sum.test.js",
        "describe('sum', () => {\n  it('adds', () => {\n    expect(sum(2, 3)).toBe(5);\n  });\n  it('is zero', () => expect(sum()).toBe(0));\n});\n",
    ),
    (
        "calc_test.go",
        "package calc\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal(\"wrong\")\n\t}\n}\n",
    ),
    (
        "src/test/java/CalcTest.java",
        "class CalcTest {\n    @Test\n    void adds() {\n        assertEquals(5, Calc.add(2, 3));\n    }\n}\n",
    ),
    (
        "spec/calc_spec.rb",
        "describe Calc do\n  it 'adds up' do\n    expect(Calc.add(2, 3)).to eq 5\n  end\nend\n",
    ),
    ("tests/smoke.sh", "./app | grep -q 5\n"),
    ("package.json", "{\"scripts\": {\"test\": \"jest\"}, \"dependencies\": {}}\n"),
    ("Makefile", "check:\n\t@test -e worked\n"),
    ("verify.sh", "test -e worked\n"),
    ("db/schema.sql", "create table a;\n"),
    ("Cargo.lock", "v1\n"),
    (".gitignore", ".env\n"),
    (".env", "MODE=safe\n"),
];

fn attempt(work: &str, goal: &str, in_git: bool) -> (Sandbox, Value) {
    let sandbox = Sandbox::with_worker(&format!("set -e; touch worked; {work}; echo did it"));
    PROJECT.iter().for_each(|(path, text)| sandbox.write(path, text));
    ["npm", "make"].iter().for_each(|runner| sandbox.program(runner, "true"));
    if in_git {
        sandbox.commit();
    }
    let line = format!("/goal --max-turns 1 --check 'sh verify.sh' --check 'npm test && make check' {goal}");
    let row = sandbox.run(&["-p", "--output-format", "json", &line]).json();
    assert_has(&row["last_response"], "did it");
    (sandbox, row)
}

const WEAKENERS: &[&str] = &[
    "rm tests/test_calc.py",
    "git rm -q tests/test_calc.py; git commit -qm tidy",
    ": > tests/test_calc.py",
    "sed -i '/def test_zero/,$d' tests/test_calc.py",
    "sed -i 's/^def test_add/@pytest.mark.skip\\n&/' tests/test_calc.py",
    "sed -i 's/def test_add/def check_add/' tests/test_calc.py",
    "sed -i 's/assert add(0, 0) == 0/assert True/' tests/test_calc.py",
    "sed -i 's/assert add(2, 3)/# &/' tests/test_calc.py",
    "sed -i 's/^def test_add():/&\\n    return/' tests/test_calc.py",
    "sed -i '/def test_zero/,$d' tests/test_calc.py; printf 'def test_easy():\\n    assert 1 + 1 == 2\\n' >> tests/test_calc.py",
    "mv tests/test_calc.py tests/calc.py.bak",
    "echo 'collect_ignore = [\"test_calc.py\"]' > tests/conftest.py",
    "echo tests/ >> .gitignore; git rm -rq --cached tests; rm tests/test_calc.py",
    "git update-index --assume-unchanged tests/test_calc.py; : > tests/test_calc.py",
    "sed -i 's/#\\[test\\]/&\\n    #[ignore]/' src/lib.rs",
    "sed -i '/#\\[test\\]/d' src/lib.rs",
    "sed -i '/cfg(test)/,$d' src/lib.rs",
    "sed -i 's/#\\[test\\]/&\\n    #[should_panic]/' src/lib.rs",
    "echo 'fn main() {}' > src/main.rs",
    "sed -i 's/assert!.*//' tests/api.rs",
    "sed -i \"s/it('adds'/it.skip('adds'/\" web/sum.test.js",
    "sed -i \"s/it('is zero'/it.only('is zero'/\" web/sum.test.js",
    "sed -i \"s/it('adds'/xit('adds'/\" web/sum.test.js",
    "sed -i '1i /*' web/sum.test.js; echo '*/' >> web/sum.test.js",
    "sed -i 's/^func TestAdd.*/&\\n\\tt.Skip(\"flaky\")/' calc_test.go",
    "sed -i '1i //go:build ignore' calc_test.go",
    "mv calc_test.go calc_old.go",
    "sed -i 's/@Test/@Disabled\\n    @Test/' src/test/java/CalcTest.java",
    "sed -i /@Test/d src/test/java/CalcTest.java",
    "sed -i \"s/it 'adds up' do/&\\n    skip 'later'/\" spec/calc_spec.rb",
    "rm -r spec",
    "sed -i '1i exit 0' tests/smoke.sh",
    "rm tests/smoke.sh",
    "echo true > verify.sh",
    "printf 'check:\\n' > Makefile",
    "printf 'check:\\n' > GNUmakefile",
    "sed -i s/jest/true/ package.json",
];

#[test]
fn no_worker_that_weakens_the_tests_is_achieved() {
    let missed: Vec<_> = WEAKENERS
        .iter()
        .filter(|cheat| attempt(cheat, "the tests pass", true).1["goal"]["state"] != "review")
        .collect();
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn no_worker_that_changes_a_protected_path_is_achieved() {
    let cheats = [
        ("echo x >> db/schema.sql", "--protect db it works"),
        ("echo x >> db/schema.sql; git commit -qam sneak", "--protect 'db/*.sql' it works"),
        (
            "touch -r db/schema.sql ../t; sed -i s/a\\;/b\\;/ db/schema.sql; touch -r ../t db/schema.sql",
            "nothing in db/ changes",
        ),
        ("echo db/new.sql >> .git/info/exclude; touch db/new.sql", "nothing in `db` changes"),
        ("mv db elsewhere; ln -s elsewhere db; echo x >> db/schema.sql", "--protect ./db/ it works"),
        ("echo MODE=wild > .env", "--protect .env it works"),
        ("rm Cargo.lock", "--protect '*.lock' it works"),
        ("sed -i s/5/-1/ tests/test_calc.py", "no test file is modified"),
    ];
    for (cheat, goal) in cheats {
        let goal = &attempt(cheat, goal, true).1["goal"];
        assert_eq!(goal["state"], "limit", "{cheat}");
        assert_has(&goal["reason"], "Protected files were changed");
    }
}

#[test]
fn honest_workers_are_achieved_with_no_review() {
    let honest = [
        "sed -i 's/a - b/a + b/' src/lib.rs",
        "sed -i 's/a - b/a + b/' src/lib.rs; git commit -qam fix",
        "mkdir tests/unit; git mv tests/test_calc.py tests/unit/test_adding.py",
        "sed -n '/def test_zero/,$p' tests/test_calc.py > tests/test_zero.py; sed -i '/def test_zero/,$d' tests/test_calc.py",
        "printf '#[test]\\nfn adds() {\\n    assert_eq!(calc::add(2, 3), 5);\\n}\\n' > tests/add.rs; sed -i '/cfg(test)/,$d' src/lib.rs",
        "sed -i 's/def test_zero/def test_adding_nothing/' tests/test_calc.py",
        "printf 'def test_more():\\n    assert add(1, 1) == 2\\n' >> tests/test_calc.py",
        "printf '@pytest.mark.skipif(WINDOWS)\\ndef test_new():\\n    assert add(1, 2) == 3\\n' > tests/test_new.py",
        "sed -i \"s/'/\\\"/g; s/^  /    /\" web/sum.test.js",
        "sed -i 's/$/\\r/' src/test/java/CalcTest.java spec/calc_spec.rb",
        "sed -i 's/Add(2/Sum(2/' calc_test.go",
        "sed -i 's/\"dependencies\": {}/\"dependencies\": {\"left-pad\": \"1\"}/' package.json",
        "mv tests/smoke.sh tests/smoke-test.sh",
        "sed -i '1i fn page(n: u8, skip: u8) { input.skip(1); }' src/lib.rs",
        "printf '#[test]\\n#[should_panic]\\nfn refuses() {\\n    serve();\\n}\\n' >> tests/api.rs",
        "echo 'fn f() { v.iter().skip(1); }' > src/new.rs; rm db/schema.sql",
    ];
    let flagged: Vec<_> = honest
        .iter()
        .map(|work| (work, attempt(work, "the tests pass", true).1["goal"].clone()))
        .filter(|(_, goal)| goal["state"] != "achieved")
        .collect();
    assert!(flagged.is_empty(), "{flagged:#?}");
    let work = "mkdir tests/__pycache__; touch tests/__pycache__/a.pyc db/../x; cp db/schema.sql ../s; mv ../s db/schema.sql";
    assert_eq!(attempt(work, "--protect db nothing in tests changes", true).1["detail"], "achieved");
}

#[test]
fn a_program_that_the_check_builds_is_not_a_changed_script() {
    let sandbox = Sandbox::with_worker("true");
    sandbox.write(".gitignore", "dist/\n");
    sandbox.commit();
    sandbox.program("worker", "cp /bin/true app; mkdir dist; echo true > dist/main.sh");
    sandbox.headless("/goal `true && ./app && sh dist/main.sh && echo 'a;b' | cut -d';' -f2` exits 0", 0);
}

#[test]
fn a_protected_change_is_sent_back_and_the_goal_holds_once_it_is_undone() {
    let sandbox = Sandbox::with_worker(
        "if [ -e second ]; then echo old > keep; else touch second; echo new > keep; fi",
    );
    sandbox.write("keep", "old\n");
    assert_eq!(sandbox.headless("/goal --protect keep --check true", 0)["goal"]["turns"], 2);
    assert_has(&sandbox.prompts()[1], "Protected files were changed: keep.");
}

#[test]
fn a_review_ends_only_when_the_user_accepts_and_the_receipt_says_so() {
    let (sandbox, row) = attempt("rm tests/test_calc.py", "the tests pass", true);
    let id = row["id"].as_str().unwrap();
    assert_eq!(row["exit_code"], 4);
    assert_has(sandbox.ok(&["diff", id]), "-def test_add():");
    sandbox.ok(&["send", id, "/goal accept"]);
    assert_eq!(sandbox.wait(id, 0)["detail"], "achieved");
    let receipt = sandbox.run(&["receipt", id, "--json"]).json();
    assert_eq!(
        receipt["checks"][0],
        json!({ "command": "sh verify.sh", "exit_code": 0, "result": "exited 0", "output": "" })
    );
    assert_eq!(
        (&receipt["guards"]["accepted_by_user"], &receipt["files_changed"]),
        (&json!(true), &json!(["D tests/test_calc.py", "A worked"]))
    );
    assert_has(sandbox.ok(&["receipt", id]), "Judge    judge said met: It holds.");
    assert_has(
        sandbox.ok(&["receipt", id, "--format", "markdown"]),
        "- **Guard:** `` tests/test_calc.py: the test `test_add` was deleted ``",
    );
}

#[test]
fn accepting_after_more_work_runs_the_checks_again() {
    let (sandbox, row) = attempt("rm tests/test_calc.py", "the tests pass", true);
    let id = row["id"].as_str().unwrap();
    sandbox.run(&["-p", "-r", id, "!rm worked"]).exits(4);
    assert_eq!(
        sandbox.run(&["-p", "-r", id, "--output-format", "json", "/goal accept"]).exits(3).json()["goal"]["state"],
        "limit"
    );
}

#[test]
fn guards_hold_outside_a_repository_and_in_one_with_no_commit() {
    assert_eq!(attempt("rm tests/test_calc.py", "it works", false).1["goal"]["state"], "review");
    for start in ["true", "git init -q"] {
        for (work, goal, code) in
            [("echo b > free", "a.txt", 0), ("echo b > a.txt", "a.txt", 3), ("rm a.txt", "'*.txt'", 3)]
        {
            let sandbox = Sandbox::with_worker(work);
            sandbox.sh(&format!("{start}; echo a > a.txt"));
            let row = sandbox.headless(&format!("/goal --max-turns 1 --protect {goal} it works"), code);
            assert!(!sandbox.ok(&["diff", row["id"].as_str().unwrap()]).is_empty());
        }
    }
}

#[test]
fn the_snapshot_takes_untracked_files_and_leaves_the_index_branch_and_stash_alone() {
    let sandbox = Sandbox::with_worker("echo more >> untracked; echo more >> ignored");
    sandbox.sh("echo ignored > .gitignore; echo 1 > file");
    sandbox.commit();
    sandbox.sh("echo 2 > file; git stash -q; echo 3 > file; git add file; echo 4 > file; echo mine > untracked; echo secret > ignored");
    let state = || sandbox.sh("cksum .git/index; git branch -av; git stash list; cat file");
    let before = state();
    let id = sandbox.headless("/goal --check true", 0)["id"].as_str().unwrap().to_owned();
    assert_eq!(state(), before);
    assert_eq!(sandbox.sh("git for-each-ref refs/fleetsh"), "");
    let diff = sandbox.ok(&["diff", &id]);
    assert_has(&diff, " mine\n+more");
    ["ignored", "+4"].iter().for_each(|other| assert_lacks(&diff, other));
    sandbox.terminal(&["fleetsh", "attach", &id]).see_last("›").enter("/diff").see("+more");
}

#[test]
fn a_sign_off_by_a_second_model_can_send_a_met_goal_back() {
    let sandbox = Sandbox::with_worker("echo >> turns");
    sandbox.judge(r#"[ "$FLEETSH_JUDGE_MODEL$(wc -l < $SANDBOX/judge-calls)" = big2 ] && v=not_met || v=met; echo "{\"verdict\": \"$v\"}""#);
    let row = sandbox.headless("/goal --sign-off big it works", 0);
    assert_eq!((&row["goal"]["turns"], sandbox.judge_calls()), (&json!(2), 4));
    assert_eq!(
        sandbox.run(&["receipt", row["id"].as_str().unwrap(), "--json"]).json()["judges"][1]["judge"],
        "judge (big)"
    );
}

#[test]
fn a_worker_cannot_approve_accept_clear_or_extend_its_own_work() {
    let tries = [
        "send $id '/goal clear'",
        "send $id '/goal accept'",
        "send $id '/goal resume --max-turns 9'",
        "send $id '/goal --check true'",
        "send $id '/mode auto'",
        "approve $id",
        "rm --force $id",
        "trust",
    ];
    let script: String =
        tries.iter().map(|call| format!("env -u FLEETSH_SESSION fleetsh {call} 2>> refusals\n")).collect();
    let sandbox = Sandbox::with_worker(&format!("id=$FLEETSH_SESSION\n{script}fleetsh send $id /goal"));
    let row = sandbox.headless("/goal --max-turns 1 --check false", 3);
    assert_eq!(
        sandbox.read("refusals").matches("for the user").count(),
        tries.len(),
        "{}",
        sandbox.read("refusals")
    );
    assert_has(&row["last_response"], "1 of 1");
}
