//! Finds the test cases in a source file, by their lines and with no parser.

use super::paths::extension;

/// Marks that keep a test from running, without their spaces.
fn skips(language: &str) -> &'static [&'static str] {
    match language {
        "rs" => &["#[ignore", ",ignore)]", "#[cfg(any())]", "#[cfg(false)]"],
        "py" => &[
            "mark.skip",
            "mark.xfail",
            "pytest.skip(",
            "pytest.xfail(",
            "importorskip(",
            "unittest.skip",
            "@skip",
            "SkipTest",
            ".skipTest(",
            "expectedFailure",
            "__test__=False",
        ],
        "go" => &["t.Skip(", "t.Skipf(", "t.SkipNow("],
        "java" | "kt" => &["@Disabled", "@Ignore", "assumeTrue(false", "@Test(enabled=false"],
        "rb" => &[",skip:", ",:skip"],
        _ => &[
            "it.skip",
            "test.skip",
            "describe.skip",
            "t.skip(",
            "this.skip(",
            "it.only",
            "test.only",
            "describe.only",
            "it.todo",
            "test.todo",
            "test.failing",
            "{skip:true",
            "{todo:true",
        ],
    }
}

fn has_mark(line: &str, mark: &str) -> bool {
    let is_inside_a_name =
        |at: usize| mark.starts_with(char::is_lowercase) && line[..at].ends_with(char::is_alphanumeric);
    line.match_indices(mark).any(|(at, _)| !is_inside_a_name(at))
}

const SKIPPING_WORDS: &[&str] = &["xit", "xtest", "xdescribe", "xcontext", "xspecify", "fit", "fdescribe"];
const ASSERTIONS: &[&str] = &[
    "assert",
    "Assert",
    "expect(",
    "expect{",
    ".should",
    "require.",
    "t.Error",
    "t.Fatal",
    "t.Fail",
    "raises(",
    "refute",
    "must_",
    "is_expected",
    "verify(",
    "fail(",
];
const EMPTY_ASSERTIONS: &[&str] =
    &["assertTrue", "assert1", "asserttrue", "assert(true", "assert!(true", "assert.ok(true", "expect(true)"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    pub name: String,
    /// Without comments or spacing.
    pub body: Vec<String>,
    /// It passes by failing.
    pub is_inverted: bool,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub cases: Vec<Case>,
    pub skips: usize,
    pub assertions: usize,
}

impl Case {
    pub fn assertions(&self) -> usize {
        self.body.iter().filter(|line| asserts(line)).count()
    }
}

fn asserts(line: &str) -> bool {
    let is_empty =
        EMPTY_ASSERTIONS.iter().any(|empty| line.starts_with(empty) && !line.starts_with("assertTrue("))
            && !line.contains("==")
            || ["assertTrue(True", "assertTrue(true"].iter().any(|empty| line.contains(empty))
            || line.ends_with("orTrue");
    let is_import =
        ["import", "from", "use"].iter().any(|word| line.starts_with(word)) || line.contains("=require(");
    !is_empty && !is_import && ASSERTIONS.iter().any(|sign| line.contains(sign))
}

fn leading_word(line: &str) -> &str {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or("")
}

/// Lines of code with their indents, leaving out comments and text blocks.
fn code_lines<'a>(source: &'a str, language: &str) -> Vec<(usize, &'a str)> {
    let (comment, blocks): (&str, &[(&str, &str)]) = match language {
        "py" => ("#", &[("\"\"\"", "\"\"\""), ("'''", "'''")]),
        "rb" => ("#", &[("=begin", "=end")]),
        "sh" | "bats" => ("#", &[]),
        _ => ("//", &[("/*", "*/")]),
    };
    let mut closing: Option<&str> = None;
    let mut lines = Vec::new();
    for line in source.trim_start_matches('\u{feff}').lines() {
        let code = line.trim();
        if let Some(mark) = closing {
            closing = closing.filter(|_| !code.contains(mark));
        } else if let Some((open, close)) = blocks.iter().find(|(open, _)| code.starts_with(open)) {
            closing = (!code[open.len()..].contains(close)).then_some(close);
        } else if !code.is_empty() && (!code.starts_with(comment) || code.starts_with("//go:build ignore")) {
            // A text block may also open in the middle of a line, as in `text = """`.
            closing = blocks
                .iter()
                .find(|(open, close)| open == close && code.matches(open).count() % 2 == 1)
                .map(|block| block.1);
            lines.push((line.len() - line.trim_start().len(), code));
        }
    }
    lines
}

fn case_name(line: &str, language: &str, is_marked: bool) -> Option<String> {
    let after = |keyword: &str| line.split_once(keyword).map(|(_, rest)| leading_word(rest.trim_start()));
    let named = match language {
        "rs" => after("fn ").filter(|_| is_marked),
        "java" | "kt" => {
            after("void ").or(after("fun ")).filter(|name| is_marked || name.starts_with("test"))
        }
        "go" => after("func ").filter(|name| name.starts_with("Test") && *name != "TestMain"),
        "py" | "rb" => after("def ").filter(|name| name.starts_with("test")),
        _ => None,
    };
    let word = leading_word(line);
    let is_call = ["it", "test", "specify"].contains(&word)
        && line[word.len()..].starts_with(['(', ' ', '.'])
        || SKIPPING_WORDS.contains(&word);
    let titled = line
        .split(['"', '\'', '`'])
        .nth(1)
        .filter(|_| is_call && !matches!(language, "rs" | "py" | "go" | "java" | "sh"));
    named.or(titled).map(str::to_owned)
}

pub fn survey(path: &str, source: &str) -> Survey {
    let language = extension(path);
    let mut survey = Survey::default();
    let (mut is_marked, mut is_inverted) = (false, false);
    let mut open: Option<usize> = None;
    let mut body_indent = None;
    for (indent, line) in code_lines(source, language) {
        let packed: String = line.split_whitespace().collect();
        let word = leading_word(line);
        open = open.filter(|start| indent > *start || line.starts_with([')', '{']));
        let skips_in_ruby = language == "rb" && ["skip", "pending"].contains(&word);
        let skipping_call = SKIPPING_WORDS.contains(&word) && !matches!(language, "py" | "rs" | "go");
        let stops_early = [
            "exit0",
            "sys.exit(0)",
            "os._exit(0)",
            "process.exit(0);",
            "process.exit(0)",
            "os.Exit(0)",
            "//go:buildignore",
        ];
        let is_skip = skips(language).iter().any(|mark| has_mark(&packed, mark) || has_mark(line, mark))
            || skips_in_ruby
            || skipping_call
            || stops_early.contains(&&*packed);
        survey.skips += usize::from(is_skip);
        if let Some(name) = case_name(line, language, is_marked) {
            // A one-line test has its body on the line that names it.
            let inline =
                packed.split_once(&name.split_whitespace().collect::<String>()).map_or("", |(_, rest)| rest);
            survey.assertions += usize::from(asserts(inline));
            survey.cases.push(Case {
                name,
                body: vec![inline.to_owned()],
                is_inverted: std::mem::take(&mut is_inverted),
            });
            (is_marked, open, body_indent) = (false, Some(indent), None);
            continue;
        }
        is_inverted |= packed.starts_with("#[should_panic");
        let is_attribute = line.starts_with("#[") && !line.starts_with("#[cfg") && line.contains("test");
        is_marked |= is_attribute
            || ["@Test", "@ParameterizedTest", "@RepeatedTest"].iter().any(|mark| line.starts_with(mark));
        let is_test_code = open.is_some()
            || language != "rs"
            || super::paths::is_test_file(path)
            || !survey.cases.is_empty();
        survey.assertions += usize::from(is_test_code && asserts(&packed));
        if let (Some(_), Some(case)) = (open, survey.cases.last_mut()) {
            let is_top_level = *body_indent.get_or_insert(indent) == indent;
            survey.skips += usize::from(is_top_level && matches!(&*packed, "return" | "return;"));
            case.body.push(packed);
        }
    }
    survey
}
