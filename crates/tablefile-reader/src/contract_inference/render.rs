//! Writes an inferred contract as YAML, with comments for its reviewer.

use super::inferred_column::InferredColumn;
use super::inferred_contract::InferredContract;
use crate::contract::Contract;

const HEADING: &str = "\
# Review this contract, and keep it in version control. Apply it with --contract.
# A column may also have aliases: [other names], nullable: false and required: false.
";
/// Words that some YAML parser reads as another type than a string.
const RESERVED_SCALARS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];

impl InferredContract {
    /// Formats the contract. It is valid as it is: each open choice is commented out, below a line with `CHOOSE`.
    pub fn to_yaml(&self) -> String {
        let mut yaml = format!("{HEADING}version: {}\n", Contract::VERSION);
        if !self.read_options.is_empty() || self.ambiguous_number.is_some() {
            yaml += "read_options:\n";
        }
        for (key, value) in &self.read_options {
            // JSON is valid YAML.
            yaml += &format!("  {key}: {value}\n");
        }
        if let Some(example) = &self.ambiguous_number {
            yaml += &format_comment(
                &format!("CHOOSE: {example} is ambiguous. Uncomment one line."),
                2,
            );
            yaml += "  # decimal_separator: \".\"\n  # decimal_separator: \",\"\n";
        }
        yaml += "columns:\n";
        yaml.extend(self.columns.iter().map(format_column));
        yaml + "extra_columns: error  # or ignore, or keep\n"
    }
}

fn format_column(inferred: &InferredColumn) -> String {
    let column = &inferred.column;
    let mut entries = vec![
        format!("name: {}", format_string(&column.name)),
        format!("type: {}", format_string(&column.sql_type.to_string())),
    ];
    entries.extend(
        column
            .format
            .iter()
            .map(|format| format!("format: {}", format_string(format))),
    );
    entries.extend(
        column
            .currency
            .iter()
            .map(|currency| format!("currency: {}", format_string(currency))),
    );
    if column.percent {
        entries.push("percent: true".to_owned());
    }
    if !column.required {
        entries.push("required: false".to_owned());
    }

    let mut yaml = inferred
        .comment
        .as_ref()
        .map(|comment| format_comment(comment, 2))
        .unwrap_or_default();
    if inferred.format_choices.is_empty() {
        return yaml + &format!("  - {{ {} }}\n", entries.join(", "));
    }
    yaml += &format!("  - {}\n", entries.join("\n    "));
    yaml += &format_comment(
        "CHOOSE: the samples leave the format ambiguous. Uncomment one line.",
        4,
    );
    for format in &inferred.format_choices {
        let note = if format.contains("%y") {
            "  # years from 1969 to 2068"
        } else {
            ""
        };
        yaml += &format!("    # format: {}{note}\n", format_string(format));
    }
    yaml
}

fn format_comment(text: &str, indent: usize) -> String {
    format!("{:indent$}# {}\n", "", text.replace(is_unprintable, " "))
}

/// Formats a string as a YAML scalar, with quotes unless it is one word.
fn format_string(text: &str) -> String {
    let is_word = text.starts_with(char::is_alphabetic)
        && text
            .chars()
            .all(|character| character.is_alphanumeric() || character == '_');
    if is_word && !RESERVED_SCALARS.contains(&text.to_lowercase().as_str()) {
        return text.to_owned();
    }
    let escaped: String = text
        .chars()
        .map(|character| match character {
            '"' | '\\' => format!("\\{character}"),
            '\n' => "\\n".to_owned(),
            _ if is_unprintable(character) => format!("\\u{:04x}", u32::from(character)),
            _ => character.to_string(),
        })
        .collect();
    format!("\"{escaped}\"")
}

fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}
