//! Runs every store against one conformance suite, and loads data through the stores other than S3.
//!
//! `make test-stores` selects this module by its path, and includes the tests that need MinIO or Azurite.
//! `make test-sftp` includes those that need OpenSSH.

mod azure;
mod conformance;
mod gcs;
mod google_credentials;
mod http;
mod local;
mod round_trip;
mod s3;
mod sftp;
