//! What a job file's action does. Field comments are schema descriptions.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::backend::BackendConfig;
use super::connection_entry::ConnectionEntry;
use super::trino::AddFilesOptions;

/// A query action on a database whose config is `C`.
pub type QueryEntry<C> = ConnectionEntry<C, QueryActionOptions<C>>;

/// One statement, with its parameters.
#[derive(Deserialize, JsonSchema)]
#[serde(bound(deserialize = ""))]
#[schemars(bound = "C: BackendConfig")]
pub struct QueryActionOptions<C> {
    /// The statement.
    #[schemars(extend("contentMediaType" = "application/sql", "x-backslash-escapes" = C::BACKEND.has_backslash_escapes))]
    pub(super) query: String,
    /// A list for the placeholders ? or %s, or a mapping for %(name)s.
    #[serde(default)]
    pub(super) params: Value,
    #[serde(skip)]
    config_type: PhantomData<C>,
}

/// The options of an action of any kind, before they are validated.
pub enum ActionOptions {
    Query { query: String, params: Value },
    AddFiles(Box<AddFilesOptions>),
}
