//! Commands for people to paste.

/// Quotes each word that needs it, so that no name can become a second command.
pub fn line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |word: &str| {
        let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=,:@".contains(c));
        let printable = word.replace(char::is_control, " ");
        if plain { printable } else { shlex::try_quote(&printable).unwrap_or_default().into_owned() }
    };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}
