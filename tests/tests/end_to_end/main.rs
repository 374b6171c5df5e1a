//! The real binary, in real terminals, with real agents. Each test is named for the rule it holds.

mod claude;
mod conformance;
mod disk_use;
mod docs;
mod fleet;
mod format_1;
mod goal;
mod guards;
mod headless;
mod hooks;
mod host;
mod limits;
mod programs;
mod remote;
mod repl;
mod schedule;
mod shells;
mod stopping;
mod survival;
mod versions;
mod view;
mod workspaces;
mod worktree_setup;
mod worktrees;
mod zellij;
