//! Resolves one path or glob to files. A path is a file, a directory or a prefix of file names.

use std::path::{Component, Path, PathBuf};

use tablefile_reader::{Diagnostic, DiagnosticCode};

use super::config::InputConfig;
use super::error::InputError;
use super::glob::Glob;
use super::input_object::InputObject;
use super::name_prefix::{is_backup_copy, is_complete_file_name};
use super::overlap::{ListedPrefix, is_ignored_path};
use crate::error::{Error, ErrorKind, Result, report_warning};
use crate::store::{ListDepth, Listing, Location, ObjectStore, StoreError, is_permission_denied};

const ENTIRE_BUCKET_LISTED: DiagnosticCode = DiagnosticCode::new("entire_bucket_listed");
const SUBDIRECTORIES_SKIPPED: DiagnosticCode = DiagnosticCode::new("subdirectories_skipped");

const EXACT_PATH_HINT: &str =
    "each entry of a list is one file; give a directory or a prefix as a string, not in a list";
const LISTED_PATH_HINT: &str = "name a file or a directory; use --glob for wildcards";

/// The files of one path or glob.
#[derive(Default)]
pub(super) struct ResolvedPath {
    pub objects: Vec<InputObject>,
    /// The prefix that was listed, unless the path is one file.
    pub listed_prefix: Option<ListedPrefix>,
}

impl ResolvedPath {
    pub fn from_file(file: InputObject) -> Self {
        Self {
            objects: vec![file],
            listed_prefix: None,
        }
    }
}

/// Resolves a path that must be one file.
pub(super) async fn resolve_exact_path(
    path: &Location,
    store: &dyn ObjectStore,
) -> Result<ResolvedPath> {
    if let Some(file) = find_file(path, store).await? {
        return Ok(ResolvedPath::from_file(file));
    }
    // The response for a missing bucket equals that for a missing object. Only a listing tells them apart.
    if path.capabilities().has_buckets
        && let Err(error) = store.list_objects(&path.key, ListDepth::Shallow).await
        && error.find_source() == Some(&StoreError::BucketNotFound)
    {
        return Err(error);
    }
    if !path.capabilities().supports_listing {
        let message = format!("input_paths: the server has no {:?}", path.to_string());
        return Err(InputError::PathNotFound.into_error(message));
    }
    let error = not_a_file_error(path);
    if exists_locally(path) {
        return Err(error);
    }
    Err(error
        .with_kind(ErrorKind::MissingInput)
        .with_source(InputError::PathNotFound))
}

/// Lists the glob's fixed prefix, and keeps the matches.
pub(super) async fn resolve_glob(glob: &Glob, store: &dyn ObjectStore) -> Result<ResolvedPath> {
    let prefix = glob.prefix();
    let directory = prefix.directory_key();
    let mut objects = store.list_objects(&prefix.key, glob.depth()).await?.objects;
    objects.retain(|object| glob.is_match(&object.key[directory.len()..]));
    let mut resolved = convert_listing(
        prefix,
        glob.depth(),
        Listing {
            objects,
            prefixes: Vec::new(),
        },
    );
    for object in &mut resolved.objects {
        object.sheet_number = glob.sheet_number();
    }
    if let Some(listed_prefix) = &mut resolved.listed_prefix {
        listed_prefix.glob = Some(glob.clone());
    }
    Ok(resolved)
}

/// Resolves a path as a file, or else as a directory, or else as a prefix of file names.
pub(super) async fn resolve_listed_path(
    path: &Location,
    config: &InputConfig,
    store: &dyn ObjectStore,
) -> Result<ResolvedPath> {
    let has_directories = path.capabilities().has_directories;
    let has_file_name = !path.file_name().is_empty();
    let file_result = if has_file_name {
        find_file(path, store).await
    } else {
        Ok(None)
    };
    // In a bucket, some tools mark a directory with an empty object of the same name.
    if let Ok(Some(file)) = &file_result
        && (file.metadata.size > 0 || has_directories)
    {
        return Ok(ResolvedPath::from_file(file.clone()));
    }

    let directory = path.with_key(format_directory_key(path));
    let depth = if config.recursive || !has_directories {
        ListDepth::Recursive
    } else {
        ListDepth::Shallow
    };
    let listing = store.list_objects(&directory.key, depth).await?;
    let is_directory = !listing.objects.is_empty()
        || store.is_directory(&path.key).await?
        || (!has_directories && !has_file_name);
    if is_directory {
        // Some servers fail a request for a directory as a file. The error counts if a file of that name exists too.
        if let Err(error) = file_result
            && !is_permission_denied(&error)
            && is_listed_as_file(path, store).await?
        {
            return Err(error);
        }
        if directory.key.is_empty() && path.capabilities().has_buckets {
            let message = format!(
                "input_paths selects the entire bucket {:?}",
                path.to_string()
            );
            report_warning(&Diagnostic::new(ENTIRE_BUCKET_LISTED, message));
        }
        return Ok(convert_listing(&directory, depth, listing));
    }

    // With permissions for only a directory, the request for a file of its name fails, so that error counts only now.
    if let Some(file) = file_result? {
        return Ok(ResolvedPath::from_file(file));
    }
    if config.match_key_prefix {
        let listing = store.list_objects(&path.key, ListDepth::Recursive).await?;
        return resolve_name_prefix(path, ListDepth::Recursive, listing);
    }
    if !config.allow_name_prefix || is_complete_file_name(path) {
        return Err(unresolved_path_error(path));
    }
    let listing = store.list_objects(&path.key, ListDepth::Shallow).await?;
    if listing.prefixes.contains(&directory.key) {
        return Ok(convert_listing(&directory, depth, Listing::default()));
    }
    resolve_name_prefix(path, ListDepth::Shallow, listing)
}

/// `listing` has the files and directories whose names start with the last segment of `path`.
fn resolve_name_prefix(
    path: &Location,
    depth: ListDepth,
    listing: Listing,
) -> Result<ResolvedPath> {
    if let Some(sibling_key) = listing
        .prefixes
        .iter()
        .find(|key| !is_ignored_key(key, path))
    {
        let sibling = path.with_key(sibling_key).to_string();
        let path = path.to_string();
        return Err(Error::validation_error(format!(
            "input_paths: {path:?} is not a file or directory, but a prefix of {sibling:?}"
        ))
        .with_hint(format!(
            "name that directory, or set glob to \"{path}*\" for files or \"{path}*/**\" for directories"
        )));
    }
    let is_missing_file = listing
        .objects
        .iter()
        .any(|object| is_backup_copy(&object.key, path));
    if is_missing_file || (listing.objects.is_empty() && path.capabilities().has_directories) {
        return Err(unresolved_path_error(path));
    }
    tracing::info!(
        "{:?} is not a file or directory, so it is used as a prefix of file names",
        path.to_string()
    );
    Ok(convert_listing(path, depth, listing))
}

/// Finds the file with exactly this name, or else the workbook of which it names a sheet.
async fn find_file(path: &Location, store: &dyn ObjectStore) -> Result<Option<InputObject>> {
    if let Some(metadata) = store.head_object(&path.key).await? {
        return Ok(Some(InputObject {
            location: path.clone(),
            metadata,
            sheet_number: None,
        }));
    }
    let Some((location, sheet_number)) = path.split_sheet_number() else {
        return Ok(None);
    };
    let metadata = store.head_object(&location.key).await?;
    Ok(metadata.map(|metadata| InputObject {
        location,
        metadata,
        sheet_number: Some(sheet_number),
    }))
}

async fn is_listed_as_file(path: &Location, store: &dyn ObjectStore) -> Result<bool> {
    let listing = store.list_objects(&path.key, ListDepth::Shallow).await?;
    Ok(listing
        .objects
        .iter()
        .any(|object| object.key == path.key && object.size > 0))
}

/// The key of `path` as a directory, with a trailing slash unless it is empty. The local `./in//` becomes `in/`.
fn format_directory_key(path: &Location) -> String {
    let mut key = path.key.clone();
    if path.is_local() {
        let normalized: PathBuf = Path::new(&key)
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        key = normalized.to_string_lossy().into_owned();
    }
    if !key.is_empty() && !key.ends_with('/') {
        key.push('/');
    }
    key
}

/// Converts the listing of `prefix` to inputs, and skips hidden, lock and marker files.
fn convert_listing(prefix: &Location, depth: ListDepth, listing: Listing) -> ResolvedPath {
    let mut subdirectories = listing
        .prefixes
        .iter()
        .filter(|key| !is_ignored_key(key, prefix));
    if let Some(first) = subdirectories.next() {
        let others = if subdirectories.next().is_some() {
            " and others"
        } else {
            ""
        };
        let message = format!("subdirectories are not read without --recursive: {first:?}{others}");
        report_warning(&Diagnostic::new(SUBDIRECTORIES_SKIPPED, message));
    }
    let (ignored, selected): (Vec<_>, Vec<_>) = listing
        .objects
        .into_iter()
        .partition(|object| is_ignored_key(&object.key, prefix));
    if let Some((first, others)) = ignored.split_first() {
        tracing::info!(
            "hidden, lock and marker files are skipped: {:?} and {} more",
            first.key,
            others.len()
        );
    }
    let objects = selected
        .into_iter()
        .map(|metadata| InputObject {
            location: prefix.with_key(&metadata.key),
            metadata,
            sheet_number: None,
        })
        .collect();
    ResolvedPath {
        objects,
        listed_prefix: Some(ListedPrefix {
            prefix: canonicalize_prefix(prefix),
            depth,
            glob: None,
        }),
    }
}

/// Canonicalizes only the directory of `prefix`, because the rest is a partial name.
fn canonicalize_prefix(prefix: &Location) -> Location {
    let mut canonical = prefix.with_key(prefix.directory_key()).canonicalize();
    if prefix.is_local() {
        canonical.key.push('/');
    }
    canonical.key.push_str(prefix.file_name());
    canonical
}

fn is_ignored_key(key: &str, listed_prefix: &Location) -> bool {
    is_ignored_path(&key[listed_prefix.directory_key().len()..])
}

fn exists_locally(path: &Location) -> bool {
    path.is_local() && Path::new(&path.key).exists()
}

fn unresolved_path_error(path: &Location) -> Error {
    let uri = path.to_string();
    let error = if exists_locally(path) {
        Error::validation_error(format!(
            "input_paths: {uri:?} is not a regular file or a directory"
        ))
    } else {
        InputError::PathNotFound.into_error(format!("input_paths: {uri:?} does not exist"))
    };
    error.with_hint(LISTED_PATH_HINT)
}

/// The error for an entry of a list of files that is not a file.
pub(super) fn not_a_file_error(path: &Location) -> Error {
    Error::validation_error(format!(
        "input_paths: {:?} is not an existing file",
        path.to_string()
    ))
    .with_hint(EXACT_PATH_HINT)
}
