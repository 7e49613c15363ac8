//! Commands for people to paste.

/// Quotes each word that needs it, so that no name can become a second command.
pub fn line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    join(words, |c| unprintable(c) || (c.is_whitespace() && c != ' '))
}

/// The same with no space inside a word, so that it still means the same once its spacing has been tidied.
pub fn spaceless_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    join(words, |c| unprintable(c) || c.is_whitespace())
}

/// Whether the character would move the cursor, recolour the terminal or reorder the line.
pub fn unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

fn join(words: impl IntoIterator<Item = impl AsRef<str>>, escaped: fn(char) -> bool) -> String {
    let word = |word: &str| {
        let parts = word.split_inclusive(escaped).map(|part| match part.strip_suffix(escaped) {
            Some(text) => quote(text) + &escape(&part[text.len()..]),
            None => quote(part),
        });
        if word.is_empty() { "''".into() } else { parts.collect::<String>() }
    };
    words.into_iter().map(|text| word(text.as_ref())).collect::<Vec<_>>().join(" ")
}

fn quote(text: &str) -> String {
    // zsh expands a word that starts with `=`.
    let plain = !text.starts_with('=') && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=,:@".contains(c));
    if plain { text.into() } else { shlex::try_quote(text).unwrap_or_default().into_owned() }
}

/// `$'\011'`, which a shell without that syntax takes as harmless text.
fn escape(text: &str) -> String {
    format!("$'{}'", text.bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}
