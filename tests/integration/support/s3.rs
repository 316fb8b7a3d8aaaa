//! An S3 server on loopback for one test: in this process, or the MinIO that `TABLEFILE_TEST_MINIO` names.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_sdk_s3::config::{
    BehaviorVersion, Credentials, Region, RequestChecksumCalculation, ResponseChecksumValidation,
};
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use futures::{StreamExt, stream};
use hyper_util::rt::{TokioExecutor, TokioIo};
use s3s::access::{S3Access, S3AccessContext};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// A server that starts with the empty buckets `inbox` and `reports`, and stops when dropped.
pub struct S3Server {
    pub endpoint: String,
    client: aws_sdk_s3::Client,
    requests: RequestLog,
    minio: Option<Child>,
    runtime: Runtime,
    data_directory: TempDir,
}

/// Records each request, and rejects anonymous requests.
#[derive(Clone, Default)]
struct RequestLog(Arc<Mutex<Vec<String>>>);

#[async_trait::async_trait]
impl S3Access for RequestLog {
    async fn check(&self, context: &mut S3AccessContext<'_>) -> s3s::S3Result<()> {
        let range = context
            .headers()
            .get("range")
            .map(|range| format!(" {}", range.to_str().unwrap()));
        self.0.lock().unwrap().push(format!(
            "{}{}",
            context.s3_op().name(),
            range.unwrap_or_default()
        ));
        context
            .credentials()
            .map(drop)
            .ok_or_else(|| s3s::s3_error!(AccessDenied))
    }

    /// Ignores `encoding-type`, because s3s-fs reports keys as encoded without encoding them.
    async fn list_objects_v2(
        &self,
        request: &mut s3s::S3Request<s3s::dto::ListObjectsV2Input>,
    ) -> s3s::S3Result<()> {
        request.input.encoding_type = None;
        Ok(())
    }
}

impl S3Server {
    pub const ACCESS_KEY_ID: &str = "testkey";
    pub const SECRET_ACCESS_KEY: &str = "test/secret+1";

    pub fn new() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let minio = std::env::var_os("TABLEFILE_TEST_MINIO");
        let address = if minio.is_some() {
            super::find_free_address()
        } else {
            listener.local_addr().unwrap()
        }
        .to_string();
        let endpoint = format!("http://{address}");
        let config = aws_sdk_s3::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .credentials_provider(Credentials::new(
                Self::ACCESS_KEY_ID,
                Self::SECRET_ACCESS_KEY,
                None,
                None,
                "test",
            ))
            .region(Region::from_static("us-east-1"))
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
            .endpoint_url(&endpoint)
            .force_path_style(true);
        let mut s3 = Self {
            endpoint,
            client: aws_sdk_s3::Client::from_conf(config.build()),
            requests: RequestLog::default(),
            minio: None,
            runtime: Runtime::new().unwrap(),
            data_directory: TempDir::new().unwrap(),
        };
        match minio {
            Some(program) => s3.start_minio(program, &address),
            None => s3.start_in_process(listener),
        }
        s3.create_bucket("inbox");
        s3.create_bucket("reports");
        s3
    }

    fn start_in_process(&self, listener: std::net::TcpListener) {
        let mut service = s3s::service::S3ServiceBuilder::new(
            s3s_fs::FileSystem::new(self.data_directory.path()).unwrap(),
        );
        service.set_auth(s3s::auth::SimpleAuth::from_single(
            Self::ACCESS_KEY_ID,
            Self::SECRET_ACCESS_KEY,
        ));
        service.set_access(self.requests.clone());
        let service = service.build();
        listener.set_nonblocking(true).unwrap();
        self.runtime.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
                tokio::spawn(
                    server
                        .serve_connection(TokioIo::new(socket), service.clone())
                        .into_owned(),
                );
            }
        });
    }

    fn start_minio(&mut self, program: OsString, address: &str) {
        let mut command = Command::new(program);
        command
            .args(["server", "s3", "--address", address, "--certs-dir", "certs"])
            .current_dir(self.data_directory.path());
        command.env_clear().env("HOME", self.data_directory.path());
        command.envs([
            ("MINIO_ROOT_USER", Self::ACCESS_KEY_ID),
            ("MINIO_ROOT_PASSWORD", Self::SECRET_ACCESS_KEY),
        ]);
        command.envs(
            ["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")),
        );
        self.minio = Some(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .expect("MinIO should start"),
        );
        for _ in 0..3000 {
            std::thread::sleep(Duration::from_millis(100));
            if self
                .runtime
                .block_on(self.client.list_buckets().send())
                .is_ok()
            {
                return;
            }
        }
        panic!("connection to MinIO at {address} timed out");
    }

    fn create_bucket(&self, bucket: &str) {
        self.runtime
            .block_on(self.client.create_bucket().bucket(bucket).send())
            .unwrap();
    }

    /// Allows every anonymous request on `bucket`. Only MinIO supports this.
    pub fn allow_anonymous_access(&self, bucket: &str) {
        let resources = [
            format!("arn:aws:s3:::{bucket}"),
            format!("arn:aws:s3:::{bucket}/*"),
        ];
        let rule = serde_json::json!({"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["s3:*"], "Resource": resources});
        let policy = serde_json::json!({"Version": "2012-10-17", "Statement": [rule]}).to_string();
        self.runtime
            .block_on(
                self.client
                    .put_bucket_policy()
                    .bucket(bucket)
                    .policy(policy)
                    .send(),
            )
            .unwrap();
    }

    /// Returns the requests since the last call, such as `GetObject bytes=0-9`, or `None` on MinIO.
    pub fn take_requests(&self) -> Option<Vec<String>> {
        if self.minio.is_some() {
            return None;
        }
        Some(std::mem::take(&mut *self.requests.0.lock().unwrap()))
    }

    pub fn put_object(&self, bucket: &str, key: &str, content: impl Into<Vec<u8>>) {
        self.put_objects(bucket, [(key.to_owned(), content.into())]);
    }

    pub fn put_objects(&self, bucket: &str, objects: impl IntoIterator<Item = (String, Vec<u8>)>) {
        let put_object = async |(key, bytes): (String, Vec<u8>)| {
            self.client
                .put_object()
                .bucket(bucket)
                .key(key)
                .body(bytes.into())
                .send()
                .await
                .unwrap();
        };
        self.runtime
            .block_on(stream::iter(objects).for_each_concurrent(8, put_object));
    }

    pub fn head_object(&self, bucket: &str, key: &str) -> HeadObjectOutput {
        self.runtime
            .block_on(self.client.head_object().bucket(bucket).key(key).send())
            .unwrap()
    }

    /// Returns the content of every object in `bucket`, by key.
    pub fn read_objects(&self, bucket: &str) -> BTreeMap<String, String> {
        let get_object = async |key: String| {
            let body = self
                .client
                .get_object()
                .bucket(bucket)
                .key(&key)
                .send()
                .await
                .unwrap()
                .body;
            (
                key,
                String::from_utf8_lossy_owned(body.collect().await.unwrap().to_vec()),
            )
        };
        self.runtime.block_on(async {
            let pages = self
                .client
                .list_objects_v2()
                .bucket(bucket)
                .into_paginator()
                .send()
                .try_collect()
                .await;
            let keys = pages
                .unwrap()
                .into_iter()
                .flat_map(|page| page.contents)
                .flatten()
                .flat_map(|object| object.key);
            stream::iter(keys).then(get_object).collect().await
        })
    }

    /// Deletes all objects in `bucket`, and returns their contents.
    pub fn drain_bucket(&self, bucket: &str) -> BTreeMap<String, String> {
        let objects = self.read_objects(bucket);
        for key in objects.keys() {
            self.runtime
                .block_on(self.client.delete_object().bucket(bucket).key(key).send())
                .unwrap();
        }
        objects
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        if let Some(minio) = &mut self.minio {
            drop(minio.kill().and_then(|()| minio.wait()));
        }
    }
}
