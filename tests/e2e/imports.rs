//! No crate's top-level modules import each other in a circle.

use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A module's source, with that of the modules in it, and without their tests.
fn source(path: &Path) -> String {
    if path.file_stem().is_some_and(|name| name == "tests") {
        String::new()
    } else if path.is_dir() {
        path.read_dir().unwrap().map(|entry| source(&entry.unwrap().path())).collect()
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        std::fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().into()
    } else {
        String::new()
    }
}

#[test]
fn modules_import_only_from_those_below_them() {
    let import = Regex::new(r"\bcrate::(\w+|\{[^;]*\};)").unwrap();
    let first_name = Regex::new(r"(?:^\{?|, |\n    )(\w+)").unwrap();
    for folder in ["common/src", "coordinator/src", "worker/src", "src"] {
        let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
        for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            let (module, text) = (path.file_stem().unwrap().to_string_lossy().into_owned(), source(&path));
            let paths = import.captures_iter(&text).map(|found| found.get(1).unwrap().as_str());
            let names = paths.flat_map(|path| first_name.captures_iter(path)).map(|found| found[1].to_owned());
            imports.entry(module.clone()).or_default().extend(names.filter(|name| *name != module));
        }
        assert!(imports.values().filter(|names| !names.is_empty()).count() >= 5, "{folder}: {imports:?}");
        let is_lowest =
            |names: &BTreeSet<String>, left: &BTreeMap<_, _>| names.iter().all(|name| !left.contains_key(name));
        while let Some(lowest) =
            imports.iter().find(|(_, names)| is_lowest(names, &imports)).map(|(name, _)| name.clone())
        {
            imports.remove(&lowest);
        }
        assert!(imports.is_empty(), "a circle in {folder}: {imports:?}");
    }
}
