//! No two files of a crate import each other.
//!
//! A `mod` line and a re-export do not count. A name that is reached through a re-export counts for the file that
//! defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use kst_testkit::repository;
use syn::visit::{self, Visit};
use syn::{ItemUse, UseTree, Visibility};

use super::sources;

/// The segments of a path as written, or of a module's path from the root of its crate.
type Segments = Vec<String>;

#[derive(Default)]
struct File {
    /// What each name of a `use` stands for.
    names: BTreeMap<String, Segments>,
    imports: Vec<Segments>,
}

impl File {
    fn add_use(&mut self, tree: &UseTree, mut path: Segments, is_import: bool) {
        match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(&step.tree, path, is_import);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use(item, path.clone(), is_import);
                }
                return;
            }
            UseTree::Name(name) => {
                path.push(name.ident.to_string());
                self.names.insert(name.ident.to_string(), path.clone());
            }
            UseTree::Rename(name) => {
                path.push(name.ident.to_string());
                self.names.insert(name.rename.to_string(), path.clone());
            }
            UseTree::Glob(_) => {}
        }
        if is_import {
            self.imports.push(path);
        }
    }
}

impl Visit<'_> for File {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(
            &item.tree,
            Vec::new(),
            matches!(item.vis, Visibility::Inherited),
        );
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.imports.push(
                path.segments
                    .iter()
                    .map(|it| it.ident.to_string())
                    .collect(),
            );
        }
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

struct Crate(BTreeMap<Segments, File>);

impl Crate {
    fn read(directory: &Path) -> Self {
        let mut files = BTreeMap::new();
        for path in sources(directory) {
            let relative = path.strip_prefix(directory).unwrap().with_extension("");
            let mut module: Segments = relative.iter().map(|it| it.display().to_string()).collect();
            module.pop_if(|name| name == "mod" || name == "lib");
            let mut file = File::default();
            file.visit_file(&syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap());
            files.insert(module, file);
        }
        Self(files)
    }

    /// The module that defines what a path in `from` names. None if that is in another crate.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let mut module = from.to_vec();
        for (place, name) in path.iter().enumerate() {
            let child = [module.as_slice(), std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if place == 0 => return None,
                _ => match self.0[&module].names.get(name) {
                    Some(origin) => return self.resolve(&module, origin),
                    None => break,
                },
            }
        }
        Some(module)
    }

    fn mutual_imports(&self) -> Vec<String> {
        let mut edges = BTreeSet::new();
        for (module, file) in &self.0 {
            for path in &file.imports {
                edges.extend(
                    self.resolve(module, path)
                        .map(|other| (module.clone(), other)),
                );
            }
        }
        let name = |module: &Segments| format!("::{}", module.join("::"));
        let mut pairs = Vec::new();
        for (one, other) in &edges {
            if one < other && edges.contains(&(other.clone(), one.clone())) {
                pairs.push(format!("{} and {}", name(one), name(other)));
            }
        }
        pairs
    }
}

#[test]
fn no_two_files_of_a_crate_import_each_other() {
    let layers = fs::read_dir(repository().join("crates")).unwrap();
    let mut found = Vec::new();
    for package in layers
        .map(|entry| entry.unwrap().path())
        .chain([repository().into()])
    {
        for pair in Crate::read(&package.join("src")).mutual_imports() {
            found.push(format!("{}: {pair}", package.display()));
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_pair_is_found_through_a_re_export() {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("lib.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("a.rs", "pub struct A(crate::b::B);"),
        ("b.rs", "use super::{A, c::C}; pub struct B;"),
        ("c.rs", "pub struct C;"),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    assert_eq!(
        Crate::read(directory.path()).mutual_imports(),
        ["::a and ::b"]
    );
}
