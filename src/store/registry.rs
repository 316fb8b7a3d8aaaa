//! The list of backends, and the job-file keys that select and configure one.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use super::azure::{AZURE_BACKEND, AzureOptions};
use super::backend::{BackendOptions, SharedConnector, StoreBackend, deserialize_non_empty};
use super::gcs::{GCS_BACKEND, GcsOptions};
use super::http::{HTTP_BACKEND, HttpOptions};
use super::imap::{IMAP_BACKEND, ImapOptions};
use super::local::{LOCAL_BACKEND, LocalOptions};
use super::s3::{S3_BACKEND, S3Options};
use super::sftp::{SFTP_BACKEND, SftpOptions};
use crate::airflow::ConnectionRef;
use crate::error::{Error, Result};
use crate::secret::Secret;

/// A backend, and the accessor of its job-file options.
struct RegistryEntry {
    backend: &'static StoreBackend,
    get_options: fn(&StoreOptions) -> &dyn BackendOptions,
}

static REGISTRY: &[RegistryEntry] = &[
    RegistryEntry {
        backend: &LOCAL_BACKEND,
        get_options: |_| &LocalOptions,
    },
    RegistryEntry {
        backend: &S3_BACKEND,
        get_options: |options| &options.s3,
    },
    RegistryEntry {
        backend: &AZURE_BACKEND,
        get_options: |options| &options.azure,
    },
    RegistryEntry {
        backend: &GCS_BACKEND,
        get_options: |options| &options.gcs,
    },
    RegistryEntry {
        backend: &IMAP_BACKEND,
        get_options: |options| &options.imap,
    },
    RegistryEntry {
        backend: &SFTP_BACKEND,
        get_options: |options| &options.sftp,
    },
    RegistryEntry {
        backend: &HTTP_BACKEND,
        get_options: |options| &options.http,
    },
];

pub(super) fn list_backends() -> impl Iterator<Item = &'static StoreBackend> {
    REGISTRY.iter().map(|entry| entry.backend)
}

pub(super) fn find_backend_by_scheme(scheme: &str) -> Option<&'static StoreBackend> {
    list_backends().find(|backend| backend.schemes.contains(&scheme))
}

/// With none of these, a store uses its own credential chain.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub struct StoreOptions {
    /// An Airflow connection, read from AIRFLOW_CONN_<ID>.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub conn_id: Option<String>,
    /// The server, for a store that is not the vendor's own.
    #[serde(
        default,
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    endpoint_url: Option<String>,
    #[serde(flatten)]
    s3: S3Options,
    #[serde(flatten)]
    azure: AzureOptions,
    #[serde(flatten)]
    gcs: GcsOptions,
    #[serde(flatten)]
    imap: ImapOptions,
    #[serde(flatten)]
    sftp: SftpOptions,
    #[serde(flatten)]
    http: HttpOptions,
}

impl StoreOptions {
    /// The connection that these keys give a store of `backend`, or `None` if no key is set.
    /// `id_setting` is the setting that messages name for `conn_id`.
    pub fn to_connection(
        &self,
        backend: &'static StoreBackend,
        id_setting: &'static str,
    ) -> Result<Option<StoreConnection>> {
        let keys = self.list_configured_keys(backend);
        for &(key, is_applicable) in &keys {
            if self.conn_id.is_some() {
                return Err(invalid_key_error(key, "cannot be set beside conn_id"));
            }
            if !is_applicable {
                return Err(invalid_key_error(
                    key,
                    "does not apply to this kind of store",
                ));
            }
        }
        if let Some(id) = &self.conn_id {
            return Ok(Some(ConnectionRef::from_id(id_setting, id)?.into()));
        }
        Ok((!keys.is_empty()).then(|| StoreConnection::Options(Box::new(self.clone()))))
    }

    /// Moves a source's `password` into these keys, if they log in to a server of `backend` and so may need one.
    pub fn take_login_password(&mut self, backend: &StoreBackend, password: &mut Option<Secret>) {
        if self.conn_id.is_some() {
            return;
        }
        if backend == &IMAP_BACKEND {
            self.imap.password = password.take();
        } else if backend == &SFTP_BACKEND {
            self.sftp.password = password.take();
        }
    }

    /// Creates the connector of `backend` from its keys.
    pub(super) fn create_connector(&self, backend: &StoreBackend) -> Result<SharedConnector> {
        self.get_backend_options(backend)
            .create_connector(self.endpoint_url.as_deref())
    }

    /// The keys that are set, other than `conn_id`, each with whether it applies to `backend`.
    /// Of one backend's keys, only the first is listed.
    fn list_configured_keys(&self, backend: &StoreBackend) -> Vec<(&'static str, bool)> {
        let mut keys = Vec::new();
        if self.endpoint_url.is_some() {
            keys.push((
                "endpoint_url",
                self.get_backend_options(backend).accepts_endpoint_url(),
            ));
        }
        for entry in REGISTRY {
            if let Some(key) = (entry.get_options)(self).find_configured_key() {
                keys.push((key, entry.backend == backend));
            }
        }
        keys
    }

    fn get_backend_options(&self, backend: &StoreBackend) -> &dyn BackendOptions {
        let entry = REGISTRY
            .iter()
            .find(|entry| entry.backend == backend)
            .expect("every backend is registered");
        (entry.get_options)(self)
    }
}

fn invalid_key_error(key: &str, reason: &str) -> Error {
    Error::validation_error(format!("{key} {reason}")).with_setting(key)
}

/// Where the credentials of a store come from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum StoreConnection {
    /// An Airflow connection.
    Airflow(ConnectionRef),
    /// The keys of a source or a target in a job file.
    Options(Box<StoreOptions>),
}

impl From<ConnectionRef> for StoreConnection {
    fn from(reference: ConnectionRef) -> Self {
        Self::Airflow(reference)
    }
}

/// The error for a scheme that no backend has.
pub(super) fn unsupported_scheme_error(setting: &str, scheme: &str) -> Error {
    let alternatives: Vec<_> = list_backends().map(|backend| backend.path_syntax).collect();
    Error::validation_error(format!(
        "{setting}: the scheme {scheme}:// is not supported"
    ))
    .with_hint(format!("use one of: {}", alternatives.join(", ")))
}

/// The backend that the key `kind` of a job file names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoreKind(pub &'static StoreBackend);

fn list_backend_names() -> Vec<&'static str> {
    list_backends().map(|backend| backend.name).collect()
}

impl<'de> Deserialize<'de> for StoreKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        match list_backends().find(|backend| backend.name == name) {
            Some(backend) => Ok(Self(backend)),
            None => Err(serde::de::Error::custom(format!(
                "must be one of {}",
                list_backend_names().join(", ")
            ))),
        }
    }
}

impl JsonSchema for StoreKind {
    fn schema_name() -> Cow<'static, str> {
        "StoreKind".into()
    }

    fn json_schema(_generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": list_backend_names()})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn convert_options(
        options: Value,
        backend: &'static StoreBackend,
    ) -> Result<Option<StoreConnection>> {
        serde_json::from_value::<StoreOptions>(options)
            .unwrap()
            .to_connection(backend, "input_conn_id")
    }

    #[test]
    fn to_connection_ignores_empty_strings() {
        assert_eq!(
            convert_options(json!({"conn_id": "", "sas_token": ""}), &S3_BACKEND).unwrap(),
            None
        );
        let expected = ConnectionRef::from_id("input_conn_id", "lake").unwrap();
        let actual =
            convert_options(json!({"conn_id": "lake", "region": ""}), &S3_BACKEND).unwrap();
        assert_eq!(actual, Some(expected.into()));
    }

    #[test]
    fn to_connection_rejects_inapplicable_keys() {
        for (options, backend, expected_key) in [
            (
                json!({"conn_id": "lake", "region": "eu"}),
                &S3_BACKEND,
                "region",
            ),
            (
                json!({"region": "eu", "account_key": "dummy"}),
                &S3_BACKEND,
                "account_key",
            ),
            (
                json!({"endpoint_url": "http://127.0.0.1"}),
                &HTTP_BACKEND,
                "endpoint_url",
            ),
            (
                json!({"endpoint_url": "http://127.0.0.1"}),
                &LOCAL_BACKEND,
                "endpoint_url",
            ),
        ] {
            assert_eq!(
                convert_options(options, backend).unwrap_err().setting(),
                Some(expected_key)
            );
        }
    }

    #[test]
    fn each_scheme_and_name_selects_its_own_backend() {
        for backend in list_backends() {
            assert_eq!(
                StoreKind::deserialize(json!(backend.name)).unwrap(),
                StoreKind(backend)
            );
            for scheme in backend.schemes {
                assert_eq!(find_backend_by_scheme(scheme), Some(backend));
            }
        }
    }

    #[test]
    fn schema_marks_secret_options_as_write_only() {
        let schema = schemars::schema_for!(StoreOptions).to_value();
        let properties = schema["properties"].as_object().unwrap();
        let secret_keys: Vec<_> = properties
            .keys()
            .filter(|key| properties[*key]["writeOnly"] == true)
            .collect();
        assert_eq!(
            secret_keys,
            [
                "access_key_id",
                "secret_access_key",
                "session_token",
                "account_key",
                "sas_token",
                "connection_string",
                "service_account_key",
                "access_token",
                "password",
                "private_key",
                "private_key_passphrase",
                "headers"
            ]
        );
        assert!(
            properties
                .values()
                .all(|property| property.get("default").is_none())
        );
    }
}
