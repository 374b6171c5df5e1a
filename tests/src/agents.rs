//! The real, pinned agent CLIs, pointed at a scripted model with a dummy key.

use crate::{Model, Sandbox, sandbox::setting};
use serde_json::json;

pub const DUMMY_KEY: &str = "dummy-key-0123456789";

fn assert_offline() {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "real agents run only with no network: use scripts/offline");
}

impl Sandbox {
    pub fn with_agent(agent: &str, model: &Model) -> Self {
        let mut sandbox = Self::trusted();
        sandbox.use_agent(agent, model);
        sandbox
    }

    /// Sessions that start from now on talk to this model.
    pub fn use_agent(&mut self, agent: &str, model: &Model) {
        assert_offline();
        self.link_tool("node", &["node"]);
        self.set("NODE_COMPILE_CACHE", setting("HOME").join("node-cache").display());
        self.link_tool(
            agent,
            if agent == "codex" { &["codex", "codex-acp"] } else { std::slice::from_ref(&agent) },
        );
        match agent {
            "claude" => self.set_up_claude(&model.url),
            "codex" => self.set_up_codex(&model.url),
            "gemini" => self.set_up_gemini(&model.url),
            _ => self.set_up_opencode(&model.url),
        }
    }

    /// As a subscriber, whom Claude Code tells of the plan's windows.
    pub fn use_claude_plan(&mut self) {
        self.environment.remove("ANTHROPIC_API_KEY");
        self.set("CLAUDE_CODE_OAUTH_TOKEN", DUMMY_KEY);
    }

    /// Puts a shell script in front of a real agent's program, which it finds in `$real`.
    pub fn wrap_program(&self, name: &str, script: &str) {
        let real = self.root.join("bin").join(name).read_link().unwrap();
        self.program(name, &format!("real='{}'\n{script}", real.display()));
    }

    fn switch_on(&mut self, names: &[&str]) {
        names.iter().for_each(|name| self.set(name, 1));
    }

    fn set_up_claude(&mut self, url: &str) {
        self.set("ANTHROPIC_BASE_URL", url);
        self.set("ANTHROPIC_API_KEY", DUMMY_KEY);
        self.set("CLAUDE_CODE_MAX_RETRIES", 0);
        // As root it would refuse to skip permissions.
        self.set("IS_SANDBOX", 1);
        self.switch_on(&[
            "DISABLE_TELEMETRY",
            "DISABLE_AUTOUPDATER",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        ]);
        if !self.has("../.claude.json") {
            let projects = json!({ self.project.display().to_string(): { "hasTrustDialogAccepted": true } });
            self.write("../.claude.json", &json!({ "hasCompletedOnboarding": true, "customApiKeyResponses": { "approved": [DUMMY_KEY] }, "projects": projects }).to_string());
            self.write("../.claude/settings.json", r#"{"permissions": {"defaultMode": "default"}}"#);
        }
    }

    fn set_up_codex(&mut self, url: &str) {
        self.set("MOCK_KEY", DUMMY_KEY);
        self.switch_on(&["NO_BROWSER"]);
        let settings = format!(
            "model_provider = 'mock'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\n\
             features.plugins = false\nfeatures.apps = false\n[projects.'{}']\ntrust_level = 'trusted'\n\
             [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\nenv_key = 'MOCK_KEY'\nwire_api = 'responses'\n\
             request_max_retries = 0\nstream_max_retries = 0\n",
            self.project.display()
        );
        self.write("../.codex/config.toml", &settings);
    }

    fn set_up_gemini(&mut self, url: &str) {
        self.set("GEMINI_API_KEY", DUMMY_KEY);
        // It would start itself a second time, which doubles the wait. One test leaves that on.
        self.set("GEMINI_CLI_NO_RELAUNCH", true);
        self.set("GOOGLE_GEMINI_BASE_URL", url);
        let settings = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "telemetry": { "enabled": false },
            "general": { "enableAutoUpdate": false, "maxAttempts": 1 },
        });
        self.write("../.gemini/settings.json", &settings.to_string());
    }

    fn set_up_opencode(&mut self, url: &str) {
        self.switch_on(&[
            "OPENCODE_DISABLE_AUTOUPDATE",
            "OPENCODE_DISABLE_MODELS_FETCH",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS",
            "OPENCODE_DISABLE_LSP_DOWNLOAD",
        ]);
        self.set("npm_config_offline", true);
        let priced = json!({ "cost": { "input": 1, "output": 1, "cache_read": 1 }, "limit": { "context": 200_000, "output": 8000 } });
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": format!("{url}/v1"), "apiKey": DUMMY_KEY },
            "models": { "big": priced, "other": priced },
        });
        self.set("OPENCODE_CONFIG_CONTENT", json!({ "model": "mock/big", "enabled_providers": ["mock"], "share": "disabled", "provider": { "mock": provider } }));
    }
}
