//! Images for the sealed node, which can pull none.

use crate::node;
use anyhow::{Context, ensure};
use pintle_tests::*;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const HOST: &str = "localhost/pintle:current";
/// The same host, with the plugin of `--upgrade-from`.
pub const EARLIER_HOST: &str = "localhost/pintle:earlier";
pub const PAUSE: &str = "localhost/pause:1";

/// A position-independent Go program needs it, though `ldd` calls that static.
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

pub struct Image {
    pub name: &'static str,
    pub source: Source,
}

pub enum Source {
    /// As `docker save` writes it.
    Archive(PathBuf),
    /// A program and its arguments. As in Loki's image, it is in `/usr/bin` under this name, runs as
    /// user 10001, and has no shell beside it.
    Program(PathBuf, &'static [&'static str]),
    /// These programs of a folder, in the same way. The first is the entry point.
    Programs(PathBuf, &'static [&'static str]),
    /// What `deploy/Containerfile` makes of the host under test and these components.
    Host(Vec<(&'static str, PathBuf)>),
    /// The same with one built plugin, in which a word is replaced by another of its length.
    EditedHost(&'static str, [&'static str; 2]),
}

impl Image {
    /// Its archive, which is made in `folder` if need be.
    pub fn archive(&self, folder: &Path) -> anyhow::Result<PathBuf> {
        let root = folder.join("root");
        let config = match &self.source {
            Source::Archive(file) => return Ok(file.clone()),
            Source::Program(file, command) => program_root(file, command, &root)?,
            Source::Programs(folder, names) => {
                let configs =
                    names.iter().map(|name| program_root(&folder.join(name), &[name], &root));
                configs.collect::<anyhow::Result<Vec<_>>>()?.swap_remove(0)
            }
            Source::Host(plugins) => host_root(plugins, &folder.join("dist"), &root)?,
            Source::EditedHost(name, [old, new]) => {
                let (mut wasm, file) = (fs::read(plugin(name))?, folder.join("edited.wasm"));
                let at = wasm.windows(old.len()).position(|bytes| bytes == old.as_bytes());
                let at = at.with_context(|| format!("the plugin {name} has no {old}"))?;
                wasm[at..at + old.len()].copy_from_slice(new.as_bytes());
                fs::create_dir_all(folder).and_then(|()| fs::write(&file, wasm))?;
                host_root(&[(name, file)], &folder.join("dist"), &root)?
            }
        };
        let run = |program, arguments: &[&str]| {
            try_output(Command::new(try_program(program)?).args(arguments).current_dir(folder))
        };
        run("tar", &["--create", "--file=layer.tar", "--directory=root", "."])?;
        let layer = format!("sha256:{:.64}", run("sha256sum", &["layer.tar"])?);
        let config = json!({
            "os": "linux",
            "architecture": "amd64",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [layer]},
        });
        let manifest =
            json!([{"Config": "config.json", "RepoTags": [self.name], "Layers": ["layer.tar"]}]);
        fs::write(folder.join("config.json"), config.to_string())?;
        fs::write(folder.join("manifest.json"), manifest.to_string())?;
        run("tar", &["--create", "--file=image.tar", "manifest.json", "config.json", "layer.tar"])?;
        Ok(folder.join("image.tar"))
    }
}

/// What holds a Pod's namespaces.
pub fn pause() -> Image {
    let source = Source::Program(node::runtime("bin/busybox"), &["busybox", "sleep", "inf"]);
    Image { name: PAUSE, source }
}

/// The repository and the tag, as the chart takes them.
pub fn split(reference: &str) -> Option<(&str, &str)> {
    let (repository, tag) = reference.rsplit_once(':')?;
    (!repository.is_empty() && !tag.is_empty() && !tag.contains('/')).then_some((repository, tag))
}

/// Fills `root`, and returns the image's config.
fn program_root(file: &Path, command: &[&str], root: &Path) -> anyhow::Result<Value> {
    let (name, arguments) = command.split_first().context("the command is empty")?;
    let entry = format!("/usr/bin/{name}");
    let install = |from: &Path, to: &str| {
        let mut install = Command::new(try_program("install")?);
        try_output(install.args(["-D", "--mode=755"]).arg(from).arg(root.join(&to[1..])))
    };
    install(file, &entry)?;
    // It fails on a static program, which has no libraries.
    let libraries = try_output(Command::new(try_program("ldd")?).arg(file)).unwrap_or_default();
    for library in libraries.split_whitespace().filter(|word| word.starts_with('/')).chain([LOADER])
    {
        install(Path::new(library), library)?;
    }
    let entry: Vec<&str> = [entry.as_str()].into_iter().chain(arguments.iter().copied()).collect();
    Ok(json!({"User": "10001", "Entrypoint": entry, "Env": ["PATH=/usr/bin"]}))
}

/// Only the plugins that are to run go in, as each takes a while to compile.
fn host_root(plugins: &[(&str, PathBuf)], dist: &Path, root: &Path) -> anyhow::Result<Value> {
    fs::create_dir_all(dist.join("plugins"))?;
    symlink(pintle().get_program(), dist.join("pintle"))?;
    for (name, component) in plugins {
        ensure!(component.is_file(), "{} is missing; see PINTLE_DIST", component.display());
        let file = format!("plugins/{name}.yaml");
        // An example has no Plugin file, and only what has one goes in.
        let plain = json!({"apiVersion": "pintle.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": name}, "spec": {}});
        match repo().join("deploy").join(&file) {
            shipped if shipped.exists() => symlink(shipped, dist.join(&file))?,
            _ => fs::write(dist.join(&file), plain.to_string())?,
        }
        symlink(component, dist.join(file).with_extension("wasm"))?;
    }
    try_output(Command::new(repo().join("deploy/rootfs.sh")).arg(dist).arg(root))?;

    let recipe = fs::read_to_string(repo().join("deploy/Containerfile"))?;
    let setting = |word: &str| {
        let value = recipe.lines().rev().find_map(|line| line.strip_prefix(word));
        value.map(str::trim).with_context(|| format!("deploy/Containerfile has no {word}"))
    };
    let entry: Value = setting("ENTRYPOINT")?.parse()?;
    Ok(json!({"User": setting("USER")?, "Entrypoint": entry}))
}
