//! Each module imports only those before it, and no modules import each other in a cycle at any depth.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

use crate::support::list_files;

const BINARY_MODULES: &str = "error env sha256 text_format secret sql net airflow store runtime input engine sink \
                              load_result incremental config commands cli";
const READER_MODULES: &str = "text_format error limits python_regex sql_type input_file cell currency contract options value profile \
                              container format layout reshape scan schema convert table reader contract_inference fuzzing";

/// The names from the crate's root to a module or an item.
type ModulePath = Vec<String>;
/// For each source file's module, the modules that it refers to.
type ImportGraph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// Collects every path that a file names outside its `#[cfg(test)]` items, as written.
#[derive(Default)]
struct PathCollector {
    paths: Vec<ModulePath>,
    use_prefix: ModulePath,
    /// The names of the `#[cfg(test)]` modules that the file declares.
    test_modules: Vec<String>,
}

fn is_test_only(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg")
            && attribute
                .parse_args::<syn::Ident>()
                .is_ok_and(|predicate| predicate == "test")
    })
}

impl Visit<'_> for PathCollector {
    fn visit_item(&mut self, item: &syn::Item) {
        let attributes = match item {
            syn::Item::Const(item) => &item.attrs,
            syn::Item::Enum(item) => &item.attrs,
            syn::Item::Fn(item) => &item.attrs,
            syn::Item::Impl(item) => &item.attrs,
            syn::Item::Mod(item) => &item.attrs,
            syn::Item::Struct(item) => &item.attrs,
            syn::Item::Use(item) => &item.attrs,
            _ => return visit::visit_item(self, item),
        };
        if !is_test_only(attributes) {
            visit::visit_item(self, item);
        } else if let syn::Item::Mod(module) = item {
            self.test_modules.push(module.ident.to_string());
        }
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_test_only(&function.attrs) {
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_use_path(&mut self, path: &syn::UsePath) {
        self.use_prefix.push(path.ident.to_string());
        visit::visit_use_path(self, path);
        self.use_prefix.pop();
    }

    fn visit_use_tree(&mut self, tree: &syn::UseTree) {
        let name = match tree {
            syn::UseTree::Name(name) => name.ident.to_string(),
            syn::UseTree::Rename(rename) => rename.ident.to_string(),
            syn::UseTree::Glob(_) => "*".to_owned(),
            syn::UseTree::Path(_) | syn::UseTree::Group(_) => {
                return visit::visit_use_tree(self, tree);
            }
        };
        self.paths
            .push([self.use_prefix.as_slice(), &[name]].concat());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(
                path.segments
                    .iter()
                    .map(|segment| segment.ident.to_string())
                    .collect(),
            );
        }
        visit::visit_path(self, path);
    }
}

/// The innermost module in `modules` that holds what `path` names in the module `current`.
fn resolve_module(
    path: &[String],
    current: &ModulePath,
    modules: &BTreeSet<ModulePath>,
) -> ModulePath {
    let mut resolved = current.clone();
    for segment in path {
        match segment.as_str() {
            "crate" => resolved.clear(),
            "self" => {}
            "super" => drop(resolved.pop()),
            _ => {
                resolved.push(segment.clone());
                if !modules.contains(&resolved) {
                    resolved.pop();
                    break;
                }
            }
        }
    }
    resolved
}

fn build_import_graph(sources: &BTreeMap<ModulePath, String>) -> ImportGraph {
    let modules = sources.keys().cloned().collect();
    let mut graph = ImportGraph::new();
    let mut test_modules: Vec<ModulePath> = Vec::new();
    // The map is sorted, so a module comes before its descendants.
    for (module, source) in sources {
        if test_modules.iter().any(|prefix| module.starts_with(prefix)) {
            continue;
        }
        let mut collector = PathCollector::default();
        collector.visit_file(&syn::parse_file(source).unwrap());
        for name in collector.test_modules {
            test_modules.push([module.as_slice(), &[name]].concat());
        }
        let mut imports: BTreeSet<_> = collector
            .paths
            .iter()
            .map(|path| resolve_module(path, module, &modules))
            .collect();
        imports.remove(module);
        graph.insert(module.clone(), imports);
    }
    graph
}

fn read_import_graph(source_directory: &str) -> ImportGraph {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(source_directory);
    let mut sources = BTreeMap::new();
    for file in list_files(&root) {
        let Some(stem) = file.strip_suffix(".rs") else {
            continue;
        };
        let module = match stem {
            "main" => continue,
            "lib" => Vec::new(),
            _ => stem
                .trim_suffix("/mod")
                .split('/')
                .map(str::to_owned)
                .collect(),
        };
        sources.insert(module, std::fs::read_to_string(root.join(&file)).unwrap());
    }
    build_import_graph(&sources)
}

/// The imports of a top-level module that does not precede the importer in `order`.
fn find_order_violations(graph: &ImportGraph, order: &str) -> Vec<String> {
    let get_rank = |module: &ModulePath| match module.first() {
        Some(name) => order
            .split(' ')
            .position(|listed| listed == name)
            .unwrap_or_else(|| panic!("{name} is not listed")),
        None => usize::MAX,
    };
    let mut violations = Vec::new();
    for (module, imports) in graph {
        for import in imports {
            if get_rank(import) > get_rank(module) {
                violations.push(format!(
                    "{} imports crate::{}",
                    module.join("::"),
                    import.join("::")
                ));
            }
        }
    }
    violations
}

/// The imports that are part of a cycle.
fn find_cyclic_imports(graph: &ImportGraph) -> Vec<String> {
    let mut cyclic_imports = Vec::new();
    for (module, imports) in graph {
        for import in imports {
            if is_reachable(graph, import, module) {
                cyclic_imports.push(format!(
                    "{} imports {}",
                    module.join("::"),
                    import.join("::")
                ));
            }
        }
    }
    cyclic_imports
}

fn is_reachable(graph: &ImportGraph, start: &ModulePath, end: &ModulePath) -> bool {
    let mut visited = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(module) = pending.pop() {
        if visited.insert(module) {
            pending.extend(&graph[module]);
        }
    }
    visited.contains(end)
}

#[test]
fn modules_import_only_earlier_modules_and_form_no_cycle() {
    for (directory, order) in [
        ("src", BINARY_MODULES),
        ("crates/tablefile-reader/src", READER_MODULES),
    ] {
        let graph = read_import_graph(directory);
        assert_eq!(find_order_violations(&graph, order), [""; 0], "{directory}");
        assert_eq!(find_cyclic_imports(&graph), [""; 0], "{directory}");
    }
}

#[test]
fn analysis_reports_a_backward_import_and_a_cycle() {
    let sources = BTreeMap::from([
        (
            vec!["low".to_owned()],
            "fn call_high() { crate::high::run_job() }".to_owned(),
        ),
        (
            vec!["high".to_owned()],
            "use super::{low::{self, Item}};".to_owned(),
        ),
    ]);
    let graph = build_import_graph(&sources);
    assert_eq!(
        find_order_violations(&graph, "low high"),
        ["low imports crate::high"]
    );
    assert_eq!(
        find_cyclic_imports(&graph),
        ["high imports low", "low imports high"]
    );
}

#[test]
fn analysis_ignores_imports_only_when_they_are_under_cfg_test() {
    let low_source = "#[cfg(test)] mod fixtures; mod tests;
                      #[cfg(test)] mod inline { use crate::high::Item; }
                      #[cfg(test)] fn build_item() -> crate::high::Item {}";
    let mut sources = BTreeMap::new();
    for (module, source) in [
        ("high", ""),
        ("low", low_source),
        ("low::fixtures", "mod nested; use crate::high::Item;"),
        ("low::fixtures::nested", "use crate::high::Item;"),
        ("low::tests", "use crate::high::Item;"),
    ] {
        sources.insert(
            module.split("::").map(str::to_owned).collect(),
            source.to_owned(),
        );
    }
    assert_eq!(
        find_order_violations(&build_import_graph(&sources), "low high"),
        ["low::tests imports crate::high"]
    );
}
