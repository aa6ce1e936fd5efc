//! SSH public keys, as lines of `authorized_keys`.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_sdk::prelude::*;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::SeedableRng;
use rsa::traits::PublicKeyParts;

/// A new RSA-2048 public key. Its private half is thrown away: AKS only insists on having a key.
pub fn generate(observed: &Observed) -> Result<String, Halt> {
    let seed = observed.random(32).try_into().map_err(|_| Halt::failed("too few random bytes"))?;
    let key = rsa::PrivateKey::new(&mut ChaCha20Rng::from_seed(seed), 2048)
        .map_err(|error| Halt::failed(format!("cannot make an SSH key: {error}")))?;
    // The modulus has its top bit set, so it needs a zero before it to read as positive.
    let modulus = [&[0], &*key.n_bytes()].concat();
    let mut blob = Vec::new();
    for field in [b"ssh-rsa", &*key.e_bytes(), &modulus] {
        blob.extend((field.len() as u32).to_be_bytes());
        blob.extend(field);
    }
    Ok(format!("ssh-rsa {}\n", BASE64_STANDARD.encode(blob)))
}

/// The text that the spec's `sshPublicKey` is the base64 of, if that holds a key.
pub fn decode(encoded: &str) -> Option<String> {
    let text = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).ok()?;
    let text = String::from_utf8(text).ok()?;
    let holds_key = |line: &str| {
        let words = line.split_ascii_whitespace();
        let mut pairs = words.clone().zip(words.skip(1));
        !line.trim_start().starts_with('#') && pairs.any(|(sort, blob)| is_key(sort, blob))
    };
    text.lines().any(holds_key).then_some(text)
}

fn is_key(sort: &str, blob: &str) -> bool {
    let blob = BASE64_STANDARD.decode(blob).unwrap_or_default();
    let (mut fields, mut rest) = (Vec::new(), blob.as_slice());
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((field, after)) = after.split_at_checked(u32::from_be_bytes(*length) as usize)
    {
        fields.push(field);
        rest = after;
    }
    let count = match sort {
        "ssh-ed25519" => 2,
        "ssh-rsa" | "sk-ssh-ed25519@openssh.com" => 3,
        "ecdsa-sha2-nistp256" | "ecdsa-sha2-nistp384" | "ecdsa-sha2-nistp521" => 3,
        "sk-ecdsa-sha2-nistp256@openssh.com" => 4,
        "ssh-dss" => 5,
        _ => return false,
    };
    rest.is_empty() && fields.len() == count && fields.first() == Some(&sort.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_must_hold_a_whole_key_of_the_type_it_names() {
        let blob = [b"\0\0\0\x0bssh-ed25519\0\0\0\x20".as_slice(), &[7; 32]].concat();
        let (whole, cut) = (BASE64_STANDARD.encode(&blob), BASE64_STANDARD.encode(&blob[..40]));
        for (text, expected) in [
            (format!("ssh-ed25519 {whole}"), true),
            (format!("# ours\n\nno-pty ssh-ed25519 {whole} me@example\n"), true),
            (format!("# ssh-ed25519 {whole}"), false),
            (format!("ssh-rsa {whole}"), false),
            (format!("ssh-ed25519 {cut}"), false),
            ("ssh-rsa /////w==".into(), false),
        ] {
            let decoded = decode(&BASE64_STANDARD.encode(&text));
            assert_eq!(decoded, expected.then_some(text.clone()), "{text}");
        }
        assert_eq!(decode(&format!("ssh-ed25519 {whole}")), None);
    }
}
