//! What each command does, apart from parsing arguments and printing.

pub mod init;
pub mod inspect;
pub mod load;
mod read_inputs;
pub mod shards;
mod validate;
mod xcom;

pub use validate::validate_job_sql;
pub use xcom::write_xcom_file;
