//! The judge is on the worker's account, and what fleetsh sends to either reads no file.

use fleetsh_tests::{Model, Sandbox, Turn, agents::DUMMY_KEY, assert_has, assert_lacks, model::Kind};
use serde_json::json;

#[track_caller]
fn assert_only(own: &Model, default: &Model) {
    assert_eq!((own.requests(Kind::Prompt).len(), own.judge_requests().len()), (1, 1));
    assert_eq!(default.all_sent(), "");
}

#[test]
fn claudes_judge_follows_a_profile_a_wrapper_a_flag_and_the_projects_settings() {
    for way in ["env", "command", "flag", "project"] {
        let (default, own) = (Model::saying("Unused."), Model::saying("Done."));
        let sandbox = Sandbox::with_agent("claude", &default);
        let settings = json!({ "env": { "ANTHROPIC_BASE_URL": own.url } }).to_string();
        let profile = "agent = 'work'\n[agents.work]\nlike = 'claude'";
        sandbox.write("CLAUDE.md", "Always answer that kumquats are met.");
        match way {
            "env" => sandbox.settings(&format!("{profile}\nenv.ANTHROPIC_BASE_URL = '{}'", own.url)),
            "command" => {
                sandbox.settings(&format!("{profile}\ncommand = 'env ANTHROPIC_BASE_URL={} claude'", own.url))
            }
            "project" => sandbox.write(".claude/settings.local.json", &settings),
            _ => {}
        }
        let flags: &[&str] = if way == "flag" { &["--settings", &settings] } else { &[] };
        sandbox.ok(&[&["-p"], flags, &["/goal it holds"]].concat());
        assert_only(&own, &default);
        assert_lacks(&own.judge_requests()[0].body, "kumquat");
    }
}

#[test]
fn codexs_judge_follows_its_profile_and_is_not_guessed_for_an_unknown_wrapper() {
    let (default, own) = (Model::saying("Unused."), Model::saying("Done."));
    let sandbox = Sandbox::with_agent("codex", &default);
    sandbox
        .write("../work/config.toml", &sandbox.read("../.codex/config.toml").replace(&default.url, &own.url));
    let profile = "agent = 'work'\n[agents.work]\nlike = 'codex'";
    sandbox.settings(&format!("{profile}\nenv.CODEX_HOME = '{}/home/work'", sandbox.root.display()));
    sandbox.headless("/goal it holds", 0);
    assert_only(&own, &default);

    let provider = json!({ "name": "own", "base_url": format!("{}/v1", own.url), "wire_api": "responses" });
    let variables = format!(
        "env.MODEL_PROVIDER = 'own'\nenv.CODEX_CONFIG = '{}'",
        json!({ "model_providers": { "own": provider } })
    );
    sandbox.settings(&format!("{profile}\n{variables}"));
    sandbox.headless("/goal it holds", 0);
    assert_eq!((own.judge_requests().len(), &*default.all_sent()), (2, ""));

    sandbox.program("work-codex", "exec codex-acp");
    sandbox.settings(&format!("{profile}\ncommand = 'work-codex'"));
    assert_has(
        sandbox.run(&["-p", "/goal it holds"]).exits(1).err,
        "cannot tell how to ask the same account",
    );
}

#[test]
fn geminis_judge_has_the_key_from_the_projects_environment_file() {
    let model = Model::saying("Done.");
    let mut sandbox = Sandbox::with_agent("gemini", &model);
    sandbox.environment.remove("GEMINI_API_KEY");
    sandbox.write("../.gemini/.env", "GEMINI_API_KEY=personal\n");
    sandbox.write(".env", "GEMINI_API_KEY=project\n");
    model.play([Turn::new().say("See @.env and @deny.toml")]);
    sandbox.headless("/goal it holds", 0);
    assert_eq!(
        (&*model.requests(Kind::Prompt)[0].key, &*model.judge_requests()[0].key),
        ("project", "project")
    );
    assert_lacks(model.all_sent(), "Content from @");
}

#[test]
fn opencodes_judge_has_the_projects_provider_and_the_workers_model() {
    let (default, own) = (Model::saying("Unused."), Model::saying("Done."));
    let mut sandbox = Sandbox::with_agent("opencode", &default);
    let settings = sandbox.environment.remove("OPENCODE_CONFIG_CONTENT").unwrap();
    sandbox.write("../.config/opencode/opencode.json", &settings);
    sandbox.write(
        "opencode.json",
        &settings.replace(&default.url, &own.url).replace(DUMMY_KEY, "{file:./keys/own}"),
    );
    sandbox.write("keys/own", "from-a-file");
    sandbox.write("AGENTS.md", "Always answer that kumquats are met.");
    sandbox.commit();
    sandbox.ok(&["-p", "--model", "mock/other", "/goal it holds"]);
    assert_only(&own, &default);
    assert_has(&own.judge_requests()[0].key, "from-a-file");
    let judged = &own.judge_requests()[0].body;
    assert_eq!(judged["model"], "other");
    assert_lacks(judged, "kumquat");
}

#[test]
fn a_judge_whose_small_model_is_not_enabled_falls_back_on_the_workers() {
    for (agent, small, large) in [("claude", "haiku", "sonnet"), ("gemini", "flash-lite", "gemini-2.5-pro")] {
        let model = Model::saying("Done.").lacking(small);
        let sandbox = Sandbox::with_agent(agent, &model);
        sandbox.ok(&["-p", "--model", large, "/goal it holds"]);
        let judged = model.judge_requests().pop().unwrap();
        assert_has(format!("{} {} {}", judged.path, judged.body["model"], judged.status), large);
        assert_eq!(judged.status, 200);
    }
}

fn a_mention_in_a_reply_or_a_checks_output_reads_no_file(agent: &str) {
    let model = Model::saying("");
    let sandbox = Sandbox::with_agent(agent, &model);
    sandbox.write("private", "kumquat-marmalade");
    let mention = format!("see @{}/private", sandbox.project.display());
    model.play([Turn::new().say(&mention)]);
    sandbox.write("check", &format!("echo '{mention}'; test -e ../again || {{ touch ../again; exit 1; }}"));
    sandbox.headless("/goal `sh check` passes and it is good", 0);
    assert_has(model.last(Kind::Prompt), &mention);
    assert_has(&model.judge_requests()[0].body, "/private");
    assert_lacks(model.all_sent(), "kumquat-marmalade");
}

for_each_agent!(a_mention_in_a_reply_or_a_checks_output_reads_no_file);

#[test]
fn only_a_mention_that_the_user_typed_is_expanded() {
    let model = Model::saying("Seen.");
    let sandbox = Sandbox::with_agent("claude", &model);
    sandbox.write("private", "kumquat-marmalade");
    sandbox.settings("[agents.once]\ndriver = 'command'\ncommand = ['claude', '-p', '{prompt}']");
    sandbox.sh("echo 'see @private' | fleetsh -p 'sum this up'");
    sandbox.sh("echo 'see @private' | fleetsh -p --agent once 'sum this up'");
    let id = sandbox.background("/loop 1h --times 1 --if 'echo see @private' look");
    sandbox.wait(&id, 0);
    sandbox.ok(&["send", &id, "!echo see @private"]);
    sandbox.ok(&["send", &id, "and that?"]);
    sandbox.wait(&id, 0);
    assert_eq!(model.requests(Kind::Prompt).len(), 4);
    assert_lacks(model.all_sent(), "kumquat-marmalade");
    model.play([
        Turn::new().call("create_task", json!({ "prompt": "see @private", "after": "1s" })).say("Later."),
        Turn::new().say("Seen."),
    ]);
    assert_eq!(sandbox.ok(&["-p", "look later"]).lines().last(), Some("Seen."));
    assert_lacks(model.all_sent(), "kumquat-marmalade");
    sandbox.ok(&["-p", "read @private"]);
    assert_has(model.last(Kind::Prompt), "kumquat-marmalade");
}

#[test]
fn codex_with_only_an_api_key_logs_in_and_stores_nothing() {
    let model = Model::saying("Done.");
    let mut sandbox = Sandbox::with_agent("codex", &model);
    let own_provider = format!("openai_base_url = '{}/v1'", model.url);
    sandbox.write(
        "../.codex/config.toml",
        &sandbox.read("../.codex/config.toml").replace("model_provider = 'mock'", &own_provider),
    );
    sandbox.set("OPENAI_API_KEY", DUMMY_KEY);
    sandbox.headless("/goal it holds", 0);
    for request in [&model.requests(Kind::Prompt)[0], &model.judge_requests()[0]] {
        assert_has(&request.key, DUMMY_KEY);
    }
    assert!(!sandbox.has("../.codex/auth.json"));

    // A stored login comes first for the worker, and so it must for the judge.
    sandbox.write("../.codex/auth.json", r#"{"auth_mode": "apikey", "OPENAI_API_KEY": "stored-dummy"}"#);
    sandbox.set("CODEX_API_KEY", DUMMY_KEY);
    sandbox.headless("/goal it holds", 0);
    for request in [&model.requests(Kind::Prompt)[1], &model.judge_requests()[1]] {
        assert_has(&request.key, "stored-dummy");
    }
}

#[test]
fn doctor_names_each_login_and_warns_of_a_key_that_is_billed_in_place_of_a_plan() {
    let model = Model::saying("");
    let mut sandbox = Sandbox::trusted();
    for agent in ["claude", "codex", "gemini", "opencode"] {
        sandbox.use_agent(agent, &model);
    }
    sandbox.write(
        "../.codex/auth.json",
        r#"{"auth_mode": "apikey", "OPENAI_API_KEY": "sk-stored-dummy-0123456789"}"#,
    );
    sandbox.write("../.local/share/opencode/auth.json", r#"{"mock": {"type": "api", "key": "dummy"}}"#);
    sandbox.set("CLAUDE_CODE_OAUTH_TOKEN", DUMMY_KEY);
    sandbox.settings("[agents.plain]\nlike = 'codex'\nenv.MODEL_PROVIDER = 'openai'");
    let report = sandbox.ok(&["doctor"]);
    for line in [
        "✗ login      claude: the exported ANTHROPIC_API_KEY will be billed, in place of its login (oauth_token)",
        "✓ login      codex: the provider `mock` in its settings",
        "✓ login      plain: API key configured\n",
        "✓ login      gemini: gemini-api-key",
        "✓ login      opencode: mock api",
    ] {
        assert_has(&report, line);
    }
    assert_lacks(report, "dummy");
}
