//! Builds the zellij plugin, for the binary to carry. With no `wasm32-wasip1` target it carries none.

use std::{env, error::Error, fs, path::PathBuf, process::Command};

const TARGET: &str = "wasm32-wasip1";
/// A sysroot that has the target, for where rustup cannot add it.
const SYSROOT: &str = "FLEETSH_WASI_SYSROOT";

fn main() -> Result<(), Box<dyn Error>> {
    for input in ["../zellij-plugin", "../shared", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rerun-if-env-changed={SYSROOT}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let flags: Vec<String> = env::var(SYSROOT)
        .iter()
        .filter(|path| !path.is_empty())
        .map(|path| format!("--sysroot={path}"))
        .collect();
    let libraries = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", TARGET])
        .args(&flags)
        .output()?;
    let libraries = PathBuf::from(String::from_utf8(libraries.stdout)?.trim());
    if !libraries.is_dir() {
        // Adding the target changes this folder, and so brings the plugin into the next build.
        if let Some(targets) = libraries.ancestors().nth(2) {
            println!("cargo::rerun-if-changed={}", targets.display());
        }
        println!(
            "cargo::warning=Building without the zellij plugin. To get it, run `rustup target add {TARGET}` and build again."
        );
        return Ok(fs::write(out.join("plugin.wasm"), [])?);
    }
    // A folder of its own, since the outer build holds the lock on its own; every profile shares it.
    let target_folder = out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?.join("plugin");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .args([
            "build",
            "--locked",
            "--package",
            "fleetsh-zellij",
            "--profile",
            "plugin",
            "--target",
            TARGET,
            "--target-dir",
        ])
        .arg(&target_folder);
    cargo
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CLIPPY_ARGS");
    if !cargo.stdout(std::io::stderr()).status()?.success() {
        return Err("the zellij plugin did not build".into());
    }
    fs::copy(target_folder.join(TARGET).join("plugin/fleetsh-zellij.wasm"), out.join("plugin.wasm"))?;
    Ok(())
}
