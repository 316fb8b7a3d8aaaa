//! Fuzzes the parsers of locations and of each store's Airflow connection.
#![no_main]

use tablefile::airflow::ConnectionRef;
use tablefile::store::{
    AZURE_BACKEND, GCS_BACKEND, HTTP_BACKEND, Location, S3_BACKEND, StoreCredentials,
};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(text) = str::from_utf8(data) else {
        return;
    };
    if let Ok(location) = Location::parse("input", text) {
        let _ = location.to_string();
        let _ = location.split_sheet_number();
        let _ = location.validate_remote_key();
        let _ = location.file_name();
    }
    for backend in [&S3_BACKEND, &AZURE_BACKEND, &GCS_BACKEND, &HTTP_BACKEND] {
        let connection = ConnectionRef::Inline {
            setting: "connection",
            text: text.to_owned().into(),
        };
        let _ = StoreCredentials::default()
            .with_connection(backend, Some(connection.into()))
            .validate();
    }
});
