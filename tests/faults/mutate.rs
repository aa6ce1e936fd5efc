//! A small seeded fuzzer: valid inputs, damaged a little. The SDK's tests use it too.

use std::panic::{RefUnwindSafe, catch_unwind};

/// What tends to end, open or overflow something.
const PIECES: &[&str] = &[
    "",
    " ",
    "\n",
    "\t",
    "\r\n",
    "\0",
    "\"",
    "'",
    "\\",
    "\\u",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    ",",
    ":",
    ": ",
    "- ",
    "? ",
    "|",
    ">",
    "&a ",
    "*a",
    "<<: ",
    "!!",
    "---\n",
    "#",
    "=",
    "!",
    "@",
    "/",
    ".",
    "..",
    "%",
    "-",
    "+",
    "e",
    "E",
    "0",
    "0x",
    "1e999",
    "9223372036854775807",
    "99999999999999999999999999999999999999999",
    "é",
    "🦀",
    "\u{feff}",
    "null",
];

/// Gives `parse` each seed and then `rounds` damaged ones. It must accept the seeds, so that the
/// damage reaches its depths, and must never panic.
pub fn fuzz(
    name: &str,
    seeds: &[&str],
    rounds: usize,
    parse: impl Fn(&[u8]) -> bool + RefUnwindSafe,
) {
    seeds.iter().for_each(|seed| assert!(parse(seed.as_bytes()), "{name} refuses {seed:?}"));
    let seed = std::env::var("PINTLE_FAULTS_SEED").ok().and_then(|text| text.parse().ok());
    let mut state: u64 = seed.unwrap_or(1);
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    for _ in 0..rounds {
        let mut input = seeds[below(seeds.len())].as_bytes().to_vec();
        for _ in 0..=below(3) {
            let start = below(input.len() + 1);
            let end = input.len().min(start + below(4));
            let new = match below(16) {
                0 => vec![below(256) as u8],
                1 => input[start..end].repeat(below(300)),
                2 => input[below(start + 1)..start].to_vec(),
                3 => {
                    input.truncate(start);
                    continue;
                }
                _ => PIECES[below(PIECES.len())].into(),
            };
            input.splice(start..end, new);
        }
        let survived = catch_unwind(|| parse(&input)).is_ok();
        assert!(survived, "{name} panics on {:?}", String::from_utf8_lossy(&input));
    }
}

/// As [`fuzz`], for a parser of text.
pub fn fuzz_text(
    name: &str,
    seeds: &[&str],
    rounds: usize,
    parse: impl Fn(&str) -> bool + RefUnwindSafe,
) {
    fuzz(name, seeds, rounds, |bytes| parse(&String::from_utf8_lossy(bytes)));
}
