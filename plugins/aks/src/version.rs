//! Kubernetes versions, with or without their leading `v`.

use semver::Prerelease;

/// Whether this is `vX.Y.Z`, with no leading zeros and an optional suffix.
pub fn is_valid(version: &str) -> bool {
    let (numbers, suffix) = split(version);
    let is_number = |text: &str| text.parse::<u64>().is_ok_and(|it| it.to_string() == text);
    version.starts_with('v')
        && numbers.split('.').count() == 3
        && numbers.split('.').all(is_number)
        && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte))
}

/// Compares as versions. A number that is missing or unreadable counts as 0.
pub fn is_lower(version: &str, other: &str) -> bool {
    rank(version) < rank(other)
}

/// The highest of those given, as Azure writes it: with no `v`.
pub fn highest(versions: [Option<&str>; 2]) -> Option<&str> {
    let given = versions.into_iter().flatten().filter(|version| !version.is_empty());
    given.max_by_key(|version| rank(version)).map(bare)
}

pub fn bare(version: &str) -> &str {
    version.strip_prefix('v').unwrap_or(version)
}

fn rank(version: &str) -> ([u64; 3], Prerelease) {
    let (numbers, suffix) = split(version);
    let mut numbers = numbers.split('.').map(|number| number.parse().unwrap_or(0));
    let prerelease = suffix.strip_prefix('-').and_then(|rest| rest.split('+').next());
    let prerelease = prerelease.and_then(|text| Prerelease::new(text).ok());
    ([(); 3].map(|()| numbers.next().unwrap_or(0)), prerelease.unwrap_or_default())
}

/// Up to three numbers with the dots between them, and what follows.
fn split(version: &str) -> (&str, &str) {
    let (version, mut dots) = (bare(version), 0);
    let ends = |character: char| {
        dots += usize::from(character == '.');
        dots > 2 || !(character.is_ascii_digit() || character == '.')
    };
    version.split_at(version.find(ends).unwrap_or(version.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_has_three_numbers_and_may_have_a_suffix() {
        for version in ["v1.33.2", "v0.0.0", "v1.33.2-rc.1", "v1.33.2+build_7", "v1.33.2.4"] {
            assert!(is_valid(version), "{version}");
        }
        for version in ["", "v", "1.33.2", "v1.33", "v1.033.2", "v1.33.02", "v1..2", "v1.2.3 é"] {
            assert!(!is_valid(version), "{version}");
        }
    }

    #[test]
    fn versions_compare_by_number_and_a_release_follows_its_candidates() {
        let rising = ["v1.9.11", "1.33", "v1.33.2-rc.2", "1.33.2-rc.10+a", "v1.33.2", "1.33.10"];
        for pair in rising.windows(2) {
            assert!(is_lower(pair[0], pair[1]) && !is_lower(pair[1], pair[0]), "{pair:?}");
        }
        assert_eq!(highest([Some("v1.33.10"), Some("1.33.9")]), Some("1.33.10"));
        assert_eq!(highest([Some(""), None]), None);
    }
}
