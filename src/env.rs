//! Environment variables.

/// The value of an environment variable. An empty value counts as not set.
pub fn read_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
