//! The real binary, in real terminals, with real agents. Each test is named for the rule it holds.

mod claude;
mod conformance;
mod docs;
mod fleet;
mod goal;
mod guards;
mod headless;
mod hooks;
mod limits;
mod programs;
mod remote;
mod repl;
mod schedule;
mod shells;
mod survival;
mod view;
mod worktrees;
mod zellij;
