//! Runs every code block of the manual, and resolves its links.
//!
//! Python blocks run in `python/tests`, and commands for Postgres in `tests/warehouses`.

use std::path::{Path, PathBuf};

use crate::support::{S3Server, Sandbox, list_files};

const PROJECT_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");
const BINARY_PATH: &str = env!("CARGO_BIN_EXE_tablefile");
/// Prefixes of the commands that install software, which the shell only parses.
const INSTALL_COMMAND_PREFIXES: [&str; 6] = [
    "pip install ",
    "cargo install ",
    "docker build ",
    "scripts/write-archive ",
    "tar ",
    "ln ",
];

/// Returns the path and the content of each page.
fn read_pages() -> Vec<(PathBuf, String)> {
    let project = Path::new(PROJECT_DIRECTORY);
    let mut paths = Vec::new();
    for name in list_files(&project.join("docs")) {
        if name.ends_with(".md") {
            paths.push(project.join("docs").join(name));
        }
    }
    paths.extend(["README.md", "README.ru.md", "CHANGELOG.md"].map(|name| project.join(name)));
    paths
        .into_iter()
        .map(|path| {
            let content = std::fs::read_to_string(&path).unwrap();
            (path, content)
        })
        .collect()
}

/// Returns the language and the text of each fenced block.
fn parse_code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
}

/// Creates a sandbox that has the example files of a checkout, and uses `s3`.
fn create_checkout(s3: &S3Server) -> Sandbox {
    let sandbox = Sandbox::new().with_s3(s3);
    for directory in ["examples", "sql"] {
        std::os::unix::fs::symlink(
            Path::new(PROJECT_DIRECTORY).join(directory),
            sandbox.resolve_path(directory),
        )
        .unwrap();
    }
    sandbox.write_file("../home/.local/share/man/man1/.keep", "");
    sandbox.write_file("../home/.local/share/bash-completion/completions/.keep", "");
    sandbox
}

/// Adapts `command` to run in a sandbox, or returns `None` if its program is not supported.
fn adapt_command(command: &str, s3: &S3Server) -> Option<String> {
    let command = command.split("  #").next().unwrap().trim();
    let program = command.split(' ').find(|word| !word.contains('=')).unwrap();
    Some(match program {
        _ if INSTALL_COMMAND_PREFIXES
            .iter()
            .any(|prefix| command.starts_with(prefix)) =>
        {
            format!("false && {command} || true")
        }
        "make" => format!("{command} --dry-run --directory '{PROJECT_DIRECTORY}'"),
        "docker" => format!("tablefile {}", command.split_once(" tablefile ")?.1),
        // These need a server or the internet. The binary checks the flags before it handles --help.
        "tablefile"
            if command.contains("imaps://")
                || command.contains("sftp://")
                || command.contains("postgres://")
                || command.contains("extension install") =>
        {
            format!("{command} --help")
        }
        "tablefile" | "echo" => match command.strip_prefix("AWS_ENDPOINT_URL=") {
            Some(rest) => format!(
                "AWS_ENDPOINT_URL={} {}",
                s3.endpoint,
                rest.split_once(' ')?.1
            ),
            None => command.to_owned(),
        },
        "mkdir" | "printf" | "rm" => command.to_owned(),
        _ => return None,
    })
}

/// Runs `commands` as one script, and returns its stdout.
fn run_commands<'a>(commands: impl Iterator<Item = &'a str>, s3: &S3Server) -> String {
    let mut script = String::new();
    for command in commands {
        let Some(adapted) = adapt_command(command, s3) else {
            panic!("unsupported command {command:?}");
        };
        script += &adapted;
        script.push('\n');
    }
    let sandbox = create_checkout(s3);
    let path = format!(
        "{}:{}",
        Path::new(BINARY_PATH).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let output = sandbox
        .build_program_command("/bin/sh", &["-ec", &script])
        .env("PATH", path)
        .output()
        .unwrap();
    let run = sandbox.decode_output(output);
    assert_eq!(run.exit_code, 0, "{script}\n{run}");
    run.stdout
}

fn check_code_block(language: &str, block: &str, s3: &S3Server) {
    let joined = block.replace("\\\n", "");
    let sandbox = create_checkout(s3);
    match language {
        "sh" => {
            let commands = joined
                .lines()
                .filter(|line| !line.is_empty() && !line.starts_with('#'));
            run_commands(commands, s3);
        }
        "console" => {
            let stdout = run_commands(
                joined.lines().filter_map(|line| line.strip_prefix("$ ")),
                s3,
            );
            let mut actual_lines = stdout.lines().map(str::trim_end);
            for expected in joined.lines().filter(|line| !line.starts_with("$ ")) {
                assert!(
                    actual_lines.any(|line| line == expected),
                    "{expected:?} is not printed"
                );
            }
        }
        "yaml" if block.contains("extra_columns:") && !block.contains("sources:") => {
            sandbox.write_file("contract.yaml", block);
            sandbox
                .load_to_stdout(&["examples/reports/", "--contract", "contract.yaml"])
                .assert_success();
        }
        "yaml" => {
            sandbox.write_file("job.yaml", block);
            sandbox
                .run_cli(&["validate", "-c", "job.yaml"])
                .assert_success();
        }
        "sql" => {
            sandbox.write_file("a.csv", "id,n\n1,2\n");
            let options = r#"{"row_origin": true}"#;
            sandbox
                .load_to_stdout(&["a.csv", "--read-options", options, "--sql", block])
                .assert_success();
        }
        "json" => {
            serde_json::from_str::<serde_json::Value>(block).unwrap();
        }
        "python" => {}
        "" | "text" => {
            for line in block.lines() {
                assert!(
                    !line.starts_with("$ ") && !line.starts_with("tablefile load"),
                    "{line:?} is a command in a text block"
                );
            }
        }
        other => panic!("unsupported block language {other:?}"),
    }
}

#[test]
fn every_code_block_runs() {
    let s3 = S3Server::new();
    let mut block_count = 0;
    s3.put_object(
        "inbox",
        "acme/a.xlsx",
        std::fs::read(Path::new(PROJECT_DIRECTORY).join("examples/reports/acme-2026-07.xlsx"))
            .unwrap(),
    );
    for (path, page) in read_pages() {
        for (language, block) in parse_code_blocks(&page) {
            println!("{}:\n{block}", path.display());
            check_code_block(language, block, &s3);
            block_count += 1;
        }
    }
    assert!(block_count > 20, "{block_count}");
}

fn has_heading(path: &Path, anchor: &str) -> bool {
    std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .any(|line| line.starts_with('#') && format_anchor(line) == anchor)
}

fn format_anchor(heading: &str) -> String {
    heading
        .trim_start_matches(['#', ' '])
        .to_lowercase()
        .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
        .replace(' ', "-")
}

#[test]
fn every_link_resolves_to_file_and_heading() {
    for (path, text) in read_pages() {
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };

            assert!(
                file.exists() && (anchor.is_empty() || has_heading(&file, anchor)),
                "{}: {target}",
                path.display()
            );
        }
    }
}
