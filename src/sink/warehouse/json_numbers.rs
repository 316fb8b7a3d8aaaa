//! The check that a database's JSON parser does not round a number.

use crate::sql::quote_literal;

/// Matches wherever a number may have more digits, or a larger exponent, than a double always keeps.
const WIDE_NUMBER_PATTERN: &str = "[0-9.]{16}|[0-9][eE][-+]?[0-9]{3}";
/// Matches strings too, so that their digits are not taken for numbers.
const TOKEN_PATTERN: &str = r#""(?:[^"\\]|\\.)*"|-?[0-9][-+0-9.eE]*"#;

/// The JSON numbers that a database stores exactly. It stores any other as a double.
#[derive(Clone, Copy)]
pub enum ExactNumbers {
    /// Signed and unsigned integers of 64 bits.
    Integers,
    /// Numbers of up to 38 digits with no exponent.
    Decimals,
}

/// A condition in DuckDB's SQL that is false if the JSON text `value` has a number that would be rounded.
pub fn build_json_number_check_sql(value: &str, exact_numbers: ExactNumbers) -> String {
    let is_exact = match exact_numbers {
        ExactNumbers::Integers => {
            "regexp_full_match(token, '-?[0-9]+') \
             AND coalesce(TRY_CAST(token AS HUGEINT) BETWEEN -9223372036854775808 AND 18446744073709551615, false)"
        }
        ExactNumbers::Decimals => r"regexp_full_match(replace(token, '.', ''), '-?[0-9]{1,38}')",
    };
    // Programs write a double with its shortest digits, or with 17 of them.
    let is_double = format!(
        "{digits} = {} OR {digits} = {}",
        build_digits_sql("CAST(TRY_CAST(token AS DOUBLE) AS VARCHAR)"),
        build_digits_sql("printf('%.16e', TRY_CAST(token AS DOUBLE))"),
        digits = build_digits_sql("token"),
    );
    format!(
        "CASE WHEN regexp_matches({value}, '{WIDE_NUMBER_PATTERN}') \
         THEN len(list_filter(regexp_extract_all({value}, {}), \
            lambda token: (starts_with(token, '\"') OR ({is_exact}) OR {is_double}) IS NOT TRUE)) = 0 \
         ELSE true END",
        quote_literal(TOKEN_PATTERN)
    )
}

/// The significant digits of the number that `text` holds.
fn build_digits_sql(text: &str) -> String {
    format!("trim(regexp_replace({text}, '[eE].*|[-.]', '', 'g'), '0')")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn check_accepts_only_numbers_that_are_not_rounded() {
        let duckdb = duckdb::Connection::open_in_memory().unwrap();
        for (json, expected) in [
            (
                r#"{"lat": 67.174118, "at": 1687473876.057356}"#,
                [true, true],
            ),
            (
                "[0.30000000000000004, 0.10000000000000001, -1e-300, 1.5000000000000000000]",
                [true, true],
            ),
            ("[-9223372036854775808, 18446744073709551615]", [true, true]),
            (
                r#"["\\", "a\" 123456789012345678901234567890123456789012345"]"#,
                [true, true],
            ),
            ("[1, 18446744073709551617]", [false, true]),
            ("12345678901234567890.123456789", [false, true]),
            ("123456789012345678901234567890123456789", [false, false]),
            ("1.2345678901234567890123e5", [false, false]),
            ("1e999", [false, false]),
            ("1e-999", [false, false]),
        ] {
            let actual = [ExactNumbers::Integers, ExactNumbers::Decimals].map(|exact_numbers| {
                let check = build_json_number_check_sql("c0", exact_numbers);
                let sql = format!("SELECT {check} FROM (SELECT ? AS c0)");
                duckdb
                    .query_row(&sql, [json], |row| row.get::<_, bool>(0))
                    .unwrap()
            });
            assert_eq!(actual, expected, "{json}");
        }
    }
}
