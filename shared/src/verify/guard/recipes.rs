//! Follows a check through Makefiles, package scripts and shell scripts, to the commands that it runs.

use super::paths::{extension, file_name, is_test_file};
use crate::verify::{
    programs::{self, Role},
    shell::simple_commands,
};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Runners that take their commands from a file which the check does not name. The first that exists is used.
const RECIPE_FILES: &[(&str, &[&str])] = &[
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("npm", &["package.json"]),
    ("pnpm", &["package.json"]),
    ("yarn", &["package.json"]),
    ("bun", &["package.json"]),
    ("composer", &["composer.json"]),
    ("rake", &["Rakefile"]),
    ("tox", &["tox.ini"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
];
/// Ways to make a failure count for nothing, without their spaces.
const MUFFLERS: &[&str] =
    &["||true", "||:", "||exit0", "||echo", ";true", "exit0", "set+e", "passWithNoTests", "--exit-zero"];
/// Whether these are run says nothing about what is verified.
const CHORES: &[&str] = &[
    "echo", "printf", "cd", "set", "export", "mkdir", "rm", "cp", "mv", "true", ":", "exit", "for", "local",
    "sleep",
];
const MAX_DEPTH: usize = 16;
const MAX_VARIABLES: usize = 200;

pub fn files_of(runner: &str) -> &'static [&'static str] {
    RECIPE_FILES.iter().find(|(name, _)| *name == runner).map_or(&[], |(_, files)| files)
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rule {
    needs: Vec<String>,
    script: String,
    /// Make goes on after a line that starts with a dash.
    ignored_lines: usize,
    is_first: bool,
}

fn package_rules(text: &str) -> BTreeMap<String, Rule> {
    let manifest: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let rule = |(name, script): (&String, &serde_json::Value)| {
        let lines = script.as_array().map_or(std::slice::from_ref(script), Vec::as_slice);
        let script = lines.iter().filter_map(|line| line.as_str()).collect::<Vec<_>>().join("\n");
        (
            name.clone(),
            Rule { needs: vec![format!("pre{name}"), format!("post{name}")], script, ..Rule::default() },
        )
    };
    manifest["scripts"].as_object().into_iter().flatten().map(rule).collect()
}

/// Fills in Make's variables that stand for a program, as `$(GO)` does.
fn with_variables(text: &str) -> String {
    let assigned = text
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(name, value)| (name.trim_end_matches([' ', ':', '?']), value.trim()));
    let plain = assigned.filter(|(name, value)| {
        !name.contains(char::is_whitespace) && value.len() < 100 && !value.contains('$')
    });
    plain
        .take(MAX_VARIABLES)
        .fold(text.to_owned(), |text, (name, value)| text.replace(&format!("$({name})"), value))
}

/// The scripts or targets in a file, by name. Empty for a kind of file that is not understood.
pub fn rules(path: &str, text: &str) -> BTreeMap<String, Rule> {
    if extension(path) == "json" {
        return package_rules(text);
    }
    let is_just = files_of("just").contains(&file_name(path));
    let (mut rules, mut open) = (BTreeMap::<String, Rule>::new(), Vec::new());
    let text =
        with_variables(&text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace("\\\n", " "));
    let recipes = if is_just || files_of("make").contains(&file_name(path)) { &*text } else { "" };
    for line in recipes.lines() {
        if line.starts_with([' ', '\t']) {
            for name in &open {
                let rule = rules.entry(String::clone(name)).or_default();
                rule.ignored_lines += usize::from(line.trim_start_matches([' ', '\t', '@']).starts_with('-'));
                rule.script += &format!("{}\n", line.trim_start_matches([' ', '\t', '@', '-']));
            }
        } else if let Some((names, rest)) = line.split('#').next().and_then(|code| code.split_once(':'))
            && !rest.trim_start_matches(':').starts_with('=')
            && (is_just || !names.contains('='))
        {
            // After a recipe's name, a justfile has its parameters.
            let names = names.split_whitespace().take(if is_just { 1 } else { usize::MAX });
            open = names.map(|name| name.trim_start_matches('@').to_owned()).collect();
            let (needs, inline) = rest.split_once(';').unwrap_or((rest, ""));
            for name in &open {
                let is_first = !name.starts_with('.') && !rules.values().any(|rule| rule.is_first);
                let rule = rules.entry(name.clone()).or_default();
                rule.is_first |= is_first;
                rule.needs.extend(needs.split_whitespace().map(str::to_owned));
                rule.script += &format!("{inline}\n");
            }
        }
    }
    rules
}

/// All that some checks run.
#[derive(Debug, Default)]
pub struct Trace {
    /// The files whose text decides it, relative to where the checks run. Some may not exist.
    pub files: BTreeSet<String>,
    /// Those that the checks name themselves, and cannot run without.
    pub named: BTreeSet<String>,
    /// Each program that is run, with the file that says so.
    pub programs: BTreeSet<(String, String)>,
    /// For each file, how many failures it passes over.
    pub muffled: BTreeMap<String, usize>,
    pub installs: bool,
    /// What the files say, as far as it is run. Equal texts run the same.
    pub texts: BTreeMap<String, String>,
    pub recipes: Vec<Recipe>,
}

/// A target or a package's script that may be run.
#[derive(Debug)]
pub struct Recipe {
    pub file: String,
    pub name: String,
    pub script: String,
    pub ignores_failures: bool,
}

struct Tracer<'a> {
    read: &'a dyn Fn(&str) -> Option<String>,
    trace: Trace,
    visited: HashSet<(String, String)>,
}

pub fn trace(checks: &[&str], read: &dyn Fn(&str) -> Option<String>) -> Trace {
    let mut tracer = Tracer { read, trace: Trace::default(), visited: HashSet::new() };
    for check in checks {
        tracer.follow(check, "", "", 0);
    }
    tracer.trace
}

fn joined(folder: &str, path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in if path.starts_with('/') { "" } else { folder }.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let is_absolute = path.starts_with('/') || folder.starts_with('/');
    format!("{}{}", if is_absolute { "/" } else { "" }, parts.join("/"))
}

fn is_shell_script(path: &str, text: &str) -> bool {
    match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
        Some(interpreter) => interpreter.contains("sh"),
        None => matches!(extension(path), "sh" | "bash" | ""),
    }
}

fn value_of<'a>(arguments: &'a [String], flags: &[&str]) -> Option<&'a str> {
    arguments.windows(2).find(|pair| flags.contains(&pair[0].as_str())).map(|pair| pair[1].as_str())
}

impl Tracer<'_> {
    /// `source` is the file that holds the script, and is empty for a check itself.
    fn follow(&mut self, script: &str, source: &str, folder: &str, depth: usize) {
        let (commands, mut folder) = (simple_commands(script), folder.to_owned());
        let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
        let packed: String = code.flat_map(str::split_whitespace).collect();
        *self.trace.muffled.entry(source.to_owned()).or_default() +=
            MUFFLERS.iter().map(|mark| packed.matches(mark).count()).sum::<usize>();
        self.trace.installs |= programs::installs(script);
        let followed = if depth < MAX_DEPTH { &commands[..] } else { &[] };
        for words in followed {
            let words = programs::unwrapped(words);
            let Some((program, arguments)) = words.split_first() else { continue };
            let operand = programs::operands(arguments).next();
            let runner = if program.contains("MAKE") { "make" } else { program };
            if program == "cd" {
                // A script that goes to its own place usually goes to the project's top.
                folder =
                    operand.filter(|it| !it.contains('$')).map_or(String::new(), |it| joined(&folder, it));
            } else if !files_of(runner).is_empty() {
                let words = [&[runner.to_owned()], arguments].concat();
                self.follow_runner(&words, source, &folder, depth);
            } else if let Some(inline) = value_of(arguments, &["-c"])
                && program.ends_with("sh")
            {
                self.follow(inline, source, &folder, depth + 1);
            } else if programs::is_interpreter(program) && !arguments.iter().any(|word| word == "--test") {
                let script = arguments.iter().find(|word| !word.starts_with('-')).map(String::as_str);
                self.follow_file(script.unwrap_or(program), source, &folder, depth);
            } else if program.contains('/') {
                self.follow_file(program, source, &folder, depth);
            } else {
                self.note_program(words, source);
            }
        }
    }

    fn note_program(&mut self, words: &[String], source: &str) {
        let program = file_name(&words[0]);
        let subcommand =
            programs::operands(&words[1..]).next().filter(|word| programs::is_subcommand(program, word));
        let is_plain = program.chars().all(|c| c.is_alphanumeric() || "-_.[".contains(c));
        if is_plain && !CHORES.contains(&program) && programs::role(words) != Role::Filter {
            let name = subcommand.map_or(program.to_owned(), |word| format!("{program} {word}"));
            self.trace.programs.insert((name, source.to_owned()));
        }
    }

    fn follow_file(&mut self, name: &str, source: &str, folder: &str, depth: usize) {
        let path = joined(folder, name);
        self.note_program(&[name.to_owned()], source);
        if name.contains(['$', '*', ' ']) || !self.visited.insert((path.clone(), String::new())) {
            return;
        }
        let text = (self.read)(&path);
        let runs_verifier = |text: &String| {
            is_shell_script(&path, text)
                && simple_commands(text).iter().any(|it| programs::role(it).is_verifier())
        };
        // What a script calls may be the very program under test, which is meant to change.
        let is_tooling = programs::role_by_name(file_name(&path)).is_verifier()
            || text.as_ref().is_some_and(runs_verifier);
        if source.is_empty() {
            self.trace.named.insert(path.clone());
        } else if !is_tooling || text.is_none() || is_test_file(source) {
            return;
        }
        self.trace.files.insert(path.clone());
        let Some(text) = text else { return };
        if is_shell_script(&path, &text) {
            self.follow(&text, &path, folder, depth + 1);
        }
        self.trace.texts.insert(path, text);
    }

    fn follow_runner(&mut self, words: &[String], source: &str, folder: &str, depth: usize) {
        let (runner, arguments) = (words[0].as_str(), &words[1..]);
        let folder =
            joined(folder, value_of(arguments, &["-C", "--prefix", "--cwd", "--dir"]).unwrap_or("."));
        let candidates: Vec<String> = files_of(runner).iter().map(|file| joined(&folder, file)).collect();
        self.trace.files.extend(candidates.iter().cloned());
        let Some((path, text)) = candidates
            .into_iter()
            .find_map(|path| Some(((self.read)(&path)?, path)).map(|(text, path)| (path, text)))
        else {
            return;
        };
        let rules = rules(&path, &text);
        let mut wanted: Vec<String> = programs::scripts_asked(words).into_iter().map(str::to_owned).collect();
        if wanted.is_empty() {
            wanted.extend(rules.iter().filter(|(_, rule)| rule.is_first).map(|(name, _)| name.clone()));
        }
        // Yarn runs a dependency's program where there is no script of that name.
        if !arguments.is_empty() && wanted.iter().all(|name| !rules.contains_key(name)) {
            self.note_program(arguments, source);
        }
        // Only a package's scripts stand alone. Any line of another file may change what a rule does.
        if extension(&path) != "json" {
            let included = text
                .lines()
                .filter_map(|line| line.trim_start_matches('-').strip_prefix("include "))
                .flat_map(str::split_whitespace);
            for file in included.filter(|name| !name.contains('$')).map(|name| joined(&folder, name)) {
                self.trace.texts.extend((self.read)(&file).map(|text| (file.clone(), text)));
                self.trace.files.insert(file);
            }
            self.trace.texts.insert(path.clone(), text);
        }
        while let Some(name) = wanted.pop() {
            let Some(rule) = rules.get(&name) else { continue };
            if !self.visited.insert((path.clone(), name.clone())) {
                continue;
            }
            wanted.extend(rule.needs.iter().cloned());
            // `npm-run-all lint test` and Composer's `@test` name other scripts.
            let named = rule
                .script
                .split_whitespace()
                .skip_while(|word| !word.starts_with(['@']) && !word.contains("run-"));
            wanted.extend(named.map(|word| word.trim_start_matches('@').to_owned()));
            *self.trace.texts.entry(path.clone()).or_default() += &rule.script;
            *self.trace.muffled.entry(path.clone()).or_default() += rule.ignored_lines;
            self.trace.recipes.push(Recipe {
                file: path.clone(),
                name,
                script: rule.script.clone(),
                ignores_failures: rule.ignored_lines > 0,
            });
            self.follow(&rule.script, &path, &folder, depth + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scripts_behind_a_check_are_found() {
        let read = |path: &str| {
            let text = match path {
                "Makefile" => {
                    "V := 1\nall: test\ntest: build\n\t@sh ci/all.sh\nbuild:\n\t./app.sh\nother:\n\tsh lint.sh\n"
                }
                "ci/all.sh" => "pytest -q\n",
                "app.sh" | "lint.sh" => "echo 5\n",
                "web/package.json" => r#"{"scripts": {"test": "npm run unit", "unit": "node check.js"}}"#,
                "web/check.js" => "",
                _ => return None,
            };
            Some(text.to_owned())
        };
        for (check, files) in [
            ("./run.sh fast", "run.sh"),
            ("CI=1 timeout 60 bash -e scripts/check && cargo test", "scripts/check"),
            ("cd web; npm test", "web/check.js web/package.json"),
            ("make", "GNUmakefile Makefile ci/all.sh makefile"),
            ("sh -c 'python3 verify.py'", "verify.py"),
            ("python3 -m pytest tests/test_a.py", ""),
            ("cut -d';' ./data 2>&1|./count", "count"),
        ] {
            assert_eq!(Vec::from_iter(trace(&[check], &read).files).join(" "), files, "{check}");
        }
    }
}
