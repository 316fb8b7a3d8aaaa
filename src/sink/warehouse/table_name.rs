//! Table names: as a job writes them, and as a database stores them.

use std::fmt::{self, Display};

use crate::error::{Error, Result};

/// One dot-separated part of a table name, as written.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NamePart {
    /// The part without its quotes.
    pub text: String,
    /// Whether the part was in double quotes, which preserve its letter case in some databases.
    pub is_quoted: bool,
}

/// A table's or a schema's name as its database stores it, outermost part first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableName(pub Vec<String>);

impl NamePart {
    /// Splits a name such as `raw."Sales 2026.07"` into its parts.
    pub fn parse_all(name: &str) -> Result<Vec<Self>> {
        let mut parts = Vec::new();
        let mut part = Self::default();
        let mut is_in_quotes = false;
        let mut characters = name.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '"' if is_in_quotes && characters.next_if_eq(&'"').is_some() => part.text.push('"'),
                '"' if is_in_quotes || part.text.is_empty() => {
                    is_in_quotes = !is_in_quotes;
                    part.is_quoted = true;
                }
                '.' if !is_in_quotes => parts.push(std::mem::take(&mut part)),
                _ => part.text.push(character),
            }
        }
        parts.push(part);
        if is_in_quotes || !parts.iter().all(Self::is_valid) {
            return Err(Error::validation_error(format!("table {name:?} is not a name")).with_hint(
                "write name, schema.name or catalog.schema.name, with double quotes around a part that has a dot",
            ));
        }
        Ok(parts)
    }

    fn is_valid(&self) -> bool {
        !self.text.trim().is_empty() && !self.text.contains(char::is_control)
    }
}

impl TableName {
    /// The last part: the unqualified name.
    pub fn name(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// The name of the enclosing schema.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// The table called `name` in the same schema.
    pub fn with_name(&self, name: &str) -> Self {
        let mut sibling = self.parent();
        sibling.0.push(name.to_owned());
        sibling
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// Adds the outer parts that `name` omits.
///
/// `levels` has the database's term for each outer part, with the connection's default for it. `normalize` returns a
/// written part as the database stores it.
pub fn qualify_name(
    name: &[NamePart],
    levels: &[(&str, Option<String>)],
    normalize: impl Fn(&NamePart) -> String,
) -> Result<TableName> {
    let qualifiers: String = levels
        .iter()
        .map(|(level, _)| format!("{level}."))
        .collect();
    let hint = format!("write {qualifiers}table");
    let Some(omitted_count) = (levels.len() + 1).checked_sub(name.len()) else {
        return Err(Error::validation_error("table has too many parts").with_hint(hint));
    };
    let mut parts = Vec::new();
    for (level, default) in &levels[..omitted_count] {
        let Some(default) = default else {
            let message = format!("table names no {level}, and nor does the connection");
            return Err(Error::validation_error(message).with_hint(hint));
        };
        parts.push(default.clone());
    }
    parts.extend(name.iter().map(normalize));
    Ok(TableName(parts))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_all_keeps_dots_and_quotes_inside_quotes() {
        let parts = NamePart::parse_all(r#"raw."a.""b""".c d"#).unwrap();
        let parts: Vec<_> = parts
            .iter()
            .map(|part| (part.text.as_str(), part.is_quoted))
            .collect();
        assert_eq!(parts, [("raw", false), ("a.\"b\"", true), ("c d", false)]);
    }

    #[test]
    fn parse_all_rejects_empty_unterminated_and_control_parts() {
        for name in ["", "a..b", "a.", "\"a", "a\nb"] {
            assert!(NamePart::parse_all(name).is_err(), "{name}");
        }
    }

    fn qualify_in_lake(name: &str) -> Result<TableName> {
        let levels = [("catalog", Some("lake".to_owned())), ("schema", None)];
        qualify_name(&NamePart::parse_all(name)?, &levels, |part| {
            part.text.to_uppercase()
        })
    }

    #[test]
    fn qualify_name_uses_defaults_for_omitted_parts() {
        assert_eq!(qualify_in_lake("raw.t").unwrap().to_string(), "lake.RAW.T");
        assert!(
            qualify_in_lake("t")
                .unwrap_err()
                .to_string()
                .contains("no schema")
        );
        assert!(
            qualify_in_lake("a.b.c.d")
                .unwrap_err()
                .to_string()
                .contains("too many parts")
        );
    }
}
