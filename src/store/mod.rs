//! Object stores: where inputs come from and outputs go. Other modules use a store only through [`ObjectStore`].
//!
//! Each backend is a directory that defines its [`StoreBackend`], its job-file options and its config. `registry.rs`
//! lists the backends.

mod address;
mod azure;
mod backend;
mod credentials;
mod error;
mod gcs;
mod http;
mod imap;
mod local;
mod location;
mod mail_filter;
mod object;
mod object_store_adapter;
mod pool;
mod registry;
mod s3;
mod sftp;

pub use address::{is_line_break_or_control, split_scheme};
pub use azure::AZURE_BACKEND;
pub use backend::{StoreBackend, StoreCapabilities};
pub use credentials::StoreCredentials;
pub use error::{StoreError, is_permission_denied, object_changed_error};
pub use gcs::{GCS_BACKEND, GoogleTokenSource, read_default_google_credentials};
pub use http::HTTP_BACKEND;
pub use local::LOCAL_BACKEND;
pub use location::{DATABASE_SCHEMES, Location, select_backend, split_suffix};
pub use mail_filter::MailFilter;
pub use object::{ListDepth, Listing, ObjectBody, ObjectMetadata, ObjectStore};
pub(crate) use pool::StorePool;
pub use registry::{StoreConnection, StoreKind, StoreOptions};
pub use s3::{AwsKeys, AwsRole, IncompleteAwsKeys, S3_BACKEND, S3Config, open_s3_bucket};
