//! Finds the cases and manifests under a path.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::Case;
use super::source::Source;

/// In one file.
const MAX_CASES: usize = 10_000;

/// A case by its name, or why it cannot be read.
pub struct Found {
    pub name: String,
    pub case: anyhow::Result<Case>,
}

/// The cases in a file, or under a folder, in the order of their paths.
pub fn find(root: &Path) -> anyhow::Result<Vec<Found>> {
    let is_case = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('_') && !name.ends_with(".expected.yaml")
    };
    let mut found = Vec::new();
    for file in walk(root, &is_case, 0)? {
        let relative = file.strip_prefix(root).ok().filter(|path| *path != Path::new(""));
        let name = relative.or(file.file_name().map(Path::new)).unwrap_or(&file).with_extension("");
        let name = name.display().to_string();
        match Source::cases(&file) {
            Ok(sources) => found.extend(cases(&file, &name, sources)),
            Err(error) => found.push(Found { name, case: Err(error) }),
        }
    }
    Ok(found)
}

fn cases(file: &Path, name: &str, sources: Vec<Source>) -> Vec<Found> {
    let sources = match <[Source; 1]>::try_from(sources) {
        Ok([source]) => {
            let case = Case::read(source, file.with_extension("expected.yaml"));
            return vec![Found { name: name.into(), case }];
        }
        Err(sources) => sources,
    };
    if let Some(extra) = sources.get(MAX_CASES) {
        let fault =
            extra.document.error("", format!("more than {MAX_CASES} cases; split the file"));
        return vec![Found { name: name.into(), case: Err(fault) }];
    }
    let own_name = |source: &Source| crate::object::text(&source.document.value["name"]).to_owned();
    let slug = |source: &Source| own_name(source).replace(|c: char| !c.is_alphanumeric(), "-");
    let mut uses = HashMap::<String, usize>::new();
    sources.iter().for_each(|source| *uses.entry(slug(source)).or_default() += 1);
    let found = sources.into_iter().map(|source| {
        let (name, slug) = (format!("{name}/{}", own_name(&source)), slug(&source));
        let clash = (slug.is_empty() || uses[&slug] > 1)
            .then(|| source.document.error("name", "each case of a file needs a name of its own"));
        let case = Case::read(source, file.with_extension(format!("{slug}.expected.yaml")));
        Found { name, case: case.and_then(|case| clash.map_or(Ok(case), Err)) }
    });
    found.collect()
}

/// The file itself, or the manifests under a folder, in the order of their paths.
pub fn manifests(root: &Path) -> anyhow::Result<Vec<PathBuf>> {
    walk(root, &|_| true, 0)
}

pub fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| ["yaml", "yml", "json"].iter().any(|e| end.eq_ignore_ascii_case(e)))
}

fn walk(path: &Path, wanted: &dyn Fn(&Path) -> bool, depth: usize) -> anyhow::Result<Vec<PathBuf>> {
    let unreadable = || format!("cannot read {}", path.display());
    if !path.metadata().with_context(unreadable)?.is_dir() {
        return Ok(vec![path.into()]);
    }
    ensure!(depth < 32, "{}: folders nest more than 32 deep", path.display());
    let entries =
        path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.with_context(unreadable)?;
    entries.sort();
    let mut files = Vec::new();
    for entry in entries {
        let hidden = entry.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
        // What cannot be looked at may be a folder of cases, so the walk goes on to its error.
        let may_be_folder = || entry.metadata().map_or(true, |it| it.is_dir());
        if !hidden && wanted(&entry) && (is_manifest(&entry) || may_be_folder()) {
            files.extend(walk(&entry, wanted, depth + 1)?);
        }
    }
    Ok(files)
}
