//! Gives Badger a place where the user of Jaeger's image can write.

use pintle_sdk::k8s::api::core::v1::Volume;
use pintle_sdk::openshift;
use pintle_sdk::prelude::*;

use crate::instance::Instance;
use crate::spec::Common;
use crate::workload::{Process, holds_path};

pub const DIRECTORIES: [&str; 2] = ["badger.directory-key", "badger.directory-value"];
pub const EPHEMERAL: &str = "badger.ephemeral";

/// The user of Jaeger's images.
const USER: i64 = 10001;

/// Outside its volumes and /tmp, the image is root's.
pub fn check(instance: &Instance) -> Result<(), Halt> {
    let program = instance.writer();
    let settings = instance.merged(program.settings);
    if !program.release.is_known || !program.flags.is_false(EPHEMERAL) || is_root(&settings) {
        return Ok(());
    }
    let is_writable = |path: &str| {
        let mut mounts = settings.volume_mounts.iter();
        format!("{path}/").starts_with("/tmp/")
            || program.variables.is_used_in(path)
            || mounts.any(|mount| holds_path(mount, path))
    };
    let is_bad = |flag: &&str| {
        program.flags.get(flag).map_or(!program.may_have(flag), |it| !is_writable(it))
    };
    DIRECTORIES.into_iter().find(is_bad).map_or(Ok(()), |flag| {
        Err(Halt::invalid(format!(
            "{}: with {EPHEMERAL} false, Jaeger must be able to write there; give a path under one \
             of spec.volumeMounts",
            program.field(flag)
        )))
    })
}

pub fn prepare(instance: &Instance, process: &mut Process) {
    if !process.flags.is_false(EPHEMERAL) {
        process.allow_temporary_files();
    }
    let is_disk =
        |volume: &Volume| volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some();
    let settings = &mut process.settings;
    if !is_root(settings) && settings.volumes.iter().any(is_disk) {
        openshift::own_volumes(&mut settings.security_context, USER, instance.openshift);
    }
}

fn is_root(settings: &Common) -> bool {
    let of_container = settings.container_security_context.as_ref().and_then(|it| it.run_as_user);
    of_container.or(settings.security_context.as_ref().and_then(|it| it.run_as_user)) == Some(0)
}
