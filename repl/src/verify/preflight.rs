//! Finds a check's missing programs before any turn is spent on them.

use crate::{process::ExecContext, workspace::read_text};
use anyhow::{Result, bail};
use fleetsh_shared::verify::{
    guard::recipes::{self, Recipe},
    shell::simple_commands,
};
use std::process::Stdio;

/// After one of these, the rest of the line may find programs that cannot be found from here.
const CHANGES_LOOKUP: &[&str] = &[".", "source", "export", "eval", "cd", "alias", "case", "for"];
/// With one of these in it, a recipe may get a program for itself, or do without it.
const PROVIDES_FOR_ITSELF: &[&str] =
    &["install", "node_modules", "node-gyp", "workspace", ";", "if ", "command -v", "which "];
/// After a line of a Makefile that starts so, only Make knows which programs run, or where they are found.
const UNSURE_AFTER: &[&str] = &[
    "export PATH",
    "PATH",
    "SHELL",
    "ifeq",
    "ifneq",
    "ifdef",
    "ifndef",
    "include",
    "-include",
    "define",
    "MAKEFLAGS",
    ".IGNORE",
];
/// A package in another folder has programs of its own, and a justfile's recipe may be in any language.
const UNDERSTOOD: &[&str] = &["Makefile", "makefile", "GNUmakefile", "package.json"];

/// The programs that the line is sure to look for, in order.
fn programs_of(line: &str) -> Vec<String> {
    if ["PATH=", "||", "<<"].iter().any(|mark| line.contains(mark)) {
        return Vec::new();
    }
    let is_plain = |word: &String| word.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c));
    let programs = simple_commands(line).into_iter().filter_map(|words| words.into_iter().next());
    programs.take_while(|word| is_plain(word) && !CHANGES_LOOKUP.contains(&word.as_str())).collect()
}

pub fn check_programs<'a>(lines: impl Iterator<Item = &'a String>, context: &ExecContext) -> Result<()> {
    for line in lines {
        for (place, program) in programs_of(line).iter().enumerate() {
            // A path later in the line may be made by what comes before it, as in `make && ./app`.
            if (place > 0 && program.contains('/')) || can_run(program, context)? {
                continue;
            }
            let fault = if context.cwd.join(program).is_file() && program.contains('/') {
                "is not executable"
            } else {
                "does not exist"
            };
            bail!("The program `{program}` {fault}, so `{line}` cannot run");
        }
    }
    Ok(())
}

/// Looks into the Makefile's targets and the package's scripts that the line runs. It is no reason to refuse a goal,
/// which may be to mend them.
pub fn check_recipes(line: &str, context: &ExecContext) -> Result<()> {
    let trace = recipes::trace(&[line], &|path| read_text(&context.cwd.join(path)));
    let is_unsure = |line: &str| UNSURE_AFTER.iter().any(|start| line.starts_with(start));
    let provides = |script: &str| PROVIDES_FOR_ITSELF.iter().any(|mark| script.contains(mark));
    if trace.texts.values().flat_map(|text| text.lines()).any(is_unsure)
        || trace.recipes.iter().any(|it| provides(&it.script))
    {
        return Ok(());
    }
    for Recipe { file, name, script, ignores_failures } in &trace.recipes {
        // A file that is there may need no making.
        if *ignores_failures || !UNDERSTOOD.contains(&file.as_str()) || context.cwd.join(name).is_file() {
            continue;
        }
        // One that a variable names may be overridden in many ways.
        let is_written_out = |program: &str| {
            let mut lines = trace.texts[file].lines();
            file.ends_with(".json")
                || !lines.any(|line| {
                    !line.starts_with('\t')
                        && line.split_once('=').is_some_and(|(_, value)| value.contains(program))
                })
        };
        for program in programs_of(script).iter().filter(|it| !it.contains('/') && is_written_out(it)) {
            if !can_run(program, context)? {
                bail!("`{line}` runs `{program}` in {file}, and there is no such program");
            }
        }
    }
    Ok(())
}

fn can_run(program: &str, context: &ExecContext) -> Result<bool> {
    Ok(context.find_program(program).is_some() || is_built_in(program, context)?)
}

fn is_built_in(word: &str, context: &ExecContext) -> Result<bool> {
    let mut shell =
        context.command(&["/bin/sh", "-c", "PATH=/nonexistent; command -v -- \"$1\"", "sh", word])?;
    shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(!word.contains('/') && shell.status()?.success())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_that_a_recipe_is_sure_to_need_is_missed() {
        for (makefile, is_missed) in [
            ("test:\n\t@nosuch -q", true),
            ("test: unit\nunit:\n\tnosuch -q", true),
            ("PY = nosuch\ntest: PY = true\ntest:\n\t$(PY) -q", false),
            ("test: made.c\nmade.c: source\n\tnosuch source", false),
            ("test: clean\nclean:\n\t-@nosuch erase", false),
            ("PY = nosuch\n-include local.mk\ntest:\n\t$(PY)", false),
            ("test: tools\n\tnosuch\ntools:\n\ttrue install nosuch", false),
            ("test:\n\t./built\nother:\n\tnosuch", false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join("Makefile"), makefile).unwrap();
            std::fs::write(folder.path().join("made.c"), "").unwrap();
            let checked = check_recipes("make test", &ExecContext::inherited(folder.path()));
            assert_eq!(checked.is_err(), is_missed, "{makefile}");
        }
    }
}
