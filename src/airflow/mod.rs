//! The parts of Airflow's environment that a job uses: connections and Jinja templates.

mod connection;
mod extras;
mod lenient;
mod logical_date;
mod run_variables;
mod sql_escape;
mod template;

pub use connection::{Connection, ConnectionRef, validate_connection_id};
pub use extras::Extras;
pub(crate) use run_variables::RenderTarget;
pub(crate) use template::{RenderMode, TemplateContext, TemplateVariables};
