//! The harness: `pintle test`, `render`, `explain` and `record`.

mod checks;
mod command;
mod live;
mod outside;
mod play;
mod render;

use std::path::PathBuf;
use std::process::Command;

use pintle_tests::*;

/// How a command ended.
#[derive(Debug)]
struct Ended {
    ok: bool,
    stdout: String,
    stderr: String,
}

fn run(command: &mut Command) -> Ended {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Ended { ok: output.status.success(), stdout, stderr }
}

fn documents(text: &str) -> Vec<Value> {
    let documents = pintle_manager::yaml::documents("the output", text.as_bytes()).unwrap();
    documents.into_iter().map(|document| document.value).collect()
}

fn write(folder: &Scratch, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    std::fs::write(folder.join(name), content).unwrap();
    folder.join(name)
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
