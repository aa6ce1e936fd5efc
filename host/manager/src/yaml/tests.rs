use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::*;

fn values(bytes: impl AsRef<[u8]>) -> Value {
    documents("f", bytes.as_ref()).unwrap().into_iter().map(|document| document.value).collect()
}

#[test]
fn reads_files_as_people_have_them() {
    let utf16 = "\u{feff}a: é\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(values(utf16.collect::<Vec<_>>()), json!([{"a": "é"}]));
    for (text, expected) in [
        ("", json!([])),
        ("---\n# note\n---\na: 1\n---\n---\nb: 2\n...\n", json!([{"a": 1}, {"b": 2}])),
        ("\u{feff}a: |\r\n  x\r\n  z\r\n", json!([{"a": "x\nz\n"}])),
        (
            "a: &a {p: 1, q: 1}\nb: {<<: *a, q: 2}",
            json!([{"a": {"p": 1, "q": 1}, "b": {"p": 1, "q": 2}}]),
        ),
        ("<<: [{a: 1}, {a: 2, b: 2}]", json!([{"a": 1, "b": 2}])),
        ("{\"a\": \"\\ud83d\\ude00\"}\n{\n\t\"b\": 2}", json!([{"a": "😀"}, {"b": 2}])),
        (
            "{\"a\": \"\u{7f}\u{85}\u{2028}\\/\"}{}\r\n{\"<<\":1}",
            json!([{"a": "\u{7f}\u{85}\u{2028}/"}, {}, {"<<": 1}]),
        ),
        ("{\"a\": 1}\n---\n{\"b\": 2} # note", json!([{"a": 1}, {"b": 2}])),
        ("{a: 1, <<: {a: 2}}", json!([{"a": 2}])),
        (
            "é: &a 010\nb: *a\nc:\nd: &d\ne: !!null\nf: {g, h: }",
            json!([{"é": 8, "b": 8, "c": null, "d": null, "e": null, "f": {"g": null, "h": null}}]),
        ),
        (
            "a: |-\n  1_0\nb: !!str 1_0\nc: '1_0'\nd: >-\n  on",
            json!([{"a": "1_0", "b": "1_0", "c": "1_0", "d": "on"}]),
        ),
        ("{\n\t\"a\":\t1e2,\n\t\"a\"\n:\t-0.5E1}\n", json!([{"a": -5}])),
        ("{a: 1}", json!([{"a": 1}])),
        ("kind: List\nitems: [{kind: A}, {kind: B}]", json!([{"kind": "A"}, {"kind": "B"}])),
        ("kind: List\nitems: []", json!([])),
        (
            "{apiVersion: v1, kind: PodList, items: [{}]}",
            json!([{"apiVersion": "v1", "kind": "Pod"}]),
        ),
        ("kind: AllowList\nspec: {}", json!([{"kind": "AllowList", "spec": {}}])),
        ("80: a\non: b", json!([{"80": "a", "true": "b"}])),
    ] {
        assert_eq!(values(text), expected, "{text}");
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    for (texts, expected) in [
        ("yes on Y True", json!(true)),
        ("no OFF n", json!(false)),
        ("~ null", json!(null)),
        ("0644 0o644 420 0x1A4 4_20 4__20_ 42_0.0 0X1a4 +420 420.0 4.2e2 0b110100100", json!(420)),
        ("08", json!(8)),
        ("-.5 -0.50", json!(-0.5)),
    ] {
        for text in texts.split(' ') {
            assert_eq!(values(format!("a: {text}")), json!([{"a": expected}]), "{text}");
        }
    }
    for text in ["2024-01-02", "1:30", "1.2.3", "1e999", "-inf", "0x", "yES", "100m", "_1", "="] {
        assert_eq!(values(format!("a: {text}")), json!([{"a": text}]));
    }
    assert_eq!(values(r#"{"a": [2.0, 2.5]}"#), json!([{"a": [2, 2.5]}]));
    assert_eq!(values("['on', !!str 1, !!int '2', !!binary aGk=]"), json!([["on", "1", 2, "hi"]]));
}

#[test]
fn a_mistake_names_its_line() {
    let bomb = (1..30).map(|i| format!("a{i}: &a{i} [*a{0}, *a{0}, *a{0}]\n", i - 1));
    let tower = (1..200).map(|i| format!("a{i}: &a{i} [*a{}]\n", i - 1));
    for (bytes, expected) in [
        (b"a: 1\nb: 2\na: 3".to_vec(), "f:3: \"a\" is given twice"),
        (b"a: 1\n b: 2".into(), "f:2: "),
        (b"a:\n  - .inf".into(), "f:2: .inf is not a number"),
        (b"a: 1\nb: \xe9".into(), "f:2: not valid UTF-8"),
        (b"a: 1\n\0b: 2".into(), "f:2: a NUL"),
        (b"a: {{ template }}".into(), "f:1: a key must be text"),
        (b"a: &a [*a]".into(), "f:1: "),
        (format!("{}{}", "[".repeat(101), "]".repeat(101)).into(), "f:1: nested more than 100"),
        (format!("a0: &a0 1\n{}", tower.collect::<String>()).into(), "nested more than 100"),
        (format!("a0: &a0 1\n{}", bomb.collect::<String>()).into(), "aliases expand to over"),
        (b"{}\n{\n\"a\": 1,\n\"b\" 2 \"c\": ]}".into(), "f:4: "),
        ("[".repeat(100_000).into(), "f:1: nested more than 100"),
        ("- ".repeat(100_000).into(), "f:1: nested more than 100"),
        (
            format!("- &a {}\n{}", "x".repeat(1 << 20), "- *a\n".repeat(20)).into(),
            "aliases expand to over",
        ),
        (vec![b' '; MAX_BYTES + 1], "f: larger than 32 MiB"),
    ] {
        let error = documents("f", &bytes).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_deepest_nesting_fits_the_stack_of_a_thread() {
    let value = (0..100).fold(json!(1), |value, _| json!({"a": value}));
    assert_eq!(values(to_string(&value)), json!([value]));
}

#[test]
fn files_that_share_a_budget_are_refused_once_it_is_spent() {
    let (mut budget, text) = (Budget::of_plugin_file(), "- {a: {}}\n".repeat(15_000));
    read::documents("f", text.as_bytes(), &mut budget).unwrap();
    let error = read::documents("g", text.as_bytes(), &mut budget).unwrap_err().to_string();
    assert_eq!(error, "g:5001: more than 20000 maps in a Plugin file");
}

#[test]
fn finds_the_line_of_a_field() {
    let text = "---\n---\nspec:\n  a.b/c: 1\n  ports:\n  - name: x\n  - name: z\n    port: high\n";
    let mut document = documents("f", text.as_bytes()).unwrap().remove(0);
    for (field, line) in
        [("", 3), ("spec.a.b/c", 4), ("spec.ports[1].port", 8), ("spec.ports[1].x", 7)]
    {
        assert_eq!(document.locate(field), format!("f:{line}"), "{field}");
    }
    let ports = document.take("spec").and_then(|mut spec| spec.take("ports")).unwrap();
    let error = ports.into_items().nth(1).unwrap().decode::<BTreeMap<String, u16>>();
    let error = error.unwrap_err().to_string();
    assert!(error.starts_with("f:7: spec.ports[1].name: invalid type"), "{error}");
    assert_eq!(documents("f", b"{}\n{\n\"a\": 1}").unwrap()[1].locate("a"), "f:3");
}

const PIECES: &[&str] = &[
    "a", "on", "~", "0", "8", "1e3", "0x", ".", ".inf", "-", "---", "...", " ", "  ", "\n", "\n",
    "\r", "\t", ":", ": ", "- ", "? ", "#", "'", "\"", "\\", "|", ">", "[", "]", "{", "}", ",",
    "<<", "&a ", "*a", "!!int ", "%", "@", "é", "😀", "\u{85}", "\u{7f}", "\u{2028}", "\u{feff}",
    "\0",
];

fn text(rng: &mut ChaCha8Rng, longest: usize) -> String {
    (0..rng.random_range(0..longest)).map(|_| PIECES[rng.random_range(0..PIECES.len())]).collect()
}

fn value(rng: &mut ChaCha8Rng, depth: u32) -> Value {
    let size = rng.random_range(0..4);
    match rng.random_range(0..if depth == 0 { 6 } else { 10 }) {
        0 => json!([null, true, -7, 0.25, 1e300, u64::MAX])[rng.random_range(0..6usize)].clone(),
        1 => format!("a{}\na{}", text(rng, 3), text(rng, 3)).into(),
        2..6 => text(rng, 5).into(),
        6..8 => (0..size).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..size).map(|_| (text(rng, 4), value(rng, depth - 1))).collect(),
    }
}

#[test]
fn what_is_written_reads_back_unchanged() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let long_key = json!({"a": {"k".repeat(2000): [1]}});
    for value in (0..5000).map(|_| json!({"a": value(&mut rng, 3)})).chain([long_key]) {
        assert_eq!(values(to_string(&value)), json!([value]));
    }
}

#[test]
fn any_text_is_read_or_refused_with_a_line() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for _ in 0..20_000 {
        let text = text(&mut rng, 16);
        match documents("f", text.as_bytes()) {
            Ok(read) => read.iter().for_each(|document| _ = document.locate(&text)),
            Err(error) => assert!(error.to_string().starts_with("f:"), "{text:?}: {error}"),
        }
    }
}
