//! `xtask-fetch FOLDER (FILE SHA256)…` unpacks packages of conda-forge into FOLDER.
//!
//! Nothing is unpacked before its checksum has matched. This is a program of its own so that its
//! many dependencies are compiled only on a machine that lacks something.

use anyhow::{Context, bail, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use reqwest::blocking::Client;
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::time::Duration;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some((folder, (packages, []))) =
        arguments.split_first().map(|(folder, rest)| (Path::new(folder), rest.as_chunks::<2>()))
    else {
        bail!("usage: xtask-fetch FOLDER (FILE SHA256)…");
    };
    // This fails only if a provider is installed already.
    #[expect(deprecated, reason = "the other provider takes minutes to compile")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // The client trusts the system's roots and honours its proxy. The timeout is for each read.
    let client = Client::builder().timeout(Duration::from_secs(180)).build()?;
    fs::create_dir_all(folder).with_context(|| format!("making {}", folder.display()))?;
    for [file, sha256] in packages {
        install(&client, file, sha256, folder).with_context(|| format!("fetching {file}"))?;
    }
    Ok(())
}

fn install(client: &Client, file: &str, sha256: &str, folder: &Path) -> anyhow::Result<()> {
    let config = ChannelConfig::default_with_root_dir(folder.to_owned());
    let url = format!("{}{file}", Channel::from_name("conda-forge", &config).base_url.as_str());
    let name = file.rsplit('/').next().unwrap_or(file);
    let scratch = tempfile::tempdir_in(folder)?;
    let (archive, unpacked) = (scratch.path().join(name), scratch.path().join("unpacked"));

    let found = download(client, &url, name, &archive)?;
    ensure!(found == sha256, "its SHA-256 is {found}, not the pinned {sha256}");
    eprintln!("   Unpacking {name}");
    rattler_package_streaming::fs::extract(&archive, &unpacked)?;
    fs::remove_dir_all(unpacked.join("info"))?;
    // Moving whole files means that an interrupted run leaves no half-written program.
    Ok(move_into(&unpacked, folder)?)
}

/// Returns the SHA-256 of what it saved.
fn download(client: &Client, url: &str, name: &str, to: &Path) -> anyhow::Result<String> {
    let mut reply = client.get(url).send()?.error_for_status()?;
    let total = reply.content_length().map_or("?".to_owned(), |bytes| (bytes >> 20).to_string());
    let (mut file, mut hash) = (File::create(to)?, Sha256::new());
    let mut buffer = vec![0; 1 << 16];
    let (mut done, mut shown) = (0, None);
    let (megabytes_a_step, end) = if io::stderr().is_terminal() { (1, '\r') } else { (32, '\n') };
    loop {
        let step = Some((done >> 20) / megabytes_a_step);
        if step != shown {
            eprint!(" Downloading {name}: {} of {total} MB{end}", done >> 20);
            shown = step;
        }
        let count = reply.read(&mut buffer)?;
        if count == 0 {
            break;
        }
        file.write_all(&buffer[..count])?;
        hash.update(&buffer[..count]);
        done += count;
    }
    eprintln!(" Downloading {name}: {} of {total} MB", done >> 20);
    Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn move_into(from: &Path, to: &Path) -> io::Result<()> {
    if !(from.is_dir() && to.is_dir()) {
        return fs::rename(from, to);
    }
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        move_into(&entry.path(), &to.join(entry.file_name()))
    })
}
