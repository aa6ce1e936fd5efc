;; WASI for a plugin in Go, made of what the contract offers: the clock is the call's time, random
;; bytes come from the call's seed, and output goes to the log. There is no file and no socket.
;;
;; An adapter has no memory of its own, so the SDK lends it some: see `scratch` in its guest package.
;;   0  the result of an import
;;   8  the length of the output
;;  12  the output, of up to 64 KiB
(module
  (import "env" "memory" (memory 0))
  (import "pintle:operator/diagnostics@1.1.0" "log" (func $log (param i32 i32 i32)))
  (import "pintle:operator/reads@1.1.0" "[method]observed.random" (func $random (param i32 i32 i32)))

  (global $scratch (mut i32) (i32.const 0))
  ;; The handle of `observed`. It is 0 in a call that has none, such as a conversion.
  (global $observed (mut i32) (i32.const 0))
  (global $realtime (mut i64) (i64.const 0))
  ;; It starts beyond the hour that initialisation may take, as Go's clock must never go back.
  (global $monotonic (mut i64) (i64.const 4_000_000_000_000))
  (global $destination (mut i32) (i32.const 0))

  ;; The SDK calls this as each call begins.
  (func (export "pintle_attach") (param $scratch i32) (param $observed i32) (param $nanoseconds i64)
    (global.set $scratch (local.get $scratch))
    (global.set $observed (local.get $observed))
    (global.set $realtime (local.get $nanoseconds)))

  ;; The wall clock stands still. The monotonic one creeps, as the runtime spins on it.
  (func (export "clock_time_get") (param $clock i32) (param i64) (param $time i32) (result i32)
    (global.set $monotonic (i64.add (global.get $monotonic) (i64.const 1000)))
    (i64.store (local.get $time)
      (select (global.get $monotonic) (global.get $realtime) (local.get $clock)))
    (i32.const 0))

  ;; Go's first subscription is its timeout. A sleep is over at once.
  (func (export "poll_oneoff") (param $in i32) (param i32) (param $count i32) (param $events i32) (result i32)
    (if (local.get $count)
      (then (global.set $monotonic (i64.add (global.get $monotonic) (i64.load offset=24 (local.get $in))))))
    (i32.store (local.get $events) (i32.const 0))
    (i32.const 0))

  (func (export "sched_yield") (result i32) (i32.const 0))

  ;; With no seed it fails with ENOSYS, on which crypto/rand ends the call.
  (func (export "random_get") (param $buffer i32) (param $length i32) (result i32)
    (if (i32.eqz (global.get $observed)) (then (return (i32.const 52))))
    (global.set $destination (local.get $buffer))
    (call $random (global.get $observed) (local.get $length) (global.get $scratch))
    (i32.const 0))

  ;; So the host puts the random bytes straight into the caller's buffer.
  (func (export "cabi_import_realloc") (param i32 i32 i32 i32) (result i32)
    (global.get $destination))

  ;; Takes the first vector, which is all that Go gives. A write that does not fit is dropped whole, as
  ;; the host could not mask a part of a Secret.
  (func (export "fd_write") (param $fd i32) (param $vector i32) (param i32) (param $written i32) (result i32)
    (local $length i32) (local $used i32)
    (if (i32.gt_u (i32.sub (local.get $fd) (i32.const 1)) (i32.const 1)) (then (return (i32.const 8))))
    (local.set $length (i32.load offset=4 (local.get $vector)))
    (local.set $used (i32.load offset=8 (global.get $scratch)))
    (if (i32.le_u (local.get $length) (i32.sub (i32.const 65536) (local.get $used)))
      (then
        (memory.copy
          (i32.add (i32.add (global.get $scratch) (i32.const 12)) (local.get $used))
          (i32.load (local.get $vector))
          (local.get $length))
        (i32.store offset=8 (global.get $scratch) (i32.add (local.get $used) (local.get $length)))))
    (i32.store (local.get $written) (local.get $length))
    (i32.const 0))

  ;; What was last printed, such as the runtime's fatal error, is logged as the cause of the trap.
  (func (export "proc_exit") (param i32)
    (if (i32.load offset=8 (global.get $scratch))
      (then
        (call $log (i32.const 3)
          (i32.add (global.get $scratch) (i32.const 12))
          (i32.load offset=8 (global.get $scratch)))))
    (unreachable))

  ;; The rest of what Go imports fails with EBADF.
  (func (export "args_get") (param i32 i32) (result i32) (i32.const 8))
  (func (export "args_sizes_get") (param i32 i32) (result i32) (i32.const 8))
  (func (export "environ_get") (param i32 i32) (result i32) (i32.const 8))
  (func (export "environ_sizes_get") (param i32 i32) (result i32) (i32.const 8))
  (func (export "fd_close") (param i32) (result i32) (i32.const 8))
  (func (export "fd_fdstat_get") (param i32 i32) (result i32) (i32.const 8))
  (func (export "fd_fdstat_set_flags") (param i32 i32) (result i32) (i32.const 8))
  (func (export "fd_fdstat_set_rights") (param i32 i64 i64) (result i32) (i32.const 8))
  (func (export "fd_filestat_get") (param i32 i32) (result i32) (i32.const 8))
  (func (export "fd_filestat_set_size") (param i32 i64) (result i32) (i32.const 8))
  (func (export "fd_pread") (param i32 i32 i32 i64 i32) (result i32) (i32.const 8))
  (func (export "fd_prestat_dir_name") (param i32 i32 i32) (result i32) (i32.const 8))
  (func (export "fd_prestat_get") (param i32 i32) (result i32) (i32.const 8))
  (func (export "fd_pwrite") (param i32 i32 i32 i64 i32) (result i32) (i32.const 8))
  (func (export "fd_read") (param i32 i32 i32 i32) (result i32) (i32.const 8))
  (func (export "fd_readdir") (param i32 i32 i32 i64 i32) (result i32) (i32.const 8))
  (func (export "fd_seek") (param i32 i64 i32 i32) (result i32) (i32.const 8))
  (func (export "fd_sync") (param i32) (result i32) (i32.const 8))
  (func (export "path_create_directory") (param i32 i32 i32) (result i32) (i32.const 8))
  (func (export "path_filestat_get") (param i32 i32 i32 i32 i32) (result i32) (i32.const 8))
  (func (export "path_filestat_set_times") (param i32 i32 i32 i32 i64 i64 i32) (result i32) (i32.const 8))
  (func (export "path_link") (param i32 i32 i32 i32 i32 i32 i32) (result i32) (i32.const 8))
  (func (export "path_open") (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32) (i32.const 8))
  (func (export "path_readlink") (param i32 i32 i32 i32 i32 i32) (result i32) (i32.const 8))
  (func (export "path_remove_directory") (param i32 i32 i32) (result i32) (i32.const 8))
  (func (export "path_rename") (param i32 i32 i32 i32 i32 i32) (result i32) (i32.const 8))
  (func (export "path_symlink") (param i32 i32 i32 i32 i32) (result i32) (i32.const 8))
  (func (export "path_unlink_file") (param i32 i32 i32) (result i32) (i32.const 8))
  (func (export "sock_accept") (param i32 i32 i32) (result i32) (i32.const 8))
  (func (export "sock_shutdown") (param i32 i32) (result i32) (i32.const 8))
)
