//! Colour for a terminal. It is added to finished text, so it cannot upset a table's columns.

use clap::builder::styling::{AnsiColor, Style};

const WORDS: [(&[&str], AnsiColor); 3] = [
    (&["REFUSED", "FAIL", "FAILED", "VIOLATION", "HELD"], AnsiColor::Red),
    (&["ADVICE", "UNKNOWN", "WARNED"], AnsiColor::Yellow),
    (&["ALLOWED", "OK"], AnsiColor::Green),
];

/// Colours each line's first word, if that is a verdict.
pub fn paint(text: &str) -> String {
    let line = |line: &str| {
        let (word, rest) = line.split_at(line.find([' ', '\n']).unwrap_or(line.len()));
        match WORDS.iter().find(|(words, _)| words.contains(&word)) {
            Some((_, colour)) => {
                let style = Style::new().bold().fg_color(Some((*colour).into()));
                format!("{style}{word}{style:#}{rest}")
            }
            None => line.to_owned(),
        }
    };
    text.split_inclusive('\n').map(line).collect()
}
