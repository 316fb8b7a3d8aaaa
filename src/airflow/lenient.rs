//! A deserializer for connection extras. It converts strings to the expected type, and its errors contain no values.

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};
use serde_json::Value;

/// A deserialization error that does not quote the input, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub(super) enum LenientError {
    #[error("expected {0}")]
    Expected(String),
    #[error("missing field {0}")]
    MissingField(&'static str),
}

impl de::Error for LenientError {
    fn custom<T: Display>(expected: T) -> Self {
        Self::Expected(expected.to_string())
    }

    fn invalid_type(_actual: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(expected)
    }

    fn invalid_value(_actual: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(expected)
    }

    fn unknown_variant(_actual: &str, variants: &'static [&'static str]) -> Self {
        let quoted: Vec<_> = variants
            .iter()
            .map(|variant| format!("{variant:?}"))
            .collect();
        Self::Expected(format!("one of {}", quoted.join(", ")))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::MissingField(field)
    }
}

/// A JSON value as a lenient deserializer.
pub(super) struct LenientValue(pub(super) Value);

/// A string unchanged, and any other value as JSON.
pub(super) fn format_value(value: &Value) -> String {
    match value {
        Value::String(string) => string.clone(),
        other => other.to_string(),
    }
}

fn expected_error(expected: impl Display) -> LenientError {
    de::Error::custom(expected)
}

impl IntoDeserializer<'_, LenientError> for LenientValue {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! deserialize_integers {
    ($($method:ident $visit:ident $integer:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, LenientError> {
            let number: i128 = format_value(&self.0).trim().parse().map_err(|_| expected_error("a whole number"))?;
            match <$integer>::try_from(number) {
                Ok(number) => visitor.$visit(number),
                Err(_) => Err(expected_error(format!("a whole number from {} to {}", <$integer>::MIN, <$integer>::MAX))),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for LenientValue {
    type Error = LenientError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, LenientError> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(boolean) => visitor.visit_bool(boolean),
            Value::Number(number) => number
                .deserialize_any(visitor)
                .map_err(|_| expected_error("of another type")),
            Value::String(string) => visitor.visit_string(string),
            Value::Array(items) => {
                SeqDeserializer::new(items.into_iter().map(Self)).deserialize_any(visitor)
            }
            Value::Object(object) => {
                let entries = object.into_iter().map(|(key, value)| (key, Self(value)));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, LenientError> {
        match format_value(&self.0).trim().to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" => visitor.visit_bool(true),
            "false" | "f" | "no" | "n" | "off" | "0" => visitor.visit_bool(false),
            _ => Err(expected_error("true or false")),
        }
    }

    deserialize_integers! {
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, LenientError> {
        let number = format_value(&self.0)
            .trim()
            .parse()
            .map_err(|_| expected_error("a number"))?;
        visitor.visit_f64(number)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, LenientError> {
        self.deserialize_string(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, LenientError> {
        visitor.visit_string(format_value(&self.0))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, LenientError> {
        if self.0.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, LenientError> {
        let items = match self.0 {
            Value::Array(items) => items,
            // A URI contains a list as JSON. Any other string is a list of one item.
            Value::String(string) => {
                serde_json::from_str(&string).unwrap_or_else(|_| vec![string.into()])
            }
            _ => return Err(expected_error("a list of strings")),
        };
        Self(Value::Array(items)).deserialize_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, LenientError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, LenientError> {
        visitor.visit_enum(format_value(&self.0).into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct map struct identifier ignored_any
    }
}
