//! OpenSSH's server on loopback.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Sandbox, find_free_address, wait_until};

pub const HOST_KEY_TYPES: [&str; 3] = ["ed25519", "ecdsa", "rsa"];

/// An `sshd` process that accepts only the user that it runs as, and stops when dropped.
pub struct OpenSsh {
    pub address: SocketAddr,
    pub user: String,
    directory: TempDir,
    server: Child,
}

impl OpenSsh {
    /// Starts a server that has one host key of each type, and accepts the key `client`.
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let root = directory.path();
        for key_type in HOST_KEY_TYPES {
            generate_key(&root.join(key_type), &["-t", key_type]);
        }
        generate_key(&root.join("client"), &["-t", "ed25519"]);
        fs::copy(root.join("client.pub"), root.join("authorized_keys")).unwrap();
        fs::create_dir(root.join("home")).unwrap();
        let address = find_free_address();
        fs::write(root.join("config"), format_config(root, address)).unwrap();

        let mut command = Command::new(locate_program("bin/sshd"));
        command
            .args(["-D", "-e", "-f"])
            .arg(root.join("config"))
            .env_clear();
        command.stderr(fs::File::create(root.join("log")).unwrap());
        // As root, the server would need an account and a directory of its own. systemd locks `nobody`.
        let user = if root.metadata().unwrap().uid() == 0 {
            run_program(Command::new("chown").args(["-R", "daemon:"]).arg(root));
            let owner = root.metadata().unwrap();
            command.uid(owner.uid()).gid(owner.gid());
            "daemon".to_owned()
        } else {
            run_program(Command::new("id").arg("-un"))
        };
        let mut server = command.spawn().unwrap();
        assert!(wait_until(
            || TcpStream::connect(address).is_ok() || server.try_wait().unwrap().is_some()
        ));
        let mut openssh = Self {
            address,
            user,
            directory,
            server,
        };
        assert_eq!(
            openssh.server.try_wait().unwrap(),
            None,
            "{}",
            openssh.read_file("log")
        );
        openssh
    }

    /// The path of a key, or of a file in `home`, which is the user's home directory.
    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.resolve_path(name)).unwrap()
    }

    /// Writes a file in the home directory that was last modified at `seconds` since 1970.
    pub fn deliver_file(&self, name: &str, content: impl AsRef<[u8]>, seconds: u64) {
        let path = self.resolve_path("home").join(name);
        let directory = path.parent().unwrap();
        fs::create_dir_all(directory).unwrap();
        fs::set_permissions(directory, fs::Permissions::from_mode(0o777)).unwrap();
        super::write_dated_file(&path, content, seconds);
    }

    /// The URI of `name` in the home directory.
    pub fn format_uri(&self, name: &str) -> String {
        format!("sftp://{}@{}/~/{name}", self.user, self.address)
    }

    /// A sandbox whose variables name the client's key and the server's.
    pub fn create_sandbox(&self) -> Sandbox {
        Sandbox::new()
            .with_env(
                "TABLEFILE_SFTP_KEY_FILE",
                self.resolve_path("client").display(),
            )
            .with_env("TABLEFILE_SFTP_HOST_KEY", self.read_file("ed25519.pub"))
    }

    /// Generates a key with these arguments of `ssh-keygen`, which the server then accepts.
    pub fn authorize_new_key(&self, path: &Path, args: &[&str]) {
        let keys = self.read_file("authorized_keys") + &generate_key(path, args);
        fs::write(self.resolve_path("authorized_keys"), keys).unwrap();
    }

    /// The fingerprint of a host key, as `ssh-keygen` prints it.
    pub fn compute_fingerprint(&self, key_type: &str) -> String {
        let line = run_keygen(&["-l"], &self.resolve_path(&format!("{key_type}.pub")));
        line.split(' ').nth(1).unwrap().to_owned()
    }
}

impl Drop for OpenSsh {
    fn drop(&mut self) {
        drop(self.server.kill().and_then(|()| self.server.wait()));
    }
}

fn format_config(root: &Path, address: SocketAddr) -> String {
    let root = root.display();
    let libexec = locate_program("libexec");
    let libexec = libexec.display();
    format!(
        "ListenAddress {address}\nHostKey {root}/ed25519\nHostKey {root}/ecdsa\nHostKey {root}/rsa\n\
         SshdSessionPath {libexec}/sshd-session\nSshdAuthPath {libexec}/sshd-auth\n\
         AuthorizedKeysFile {root}/authorized_keys\nPidFile none\nStrictModes no\nPerSourcePenalties no\n\
         AuthenticationMethods publickey\nDisableForwarding yes\nPermitUserRC no\n\
         Subsystem sftp internal-sftp\nForceCommand internal-sftp -d {root}/home\n"
    )
}

pub fn locate_program(name: &str) -> PathBuf {
    let directory =
        std::env::var_os("TABLEFILE_TEST_OPENSSH").expect("make test-sftp installs OpenSSH");
    Path::new(&directory).join(name)
}

/// Generates a key at `path`, and returns its public key. It has no passphrase unless `args` has `-N`.
pub fn generate_key(path: &Path, args: &[&str]) -> String {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    run_keygen(&[&["-q", "-N", ""], args].concat(), path);
    fs::read_to_string(path.with_added_extension("pub")).unwrap()
}

pub fn run_keygen(args: &[&str], path: &Path) -> String {
    run_program(
        Command::new(locate_program("bin/ssh-keygen"))
            .args(args)
            .arg("-f")
            .arg(path),
    )
}

fn run_program(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
