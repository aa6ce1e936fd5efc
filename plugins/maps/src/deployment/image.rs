//! What differs between releases: the image's name, and whether it needs a command.

use semver::Version;

use crate::config::Config;

pub fn name(config: &Config, version: &Version) -> String {
    let Config { container_registry: registry, container_repository: repository, .. } = config;
    let release = release(version);
    // This suffix asks for the image on Red Hat's base, which from 9 on is the only one.
    let (suffix, marked_before) = match config.container_suffix.as_str() {
        "-ubi" => ("", (9, 0, 0)),
        suffix => (suffix, (8, 16, 0)),
    };
    let mark = if release >= marked_before {
        ""
    } else if release < (7, 17, 16) || ((8, 0, 0)..(8, 12, 0)).contains(&release) {
        "-ubi8"
    } else {
        "-ubi"
    };
    format!("{registry}/{repository}/elastic-maps-server{mark}{suffix}:{version}")
}

/// Empty for a release whose image starts the server by itself.
pub fn command(version: &Version) -> &'static [&'static str] {
    match release(version) {
        (7, 17, 28) | (8, 18, 0 | 1) | (9, 0, 0 | 1) => &["/bin/sh", "-c", "node app/index.js"],
        _ => &[],
    }
}

/// A snapshot is packaged as the release that it leads to.
fn release(version: &Version) -> (u64, u64, u64) {
    (version.major, version.minor, version.patch)
}
