//! The MCP server through which an agent reaches its own session's tasks.

use crate::{client::Connection, store::SessionDir, task::block_on};
use anyhow::{Context, Result};
use fleetsh_shared::format::wire::ToHost;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::{Map, Value, json};

/// A name, what it is for, and whether it is required.
type Argument = (&'static str, &'static str, bool);

const TOOLS: &[(&str, &str, &[Argument])] = &[
    (
        "list_tasks",
        "Lists what is scheduled in this session: loops, reminders and watchers, with their ids.",
        &[],
    ),
    (
        "create_task",
        "Schedules a prompt for you in this session, once or repeatedly. It runs between turns.",
        &[
            ("prompt", "What you will be asked", true),
            ("every", "How often it repeats, such as 10m or 2h", false),
            ("after", "How long until its first or only run, such as 45m", false),
        ],
    ),
    ("cancel_task", "Cancels a scheduled task.", &[("id", "Its id, from list_tasks", true)]),
    (
        "next_wakeup",
        "During a run of a self-paced loop: sets how long until the next run, or ends the loop.",
        &[
            ("after", "From 1m to 1h. Leave it out to end the loop", false),
            ("reason", "Why, in a few words for the user", true),
        ],
    ),
    (
        "start_watcher",
        "Runs a long-lived shell command, and prompts you with its output whenever it prints. The user may have to approve it.",
        &[("command", "The shell command", true), ("prompt", "What to do about its output", true)],
    ),
];

struct Server(SessionDir);

impl Server {
    fn call(&self, name: &str, mut arguments: Map<String, Value>) -> Result<String> {
        arguments.retain(|_, value| value != "");
        arguments.insert("tool".to_owned(), name.into());
        let call = serde_json::from_value(arguments.into())?;
        let mut host = Connection::to_running(&self.0)?.context("the session has no host")?;
        Ok(host.ask(&ToHost::Tool { call }, drop)?.context("the session's host stopped")?.text)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(rmcp::model::Implementation::new("fleetsh", env!("CARGO_PKG_VERSION")))
            .with_instructions("Use these tools for anything scheduled, repeated or watched in this session.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |(name, about, arguments): &(&'static str, &'static str, &[Argument])| {
            let properties: Map<_, _> = arguments
                .iter()
                .map(|(name, about, _)| {
                    ((*name).to_owned(), json!({ "type": "string", "description": about }))
                })
                .collect();
            let required: Vec<&str> =
                arguments.iter().filter(|argument| argument.2).map(|argument| argument.0).collect();
            Tool::new(
                *name,
                *about,
                rmcp::model::object(
                    json!({ "type": "object", "properties": properties, "required": required }),
                ),
            )
        };
        Ok(ListToolsResult::with_all_items(TOOLS.iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(match self.call(&request.name, request.arguments.unwrap_or_default()) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        }
        .into())
    }
}

pub fn serve(folder: SessionDir) -> Result<()> {
    block_on(async {
        Server(folder).serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    })?
}
