//! Rules about the source itself, which the compiler does not hold.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

/// A module may import only those after it.
const SHARED_LAYERS: &str = "view backlog session typist fleet tasks goal verify command format model text";
const REPL_LAYERS: &str = "fuzzing cli prompt view local review rewind takeover offers zellij schedule backlog cleanup mcp client host delivery fleet \
    verify driver workspace transcript pty settings store terminal process task diff id";
const VENDORS: [&str; 6] = ["claude", "codex", "gemini", "opencode", "anthropic", "openai"];

struct Source {
    /// Relative to its crate's `src`.
    path: String,
    /// Without its tests.
    text: String,
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn sources(package: &str) -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(package).join("src");
    let source = |path: PathBuf| Source {
        text: fs::read_to_string(&path)
            .unwrap()
            .split("\n#[cfg(test)]\nmod tests")
            .next()
            .unwrap()
            .to_owned(),
        path: path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned(),
    };
    let is_source =
        |path: &PathBuf| path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs");
    files_under(&root).into_iter().filter(is_source).map(source).collect()
}

fn matching(package: &str, holds: impl Fn(&Source) -> bool) -> Vec<String> {
    let mut paths: Vec<String> =
        sources(package).into_iter().filter(holds).map(|source| source.path).collect();
    paths.sort();
    paths
}

/// The crate's top modules that the code names, through `crate::` or through `depth` times `super::`.
fn imports(code: TokenStream, depth: usize, found: &mut BTreeSet<String>) {
    let mut supers = 0;
    let mut is_at_root = false;
    for token in code {
        match token {
            TokenTree::Ident(word) if word == "crate" => is_at_root = true,
            TokenTree::Ident(word) if word == "super" => {
                supers += 1;
                is_at_root = supers == depth;
            }
            TokenTree::Punct(mark) if mark.as_char() == ':' => {}
            token => {
                match token {
                    TokenTree::Ident(name) if is_at_root => drop(found.insert(name.to_string())),
                    TokenTree::Group(list) if is_at_root && list.delimiter() == Delimiter::Brace => {
                        let tokens: Vec<TokenTree> = list.stream().into_iter().collect();
                        let paths = tokens.split(|token| token.to_string() == ",");
                        found.extend(paths.filter_map(|path| Some(path.first()?.to_string())));
                    }
                    TokenTree::Group(group) => imports(group.stream(), depth, found),
                    _ => {}
                }
                (supers, is_at_root) = (0, false);
            }
        }
    }
}

fn imports_of(path: &str, text: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    imports(text.parse().unwrap(), path.trim_end_matches("/mod.rs").split('/').count(), &mut found);
    found
}

#[test]
fn every_way_to_name_another_module_is_seen() {
    let code = "use crate::{a::{x, y}, b}; use super::near; use super::super::c::z;
        pub(crate) fn f() { format!(\"{}\", crate::d::g()); } // crate::no";
    assert_eq!(Vec::from_iter(imports_of("host/clients.rs", code)), ["a", "b", "c", "d"]);
}

#[test]
fn imports_point_one_way() {
    for (package, layers) in [("shared", SHARED_LAYERS), ("repl", REPL_LAYERS)] {
        let rank = |module: &str| layers.split_whitespace().position(|layer| layer == module);
        for Source { path, text } in
            sources(package).iter().filter(|it| !["lib.rs", "main.rs"].contains(&&*it.path))
        {
            let own = rank(path.split(['/', '.']).next().unwrap());
            assert!(own.is_some(), "{package}/src/{path} is in no layer");
            for imported in imports_of(path, text) {
                assert!(
                    rank(&imported) >= own,
                    "{package}/src/{path} imports `{imported}`, which is above it"
                );
            }
        }
    }
}

#[test]
fn only_drivers_and_profiles_name_a_vendor() {
    let names_one = |source: &Source| {
        !source.path.starts_with("driver/")
            && VENDORS.iter().any(|name| source.text.to_lowercase().contains(name))
    };
    let found = ["repl", "shared", "zellij-plugin"].map(|package| matching(package, names_one));
    assert_eq!(found.concat(), ["settings/profile.rs"]);
}

#[test]
fn every_process_starts_through_one_path() {
    let starts_one = |source: &Source| {
        ["Command::new(", "CommandBuilder", "fork()"].iter().any(|it| source.text.contains(it))
    };
    assert_eq!(matching("repl", starts_one), ["process/context.rs"]);
}

/// So renaming an engine's field cannot change a stored byte.
#[test]
fn no_engine_type_can_be_serialized() {
    let serializes = |source: &Source| {
        !["model/", "format/"].iter().any(|folder| source.path.starts_with(folder))
            && source.text.contains("Serialize")
    };
    // A receipt is printed, and never read back.
    assert_eq!(matching("shared", serializes), ["goal/receipt.rs"]);
}
