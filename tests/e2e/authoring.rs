//! The author's tools, used as the docs say.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use pintle_tests::*;

#[test]
fn the_tutorial_works_as_written() {
    let page = fs::read_to_string(repo().join("docs/tutorial.md")).unwrap();
    let (mut terminal, mut file) = (Terminal::new("tutorial"), PathBuf::new());
    let (mut cluster, mut host) = (None, None);
    let parts: Vec<_> = page.split("```").collect();
    for [prose, block] in parts.as_chunks().0 {
        // A listing is for the file that the text last named.
        let named = |word: &&str| word.starts_with("src/") || word.ends_with(".yaml");
        let last = prose.split('`').skip(1).step_by(2).filter(named).last();
        file = last.map_or(file, |name| terminal.folder.join(name));
        match block.split_once('\n').unwrap() {
            ("sh", line) if line.starts_with("pintle run") => {
                terminal.kubeconfig = cluster.insert(ControlPlane::start()).kubeconfig();
                let log = terminal.folder.join("../host.log");
                host = Some(
                    Process::spawn(&mut terminal.command(&format!("exec {line}")), &log).unwrap(),
                );
            }
            ("sh", lines) => lines.lines().for_each(|line| terminal.run(line)),
            ("console", session) => terminal.replay(session, host.as_ref()),
            ("yaml", text) => fs::write(&file, text).unwrap(),
            ("diff", diff) => edit(&file, diff),
            (language, _) => panic!("no way to run a block of {language}"),
        }
    }
    assert!(host.is_some_and(|host| host.is_running()), "one host serves from start to end");
}

#[test]
fn the_go_guide_works_as_written_under_any_name() {
    let page = fs::read_to_string(repo().join("docs/go.md")).unwrap();
    let mut terminal = Terminal::new("go");
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.flat_map(str::lines).for_each(|line| terminal.run(line));
    terminal.run("test -z \"$(gofmt -l .)\" && go mod tidy -diff");
    terminal
        .run("! grep -ri -e website -e example.com --exclude-dir={third_party,config} --exclude=*.wasm .");
    // One source gives one digest, wherever it is built.
    terminal
        .run("cp -r . ../elsewhere && pintle build ../elsewhere && cmp *.wasm ../elsewhere/*.wasm");

    let key = "package main\nimport \"crypto/rand\"\nvar key = rand.Text()\n";
    fs::write(terminal.folder.join("key.go"), key).unwrap();
    let (succeeded, said) = terminal.attempt("pintle build");
    assert!(!succeeded && said.contains("key.go:3") && said.contains("every cluster"), "{said}");
}

#[test]
fn a_missing_or_old_go_is_named_with_its_fix() {
    let mut terminal = Terminal::new("toolchain");
    terminal.run("pintle new site --language go && mkdir none old");
    terminal.run("printf '#!/bin/sh\\necho go1.24.4\\n' > old/go && chmod +x old/go");
    for (folder, fault) in [("none", "cannot run go"), ("old", "go1.24.4 is too old")] {
        let line = format!("pintle=$(command -v pintle); PATH=$PWD/{folder} $pintle build site");
        let (succeeded, said) = terminal.attempt(&line);
        assert!(!succeeded && said.contains(fault) && said.contains("install Go 1.26"), "{said}");
    }
}

/// `cargo xtask test` builds the example and runs these cases, which takes too long to do twice.
#[test]
fn a_new_python_plugin_is_the_example_under_other_names() {
    let mut terminal = Terminal::new("python");
    terminal.run("pintle new edge-proxy --group acme.io --language python");
    terminal.run("! grep -ri -e website -e example.com edge-proxy");
    let back = [
        ("edgeproxies", "websites"),
        ("edge-proxy", "website"),
        ("EdgeProxy", "Website"),
        ("acme.io", "example.com"),
    ];
    for (example, file) in [("website-python", "app.py"), ("website", "cases/serves.yaml")] {
        let new = fs::read_to_string(terminal.folder.join("edge-proxy").join(file)).unwrap();
        let source = repo().join("plugins/examples").join(example).join(file);
        let restored = back.iter().fold(new, |text, (from, to)| text.replace(from, to));
        assert_eq!(restored, fs::read_to_string(source).unwrap());
    }
}

#[test]
fn inspect_shows_all_that_a_plugin_may_do() {
    let shown = words(&output(pintle().arg("inspect").arg(plugin("puppet"))));
    for line in [
        "marionette Marionette (test.example/v1) finalizer test.example/strings",
        "guest ServiceAccount (v1) guest; only test.example/guest",
        "ConfigMap (v1) own, contribute, amend, send any namespace",
        "Namespace (v1) read cluster-scoped; when config.readNamespaces is set",
        "May grant configmaps get",
        "puppets.test.example",
        "readNamespaces boolean Switches on reading Namespaces.",
    ] {
        assert!(shown.contains(line), "{line:?} is not in {shown}");
    }
    let json = output(pintle().args(["inspect", "--output", "json"]).arg(plugin("puppet")));
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["name"], "puppet");
}

#[test]
fn completions_load_in_bash_and_offer_the_commands() {
    let script = "source <(pintle completions bash); COMP_WORDS=(pintle comp); COMP_CWORD=1; \
        _pintle pintle comp pintle; echo ${COMPREPLY[@]}";
    let offered = output(&mut Terminal::new("completions").command(script));
    let mut offered: Vec<_> = offered.split_whitespace().collect();
    offered.sort_unstable();
    assert_eq!(offered, ["compile", "completions"]);
}

#[test]
fn a_mistake_is_named_with_its_fix_and_costs_nothing() {
    let mut terminal = Terminal::new("mistakes");
    terminal.run(
        "mkdir -p empty taken library/src; echo mine > taken/README.md; touch library/src/lib.rs",
    );
    terminal.run("printf '[package]\\nname = \"a\"\\nedition = \"2024\"\\n[workspace]\\n' > library/Cargo.toml");
    for (line, fix) in [
        ("pintle new taken", "taken exists and is not an empty folder"),
        ("pintle new My_Site", "give --name"),
        ("pintle build empty", "`pintle new` starts a plugin"),
        ("pintle build library", "needs crate-type = [\"cdylib\"]"),
        ("pintle build taken/README.md --out a.wasm", "README.md is not a core Wasm module"),
        ("pintle inspect taken/README.md", "README.md: it is not a Wasm component"),
        ("pintle crds empty", "empty holds no .wasm file"),
    ] {
        let (succeeded, said) = terminal.attempt(line);
        assert!(!succeeded && said.contains(fix), "{line}: {said}");
    }
    terminal.run("test \"$(cat taken/*) $(echo *)\" = 'mine empty library taken'");
}

/// A shell in an empty folder, with the `pintle` under test on its PATH.
struct Terminal {
    folder: PathBuf,
    kubeconfig: PathBuf,
}

impl Terminal {
    fn new(name: &str) -> Self {
        let folder = repo().join("target/authoring").join(name);
        fs::remove_dir_all(&folder).ok();
        fs::create_dir_all(&folder).unwrap();
        Self { folder, kubeconfig: "/dev/null".into() }
    }

    fn command(&self, line: &str) -> Command {
        let tools = program("kubectl").with_file_name("");
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = [dist()].into_iter().chain(env::split_paths(&inherited));
        let path = path.chain([tools, repo().join("target/tools/bin")]);
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", line]).current_dir(&self.folder);
        bash.env("PATH", env::join_paths(path).unwrap()).env("KUBECONFIG", &self.kubeconfig);
        bash.env("PINTLE_CACHE_DIR", cache_dir()).env("KUBECACHEDIR", self.folder.join(".kube"));
        bash.env_remove("KUBERNETES_SERVICE_HOST");
        // The checkout has compiled the SDK's dependencies already, which would take minutes.
        bash.env(
            "CARGO_TARGET_DIR",
            env::var_os("CARGO_TARGET_DIR").unwrap_or(repo().join("target").into()),
        );
        bash
    }

    /// Whether it succeeded, and all that it printed.
    fn attempt(&self, line: &str) -> (bool, String) {
        attempt(&mut self.command(line))
    }

    fn run(&mut self, line: &str) {
        if let Some(folder) = line.strip_prefix("cd ") {
            return self.folder.push(folder);
        }
        let (succeeded, said) = self.attempt(line);
        assert!(succeeded, "`{line}` failed:\n{said}");
    }

    /// Runs the `$` lines; the last must print the others. kubectl is repeated until the host has acted.
    fn replay(&self, session: &str, host: Option<&Process>) {
        let commands: Vec<_> = session.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
        let shown: Vec<_> = session.lines().filter(|line| !line.starts_with("$ ")).collect();
        for (i, line) in commands.iter().enumerate() {
            let mut said = String::new();
            let patience = if line.starts_with("kubectl") { PATIENCE } else { Default::default() };
            let done = poll(patience, || {
                let succeeded;
                (succeeded, said) = self.attempt(line);
                let printed = shown.iter().all(|text| said.contains(text));
                (if i + 1 == commands.len() { printed } else { succeeded }).then_some(())
            });
            let log = host.map(|host| host.tail(30)).unwrap_or_default();
            assert!(done.is_some(), "{session}\nbut `{line}` printed:\n{said}\n{log}");
        }
    }
}

fn edit(file: &Path, diff: &str) {
    let side = |other: char| -> String {
        diff.split_inclusive('\n')
            .filter(|line| !line.starts_with(other))
            .map(|line| &line[1..])
            .collect()
    };
    let (text, before) = (fs::read_to_string(file).unwrap(), side('+'));
    assert_eq!(
        text.matches(&before).count(),
        1,
        "{} should hold this once:\n{before}",
        file.display()
    );
    fs::write(file, text.replace(&before, &side('-'))).unwrap();
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
