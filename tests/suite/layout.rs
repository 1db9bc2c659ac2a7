//! The rules of docs/development/architecture.md that the compiler does not check.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// Each layer may import itself and the ones after it.
const LAYERS: [&str; 8] = [
    "cli", "mcp", "roles", "app", "agents", "store", "sys", "domain",
];

/// The source of every module under `src`, by a path such as `sys::os::clock`.
fn modules() -> BTreeMap<String, String> {
    let mut modules = BTreeMap::new();
    for layer in LAYERS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("src")
            .join(layer);
        collect(&folder, layer, &mut modules);
    }
    modules
}

fn collect(folder: &Path, module: &str, modules: &mut BTreeMap<String, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let name = if stem == "mod" {
            module.to_owned()
        } else {
            format!("{module}::{stem}")
        };
        if path.is_dir() {
            collect(&path, &name, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            modules.insert(name, fs::read_to_string(&path).unwrap());
        }
    }
}

/// The modules that the `use` lines at the top level of a module name.
fn imports_of(module: &str, modules: &BTreeMap<String, String>) -> BTreeSet<String> {
    let use_line =
        Regex::new(r"(?m)^(?:pub )?use (crate|super|self)::([^{;]*)\{?([^};]*)").unwrap();
    let parent = module.rsplit_once("::").map_or("", |(parent, _)| parent);
    let mut imports = BTreeSet::new();
    for line in use_line.captures_iter(&modules[module]) {
        let base = match &line[1] {
            "super" => format!("{parent}::"),
            "self" => format!("{module}::"),
            _ => String::new(),
        };
        for item in line[3].split(',') {
            let mut path = format!("{base}{}{}", &line[2], item.trim());
            // A trailing comma leaves an empty item, which names nothing.
            if path.ends_with("::") {
                continue;
            }
            while !modules.contains_key(&path) {
                path.truncate(path.rfind("::").unwrap());
            }
            // Only tests use this, and it knows every type.
            if path != "domain::testing" {
                imports.insert(path);
            }
        }
    }
    imports
}

fn depth_of(module: &str) -> usize {
    let layer = module.split("::").next().unwrap();
    LAYERS.iter().position(|known| *known == layer).unwrap()
}

#[test]
fn imports_go_down_and_make_no_circle() {
    let modules = modules();
    let mut imports = BTreeMap::new();
    for module in modules.keys() {
        let imported = imports_of(module, &modules);
        for other in &imported {
            assert!(
                depth_of(other) >= depth_of(module),
                "{module} imports {other}"
            );
        }
        imports.insert(module.clone(), imported);
    }
    assert!(imports["roles::tick"].contains("domain::steps::tick"));

    assert_no_circle(imports);
}

/// Within each folder, a subfolder counts as one module with all that it imports.
#[test]
fn no_two_folders_import_each_other() {
    let modules = modules();
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for module in modules.keys() {
        for other in imports_of(module, &modules) {
            let own: Vec<&str> = module.split("::").collect();
            let other: Vec<&str> = other.split("::").collect();
            let shared = own
                .iter()
                .zip(&other)
                .take_while(|(one, two)| one == two)
                .count();
            // A folder's own mod.rs stands beside its other files.
            let side = |path: &[&str]| [path, &["mod"]].concat()[..=shared].join("::");
            imports.entry(side(&own)).or_default().insert(side(&other));
        }
    }
    assert!(imports["app::arm"].contains("app::outbox"));
    assert_no_circle(imports);
}

fn assert_no_circle(mut imports: BTreeMap<String, BTreeSet<String>>) {
    // What imports nothing that is left, or is imported by nothing, goes, until only circles could remain.
    while !imports.is_empty() {
        let left: BTreeSet<String> = imports.keys().cloned().collect();
        let used: BTreeSet<String> = imports.values().flatten().cloned().collect();
        imports.retain(|name, imported| used.contains(name) && !imported.is_disjoint(&left));
        assert!(
            imports.len() < left.len(),
            "some of these import each other: {imports:#?}"
        );
    }
}

#[test]
fn no_code_outside_the_agents_folder_names_an_agent() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/agents/profile/built_in");
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        names.extend(file.strip_suffix(".toml").map(String::from));
    }
    let any_name = Regex::new(&format!(r"(?i)\b({})\b", names.join("|"))).unwrap();
    for (module, source) in modules() {
        if !module.starts_with("agents") {
            assert!(!any_name.is_match(&source), "{module} names an agent");
        }
    }
}
