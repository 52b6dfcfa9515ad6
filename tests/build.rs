//! Makes a doctest of each Rust block in the Markdown files, so that no page is forgotten.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("..");
    println!("cargo::rerun-if-changed=../docs");
    let mut pages = vec![PathBuf::from("README.md")];
    for page in fs::read_dir(root.join("docs"))? {
        pages.push(Path::new("docs").join(page?.file_name()));
    }
    for package in fs::read_dir(root.join("crates"))? {
        pages.push(Path::new("crates").join(package?.file_name()).join("README.md"));
    }

    let mut modules = String::new();
    for page in pages.iter().filter(|page| page.extension().is_some_and(|end| end == "md")) {
        let path = format!("/../{}", page.display());
        let name = path[4..].replace(|c: char| !c.is_alphanumeric(), "_").to_lowercase();
        let text = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))");
        modules += &format!("#[doc = {text}]\nmod {name} {{}}\n");
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("pages.rs"), modules)
}
