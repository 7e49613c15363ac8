//! Text files as people have them: UTF-8 or UTF-16, with or without a byte order mark, with any line ending.

/// Why some bytes are not text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct TextError {
    /// Counted from one.
    pub line: usize,
    problem: &'static str,
}

impl TextError {
    fn after(good: &str, problem: &'static str) -> Self {
        Self { line: good.matches('\n').count() + 1, problem }
    }
}

/// Decodes a file to text with LF line endings and no byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, TextError> {
    let text = match bytes {
        [0xFF, 0xFE, ..] => utf16(bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] => utf16(bytes, u16::from_be_bytes),
        // Without a mark, YAML's rule applies: the first character is ASCII, so its zero byte gives the order.
        [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    }?;
    if let Some((good, _)) = text.split_once('\0') {
        return Err(TextError::after(good, "a zero byte: this is not UTF-8 or UTF-16 text"));
    }
    // Files that were joined with `cat` have a mark at the start of later lines too.
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{FEFF}", "\n"))
}

fn utf8(bytes: &[u8]) -> Result<String, TextError> {
    match bytes.utf8_chunks().next() {
        None => Ok(String::new()),
        Some(chunk) if chunk.invalid().is_empty() => Ok(chunk.valid().to_owned()),
        Some(chunk) => Err(TextError::after(chunk.valid(), "not valid UTF-8; save the file as UTF-8")),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, TextError> {
    let (pairs, rest) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| TextError::after(&text, "not valid UTF-16; save the file as UTF-8"))?);
    }
    if !rest.is_empty() {
        return Err(TextError::after(&text, "the UTF-16 text is cut off in the middle of a character"));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wide(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let clean = "name: café 🌳\nkind: x\n";
        for mark in ["", "\u{FEFF}"] {
            for ending in ["\n", "\r\n", "\r"] {
                let text = format!("{mark}{}", clean.replace('\n', ending));
                for bytes in [text.as_bytes().to_vec(), wide(&text, u16::to_le_bytes), wide(&text, u16::to_be_bytes)] {
                    assert_eq!(decode(&bytes).as_deref(), Ok(clean), "{bytes:?}");
                }
            }
        }
    }

    #[test]
    fn empty_files_are_empty_text() {
        for bytes in [&b""[..], b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"] {
            assert_eq!(decode(bytes).as_deref(), Ok(""));
        }
    }

    #[test]
    fn joined_files_lose_every_mark() {
        assert_eq!(decode("\u{FEFF}a: 1\r\n\u{FEFF}---\r\n".as_bytes()).as_deref(), Ok("a: 1\n---\n"));
    }

    #[test]
    fn errors_name_the_line_and_the_cause() {
        let cases: [(&[u8], &str); 5] = [
            (b"a\r\nb\ncaf\xE9\n", "line 3: not valid UTF-8"),
            (b"\xFF\xFEa\0\n\0\x00\xD8b\0", "line 2: not valid UTF-16"),
            (b"\xFF\xFEa\0\n\0b", "line 2: the UTF-16 text is cut off"),
            (b"ab\n\0", "line 2: a zero byte"),
            (b"\xFF\xFE\0\0a\0\0\0", "line 1: a zero byte"),
        ];
        for (bytes, start) in cases {
            let error = decode(bytes).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
