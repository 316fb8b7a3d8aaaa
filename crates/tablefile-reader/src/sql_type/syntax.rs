//! The syntax of type names, independent of what any name means.

/// A type name split into its keywords and its arguments.
///
/// `timestamp(3) with time zone` has the name `TIMESTAMP WITH TIME ZONE` and the argument `3`. A database's dialect
/// uses this to map its own names and modifiers onto a [`SqlType`](crate::SqlType).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TypeName<'a> {
    /// The words outside the parentheses, in upper case and with one space between them.
    pub name: String,
    /// The comma-separated items inside the parentheses, trimmed.
    pub arguments: Vec<&'a str>,
}

impl<'a> TypeName<'a> {
    /// Splits `text`. Returns `None` if its parentheses or quotes are unbalanced.
    pub fn from_sql(text: &'a str) -> Option<Self> {
        let Some((prefix, rest)) = text.split_once('(') else {
            return Some(Self {
                name: normalize_words(text),
                arguments: Vec::new(),
            });
        };
        let (arguments, suffix) = rest.rsplit_once(')')?;
        Some(Self {
            name: normalize_words(&format!("{prefix} {suffix}")),
            arguments: split_list(arguments)?,
        })
    }
}

fn normalize_words(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").to_ascii_uppercase()
}

/// Splits at the commas outside parentheses and quotes.
///
/// Returns `None` if parentheses or quotes are unbalanced, or if a semicolon is outside quotes.
pub(super) fn split_list(text: &str) -> Option<Vec<&str>> {
    let mut items = Vec::new();
    let mut item_start = 0;
    let mut depth = 0_usize;
    let mut open_quote = None;
    for (offset, character) in text.char_indices() {
        if let Some(quote) = open_quote {
            if character == quote {
                open_quote = None;
            }
            continue;
        }
        match character {
            '"' | '\'' => open_quote = Some(character),
            '(' => depth += 1,
            ')' => depth = depth.checked_sub(1)?,
            ';' => return None,
            ',' if depth == 0 => {
                items.push(text[item_start..offset].trim());
                item_start = offset + 1;
            }
            _ => {}
        }
    }
    items.push(text[item_start..].trim());
    (depth == 0 && open_quote.is_none()).then_some(items)
}

/// Reads the quoted token at the start of `text`, in which a doubled `quote` is one quote.
///
/// Returns the token's content and the text after it.
pub(super) fn split_quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let mut rest = text.strip_prefix(quote)?;
    let mut content = String::new();
    loop {
        let (segment, after_quote) = rest.split_once(quote)?;
        content.push_str(segment);
        let Some(after_escape) = after_quote.strip_prefix(quote) else {
            return Some((content, after_quote));
        };
        content.push(quote);
        rest = after_escape;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn type_name_joins_the_words_around_its_arguments() {
        let parsed = TypeName::from_sql("timestamp( 3 )  with time zone").unwrap();
        assert_eq!(parsed.name, "TIMESTAMP WITH TIME ZONE");
        assert_eq!(parsed.arguments, ["3"]);
        assert_eq!(TypeName::from_sql("numeric(5"), None);
    }
}
