//! `pintle new`: the website example under the author's names, with all that it needs to build.

pub mod template;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use pintle_model::key::is_dns_label;
use template::{Language, Names};

use crate::common::Exit;

/// Start a plugin, with a CRD, a sample and cases that pass
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle new website
  pintle new cache-operator --kind Cache --group acme.io
  pintle new website --language go")]
pub struct Args {
    /// A new or empty folder
    folder: PathBuf,
    /// The plugin's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// The kind of its parents [default: the name, in CamelCase]
    #[arg(long)]
    kind: Option<String>,
    /// The kind's name in URLs and RBAC [default: its English plural]
    #[arg(long)]
    plural: Option<String>,
    /// The kind's API group
    #[arg(long, default_value = "example.com")]
    group: String,
    /// What the plugin is written in
    #[arg(long, value_enum, default_value_t)]
    language: Language,
}

pub fn run(args: Args) -> Exit {
    let (names, folder) = (args.names()?, &args.folder);
    let empty = fs::read_dir(folder).map_or(!folder.exists(), |mut entries| {
        entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == ".git"))
    });
    ensure!(empty, "{} exists and is not an empty folder; name a new one", folder.display());
    for (path, text) in template::files(args.language, &names) {
        write(&folder.join(path), &text)?;
    }
    let Names { name, kind, group, .. } = &names;
    eprintln!(
        "Started the plugin {name} for {kind} ({group}/v1) in {}. There, run:",
        folder.display()
    );
    eprintln!("  pintle build\n  pintle test {name}.wasm cases");
    Ok(ExitCode::SUCCESS)
}

pub fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

impl Args {
    fn names(&self) -> anyhow::Result<Names> {
        let folder = std::path::absolute(&self.folder).unwrap_or_default();
        let last = folder.file_name().unwrap_or_default().to_string_lossy();
        let name = self.name.clone().unwrap_or_else(|| last.into());
        ensure!(
            is_name(&name) && name.len() <= 40,
            "{name:?} cannot name a plugin; give --name at most 40 lower-case letters, digits and dashes, starting with a letter"
        );
        let capital =
            |word: &str| word.get(..1).map_or(String::new(), |it| it.to_uppercase() + &word[1..]);
        let kind = self.kind.clone().unwrap_or_else(|| name.split('-').map(capital).collect());
        let camel = kind.starts_with(|c: char| c.is_ascii_uppercase()) && !kind.contains('-');
        ensure!(
            camel && is_name(&format!("{}list", kind.to_ascii_lowercase())),
            "{kind:?} cannot name a kind; give --kind at most 59 letters and digits in CamelCase"
        );
        ensure!(
            !template::is_taken(&kind),
            "{kind} means something else in a plugin; choose another with --kind"
        );
        let plural = self.plural.clone().unwrap_or_else(|| plural(&kind.to_ascii_lowercase()));
        ensure!(is_name(&plural), "{plural:?} cannot be a plural; give --plural in lower case");
        let group = self.group.clone();
        ensure!(
            group.contains('.') && group.len() <= 189 && group.split('.').all(is_dns_label),
            "{group:?} cannot be an API group; give --group a domain of yours, such as example.com"
        );
        for domain in ["k8s.io", "kubernetes.io", "pintle.dev"] {
            let reserved = format!(".{group}").ends_with(&format!(".{domain}"));
            ensure!(
                !reserved,
                "groups under {domain} are reserved; give --group a domain of yours"
            );
        }
        Ok(Names { name, kind, plural, group })
    }
}

fn is_name(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

fn plural(word: &str) -> String {
    match word.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|end| word.ends_with(end)) => {
            format!("{word}es")
        }
        _ => format!("{word}s"),
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn names(line: &str) -> anyhow::Result<Names> {
        #[derive(Parser)]
        struct Line {
            #[command(flatten)]
            args: Args,
        }
        Line::parse_from(["new"].into_iter().chain(line.split(' '))).args.names()
    }

    #[test]
    fn derives_the_kind_and_its_plural() {
        for (line, kind, plural) in [
            ("some/where/edge-proxy", "EdgeProxy", "edgeproxies"),
            ("gateway/", "Gateway", "gateways"),
            ("Ops --name ops --kind Mesh", "Mesh", "meshes"),
            ("website", "Website", "websites"),
        ] {
            let names = names(line).unwrap();
            assert_eq!((&*names.kind, &*names.plural), (kind, plural));
        }
    }

    #[test]
    fn names_the_flag_that_mends_a_bad_name() {
        for (line, flag) in [
            ("My_Site", "--name"),
            ("é", "--name"),
            ("service", "--kind"),
            ("plugin", "--kind"),
            ("no", "--kind"),
            ("a --kind lower", "--kind"),
            ("a --plural As", "--plural"),
            ("a --group nodot", "--group"),
            ("a --group apps.k8s.io", "--group"),
        ] {
            let error = names(line).err().unwrap().to_string();
            assert!(error.contains(flag), "{line}: {error}");
        }
    }
}
