//! `tablefile extension`.

use super::args::ExtensionCommand;
use super::shutdown::run_in_context;
use super::stdout::print_output;
use crate::engine::ExtensionManager;
use crate::error::Result;
use crate::runtime::RuntimeConfig;

pub fn run_extension_command(command: &ExtensionCommand) -> Result<()> {
    let extensions = run_in_context(&RuntimeConfig::default(), |context| {
        let manager = ExtensionManager::new(context)?;
        match command {
            ExtensionCommand::Install { names, from } => names
                .iter()
                .map(|name| manager.install_extension(name, from.as_deref()))
                .collect(),
            ExtensionCommand::List => manager.list_extensions(),
        }
    })?;
    let mut output = String::new();
    for extension in extensions {
        output += &format!(
            "{:<20} {}\n",
            extension.name,
            extension.path.as_deref().unwrap_or("built in")
        );
    }
    print_output(&output)
}
