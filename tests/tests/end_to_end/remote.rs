//! Another machine: a second sandbox, behind a real sshd on loopback.

use fleetsh_tests::{Model, Sandbox, Turn, assert_has, assert_lacks, terminal::*, until_true};
use nix::sys::signal::Signal;
use std::{
    net::{TcpListener, TcpStream},
    process::Stdio,
};

struct Sshd(std::process::Child);

impl Sshd {
    fn start(remote: &Sandbox, port: u16) -> Self {
        Self::with_shell(remote, port, "/bin/bash")
    }

    fn with_shell(remote: &Sandbox, port: u16, shell: &str) -> Self {
        let root = remote.root.display();
        let environment: String =
            remote.environment.iter().map(|(name, value)| format!(" \"{name}={value}\"")).collect();
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nPidFile none\nStrictModes no\nUsePAM no\n\
             PasswordAuthentication no\nPermitUserRC no\nAcceptEnv *\nSetEnv{environment}\n"
        );
        remote.write("../../sshd.conf", &settings);
        // As a user of its own, so that it needs no privileges and reads no real account's files.
        remote.write("../../passwd", &format!("far:x:1000:1000::{root}/home:{shell}\n"));
        remote.write("../../group", "far:x:1000:\n");
        let script = "for file in passwd group; do mount --bind $SANDBOX/$file /etc/$file; done
            exec unshare --map-user=1000 --map-group=1000 /usr/sbin/sshd -D -f $SANDBOX/sshd.conf";
        let child = remote
            .command("unshare")
            .args(["--mount", "sh", "-ec", script])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        until_true("sshd does not listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self(child)
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn connect(remote: &Sandbox) -> (Sandbox, u16) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    remote.sh("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $SANDBOX/$key; done");
    let mut local = Sandbox::trusted();
    local.set("LOCAL_SECRET", "stays-here");
    let root = remote.root.display();
    local.write("../known", &format!("[127.0.0.1]:{port} {}", remote.read("../../host.pub")));
    local.write("../ssh", &format!("Host box\nUser far\nHostName 127.0.0.1\nPort {port}\nIdentityFile {root}/user\nIdentitiesOnly yes\nUserKnownHostsFile {}/home/known\n", local.root.display()));
    local.settings(&format!(
        "[hosts.box]\nssh = ['-F', '{}/home/ssh', 'box']\ncwd = '~/app'",
        local.root.display()
    ));
    (local, port)
}

#[test]
fn a_remote_goal_is_approved_from_the_local_view_and_outlives_a_cut_link() {
    let model = Model::new([Turn::new().run("env > made").say("Made it.")]);
    let remote = Sandbox::with_agent("claude", &model);
    let (local, port) = connect(&remote);
    let sshd = Sshd::start(&remote, port);
    let goal = "/goal --check 'until [ -e go ]; do sleep 0.05; done' `test -e made` passes and it's $(fine)";
    let id = local.ok(&["--host", "box", "--bg", "--name", "far", goal]);
    local.ok(&["--bg", "--name", "near", "--exec", "true"]);
    let view = local.terminal(&["fleetsh", "agents"]);
    view.see("1 blocked")
        .see("claude box:")
        .press("\t")
        .see("│ env > made")
        .press(APPROVE)
        .see("check: until")
        .press(" ");

    drop(sshd);
    local.running("feed --follow").iter().for_each(|ssh| ssh.signal(Signal::SIGKILL));
    view.see("box is unreachable").see("near").see_no("far");
    remote.write("go", "");
    remote.wait(&id, 0);
    let _sshd = Sshd::start(&remote, port);
    view.see_no("unreachable")
        .see("achieved")
        .press("\x06")
        .enter("far")
        .see_no("near")
        .press("\r")
        .see("Goal achieved")
        .see_last("›")
        .press(LEFT)
        .see("2 done");

    local.run(&["wait", "--host", "box", "far"]).exits(0);
    assert_has(local.ok(&["--host=box", "receipt", &id]), "it's $(fine)");
    assert_lacks(remote.read("made"), "stays-here");
}

#[test]
fn the_plugin_shows_remote_sessions_and_replies_to_them() {
    let remote = Sandbox::with_worker("echo \"heard $1\"");
    let (mut local, port) = connect(&remote);
    let _sshd = Sshd::start(&remote, port);
    local.use_zellij();
    remote.wait(&remote.ok(&["--bg", "--name", "far", "hello"]), 0);
    let terminal = local.open_zellij(30, 160);
    terminal.see("worker box:").see("← for the fleet");
    local.until_focus(|pane| pane.starts_with("terminal"));
    terminal.press(LEFT);
    local.until_focus(|pane| pane.starts_with("plugin"));
    let link = local.running("feed --follow")[0].pid;
    terminal
        .press(" ")
        .see("type to reply")
        .enter_in_plugin("again")
        .see("heard again")
        .press("\r")
        .see("── far");
    assert_eq!(local.running("feed --follow").iter().map(|ssh| ssh.pid).collect::<Vec<_>>(), [link]);
    terminal.press("\x11");
    remote.ok(&["send", "far", "once more"]);
    local.until_gone("feed --follow");
}

#[test]
fn a_slow_host_delays_nothing_and_a_remotes_text_stays_text() {
    let local = Sandbox::trusted();
    local.settings("[hosts.slow]\n[hosts.rude]");
    let row = r#"{"rows":[["1",{"id":"x","name":"a\u001b]2;EVIL\u0007b","status":"done","detail":"\u001b[5mreplied"}]]}"#;
    local.write("../rude", &format!("\x1b]2;EVIL\x07hello\n{row}\n"));
    local.program(
        "ssh",
        "case \"$*\" in *slow*) sleep 8401;; *feed*) cat ~/rude; sleep 8402;; *) head -1 ~/rude;; esac",
    );
    local.ok(&["--bg", "--name", "near", "--exec", "true"]);
    let view = local.terminal(&["fleetsh", "agents"]);
    view.see("near").see("slow is unreachable").see("  ab ");
    assert_lacks(view.written(), "EVIL");
    assert_eq!(local.ok(&["--host", "rude", "logs", "x"]), "hello");
    assert_has(local.run(&["--host", "nowhere", "agents"]).exits(1).err, "[hosts.nowhere]");
}

#[test]
fn the_same_bytes_arrive_whatever_the_login_shell_and_the_users_ssh_settings() {
    let line = "it's \"quoted\" \\\\ \\n \\' $HOME `a` (b) {c,d} !! 100% *\nsecond line é";
    for shell in ["/usr/bin/fish", "/usr/bin/tcsh"] {
        let remote = Sandbox::with_worker("true");
        remote.write("../.local/share/fish/generated_completions/.keep", "");
        let (local, port) = connect(&remote);
        let _sshd = Sshd::with_shell(&remote, port, shell);
        local.write("../ssh", &(local.read("../ssh") + "RemoteCommand tmux attach\nConnectTimeout 45\n"));
        local.ok(&["--host", "box", "-p", line]);
        assert_eq!(remote.prompts(), [line], "{shell}");

        let _view = local.terminal(&["fleetsh", "agents"]);
        until_true("no link", || !local.running("feed --follow").is_empty());
        let ssh = &local.running("feed --follow")[0].command;
        assert!(ssh.contains("ServerAliveInterval") && !ssh.contains("ConnectTimeout"), "{ssh}");
    }
}
