//! Finds the cases and manifests under a path.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::Case;
use super::source::Source;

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
        match Source::read(&file) {
            Ok(sources) => found.extend(cases(&file, &name, &sources)),
            Err(error) => found.push(Found { name, case: Err(error) }),
        }
    }
    Ok(found)
}

fn cases(file: &Path, name: &str, sources: &[Source]) -> Vec<Found> {
    if let [source] = sources {
        return vec![Found {
            name: name.into(),
            case: Case::read(source, file.with_extension("expected.yaml")),
        }];
    }
    let own_name = |source: &Source| crate::object::text(&source.document.value["name"]).to_owned();
    let found = sources.iter().map(|source| {
        let slug = |source| own_name(source).replace(|c: char| !c.is_alphanumeric(), "-");
        let case =
            Case::read(source, file.with_extension(format!("{}.expected.yaml", slug(source))));
        let unique = !slug(source).is_empty()
            && sources.iter().filter(|other| slug(other) == slug(source)).count() == 1;
        let case = case.and_then(|case| {
            ensure!(
                unique,
                source.document.error("name", "each case of a file needs a name of its own")
            );
            Ok(case)
        });
        Found { name: format!("{name}/{}", own_name(source)), case }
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
        if !hidden && wanted(&entry) && (entry.is_dir() || is_manifest(&entry)) {
            files.extend(walk(&entry, wanted, depth + 1)?);
        }
    }
    Ok(files)
}
