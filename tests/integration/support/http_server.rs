//! A minimal HTTP server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

/// Starts a server, and returns its origin. `handler` receives the request line and headers in lower case, and returns
/// the bytes of the response after `HTTP/1.1 `.
pub fn start_http_server(mut handler: impl FnMut(&str) -> Vec<u8> + Send + 'static) -> String {
    start_http_server_with_bodies(move |head, _| handler(head))
}

/// Starts a server whose `handler` also receives the body of the request.
pub fn start_http_server_with_bodies(
    mut handler: impl FnMut(&str, &str) -> Vec<u8> + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let mut reader = BufReader::new(&socket);
            let head: Vec<_> = reader
                .by_ref()
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let head = head.join("\n").to_lowercase();
            let body_size = head
                .lines()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = Vec::new();
            let _ = reader.take(body_size.unwrap_or(0)).read_to_end(&mut body);
            let response = handler(&head, &String::from_utf8_lossy(&body));
            // The client may have closed the connection.
            let _ = socket.write_all(&[b"HTTP/1.1 ", &response[..]].concat());
        }
    });
    origin
}

/// Builds a response with no `Content-Length`, whose body ends when the connection closes.
pub fn build_response(status: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [
        format!("{status}\r\nConnection: close\r\n\r\n").as_bytes(),
        body.as_ref(),
    ]
    .concat()
}
