//! Address space that instances take in turn, so that a call maps nothing and faults little.
//!
//! Wasmtime resets a slot before the next instance has it. There is enough for every call that is
//! let in to take all that a component may, so none can use up another's.

use wasmtime::{Enabled, PoolingAllocationConfig};

use crate::imports::{MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};

/// Calls that are under way at once, running or suspended. Further ones wait.
pub(crate) const MAX_CALLS: u32 = 256;

pub(crate) fn config() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_stacks(MAX_CALLS)
        .total_memories(MAX_CALLS * MAX_MEMORIES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .total_tables(MAX_CALLS * MAX_TABLES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        // These four reserve nothing.
        .total_component_instances(u32::MAX)
        .total_core_instances(u32::MAX)
        .max_component_instance_size(64 << 20)
        .max_core_instance_size(64 << 20)
        .max_unused_warm_slots(4);
    // Before Linux 6.7 the pages that are kept would be the first, and not those that were used.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Yes)
            .linear_memory_keep_resident(512 << 10)
            .table_keep_resident(32 << 10);
    }
    pool
}
