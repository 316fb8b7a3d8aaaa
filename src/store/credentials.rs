//! Which connection each store uses. Connections are resolved when a run starts, so validation needs none.

use super::backend::{SharedConnector, StoreBackend};
use super::registry::{self, StoreConnection};
use super::s3::S3_BACKEND;
use crate::airflow::{Connection, ConnectionRef};
use crate::error::{Error, Result};

/// The credentials for the inputs or the outputs of a job. A backend that has none uses its default chain.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct StoreCredentials {
    /// The connection for S3, unless `backend_connection` is for S3.
    aws_connection: Option<StoreConnection>,
    backend_connection: Option<(&'static StoreBackend, StoreConnection)>,
}

impl StoreCredentials {
    /// `aws_connection` is the value of `aws_conn_id`, which applies to every S3 bucket.
    pub fn new(aws_connection: Option<ConnectionRef>) -> Self {
        Self {
            aws_connection: aws_connection.map(StoreConnection::from),
            backend_connection: None,
        }
    }

    /// Credentials with the same `aws_conn_id`, and with `connection` for the stores of `backend`.
    #[must_use]
    pub fn with_connection(
        &self,
        backend: &'static StoreBackend,
        connection: Option<StoreConnection>,
    ) -> Self {
        Self {
            aws_connection: self.aws_connection.clone(),
            backend_connection: connection.map(|connection| (backend, connection)),
        }
    }

    /// Resolves every connection, so that an invalid one fails before anything is downloaded.
    pub fn validate(&self) -> Result<()> {
        for backend in registry::list_backends() {
            if self.find_connection(backend).is_some() {
                self.create_connector(backend)?;
            }
        }
        Ok(())
    }

    pub(super) fn create_connector(&self, backend: &StoreBackend) -> Result<SharedConnector> {
        match self.find_connection(backend) {
            None => (backend.create_connector)(None),
            Some(StoreConnection::Options(options)) => options.create_connector(backend),
            Some(StoreConnection::Airflow(reference)) => {
                let connection = reference.resolve()?;
                validate_connection_type(&connection, backend)?;
                (backend.create_connector)(Some(&connection))
            }
        }
    }

    fn find_connection(&self, backend: &StoreBackend) -> Option<&StoreConnection> {
        if backend.connection_types.is_empty() {
            return None;
        }
        match &self.backend_connection {
            Some((configured_backend, connection)) if *configured_backend == backend => {
                Some(connection)
            }
            _ if backend == &S3_BACKEND => self.aws_connection.as_ref(),
            _ => None,
        }
    }
}

/// Rejects a connection of another type, whose password must not be sent to this store.
fn validate_connection_type(connection: &Connection, backend: &StoreBackend) -> Result<()> {
    let Some(actual_type) = &connection.conn_type else {
        return Ok(());
    };
    if backend
        .connection_types
        .contains(&actual_type.to_lowercase().as_str())
    {
        return Ok(());
    }
    Err(Error::validation_error(format!(
        "connection {:?} is of the type {actual_type:?}, but {} requires the type {:?}",
        connection.id, backend.display_name, backend.connection_types[0]
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::azure::AZURE_BACKEND;

    fn create_inline_reference(text: &str) -> ConnectionRef {
        ConnectionRef::Inline {
            setting: "input_connection",
            text: text.into(),
        }
    }

    #[test]
    fn backend_connection_overrides_aws_connection_only_for_s3() {
        let credentials =
            StoreCredentials::new(Some(create_inline_reference("postgres://user:dummy@host")));
        let with_connection = |backend, text| {
            credentials.with_connection(backend, Some(create_inline_reference(text).into()))
        };
        assert!(with_connection(&S3_BACKEND, "aws://").validate().is_ok());
        let error = with_connection(&AZURE_BACKEND, "wasb://")
            .validate()
            .unwrap_err();
        assert!(
            error
                .to_string()
                .contains(r#"type "postgres", but S3 requires the type "aws""#)
        );
    }
}
