//! Reading with a contract, and inferring one from samples.

mod layout_support;
mod support;

use insta::assert_snapshot;
use layout_support::{ReadResult, read_with_builder};
use serde_json::{Value, json};
use support::{TempInput, build_sheet, build_workbook};
use tablefile_reader::{
    Contract, InferredContract, Limits, ReadErrorKind, ReadOptions, ReaderBuilder,
};

fn create_contract() -> Value {
    json!({"version": 1, "columns": [
        {"name": "day", "type": "DATE", "format": "%d/%m/%Y", "nullable": false},
        {"name": "unit count", "type": "BIGINT"},
        {"name": "cost", "aliases": ["Spend"], "type": "DECIMAL(18,2)", "currency": "€"},
        {"name": "note", "type": "VARCHAR", "required": false},
    ]})
}

#[cfg(test)]
fn create_builder(contract: &Value, options: &Value) -> ReaderBuilder {
    let options = ReadOptions::from_json(options, Limits::default()).unwrap();
    ReaderBuilder::new(
        options
            .with_contract(Contract::from_json(contract).unwrap())
            .unwrap(),
    )
}

fn read_csv(text: &str, contract: &Value) -> ReadResult {
    read_with_builder("in.csv", text, create_builder(contract, &json!({})))
}

#[cfg(test)]
fn infer_contract(samples: &[(&str, &[u8])], provided_options: Value) -> InferredContract {
    let inputs: Vec<_> = samples
        .iter()
        .map(|(name, content)| TempInput::new(name, content))
        .collect();
    let files: Vec<_> = inputs.iter().map(|input| input.file().clone()).collect();
    let options = ReadOptions::from_json(&provided_options, Limits::default()).unwrap();
    let reader = ReaderBuilder::new(InferredContract::prepare_options(options))
        .build()
        .unwrap();
    let table = reader.read_table(&files).unwrap();
    let mut inferred =
        InferredContract::from_table(&table, provided_options.as_object().unwrap().clone())
            .unwrap();
    inferred.generalize_sheet_name(&reader, &files[0]).unwrap();
    inferred
}

#[test]
fn every_file_gives_same_names_types_and_order() {
    let sheet = json!([["Day", "UnitCount", "cost"], [{"t": "2026-04-03"}, 2, 10]]);
    let row = json!(["2026-04-03", 2, "10.00", null]);
    for (name, content, expected_rows) in [
        (
            "in.csv",
            "SPEND,Unit  Count,day\n€10,2,03/04/2026\n".into(),
            vec![row.clone()],
        ),
        (
            "in.csv",
            "day,unit count,cost,note\n2026-04-03,,,007\n".into(),
            vec![json!(["2026-04-03", null, null, "007"])],
        ),
        (
            "in.json",
            r#"{"day": "03/04/2026", "unit count": 2, "cost": "10 €"}"#.into(),
            vec![row.clone()],
        ),
        (
            "in.xlsx",
            build_workbook([build_sheet("Data", sheet)]),
            vec![row.clone()],
        ),
        ("in.csv", "day,unit count,cost\n".into(), vec![]),
        ("in.csv", "No data available\n".into(), vec![]),
        ("in.json", "[]".into(), vec![]),
    ] {
        let result = read_with_builder(
            name,
            content,
            create_builder(&create_contract(), &json!({})),
        );
        assert_eq!(
            result.to_json()[0],
            json!(["day", "unit count", "cost", "note"])
        );
        assert_eq!(
            result.format_column_types(),
            ["DATE", "BIGINT", "DECIMAL(18,2)", "VARCHAR"]
        );
        assert_eq!(result.to_rows(), expected_rows);
    }
}

#[test]
fn one_error_lists_every_difference() {
    let text = "day,unit count,Costs,region\n03/04/2026,02134,1,a\n04/25/2026,1.5,2,b\n,007,3,c\n05/04/2026,1,4,d\n";
    assert_snapshot!(read_csv(text, &create_contract()).format_error(), @r#"
    the input has 6 differences from its contract:
    in.csv: the column "cost" is missing, and "Costs" is new; if it was renamed, add "Costs" to the aliases of "cost"
    in.csv: the column "region" is not in the contract; add it with required: false, or set extra_columns to ignore or keep
    in.csv, line 2, field 2 (and 1 other value): "02134" has a leading zero, which does not fit BIGINT, the type of column "unit count"; set its type to VARCHAR
    in.csv, line 3, field 1: "04/25/2026" does not fit DATE in the format "%d/%m/%Y", the type of column "day"; change its format or its type
    in.csv, line 3, field 2: "1.5" does not fit BIGINT, the type of column "unit count"; change its type
    in.csv, line 4, field 1: an empty cell is NULL, and column "day" is not nullable; set its nullable to true
    hint: if the report has changed for good, change the contract as each line says; --rejects sets rows with invalid values aside
    "#);
}

#[test]
fn suggested_alias_reads_renamed_column() {
    let text = "day,unit count,Outlay\n03/04/2026,2,5\n";
    let mut contract = create_contract();
    read_csv(text, &contract).assert_fails(
        ReadErrorKind::SchemaMismatch,
        &[r#"add "Outlay" to the aliases of "cost""#],
    );
    contract["columns"][2]["aliases"] = json!(["Outlay"]);
    assert_eq!(
        read_csv(text, &contract).to_rows(),
        [json!(["2026-04-03", 2, "5.00", null])]
    );
}

#[test]
fn currency_must_be_that_of_contract() {
    let text = "day,unit count,cost\n03/04/2026,2,$5.50\n";
    for sql_type in ["DOUBLE", "DECIMAL(18,2)"] {
        let mut contract = create_contract();
        contract["columns"][2]["type"] = sql_type.into();
        read_csv(text, &contract)
            .assert_fails(ReadErrorKind::InvalidValue, &["is in $", "is in €"]);
        contract["columns"][2]["currency"] = Value::Null;
        read_csv(text, &contract)
            .assert_fails(ReadErrorKind::InvalidValue, &[r#"set its currency to "$""#]);
        contract["columns"][2]["currency"] = "$".into();
        assert_eq!(read_csv(text, &contract).to_rows().len(), 1);
    }
}

#[test]
fn percentage_must_have_its_sign() {
    let inferred = infer_contract(&[("in.csv", b"id,rate\na,1.5%\nb,12%\n")], json!({}));
    assert!(inferred.to_yaml().contains("percent: true"));
    for sql_type in ["DOUBLE", "DECIMAL(9,4)"] {
        let contract = json!({"version": 1, "columns": [
            {"name": "id", "type": "VARCHAR"},
            {"name": "rate", "type": sql_type, "percent": true},
        ]});
        for text in ["id,rate\na,1.5\n", "id,rate\na,2%\nb,2\n"] {
            read_csv(text, &contract)
                .assert_fails(ReadErrorKind::InvalidValue, &["has no percent sign"]);
        }
        let result = read_csv("id,rate\na,1.5%\nb,0\n", &contract);
        assert_eq!(result.to_rows().len(), 2);
    }
}

#[test]
fn ambiguous_dates_need_format_in_contract() {
    let mut contract = create_contract();
    contract["columns"][0]["format"] = Value::Null;
    read_csv("day,unit count,cost\n03/04/2026,2,5\n", &contract).assert_fails(
        ReadErrorKind::AmbiguousValue,
        &[
            "1 difference ",
            r#"set its format to "%d/%m/%Y" or "%m/%d/%Y""#,
        ],
    );
}

#[test]
fn file_without_rows_must_have_header_of_contract() {
    for (text, expected) in [
        ("day,cost\n", "\"unit count\" is missing"),
        ("Service unavailable\n", "only the line"),
    ] {
        read_csv(text, &create_contract()).assert_fails(ReadErrorKind::SchemaMismatch, &[expected]);
    }
}

#[test]
fn extra_columns_are_ignored_or_kept_and_origin_columns_are_never_extra() {
    let text = "region,day,unit count,cost\nnorth,03/04/2026,2,5\n";
    let mut contract = create_contract();
    for (policy, expected) in [("ignore", "_file"), ("keep", "region")] {
        contract["extra_columns"] = policy.into();
        let result = read_with_builder(
            "in.csv",
            text,
            create_builder(&contract, &json!({"row_origin": true})),
        );
        assert_eq!(result.table().columns()[4].name(), expected);
        assert_eq!(result.table().find_data_loss().is_empty(), policy == "keep");
    }
}

#[test]
fn files_with_name_and_with_alias_combine() {
    let inputs = [
        TempInput::new("a.csv", "day,unit count,cost,note\n03/04/2026,1,5,x\n"),
        TempInput::new("b.csv", "Spend,day,unit count\n6,04/04/2026,2\n"),
    ];
    let reader = create_builder(&create_contract(), &json!({}))
        .build()
        .unwrap();
    let table = reader
        .read_table(&inputs.each_ref().map(|input| input.file().clone()))
        .unwrap();
    assert_eq!(
        (
            table.row_count(),
            table.count_nulls(2),
            table.count_nulls(3)
        ),
        (2, 0, 1)
    );
}

#[test]
fn invalid_values_are_rejected_but_missing_column_is_not() {
    let read = |text: &str| {
        read_with_builder(
            "in.csv",
            text,
            create_builder(&create_contract(), &json!({})).with_rejects(true),
        )
    };
    let result =
        read("day,unit count,cost\n03/04/2026,1,€5\n,2,€5\n03/04/2026,03,€5\n03/04/2026,4,$5\n");
    assert_eq!(result.to_rows(), [json!(["2026-04-03", 1, "5.00", null])]);
    assert_eq!(result.table().rejected_row_count(), 3);
    read("day,cost\n03/04/2026,5\n").assert_fails(ReadErrorKind::SchemaMismatch, &["is missing"]);
}

#[test]
fn ignore_errors_never_puts_null_in_non_nullable_column() {
    let records = r#"[{"day": "soon", "unit count": 1, "cost": 1}, {"day": "03/04/2026", "unit count": "x", "cost": 2}]"#;
    let result = read_with_builder(
        "in.json",
        records,
        create_builder(&create_contract(), &json!({"ignore_errors": true})),
    );
    assert_eq!(
        result.to_rows(),
        [json!(["2026-04-03", null, "2.00", null])]
    );
}

#[test]
fn types_option_must_agree_with_contract() {
    let options =
        ReadOptions::from_json(&json!({"types": {"Cost": "DOUBLE"}}), Limits::default()).unwrap();
    let error = options
        .with_contract(Contract::from_json(&create_contract()).unwrap())
        .unwrap_err();
    assert_eq!(error.kind(), ReadErrorKind::InvalidOption);
}

#[test]
fn inferred_types_allow_for_later_files() {
    let first = "Report\nday;due;zip;clicks;amount;price;ctr;memo;no\n13.07.2026;04/04/2026;10001;3;10;1,125 €;2,5%;;x\n";
    let second =
        "day;due;zip;clicks;amount;price;ctr;memo\n14.07.2026;04/04/2026;10002;4;20;2,50 €;3%;\n";
    let inferred = infer_contract(
        &[("a.csv", first.as_bytes()), ("b.csv", second.as_bytes())],
        json!({"encoding": "utf-8"}),
    );
    assert_eq!(
        inferred.list_open_choices(),
        ["the format of column \"due\""]
    );
    assert_snapshot!(inferred.to_yaml(), @r#"
    # Review this contract, and keep it in version control. Apply it with --contract.
    # A column may also have aliases: [other names], nullable: false and required: false.
    version: 1
    read_options:
      encoding: "utf-8"
      decimal_separator: ","
    columns:
      - { name: day, type: DATE, format: "%d.%m.%Y" }
      - name: due
        type: DATE
        # CHOOSE: the samples leave the format ambiguous. Uncomment one line.
        # format: "%d/%m/%Y"
        # format: "%m/%d/%Y"
      - { name: zip, type: VARCHAR }
      - { name: clicks, type: BIGINT }
      - { name: amount, type: "DECIMAL(18,4)" }
      - { name: price, type: "DECIMAL(18,5)", currency: "€" }
      - { name: ctr, type: DOUBLE, percent: true }
      # empty in the samples, so the type is a guess
      - { name: memo, type: VARCHAR }
      - { name: "no", type: VARCHAR, required: false }
    extra_columns: error  # or ignore, or keep
    "#);
}

#[test]
fn inferred_contract_types_integers_and_names_no_numbered_sheet() {
    let rows = json!([["Day", "EAN", "Stock", "Cost", "Factor"], [{"t": "2026-07-01"}, 4_006_381_333_931_u64, 7, 0.1 + 0.2, 1.0 / 3.0]]);
    let workbook = build_workbook([
        build_sheet("Cover", json!([["Stock"]])),
        build_sheet("Week 10", rows),
    ]);
    assert_snapshot!(infer_contract(&[("in.xlsx", &workbook)], json!({"sheet": "Week 10"})).to_yaml(), @r#"
    # Review this contract, and keep it in version control. Apply it with --contract.
    # A column may also have aliases: [other names], nullable: false and required: false.
    version: 1
    read_options:
      sheet: 2
    columns:
      - { name: Day, type: DATE }
      - { name: EAN, type: VARCHAR }
      - { name: Stock, type: BIGINT }
      - { name: Cost, type: "DECIMAL(18,4)" }
      - { name: Factor, type: DOUBLE }
    extra_columns: error  # or ignore, or keep
    "#);
}

#[test]
fn inferred_contract_marks_ambiguous_decimal_separator() {
    let inferred = infer_contract(&[("in.csv", b"item;load\na;1,200\nb;2,750\n")], json!({}));
    assert_eq!(
        inferred.list_open_choices(),
        ["read_options.decimal_separator"]
    );
    assert_snapshot!(inferred.to_yaml(), @r#"
    # Review this contract, and keep it in version control. Apply it with --contract.
    # A column may also have aliases: [other names], nullable: false and required: false.
    version: 1
    read_options:
      # CHOOSE: "1,200" (in.csv, line 2, field 2) is ambiguous. Uncomment one line.
      # decimal_separator: "."
      # decimal_separator: ","
    columns:
      - { name: item, type: VARCHAR }
      - { name: load, type: "DECIMAL(18,4)" }
    extra_columns: error  # or ignore, or keep
    "#);
}
