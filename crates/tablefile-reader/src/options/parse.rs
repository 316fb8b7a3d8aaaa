//! Distributes the keys of the `read_options` object to the option groups.

use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde_json::{Map, Value};

use super::input_format::InputFormat;
use crate::error::{Result, invalid_option_error, unknown_option_error};

/// A struct of options that apply to the same formats. Its serde field names are the options' keys.
pub(super) trait OptionGroup: DeserializeOwned {
    /// The formats that the group's options apply to.
    const FORMATS: &[InputFormat];

    /// Whether `value` belongs to this group, for a key that two groups share with different value types.
    fn accepts_value(_key: &str, _value: &Value) -> bool {
        true
    }
}

/// An option that the user provided.
#[derive(Debug, Clone)]
pub(super) struct ProvidedOption {
    pub(super) key: &'static str,
    /// The formats that the option applies to.
    pub(super) formats: &'static [InputFormat],
}

/// Deserializes option groups from one JSON object, and records the group of each key.
pub(super) struct GroupParser<'a> {
    object: &'a Map<String, Value>,
    valid_keys: Vec<&'static str>,
    provided_options: Vec<ProvidedOption>,
}

impl<'a> GroupParser<'a> {
    pub(super) fn new(object: &'a Map<String, Value>) -> Self {
        Self {
            object,
            valid_keys: Vec::new(),
            provided_options: Vec::new(),
        }
    }

    /// The keys of all groups parsed so far.
    pub(super) fn valid_keys(&self) -> &[&'static str] {
        &self.valid_keys
    }

    /// Deserializes a group from the keys that belong to it.
    pub(super) fn parse_group<T: OptionGroup>(&mut self) -> Result<T> {
        let mut entries = Map::new();
        for &key in list_field_names::<T>() {
            if !self.valid_keys.contains(&key) {
                self.valid_keys.push(key);
            }
            if let Some(value) = self.object.get(key)
                && T::accepts_value(key, value)
            {
                entries.insert(key.to_owned(), value.clone());
                self.provided_options.push(ProvidedOption {
                    key,
                    formats: T::FORMATS,
                });
            }
        }
        serde_path_to_error::deserialize(Value::Object(entries)).map_err(|error| {
            invalid_option_error(&format!("read_options.{}", error.path()), error.inner())
        })
    }

    /// Returns the provided options in the object's order. Fails if a key belongs to no group.
    pub(super) fn into_provided_options(self) -> Result<Vec<ProvidedOption>> {
        let mut ordered_options = Vec::new();
        for key in self.object.keys() {
            let Some(option) = self
                .provided_options
                .iter()
                .find(|option| option.key == key)
            else {
                return Err(unknown_option_error("read_options", key, &self.valid_keys));
            };
            ordered_options.push(option.clone());
        }
        Ok(ordered_options)
    }
}

/// Returns the field names and aliases of a struct that derives `Deserialize`.
pub(super) fn list_field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut field_names = None;
    // The recorder provides no data, so this always fails.
    let _ = T::deserialize(FieldNameRecorder(&mut field_names));
    field_names.expect("an option group is a struct with no flattened field")
}

/// A deserializer that only records the field names that serde passes to it.
struct FieldNameRecorder<'a>(&'a mut Option<&'static [&'static str]>);

impl<'de> Deserializer<'de> for FieldNameRecorder<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("the field name recorder has no data"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        field_names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = Some(field_names);
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
