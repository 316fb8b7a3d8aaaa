//! A TCP proxy on loopback that interrupts connections, for protocols whose requests it cannot read.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interruption {
    Disconnect,
    /// Discards further data, and keeps the connection open.
    Stall,
}

pub struct TcpProxy {
    pub address: SocketAddr,
    connection_count: Arc<AtomicUsize>,
}

impl TcpProxy {
    /// Interrupts each of the first `max_count` connections after `byte_count` bytes in one direction.
    pub fn new(
        upstream: SocketAddr,
        interruption: Interruption,
        byte_count: u64,
        max_count: usize,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let connection_count = Arc::new(AtomicUsize::new(0));
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            connection_count: connection_count.clone(),
        };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let is_interrupted = connection_count.fetch_add(1, Ordering::Relaxed) < max_count;
                let max_bytes = if is_interrupted { byte_count } else { u64::MAX };
                let client = Arc::new(client);
                let server = Arc::new(TcpStream::connect(upstream).unwrap());
                for (source, target) in [(client.clone(), server.clone()), (server, client)] {
                    std::thread::spawn(move || {
                        forward_bytes(&source, &target, max_bytes, interruption)
                    });
                }
            }
        });
        proxy
    }

    pub fn count_connections(&self) -> usize {
        self.connection_count.load(Ordering::Relaxed)
    }
}

fn forward_bytes(
    mut source: &TcpStream,
    mut target: &TcpStream,
    max_bytes: u64,
    interruption: Interruption,
) {
    // Either side may close the connection at any time.
    let _ = target.set_nodelay(true);
    let _ = io::copy(&mut source.take(max_bytes), &mut target).and_then(|_| target.flush());
    if interruption == Interruption::Stall {
        let _ = io::copy(&mut source, &mut io::sink());
    }
    let _ = source.shutdown(Shutdown::Both);
    let _ = target.shutdown(Shutdown::Both);
}
