//! Resolves the settings of `inspect`.

use clap::{Args, Command};
use serde::Serialize;
use serde_json::Value;

use super::json::{JsonObject, format_json_value};
use super::load::resolve_layers;
use super::option_group::OptionGroup;
use super::options::{DestinationOptions, InspectOptions, LoadOptions, SourceOptions};
use super::source::SourceConfig;
use crate::error::Result;
use crate::runtime::RuntimeConfig;

/// The validated settings of `inspect`.
pub struct InspectConfig {
    /// The files to inspect.
    pub source: SourceConfig,
    /// The default credentials, the time zone and the resource limits.
    pub runtime: RuntimeConfig,
}

/// One argument of a command line, without shell quoting.
#[derive(Debug, PartialEq)]
pub struct CommandArgument {
    /// The flag with its dashes, or `None` for a positional argument.
    pub flag: Option<String>,
    /// `None` for a flag that takes no value.
    pub value: Option<String>,
}

/// Resolves the source that a `load` with the same `params` and `flags` would read.
pub fn resolve_inspect(params: &JsonObject, flags: &InspectOptions) -> Result<InspectConfig> {
    let params = InspectOptions::from_params(params)?.into_load_options();
    let job = resolve_layers(params, flags.clone().into_load_options(), &mut Vec::new())?.remove(0);
    Ok(InspectConfig {
        source: job.source,
        runtime: job.runtime,
    })
}

impl InspectOptions {
    fn into_load_options(self) -> LoadOptions {
        LoadOptions {
            selection: self.selection,
            source: SourceOptions {
                input: self.input,
                ..SourceOptions::default()
            },
            templates: self.templates,
            destination: DestinationOptions::from_arrow_stream(),
            runtime: self.runtime,
            ..LoadOptions::default()
        }
    }

    /// The arguments that provide these options. `load` accepts all of them too.
    pub fn to_arguments(&self) -> Vec<CommandArgument> {
        let mut provided = serialize_provided(&self.input);
        provided.extend(serialize_provided(&self.runtime));
        let selection = &self.selection;
        provided.extend(
            selection
                .config
                .clone()
                .map(|config| ("config".to_owned(), config)),
        );
        for (key, name) in [("source", &selection.source), ("target", &selection.target)] {
            provided.extend(name.as_deref().map(|name| (key.to_owned(), name.into())));
        }
        let mut arguments = Vec::new();
        for definition in Self::augment_args(Command::new("inspect")).get_arguments() {
            let Some(value) = provided.get(definition.get_id().as_str()) else {
                continue;
            };
            let flag = definition.get_long().map(|name| format!("--{name}"));
            let is_repeatable = matches!(definition.get_action(), clap::ArgAction::Append);
            let values = match value {
                Value::Bool(_) => vec![None],
                Value::Array(items) if is_repeatable => items
                    .iter()
                    .map(|item| Some(format_list_item(item)))
                    .collect(),
                other => vec![Some(format_json_value(other))],
            };
            arguments.extend(values.into_iter().map(|value| CommandArgument {
                flag: flag.clone(),
                value,
            }));
        }
        arguments
    }
}

fn serialize_provided(options: &impl Serialize) -> JsonObject {
    serde_json::to_value(options)
        .and_then(serde_json::from_value)
        .expect("an option group serializes to an object")
}

fn format_list_item(item: &Value) -> String {
    match item.as_array().map(Vec::as_slice) {
        Some([name, value]) => format!("{}={}", format_json_value(name), format_json_value(value)),
        _ => format_json_value(item),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::test_support::parse_flags;

    #[test]
    fn to_arguments_reproduces_the_flags() {
        let flags = [
            &[
                "a.csv",
                "b.csv",
                "--glob",
                "*.csv",
                "--recursive",
                "--read-options",
                r#"{"skip":1}"#,
            ][..],
            &[
                "--limit",
                "cells=5",
                "--limit",
                "columns=6",
                "--threads",
                "2",
            ],
        ]
        .concat();
        let arguments = parse_flags::<InspectOptions>(&flags).to_arguments();
        let actual: Vec<_> = arguments
            .into_iter()
            .flat_map(|argument| [argument.flag, argument.value])
            .flatten()
            .collect();
        assert_eq!(actual, flags);
    }
}
