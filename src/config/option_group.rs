//! The macros that define each setting once, as a flag, a `--params` key and a job-file key.

use tablefile_reader::{ReadOptions, suggest_name};

use super::json::JsonObject;
use super::merge::Combine;
use crate::airflow::TemplateContext;
use crate::error::{Error, Result};

/// A struct of settings. [`define_option_group`] and [`compose_option_groups`] implement it.
pub trait OptionGroup: Combine + Sized {
    /// The keys of all its settings.
    fn list_keys() -> Vec<&'static str>;

    /// The keys of the settings that have a value.
    fn list_provided_keys(&self) -> Vec<&'static str>;

    /// Deserializes its own keys from `params`, and ignores the others.
    fn from_own_keys(params: &JsonObject) -> Result<Self>;

    /// Renders the settings that are templates. Only flags are rendered this way: `--params` arrive rendered.
    fn render_templates(&mut self, templates: &TemplateContext) -> Result<()>;

    /// Deserializes `params`, and rejects an unknown key.
    fn from_params(params: &JsonObject) -> Result<Self> {
        let valid_keys = Self::list_keys();
        match params
            .keys()
            .find(|key| !valid_keys.contains(&key.as_str()))
        {
            Some(key) => Err(unknown_setting_error(key, &valid_keys)),
            None => Self::from_own_keys(params),
        }
    }
}

fn unknown_setting_error(key: &str, valid_keys: &[&str]) -> Error {
    let hint = if ReadOptions::is_option_name(key) {
        format!("{key} belongs inside read_options")
    } else {
        suggest_name(key, valid_keys.iter().copied())
            .unwrap_or_else(|| format!("the settings are {}", valid_keys.join(", ")))
    };
    Error::validation_error(format!("{key} is not a known setting"))
        .with_hint(hint)
        .with_setting(key)
}

/// Renders a setting's value in place. The second argument is the setting's key.
type RenderFunction<T> = fn(&mut T, &str, &TemplateContext) -> Result<()>;

/// The properties of one setting. Each item of a field's `#[setting(…)]` attribute calls the method of that name.
pub struct Setting<T> {
    key: &'static str,
    is_nullable: bool,
    render: Option<RenderFunction<T>>,
    combine: fn(T, T) -> T,
}

impl<T> Setting<T> {
    pub fn new(key: &'static str) -> Self {
        Self {
            key,
            is_nullable: false,
            render: None,
            combine: |upper, _lower| upper,
        }
    }

    /// Lets `null` in `--params`, which is Python's `None`, mean that the setting is not provided.
    pub fn allow_null(self) -> Self {
        Self {
            is_nullable: true,
            ..self
        }
    }

    /// Makes the flag's value a template.
    pub fn render_with(self, render: RenderFunction<T>) -> Self {
        Self {
            render: Some(render),
            ..self
        }
    }

    /// Merges the values of two layers, of which the upper one would otherwise replace the lower one.
    pub fn combine_with(self, combine: fn(T, T) -> T) -> Self {
        Self { combine, ..self }
    }

    pub fn validate_null(&self, params: &JsonObject) -> Result<()> {
        let key = self.key;
        if !self.is_nullable && params.get(key).is_some_and(serde_json::Value::is_null) {
            return Err(Error::validation_error(format!("{key} must not be null"))
                .with_hint(format!("omit {key} to use its default"))
                .with_setting(key));
        }
        Ok(())
    }

    pub fn render_value(&self, value: &mut Option<T>, templates: &TemplateContext) -> Result<()> {
        match (self.render, value) {
            (Some(render), Some(value)) => render(value, self.key, templates),
            _ => Ok(()),
        }
    }

    pub fn combine_values(&self, upper: Option<T>, lower: Option<T>) -> Option<T> {
        match (upper, lower) {
            (Some(upper), Some(lower)) => Some((self.combine)(upper, lower)),
            (upper, lower) => upper.or(lower),
        }
    }
}

/// Builds the [`Setting`] of one field.
macro_rules! build_setting {
    ($field:ident: $type:ty $(, $property:ident $(= $argument:expr)?)*) => {
        $crate::config::option_group::Setting::<$type>::new(stringify!($field))$(.$property($($argument)?))*
    };
}

/// Defines a struct whose fields are settings. A field's name is its key, and its doc comment is both the flag's help
/// and the description in the job file's schema.
///
/// A field's attributes come in the order `arg`, `serde`, `schemars`, `setting`; only `arg` is required. After the
/// struct, `clear_overridden = function` names a `fn(upper: &Self, lower: &mut Self)` that runs before a merge.
macro_rules! define_option_group {
    (
        $(#[$attribute:meta])*
        pub struct $group:ident {
            $(
                $(#[doc = $doc:tt])*
                #[arg $arg:tt]
                $(#[serde $serde:tt])?
                $(#[schemars $schemars:tt])?
                $(#[setting($($property:ident $(= $argument:expr)?),*)])?
                pub $field:ident: Option<$type:ty>,
            )*
        }
        $(clear_overridden = $clear_overridden:path)?
    ) => {
        #[derive(Clone, Default, clap::Args, serde::Deserialize, schemars::JsonSchema)]
        $(#[$attribute])*
        #[command(about = None, long_about = None)]
        #[serde(default)]
        pub struct $group {
            $(
                $(#[doc = $doc])*
                #[arg $arg]
                #[serde(skip_serializing_if = "Option::is_none")]
                $(#[serde $serde])?
                $(#[schemars $schemars])?
                pub $field: Option<$type>,
            )*
        }

        const _: () = {
            use $crate::config::option_group::build_setting;

            impl $crate::config::merge::Combine for $group {
                fn combine_over(mut self, mut lower: Self) -> Self {
                    $($clear_overridden(&self, &mut lower);)?
                    $(
                        self.$field = build_setting!($field: $type $($(, $property $(= $argument)?)*)?)
                            .combine_values(self.$field.take(), lower.$field.take());
                    )*
                    self
                }
            }

            impl $crate::config::option_group::OptionGroup for $group {
                fn list_keys() -> Vec<&'static str> {
                    vec![$(stringify!($field)),*]
                }

                fn list_provided_keys(&self) -> Vec<&'static str> {
                    [$(self.$field.is_some().then_some(stringify!($field))),*].into_iter().flatten().collect()
                }

                fn from_own_keys(params: &$crate::config::json::JsonObject) -> $crate::error::Result<Self> {
                    $(build_setting!($field: $type $($(, $property $(= $argument)?)*)?).validate_null(params)?;)*
                    $crate::config::deserialize::deserialize_params(params)
                }

                fn render_templates(
                    &mut self,
                    templates: &$crate::airflow::TemplateContext,
                ) -> $crate::error::Result<()> {
                    $(
                        build_setting!($field: $type $($(, $property $(= $argument)?)*)?)
                            .render_value(&mut self.$field, templates)?;
                    )*
                    Ok(())
                }
            }
        };
    };
}

/// Defines a struct whose fields are option groups, and whose flags and keys are all of theirs.
/// `clear_overridden` is as in [`define_option_group`].
macro_rules! compose_option_groups {
    (
        $(#[$attribute:meta])*
        pub struct $group:ident {
            $(pub $field:ident: $type:ty,)*
        }
        $(clear_overridden = $clear_overridden:path)?
    ) => {
        #[derive(Clone, Default, clap::Args)]
        $(#[$attribute])*
        #[command(about = None, long_about = None)]
        pub struct $group {
            $(
                #[command(flatten)]
                pub $field: $type,
            )*
        }

        const _: () = {
            use $crate::config::merge::Combine;
            use $crate::config::option_group::OptionGroup;

            impl Combine for $group {
                fn combine_over(self, mut lower: Self) -> Self {
                    $($clear_overridden(&self, &mut lower);)?
                    Self { $($field: self.$field.combine_over(std::mem::take(&mut lower.$field)),)* }
                }
            }

            impl OptionGroup for $group {
                fn list_keys() -> Vec<&'static str> {
                    [$(<$type>::list_keys()),*].concat()
                }

                fn list_provided_keys(&self) -> Vec<&'static str> {
                    [$(self.$field.list_provided_keys()),*].concat()
                }

                fn from_own_keys(params: &$crate::config::json::JsonObject) -> $crate::error::Result<Self> {
                    Ok(Self { $($field: <$type>::from_own_keys(params)?,)* })
                }

                fn render_templates(
                    &mut self,
                    templates: &$crate::airflow::TemplateContext,
                ) -> $crate::error::Result<()> {
                    $(self.$field.render_templates(templates)?;)*
                    Ok(())
                }
            }
        };
    };
}

pub(super) use {build_setting, compose_option_groups, define_option_group};
