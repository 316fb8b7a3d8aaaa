//! Decorates a random table with everything that reports have besides data.

use jiff::civil::date;
use serde_json::{Value, json};

use crate::cells::{ColumnKind, ReportCell, generate_column_kinds, generate_data_row};
use crate::support::SeededRng;

pub struct Report {
    pub column_names: Vec<String>,
    /// With the label of its group last, if the table has groups.
    pub data_rows: Vec<Vec<ReportCell>>,
    /// Every row as it is saved. A blank row has no cells.
    pub saved_rows: Vec<Vec<ReportCell>>,
    pub header_row_count: usize,
    pub read_options: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Grouping {
    None,
    Subtotals,
    QualifiedSubtotals,
    HeadingsWithColons,
    HeadingsWithTotals,
    Pages,
}

const GROUPINGS: [Grouping; 7] = [
    Grouping::None,
    Grouping::None,
    Grouping::Subtotals,
    Grouping::QualifiedSubtotals,
    Grouping::HeadingsWithColons,
    Grouping::HeadingsWithTotals,
    Grouping::Pages,
];

pub fn generate_report(rng: &mut SeededRng, row_count: usize) -> Report {
    let kinds = generate_column_kinds(rng);
    let rows: Vec<_> = (0..row_count)
        .map(|index| generate_data_row(&kinds, index == 0, rng))
        .collect();
    let (header_rows, column_names) = generate_header(&kinds, rng);
    let mut report = Report {
        column_names,
        data_rows: Vec::new(),
        saved_rows: generate_title_rows(rng),
        header_row_count: header_rows.len(),
        read_options: json!({}),
    };
    report.saved_rows.extend_from_slice(&header_rows);
    let grouping = rng.choose_item(&GROUPINGS);
    let has_leading_total = grouping == Grouping::None && row_count > 1 && rng.is_one_in(3);
    if has_leading_total {
        report
            .saved_rows
            .push(build_total_row("Total", &kinds, &rows));
    }
    report.add_body(&rows, &kinds, &header_rows, grouping, rng);
    if !has_leading_total && rng.is_one_in(2) {
        let label = rng.choose_item(&[
            "Total",
            "Итого:",
            "GRAND TOTAL",
            "Summe",
            "Total (EUR)",
            "Report Total",
        ]);
        report
            .saved_rows
            .push(build_total_row(label, &kinds, &rows));
    }
    report.add_notes(row_count, rng);
    if row_count > 2 {
        report.add_other_table(kinds.len(), rng);
    }
    report
}

impl Report {
    fn add_body(
        &mut self,
        rows: &[Vec<ReportCell>],
        kinds: &[ColumnKind],
        header_rows: &[Vec<ReportCell>],
        grouping: Grouping,
        rng: &mut SeededRng,
    ) {
        let has_headings = matches!(
            grouping,
            Grouping::HeadingsWithColons | Grouping::HeadingsWithTotals
        );
        if has_headings {
            self.column_names.push("_group".to_owned());
        }
        let has_blank_rows = rng.is_one_in(2);
        let mut remaining = rows;
        while !remaining.is_empty() {
            let group_size = rng
                .next_in_range(1..4 + rows.len() / 3)
                .min(remaining.len());
            let (group, rest) = remaining.split_at(group_size);
            let name = format!("Region {}", remaining.len());
            match grouping {
                Grouping::HeadingsWithColons => self.push_texts(&[&format!("{name}:")]),
                Grouping::HeadingsWithTotals => self.push_texts(&[&name]),
                Grouping::Pages if remaining.len() < rows.len() => {
                    self.saved_rows.extend_from_slice(header_rows)
                }
                _ => {}
            }
            self.saved_rows.extend_from_slice(group);
            let total_label = match grouping {
                Grouping::Subtotals => Some("Subtotal".to_owned()),
                Grouping::QualifiedSubtotals => Some(format!("{name} Total")),
                Grouping::HeadingsWithTotals => Some(format!("Total {name}")),
                _ => None,
            };
            self.saved_rows
                .extend(total_label.map(|label| build_total_row(&label, kinds, group)));
            if has_blank_rows && rng.is_one_in(2) {
                self.saved_rows.push(Vec::new());
            }
            let label = has_headings.then_some(ReportCell::Text(name));
            self.data_rows.extend(
                group
                    .iter()
                    .map(|row| row.iter().chain(&label).cloned().collect()),
            );
            remaining = rest;
        }
    }

    fn add_notes(&mut self, row_count: usize, rng: &mut SeededRng) {
        match rng.next_in_range(0..6) {
            0 => {
                self.saved_rows.push(Vec::new());
                self.push_texts(&["These figures are provisional."]);
            }
            1 => {
                self.push_texts(&["Source: state registers"]);
                self.push_texts(&["* Estimated by the office"]);
            }
            2 => self.push_texts(&[&format!("({row_count} rows affected)")]),
            _ => {}
        }
    }

    fn add_other_table(&mut self, column_count: usize, rng: &mut SeededRng) {
        let mut other = vec![vec![
            ReportCell::from_text("reason"),
            ReportCell::from_text("cases"),
            ReportCell::from_text("refund"),
        ]];
        for (reason, count) in [
            ("late", 3),
            ("lost", 14),
            ("damaged", 159),
            ("recalled", 26),
        ] {
            other.push(vec![
                ReportCell::from_text(reason),
                ReportCell::Count(count),
                ReportCell::Cents(count * 250),
            ]);
        }
        match rng.next_in_range(0..8) {
            0 => self.saved_rows.extend(
                [vec![], vec![ReportCell::from_text("Returns")]]
                    .into_iter()
                    .chain(other),
            ),
            1 => drop(
                self.saved_rows
                    .splice(..0, other.into_iter().chain([vec![]])),
            ),
            // Beside rows of data, where it cannot be taken for more columns of the header.
            2 if self.data_rows.len() > 20 => {
                let start = self.saved_rows.len() - 15;
                for (row, cells) in self.saved_rows[start..].iter_mut().zip(other) {
                    row.resize(column_count + 1, ReportCell::Empty);
                    row.extend(cells);
                }
            }
            _ => return,
        }
        self.read_options = json!({"table": self.column_names[1]});
    }

    fn push_texts(&mut self, texts: &[&str]) {
        self.saved_rows.push(
            texts
                .iter()
                .map(|text| ReportCell::from_text(text))
                .collect(),
        );
    }
}

/// Returns the header's rows, and the names that they give.
fn generate_header(
    kinds: &[ColumnKind],
    rng: &mut SeededRng,
) -> (Vec<Vec<ReportCell>>, Vec<String>) {
    let labels: Vec<_> = (0..kinds.len())
        .map(|column| {
            format!(
                "{} {column}",
                rng.choose_item(&["name", "Сумма, ₽", "売上", "Total"])
            )
        })
        .collect();
    let to_row = |texts: &[String]| {
        texts
            .iter()
            .map(|text| {
                if text.is_empty() {
                    ReportCell::Empty
                } else {
                    ReportCell::from_text(text)
                }
            })
            .collect()
    };
    let join = |upper: &str, lower: &str| format!("{upper} {lower}").trim().to_owned();
    match rng.next_in_range(0..4) {
        0 => {
            let units: Vec<_> = kinds
                .iter()
                .map(|kind| {
                    if *kind == ColumnKind::Money {
                        "(EUR)"
                    } else {
                        ""
                    }
                    .to_owned()
                })
                .collect();
            let names = labels
                .iter()
                .zip(&units)
                .map(|(label, unit)| join(label, unit))
                .collect();
            (vec![to_row(&labels), to_row(&units)], names)
        }
        1 => {
            let mut upper = vec![String::new(); kinds.len()];
            upper[1] = "Sales".to_owned();
            let names = labels
                .iter()
                .enumerate()
                .map(|(column, label)| join(if column > 0 { "Sales" } else { "" }, label))
                .collect();
            (vec![to_row(&upper), to_row(&labels)], names)
        }
        _ => (vec![to_row(&labels)], labels),
    }
}

fn generate_title_rows(rng: &mut SeededRng) -> Vec<Vec<ReportCell>> {
    let titles = [
        vec![ReportCell::from_text("Sales report")],
        vec![ReportCell::from_text("Отчёт за июль, 2026")],
        vec![
            ReportCell::from_text("Date:"),
            ReportCell::Date(date(2026, 8, 1)),
        ],
        vec![
            ReportCell::from_text("Currency:"),
            ReportCell::from_text("EUR"),
        ],
        vec![],
    ];
    (0..rng.next_in_range(0..5))
        .map(|_| titles[rng.next_in_range(0..titles.len())].clone())
        .collect()
}

fn sum_column(rows: &[Vec<ReportCell>], column: usize) -> i64 {
    let amounts = rows.iter().map(|row| match row[column] {
        ReportCell::Count(amount) | ReportCell::Cents(amount) => amount,
        _ => 0,
    });
    amounts.sum()
}

fn build_total_row(label: &str, kinds: &[ColumnKind], rows: &[Vec<ReportCell>]) -> Vec<ReportCell> {
    let cells = kinds.iter().enumerate().map(|(column, kind)| match kind {
        _ if column == 0 => ReportCell::from_text(label),
        ColumnKind::Count => ReportCell::Count(sum_column(rows, column)),
        ColumnKind::Money => ReportCell::Cents(sum_column(rows, column)),
        _ => ReportCell::Empty,
    });
    cells.collect()
}
