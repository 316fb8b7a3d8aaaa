//! Escaping of the characters that no message or result line may print.

/// Whether a character can start a line, control a terminal or reverse the text direction.
pub fn is_unsafe_char(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Replaces control characters, line breaks and direction overrides with escape sequences.
pub fn escape_control_chars(string: &str) -> String {
    let mut escaped = String::new();
    for character in string.chars() {
        if is_unsafe_char(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
