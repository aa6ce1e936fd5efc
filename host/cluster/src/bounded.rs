//! Reads a file, a pipe or a device that may never end.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// The content of a file. One of more than `max_bytes` is an error of the kind
/// [`ErrorKind::FileTooLarge`], which states the limit. The caller names the file.
pub fn read(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    // The size is a hint only: a pipe has none, and a file may grow.
    let size = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    if size > max_bytes {
        return Err(too_large(max_bytes));
    }
    fill(Vec::with_capacity(size), file, max_bytes)
}

/// As [`read`], for a stream.
pub fn read_from(input: impl Read, max_bytes: usize) -> io::Result<Vec<u8>> {
    fill(Vec::new(), input, max_bytes)
}

fn fill(mut bytes: Vec<u8>, input: impl Read, max_bytes: usize) -> io::Result<Vec<u8>> {
    input.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes { Err(too_large(max_bytes)) } else { Ok(bytes) }
}

fn too_large(max_bytes: usize) -> io::Error {
    let limit = match max_bytes.is_multiple_of(1 << 20) {
        true => format!("{} MiB", max_bytes >> 20),
        false => format!("{max_bytes} bytes"),
    };
    io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {limit}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_itself_is_read_and_no_more() {
        assert_eq!(read_from(&b"abc"[..], 3).unwrap(), b"abc");
        assert_eq!(read_from(&b"abc"[..], 2).unwrap_err().to_string(), "it is larger than 2 bytes");
        let endless = read("/dev/zero".as_ref(), 1 << 20).unwrap_err();
        assert_eq!(endless.to_string(), "it is larger than 1 MiB");
    }
}
