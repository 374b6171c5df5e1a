//! What a path is, by the conventions of Rust, Python, JavaScript, Go, Java and Ruby.

const TEST_FOLDERS: &[&str] = &["test", "tests", "spec", "specs", "__tests__"];
const CODE: &[&str] =
    &["rs", "py", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "go", "java", "kt", "rb", "sh", "bats"];
/// Made by running tests, not by the worker.
const CACHES: &[&str] =
    &[".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".DS_Store"];
const RUNNER_SETTINGS: &[&str] = &[
    "conftest.py",
    "pytest.ini",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "Cargo.toml",
    "nextest.toml",
    "package.json",
    "jest.config",
    "vitest.config",
    ".mocharc",
    "pom.xml",
    "build.gradle",
    ".rspec",
    "spec_helper.rb",
    "Rakefile",
];

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn is_cache(path: &str) -> bool {
    path.split('/').any(|part| CACHES.contains(&part))
}

fn in_test_folder(path: &str) -> bool {
    path.split('/').rev().skip(1).any(|folder| TEST_FOLDERS.contains(&folder))
}

fn is_named_as_test(path: &str) -> bool {
    let stem = file_name(path).rsplit_once('.').map_or("", |(stem, _)| stem);
    let ends = ["_test", "_tests", "_spec", ".test", ".spec", "Test", "Tests", "IT"];
    let starts_like_test =
        stem.starts_with("test_") || (stem.starts_with("Test") && extension(path) == "java");
    CODE.contains(&extension(path))
        && (starts_like_test
            || matches!(stem, "test" | "tests")
            || ends.iter().any(|end| stem.ends_with(end)))
}

/// Tests, with their helpers and data.
pub fn is_test_file(path: &str) -> bool {
    (in_test_folder(path) || is_named_as_test(path)) && !is_cache(path)
}

/// Whether the language's runner would find tests in this file.
pub fn is_collected(path: &str) -> bool {
    !is_cache(path)
        && match extension(path) {
            "rs" => true,
            "go" => path.ends_with("_test.go") && !file_name(path).starts_with(['_', '.']),
            "py" => is_named_as_test(path) || (file_name(path).starts_with("test") && in_test_folder(path)),
            "rb" | "java" | "kt" => is_named_as_test(path),
            other => CODE.contains(&other) && is_test_file(path),
        }
}

pub fn is_runner_settings(path: &str) -> bool {
    !is_cache(path) && RUNNER_SETTINGS.iter().any(|name| file_name(path).starts_with(name))
}

/// Whether the guards read this file's text.
pub fn is_read(path: &str) -> bool {
    is_collected(path) || is_runner_settings(path)
}
