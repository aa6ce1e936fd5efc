//! What was fetched, kept on disk so that a registry's outage stops nothing.
//!
//! Blobs and signatures are checked again at each use, so a damaged file is only a miss. A cache
//! that cannot be written costs a warning, never the fetch.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use pintle_cluster::bounded;
use pintle_sandbox::MAX_COMPONENT_BYTES;

use super::reference::{Digest, Reference};

const MAX_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy)]
pub(super) struct Cache<'a>(pub Option<&'a Path>);

impl Cache<'_> {
    /// The bytes of this digest. `download` runs only if they are not here.
    pub async fn blob_or(
        self,
        digest: &Digest,
        download: impl Future<Output = anyhow::Result<Vec<u8>>>,
    ) -> anyhow::Result<Vec<u8>> {
        if let Some(bytes) = self.read(digest, "blob").filter(|bytes| Digest::of(bytes) == *digest)
        {
            return Ok(bytes);
        }
        let bytes = download.await?;
        self.write(digest, "blob", &bytes);
        Ok(bytes)
    }

    pub fn tag(self, reference: &Reference) -> Option<Digest> {
        String::from_utf8(self.read(&tag_key(reference), "tag")?).ok()?.parse().ok()
    }

    pub fn set_tag(self, reference: &Reference, digest: &Digest) {
        self.write(&tag_key(reference), "tag", digest.to_string().as_bytes());
    }

    pub fn read(self, key: &Digest, extension: &str) -> Option<Vec<u8>> {
        let path = self.0?.join(key.hex()).with_extension(extension);
        // What is in use is the last to be evicted. A read-only cache evicts nothing anyway.
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        bounded::read(&path, MAX_COMPONENT_BYTES).ok()
    }

    pub fn write(self, key: &Digest, extension: &str, bytes: &[u8]) {
        let Some(folder) = self.0 else { return };
        let path = folder.join(key.hex()).with_extension(extension);
        if let Err(error) = replace(folder, &path, bytes).and_then(|()| evict(folder, MAX_BYTES)) {
            tracing::warn!("cannot cache {}: {error}", path.display());
        }
    }
}

fn tag_key(reference: &Reference) -> Digest {
    Digest::of(reference.to_string().as_bytes())
}

fn replace(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// Removes the files that were used longest ago, until the rest fit.
fn evict(folder: &Path, limit: u64) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)?.flatten() {
        if let Ok(metadata) = entry.metadata() {
            files.push((metadata.modified()?, metadata.len(), entry.path()));
        }
    }
    files.sort();
    let mut total = 0;
    for (_, size, path) in files.iter().rev() {
        total += size;
        if total > limit {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn evicts_what_was_used_longest_ago() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(Some(folder.path()));
        let keys = [b"a", b"b", b"c"].map(|name| Digest::of(name));
        for (second, key) in (0..).zip(&keys) {
            cache.write(key, "blob", b"12345");
            let file = File::open(folder.path().join(key.hex()).with_extension("blob")).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
        }
        cache.read(&keys[0], "blob");
        evict(folder.path(), 10).unwrap();
        assert_eq!(keys.map(|key| cache.read(&key, "blob").is_some()), [true, false, true]);
    }
}
