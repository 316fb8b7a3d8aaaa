//! The documents that `tablefile` generates about itself: the job file's schema, completions and the man page.

use clap::CommandFactory;
use clap_mangen::Man;

use super::args::Cli;
use super::stdout::print_output;
use crate::config::{build_contract_schema, build_job_file_schema};
use crate::error::{Error, Result};

pub fn print_job_file_schema() -> Result<()> {
    print_output(&format!("{:#}\n", build_job_file_schema()))
}

pub fn print_contract_schema() -> Result<()> {
    print_output(&format!("{:#}\n", build_contract_schema()))
}

pub fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tablefile", &mut script);
    print_output(&String::from_utf8_lossy_owned(script))
}

/// Prints one page, with a section for the flags of each command.
pub fn print_man_page() -> Result<()> {
    let command = Cli::command();
    let mut overview = Vec::new();
    Man::new(command.clone())
        .render(&mut overview)
        .map_err(Error::internal_error)?;
    // The overview refers to a page for each command, such as `tablefile-load(1)`, and there are none.
    let mut page = String::from_utf8_lossy_owned(overview)
        .replace("\\-", "-")
        .replace("tablefile-", "tablefile ")
        .replace("(1)\n", "\n")
        .replace('-', "\\-");

    for subcommand in command.get_subcommands() {
        if subcommand.get_arguments().next().is_none() {
            continue;
        }
        let mut options = Vec::new();
        Man::new(subcommand.clone())
            .render_options_section(&mut options)
            .map_err(Error::internal_error)?;
        page += &format!(
            ".SH \"TABLEFILE {}\"\n",
            subcommand.get_name().to_uppercase()
        );
        page += &String::from_utf8_lossy_owned(options).replace("\n.SH ", "\n.SS ");
    }
    print_output(&page)
}
