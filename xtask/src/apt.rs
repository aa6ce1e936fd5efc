//! Unpacks Debian packages, which needs no root and starts no service. They cannot be pinned, as
//! the archive drops old versions; apt checks them against its signed index.

use crate::shell::{self, command, exists, read, run, tools};
use anyhow::ensure;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// An index of our own, which is removed on drop.
pub struct Apt {
    pub folder: PathBuf,
}

impl Apt {
    pub fn update() -> anyhow::Result<Self> {
        ensure!(exists("apt-get"), "there is no apt-get");
        let apt = Self { folder: tools().join("apt") };
        shell::fresh(&apt.folder)?;
        fs::create_dir_all(apt.folder.join("lists/partial"))?;
        run(apt.command("apt-get").arg("update"))?;
        Ok(apt)
    }

    pub fn serves(&self, package: &str) -> bool {
        read(self.command("apt-cache").args(["-q", "madison", package]))
            .is_ok_and(|versions| !versions.is_empty())
    }

    /// What they depend on is left out.
    pub fn unpack(&self, packages: &[&str], into: &Path) -> anyhow::Result<()> {
        run(self.command("apt-get").arg("download").args(packages))?;
        for file in shell::entries(&self.folder)? {
            if file.extension().is_some_and(|extension| extension == "deb") {
                run(command("dpkg-deb").arg("--extract").arg(&file).arg(into))?;
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }

    fn command(&self, program: &str) -> Command {
        let (mut apt, folder) = (command(program), self.folder.display());
        apt.current_dir(&self.folder);
        apt.args([format!("-oDir::State::Lists={folder}/lists"), format!("-oDir::Cache={folder}")]);
        apt
    }
}

impl Drop for Apt {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.folder).ok();
    }
}
