//! Loads, limits and calls plugins. It knows the contract in `wit/`, and nothing of a cluster.
//!
//! Invariant: each call runs in a new instance that can reach nothing but its [`Call`].

mod bindings;
mod cache;
mod call;
mod compiler;
mod component;
mod convert;
mod imports;
mod layout;
mod meter;
mod pool;

use std::path::PathBuf;
use std::sync::Arc;

pub use bindings::exports::pintle::operator::admission::Verdict;
pub use bindings::pintle::operator::diagnostics::Level;
pub use bindings::pintle::operator::reads::Availability;
pub use call::{Call, Fault, Finished, Limits, Reads, Refusal};
pub use compiler::{Compiler, compile};
pub use component::{Component, LoadError};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use wasmtime::component::{HasSelf, Linker};

/// The largest component that is loaded.
pub const MAX_COMPONENT_BYTES: usize = 64 << 20;

/// Where compiled code is kept, and who compiles it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A folder for compiled code. With none, each load compiles.
    pub cache: Option<PathBuf>,
    /// Caches that are only read, such as one that ships in an image.
    pub precompiled: Vec<PathBuf>,
    pub compiler: Compiler,
}

/// Turns components into something that can be called. Clones share everything.
#[derive(Clone)]
pub struct Sandbox {
    linker: Arc<Linker<imports::State>>,
    cache: Arc<cache::Cache>,
    ticker: Arc<meter::Ticker>,
    calls: Arc<Semaphore>,
}

impl Sandbox {
    pub fn new(options: Options) -> anyhow::Result<Self> {
        let (layout, engine) = layout::Layout::choose()?;
        let mut linker = Linker::new(&engine);
        bindings::ReplacingOperator::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        Ok(Self {
            linker: Arc::new(linker),
            ticker: meter::Ticker::start(engine.clone())?,
            calls: Arc::new(Semaphore::new(pool::MAX_CALLS as usize)),
            cache: Arc::new(cache::Cache::new(engine, layout, options)),
        })
    }

    /// Loads a component, compiling it unless the cache has it.
    pub async fn load(&self, wasm: Vec<u8>) -> Result<Component, LoadError> {
        component::check_header(&wasm)?;
        let digest = digest(&wasm);
        let code = self.cache.find_or_compile(&digest, wasm).await.map_err(LoadError::Compile)?;
        Component::new(self, &code, digest)
    }

    /// Loads a component that was compiled before, by its digest alone.
    pub fn load_cached(&self, digest: &str) -> Option<Component> {
        Component::new(self, &self.cache.find(digest)?, digest.to_owned()).ok()
    }
}

/// `sha256:` and the hex digest, as a registry gives it.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
