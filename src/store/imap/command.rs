//! Builds IMAP commands, in which a user's text can only be a string.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

/// One command. It has no `Debug`, because it may contain a secret.
pub(super) struct ImapCommand {
    /// Never empty. Each line but the first is sent when the server asks for a continuation.
    lines: Vec<String>,
}

impl ImapCommand {
    pub fn new(syntax: impl Into<String>) -> Self {
        Self {
            lines: vec![syntax.into()],
        }
    }

    pub fn lines(&self) -> &[String] {
        &self.lines
    }

    /// Appends keywords, numbers or dates, which must not come from a user.
    pub fn with_syntax(mut self, syntax: &str) -> Self {
        let line = self.lines.last_mut().expect("a command has a line");
        line.push(' ');
        line.push_str(syntax);
        self
    }

    /// Appends `text` as a quoted string, or as a literal if it is not printable ASCII.
    pub fn with_string(self, text: &str) -> Self {
        if text.chars().all(is_printable_ascii) {
            let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
            self.with_syntax(&format!("\"{escaped}\""))
        } else {
            self.with_syntax(&format!("{{{}}}", text.len()))
                .with_continuation(text.to_owned())
        }
    }

    /// Appends a mailbox name, in IMAP's modified UTF-7.
    pub fn with_mailbox(self, name: &str) -> Self {
        let characters: Vec<_> = name.chars().collect();
        let mut encoded = String::new();
        for chunk in characters
            .chunk_by(|left, right| is_printable_ascii(*left) == is_printable_ascii(*right))
        {
            let text = String::from_iter(chunk);
            if is_printable_ascii(chunk[0]) {
                encoded += &text.replace('&', "&-");
            } else {
                let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
                encoded += &format!(
                    "&{}-",
                    BASE64_STANDARD_NO_PAD.encode(bytes).replace('/', ",")
                );
            }
        }
        self.with_string(&encoded)
    }

    pub fn with_continuation(mut self, line: String) -> Self {
        self.lines.push(line);
        self
    }
}

fn is_printable_ascii(character: char) -> bool {
    (' '..='~').contains(&character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_quoted_or_sent_as_literals() {
        let command = ImapCommand::new("LOGIN")
            .with_string("é\r\n")
            .with_string(r#"a"\b"#);
        assert_eq!(command.lines(), ["LOGIN {4}", "é\r\n \"a\\\"\\\\b\""]);
    }

    #[test]
    fn mailbox_names_use_modified_utf7() {
        let command = ImapCommand::new("EXAMINE").with_mailbox("R&D/台北/日本語");
        assert_eq!(command.lines(), [r#"EXAMINE "R&-D/&U,BTFw-/&ZeVnLIqe-""#]);
    }
}
