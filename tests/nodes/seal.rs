//! Runs this program in user, network, mount and PID namespaces of its own.
//!
//! Invariant: what runs inside reaches no outside address, writes only to a temporary folder, and
//! ends with the process that started it. `seal.sh` prepares the namespaces.

use crate::node::{self, NODE_ADDRESS};
use anyhow::{Context, ensure};
use pintle_tests::*;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs, io};

const MARK: &str = "PINTLE_SEALED";

/// The script mounts folders of the node's own over these.
const COVERED: [&str; 3] = ["/var/lib", "/var/log", "/run"];

pub fn ensure_possible() -> anyhow::Result<()> {
    for path in [repo(), &dist(), &env::temp_dir()] {
        ensure!(
            !COVERED.iter().any(|covered| path.starts_with(covered)),
            "a sealed node cannot see {}; use a folder outside {}",
            path.display(),
            COVERED.join(", ")
        );
    }
    // Pods run as users up to 65535, and only root may map more users than its own.
    let is_root = fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0);
    ensure!(is_root, "a sealed node needs root on Linux; or name a cluster with --kubeconfig");
    Ok(())
}

/// The script is the first process, so a stray variable alone starts no kubelet on the machine.
pub fn is_inside() -> bool {
    env::var_os(MARK).is_some() && std::os::unix::process::parent_id() == 1
}

pub fn run_self() -> anyhow::Result<ExitCode> {
    let folder = Scratch::new()?;
    let mut command = Command::new(try_program("unshare")?);
    // The other namespaces can be made only once the users are mapped.
    command.args(["--user", "sh", "-c", r#"read -r _ && exec "$@""#, "sh", "unshare"]);
    command.args(["--net", "--mount", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc"]);
    command.arg("sh").arg(repo().join("tests/nodes/seal.sh"));
    command.arg(node::runtime("bin/busybox")).arg(NODE_ADDRESS);
    command.arg(env::current_exe()?).args(env::args_os().skip(1));
    command.env(MARK, "1").env("TMPDIR", &*folder).stdin(Stdio::piped());
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().to_lowercase().ends_with("_proxy") {
            command.env_remove(name);
        }
    }
    let mut child = command.spawn().context("starting unshare")?;
    let mut lifeline = child.stdin.take().context("unshare has no input")?;

    let users = |process: &str| fs::read_link(format!("/proc/{process}/ns/user")).ok();
    let id = child.id().to_string();
    poll(PATIENCE, || (users(&id) != users("self")).then_some(()));
    for map in ["uid_map", "gid_map"] {
        fs::write(format!("/proc/{id}/{map}"), "0 0 65536")
            .context("cannot make a user namespace here; name a cluster with --kubeconfig")?;
    }
    lifeline.write_all(b"\n")?;
    Ok(ExitCode::from(u8::from(!child.wait()?.success())))
}

/// Standard input is a pipe that closes however the process outside ends.
pub fn end_with_parent() {
    std::thread::spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        std::process::exit(1)
    });
}
