use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::DecimalSeparator::{Comma, Dot};
use super::*;

fn parse_exact(text: &str, separator: DecimalSeparator) -> Option<f64> {
    Decimal::parse_text(text, separator)
        .filter(|number| !number.looks_like_code && !number.looks_like_ip_address)?
        .to_exact_double()
}

#[test]
fn parsed_value_depends_on_decimal_separator() {
    for (text, with_dot, with_comma) in [
        ("1 234,56", None, Some(1234.56)),
        (
            "1\u{202f}234\u{202f}567",
            Some(1_234_567.0),
            Some(1_234_567.0),
        ),
        ("1.234,5", None, Some(1234.5)),
        ("-1,234.5", Some(-1234.5), None),
        ("−1'234.5", Some(-1234.5), None),
        ("1.234", Some(1.234), Some(1234.0)),
        ("0.123", Some(0.123), None),
        ("1234,567", None, Some(1234.567)),
        (".5", Some(0.5), None),
        ("1,5E-3", None, Some(0.0015)),
        ("1.234.567.890,5", None, Some(1_234_567_890.5)),
        ("0.10000000000000001", Some(0.1), None),
        ("0.30000000000000004", Some(0.300_000_000_000_000_04), None),
        ("1.7976931348623157e308", Some(f64::MAX), None),
    ] {
        assert_eq!(
            (parse_exact(text, Dot), parse_exact(text, Comma)),
            (with_dot, with_comma),
            "{text}"
        );
    }
}

#[test]
fn signs_and_units_surround_digits() {
    for (text, separator, expected, expected_unit) in [
        ("1,23,456.7", Dot, 123_456.7, ""),
        ("(1.50)", Dot, -1.5, ""),
        ("1.50-", Dot, -1.5, ""),
        ("–1.50", Dot, -1.5, ""),
        ("'-1.50", Dot, -1.5, ""),
        ("+1,50", Comma, 1.5, ""),
        ("-$1,250.00", Dot, -1250.0, "$"),
        ("$-31.75", Dot, -31.75, "$"),
        ("- $25", Dot, -25.0, "$"),
        ("$ (2.50)", Dot, -2.5, "$"),
        ("($.50)", Dot, -0.5, "$"),
        ("$5.00 CAD", Dot, 5.0, "CAD"),
        ("19,99\u{a0}€", Comma, 19.99, "€"),
        ("1.234.567.890 €", Comma, 1_234_567_890.0, "€"),
        ("2,50- EUR", Comma, -2.5, "EUR"),
        ("CHF 1'234.50", Dot, 1234.5, "CHF"),
        ("Rs.50", Dot, 50.0, "Rs."),
        ("PHP 8.40", Dot, 8.4, "PHP"),
        ("12.5%", Dot, 0.125, "%"),
        ("0,07 %", Comma, 0.0007, "%"),
        ("(1.1)%", Dot, -0.011, "%"),
    ] {
        let number = Decimal::parse_text(text, separator).expect(text);
        let unit = match number.unit {
            Unit::None => "",
            Unit::Percent => "%",
            Unit::Currency(currency) => currency.as_str(),
        };
        assert_eq!(
            (parse_exact(text, separator), unit),
            (Some(expected), expected_unit),
            "{text}"
        );
    }
}

#[test]
fn other_text_around_digits_is_rejected() {
    for text in [
        "1+", "(1.5", "1.5)", "(-1.5)", "-1.5-", "--1", "'1.5", "- 5", "$5%", "€5 $", "5 (€)",
        "%5", "<5%", "5 kg", "12,-", "EUR2026", "USD-100", "TOP 10", "PHP 8.4", "5 KGS",
        "SKU 1.50",
    ] {
        assert_eq!(
            (parse_exact(text, Dot), parse_exact(text, Comma)),
            (None, None),
            "{text}"
        );
    }
}

#[test]
fn last_digit_value_follows_displayed_digits() {
    for (text, expected) in [("($1,250.00)", 0.01), ("12.5%", 0.001), ("5 €", 1.0)] {
        assert_eq!(
            Decimal::parse_text(text, Dot).unwrap().last_digit_value(),
            expected,
            "{text}"
        );
    }
}

#[test]
fn codes_and_lossy_numbers_are_rejected() {
    for text in [
        "007",
        "+79005550102",
        "+49 301 234 567",
        "+1.4155550100",
        "192.168.100.200",
        "1,23,45",
        "123,45,678",
        "1,234,56,789",
        "1,23,456,789",
        "1 234.567,8",
        "12345678901234567.89",
        "9007199254740993",
        "1e999",
        "1e-999",
        "1e",
        "-",
        "1.",
        "1.2.3",
        "0x1F",
        "NaN",
        "",
    ] {
        assert_eq!(
            (parse_exact(text, Dot), parse_exact(text, Comma)),
            (None, None),
            "{text}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 10_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn simple_parser_matches_general_parser(text in "-?[0-9]{0,12}[.,]?[0-9]{0,10}|[-0-9.,:/é ]{0,12}", is_comma: bool) {
        let separator = if is_comma { Comma } else { Dot };
        let unsigned = text.trim_prefix('-');
        let is_digits = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        let is_simple = unsigned.len() <= 19 && unsigned.splitn(2, ['.', ','][separator as usize]).all(is_digits);
        let expected = if is_simple { Decimal::parse_general(&text, separator) } else { None };
        prop_assert_eq!(Decimal::parse_simple(&text, separator), expected);
    }

    #[test]
    fn long_fraction_matches_standard_library(text in r"-?[0-9]{1,5}\.[0-9]{11,18}|[0-9]{14,16}\.[0-9]{1,2}") {
        let number = Decimal::parse_text(&text, Dot).unwrap();
        if let Some(value) = number.convert_long_fraction() {
            prop_assert_eq!(value, text.parse::<f64>().unwrap());
            prop_assert!(number.is_preserved_by(value));
        }
    }
}

#[test]
fn to_scaled_never_rounds() {
    for (text, scale, expected) in [
        ("-10.50", 1, Some(-105)),
        ("10.55", 1, None),
        ("1e3", 0, Some(1000)),
    ] {
        assert_eq!(
            Decimal::parse_text(text, Dot).unwrap().to_scaled(scale),
            expected,
            "{text}"
        );
    }
}
