//! Notes when a template reads a variable that differs from one run to the next.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use minijinja::Value;
use minijinja::value::Object;

const RUN_VARIABLES: [&str; 9] = [
    "ds",
    "ds_nodash",
    "ts",
    "ts_nodash",
    "ts_nodash_with_tz",
    "logical_date",
    "run_id",
    "data_interval_start",
    "data_interval_end",
];

/// What a template is rendered into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RenderTarget {
    /// SQL that decides the result's rows.
    Sql,
    /// The name of the output files.
    Filename,
}

type FirstVariable = Arc<OnceLock<&'static str>>;

/// The first run variable that was read for each target.
#[derive(Default)]
pub(super) struct RunVariableUses {
    sql: FirstVariable,
    filename: FirstVariable,
}

/// A template's context, which sees the reads of included templates too.
#[derive(Debug)]
struct TrackedVariables {
    variables: BTreeMap<String, Value>,
    first_variable: FirstVariable,
}

impl RunVariableUses {
    /// `variables` as the context of a template for `target`.
    pub fn track_variables(
        &self,
        variables: &BTreeMap<String, Value>,
        target: Option<RenderTarget>,
    ) -> Value {
        Value::from_object(TrackedVariables {
            variables: variables.clone(),
            first_variable: target
                .map(|target| Arc::clone(self.get_first_variable(target)))
                .unwrap_or_default(),
        })
    }

    pub fn find_variable(&self, target: RenderTarget) -> Option<&'static str> {
        self.get_first_variable(target).get().copied()
    }

    fn get_first_variable(&self, target: RenderTarget) -> &FirstVariable {
        match target {
            RenderTarget::Sql => &self.sql,
            RenderTarget::Filename => &self.filename,
        }
    }
}

impl Object for TrackedVariables {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.as_str()?;
        if let Some(variable) = RUN_VARIABLES.iter().find(|variable| **variable == name) {
            self.first_variable.get_or_init(|| variable);
        }
        self.variables.get(name).cloned()
    }
}
