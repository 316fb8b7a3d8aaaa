//! An HTTP proxy on loopback that injects faults into the requests that a test selects.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock};

/// The fault to inject into one request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// Responds with this status and error code, without forwarding the request.
    ErrorResponse(u16, &'static str),
    /// Responds with status 200 and this body, without forwarding the request.
    FakeResponse(&'static str),
    /// Resets the connection, without forwarding the request.
    Reset,
    /// Neither forwards the request nor responds.
    Stall,
    /// Forwards half of the request body, then resets the connection.
    TruncateRequest,
    /// Forwards the request, then resets the connection.
    DropResponse,
    /// Forwards the request, and returns half of the response body.
    TruncateResponse,
    /// Forwards the request, and returns half of the response body with no `Content-Length`.
    TruncateUnframed,
    /// Forwards the request, returns half of the response body, and keeps the connection open.
    StallResponse,
}

/// The faults that randomized tests choose from.
pub const RANDOM_FAULTS: [Fault; 12] = [
    Fault::ErrorResponse(500, "InternalError"),
    Fault::ErrorResponse(503, "SlowDown"),
    Fault::ErrorResponse(429, "TooManyRequests"),
    Fault::ErrorResponse(502, "BadGateway"),
    Fault::Reset,
    Fault::Stall,
    Fault::TruncateRequest,
    Fault::DropResponse,
    Fault::DropResponse,
    Fault::TruncateResponse,
    Fault::TruncateUnframed,
    Fault::StallResponse,
];

/// Selects the fault for a request from its method, target and range, such as `GET /inbox/a.csv bytes=0-9`. A conditional
/// write or delete has its `If-Match` in place of the range.
type FaultSelector = dyn Fn(&str) -> Fault + Send + Sync;

pub struct FaultProxy {
    pub endpoint: String,
    state: Arc<ProxyState>,
}

struct ProxyState {
    upstream: String,
    select_fault: Box<FaultSelector>,
    injected_faults: Mutex<Vec<(String, Fault)>>,
    /// The IDs of the multipart uploads that have parts. The lock also serializes requests, because the in-process
    /// server checks a precondition and writes in two steps.
    open_upload_ids: Mutex<HashSet<String>>,
    is_open: RwLock<bool>,
}

impl FaultProxy {
    pub fn new(
        upstream: &str,
        select_fault: impl Fn(&str) -> Fault + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(ProxyState {
            upstream: upstream.trim_start_matches("http://").to_owned(),
            select_fault: Box::new(select_fault),
            injected_faults: Mutex::default(),
            open_upload_ids: Mutex::default(),
            is_open: RwLock::new(true),
        });
        let proxy = Self {
            endpoint: format!("http://{}", listener.local_addr().unwrap()),
            state: state.clone(),
        };
        std::thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| *state.is_open.read().unwrap())
            {
                let state = state.clone();
                std::thread::spawn(move || state.handle_connection(client));
            }
        });
        proxy
    }

    /// Starts a proxy that injects `fault` into the first `max_count` requests that contain all `fragments`.
    pub fn with_fault(
        upstream: &str,
        fragments: &'static [&str],
        max_count: usize,
        fault: Fault,
    ) -> Self {
        let match_count = AtomicUsize::new(0);
        Self::new(upstream, move |request| {
            let is_match = fragments.iter().all(|fragment| request.contains(fragment));
            if is_match && match_count.fetch_add(1, Ordering::Relaxed) < max_count {
                fault
            } else {
                Fault::None
            }
        })
    }

    /// Returns each request that had a fault injected, with that fault.
    pub fn list_faults(&self) -> Vec<(String, Fault)> {
        self.state.injected_faults.lock().unwrap().clone()
    }

    /// Counts the multipart uploads that have parts, and were neither completed nor aborted.
    pub fn count_open_uploads(&self) -> usize {
        self.state.open_upload_ids.lock().unwrap().len()
    }
}

impl Drop for FaultProxy {
    /// Stops forwarding requests, and wakes the accept loop so that it ends.
    fn drop(&mut self) {
        *self.state.is_open.write().unwrap() = false;
        drop(TcpStream::connect(
            self.endpoint.trim_start_matches("http://"),
        ));
    }
}

impl ProxyState {
    fn handle_connection(&self, client: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(&client);
        let head: Vec<_> = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let find_header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
        let mut body =
            vec![0; find_header("content-length: ").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let Some(request_line) = head.first() else {
            return Ok(());
        };
        let request = format!(
            "{} {}",
            request_line.trim_end_matches(" HTTP/1.1"),
            find_header(if request_line.starts_with("GET") {
                "range: "
            } else {
                "if-match: "
            })
            .unwrap_or_default()
        );
        let fault = (self.select_fault)(&request);
        if fault != Fault::None {
            self.injected_faults
                .lock()
                .unwrap()
                .push((request.clone(), fault));
        }

        let response = match fault {
            Fault::ErrorResponse(status, code) => build_response(
                &request,
                status,
                &format!("<Error><Code>{code}</Code></Error>"),
            ),
            Fault::FakeResponse(body) => build_response(&request, 200, body),
            Fault::Reset | Fault::Stall => Vec::new(),
            Fault::TruncateRequest => {
                self.forward_request(&request, &head, &body[..body.len() / 2], !body.is_empty())?
            }
            _ => self.forward_request(&request, &head, &body, false)?,
        };
        send_response(client, &response, fault)
    }

    fn forward_request(
        &self,
        request: &str,
        head: &[String],
        body: &[u8],
        is_truncated: bool,
    ) -> io::Result<Vec<u8>> {
        let is_open = self.is_open.read().unwrap();
        let mut open_upload_ids = self.open_upload_ids.lock().unwrap();
        let mut response = Vec::new();
        if !*is_open {
            return Err(io::ErrorKind::NotConnected.into());
        }
        let mut server = TcpStream::connect(&self.upstream)?;
        server.write_all(
            &[
                head.join("\r\n").as_bytes(),
                b"\r\nconnection: close\r\n\r\n",
                body,
            ]
            .concat(),
        )?;
        if is_truncated {
            server.shutdown(Shutdown::Write)?;
        }
        server.read_to_end(&mut response)?;
        if response.starts_with(b"HTTP/1.1 2")
            && let Some((_, query_suffix)) = request.split_once("uploadId=")
        {
            let upload_id = query_suffix.split(['&', ' ']).next().unwrap();
            if request.starts_with("PUT") {
                open_upload_ids.insert(upload_id.to_owned());
            } else {
                open_upload_ids.remove(upload_id);
            }
        }
        Ok(response)
    }
}

fn build_response(request: &str, status: u16, body: &str) -> Vec<u8> {
    let length = body.len();
    let body = if request.starts_with("HEAD") {
        ""
    } else {
        body
    };
    format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}")
        .into_bytes()
}

/// Sends the part of `response` that `fault` lets through.
fn send_response(mut client: TcpStream, response: &[u8], fault: Fault) -> io::Result<()> {
    let body_offset = memchr::memmem::find(response, b"\r\n\r\n").map_or(0, |offset| offset + 4);
    let head = String::from_utf8_lossy(&response[..body_offset]);
    let half_body = &response[body_offset..body_offset.midpoint(response.len())];
    match fault {
        Fault::Reset | Fault::TruncateRequest | Fault::DropResponse => {
            return tokio::net::TcpSocket::from_std_stream(client).set_zero_linger();
        }
        Fault::TruncateResponse | Fault::StallResponse => {
            client.write_all(&[head.as_bytes(), half_body].concat())?;
        }
        Fault::TruncateUnframed if !half_body.is_empty() && !head.contains("chunked") => {
            let unframed_head: String = head
                .split_inclusive('\n')
                .filter(|line| !line.to_lowercase().starts_with("content-length"))
                .collect();
            client.write_all(&[unframed_head.as_bytes(), half_body].concat())?;
        }
        Fault::TruncateUnframed => client.write_all(&response[..response.len() / 2])?,
        _ => client.write_all(response)?,
    }
    if matches!(fault, Fault::Stall | Fault::StallResponse) {
        io::copy(&mut client, &mut io::sink())?;
    }
    Ok(())
}
