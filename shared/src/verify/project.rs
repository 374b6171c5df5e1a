//! A project's own test, lint, type and build commands.

use super::{
    guard::recipes,
    programs::{self, Kind},
    shell,
};
use serde_json::Value;

/// The folder that a goal is about. Paths are relative to it.
pub trait Project {
    fn is_program(&self, word: &str) -> bool;
    fn has(&self, path: &str) -> bool;
    /// `None` for a file that is missing or very large.
    fn read(&self, path: &str) -> Option<String>;
    /// What a user means by a path or a pattern: itself if it is there, and otherwise those paths
    /// that end with it, in any letter case.
    fn locate(&self, pattern: &str) -> Vec<String>;
    /// From `[checks]` in the settings.
    fn configured(&self, kind: Kind) -> Option<&str>;
}

/// For reading a line where it is not going to run.
pub struct Nowhere;

impl Project for Nowhere {
    fn is_program(&self, _: &str) -> bool {
        false
    }
    fn has(&self, _: &str) -> bool {
        false
    }
    fn read(&self, _: &str) -> Option<String> {
        None
    }
    fn locate(&self, _: &str) -> Vec<String> {
        Vec::new()
    }
    fn configured(&self, _: Kind) -> Option<&str> {
        None
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProjectCheck {
    pub command: String,
    /// The file that says so.
    pub source: &'static str,
}

/// The names under which scripts and targets of a kind go, the likeliest first.
fn script_names(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Test => &["test", "tests", "test:ci", "test:run", "test:unit"],
        Kind::Lint => &["lint", "lint:check"],
        Kind::Typecheck => &["typecheck", "type-check", "check-types", "check:types", "types", "tsc", "mypy"],
        Kind::Build => &["build"],
    }
}

/// The settings decide. Then a Makefile or justfile does, since it speaks for the whole project.
/// Otherwise each language in the folder has its say.
pub fn checks(project: &dyn Project, kind: Kind) -> Vec<ProjectCheck> {
    if let Some(command) = project.configured(kind) {
        return vec![ProjectCheck { command: command.to_owned(), source: "[checks]" }];
    }
    // From a folder such as `src`, the project is the nearest one above, within the repository.
    let mut folder = String::new();
    loop {
        let mut checks = of_manifests(&Above { project, folder: &folder }, kind);
        if !checks.is_empty()
            || project.has(&format!("{folder}.git"))
            || !(0..MAX_LEVELS).any(|up| project.has(&format!("{folder}{}.git", "../".repeat(up))))
        {
            if !folder.is_empty() {
                for check in &mut checks {
                    check.command = format!("cd {} && {}", folder.trim_end_matches('/'), check.command);
                }
            }
            return checks;
        }
        folder += "../";
    }
}

pub fn all_checks(project: &dyn Project) -> Vec<(Kind, ProjectCheck)> {
    let of_kind = |kind| checks(project, kind).into_iter().map(move |check| (kind, check));
    Kind::ALL.into_iter().flat_map(of_kind).collect()
}

const MAX_LEVELS: usize = 6;

struct Above<'a> {
    project: &'a dyn Project,
    /// Empty, or steps up that end with a slash.
    folder: &'a str,
}

impl Project for Above<'_> {
    fn is_program(&self, word: &str) -> bool {
        self.project.is_program(word)
    }
    fn has(&self, path: &str) -> bool {
        self.project.has(&format!("{}{path}", self.folder))
    }
    fn read(&self, path: &str) -> Option<String> {
        self.project.read(&format!("{}{path}", self.folder))
    }
    fn locate(&self, pattern: &str) -> Vec<String> {
        self.project.locate(&format!("{}{pattern}", self.folder))
    }
    fn configured(&self, kind: Kind) -> Option<&str> {
        self.project.configured(kind)
    }
}

fn of_manifests(project: &dyn Project, kind: Kind) -> Vec<ProjectCheck> {
    match of_recipes(project, kind) {
        Some(check) => vec![check],
        None => [of_node, of_cargo, of_go, of_python, of_maven, of_gradle, of_ruby]
            .iter()
            .filter_map(|language| language(project, kind))
            .collect(),
    }
}

fn found(command: impl Into<String>, source: &'static str) -> Option<ProjectCheck> {
    Some(ProjectCheck { command: command.into(), source })
}

fn of_recipes(project: &dyn Project, kind: Kind) -> Option<ProjectCheck> {
    ["make", "just"].into_iter().find_map(|runner| {
        let (file, text) =
            recipes::files_of(runner).iter().find_map(|file| Some((*file, project.read(file)?)))?;
        let rules = recipes::rules(file, &text);
        found(
            format!("{runner} {}", script_names(kind).iter().find(|name| rules.contains_key(**name))?),
            file,
        )
    })
}

fn package(project: &dyn Project) -> Option<Value> {
    serde_json::from_str(project.read("package.json")?.trim_start_matches('\u{feff}')).ok()
}

fn package_manager(project: &dyn Project, package: &Value) -> &'static str {
    let locks = [
        ("pnpm", "pnpm-lock.yaml"),
        ("yarn", "yarn.lock"),
        ("bun", "bun.lock"),
        ("bun", "bun.lockb"),
        ("npm", "package-lock.json"),
    ];
    let named = package["packageManager"].as_str().unwrap_or_default().split('@').next();
    // A workspace's member has its lock file a folder or two up.
    let locked = |up: &str| locks.iter().find(|(_, lock)| project.has(&format!("{up}{lock}")));
    let manager = locks.iter().find(|(name, _)| Some(*name) == named);
    manager.or_else(|| ["", "../", "../../"].into_iter().find_map(locked)).map_or("npm", |(name, _)| name)
}

fn of_node(project: &dyn Project, kind: Kind) -> Option<ProjectCheck> {
    let package = package(project)?;
    let manager = package_manager(project, &package);
    // `npm init` writes a test script that only fails, and a watcher never ends.
    let ends = |script: &str| {
        !script.contains("no test specified")
            && !script.split(' ').any(|word| ["--watch", "--watchAll"].contains(&word))
    };
    let name = script_names(kind).iter().find(|name| package["scripts"][name].as_str().is_some_and(ends));
    let has_typescript =
        ["dependencies", "devDependencies"].iter().any(|list| package[list]["typescript"].is_string());
    let command = match (manager, name) {
        ("npm", Some(&"test")) | ("pnpm" | "yarn", Some(_)) => format!("{manager} {}", name?),
        (_, Some(name)) => format!("{manager} run {name}"),
        _ if kind != Kind::Typecheck || !has_typescript || !project.has("tsconfig.json") => return None,
        ("npm", None) => "npx tsc --noEmit".to_owned(),
        (_, None) => format!("{manager} tsc --noEmit"),
    };
    found(command, "package.json")
}

fn of_cargo(project: &dyn Project, kind: Kind) -> Option<ProjectCheck> {
    let all = if project.read("Cargo.toml")?.contains("[workspace]") { " --workspace" } else { "" };
    let command = match kind {
        Kind::Test => format!("cargo test{all}"),
        Kind::Lint => format!("cargo clippy{all} -- -D warnings"),
        Kind::Typecheck => format!("cargo check{all}"),
        Kind::Build => format!("cargo build{all}"),
    };
    found(command, "Cargo.toml")
}

fn of_go(project: &dyn Project, kind: Kind) -> Option<ProjectCheck> {
    let has_golangci =
        [".golangci.yml", ".golangci.yaml", ".golangci.toml"].iter().any(|file| project.has(file));
    let command = match kind {
        _ if !project.has("go.mod") => return None,
        Kind::Test => "go test ./...",
        Kind::Lint if has_golangci && project.is_program("golangci-lint") => "golangci-lint run",
        Kind::Lint => "go vet ./...",
        Kind::Typecheck | Kind::Build => "go build ./...",
    };
    found(command, "go.mod")
}

fn of_python(project: &dyn Project, kind: Kind) -> Option<ProjectCheck> {
    let files = ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "mypy.ini", "ruff.toml"];
    let source = files.into_iter().find(|file| project.has(file))?;
    let text: String =
        files.iter().filter_map(|file| Some(format!("{file}\n{}\n", project.read(file)?))).collect();
    let command = match kind {
        Kind::Test
            if text.contains("pytest")
                || ["conftest.py", "tests/conftest.py"].iter().any(|it| project.has(it)) =>
        {
            "pytest"
        }
        Kind::Test if project.has("tests") && project.is_program("pytest") => "pytest",
        Kind::Lint if text.contains("ruff") => "ruff check .",
        Kind::Lint if text.contains("flake8") || project.has(".flake8") => "flake8",
        Kind::Typecheck if text.contains("mypy") && text.contains("\nfiles") => "mypy",
        Kind::Typecheck if text.contains("mypy") => "mypy .",
        Kind::Typecheck if text.contains("pyright") => "pyright",
        _ => return None,
    };
    let runner = ["uv", "poetry", "pdm"]
        .into_iter()
        .find(|it| project.has(&format!("{it}.lock")) && project.is_program(it));
    found(runner.map_or(command.to_owned(), |runner| format!("{runner} run {command}")), source)
}

fn of_maven(project: &dyn Project, kind: Kind) -> Option<ProjectCheck> {
    let goal = match kind {
        _ if !project.has("pom.xml") => return None,
        Kind::Test => "test",
        Kind::Lint => return None,
        Kind::Typecheck | Kind::Build => "compile",
    };
    found(format!("{} {goal}", if project.has("mvnw") { "./mvnw" } else { "mvn" }), "pom.xml")
}

fn of_gradle(project: &dyn Project, kind: Kind) -> Option<ProjectCheck> {
    let files = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    let source = files.into_iter().find(|file| project.has(file))?;
    let task = match kind {
        Kind::Test => "test",
        Kind::Lint => return None,
        Kind::Typecheck | Kind::Build => "assemble",
    };
    found(format!("{} {task}", if project.has("gradlew") { "./gradlew" } else { "gradle" }), source)
}

fn of_ruby(project: &dyn Project, kind: Kind) -> Option<ProjectCheck> {
    let has_task = || {
        project
            .read("Rakefile")
            .is_some_and(|text| ["TestTask", "task :test", "task test:"].iter().any(|it| text.contains(it)))
    };
    let (command, source) = match kind {
        Kind::Test if project.has(".rspec") => ("rspec", ".rspec"),
        Kind::Test if has_task() => ("rake test", "Rakefile"),
        Kind::Lint if project.has(".rubocop.yml") => ("rubocop", ".rubocop.yml"),
        _ => return None,
    };
    found(format!("{}{command}", if project.has("Gemfile.lock") { "bundle exec " } else { "" }), source)
}

/// Whether this runner, given these arguments, runs just the tests under a path that is added.
fn takes_paths(line: &str) -> bool {
    let [words] = &shell::simple_commands(line)[..] else { return false };
    let Some((program, arguments)) = programs::unwrapped(words).split_first() else { return false };
    let has_own_paths = programs::operands(arguments).any(|word| !["run", "test"].contains(&word));
    ["pytest", "jest", "vitest", "rspec", "phpunit", "playwright"].contains(&program.as_str())
        && !has_own_paths
}

/// The test command for the tests under `path` alone, where its runner allows that.
pub fn narrowed(project: &dyn Project, command: &str, path: &str) -> Option<String> {
    if command.starts_with("cd ") {
        return None;
    }
    let path = path.trim_start_matches("./").trim_end_matches(['*', '/']);
    let (quoted, words) = (shell_words::quote(path), shell_words::split(command).ok()?);
    if takes_paths(command) {
        return Some(format!("{command} {quoted}"));
    }
    match (words.first()?.as_str(), &programs::scripts_asked(&words)[..]) {
        ("go", _) if !path.ends_with(".go") && command.ends_with(" ./...") => {
            Some(command.replace("./...", &shell_words::quote(&format!("./{path}/..."))))
        }
        ("cargo", _) if !command.contains(" -- ") => {
            let name = path.strip_prefix("tests/")?.strip_suffix(".rs").filter(|name| !name.contains('/'))?;
            Some(format!("{command} --test {}", shell_words::quote(name)))
        }
        (manager @ ("npm" | "pnpm" | "yarn" | "bun"), [script]) => {
            let separator = if manager == "npm" && !command.contains(" -- ") { " --" } else { "" };
            takes_paths(package(project)?["scripts"][script].as_str()?)
                .then(|| format!("{command}{separator} {quoted}"))
        }
        _ => None,
    }
}
