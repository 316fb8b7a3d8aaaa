//! The commands that `inspect` suggests.

use tablefile_reader::{SqlType, is_same_name};

use crate::commands::inspect::ColumnReport;
use crate::config::CommandArgument;
use crate::sink::PartitionColumn;
use crate::sql::quote_identifier;
use crate::text_format::is_unsafe_char;

/// Repeats the arguments of `inspect`, and partitions by the first date column that has no NULL.
pub fn build_load_command(arguments: &[CommandArgument], columns: &[ColumnReport]) -> String {
    let mut words = repeat_arguments("load", arguments);
    words.extend(suggest_partition_flags(columns));
    words.push("--dest out/".to_owned());
    words.join(" ")
}

/// Repeats the arguments of `inspect`, to write a contract.
pub fn build_init_command(arguments: &[CommandArgument]) -> String {
    format!(
        "{} --out contract.yaml",
        repeat_arguments("init", arguments).join(" ")
    )
}

fn repeat_arguments(command: &str, arguments: &[CommandArgument]) -> Vec<String> {
    let mut words = vec![format!("tablefile {command}")];
    for argument in arguments {
        words.extend(argument.flag.clone());
        match &argument.value {
            // An input that starts with a dash would be parsed as a flag.
            Some(input) if argument.flag.is_none() && input.starts_with('-') && input != "-" => {
                words.push(quote_shell_word(&format!("./{input}")));
            }
            Some(value) => words.push(quote_shell_word(value)),
            None => {}
        }
    }
    words
}

fn suggest_partition_flags(columns: &[ColumnReport]) -> Option<String> {
    let date_column = columns.iter().find(|column| {
        matches!(column.sql_type, SqlType::Date | SqlType::TIMESTAMP) && column.null_count == 0
    })?;
    let name = &date_column.name;
    if PartitionColumn::find_name_error(name).is_none() {
        return Some(format!("--partition-by {name}"));
    }
    // The column needs an alias. A brace in its name would be rendered as a template.
    if columns
        .iter()
        .any(|column| is_same_name(&column.name, "dt"))
        || name.contains('{')
    {
        return None;
    }
    let sql = format!("SELECT {} AS dt, * FROM src", quote_identifier(name));
    Some(format!(
        "--sql {} --partition-by dt",
        quote_shell_word(&sql)
    ))
}

/// Quotes a string as one word for a POSIX shell.
pub fn quote_shell_word(word: &str) -> String {
    if word.chars().any(is_unsafe_char) {
        let escaped_bytes: String = word.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
        return format!("$'{escaped_bytes}'");
    }
    let needs_no_quotes =
        |character: char| character.is_alphanumeric() || "_-./:=+,@%".contains(character);
    if !word.is_empty() && word.chars().all(needs_no_quotes) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
