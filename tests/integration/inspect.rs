//! `tablefile inspect`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Sandbox, build_sheet, build_workbook};

fn create_report_sandbox() -> Sandbox {
    let mut rows = vec![
        json!(["Отчёт о продажах за июль"]),
        json!([]),
        json!(["Дата", "Товар", "数量", "Код"]),
    ];
    let get_item_name =
        |n: usize| ["Чай чёрный, листовой, высший сорт", "抹茶ラテ", "Coffee"][n % 3];
    rows.extend((1..=20).map(
        |n| json!([{"t": format!("2026-07-{n:02}")}, get_item_name(n), n, if n == 9 { json!("нет") } else { json!(100 + n) }]),
    ));
    rows.extend([
        json!(["Итого", null, 210]),
        json!([]),
        json!(["Данные предварительные"]),
    ]);
    Sandbox::with_file(
        "отчёт 7.xlsx",
        build_workbook([
            build_sheet("Продажи", rows.into()),
            build_sheet("Notes", json!([])),
        ]),
    )
}

#[test]
fn report_shows_preview_columns_and_suggested_command() {
    assert_snapshot!(create_report_sandbox().with_env("COLUMNS", 100).run_cli(&["inspect", "отчёт 7.xlsx"]), @r#"
    exit 0
    --- stdout
    отчёт 7.xlsx, sheet "Продажи"
      xlsx, 20 rows, 4 columns, 3 skipped
      sheets: #1 "Продажи", #2 "Notes"

                  A           B                                  C     D
       1  title   Отчёт о продажах за июль
       3  header  Дата        Товар                              数量  Код
       4  data    2026-07-01  抹茶ラテ                           1     101
       5  data    2026-07-02  Coffee                             2     102
       6  data    2026-07-03  Чай чёрный, листовой, высший сорт  3     103
       ⋮
      23  data    2026-07-20  Coffee                             20    120
      24  total   Итого                                          210
      26  note    Данные предварительные

      row 24 is a total: its label, and the sum of the rows above
      row 26 is a note: text in a column of values

      column  type       first values
      Дата    DATE       2026-07-01 · 2026-07-02 · 2026-07-03 · 2026-07-04 · 2026-07-05
      Товар   VARCHAR    抹茶ラテ · Coffee · Чай чёрный, листовой, высший сорт · 抹茶ラテ · Coffee
      数量    DOUBLE     1.0 · 2.0 · 3.0 · 4.0 · 5.0
      Код     VARCHAR ?  101 · 102 · 103 · 104 · 105

      ! column "Код" is text: "нет" (отчёт 7.xlsx, sheet "Продажи", cell D12) conflicts with numbers
        such as "101" (отчёт 7.xlsx, sheet "Продажи", cell D4)

    To load
      tablefile load 'отчёт 7.xlsx' --sql 'SELECT "Дата" AS dt, * FROM src' --partition-by dt --dest out/

    To hold later files to these columns
      tablefile init 'отчёт 7.xlsx' --out contract.yaml
    "#);
}

#[test]
fn report_fits_terminal_width_except_for_commands() {
    for width in [30, 41, 60, 200] {
        let report = create_report_sandbox()
            .with_env("COLUMNS", width)
            .run_cli(&["inspect", "отчёт 7.xlsx"])
            .assert_success()
            .stdout;
        let (wrapped_text, _) = report.split_once("To load").unwrap();
        assert!(
            wrapped_text
                .lines()
                .all(|line| console::measure_text_width(line) <= width),
            "{report}"
        );
    }
}

#[test]
fn suggested_command_runs() {
    let sandbox = create_report_sandbox();
    for command in [
        &["inspect", "отчёт 7.xlsx"][..],
        &["inspect", "--glob", "*7.xlsx", "--limit", "cells=9999"],
    ] {
        let report = sandbox.run_cli(command).assert_success().stdout;
        let arguments = report
            .lines()
            .find_map(|line| line.strip_prefix("  tablefile "))
            .unwrap();
        let shell_output = std::process::Command::new("sh")
            .args(["-c", &format!("printf '%s\\n' {arguments}")])
            .output()
            .unwrap();
        let result = sandbox
            .run_cli(
                &String::from_utf8(shell_output.stdout)
                    .unwrap()
                    .lines()
                    .collect::<Vec<_>>(),
            )
            .parse_result();
        assert_eq!(result["partitions"].as_array().unwrap().len(), 20);
    }
}

#[test]
fn explicit_options_yield_same_rows() {
    let sandbox = create_report_sandbox();
    sandbox.write_file(
        "de.csv",
        "Bericht\n\nTag;Betrag;Nr\n01.07.2026;1.234,5;007\n02.07.2026;-;8\nSumme;1.234,5;\n",
    );
    sandbox.write_file("us.csv", "7/1/2026 10:00,\"1,000\"\n7/13/2026 11:30,2\n");
    sandbox.write_file(
        "in.json",
        r#"[{"a": {"b": [1, 2], "c d": "2026-07-01"}, "e": 1}, {"e": "x"}]"#,
    );
    for name in ["отчёт 7.xlsx", "de.csv", "us.csv", "in.json"] {
        let result = sandbox.run_cli(&["inspect", name, "--json"]).parse_result();
        let options = &result["files"][0]["read_options"];
        assert!(options["types"].is_object());
        assert_eq!(
            sandbox
                .load_with_read_options(name, options)
                .assert_success()
                .stdout,
            sandbox.load_to_stdout(&[name]).assert_success().stdout,
            "{options}"
        );
    }
}

#[test]
fn json_report_describes_file() {
    let result = Sandbox::with_file("in.csv", "Title\na,n\nx,1\ny,\n")
        .run_cli(&["inspect", "in.csv", "--json"])
        .parse_result();
    let file = &result["files"][0];
    assert_eq!(
        Value::from_iter(["path", "format", "rows"].map(|key| file[key].clone())),
        json!(["in.csv", "csv", 2])
    );
    let columns = json!([{"name": "a", "type": "VARCHAR", "nulls": 0}, {"name": "n", "type": "BIGINT", "nulls": 1}]);
    assert_eq!(
        [&file["columns"], &file["left_out"][0]["role"]],
        [&columns, &json!("title")]
    );
}

#[test]
fn preview_is_printed_when_file_is_rejected() {
    let sandbox = Sandbox::with_file("in.csv", "item,mass\ntea,1\ncoffee,3,4\n");
    assert_snapshot!(sandbox.run_cli(&["inspect", "in.csv"]), @r#"
    exit 3
    --- stdout
    in.csv
      csv, not read

           A       B     C
      1    item    mass
      2    tea     1
      3    coffee  3     4
    --- stderr
    error: in.csv, line 3: "coffee,3,4" has 3 fields, and the table has 2
    hint: correct the line: quote the value that holds the delimiter, or remove the extra field; --rejects sets bad rows aside
    "#);
}

const TWO_TABLES: &str =
    "Sales\nitem,Jan,Feb\ntea,$1,$2\nmilk,$3,$4\n\nReturns\nreason,cases\nlate,1\n";

#[test]
fn all_tables_are_drawn_when_none_is_selected() {
    let sandbox = Sandbox::with_file("in.csv", TWO_TABLES);
    assert_snapshot!(sandbox.run_cli(&["inspect", "in.csv"]), @r#"
    exit 3
    --- stdout
    in.csv
      csv, not read

      table 1: A2:C4 "Sales" with columns "item", "Jan", "Feb"

                 A     B    C
      1  title   Sales
      2  header  item  Jan  Feb
      3  data    tea   $1   $2
      4  data    milk  $3   $4

      table 2: A7:B8 "Returns" with columns "reason", "cases"

                 A       B
      6  title   Returns
      7  header  reason  cases
      8  data    late    1
    --- stderr
    error: in.csv: found 2 tables: 1) A2:C4 "Sales" with columns "item", "Jan", "Feb"; 2) A7:B8 "Returns" with columns "reason", "cases"
    hint: set read_options.table to a position from 1, or to text from one table's title or header; read_options.range also selects one, and with header: true reads all its rows as one table
    "#);
    assert_snapshot!(sandbox.run_cli(&["inspect", "in.csv", "--read-options", r#"{"table": 1}"#]), @r#"
    exit 0
    --- stdout
    in.csv
      csv, 2 rows, 3 columns, 4 skipped

      table 1: A2:C4 "Sales" with columns "item", "Jan", "Feb"
      table 2: A7:B8 "Returns" with columns "reason", "cases"

                 A     B    C
      1  title   Sales
      2  header  item  Jan  Feb
      3  data    tea   $1   $2
      4  data    milk  $3   $4

      column  type        first values
      item    VARCHAR     tea · milk
      Jan     BIGINT ($)  1 · 3
      Feb     BIGINT ($)  2 · 4

    To load
      tablefile load in.csv --read-options '{"table":1}' --dest out/

    For one row for each period, add
      --read-options '{"unpivot":{"keep":["item"],"names":["period"],"value":"value"}}'

    To hold later files to these columns
      tablefile init in.csv --read-options '{"table":1}' --out contract.yaml
    "#);
}

#[test]
fn json_lists_tables_and_error_of_every_file() {
    let sandbox = Sandbox::with_file("in/a.csv", TWO_TABLES);
    let run = sandbox
        .write_file("in/b.csv", "id,n\n1,2\n")
        .run_cli(&["inspect", "in", "--json"]);
    assert_eq!(run.exit_code, 3, "{run}");
    let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    let [failed, read] = report["files"].as_array().unwrap().as_slice() else {
        panic!("expected two files in {report}");
    };
    assert!(failed["error"].as_str().unwrap().contains("found 2 tables"));
    assert_eq!(
        failed["tables"][1],
        json!({"range": "A7:B8", "title": "Returns", "columns": ["reason", "cases"]})
    );
    assert_eq!(
        read["tables"],
        json!([{"range": "A1:B2", "title": null, "columns": ["id", "n"]}])
    );
    assert_eq!(read.get("error"), None);
}

#[test]
fn multiple_files_show_union_or_schema_mismatch() {
    let sandbox = Sandbox::with_file("in/a.csv", "dt,n\n2026-07-01,1\n");
    assert_snapshot!(sandbox.write_file("in/b.csv", "N,DT\n1.5,2026-07-02\n").run_cli(&["inspect", "in"]), @r"
    exit 0
    --- stdout
    in/a.csv
      csv, 1 row, 2 columns

                 A           B
      1  header  dt          n
      2  data    2026-07-01  1

      column  type    first values
      dt      DATE    2026-07-01
      n       BIGINT  1

    in/b.csv
      csv, 1 row, 2 columns

                 A    B
      1  header  N    DT
      2  data    1.5  2026-07-02

      column  type    first values
      N       DOUBLE  1.5
      DT      DATE    2026-07-02

    Together: 2 rows
      column  type
      dt      DATE
      n       DOUBLE

    To load
      tablefile load in --partition-by dt --dest out/

    To hold later files to these columns
      tablefile init in --out contract.yaml
    ");
    let report = sandbox
        .write_file("in/c.csv", "dt,k\n2026-07-03,1\n")
        .run_cli(&["inspect", "in"])
        .assert_success()
        .stdout;
    assert!(
        report.contains("union_by_name") && !report.contains("tablefile load"),
        "{report}"
    );
}

#[test]
fn long_type_is_printed_in_full_below_columns() {
    let sandbox = Sandbox::with_file(
        "in.json",
        r#"{"id": 1, "users": [{"name": "Анна", "address": {"city": "Тверь"}}], "x": null}"#,
    );
    assert_snapshot!(sandbox.with_env("COLUMNS", 50).run_cli(&["inspect", "in.json"]), @r#"
    exit 0
    --- stdout
    in.json
      json, 1 row, 3 columns

      column  type         nulls  first values
      id      BIGINT              1
      users   STRUCT(…)[]         [{'name': Анна, 'ad…
      x       JSON         1      NULL

      users is STRUCT("name" VARCHAR, "address"
        STRUCT("city" VARCHAR))[]

    To load
      tablefile load in.json --dest out/

    To hold later files to these columns
      tablefile init in.json --out contract.yaml
    "#);
}

#[test]
fn cells_are_printed_as_stored() {
    let sandbox = Sandbox::with_file(
        "in.xlsx",
        build_workbook([build_sheet(
            "S",
            json!([[], [null, "Title"], [null, 1.5, {"t": "2026-07-01"}]]),
        )]),
    );
    let cells = json!({"sheet": "S", "rows": [["Title", null], [1.5, {"t": "2026-07-01"}]]});
    assert_eq!(
        sandbox
            .run_cli(&["inspect", "in.xlsx", "--cells"])
            .parse_result(),
        cells
    );
}
