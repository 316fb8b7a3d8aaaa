//! The keys with which a job file's target or action names its database. Field comments are schema descriptions.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// An entry that runs on a database.
#[derive(Deserialize, JsonSchema)]
#[serde(bound(deserialize = "T: Deserialize<'de>"))]
#[schemars(deny_unknown_fields, bound = "C: JsonSchema, T: JsonSchema")]
pub struct ConnectionEntry<C, T> {
    /// An Airflow connection, read from AIRFLOW_CONN_<ID>.
    conn_id: Option<String>,
    /// The database, in place of conn_id.
    connection: Option<InlineConnection<C>>,
    #[serde(flatten)]
    options: T,
}

/// The values of a `connection` whose keys are those of the config `C`.
///
/// They become a `C` through the same constructor as a URL's, so that empty strings count as unset in both.
#[derive(Deserialize)]
#[serde(transparent, bound = "")]
struct InlineConnection<C> {
    values: Map<String, Value>,
    #[serde(skip)]
    config_type: PhantomData<C>,
}

/// The `conn_id` and the `connection` of an entry, of which exactly one must be set.
pub struct ConnectionKeys {
    /// The id of an Airflow connection.
    pub conn_id: Option<String>,
    /// The inline settings.
    pub connection: Option<Map<String, Value>>,
}

impl<C, T> ConnectionEntry<C, T> {
    /// Separates the keys that name the database from the entry's other options.
    pub fn into_parts(self) -> (ConnectionKeys, T) {
        let keys = ConnectionKeys {
            conn_id: self.conn_id,
            connection: self.connection.map(|inline| inline.values),
        };
        (keys, self.options)
    }
}

impl<C: JsonSchema> JsonSchema for InlineConnection<C> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Inline{}", C::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = C::json_schema(generator);
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            let kind = json!({"description": "The kind of the enclosing entry.", "type": ["string", "null"]});
            properties.shift_insert(0, "kind".to_owned(), kind);
        }
        schema
    }
}
