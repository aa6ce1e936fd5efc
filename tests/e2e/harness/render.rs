//! `pintle render`, and files as people have them.

use std::fs::File;
use std::process::Command;

use pintle_tests::*;

use super::{Ended, assert_holds, documents, run, write};

const SITE: &str = "\
apiVersion: example.com/v1
kind: Website
metadata:
  name: blog
spec:
  credentials: login
";
const LOGIN: &str = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: b}}\n";

#[test]
fn the_output_pipes_into_kubectl() {
    let (cluster, folder) = (ControlPlane::shared(), Scratch::new().unwrap());
    let api = cluster.namespace("render");
    write(&folder, "site.yml", SITE);
    write(&folder, "login.yaml", LOGIN);
    write(&folder, "notes.txt", "not a manifest");
    let rendered = output(command("website").arg("-f").arg(&*folder).args(["-n", api.namespace()]));
    assert!(
        !rendered.contains("ownerReferences") && !rendered.contains("pintle.dev"),
        "{rendered}"
    );
    let input = File::open(write(&folder, "out", rendered)).unwrap();
    output(cluster.command("kubectl").args(["apply", "-f", "-"]).stdin(input));
    assert_eq!(api.get("Deployment", "blog")["spec"]["replicas"], 1);
    api.get("Service", "blog");
}

#[test]
fn it_says_what_the_plugin_waits_for() {
    let ended = render(
        "website",
        format!("{SITE}---\n{{apiVersion: a.b/v1, kind: Odd, metadata: {{name: x}}}}"),
    );
    assert!(ended.ok && ended.stdout.is_empty(), "{ended:?}");
    assert_holds(
        &ended.stderr,
        &["Website/blog is waiting", "login", "standard input:8: left out"],
    );
}

#[test]
fn every_form_of_a_file_gives_the_same() {
    let plain = format!("{SITE}---\n{LOGIN}");
    let objects = documents(&plain);
    let expected = render("website", &plain).stdout;
    assert_eq!(documents(&expected).len(), 2);
    let exported = "  name: blog\n  namespace: default\n  uid: u\n  resourceVersion: '7'\n  generation: 3\n  managedFields: [{manager: m}]\n";
    for (form, bytes) in [
        ("comments and empty documents", format!("# a\n---\n---\n{plain}---\n# b\n").into_bytes()),
        ("a BOM and CRLF", format!("\u{feff}{}", plain.replace('\n', "\r\n")).into_bytes()),
        ("UTF-16", format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        (
            "a List",
            json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string().into_bytes(),
        ),
        ("a JSON stream", format!("{:#}\n{:#}", objects[0], objects[1]).into_bytes()),
        ("from kubectl get", plain.replace("  name: blog\n", exported).into_bytes()),
    ] {
        let ended = render("website", bytes);
        assert_eq!(ended.stdout, expected, "{form}: {}", ended.stderr);
    }
}

#[test]
fn a_mistake_is_named_by_line_and_field_and_nothing_is_printed() {
    for (input, error) in [
        (format!("{SITE}  replicaz: 2"), "standard input:7: spec.replicaz: "),
        (format!("{SITE}  replicas: -1"), "standard input:7: spec.replicas: "),
        (format!("{SITE}  image: no"), "standard input:7: spec.image: "),
        (
            format!("{SITE}---\n{}", LOGIN.replace("a: b", "pin: 1234")),
            ":8: stringData.pin: must be text",
        ),
        (SITE.replace("blog", "my.blog"), "standard input:4: Website/my.blog is invalid"),
        (SITE.replace("/v1", "/v2"), "does not serve Website at example.com/v2"),
        (SITE.replace("kind: Website\n", ""), "standard input:1: kind: must be given"),
        (LOGIN.into(), "no parent; the plugin takes Website (example.com/v1)"),
    ] {
        let ended = render("website", input);
        assert!(!ended.ok && ended.stdout.is_empty(), "{ended:?}");
        assert_holds(&ended.stderr, &[error]);
    }
}

#[test]
fn passwords_are_fresh_and_other_operators_kinds_are_printed() {
    let puppet = "
apiVersion: test.example/v1
kind: Puppet
metadata: {name: p}
spec:
  steps:
  - createOnly: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: far}, data: {a: $random}}
  - wave
  - child: {apiVersion: test.example/v1, kind: Widget, metadata: {name: w}}
";
    let [first, second] = [(); 2].map(|()| documents(&render("puppet", puppet).stdout));
    assert_eq!(Vec::from_iter(first.iter().map(|it| text(&it["kind"]))), ["ConfigMap", "Widget"]);
    assert_ne!(first[0]["data"], second[0]["data"]);
}

fn render(name: &str, input: impl AsRef<[u8]>) -> Ended {
    let folder = Scratch::new().unwrap();
    run(command(name).args(["-f", "-"]).stdin(File::open(write(&folder, "in", input)).unwrap()))
}

fn command(name: &str) -> Command {
    let mut command = pintle();
    command.arg("render").arg(plugin(name));
    command
}

#[test]
fn kubectl_reads_what_is_printed_as_it_was_meant() {
    let words =
        "y N on Off ~ null 010 08 0x1F 1_000 1__0 1e3 .5 +1 1:30 2030-01-02 .inf = << - ? a: #a";
    let blocks =
        ["", " a", "a\n", "a\nb", "a \nb", "\na", "a\n\n", "a\n\tb", "a\r\n", "\u{85}\u{2028}é"];
    let texts =
        words.split(' ').chain(blocks).map(String::from).chain(["word ".repeat(300) + "end"]);
    let data: Value = texts.map(|text| (text.clone(), json!([text, {"a": text}]))).collect();
    let object =
        json!({"apiVersion": "a.example/v1", "kind": "A", "metadata": {"name": "a"}, "data": data});
    let folder = Scratch::new().unwrap();
    let file = write(&folder, "a.yaml", pintle_manager::yaml::to_string(&object));
    let mut kubectl = std::process::Command::new(program("kubectl"));
    kubectl.env("KUBECONFIG", "/dev/null").args(["label", "--local", "a=b", "-o", "json", "-f"]);
    let read: Value = serde_json::from_str(&output(kubectl.arg(file))).unwrap();
    assert_eq!(read["data"], object["data"]);
}
