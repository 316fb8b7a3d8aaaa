//! Reads bytes into Arrow batches through the reader's public API.

use serde_json::Value;
use tablefile_reader::{InputFile, Limits, ReadOptions, ReaderBuilder};
use tempfile::TempDir;

/// Reads `content` as the file `name`. The reader may reject it. If it does not, conversion must
/// succeed and give the number of rows that profiling counted.
pub fn check_file(name: &str, content: &[u8], options_json: &str) {
    let options: Value = serde_json::from_str(options_json).unwrap();
    let options = ReadOptions::from_json(&options, Limits::default()).unwrap();
    let temp_dir = TempDir::new().unwrap();
    let path = temp_dir.path().join(name);
    std::fs::write(&path, content).unwrap();
    let file = InputFile::from_path(path).unwrap();
    let reader = ReaderBuilder::new(options)
        .with_temp_dir(temp_dir.path())
        .build()
        .unwrap();

    let Ok(table) = reader.read_table(&[file]) else {
        return;
    };
    let mut row_count = 0;
    for batch in table.record_batches() {
        row_count += batch
            .expect("the types were inferred from these rows")
            .num_rows() as u64;
    }
    assert_eq!(row_count, table.row_count());
}
