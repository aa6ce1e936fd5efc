//! How a guest's memory lies in the address space, which compiled code depends on.

use wasmtime::{Config, Engine, Strategy};

use crate::pool;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    /// Each memory has 4 GiB of addresses from a pool, so that its code checks no bounds.
    Pooled,
    /// Each memory has little more than it uses, and moves as it grows. Its code checks bounds.
    Compact,
}

impl Layout {
    /// The best that the system allows. The pool reserves terabytes of addresses, and a system that
    /// refuses those, as under `ulimit -v`, may have no room for even one memory of that shape.
    pub fn choose(strategy: Strategy) -> anyhow::Result<(Self, Engine)> {
        match Engine::new(Self::Pooled.config(strategy)?.allocation_strategy(pool::config())) {
            Ok(engine) => Ok((Self::Pooled, engine)),
            Err(error) => {
                tracing::info!("address space is limited, so plugins run slower: {error:#}");
                Ok((Self::Compact, Engine::new(&Self::Compact.config(strategy)?)?))
            }
        }
    }

    pub fn config(self, strategy: Strategy) -> anyhow::Result<Config> {
        let mut config = Config::new();
        config
            .strategy(strategy)
            .epoch_interruption(true)
            .cranelift_nan_canonicalization(true)
            .relaxed_simd_deterministic(true)
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false);
        // Naming the target keeps this processor's extensions out of the code, so that a cache
        // filled when an image is built is good on every node. Winch needs those extensions.
        let is_known = cfg!(all(
            target_os = "linux",
            target_env = "gnu",
            any(target_arch = "x86_64", target_arch = "aarch64")
        ));
        if is_known && strategy == Strategy::Cranelift {
            config.target(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH))?;
            config.native_unwind_info(false);
        }
        if self == Self::Compact {
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(8 << 20)
                .memory_guard_size(64 << 10);
        }
        Ok(config)
    }
}
