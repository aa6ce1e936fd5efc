//! Runs a Go module's initialisation once, and keeps the memory that it leaves, so that no call has
//! to repeat it.
//!
//! Invariant: a module always gives the same snapshot, and none of it passes for secret. The runtime
//! gets a constant seed, which each call replaces, and `crypto/rand` fails.

use anyhow::{Context, bail, ensure};
use futures::FutureExt;
use wasm_encoder::{ConstExpr, DataSection, RawSection};
use wasmparser::{Data, DataKind, Operator, Parser, Payload};
use wasmtime::{Caller, Config, Engine, Extern, Instance, Linker, Module, Store, Strategy, Val};
use wasmtime_wizer::{InstanceState, SnapshotVal, ValType, Wizer};

use super::WASI;

/// The SDK's export. It runs `main`, and returns the address of the plugin's name and its length.
const PREPARE: &str = "pintle_prepare";
/// klog needs there to be one argument.
const ARGUMENT: &[u8] = b"plugin\0";
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const EBADF: i32 = 8;
const ENOSYS: i32 = 52;

/// The plugin's name, and the initialised module.
pub fn take(module: &[u8]) -> anyhow::Result<(String, Vec<u8>)> {
    let (mut wizer, module) = (Wizer::new(), join_data(module)?);
    let (context, instrumented) = wizer.init_func(PREPARE).instrument(&module)?;
    let has_winch = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    let strategy = if has_winch { Strategy::Winch } else { Strategy::Cranelift };
    let engine = Engine::new(Config::new().strategy(strategy))?;
    let mut guest = Guest::new(&Module::new(&engine, instrumented)?)?;
    let name = guest.prepare();
    eprint!("{}", String::from_utf8_lossy(&guest.store.data().output));
    let name = name?;
    let snapshot = wizer.snapshot(&context, &mut guest).now_or_never();
    Ok((name, snapshot.expect("nothing in a snapshot waits")?))
}

/// Go's linker makes as many data segments as a module may have, and Wizer adds its own to them.
fn join_data(module: &[u8]) -> anyhow::Result<Vec<u8>> {
    let mut joined = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        if let Payload::DataSection(segments) = payload {
            let mut image = Vec::new();
            for segment in segments {
                let Data { kind: DataKind::Active { offset_expr, .. }, data, .. } = segment? else {
                    bail!("it has a passive data segment, which Go does not make");
                };
                let Operator::I32Const { value } = offset_expr.get_operators_reader().read()?
                else {
                    bail!("it has a data segment at no fixed address, which Go does not make");
                };
                let start = usize::try_from(value)?;
                image.resize(image.len().max(start + data.len()), 0);
                image[start..][..data.len()].copy_from_slice(data);
            }
            joined.section(DataSection::new().active(0, &ConstExpr::i32_const(0), image));
        } else if let Some((id, range)) = payload.as_section() {
            joined.section(&RawSection {
                id,
                data: &module[range.start as usize..range.end as usize],
            });
        }
    }
    Ok(joined.finish())
}

struct Guest {
    store: Store<System>,
    instance: Instance,
}

impl Guest {
    fn new(module: &Module) -> anyhow::Result<Self> {
        ensure!(
            module.get_export(PREPARE).is_some(),
            "the program is no plugin; its main function must call pintle.Main"
        );
        let mut linker = Linker::new(module.engine());
        for import in module.imports().filter(|import| import.module() == WASI) {
            let (name, Some(signature)) = (import.name().to_owned(), import.ty().func().cloned())
            else {
                continue;
            };
            let answer =
                move |mut caller: Caller<System>, arguments: &[Val], results: &mut [Val]| {
                    let memory = caller.get_export("memory").and_then(Extern::into_memory);
                    let memory = memory.ok_or_else(|| wasmtime::format_err!("it has no memory"))?;
                    let (memory, system) = memory.data_and_store_mut(&mut caller);
                    let number = |it: &Val| it.i32().unwrap_or_default() as u32 as usize;
                    let errno =
                        system.call(&name, &Vec::from_iter(arguments.iter().map(number)), memory);
                    results.fill(errno.map_err(wasmtime::Error::from_anyhow)?.into());
                    Ok(())
                };
            // Go imports some functions once for each package that uses them.
            linker.allow_shadowing(true).func_new(WASI, import.name(), signature, answer)?;
        }
        linker.define_unknown_imports_as_traps(module)?;
        let mut store = Store::new(module.engine(), System::default());
        Ok(Self { instance: linker.instantiate(&mut store, module)?, store })
    }

    fn prepare(&mut self) -> anyhow::Result<String> {
        let Self { store, instance } = self;
        let mut run = || {
            instance.get_typed_func::<(), ()>(&mut *store, "_initialize")?.call(&mut *store, ())?;
            instance.get_typed_func::<(), u32>(&mut *store, PREPARE)?.call(&mut *store, ())
        };
        let address = run().map_err(|error| match store.data().wanted_random {
            true => anyhow::anyhow!(
                "the plugin reads crypto/rand while it starts, which would give every cluster the same \
                 bytes; move that into Reconcile"
            ),
            false => anyhow::anyhow!("the plugin does not start: {}", error.root_cause()),
        })?;
        let memory = instance.get_memory(&mut *store, "memory").context("it has no memory")?;
        let name = indirect(memory.data_mut(store), address as usize)?;
        Ok(String::from_utf8_lossy(name).into())
    }
}

impl InstanceState for Guest {
    async fn global_get(&mut self, name: &str, _: ValType) -> SnapshotVal {
        let global = self.instance.get_global(&mut self.store, name);
        match global.expect("Wizer exports each global").get(&mut self.store) {
            Val::I32(value) => SnapshotVal::I32(value),
            Val::I64(value) => SnapshotVal::I64(value),
            other => unreachable!("Go's globals are integers, and {name} is {other:?}"),
        }
    }

    async fn memory_contents(&mut self, name: &str, contents: impl FnOnce(&[u8]) + Send) {
        let memory = self.instance.get_memory(&mut self.store, name);
        contents(memory.expect("Wizer exports each memory").data(&self.store));
    }
}

/// WASI while the module starts. In a call, `adapter.wat` takes its place.
#[derive(Default)]
struct System {
    nanoseconds: u64,
    is_seeded: bool,
    wanted_random: bool,
    output: Vec<u8>,
}

impl System {
    /// Returns the errno.
    fn call(&mut self, name: &str, arguments: &[usize], memory: &mut [u8]) -> anyhow::Result<i32> {
        let mut put = |address: usize, bytes: &[u8]| {
            span(memory, address, bytes.len()).map(|place| place.copy_from_slice(bytes))
        };
        let word = |number: usize| (number as u32).to_le_bytes();
        match (name, arguments) {
            ("args_sizes_get", &[count, size]) => {
                put(count, &word(1))?;
                put(size, &word(ARGUMENT.len()))?;
            }
            ("args_get", &[list, buffer]) => {
                put(list, &word(buffer))?;
                put(buffer, ARGUMENT)?;
            }
            ("environ_sizes_get", &[count, size]) => {
                put(count, &word(0))?;
                put(size, &word(0))?;
            }
            ("clock_time_get", &[_, _, time]) => {
                self.nanoseconds += 1000;
                put(time, &self.nanoseconds.to_le_bytes())?;
            }
            ("random_get", &[buffer, length]) if !self.is_seeded => {
                self.is_seeded = true;
                span(memory, buffer, length)?.fill(1);
            }
            ("random_get", _) => {
                self.wanted_random = true;
                return Ok(ENOSYS);
            }
            ("fd_write", &[1 | 2, vectors, count, written]) => {
                let before = self.output.len();
                for i in 0..count {
                    self.output.extend_from_slice(indirect(memory, vectors + 8 * i)?);
                }
                ensure!(self.output.len() <= MAX_OUTPUT_BYTES, "it prints without end");
                span(memory, written, 4)?.copy_from_slice(&word(self.output.len() - before));
            }
            ("poll_oneoff", &[subscription, _, _, events]) => {
                put(events, &word(0))?;
                let timeout = u64::from_le_bytes(span(memory, subscription + 24, 8)?.try_into()?);
                self.nanoseconds = self.nanoseconds.saturating_add(timeout);
                ensure!(
                    self.nanoseconds < 3_600_000_000_000,
                    "it waits for an hour; main must return"
                );
            }
            ("proc_exit", &[status]) => bail!("it exited with status {status}"),
            ("environ_get" | "sched_yield", _) => {}
            _ => return Ok(EBADF),
        }
        Ok(0)
    }
}

fn span(memory: &mut [u8], address: usize, length: usize) -> anyhow::Result<&mut [u8]> {
    memory.get_mut(address..address + length).context("it names an address outside its memory")
}

/// The bytes whose address and length stand at this address.
fn indirect(memory: &mut [u8], address: usize) -> anyhow::Result<&mut [u8]> {
    let pair = u64::from_le_bytes(span(memory, address, 8)?.try_into()?);
    span(memory, pair as u32 as usize, (pair >> 32) as usize)
}
