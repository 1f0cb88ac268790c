//! Lists every file under `stdlib/` but its tests, for `src/place.rs` to include.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"))
        .join("../../stdlib");
    println!("cargo::rerun-if-changed=../../stdlib");
    let mut files = Vec::new();
    collect(&root, &mut files);
    files.sort();
    let entry = |file: &PathBuf| {
        let name = Path::new("std").join(file.strip_prefix(&root).expect("it was found there"));
        format!("({name:?}, include_bytes!({file:?})),\n")
    };
    let list = format!("&[\n{}]\n", files.iter().map(entry).collect::<String>());
    let target = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("stdlib.rs");
    fs::write(target, list).expect("OUT_DIR is writable");
}

fn collect(directory: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(directory).expect("stdlib/ is readable") {
        let path = entry.expect("stdlib/ is readable").path();
        if path.is_dir() {
            collect(&path, files);
        } else if !path.to_string_lossy().ends_with("_test.kst") {
            files.push(path);
        }
    }
}
