//! Compiles a component to native code, here or in a child process.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::io::AsyncWriteExt;
use wasmtime::{Engine, Strategy};

use crate::layout::Layout;

const DEADLINE: Duration = Duration::from_secs(600);
/// Set for a child whose parent has the compact layout.
const COMPACT: &str = "PINTLE_COMPILE_COMPACT";

#[derive(Clone, Debug, Default)]
pub enum Compiler {
    /// In this process, which keeps some hundreds of megabytes afterwards.
    #[default]
    InProcess,
    /// A command that reads a component and prints the result of [`compile`].
    Process { program: PathBuf, arguments: Vec<String> },
}

/// Compiles a component for the process that started this one: the work of a [`Compiler::Process`].
pub fn compile(wasm: &[u8]) -> anyhow::Result<Vec<u8>> {
    let is_compact = std::env::var_os(COMPACT).is_some();
    let layout = if is_compact { Layout::Compact } else { Layout::Pooled };
    Ok(Engine::new(&layout.config(Strategy::Cranelift)?)?.precompile_component(wasm)?)
}

impl Compiler {
    pub(crate) async fn compile(
        &self,
        engine: &Engine,
        layout: Layout,
        wasm: Vec<u8>,
    ) -> anyhow::Result<Vec<u8>> {
        let Self::Process { program, arguments } = self else {
            let engine = engine.clone();
            return Ok(
                tokio::task::spawn_blocking(move || engine.precompile_component(&wasm)).await??
            );
        };
        let mut command = tokio::process::Command::new(program);
        // Each thread keeps room for the largest function that it has met, so on many cores the
        // compiler would outgrow a Pod's limit. Large blocks are mapped, and so given back when freed.
        command.env("RAYON_NUM_THREADS", "2").env("MALLOC_MMAP_THRESHOLD_", "131072");
        match layout {
            Layout::Pooled => command.env_remove(COMPACT),
            // The child inherits the limit, and glibc would reserve 64 MiB for each of its threads.
            Layout::Compact => command.env(COMPACT, "1").env("MALLOC_ARENA_MAX", "2"),
        };
        let mut child = command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("starting the compiler {}", program.display()))?;
        let mut input = child.stdin.take().context("the compiler has no input")?;
        // If the compiler stops reading, its exit status says why.
        let feed = async move { input.write_all(&wasm).await.ok() };
        let run = futures::future::join(feed, child.wait_with_output());
        let output =
            tokio::time::timeout(DEADLINE, run).await.context("compiling took ten minutes")?.1?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{} (the compiler's {})", said.trim(), output.status);
        Ok(output.stdout)
    }
}
