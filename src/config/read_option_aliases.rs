//! Converts the names that Tabsdata and the Astro SDK have for formats and read options.

use serde_json::Value;
use tablefile_reader::{InputFormat, find_format_by_suffix};

use super::json::JsonObject;
use super::options::SourceOptions;
use super::values::{parse_choice, setting_error};
use crate::error::{Error, Result};
use crate::store::Location;

/// Each alias whose value is used unchanged, with its read option.
const RENAMED_OPTIONS: [(&str, &str); 8] = [
    ("separator", "delim"),
    ("eol_char", "new_line"),
    ("null_values", "nullstr"),
    ("truncate_ragged_lines", "truncate_rows"),
    ("comment_prefix", "comment"),
    ("try_parse_dates", "detect_dates"),
    ("skip_rows", "skip"),
    ("skip_rows_after_header", "skip_after_header"),
];

/// The column that a source with `src_cfg` has by default.
const TABSDATA_FILE_COLUMN: &str = "@td.file.path";
const DROP_METADATA_KEY: &str = "tabsdata.src_metadata.drop";
/// It affects no result, and has no equivalent.
const CHUNK_SIZE_KEY: &str = "tabsdata.file.chunk_size";

/// Parses a format's name or alias, in any letter case. `auto` gives `None`.
pub fn parse_input_format(key: &str, name: Option<&str>) -> Result<Option<InputFormat>> {
    match name.map(str::to_lowercase).as_deref() {
        Some("auto") => Ok(None),
        Some("excel" | "xls") => Ok(Some(InputFormat::Workbook)),
        Some("ndjson") => Ok(Some(InputFormat::Json)),
        name => parse_choice(key, name, &InputFormat::NAMES),
    }
}

/// The read options that all of a source's settings provide, under their own names.
///
/// `format`, or else the suffixes of `paths`, select the entry of `format_cfg`.
pub fn collect_read_options(
    options: &SourceOptions,
    format: Option<InputFormat>,
    paths: &[String],
) -> Result<Option<Value>> {
    let input = &options.input;
    let mut entries = match &input.read_options {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Object(object)) => object.clone().into_iter().collect(),
        // Parsing reports that this is no object.
        Some(other) => return Ok(Some(other.clone())),
    };
    if let Some(format_cfg) = &input.format_cfg {
        entries.extend(select_format_entry(format_cfg, format, paths)?);
    }
    if let Some(src_cfg) = &input.src_cfg
        && has_file_column(src_cfg)?
    {
        entries.push(("file_column".to_owned(), TABSDATA_FILE_COLUMN.into()));
    }
    let capitalization = options.operator.columns_names_capitalization.as_deref();
    let name_cases = [
        ("original", None),
        ("lower", Some("lower")),
        ("upper", Some("upper")),
    ];
    if let Some(Some(name_case)) =
        parse_choice("columns_names_capitalization", capitalization, &name_cases)?
    {
        entries.push(("name_case".to_owned(), name_case.into()));
    }
    if let Some(separator) = &options.operator.ndjson_normalize_sep {
        entries.push(("flatten".to_owned(), separator.as_str().into()));
    }

    let mut read_options = JsonObject::new();
    for (key, value) in &entries {
        for (name, value) in convert_alias(key, value)? {
            if read_options.insert(name.to_owned(), value).is_some() {
                return Err(
                    Error::validation_error(format!("read_options.{name} is set twice"))
                        .with_hint("remove the option or its alias from read_options or format_cfg")
                        .with_setting("read_options"),
                );
            }
        }
    }
    Ok((!read_options.is_empty()).then(|| read_options.into()))
}

/// The read options that the option or alias `key` stands for.
fn convert_alias<'a>(key: &'a str, value: &Value) -> Result<Vec<(&'a str, Value)>> {
    let renamed = RENAMED_OPTIONS.iter().find(|(alias, _)| *alias == key);
    Ok(match (key, value, renamed) {
        (_, Value::Null, Some(_)) => Vec::new(),
        (_, _, Some((_, name))) => vec![(name, value.clone())],
        ("quote_char", Value::Null, _) => vec![("quote", "".into())],
        ("quote_char", ..) => vec![("quote", value.clone())],
        ("has_header", Value::Bool(false), _) => {
            vec![("header", false.into()), ("numbered_names", true.into())]
        }
        ("has_header", ..) => vec![("header", value.clone())],
        ("decimal_comma", Value::Bool(is_comma), _) => {
            vec![(
                "decimal_separator",
                if *is_comma { "," } else { "." }.into(),
            )]
        }
        ("decimal_comma", ..) => {
            return Err(setting_error(
                "read_options.decimal_comma",
                format!("must be true or false, not {value}"),
            ));
        }
        _ => vec![(key, value.clone())],
    })
}

fn select_format_entry(
    format_cfg: &JsonObject,
    format: Option<InputFormat>,
    paths: &[String],
) -> Result<JsonObject> {
    let mut entries = Vec::new();
    for (name, value) in format_cfg {
        let entry_format = parse_input_format("each key of format_cfg", Some(name))?;
        let (Some(entry_format), Some(options)) = (entry_format, value.as_object()) else {
            return Err(setting_error(
                "format_cfg",
                "must map each format, such as CSV, to an object of options",
            ));
        };
        entries.push((entry_format, options));
    }
    let selected = match (
        format.or_else(|| find_common_format(paths)),
        entries.as_slice(),
    ) {
        (Some(format), _) => entries
            .iter()
            .find(|(entry_format, _)| *entry_format == format),
        // If the files have another format, its reader rejects or applies these options as any read option.
        (None, [] | [_]) => entries.first(),
        (None, _) => {
            return Err(setting_error(
                "format_cfg",
                "has several formats, and the paths' suffixes do not select one",
            )
            .with_hint("set the source's format, or name files such as reports/*.csv"));
        }
    };
    Ok(selected
        .map(|(_, options)| JsonObject::clone(options))
        .unwrap_or_default())
}

fn find_common_format(paths: &[String]) -> Option<InputFormat> {
    let mut formats = paths.iter().map(|path| {
        let location = Location::from_local_path(path);
        let file = location
            .split_sheet_number()
            .map_or(location, |(workbook, _)| workbook);
        find_format_by_suffix(file.file_name())
    });
    let first = formats.next()?;
    first.filter(|_| formats.all(|format| format == first))
}

fn has_file_column(src_cfg: &JsonObject) -> Result<bool> {
    if let Some(key) = src_cfg
        .keys()
        .find(|key| *key != DROP_METADATA_KEY && *key != CHUNK_SIZE_KEY)
    {
        return Err(setting_error(
            "src_cfg",
            format!("has the key {key:?}, and takes only {DROP_METADATA_KEY} and {CHUNK_SIZE_KEY}"),
        ));
    }
    match src_cfg.get(DROP_METADATA_KEY) {
        None => Ok(true),
        Some(Value::Bool(is_dropped)) => Ok(!is_dropped),
        Some(other) => Err(setting_error(
            "src_cfg",
            format!("must set {DROP_METADATA_KEY} to true or false, not {other}"),
        )),
    }
}
