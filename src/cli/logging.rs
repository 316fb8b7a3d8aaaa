//! Log lines and errors on stderr.
//!
//! Messages hold file names and cells, which are untrusted. So no message can start a log line or control the terminal.

use std::fmt::{Debug, Write as _};
use std::io::Write as _;

use console::Style;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use super::args::LogLevel;
use super::progress::suspend_progress_bar;
use crate::env::read_variable;
use crate::error::Error;
use crate::text_format::escape_control_chars;

/// The prefix of the log targets of both packages.
const LOG_TARGET: &str = "tablefile";
/// Airflow and CI runners execute these wherever they occur in a log line.
const LOG_COMMANDS: [&str; 4] = ["::group::", "::endgroup::", "##[", "##vso["];

struct StderrLayer;

pub fn start_logging(level: Option<LogLevel>) {
    let filter = EnvFilter::try_new(build_filter_directives(level))
        .unwrap_or_else(|_| EnvFilter::new(format!("{LOG_TARGET}=info")));
    // Libraries log request headers and signed URLs, so their events are dropped whatever the filter says.
    let own_events = filter_fn(|metadata| metadata.target().starts_with(LOG_TARGET));
    tracing_subscriber::registry()
        .with(StderrLayer.with_filter(filter).with_filter(own_events))
        .init();
}

fn build_filter_directives(level: Option<LogLevel>) -> String {
    let level_name = match level {
        Some(LogLevel::Error) => "error",
        Some(LogLevel::Warn) => "warn",
        Some(LogLevel::Info) => "info",
        Some(LogLevel::Debug) => "debug",
        None => match read_variable("RUST_LOG") {
            Some(directives) if directives.contains('=') => return directives,
            Some(level_name) => return format!("{LOG_TARGET}={level_name}"),
            None => "info",
        },
    };
    format!("{LOG_TARGET}={level_name}")
}

pub fn print_error(error: &Error) {
    print_message("error", Style::new().red().bold(), &error.to_string());
    if let Some(hint) = error.hint() {
        print_message("hint", Style::new().cyan().bold(), hint);
    }
}

fn print_message(label: &str, style: Style, message: &str) {
    let mut lines = Vec::new();
    for line in message.lines() {
        let line = escape_control_chars(&line.replace('\t', "    "));
        lines.push(escape_log_commands(line));
    }
    let label = style.for_stderr().apply_to(format!("{label}:"));
    let output = format!("{label} {}\n", lines.join("\n    "));
    suspend_progress_bar(|| {
        // A closed stderr is no reason to stop a load.
        let _ = std::io::stderr().write_all(output.as_bytes());
    });
}

/// Breaks each log command, and a leading `::` such as that of `::error`, with a backslash.
fn escape_log_commands(mut line: String) -> String {
    if line.trim_start().starts_with("::") {
        line = line.replacen("::", ":\\:", 1);
    }
    for command in LOG_COMMANDS {
        let (first_char, rest) = command.split_at(1);
        line = line.replace(command, &format!("{first_char}\\{rest}"));
    }
    line
}

fn format_event(event: &Event<'_>) -> String {
    let mut message = String::new();
    event.record(&mut |field: &Field, value: &dyn Debug| {
        let result = if field.name() == "message" {
            write!(message, "{value:?}")
        } else {
            write!(message, " {field}={value:?}")
        };
        result.expect("writing to a String does not fail");
    });
    message
}

impl<S: Subscriber> Layer<S> for StderrLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (label, style) = match *event.metadata().level() {
            Level::ERROR => ("error", Style::new().red().bold()),
            Level::WARN => ("warning", Style::new().yellow().bold()),
            Level::INFO => ("info", Style::new().green()),
            _ => ("debug", Style::new().dim()),
        };
        print_message(label, style, &format_event(event));
    }
}
