//! Users' text reaches each of these parsers, and a panic there would fail their parent.

#[path = "../../../tests/faults/mutate.rs"]
mod mutate;

use mutate::fuzz_text;
use pintle_sdk::{duration, names, quantity, selector, yaml};

#[test]
fn what_parses_prints_as_the_same_value() {
    fuzz_text("a duration", &["1h30m", "-1.5s", "300ms", "2µs", "0"], 10_000, |text| {
        let same = |it: &_| assert_eq!(duration::parse(&duration::format(*it)).unwrap(), *it);
        duration::parse(text).inspect(same).is_ok()
    });
    fuzz_text("a selector", &["a=b, c!=d,!e", "x.y/z in (a, b), w notin (c)"], 5000, |text| {
        let printed = selector::parse(text).and_then(|it| selector::to_string(&it));
        printed.inspect(|it| assert!(selector::parse(it).is_ok())).is_ok()
    });
    let config =
        "a: &a {b: [1, yes, '0x1', ~, 1e3]}\nc: *a\nd: |\n  one\n  two\n\"e f\": \"\\u00e9\"\n";
    fuzz_text("YAML", &[config], 2000, |text| {
        let same = |it: &_| assert_eq!(yaml::parse(&yaml::print(it)).unwrap(), *it);
        yaml::parse(text).inspect(same).is_ok()
    });
}

#[test]
fn no_quantity_overflows() {
    fuzz_text("a quantity", &["1.5Gi", "100m", "-2e3", "7Ei", ".5"], 10_000, |text| {
        quantity::parse(text).map(|it| (it.value(), it.milli(), it.as_f64())).is_ok()
    });
}

#[test]
fn any_text_makes_a_name_that_fits() {
    fuzz_text("a name", &["My.Name-1", &"long-é.".repeat(12)], 5000, |text| {
        let label = names::dns_label(text);
        assert!(label.is_empty() || names::is_dns_label(&label));
        assert!(names::label_value(text).len() <= 63);
        assert!(names::fit(text, "-suffix", 63).len() <= 63 && names::unique(text, 63).len() <= 63);
        true
    });
}

#[cfg(feature = "certs")]
#[test]
fn no_certificate_or_key_makes_a_parser_panic() {
    use pintle_sdk::certs::{Certificate, Key};

    let chains = [
        include_str!("../src/certs/testdata/p384.crt"),
        include_str!("../src/certs/testdata/rsa.crt"),
    ];
    mutate::fuzz("a certificate", &chains, 3000, |pem| {
        Certificate::parse(pem)
            .map(|it| (it.subject(), it.alt_names(), it.not_after(), it.is_ca()))
            .is_ok()
    });
    let key = include_str!("../src/certs/testdata/p384.key");
    mutate::fuzz("a key", &[key], 500, |pem| Key::check(pem).is_ok());
}
