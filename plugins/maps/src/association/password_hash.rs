//! bcrypt hashes in their usual text form. The crate's own functions for that need getrandom.

use base64::Engine;
use base64::alphabet::BCRYPT;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};

const BASE64: GeneralPurpose = GeneralPurpose::new(&BCRYPT, NO_PAD);
const COST: u32 = 10;
/// Each step doubles the work, so a costlier hash could use up a call's time. It is replaced.
const COST_MAX: u32 = 12;

pub fn new(password: &str, salt: [u8; 16]) -> String {
    format!("$2a${COST}${}{}", BASE64.encode(salt), digest(password, COST, salt))
}

pub fn matches(password: &str, hash: &str) -> bool {
    parse(hash).is_some_and(|(cost, salt, expected)| digest(password, cost, salt) == expected)
}

fn parse(hash: &str) -> Option<(u32, [u8; 16], &str)> {
    let ["", "2a" | "2b" | "2y", cost, rest] = hash.split('$').collect::<Vec<_>>()[..] else {
        return None;
    };
    let cost = cost.parse().ok().filter(|cost| (4..=COST_MAX).contains(cost))?;
    let (salt, digest) = rest.split_at_checked(22)?;
    Some((cost, BASE64.decode(salt).ok()?.try_into().ok()?, digest))
}

fn digest(password: &str, cost: u32, salt: [u8; 16]) -> String {
    // bcrypt takes a C string, cut at 72 bytes, and drops the last byte of its output.
    let key: Vec<u8> = password.bytes().chain([0]).take(72).collect();
    let [digest @ .., _] = bcrypt::bcrypt(cost, salt, &key);
    BASE64.encode(digest)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of the password `x`, by libxcrypt.
    const HASH: &str = "$2a$10$abcdefghijklmnopqrstuu4T826PRnz0Hu6YlprUuxkZxOOj5Fw5S";

    #[test]
    fn a_new_hash_is_what_libxcrypt_makes() {
        assert_eq!(new("x", parse(HASH).unwrap().1), HASH);
    }

    #[test]
    fn only_a_well_formed_hash_of_the_password_matches() {
        let cheap = "$2y$04$abcdefghijklmnopqrstuuPp7HPfoAs8I2dCQCQ/fW7zEJv8I8C8e";
        for (password, hash, expected) in [
            ("x", cheap, true),
            ("y", cheap, false),
            ("x", &cheap[..59], false),
            ("x", &cheap.replace("$04$", "$31$"), false),
            ("x", "$2a$04$ééééééééééaé", false),
            ("x", "", false),
        ] {
            assert_eq!(matches(password, hash), expected, "{password} {hash}");
        }
    }
}
