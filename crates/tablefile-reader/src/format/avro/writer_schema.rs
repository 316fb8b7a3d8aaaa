//! Parses the schema in a file's header as leniently as Avro's Java library, whose users write most files.

use std::sync::Once;

use apache_avro::validator::{
    self, EnumSymbolNameValidator, RecordFieldNameValidator, SchemaNameValidator,
    SchemaNamespaceValidator,
};
use apache_avro::{AvroResult, Schema};
use serde_json::Value;

use super::error::invalid_schema_error;
use crate::error::Result;

/// Attributes that only matter for resolving a reader's schema, and that writers often get wrong.
const UNUSED_ATTRIBUTES: [&str; 3] = ["default", "aliases", "order"];

/// Accepts every name, such as `order id` or `db-1.public`.
struct PermissiveValidator;

impl SchemaNameValidator for PermissiveValidator {
    /// Returns the offset at which the name follows its namespace.
    fn validate(&self, full_name: &str) -> AvroResult<usize> {
        Ok(full_name.rfind('.').map_or(0, |offset| offset + 1))
    }
}

impl SchemaNamespaceValidator for PermissiveValidator {
    fn validate(&self, _namespace: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl EnumSymbolNameValidator for PermissiveValidator {
    fn validate(&self, _symbol: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl RecordFieldNameValidator for PermissiveValidator {
    fn validate(&self, _field_name: &str) -> AvroResult<()> {
        Ok(())
    }
}

pub(super) fn parse_writer_schema(json: &[u8]) -> Result<Schema> {
    // The validators are process-wide. A program that has used the library before keeps its own.
    static INSTALL_VALIDATORS: Once = Once::new();
    INSTALL_VALIDATORS.call_once(|| {
        drop(validator::set_schema_name_validator(Box::new(
            PermissiveValidator,
        )));
        drop(validator::set_schema_namespace_validator(Box::new(
            PermissiveValidator,
        )));
        drop(validator::set_enum_symbol_name_validator(Box::new(
            PermissiveValidator,
        )));
        drop(validator::set_record_field_name_validator(Box::new(
            PermissiveValidator,
        )));
    });
    let mut schema = serde_json::from_slice(json).map_err(invalid_schema_error)?;
    remove_unused_attributes(&mut schema);
    Schema::parse(schema).map_err(invalid_schema_error)
}

fn remove_unused_attributes(schema: &mut Value) {
    match schema {
        Value::Object(attributes) => {
            attributes.retain(|name, _| !UNUSED_ATTRIBUTES.contains(&name.as_str()));
            for value in attributes.values_mut() {
                remove_unused_attributes(value);
            }
        }
        Value::Array(items) => {
            for item in items {
                remove_unused_attributes(item);
            }
        }
        _ => {}
    }
}
