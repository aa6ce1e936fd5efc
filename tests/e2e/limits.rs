//! Stated limits hold: memory stays in proportion below one, and past one the refusal is quick.
//!
//! Each command runs under `ulimit -v`, so one that takes too much memory fails by itself.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use pintle_tests::*;

const PUPPET: &str = "apiVersion: test.example/v1\nkind: Puppet\nmetadata: {name: p}\n";
const PLUGIN: &str = "apiVersion: pintle.dev/v1alpha1\nkind: Plugin\n";

#[test]
fn a_file_that_never_ends_is_refused() {
    let folder = Scratch::new().unwrap();
    symlink(plugin("puppet"), folder.join("puppet.wasm")).unwrap();
    fs::write(folder.join("swap.yaml"), "steps: [{plugin: /dev/zero}]").unwrap();
    fs::write(folder.join("text.yaml"), "config: {a: {$file: /dev/zero}}").unwrap();
    for (arguments, error) in [
        ("inspect /dev/zero", "/dev/zero: it is larger than 64 MiB"),
        ("crds /dev/zero", "/dev/zero: it is larger than 64 MiB"),
        ("compile /dev/zero", "/dev/zero: it is larger than 64 MiB"),
        ("compile-stdin", "standard input: it is larger than 64 MiB"),
        ("build /dev/zero --out out.wasm", "/dev/zero: it is larger than 64 MiB"),
        ("render puppet.wasm -f -", "standard input: larger than 32 MiB"),
        ("test puppet.wasm /dev/zero", "/dev/zero: larger than 32 MiB"),
        ("test puppet.wasm swap.yaml --config /dev/zero", "/dev/zero: larger than 32 MiB"),
        ("test puppet.wasm swap.yaml", "/dev/zero: it is larger than 64 MiB"),
        ("test puppet.wasm text.yaml", "$file and $repeat make more than 32 MiB"),
    ] {
        let mut command = within(1024, &pintle());
        command.current_dir(&*folder).args(arguments.split(' '));
        assert_refused(command.stdin(fs::File::open("/dev/zero").unwrap()), error);
    }

    // The file of whole objects is read only to see whether it would change.
    fs::write(folder.join("kept.yaml"), "steps: [{}]").unwrap();
    symlink("/dev/zero", folder.join("kept.expected.yaml")).unwrap();
    let mut update = within(1024, &pintle());
    output(update.current_dir(&*folder).args(["test", "puppet.wasm", "kept.yaml", "--update"]));
}

#[test]
fn small_maps_are_refused_before_they_take_memory() {
    let folder = Scratch::new().unwrap();
    let maps = |count: usize| "  - {a: {b: {c: {d: 1}}}}\n".repeat(count / 4);
    let write = |name: &str, text: String| fs::write(folder.join(name), text).unwrap();
    write("many.yaml", maps(410_000));
    write("object.yaml", format!("{PUPPET}spec:\n  steps:\n{}", maps(61_000)));
    write("plugin.yaml", format!("{PLUGIN}spec:\n config:\n  after:\n{}", maps(30_000)));
    let config_map =
        |i| format!("--- {{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{i}}}}}\n");
    write("objects.yaml", (0..31_000).map(config_map).collect());
    write("_wide.yaml", format!("about: {}", "x".repeat(1 << 20)));
    write("includes.yaml", format!("include: [{}]", "_wide.yaml, ".repeat(40)));
    symlink(plugin("puppet"), folder.join("puppet.wasm")).unwrap();
    for (arguments, error) in [
        ("render -f many.yaml", "many.yaml:100001: more than 400000 maps; split it"),
        ("render -f object.yaml", "object.yaml:1: more than 60000 maps in one object"),
        ("render -f object.yaml --config plugin.yaml", "more than 20000 maps in a Plugin file"),
        ("render -f objects.yaml", "more than 30000 objects"),
        ("test includes.yaml", "larger than 32 MiB in a case and the files that it names"),
    ] {
        let (name, options) = arguments.split_once(' ').unwrap();
        let mut command = within(512, &pintle());
        command.current_dir(&*folder).args([name, "puppet.wasm"]).args(options.split(' '));
        assert_refused(&mut command, error);
    }
}

#[test]
fn a_deep_expectation_is_not_copied_at_each_level() {
    let folder = Scratch::new().unwrap();
    let (open, close) = ("{a: ".repeat(90), "}".repeat(90));
    let part = format!("{open}{{$repeat: [16000000, x]}}{close}");
    let case = format!("steps: [{{expect: {{objects: {{ConfigMap/a: {part}}}}}}}]");
    fs::write(folder.join("deep.yaml"), case).unwrap();
    let mut command = within(512, &pintle());
    command.arg("test").arg(plugin("puppet")).arg(&*folder);
    assert_refused(&mut command, "there is no ConfigMap/a");
}

#[test]
fn commands_work_in_four_gibibytes_of_addresses() {
    let (precompiled, cases) = (cache_dir(), repo().join("plugins/examples/website/cases"));
    // What was compiled with no limit does not fit, and must not stand in the way.
    output(pintle().arg("compile").arg(plugin("website")));
    let empty = Scratch::new().unwrap();
    let limited = |name: &str| {
        let mut command = within(4096, &pintle());
        command.arg(name).arg(plugin("website")).arg("--cache-dir").arg(&*empty);
        command.arg("--precompiled").arg(&precompiled);
        command
    };
    assert!(output(&mut limited("inspect")).starts_with("website "));
    output(limited("test").arg(cases).arg("--jobs=16"));
    output(&mut limited("crds"));
    output(&mut limited("compile"));
}

#[test]
fn a_host_serves_two_plugins_with_sixteen_workers_in_four_gibibytes_of_addresses() {
    let (cluster, folder) = (ControlPlane::shared(), Scratch::new().unwrap());
    let api = cluster.namespace("addresses");
    for name in ["puppet", "website"] {
        cluster.install_crds(name);
        symlink(plugin(name), folder.join(format!("{name}.wasm"))).unwrap();
        let settings = format!("{PLUGIN}spec: {{limits: {{workers: 16}}}}");
        fs::write(folder.join(format!("{name}.yaml")), settings).unwrap();
    }
    let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{name}"}});
    let names: Vec<String> = (0..16).map(|i| format!("p{i}")).collect();
    for name in &names {
        // Its memory has to move as it grows.
        let steps = json!([{"grow": 40}, {"child": child}]);
        api.apply(&json!({"apiVersion": "test.example/v1", "kind": "Puppet", "metadata": {"name": name}, "spec": {"steps": steps}}));
        api.apply(&json!({"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": format!("w{name}")}, "spec": {}}));
    }
    let mut command = within(4096, &cluster.command("pintle"));
    command.args(["run", "--namespace", api.namespace(), "--plugins"]).arg(&*folder);
    let host = Host::from_command(cluster, command, cluster.user());
    for name in &names {
        api.wait("ConfigMap", name, |_| true);
        api.wait("Deployment", &format!("w{name}"), |_| true);
    }
    assert!(!host.log().contains("PluginFailed"), "{}", host.log());
}

#[test]
fn each_limit_of_a_call_gives_its_own_error() {
    let folder = Scratch::new().unwrap();
    let settings = folder.join("_plugin.yaml");
    fs::write(&settings, format!("{PLUGIN}spec: {{limits: {{outputMiB: 1}}}}")).unwrap();
    let text = |bytes: usize| json!({"$repeat": [bytes, "x"]});
    let (too_much, too_long) = ("returned more than 1 MiB", "arguments of a read exceed 8192");
    for (name, step, error) in [
        ("outcome", json!({"wait": text(1_100_000)}), too_much),
        ("far-over", json!({"status": {"a": text(2_200_000)}}), too_much),
        ("list", json!({"list": {"kind": text(9000)}}), too_long),
        ("availability", json!({"availability": {"kind": text(9000)}}), too_long),
    ] {
        let parent = json!({"apiVersion": "test.example/v1", "kind": "Puppet", "metadata": {"name": "p"}, "spec": {"steps": [step]}});
        let case =
            json!({"steps": [{"apply": [parent], "expect": {"outcome": {"failed": error}}}]});
        fs::write(folder.join(format!("{name}.json")), case.to_string()).unwrap();
    }
    let mut command = pintle();
    output(command.arg("test").arg(plugin("puppet")).arg(&*folder).arg("--config").arg(settings));
}

/// The command, with so many mebibytes of address space.
fn within(mebibytes: usize, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!("ulimit -v {} && exec \"$0\" \"$@\"", mebibytes << 10));
    shell.arg(command.get_program());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell
}

#[track_caller]
fn assert_refused(command: &mut Command, error: &str) {
    let ended = command.output().unwrap();
    let said = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    assert!(ended.status.code() == Some(1) && said.contains(error), "{command:?}: {said}");
}
