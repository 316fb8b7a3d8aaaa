//! Azurite, the Azure Storage emulator, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::hmac;

/// An Azurite process that starts with the empty container `lake`, and stops when dropped.
pub struct Azurite {
    pub endpoint: String,
    server: Child,
}

impl Azurite {
    pub const ACCOUNT: &str = "testaccount";
    pub const KEY: &str = "dGVzdGtleQ==";

    pub fn new() -> Self {
        let program = std::env::var_os("TABLEFILE_TEST_AZURITE")
            .expect("make test-services installs Azurite");
        let address = crate::support::find_free_address();
        let mut command = Command::new(program);
        command.args([
            "--blobHost",
            "127.0.0.1",
            "--blobPort",
            &address.port().to_string(),
        ]);
        command.args([
            "--inMemoryPersistence",
            "--disableTelemetry",
            "--skipApiVersionCheck",
            "--silent",
        ]);
        command
            .env(
                "AZURITE_ACCOUNTS",
                format!("{}:{}", Self::ACCOUNT, Self::KEY),
            )
            .current_dir(std::env::temp_dir());
        let azurite = Self {
            endpoint: format!("http://{address}/{}", Self::ACCOUNT),
            server: command.stdout(Stdio::null()).spawn().unwrap(),
        };
        Self::create_container(address);
        azurite
    }

    fn create_container(address: SocketAddr) {
        let mut socket = connect_with_retry(address);

        let account = Self::ACCOUNT;
        let date = jiff::fmt::rfc2822::DateTimePrinter::new()
            .timestamp_to_rfc9110_string(&jiff::Timestamp::now())
            .unwrap();
        let string_to_sign = format!(
            "PUT{}x-ms-date:{date}\nx-ms-version:2023-11-03\n/{account}/{account}/lake\nrestype:container",
            "\n".repeat(12)
        );
        let key = hmac::Key::new(
            hmac::HMAC_SHA256,
            &BASE64_STANDARD.decode(Self::KEY).unwrap(),
        );
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, string_to_sign.as_bytes()));
        write!(
            socket,
            "PUT /{account}/lake?restype=container HTTP/1.1\r\nHost: {address}\r\nContent-Length: 0\r\nx-ms-date: {date}\r\n\
             x-ms-version: 2023-11-03\r\nAuthorization: SharedKey {account}:{signature}\r\n\r\n"
        )
        .unwrap();
        assert_eq!(
            BufReader::new(socket).lines().next().unwrap().unwrap(),
            "HTTP/1.1 201 Created"
        );
    }

    pub fn connection_string(&self) -> String {
        format!(
            "AccountName={};AccountKey={};BlobEndpoint={};",
            Self::ACCOUNT,
            Self::KEY,
            self.endpoint
        )
    }
}

impl Drop for Azurite {
    fn drop(&mut self) {
        drop(self.server.kill().and_then(|()| self.server.wait()));
    }
}

fn connect_with_retry(address: SocketAddr) -> TcpStream {
    for _ in 0..3000 {
        std::thread::sleep(Duration::from_millis(100));
        if let Ok(socket) = TcpStream::connect(address) {
            return socket;
        }
    }
    panic!("connection to Azurite at {address} timed out");
}
