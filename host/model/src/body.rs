//! An object's JSON, compressed.
//!
//! Objects of one kind are mostly alike, so each is stored as its difference from a sample of them.

use std::sync::Arc;

use serde_json::Value;

/// A larger sample would cost more time for each body than it saves room.
const MAX_SAMPLE_BYTES: usize = 16 << 10;

/// Its `managedFields` come last, so they are easily left out.
#[derive(Clone, Debug)]
pub struct Body(Arc<Packed>);

#[derive(Debug)]
struct Packed {
    bytes: Box<[u8]>,
    sample: Arc<[u8]>,
    /// The length up to the `managedFields`.
    head: usize,
}

/// Makes the bodies of one kind.
#[derive(Default)]
pub struct Packer {
    sample: Arc<[u8]>,
    count: u64,
}

impl Packer {
    /// `json` is all of an object but the last two closing braces, and ends within its metadata.
    pub(crate) fn pack(&mut self, mut json: Vec<u8>, managed_fields: &str) -> Body {
        let head = json.len();
        for part in [r#","managedFields":"#, managed_fields, "}}"] {
            json.extend_from_slice(part.as_bytes());
        }
        let bytes = lz4_flex::block::compress_prepend_size_with_dict(&json, &self.sample);
        let packed = Packed { bytes: bytes[..].into(), sample: self.sample.clone(), head };
        // The sample follows what the objects become, and so rarely that the old ones cost little.
        self.count += 1;
        if self.count > 1 && self.count.is_power_of_two() && json.len() <= MAX_SAMPLE_BYTES {
            self.sample = json.into();
        }
        Body(packed.into())
    }
}

impl Body {
    /// Without `managedFields`.
    pub fn json(&self) -> Vec<u8> {
        let mut json = self.whole();
        json.truncate(self.0.head);
        json.extend_from_slice(b"}}");
        json
    }

    /// With `managedFields`.
    pub fn whole(&self) -> Vec<u8> {
        let Packed { bytes, sample, .. } = &*self.0;
        lz4_flex::block::decompress_size_prepended_with_dict(bytes, sample).unwrap_or_default()
    }

    /// With `managedFields`.
    pub fn value(&self) -> serde_json::Result<Value> {
        serde_json::from_slice(&self.whole())
    }

    pub fn size(&self) -> usize {
        self.0.bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::marks::hash;

    #[test]
    fn a_body_stays_whole_while_the_sample_changes_and_its_like_are_small() {
        let (mut packer, shared) = (Packer::default(), hex::encode(hash::<32>(&["a"])));
        let head = |n: usize| format!(r#"{{"data":"{shared}","metadata":{{"name":"{n}""#);
        let bodies: Vec<_> = (0..20).map(|n| packer.pack(head(n).into(), "[1]")).collect();
        for (n, body) in bodies.iter().enumerate() {
            assert_eq!(body.json(), format!("{}}}}}", head(n)).as_bytes());
            assert_eq!(body.value().unwrap()["metadata"]["managedFields"][0], 1);
        }
        assert!(bodies[19].size() * 3 < bodies[0].size());
    }
}
