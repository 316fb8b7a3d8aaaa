//! Titles, headers, and the rows that options exclude.

use serde_json::json;

use crate::assert_roles;
use crate::layout_support::read_csv;

#[test]
fn titles_and_metadata_are_skipped() {
    assert_roles(
        json!({}),
        &[
            ("Sales / id,n / 1,2", "thd"),
            (
                "Sales / Currency:,EUR // day,item,n / 2026-07-01,tea,2",
                "tt.hd",
            ),
            ("People / city,name,role / Oslo,Ann,chef", "thd"),
            ("Sales / id,name", "th"),
            (
                "Account,Main / Currency,USD // day,n / 2026-07-01,1.5 / 2026-07-02,2.5",
                "tt.hdd",
            ),
            (
                "Account,123456 / Opened,2026-01-01 / Owner,Ann // day,item,n / 2026-07-01,a,1 / 2026-07-02,b,2",
                "ttt.hdd",
            ),
            (
                "Account,123456 / Owner,Ann / day,item,n / 2026-07-01,a,1 / 2026-07-02,b,2",
                "tthdd",
            ),
            (
                "From:,2026-07-01,To:,2026-07-31 / day,item,n,cost / 2026-07-01,a,1,2.5 / 2026-07-02,b,2,3.5",
                "thdd",
            ),
            (
                "Payout summary,,,Seller copy / day,item,n,cost / 2026-07-01,a,1,2.5 / 2026-07-02,b,2,3.5",
                "thdd",
            ),
            (
                ",Sales report,, // day,item,n,cost / 2026-07-01,a,1,2.5 / 2026-07-02,b,2,3.5",
                "t.hdd",
            ),
            (
                "Report,Staff / Region,North // name,role,city,team / Ann,chef,Oslo,a1 / Bob,cook,Rome,b1",
                "tt.hdd",
            ),
            ("Sales report,, / ,Jan,Feb / North,1,2 / South,3,4", "thdd"),
            (
                "Created as a dataset,Sample 12 on Monday, at noon / cm,A / 4000.5,0.5 / 3999.5,0.25",
                "thdd",
            ),
            (
                ",,Spending of the office in July,, / day,item,n,cost / 2026-07-01,a,1,2.5",
                "thd",
            ),
            ("Numbers // n / 1 / 2", "t.hdd"),
        ],
    );
}

#[test]
fn header_includes_every_row_that_labels_columns() {
    for (text, expected) in [
        (
            "State,Exports,,Imports,\n,Tons,Value,Tons,Value\nOhio,1,2,3,4\nUtah,5,6,7,8",
            "State|Exports Tons|Exports Value|Imports Tons|Imports Value",
        ),
        (
            ",2025,,2026,\nState,Tons,Value,Tons,Value\nOhio,1,2,3,4\nUtah,5,6,7,8",
            "State|2025 Tons|2025 Value|2026 Tons|2026 Value",
        ),
        (
            "State,Tons,,Value,\n,2025,2026,2025,2026\nOhio,1,2,3,4",
            "State|Tons 2025|Tons 2026|Value 2025|Value 2026",
        ),
        (
            "id,mass,length\n,(kg),(m)\n1,2,3\n2,3,4",
            "id|mass (kg)|length (m)",
        ),
        ("item,share,cost\n,%,$\na,2,3\nb,3,4", "item|share %|cost $"),
        (
            "time,speed,mass\ns,m/s,kg\n0.5,2,3\n1.5,3,4",
            "time s|speed m/s|mass kg",
        ),
        (
            "Contract,Shipper,Base,Fuel\nNumber,Name,Rate,Rate\n8255,Alder,0.3,0.1\n8256,Birch,0.4,0.2",
            "Contract Number|Shipper Name|Base Rate|Fuel Rate",
        ),
        (
            "Country,2024,2025,2026\nChile,1990,2010,2030\nPeru,220,228,240",
            "Country|2024|2025|2026",
        ),
        (
            "Store,2026-01-01,2026-02-01\nNorth,1,2\nSouth,3,4",
            "Store|2026-01-01|2026-02-01",
        ),
        (",0.5,1.5,2.5\nlow,7,8,9\nhigh,1,2,3", "column0|0.5|1.5|2.5"),
        (
            "no,item,n\n1,2,3\n1,tea,10\n2,milk,20\n3,rice,5",
            "no 1|item 2|n 3",
        ),
        (
            "Name,Address,,\n,Street,City,Country\nAnn,Main St,Oslo,Norway\nBob,High St,Leeds,England",
            "Name|Address Street|Address City|Address Country",
        ),
        (
            "Item,Sales,Sales\nItem,qty,sum\na,1,2\nb,3,4",
            "Item|Sales qty|Sales sum",
        ),
    ] {
        assert_eq!(
            read_csv(text).list_column_names().join("|"),
            expected,
            "{text}"
        );
    }
}

#[test]
fn unusual_first_data_row_is_not_header() {
    assert_roles(
        json!({}),
        &[
            ("item,x,y / a,2000,2010 / b,150,30 / c,10,20", "hddd"),
            ("item,n / a,2026 / b,150 / c,10", "hddd"),
            ("a,b,c / 1,2,3 / 4,5,6", "hdd"),
            (
                "name,city,fee / Ann,Oslo,pending / Bob,Rome,5 / Cid,Bern,6",
                "hddd",
            ),
            (
                "name,fee,tax / Ann,unknown,unknown / Bob,5,1 / Cid,6,2",
                "hddd",
            ),
            ("name,fee,tax / Ann,, / Bob,5,1 / Cid,6,2", "hddd"),
            ("name,fee,tax / Ann,n/a,- / Bob,5,1 / Cid,6,2", "hddd"),
            ("id,name,city / ,Ann,Oslo / 2,Bob,Rome / 3,Cid,Bern", "hddd"),
            (
                "item,Jan,Feb / Rent,\"(1,000)\",\"(1,000)\" / Sales,5.5,6.5",
                "hdd",
            ),
            ("name,role,, / Ann,chef,, / Bob,cook,,", "hdd"),
            ("name,born,died / Ann,1901,1980 / Bob,1910,1999", "hdd"),
            ("year,n / 2024,5 / 2025,6", "hdd"),
        ],
    );
}

#[test]
fn first_row_of_codes_under_numbered_columns_is_data() {
    assert_roles(
        json!({}),
        &[(
            ",6,9,15,47 / Oak,N,N,T,V / Elm,N,N,T,A / Ash,N,S,T,V / Fir,N,N,T,V / Yew,N,N,A,V",
            "hddddd",
        )],
    );
}

#[test]
fn status_in_every_column_of_first_row_is_data() {
    assert_roles(
        json!({}),
        &[
            (
                "name,math,art / Ann,absent,absent / Bob,60,90 / Cy,70,50 / Di,55,40",
                "hdddd",
            ),
            ("name,height,weight / ,cm,cm / Bob,60,90 / Cy,70,50", "hhdd"),
        ],
    );
}

#[test]
fn repeated_header_continues_table() {
    assert_roles(
        json!({}),
        &[
            ("a,n / x,1 / \u{feff}a,n / y,2", "hdrd"),
            ("name,role / Ann,chef / name,role / Bob,cook", "hdrd"),
            (
                "Ledger / a,n / x,1 / Page 1 of 2 // Ledger / a,n / y,2 / Page 2 of 2",
                "thdn.rrdn",
            ),
            (
                "a,Sales, / ,qty,sum / x,1,2 // a,Sales, / ,qty,sum / y,3,4 / Total,4,6",
                "hhd.rrdT",
            ),
            (
                "a,n / x,1 / y,2 / Subtotal,3 / a,n / z,4 / w,5 / Subtotal,9",
                "hddTrddT",
            ),
        ],
    );
}

#[test]
fn options_exclude_rows_by_position() {
    assert_roles(
        json!({"skip": 1, "skip_after_header": 1, "skip_footer": 1}),
        &[("title / a,n / u,v / x,1 / y,2", "shsds")],
    );
    assert_roles(
        json!({"skip_after_header": 1}),
        &[("id,mass,length / ,kg,mm / 1,2,3", "hsd")],
    );
    assert_roles(
        json!({"header_rows": 1}),
        &[("id,mass,length / ,kg,mm / 1,2,3", "hdd")],
    );
    assert_roles(
        json!({"stop_at_empty": true}),
        &[
            ("a,n / x,1 // y,2 / z,3", "hd.ss"),
            (
                "a,n / x,1 / y,2 / Total,3 // b,m,k / z,3,4 / w,5,6",
                "hddT.sss",
            ),
        ],
    );
}

#[test]
fn zero_padded_code_above_another_is_not_a_label() {
    assert_roles(
        json!({}),
        &[
            ("0001,Ann / 0022,Bob / 0023,Eve", "ddd"),
            ("0998,Ann / 0999,Bob / 1000,Eve", "ddd"),
            ("0001 / 0022 / 0023", "ddd"),
            ("store,001,002 / North,120,130 / South,140,150", "hdd"),
            ("code,name / 0022,Bob / 0023,Eve", "hdd"),
        ],
    );
    assert_roles(json!({"header": true}), &[("0001,Ann / 0022,Bob", "hd")]);
}
