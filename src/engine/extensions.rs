//! DuckDB's extensions. Only `tablefile extension install` downloads one; a job loads those that are installed.

use std::path::{Path, PathBuf};

use super::connection::DuckDbConnection;
use super::error::is_extension_name;
use super::open::open_database;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::RunContext;
use crate::sql::quote_literal;

/// An extension that DuckDB can load.
pub struct Extension {
    /// The extension's name in `LOAD`.
    pub name: String,
    /// The extension's file, unless it is built in.
    pub path: Option<String>,
}

/// A DuckDB that is open only to list and install extensions.
pub struct ExtensionManager(DuckDbConnection);

impl ExtensionManager {
    /// Opens DuckDB.
    pub fn new(context: &RunContext) -> Result<Self> {
        open_database(context.config(), context.temp_dir()?).map(Self)
    }

    /// The extensions that are installed or built in, sorted by name.
    pub fn list_extensions(&self) -> Result<Vec<Extension>> {
        let rows = self.0.query_strings(
            "SELECT extension_name, CASE WHEN install_mode <> 'STATICALLY_LINKED' THEN install_path END \
             FROM duckdb_extensions() WHERE installed ORDER BY 1",
        )?;
        Ok(rows
            .into_iter()
            .filter_map(|mut row| {
                Some(Extension {
                    name: row[0].take()?,
                    path: row[1].take(),
                })
            })
            .collect())
    }

    /// Installs an extension from `repository`, a directory or a URL, or else from DuckDB's own repository.
    ///
    /// DuckDB rejects a file that it did not sign.
    pub fn install_extension(&self, name: &str, repository: Option<&str>) -> Result<Extension> {
        if !is_extension_name(name) {
            return Err(Error::validation_error(format!(
                "{name:?} is not the name of an extension"
            ))
            .with_hint("give a name such as ducklake, and its directory with --from"));
        }
        let name = self.resolve_alias(name.to_lowercase())?;
        if let Some(extension) = self.find_installed(&name)?
            && (repository.is_none() || extension.path.is_none())
        {
            return Ok(extension);
        }
        let (statement, error_kind) = match repository {
            None => (format!("INSTALL {name}"), ErrorKind::Infrastructure),
            Some(url) if url.contains("://") => (
                format!("FORCE INSTALL {name} FROM {}", quote_literal(url)),
                ErrorKind::Infrastructure,
            ),
            Some(directory) => {
                let path = self.find_extension_file(Path::new(directory), &name)?;
                (
                    format!("FORCE INSTALL {}", quote_literal(&path.to_string_lossy())),
                    ErrorKind::Validation,
                )
            }
        };
        self.0.execute_sql(&statement).map_err(|source| {
            Error::new(error_kind, format!("cannot install {name}: {source}")).with_hint(
                "--from takes a directory of DuckDB's own .duckdb_extension files, for this version and platform",
            )
        })?;
        self.find_installed(&name)?.ok_or_else(|| {
            Error::query_error(format!("DuckDB does not find {name} after installing it"))
        })
    }

    fn resolve_alias(&self, name: String) -> Result<String> {
        let sql = format!(
            "SELECT extension_name FROM duckdb_extensions() WHERE {} IN aliases",
            quote_literal(&name)
        );
        Ok(self
            .0
            .query_values(&sql)?
            .into_iter()
            .next()
            .unwrap_or(name))
    }

    fn find_installed(&self, name: &str) -> Result<Option<Extension>> {
        Ok(self
            .list_extensions()?
            .into_iter()
            .find(|extension| extension.name == name))
    }

    /// Looks in `directory`, and in the subdirectory that a repository or another installation would use.
    fn find_extension_file(&self, directory: &Path, name: &str) -> Result<PathBuf> {
        let platform_path = self
            .0
            .query_string("SELECT version() || '/' || platform FROM pragma_platform()")?;
        let platform_directory = directory.join(platform_path);
        for parent in [directory, &platform_directory] {
            for compression_suffix in ["", ".gz"] {
                let path = parent.join(format!("{name}.duckdb_extension{compression_suffix}"));
                if path.is_file() {
                    return Ok(path);
                }
            }
        }
        Err(Error::validation_error(format!(
            "{name}.duckdb_extension is in neither {} nor {}",
            directory.display(),
            platform_directory.display()
        )))
    }
}
