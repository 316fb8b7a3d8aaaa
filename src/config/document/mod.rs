//! YAML documents, and their validation against a JSON Schema. Job files and contracts are both such documents.

pub mod schema;
pub mod schema_validation;
pub mod yaml;
