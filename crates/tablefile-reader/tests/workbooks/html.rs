use serde_json::{Value, json};
use tablefile_reader::{Limits, ReadErrorKind, ReadOptions, ReaderBuilder};

use crate::layout_support::{ReadResult, read_file, read_with_builder, read_with_options};
use crate::{list_cells, list_row_formats, read_sheet};

const SALES: &str = "<table><tr><th>item<th>units<tr><td>tea<td>3<tr><td>coffee<td>4</table>";

fn read_html(html: &str) -> ReadResult {
    read_file("in.xls", html)
}

fn create_sales_json() -> Value {
    json!([["item", "units"], ["tea", 3], ["coffee", 4]])
}

fn list_html_cells(html: &str) -> Vec<String> {
    list_cells(&read_sheet(html.as_bytes(), json!({})).unwrap())
}

/// Lists the cells of a row below a header.
fn list_row_cells(head: &str, cells: &str) -> Vec<String> {
    list_html_cells(&format!("{head}<table><tr><th>a<th>b<tr>{cells}</table>")).split_off(2)
}

#[test]
fn text_is_what_a_browser_displays() {
    let cells = "<td>\n a \t<b>&amp;</b>&#1078;&nbsp;<td>&nbsp;<td><p>b</p><p>c<br><br>d</p><script>'<td>'</script>\
        <td>100<sup>1</sup><td><input value=7><td><select><option>x<option selected>y</select><td><pre>e  f</pre>";
    assert_eq!(
        list_row_cells("", cells),
        [
            r#"A2=Field("a &ж")"#,
            r#"C2=Field("b\nc\n\nd")"#,
            r#"D2=Field("100¹")"#,
            r#"E2=Field("7")"#,
            r#"F2=Field("y")"#,
            r#"G2=Field("e  f")"#
        ]
    );
}

#[test]
fn spans_are_merged_cells() {
    let html = "<table><thead><tr><th rowspan=2>store<th colspan=2>sales<tr><th>units<th>cost\
        <tbody><tr><td rowspan=0>North<td>1<td>2<tr><td>3<td>4<tbody><tr><td>South<td>5<td>6</table>";
    assert_eq!(
        read_with_options("in.html", html, json!({"fill_merged": true})).to_json(),
        json!([
            ["store", "sales units", "sales cost"],
            ["North", 1, 2],
            ["North", 3, 4],
            ["South", 5, 6]
        ])
    );
    assert_eq!(read_html(html).to_rows()[1], json!([null, 3, 4]));
}

#[test]
fn bold_and_indents_are_row_formats() {
    let html = "<style>.Group {font-weight: 700}</style><table><tr><th>a<th>b<tr class=group><td>c<td>1\
        <tr><td style='padding-left:16px'>d<td>2<tr><td>&nbsp;&nbsp;e<td>3<tr><td><strong>f</strong><td>4\
        <tr><td>g <b>h</b><td>5</table>";
    assert_eq!(
        list_row_formats(&read_sheet(html.as_bytes(), json!({})).unwrap()),
        ["1 bold", "2 bold", "3 indent=2", "4 indent=1", "5 bold"]
    );
}

#[test]
fn footer_is_below_the_body_and_its_total_is_checked() {
    let create_page = |total| {
        SALES.replace(
            "<tr><td>tea",
            &format!("<tfoot><tr><td>Total<td>{total}<tbody><tr><td>tea"),
        )
    };
    assert_eq!(read_html(&create_page(7)).to_json(), create_sales_json());
    read_html(&create_page(9)).assert_fails(ReadErrorKind::AmbiguousLayout, &["skip_footer"]);
}

#[test]
fn data_table_is_found_among_text_and_layout_tables() {
    let menu = "<table><tr><td><a href=/>Home</a><td><a href=/r>Reports</a></table>";
    let properties = "<table><tr><th>Account:<td>4711<tr><th>Period:<td>July</table>";
    let rows = "<table><tr><td>tea<td>3</table><table><tr><td>coffee<td>4</table>";
    for html in [
        format!("<title>Sales</title><h1>Sales</h1><p>July 2026{SALES}<p>Privacy<p>Terms"),
        format!(
            "<table><tr><td colspan=2>{menu}<tr><td>Search<td><h2>Sales</h2>{SALES}<tr><td>Imprint<td>Terms</table>"
        ),
        format!("{menu}{properties}{SALES}{menu}"),
        format!(
            "<table><tr><th>item<th>units</table>{}",
            SALES.replace("<tr><th>item<th>units", "")
        ),
        format!("<table><tr><td>item<td>units</table>{rows}"),
        SALES.replace(
            "<tr><td>coffee",
            "</table><p>Page 2<table><tr><th>item<th>units<tr><td>coffee",
        ),
        SALES.replace("tea", "<table><tr><td>tea</table>"),
        SALES.replace("<tr><th>", "<caption>Sales</caption><tr><th>"),
        SALES.replace(
            "</table>",
            "<tr><td colspan=2><table><tr><td>1<td><a>2</a></table></table>",
        ),
        SALES.replace("</table>", "</body></html>"),
        format!(
            "{}Sales<br>{}",
            "\r\n".repeat(2000),
            SALES.replace("td", "TD")
        ),
    ] {
        assert_eq!(read_html(&html).to_json(), create_sales_json(), "{html}");
    }
}

#[test]
fn several_tables_are_selected_by_position_or_title() {
    let stock = "<table><tr><th>store<th>city<th>area<tr><td>North<td>Oslo<td>80<tr><td>South<td>Rome<td>95</table>";
    for html in [
        format!("<h2>Stores</h2>{stock}<h2>Sales</h2>{SALES}"),
        stock.replace(
            "95",
            &format!(
                "95{}",
                SALES.replace("<tr><th>", "<caption>Sales</caption><tr><th>")
            ),
        ),
    ] {
        read_html(&html).assert_fails(ReadErrorKind::AmbiguousLayout, &["table"]);
        let read_table =
            |table| read_with_options("in.xls", &html, json!({"table": table})).to_json();
        assert_eq!(read_table(json!(2)), create_sales_json());
        assert_eq!(read_table(json!("units")), create_sales_json());
    }
    let html = format!("<h2>Stores</h2>{stock}<h2>Sales</h2>{SALES}");
    assert_eq!(
        read_with_options("in.xls", html, json!({"table": "Sales"})).to_json(),
        create_sales_json()
    );
}

#[test]
fn header_alone_and_single_column_are_tables() {
    for html in [
        "<h1>Sales</h1><table><tr><th>item<th>units</table>",
        "<table><tr><td>item<td>units</table>",
    ] {
        assert_eq!(read_html(html).to_json(), json!([["item", "units"]]));
    }
    assert_eq!(
        read_html("<h1>Ids</h1><table><tr><td>id<tr><td>7<tr><td>8</table>").to_json(),
        json!([["id"], [7], [8]])
    );
}

#[test]
fn page_with_no_data_table_is_an_error_that_says_html() {
    for html in [
        "<!DOCTYPE html><title>502 Bad Gateway</title><h1>Bad Gateway</h1>",
        "<html><table><tr><th>Error<tr><td>Your session has expired</table>",
        "<html><h1>Error</h1><table><tr><td>503<td>Service unavailable</table>",
        "<html><table><tr><th>Module<td>Core<tr><th>Code<td>404</table>",
        &format!("<html><input type=PASSWORD>{SALES}"),
    ] {
        read_html(html).assert_fails(ReadErrorKind::UnsupportedFormat, &["in.xls", "HTML"]);
        read_with_options("in.csv", html, json!({"delim": ";"}))
            .assert_fails(ReadErrorKind::UnsupportedFormat, &["HTML"]);
    }
}

#[test]
fn page_that_is_cut_anywhere_in_its_table_is_an_error() {
    for length in "<table><tr>".len()..SALES.len() {
        read_html(&SALES[..length]).assert_fails(ReadErrorKind::CorruptInput, &["cut off"]);
    }
}

#[test]
fn encoding_is_declared_configured_or_utf8() {
    let table = b"<table><tr><th>a<th>b<tr><td>\xC6<td>1</table>";
    let read_bytes = |head: &str, options| {
        read_with_options("in.xls", [head.as_bytes(), table].concat(), options)
    };
    let expected = [json!(["Ж", 1])];
    for head in [
        "<meta charset=windows-1251>",
        "<META HTTP-EQUIV='Content-Type' CONTENT='text/html; charset=CP1251'>",
        "<?xml version='1.0' encoding='windows-1251'?><html>",
    ] {
        assert_eq!(read_bytes(head, json!({})).to_rows(), expected);
    }
    for head in ["<html>\n", "<meta charset=utf-8>\n"] {
        read_bytes(head, json!({}))
            .assert_fails(ReadErrorKind::CorruptInput, &["line 2", "encoding"]);
        assert_eq!(
            read_bytes(head, json!({"encoding": "cp1251"})).to_rows(),
            expected
        );
    }
    read_bytes("<meta charset=klingon>", json!({}))
        .assert_fails(ReadErrorKind::CorruptInput, &["klingon", "encoding"]);

    let with_bom = format!("\u{FEFF}<meta charset=unicode>{SALES}");
    let utf16: Vec<u8> = with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_file("in.xls", utf16).to_json(), create_sales_json());
}

#[test]
fn stored_numbers_follow_their_format() {
    let head = r#"<style><!-- td {mso-number-format:General} .xl1 {mso-number-format:"\@"}
        .xl2 {mso-number-format:"mmm\\-yy"} .xl3 {mso-number-format:00000} --></style>"#;
    let cells = r#"<td class=xl1>123<td class=xl2 x:num="25570">Jan-70<td x:num="0.12345">12%<td class=xl3 x:num="12">00012
        <td class=external x:num="25570">02.01.1970<td x:num>1.234<td sdval="25570" sdnum="1031;0;TT.MM.JJ">02.01.70"#;
    assert_eq!(
        list_row_cells(head, cells),
        [
            r#"A2=Text("123")"#,
            "B2=Date(1)",
            "C2=Number(0.12345)",
            r#"D2=Field("00012")"#,
            r#"E2=Field("02.01.1970")"#,
            "F2=Number(1.234)",
            "G2=Date(1)"
        ]
    );
}

fn build_frameset(names: &[&str]) -> String {
    let declare_sheet = |name| {
        format!(
            r#"<x:ExcelWorksheet><x:Name>{name}</x:Name><x:WorksheetSource HRef="a_files/{name}.htm"/></x:ExcelWorksheet>"#
        )
    };
    let sheets: String = names.iter().map(declare_sheet).collect();
    format!(
        "<html><head><!--[if gte mso 9]><xml>{sheets}</xml><![endif]--></head><frameset></frameset></html>"
    )
}

#[test]
fn frameset_is_an_error_that_names_a_sheet_file() {
    read_html(&build_frameset(&["Sales"])).assert_fails(
        ReadErrorKind::UnsupportedFormat,
        &["frameset", "a_files/Sales.htm"],
    );
}

fn build_mhtml(parts: &[(&str, &str, &str)]) -> String {
    let mut text =
        "MIME-Version: 1.0\r\nContent-Type: multipart/related; boundary=\"next\"\r\n\r\n"
            .to_owned();
    for (location, content_type, content) in parts {
        text += &format!(
            "--next\r\nContent-Location: file:///C:/{location}\r\nContent-Transfer-Encoding: quoted-printable\r\n\
            Content-Type: {content_type}\r\n\r\n{}\r\n",
            content.replace('=', "=3D").replace('Ж', "=C6=\r\n")
        );
    }
    text + "--next--\r\n"
}

#[test]
fn mhtml_has_the_sheets_and_the_styles_of_its_parts() {
    let hidden = format!("<html><!--<x:Visible>SheetHidden</x:Visible>-->{SALES}");
    let mhtml = build_mhtml(&[
        ("a.htm", "text/html", &build_frameset(&["Draft", "Codes"])),
        (
            "a_files/style.css",
            "text/css",
            r".text {mso-number-format:'\@'}",
        ),
        ("a_files/Draft.htm", "text/html", &hidden),
        (
            "a_files/Codes.htm",
            "text/html; charset=\"windows-1251\"",
            "<table><tr><th>name<th>code<tr><td>Ж<td class=text>12</table>",
        ),
    ]);
    assert_eq!(
        read_html(&mhtml).to_json(),
        json!([["name", "code"], ["Ж", "12"]])
    );
    assert_eq!(
        read_with_options("in.mht", &mhtml, json!({"sheet": "Draft"})).to_json(),
        create_sales_json()
    );
    read_html(&mhtml.replace("--next--", ""))
        .assert_fails(ReadErrorKind::CorruptInput, &["MHTML", "cut off"]);
    assert_eq!(
        read_html(&build_mhtml(&[("a.htm", "text/html", SALES)])).to_json(),
        create_sales_json()
    );
}

#[test]
fn page_beyond_a_limit_is_an_error() {
    let wide = format!("<table>{}</table>", "<td colspan=1000>a".repeat(18));
    for (html, limits) in [
        (SALES, json!({"cells": 5})),
        (SALES, json!({"cell_bytes": 5})),
        (&"<table><tr><td>".repeat(101), json!({})),
        (&wide, json!({})),
    ] {
        let options = ReadOptions::from_limits(Limits::from_json(&limits).unwrap());
        read_with_builder("in.xls", html, ReaderBuilder::new(options))
            .assert_fails(ReadErrorKind::LimitExceeded, &[]);
    }
}

#[test]
fn hidden_text_in_a_cell_is_dropped_unless_excel_hid_it() {
    let head =
        "<style>@media print {.a {color: red} .wide {display: none}} .key {display: none}</style>";
    let cells = "<td><span style='display:none'><span>0</span>07</span>1<td><div class=key>07</div>2\
        <td><span hidden>07</span>3<td><span class=wide>4</span><td>5<span hidden>07<td style='display:none'>6";
    let expected: Vec<_> = ('A'..='F')
        .zip(1..)
        .map(|(column, value)| format!(r#"{column}2=Field("{value}")"#))
        .collect();
    assert_eq!(list_row_cells(head, cells), expected);
    assert_eq!(
        list_row_cells(
            "<html xmlns:x='urn:schemas-microsoft-com:office:excel'>",
            "<td>cof<span style='display:none'>fee</span>"
        ),
        [r#"A2=Field("coffee")"#]
    );
}

#[test]
fn checkboxes_cdata_and_struck_out_text_keep_their_values() {
    let cells = "<td><input type=checkbox checked disabled><td> <input type=checkbox disabled> <td><input type=checkbox>\
        <td><![CDATA[a&b]]><td><s>10</s>8";
    assert_eq!(
        list_row_cells("", cells),
        [
            r#"A2=Field("true")"#,
            r#"B2=Field("false")"#,
            r#"D2=Field("a&b")"#,
            r#"E2=Field("10 8")"#
        ]
    );
}

#[test]
fn unescaped_bracket_that_consumes_cell_text_is_an_error() {
    for text in ["size<M</td>", "a <b or c</td>"] {
        read_html(&SALES.replace("tea", text))
            .assert_fails(ReadErrorKind::CorruptInput, &["row 2", "&lt;"]);
    }
    assert_eq!(list_row_cells("", "<td>a <5</td>"), [r#"A2=Field("a <5")"#]);
}

#[test]
fn text_between_two_parts_of_a_table_is_not_a_row() {
    let read_parts = |text: &str| {
        read_html(&format!(
            "{SALES}<p>{text}<table><tr><td>milk<td>5<tr><td>rice<td>8</table>"
        ))
        .to_rows()
    };
    assert_eq!(
        read_parts("Groceries"),
        [
            json!(["tea", 3, null]),
            json!(["coffee", 4, null]),
            json!(["milk", 5, "Groceries"]),
            json!(["rice", 8, "Groceries"])
        ]
    );
    assert_eq!(
        read_parts("Page 2")[2..],
        [json!(["milk", 5]), json!(["rice", 8])]
    );
}

#[test]
fn utf8_that_declares_a_single_byte_encoding_is_an_error() {
    let html = format!("<meta charset=iso-8859-1>{}", SALES.replace("tea", "thé"));
    read_html(&html).assert_fails(ReadErrorKind::CorruptInput, &["iso-8859-1", "\"utf-8\""]);
    assert_eq!(
        read_with_options("in.xls", &html, json!({"encoding": "utf-8"})).to_rows()[0],
        json!(["thé", 3])
    );
    assert_eq!(
        read_html(&html.replace('é', "&eacute;")).to_rows()[0],
        json!(["thé", 3])
    );
}
