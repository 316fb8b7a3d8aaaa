use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn profile_field(text: &str) -> CellProfile {
    profile_cell(Cell::Field(text), &ReadOptions::default())
}

#[test]
fn text_is_classified_by_kind() {
    for (text, expected) in [
        (" 12 ", ValueKind::Number),
        ("007", ValueKind::Text),
        ("May 1 26", ValueKind::Date),
        ("13.07.2026 10:00+03", ValueKind::Text),
        ("36:30", ValueKind::Time),
        ("TRUE", ValueKind::Bool),
        ("—", ValueKind::Placeholder),
        ("\u{a0}", ValueKind::Null),
        ("-$1,250.00", ValueKind::Number),
        ("USD 5", ValueKind::Number),
        ("12,5 %", ValueKind::Number),
        ("(1.50)", ValueKind::Number),
        ("+79005550102", ValueKind::Text),
        ("1+", ValueKind::Text),
        ("=\"12\"", ValueKind::Text),
        ("=\"\"", ValueKind::Null),
        (" --", ValueKind::Placeholder),
        ("(NA)", ValueKind::Placeholder),
        ("Not Available", ValueKind::Placeholder),
        (" $ -  ", ValueKind::Placeholder),
        ("#DIV/0!", ValueKind::Error),
    ] {
        assert_eq!(profile_field(text).kind, expected, "{text}");
    }
}

#[test]
fn number_candidates_depend_on_separator() {
    assert_eq!(profile_field("12").candidates, CandidateTypes::NUMBER);
    assert_eq!(
        profile_field("9007199254740993").candidates,
        CandidateTypes::INTEGER
    );
    assert_eq!(
        profile_field("1,5").candidates,
        CandidateTypes::DOUBLE_COMMA
    );
    assert_eq!(
        profile_field("1,5").flags,
        ValueFlags::ONLY_COMMA | ValueFlags::FRACTION
    );
}

#[test]
fn ambiguous_number_has_one_amount_per_separator() {
    let profile = profile_field("1.234");
    assert_eq!(
        profile.candidates,
        CandidateTypes::DOUBLE | CandidateTypes::INTEGER_COMMA
    );
    assert_eq!(profile.flags, ValueFlags::AMBIGUOUS_DOT);
    assert_eq!(profile.amount, [1.234, 1234.0]);
}

#[test]
fn ip_address_is_number_only_when_separator_is_declared() {
    let text = "192.168.100.200";
    assert_eq!(profile_field(text).kind, ValueKind::Text);
    let mut options = ReadOptions::default();
    options.numbers.decimal_separator = Some(DecimalSeparator::Comma);
    assert_eq!(profile_text(text, &options).kind, ValueKind::Number);
}

#[test]
fn slashed_date_flags_record_possible_orders() {
    for (text, expected) in [
        ("13/7/2026", ValueFlags::ONLY_DAY_FIRST),
        ("7/13/2026", ValueFlags::ONLY_MONTH_FIRST),
        ("1/2/2026", ValueFlags::AMBIGUOUS_ORDER),
        ("2/2/2026", ValueFlags::empty()),
    ] {
        assert_eq!(
            profile_field(text).flags,
            expected | ValueFlags::TEXT_DATE,
            "{text}"
        );
    }
}

#[test]
fn date_keeps_kind_without_candidates_when_detection_is_off() {
    let mut options = ReadOptions::default();
    options.types.detect_dates = false;
    let profile = profile_text("2026-07-01", &options);
    assert_eq!(profile.kind, ValueKind::Date);
    assert!(profile.candidates.is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn cell_profile_fast_path_matches_general_path(
        text in r"[ -~\u{a0}-\u{3100}]?([a-zA-Z](/a|rue|alse|.{0,4})|(jan|Feb|MAR|MÄR|mär|mrz|apr|mai|jun|aug|sep|oct|Okt|nov|dec|dez|мая|lug|févr) 1, 2026( 1:00 [aP][mM])?|1|)|(July|Sept\.|Product|Rs\.|kr|lei|INV)[ -]?[0-9]{1,3}(st)?[ ,.]{0,2}[0-9]{0,4}|(USD|R\$|zł|руб\.|₹|￥|元|฿|NULL|k\.A\.|\[na\]|a|я)[ \u{a0}\u{2003}\u{3000}]?(1|1\.50[-−–]?|\(1\)|-|—|)",
    ) {
        let options = ReadOptions::default();
        prop_assert_eq!(profile_text(&text, &options), profile_any_text(&text, &options));
    }
}
