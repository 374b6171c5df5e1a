//! A stop always works, ends all of the session's and nothing of the user's, and cannot be got round.

use fleetsh_tests::{Sandbox, assert_has, until_true};
use nix::sys::signal::Signal;

#[test]
fn the_command_after_a_stopped_one_never_runs() {
    let sandbox = Sandbox::trusted();
    // Each shell has a session of its own, as an agent's tools do, and there are enough for a race to show.
    let script = "for n in $(seq 25); do setsid sh -c 'sleep 8801; touch deployed' & done
        echo 'sleep 8801; touch deployed' | setsid bash --norc -i & wait";
    for _ in 0..6 {
        let id = sandbox.ok(&["--bg", "--exec", script]);
        until_true("they never began", || {
            sandbox.processes().iter().filter(|it| it.command == "sleep 8801 ").count() == 26
        });
        sandbox.ok(&["stop", &id]);
        assert!(sandbox.running("8801").is_empty() && !sandbox.has("deployed"));
    }
}

#[test]
fn a_program_still_gets_to_clean_up() {
    let sandbox = Sandbox::trusted();
    until_true("it never cleaned up in time", || {
        let id = sandbox.ok(&["--bg", "--exec", "trap 'touch cleaned; exit' TERM; sleep 8802 & wait"]);
        until_true("it never began", || sandbox.processes().iter().any(|it| it.command == "sleep 8802 "));
        sandbox.ok(&["stop", &id]);
        sandbox.has("cleaned")
    });
}

#[test]
fn after_a_logout_stop_works_and_the_session_keeps_its_environment() {
    for logout in ["rm -r $XDG_RUNTIME_DIR/*", "rm -r $XDG_RUNTIME_DIR"] {
        let mut sandbox = Sandbox::with_worker("[ $1 = again ] || sleep 8803; echo key is $KEY");
        sandbox.set("KEY", "kept");
        let id = sandbox.background("first");
        until_true("it never began", || !sandbox.running("sleep 8803").is_empty());
        sandbox.environment.remove("KEY");
        sandbox.sh(logout);
        sandbox.ok(&["stop", &id]);
        sandbox.until_gone("");
        assert_eq!(sandbox.ok(&["-p", "-r", &id, "again"]), "key is kept");
        sandbox.ok(&["rm", &id]);
    }
}

#[test]
fn a_frozen_host_is_stopped_with_all_that_it_started() {
    let sandbox = Sandbox::with_worker("trap '' HUP; sleep 8804");
    let id = sandbox.background("/goal --check false");
    until_true("it never began", || !sandbox.running("sleep 8804").is_empty());
    sandbox.running(&format!("fleetsh host {id}"))[0].signal(Signal::SIGSTOP);
    sandbox.ok(&["stop", &id]);
    assert!(sandbox.running("sleep 8804").is_empty());
    assert_eq!((&sandbox.wait(&id, 130)["goal"]["state"], sandbox.prompts().len()), (&"paused".into(), 1));
}

#[test]
fn a_program_with_no_marks_is_found_after_its_host_has_crashed() {
    let sandbox = Sandbox::trusted();
    let id = sandbox.ok(&["--bg", "--exec", "trap '' HUP; exec env -i SANDBOX=$SANDBOX /bin/sleep 8805"]);
    until_true("it never began", || sandbox.processes().iter().any(|it| it.command == "/bin/sleep 8805 "));
    sandbox.kill_host(&id);
    sandbox.until_gone("8805");
}

#[test]
fn servers_that_an_agent_was_first_to_start_stay_the_users() {
    let tmux = "tmux -S $SANDBOX/tmux";
    let sandbox = Sandbox::with_worker(&format!(
        "ssh-agent -a $SANDBOX/keys; {tmux} new -d 'sleep 8806'; touch begun; sleep 8807"
    ));
    let id = sandbox.background("/goal --check false");
    sandbox.until_file("begun");
    let window = format!(
        "(setsid sleep 8808 &); fleetsh send {id} '/rename mine'; fleetsh --bg --exec true; echo \\$? > code; sleep 8809"
    );
    sandbox.sh(&format!("{tmux} new -d \"{window}\""));
    until_true("the user's window did nothing", || sandbox.read("code").len() == 2);
    assert_eq!((&*sandbox.read("code"), &sandbox.row(&id)["name"]), ("0\n", &"mine".into()));
    sandbox.ok(&["stop", &id]);
    let is_alive = |command: &str| sandbox.processes().iter().any(|it| it.command.starts_with(command));
    let alive = ["sleep 8806", "sleep 8807", "sleep 8808", "ssh-agent"].map(is_alive);
    assert_eq!(alive, [false, false, true, true]);
    assert_eq!(sandbox.sh(&format!("{tmux} ls | wc -l")), "1");
}

#[test]
fn an_agent_starts_no_work_outside_its_session_but_the_users_own_command_can() {
    let sandbox = Sandbox::with_worker("eval \"$1\" 2>&1; true");
    sandbox.ok(&["-p", "--name", "other", "!true"]);
    sandbox.ok(&["schedule", "add", "0 9 1 1 *", "!true", "--name", "daily"]);
    for command in [
        "--bg more",
        "-p more </dev/null",
        "schedule add '* * * * *' more",
        "schedule run daily",
        "send other more",
        "undo",
    ] {
        assert_has(sandbox.ok(&["-p", &format!("fleetsh {command}")]), "That is for the user");
    }
    assert_eq!((sandbox.rows().len(), sandbox.prompts().len()), (7, 6));
    sandbox.ok(&["-p", "!fleetsh --bg --name fanned --exec true"]);
    sandbox.wait("fanned", 0);
    sandbox.ok(&["-p", "XDG_STATE_HOME=$SANDBOX/apart fleetsh -p '!touch tested' </dev/null"]);
    assert!(sandbox.has("tested"));
}

#[test]
fn hosts_and_the_service_follow_a_link_to_a_new_build() {
    let sandbox = Sandbox::with_worker("true");
    let install = |version: u8| {
        sandbox.sh(&format!("cd $SANDBOX; mkdir v{version}; cp -L bin/fleetsh v{version}; ln -sfn $PWD/v{version}/fleetsh bin/fleetsh; rm -rf v{}", version - 1))
    };
    install(1);
    let id = sandbox.background("/loop 1h look");
    let old = sandbox.until_row(&id, |row| row["status"] == "waiting")["pid"].clone();
    sandbox.program("systemctl", "true");
    sandbox.ok(&["service", "install"]);
    assert_has(sandbox.read("../.config/systemd/user/fleetsh.service"), "/bin/fleetsh\" service run");
    install(2);
    sandbox.kill_host(&id);
    sandbox.until_row(&id, |row| row["pid"] != old && row["status"] == "waiting");
}

#[test]
fn revive_finds_a_key_that_an_interactive_shell_exports() {
    for (shell, file) in [("/bin/bash", "../.bashrc"), ("/usr/bin/zsh", "../.zshrc")] {
        let mut sandbox =
            Sandbox::with_worker("[ -e once ] || { touch once; sleep 8810; }; echo key is $KEY");
        let id = sandbox.background("hello");
        sandbox.until_file("once");
        sandbox.reboot();
        sandbox.set("SHELL", shell);
        sandbox.write(file, "case $- in *i*) ;; *) return ;; esac\necho Welcome; export KEY=found\n");
        sandbox.terminal(&["fleetsh", "revive"]).see("Revived");
        assert_eq!(sandbox.wait(&id, 0)["last_response"], "key is found", "{shell}");
    }
}
