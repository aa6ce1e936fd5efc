//! The build script: lists the files that `pintle new` writes, so that the program carries them, and
//! assembles the adapter that `pintle build` gives a plugin in Go.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs, io};

const FOLDERS: [&str; 5] = [
    "wit",
    "plugins/sdk/src",
    "plugins/sdk-go",
    "plugins/examples/website/cases",
    "plugins/examples/website/samples",
];
const ADAPTER: &str = "src/build/go/adapter.wat";

fn main() -> io::Result<()> {
    let mut list = String::from("&[\n");
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed=../../{folder}");
        add(folder, &mut list)?;
    }
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("cargo sets OUT_DIR"))?;
    println!("cargo::rerun-if-changed={ADAPTER}");
    let adapter = wat::parse_file(ADAPTER).map_err(io::Error::other)?;
    fs::write(Path::new(&out).join("adapter.wasm"), adapter)?;
    fs::write(Path::new(&out).join("files.rs"), list + "]")
}

fn add(path: &str, list: &mut String) -> io::Result<()> {
    let source = Path::new("../..").join(path);
    if !source.is_dir() {
        let text =
            format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../../\", {path:?}))");
        return writeln!(list, "({path:?}, {text}),").map_err(io::Error::other);
    }
    let mut entries = fs::read_dir(source)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for name in entries.iter().filter_map(|entry| entry.file_name().into_string().ok()) {
        // The SDK's test keys would set off a secret scanner in the author's repository.
        let is_test =
            ["testdata", "tests.rs"].contains(&name.as_str()) || name.ends_with("_test.go");
        if !name.starts_with('.') && !is_test {
            add(&format!("{path}/{name}"), list)?;
        }
    }
    Ok(())
}
