//! An SFTP server inside the test process, with a password login and the restrictions of servers other than OpenSSH.
//!
//! - No extensions, no handle for both reading and writing, no random writes, and no rename onto an existing file:
//!   <https://learn.microsoft.com/azure/storage/blobs/secure-file-transfer-protocol-known-issues>
//! - A limit on open handles that is not announced: <https://github.com/slingdata-io/sling-cli/issues/654>,
//!   <https://github.com/ronf/asyncssh/issues/281>
//! - Reads that return fewer bytes than requested: draft-ietf-secsh-filexfer-02, section 6.4.
//! - No `SETSTAT` and no `FSTAT`.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::server::{Auth, ChannelOpenHandle, Msg, Response, Session};
use russh::{Channel, ChannelId, MethodKind};
use russh_sftp::protocol::{
    Attrs, Data, File, FileAttributes, Handle, Name, OpenFlags, SftpHandle, Status, StatusCode,
};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::Sandbox;

const MAX_HANDLE_COUNT: usize = 3;
const MAX_READ_BYTES: u32 = 20_000;
const MAX_PAGE_ENTRIES: usize = 4;

/// Receives a request, such as `rename /a /b`, before it is served. An error is the response.
type RequestHook = dyn Fn(&str) -> Result<(), StatusCode> + Send + Sync;

pub struct SftpServer {
    pub address: SocketAddr,
    pub host_key: String,
    state: Arc<ServerState>,
    _runtime: Runtime,
}

struct ServerState {
    root: TempDir,
    method: MethodKind,
    on_request: Box<RequestHook>,
    password_count: AtomicUsize,
}

impl SftpServer {
    pub const PASSWORD: &str = "MARKER password";

    pub fn new() -> Self {
        Self::with_hook(MethodKind::Password, |_| Ok(()))
    }

    /// Starts a server that accepts the password by `method`.
    pub fn with_hook(
        method: MethodKind,
        on_request: impl Fn(&str) -> Result<(), StatusCode> + Send + Sync + 'static,
    ) -> Self {
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&[7; 32]));
        let host_key = key.public_key().to_openssh().unwrap();
        let mut config = russh::server::Config::default();
        config.keys = vec![key];
        config.methods = [method][..].into();
        config.auth_rejection_time = Duration::ZERO;
        let config = Arc::new(config);
        let state = Arc::new(ServerState {
            root: TempDir::new().unwrap(),
            method,
            on_request: Box::new(on_request),
            password_count: AtomicUsize::new(0),
        });
        let runtime = Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let address = listener.local_addr().unwrap();
        let shared_state = state.clone();
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let handler = SshHandler {
                    state: shared_state.clone(),
                    channel: None,
                };
                tokio::spawn(russh::server::run_stream(config.clone(), socket, handler));
            }
        });
        Self {
            address,
            host_key,
            state,
            _runtime: runtime,
        }
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.state.root.path().join(name)
    }

    pub fn format_uri(&self, name: &str) -> String {
        format!("sftp://etl@{}/{name}", self.address)
    }

    /// A sandbox whose variables have the password and the server's key.
    pub fn create_sandbox(&self) -> Sandbox {
        Sandbox::new()
            .with_env("TABLEFILE_SFTP_PASSWORD", Self::PASSWORD)
            .with_env("TABLEFILE_SFTP_HOST_KEY", &self.host_key)
    }

    /// Counts the passwords that clients have sent.
    pub fn count_passwords(&self) -> usize {
        self.state.password_count.load(Ordering::Relaxed)
    }
}

struct SshHandler {
    state: Arc<ServerState>,
    channel: Option<Channel<Msg>>,
}

impl SshHandler {
    fn verify_password(&self, method: MethodKind, user: &str, password: &[u8]) -> Auth {
        self.state.password_count.fetch_add(1, Ordering::Relaxed);
        if method == self.state.method
            && user == "etl"
            && password == SftpServer::PASSWORD.as_bytes()
        {
            return Auth::Accept;
        }
        Auth::Reject {
            proceed_with_methods: Some([self.state.method][..].into()),
            partial_success: false,
        }
    }
}

impl russh::server::Handler for SshHandler {
    type Error = russh::Error;

    async fn auth_password(&mut self, user: &str, password: &str) -> Result<Auth, Self::Error> {
        Ok(self.verify_password(MethodKind::Password, user, password.as_bytes()))
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        user: &str,
        _: &str,
        response: Option<Response<'a>>,
    ) -> Result<Auth, Self::Error> {
        Ok(match response.and_then(|mut response| response.next()) {
            Some(password) => {
                self.verify_password(MethodKind::KeyboardInteractive, user, &password)
            }
            None => Auth::Partial {
                name: "".into(),
                instructions: "".into(),
                prompts: vec![("Password: ".into(), false)].into(),
            },
        })
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.channel = Some(channel);
        reply.accept().await;
        Ok(())
    }

    async fn subsystem_request(
        &mut self,
        id: ChannelId,
        _: &str,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        session.channel_success(id)?;
        let handler = SftpHandler {
            state: self.state.clone(),
            handles: HashMap::new(),
        };
        russh_sftp::server::run(self.channel.take().unwrap().into_stream(), handler).await;
        Ok(())
    }
}

enum OpenEntry {
    File(fs::File),
    Directory(Vec<File>),
}

struct SftpHandler {
    state: Arc<ServerState>,
    handles: HashMap<SftpHandle, OpenEntry>,
}

impl SftpHandler {
    fn resolve_path(&self, path: &str) -> PathBuf {
        self.state.root.path().join(path.trim_start_matches('/'))
    }

    fn add_handle(
        &mut self,
        id: u32,
        open: impl FnOnce() -> io::Result<OpenEntry>,
    ) -> Result<Handle, StatusCode> {
        if self.handles.len() == MAX_HANDLE_COUNT {
            return Err(StatusCode::Failure);
        }
        let handle = SftpHandle::from(id.to_string());
        self.handles
            .insert(handle.clone(), open().map_err(convert_io_error)?);
        Ok(Handle { id, handle })
    }

    fn get_file(&self, handle: &SftpHandle) -> Result<&fs::File, StatusCode> {
        match self.handles.get(handle) {
            Some(OpenEntry::File(file)) => Ok(file),
            _ => Err(StatusCode::Failure),
        }
    }
}

fn convert_io_error(error: io::Error) -> StatusCode {
    match error.kind() {
        io::ErrorKind::NotFound => StatusCode::NoSuchFile,
        _ => StatusCode::Failure,
    }
}

fn build_status(id: u32, result: io::Result<()>) -> Result<Status, StatusCode> {
    result.map_err(convert_io_error)?;
    Ok(Status {
        id,
        status_code: StatusCode::Ok,
        error_message: String::new(),
        language_tag: String::new(),
    })
}

impl russh_sftp::server::Handler for SftpHandler {
    type Error = StatusCode;

    fn unimplemented(&self) -> StatusCode {
        StatusCode::OpUnsupported
    }

    async fn open(
        &mut self,
        id: u32,
        path: String,
        flags: OpenFlags,
        _: FileAttributes,
    ) -> Result<Handle, StatusCode> {
        (self.state.on_request)(&format!("open {path}"))?;
        if flags.contains(OpenFlags::READ | OpenFlags::WRITE) {
            return Err(StatusCode::OpUnsupported);
        }
        let path = self.resolve_path(&path);
        self.add_handle(id, || {
            OpenOptions::from(flags).open(path).map(OpenEntry::File)
        })
    }

    async fn close(&mut self, id: u32, handle: SftpHandle) -> Result<Status, StatusCode> {
        self.handles.remove(&handle);
        (self.state.on_request)("close")?;
        build_status(id, Ok(()))
    }

    async fn read(
        &mut self,
        id: u32,
        handle: SftpHandle,
        offset: u64,
        size: u32,
    ) -> Result<Data, StatusCode> {
        (self.state.on_request)(&format!("read {offset}"))?;
        let mut data = vec![0; size.min(MAX_READ_BYTES) as usize];
        let byte_count = self
            .get_file(&handle)?
            .read_at(&mut data, offset)
            .map_err(convert_io_error)?;
        data.truncate(byte_count);
        if data.is_empty() {
            return Err(StatusCode::Eof);
        }
        Ok(Data { id, data })
    }

    async fn write(
        &mut self,
        id: u32,
        handle: SftpHandle,
        offset: u64,
        data: Vec<u8>,
    ) -> Result<Status, StatusCode> {
        (self.state.on_request)(&format!("write {offset}"))?;
        let mut file = self.get_file(&handle)?;
        if offset != file.metadata().unwrap().len() {
            return Err(StatusCode::OpUnsupported);
        }
        build_status(id, file.write_all(&data))
    }

    async fn stat(&mut self, id: u32, path: String) -> Result<Attrs, StatusCode> {
        let metadata = self
            .resolve_path(&path)
            .metadata()
            .map_err(convert_io_error)?;
        Ok(Attrs {
            id,
            attrs: (&metadata).into(),
        })
    }

    async fn opendir(&mut self, id: u32, path: String) -> Result<Handle, StatusCode> {
        let path = self.resolve_path(&path);
        self.add_handle(id, || {
            let mut files = Vec::new();
            for entry in path.read_dir()? {
                let entry = entry?;
                files.push(File::new(
                    entry.file_name().into_string().unwrap(),
                    (&entry.metadata()?).into(),
                ));
            }
            Ok(OpenEntry::Directory(files))
        })
    }

    async fn readdir(&mut self, id: u32, handle: SftpHandle) -> Result<Name, StatusCode> {
        match self.handles.get_mut(&handle) {
            Some(OpenEntry::Directory(files)) if !files.is_empty() => Ok(Name {
                id,
                files: files.split_off(files.len().saturating_sub(MAX_PAGE_ENTRIES)),
            }),
            _ => Err(StatusCode::Eof),
        }
    }

    async fn remove(&mut self, id: u32, path: String) -> Result<Status, StatusCode> {
        build_status(id, fs::remove_file(self.resolve_path(&path)))
    }

    async fn mkdir(
        &mut self,
        id: u32,
        path: String,
        _: FileAttributes,
    ) -> Result<Status, StatusCode> {
        build_status(id, fs::create_dir(self.resolve_path(&path)))
    }

    async fn rmdir(&mut self, id: u32, path: String) -> Result<Status, StatusCode> {
        build_status(id, fs::remove_dir(self.resolve_path(&path)))
    }

    async fn rename(
        &mut self,
        id: u32,
        old_path: String,
        new_path: String,
    ) -> Result<Status, StatusCode> {
        (self.state.on_request)(&format!("rename {old_path} {new_path}"))?;
        let old_path = self.resolve_path(&old_path);
        // Unlike a rename, a link fails if its name exists.
        let result = fs::hard_link(&old_path, self.resolve_path(&new_path));
        build_status(id, result.and_then(|()| fs::remove_file(old_path)))
    }
}
