//! The agent view as a zellij plugin. It keeps nothing that matters: it reads the fleet through
//! `fleetsh poll`, and acts through the other `fleetsh` commands.

#[cfg(target_family = "wasm")]
mod input;
#[cfg(target_family = "wasm")]
mod plugin;

#[cfg(target_family = "wasm")]
use zellij_tile::prelude::*;

#[cfg(target_family = "wasm")]
register_plugin!(plugin::Plugin);

#[cfg(not(target_family = "wasm"))]
fn main() {
    eprintln!("This is a zellij plugin: build it with --target wasm32-wasip1, or run `fleetsh zellij`.");
    std::process::exit(1);
}
