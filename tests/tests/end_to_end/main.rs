//! The real binary, in real terminals, with real agents. Each test is named for the rule it holds.

mod claude;
mod goal;
mod headless;
mod repl;
