//! Generates random workbooks whose XML uses every legal variation of syntax.

use tablefile_reader::format_column_letters;

use super::seeded_rng::SeededRng;
use super::workbook_builder::build_zip;

const MAIN_NAMESPACE: &str = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
const RELATIONSHIPS_NAMESPACE: &str =
    "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const TEXT_FRAGMENTS: [&str; 14] = [
    "a", "Total", " ", "&", "<", ">", "\"", "'", "é", "Ж", "漢", "😀", "\n", "_x",
];

/// Writes the XML of an xlsx with one sheet.
pub struct RandomXlsxWriter {
    rng: SeededRng,
    variation_period: usize,
    prefix: &'static str,
    shared_strings: Vec<String>,
}

impl RandomXlsxWriter {
    /// One choice of syntax in `2 * variation_period` differs from Excel's. `prefix` is the
    /// namespace prefix of the elements: `""` or `"x:"`.
    pub fn new(rng: SeededRng, variation_period: usize, prefix: &'static str) -> Self {
        Self {
            rng,
            variation_period,
            prefix,
            shared_strings: Vec::new(),
        }
    }

    pub fn build_workbook(mut self, row_count: usize) -> Vec<u8> {
        let rows = self.write_rows(row_count);
        let sheet_data = self.write_element("sheetData", &[], &rows);
        let shared_strings = self.shared_strings.concat();
        let date1904 = self.rng.choose_item(&["0", "1"]);
        let sheet = self.write_element(
            "sheet",
            &[("name", "R&amp;D"), ("sheetId", "1"), ("r:id", "rId1")],
            "",
        );
        let workbook = self.write_element("workbookPr", &[("date1904", date1904)], "")
            + &self.write_element("sheets", &[], &sheet);
        let formats = ["0", "14", "22"]
            .map(|id| self.write_element("xf", &[("numFmtId", id)], ""))
            .concat();
        let styles = self.write_element("cellXfs", &[], &formats);
        build_zip(&[
            (
                "_rels/.rels",
                &write_relationship("officeDocument", "xl/workbook.xml"),
            ),
            (
                "xl/_rels/workbook.xml.rels",
                &write_relationship("worksheet", "worksheets/sheet1.xml"),
            ),
            (
                "xl/workbook.xml",
                &self.write_document("workbook", &workbook),
            ),
            ("xl/styles.xml", &self.write_document("styleSheet", &styles)),
            (
                "xl/sharedStrings.xml",
                &self.write_document("sst", &shared_strings),
            ),
            (
                "xl/worksheets/sheet1.xml",
                &self.write_document("worksheet", &sheet_data),
            ),
        ])
    }

    fn should_vary(&mut self) -> bool {
        self.rng.is_one_in(self.variation_period) && self.rng.is_one_in(2)
    }

    fn write_element(&mut self, name: &str, attributes: &[(&str, &str)], content: &str) -> String {
        let mut xml = format!("<{}{name}", self.prefix);
        let mut attributes = attributes.to_vec();
        if self.should_vary() {
            self.rng.shuffle_items(&mut attributes);
        }
        for (name, value) in attributes {
            if self.should_vary() {
                xml += &format!("\n\t{name}='{value}'");
            } else {
                xml += &format!(" {name}=\"{value}\"");
            }
        }
        if self.should_vary() {
            xml.push(' ');
        }
        if content.is_empty() && !self.should_vary() {
            xml + "/>"
        } else {
            format!("{xml}>{content}</{}{name}>", self.prefix)
        }
    }

    /// Returns markup that a reader must ignore between elements.
    fn write_padding(&mut self) -> &'static str {
        if !self.should_vary() {
            return "";
        }
        self.rng
            .choose_item(&["\r\n  ", "<!-- <c r=\"A1\"><v>1</v></c> -->", "<?pi ?>"])
    }

    fn write_text(&mut self) -> String {
        let text = generate_text(&mut self.rng);
        let is_varied = self.should_vary();
        let escaped = match self.rng.next_in_range(0..3) {
            _ if !is_varied => quick_xml::escape::escape(&text).into_owned(),
            0 => format!("<![CDATA[{text}]]>"),
            1 => text
                .chars()
                .map(|character| format!("&#{};", u32::from(character)))
                .collect(),
            _ => text
                .chars()
                .map(|character| format!("&#x{:X};", u32::from(character)))
                .collect(),
        };
        let attributes: &[_] = if text.trim() == text {
            &[]
        } else {
            &[("xml:space", "preserve")]
        };
        self.write_element("t", attributes, &escaped)
    }

    fn write_rich_text(&mut self) -> String {
        if !self.rng.is_one_in(5) {
            return self.write_text();
        }
        let bold = self.write_element("b", &[], "");
        let first_run = self.write_element("rPr", &[], &bold) + &self.write_text();
        let second_run = self.write_text();
        let phonetic_guide = self.write_text();
        let mut xml = self.write_element("r", &[], &first_run);
        xml += self.write_padding();
        xml += &self.write_element("r", &[], &second_run);
        xml + &self.write_element("rPh", &[("sb", "0"), ("eb", "1")], &phonetic_guide)
    }

    /// Returns the `s` attribute, the `t` attribute and the value of a random cell.
    fn generate_cell(&mut self) -> (Option<&'static str>, Option<&'static str>, String) {
        let rng = &mut self.rng;
        match rng.next_in_range(0..11) {
            0 => (
                None,
                None,
                rng.next_in_range(0..usize::MAX >> 20).to_string(),
            ),
            1 => (
                Some("0"),
                Some("n"),
                (rng.next_in_range(0..2_000_000) as f64 / 100.0 - 9999.0).to_string(),
            ),
            2 => (
                None,
                None,
                format!("{:E}", f64::from_bits(rng.next_u64() >> 2)),
            ),
            3 => (Some("1"), None, rng.next_in_range(100..60_000).to_string()),
            4 => (
                Some("2"),
                None,
                (rng.next_in_range(9600..5_000_000) as f64 / 96.0).to_string(),
            ),
            5 => (None, Some("b"), rng.next_in_range(0..2).to_string()),
            6 => (
                None,
                Some("e"),
                rng.choose_item(&["#N/A", "#DIV/0!", "#REF!"]).to_owned(),
            ),
            7 => (None, Some("str"), "a &amp; b".to_owned()),
            8 => (Some("1"), None, String::new()),
            9 => (None, Some("inlineStr"), self.write_rich_text()),
            _ => {
                let text = self.write_rich_text();
                let item = self.write_element("si", &[], &text) + self.write_padding();
                self.shared_strings.push(item);
                (
                    None,
                    Some("s"),
                    self.rng
                        .next_in_range(0..self.shared_strings.len())
                        .to_string(),
                )
            }
        }
    }

    fn write_cell(&mut self, address: Option<&str>) -> String {
        let (style, cell_type, value) = self.generate_cell();
        let mut formula = String::new();
        if !matches!(cell_type, Some("s" | "inlineStr")) && self.rng.is_one_in(6) {
            formula = self.write_element("f", &[], "A1&lt;2");
        }
        let content = match cell_type {
            _ if value.is_empty() => value,
            Some("inlineStr") => self.write_element("is", &[], &value),
            _ => formula + self.write_padding() + &self.write_element("v", &[], &value),
        };
        let attributes: Vec<_> = [("r", address), ("s", style), ("t", cell_type)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .collect();
        self.write_element("c", &attributes, &content) + self.write_padding()
    }

    fn write_rows(&mut self, row_count: usize) -> String {
        let mut xml = String::new();
        let mut row_number = 0;
        for _ in 0..row_count {
            row_number += self.rng.choose_item(&[1, 1, 1, 3]);
            let mut cells = String::new();
            let mut column_index = 0;
            for _ in 0..self.rng.next_in_range(0..12) {
                let skipped_count = self.rng.choose_item(&[0, 0, 0, 0, 1, 7]);
                let address = format!(
                    "{}{row_number}",
                    format_column_letters(column_index + skipped_count)
                );
                let has_address = skipped_count > 0 || !self.should_vary();
                cells += &self.write_cell(has_address.then_some(&address));
                column_index += skipped_count + 1;
            }
            xml += &self.write_element(
                "row",
                &[("r", &row_number.to_string()), ("spans", "1:2")],
                &cells,
            );
            xml += self.write_padding();
        }
        xml
    }

    fn write_document(&mut self, root_name: &str, content: &str) -> Vec<u8> {
        let namespace_attribute = if self.prefix.is_empty() {
            "xmlns"
        } else {
            "xmlns:x"
        };
        let attributes = [
            (namespace_attribute, MAIN_NAMESPACE),
            ("xmlns:r", RELATIONSHIPS_NAMESPACE),
        ];
        let root = self.write_element(root_name, &attributes, content);
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{root}").into_bytes()
    }
}

/// Returns a short text with characters that XML or xlsx must escape.
pub fn generate_text(rng: &mut SeededRng) -> String {
    (0..rng.next_in_range(1..8))
        .map(|_| rng.choose_item(&TEXT_FRAGMENTS))
        .collect()
}

fn write_relationship(type_name: &str, target: &str) -> Vec<u8> {
    let attributes =
        format!(r#"Id="rId1" Type="{RELATIONSHIPS_NAMESPACE}/{type_name}" Target="{target}""#);
    format!("<Relationships><Relationship {attributes}/></Relationships>").into_bytes()
}
