//! Extraction of each container. `fixtures/containers/generate.py` writes the fixtures.
#![expect(clippy::unwrap_used, reason = "test helpers")]

use std::io::{Cursor, Write};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use serde_json::{Value, json};
use tablefile_reader::{
    InputFile, Limits, PythonRegex, ReadError, ReadErrorKind, ReadOptions, ReaderBuilder,
    extract_input,
};
use tempfile::TempDir;

const WORKBOOK_PASSWORD: &str = "dummy-päss";
const ARCHIVE_PASSWORD: &str = "dummy-pass";
const SECOND_MEMBER: &str = "item,units\ncoffee,4\n";
const ENCRYPTED_ARCHIVES: [&str; 4] = [
    "aes.zip",
    "zipcrypto.zip",
    "encrypted.7z",
    "encrypted-names.7z",
];

struct TestInput {
    temp_dir: TempDir,
    file: InputFile,
    pattern: Option<PythonRegex>,
    limits: Limits,
}

impl TestInput {
    fn new(name: &str, content: impl AsRef<[u8]>) -> Self {
        let temp_dir = TempDir::new().unwrap();
        let path = temp_dir.path().join("input");
        std::fs::write(&path, content).unwrap();
        let mut file = InputFile::from_path(path).unwrap();
        name.clone_into(&mut file.name);
        Self {
            temp_dir,
            file,
            pattern: None,
            limits: Limits::default(),
        }
    }

    fn from_fixture(name: &str) -> Self {
        Self::new("in", read_fixture(name))
    }

    fn with_password(mut self, password: &str) -> Self {
        self.file.password = Some(password.into());
        self
    }

    fn with_pattern(mut self, pattern: &str) -> Self {
        self.pattern =
            Some(PythonRegex::new("filename_pattern", pattern, self.limits.backtracking).unwrap());
        self
    }

    fn with_limits(mut self, limits: &Value) -> Self {
        self.limits = Limits::from_json(limits).unwrap();
        self
    }

    fn extract_files(&self) -> Result<Vec<InputFile>, ReadError> {
        let extracted = extract_input(
            self.file.clone(),
            self.pattern.as_ref(),
            &self.limits,
            self.temp_dir.path(),
        )?;
        Ok(extracted.files)
    }

    /// Returns `name=content` for each file.
    fn list_contents(&self) -> Vec<String> {
        let format_file = |file: &InputFile| {
            format!(
                "{}={}",
                file.name,
                std::fs::read_to_string(&file.path).unwrap()
            )
        };
        self.extract_files()
            .unwrap()
            .iter()
            .map(format_file)
            .collect()
    }

    #[track_caller]
    fn assert_error(&self, expected: &str) {
        let error = self.extract_files().unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

fn read_fixture(name: &str) -> Vec<u8> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/containers");
    std::fs::read(directory.join(name)).unwrap()
}

fn build_first_member() -> String {
    format!("item,units\n{}", "tea,3\n".repeat(20))
}

fn list_expected_members() -> [String; 2] {
    [
        format!("in/a.csv={}", build_first_member()),
        format!("in/b.csv={SECOND_MEMBER}"),
    ]
}

fn build_tar(members: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    for (name, content) in members {
        header.set_size(content.len() as u64);
        builder
            .append_data(&mut header, name, content.as_bytes())
            .unwrap();
    }
    header.set_entry_type(tar::EntryType::Symlink);
    header.set_size(0);
    builder
        .append_link(&mut header, format!("{}.link", members[0].0), "a.csv")
        .unwrap();
    builder.into_inner().unwrap()
}

/// Each part is its header fields and its body.
fn build_message(subject: &str, parts: &[(&str, &str)]) -> String {
    let boundary = format!("boundary-{}", subject.len());
    let mut message = format!(
        "From: Acme <reports@example.com>\r\nSubject: {subject}\r\nDate: Wed, 1 Jul 2026 09:00:00 +0300\r\n\
         Content-Type: multipart/mixed; boundary={boundary}\r\n\r\n--{boundary}\r\n\r\nSee the attachment.\r\n"
    );
    for (fields, body) in parts {
        message += &format!("--{boundary}\r\n{fields}\r\n\r\n{body}\r\n");
    }
    message + &format!("--{boundary}--")
}

fn build_report_message() -> String {
    let fields = "Content-Type: text/csv; name=a.csv\r\nContent-Transfer-Encoding: base64";
    build_message("=?utf-8?b?0J7RgtGH0ZHRgg==?=", &[(fields, "aWQKMQo=")])
}

#[test]
fn archives_yield_their_members() {
    for name in ["deflate64.zip", "bzip2.zip", "solid.7z", "ppmd.7z"] {
        assert_eq!(
            TestInput::from_fixture(name).list_contents(),
            list_expected_members(),
            "{name}"
        );
        let input = TestInput::from_fixture(name)
            .with_password("unneeded")
            .with_pattern("^b");
        assert_eq!(
            input.list_contents(),
            list_expected_members()[1..],
            "{name}"
        );
    }
}

#[test]
fn encrypted_archives_open_only_with_their_password() {
    for name in ENCRYPTED_ARCHIVES {
        let input = TestInput::from_fixture(name);
        input.assert_error("no password is set");
        let input = input.with_password("another");
        input.assert_error("the password is wrong");
        assert_eq!(
            input.with_password(ARCHIVE_PASSWORD).list_contents(),
            list_expected_members(),
            "{name}"
        );
    }
}

#[test]
fn zipcrypto_rejects_wrong_password_that_passes_its_one_byte_check() {
    let mut input = TestInput::from_fixture("zipcrypto.zip").with_pattern("^b");
    let mut passed_count = 0;
    for number in 0..2000 {
        input = input.with_password(&number.to_string());
        let message = input.extract_files().unwrap_err().to_string();
        assert!(message.contains("the password is wrong"), "{message}");
        passed_count += usize::from(message.contains("damaged"));
    }
    assert!(passed_count > 0);
}

#[test]
fn encrypted_workbooks_open_only_with_their_password() {
    for name in [
        "agile-sha512.xlsx",
        "agile-sha1.xlsx",
        "standard.xlsx",
        "default-password.xlsx",
    ] {
        let mut input = TestInput::from_fixture(name);
        if name != "default-password.xlsx" {
            input.assert_error("no password is set");
            input = input.with_password("another");
            input.assert_error("the password is wrong");
            input = input.with_password(WORKBOOK_PASSWORD);
        }
        let files = input.extract_files().unwrap();
        assert_eq!(files[0].containers, ["encryption"]);
        let table = ReaderBuilder::default()
            .build()
            .unwrap()
            .read_table(&files)
            .unwrap();
        let batch = table.record_batches().next().unwrap().unwrap();
        assert_eq!(batch.num_rows(), 2, "{name}");
        assert_eq!(batch.schema().field(1).name(), "units", "{name}");
    }
}

#[test]
fn altered_agile_package_fails_its_hmac() {
    let mut file = cfb::CompoundFile::open(Cursor::new(read_fixture("agile-sha512.xlsx"))).unwrap();
    let mut package = file.open_stream("EncryptedPackage").unwrap();
    package.write_all(&[16, 0]).unwrap();
    drop(package);
    let input = TestInput::new("in", file.into_inner().into_inner());
    input.with_password(WORKBOOK_PASSWORD).assert_error("HMAC");
}

#[test]
fn encrypted_xls_error_says_that_it_cannot_be_opened() {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    // The records BOF, FILEPASS and EOF.
    let records = b"\x09\x08\x02\x00\x00\x06\x2F\x00\x02\x00\x01\x00\x0A\x00\x00\x00";
    file.create_stream("Workbook")
        .unwrap()
        .write_all(records)
        .unwrap();
    let input =
        TestInput::new("in", file.into_inner().into_inner()).with_password(WORKBOOK_PASSWORD);
    let reader = ReaderBuilder::default().build().unwrap();
    let error = reader
        .read_table(&input.extract_files().unwrap())
        .err()
        .unwrap();
    assert!(
        error
            .to_string()
            .contains("encrypted xls or ods cannot be opened"),
        "{error}"
    );
}

#[test]
fn xz_reads_every_block_and_stream() {
    let stream = read_fixture("blocks.xz");
    for stream_count in [1, 3] {
        let expected = format!("in={}", build_first_member().repeat(stream_count));
        assert_eq!(
            TestInput::new("in", stream.repeat(stream_count)).list_contents(),
            [expected]
        );
    }
}

#[test]
fn tar_reads_concatenated_archives_and_excludes_links() {
    let long_name = format!("{}/b.csv", "d".repeat(200));
    let archive = [
        build_tar(&[("a.csv", "1"), ("._a.csv", "")]),
        build_tar(&[(&long_name, "2")]),
    ]
    .concat();
    let input = TestInput::new("in", zstd::encode_all(&*archive, 1).unwrap());
    assert_eq!(
        input.list_contents(),
        ["in/a.csv=1".to_owned(), format!("in/{long_name}=2")]
    );
    assert_eq!(
        input.extract_files().unwrap()[0].containers,
        ["zstd", "tar"]
    );
    TestInput::new("in", build_tar(&[("a.csv", "1"), ("a.csv", "2")]))
        .assert_error("in/a.csv: the archive has two members with the same name");
}

#[test]
fn truncated_containers_are_errors() {
    let tar = build_tar(&[("a.csv", "1"), ("b.csv", "2")]);
    // From the end of each signature to the last byte that is required.
    for (name, content, lengths) in [
        ("a.tar", tar.clone(), 512..tar.len() - 512),
        ("a.xz", read_fixture("blocks.xz"), 6..usize::MAX),
        ("a.7z", read_fixture("solid.7z"), 6..usize::MAX),
        ("a.eml", build_report_message().into_bytes(), 0..usize::MAX),
    ] {
        for length in lengths.start..lengths.end.min(content.len()) {
            let result = TestInput::new(name, &content[..length]).extract_files();
            let kind = result.err().map(|error| error.kind());
            assert_eq!(
                kind,
                Some(ReadErrorKind::CorruptInput),
                "{length} bytes of {name}"
            );
        }
    }
}

#[test]
fn limits_apply_to_every_container() {
    let forwarded = build_message(
        "Fwd",
        &[("Content-Type: message/rfc822", &build_report_message())],
    );
    let tar = build_tar(&[("a.csv", "12"), ("b.csv", "3")]);
    for (key, content) in [
        ("inflated_bytes", tar.clone()),
        ("inflated_bytes", read_fixture("blocks.xz")),
        ("inflated_bytes", read_fixture("solid.7z")),
        ("inflated_bytes", read_fixture("default-password.xlsx")),
        ("inflated_bytes", build_report_message().into_bytes()),
        ("archive_members", tar),
        ("archive_members", read_fixture("solid.7z")),
        ("archive_members", forwarded.clone().into_bytes()),
        ("archive_depth", forwarded.into_bytes()),
    ] {
        let error = TestInput::new("in", content)
            .with_limits(&json!({key: 1}))
            .extract_files()
            .unwrap_err();
        assert!(error.hint().unwrap().contains(key), "{error}");
    }
    // The excluded member is decoded too.
    let input = TestInput::from_fixture("solid.7z").with_pattern("^b");
    input
        .with_limits(&json!({"inflated_bytes": 100}))
        .assert_error("more than 100 bytes");
}

#[test]
fn message_yields_only_attachments_that_may_be_reports() {
    let message = build_message(
        "July",
        &[
            ("Content-Type: image/png\r\nContent-ID: <logo>", "x"),
            (
                "Content-Type: application/octet-stream; name=Invoice.PDF",
                "x",
            ),
            (
                "Content-Type: application/octet-stream; name=scan",
                "%PDF-1.7",
            ),
            ("Content-Type: text/plain; name=ATT00001.txt", "Regards"),
            ("Content-Type: text/html", "<p>Regards"),
            ("Content-Type: application/pdf; name=a.csv", "1"),
            (
                "Content-Type: text/plain\r\nContent-Disposition: inline; filename=a.csv",
                "2",
            ),
            (
                "Content-Disposition: attachment; filename*=utf-8''%D0%AF%0A%2F.csv",
                "3",
            ),
            (
                "Content-Type: text/csv\r\nContent-Transfer-Encoding: quoted-printable",
                "=34",
            ),
        ],
    );
    let input = TestInput::new("july", message);
    assert_eq!(
        input.list_contents(),
        [
            "july/2/a.csv=2",
            "july/a.csv=1",
            "july/attachment-8.csv=4",
            "july/Я__.csv=3"
        ]
    );
    assert_eq!(input.with_pattern("july").list_contents(), [""; 0]);
}

#[test]
fn message_with_no_attachment_yields_no_file() {
    let message = "From: a@example.com\nTo: b@example.com\nSubject: No report today\n\nid\n1\n";
    assert_eq!(TestInput::new("a.csv", message).list_contents(), [""; 0]);
}

#[test]
fn undecodable_attachment_is_an_error() {
    let fields = "Content-Type: text/csv; name=a.csv\r\nContent-Transfer-Encoding:";
    let message = build_message("July", &[(&format!("{fields} x-uuencode"), "begin")]);
    TestInput::new("in", message).assert_error("x-uuencode");
    TestInput::new(
        "in",
        format!("Message-ID: <1@example.com>\r\n{fields} base64\r\n\r\naWQKMQ"),
    )
    .assert_error("cut off");
}

#[test]
fn mbox_yields_the_attachments_of_every_message() {
    let entry = format!(
        "From reports@example.com Wed Jul  1 06:00:00 2026\n{}\n\n",
        build_report_message()
    );
    let expected = ["in/000001.eml/a.csv=id\n1\n", "in/000002.eml/a.csv=id\n1\n"];
    assert_eq!(
        TestInput::new("in", entry.repeat(2)).list_contents(),
        expected
    );
}

#[test]
fn row_origin_has_the_headers_of_the_forwarded_message() {
    let message = build_message(
        "Fwd",
        &[("Content-Type: message/rfc822", &build_report_message())],
    );
    let (mail, plain) = (
        TestInput::new("in", message),
        TestInput::new("b.csv", "id\n2\n"),
    );
    let files = [
        plain.extract_files().unwrap(),
        mail.extract_files().unwrap(),
    ]
    .concat();
    assert_eq!(files[1].name, "in/attachment-1.eml/a.csv");

    let options = ReadOptions::from_json(&json!({"row_origin": true}), Limits::default()).unwrap();
    let table = ReaderBuilder::new(options)
        .build()
        .unwrap()
        .read_table(&files)
        .unwrap();
    let batches: Vec<_> = table.record_batches().map(Result::unwrap).collect();
    assert!(batches[0]["_mail_from"].is_null(0));
    assert_eq!(
        batches[1]["_mail_from"].as_string::<i32>().value(0),
        "reports@example.com"
    );
    assert_eq!(
        batches[1]["_mail_subject"].as_string::<i32>().value(0),
        "Отчёт"
    );
    let date = batches[1]["_mail_date"]
        .as_primitive::<TimestampMicrosecondType>()
        .value(0);
    assert_eq!(
        jiff::Timestamp::from_microsecond(date).unwrap().to_string(),
        "2026-07-01T06:00:00Z"
    );
}

#[test]
fn attachment_named_by_a_relative_path_is_not_hidden() {
    let message = build_message(
        "Sales",
        &[("Content-Type: text/csv; name=\"./out/a.csv\"", "id")],
    );
    assert_eq!(
        TestInput::new("in.eml", message).list_contents(),
        ["in.eml/out_a.csv=id"]
    );
}

#[test]
fn unsupported_zip_method_is_not_reported_as_damage() {
    const LZMA_METHOD: u8 = 14;
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer
        .start_file("a.csv", zip::write::SimpleFileOptions::default())
        .unwrap();
    writer.write_all(b"id").unwrap();
    let mut archive = writer.finish().unwrap().into_inner();
    let directory_offset = archive
        .windows(4)
        .position(|bytes| bytes == b"PK\x01\x02")
        .unwrap();
    // The method's offsets in the local header and in the central directory.
    archive[8] = LZMA_METHOD;
    archive[directory_offset + 10] = LZMA_METHOD;
    TestInput::new("in", archive)
        .assert_error("in/a.csv: the member's compression method is not supported");
}
