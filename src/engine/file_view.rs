//! Narrows `src` to one file at a time. The columns keep the types that all files decided.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use rayon::ThreadPool;
use tablefile_reader::BlockRef;

use super::cell_source::build_cell_query;
use super::connection::DuckDbConnection;
use super::parquet_source::build_parquet_query;
use super::source_table::SourceTable;
use super::source_view::SourceView;
use super::table_function::ScanPartition;
use crate::error::Result;

/// The name of the view of all files, while `src` has one.
const ALL_FILES_VIEW: &str = "_all_files";
/// A table with the columns of all Parquet files, and no rows.
const COLUMNS_TABLE: &str = "_all_columns";

/// A file of a source table that has rows.
#[derive(Debug, Clone, Copy)]
pub(super) struct SourceFile<'a> {
    pub name: &'a str,
    pub modified: Timestamp,
}

/// The parts of an engine with which `src` is narrowed.
#[derive(Clone, Copy)]
pub(super) struct FileViews<'a> {
    pub connection: &'a DuckDbConnection,
    pub view: &'a SourceView,
    pub table: &'a SourceTable,
    pub thread_pool: &'a Arc<ThreadPool>,
}

impl<'a> FileViews<'a> {
    /// The files that have rows, in reading order. A sampled table has none.
    pub fn list_files(self) -> Vec<SourceFile<'a>> {
        let mut files = IndexMap::new();
        for fragment in self
            .table
            .as_scanned()
            .into_iter()
            .flat_map(|table| table.fragments())
        {
            let info = &fragment.source().info;
            if fragment.report().data_row_count() > 0 {
                files.insert(info.file.as_str(), info.modified);
            }
        }
        for file in &self.view.parquet_files {
            files.insert(file.name.as_str(), file.modified);
        }
        files
            .into_iter()
            .map(|(name, modified)| SourceFile { name, modified })
            .collect()
    }

    /// The files that [`FileViews::list_files`] omits because they have no rows.
    pub fn list_empty_files(self) -> Vec<SourceFile<'a>> {
        let mut seen_names: HashSet<_> = self.list_files().iter().map(|file| file.name).collect();
        let tables = self.table.as_scanned().into_iter();
        tables
            .flat_map(|table| table.fragments())
            .map(|fragment| &fragment.source().info)
            .filter(|info| seen_names.insert(info.file.as_str()))
            .map(|info| SourceFile {
                name: &info.file,
                modified: info.modified,
            })
            .collect()
    }

    /// Calls `visit` with the index of each of `files`, while `src` has only that file's rows.
    pub fn visit_files(
        self,
        files: &[SourceFile<'_>],
        visit: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let base_view = self.view.base_view_name();
        self.connection.execute_sql(&format!(
            "CREATE OR REPLACE TEMP TABLE {COLUMNS_TABLE} AS FROM {base_view} LIMIT 0; \
             ALTER VIEW {base_view} RENAME TO {ALL_FILES_VIEW}"
        ))?;
        let result = self.visit_narrowed_views(files, visit);
        self.connection.execute_sql(&format!(
            "DROP VIEW IF EXISTS {base_view}; ALTER VIEW {ALL_FILES_VIEW} RENAME TO {base_view}"
        ))?;
        result
    }

    fn visit_narrowed_views(
        self,
        files: &[SourceFile<'_>],
        mut visit: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let blocks_by_file = self.group_blocks_by_file();
        for (index, file) in files.iter().enumerate() {
            let blocks = blocks_by_file.get(file.name).map_or(&[][..], Vec::as_slice);
            let (sql, scans) = self.build_file_query(file.name, blocks)?;
            let base_view = self.view.base_view_name();
            self.connection
                .execute_sql(&format!("CREATE OR REPLACE VIEW {base_view} AS {sql}"))?;
            visit(index).map_err(|error| match scans.iter().find_map(|scan| scan.error()) {
                Some(scan_error) => scan_error.clone(),
                None => error.with_context(file.name),
            })?;
        }
        Ok(())
    }

    fn group_blocks_by_file(self) -> HashMap<&'a str, Vec<BlockRef>> {
        let mut blocks_by_file = HashMap::<_, Vec<_>>::new();
        let Some(table) = self.table.as_scanned() else {
            return blocks_by_file;
        };
        for block in table.scan().list_blocks() {
            let name = &table.fragments()[block.fragment_index()].source().info.file;
            blocks_by_file.entry(name.as_str()).or_default().push(block);
        }
        blocks_by_file
    }

    /// The query of one file's rows, and the scans that must live while it runs.
    fn build_file_query(
        self,
        name: &str,
        blocks: &[BlockRef],
    ) -> Result<(String, Vec<Arc<ScanPartition>>)> {
        if let Some(table) = self.table.as_scanned() {
            return Ok(build_cell_query(table.scan(), blocks, self.thread_pool));
        }
        let files = &self.view.parquet_files;
        let index = files
            .iter()
            .position(|file| file.name == name)
            .expect("list_files gave the name");
        let sql = build_parquet_query(
            self.connection,
            &files[index..=index],
            &self.view.parquet_options,
        )?;
        Ok((
            format!("FROM {COLUMNS_TABLE} UNION ALL BY NAME {sql}"),
            Vec::new(),
        ))
    }
}
