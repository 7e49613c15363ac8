//! Markdown in which text from a cluster or a render stays text: no markup, link, mention or new cell.

use super::table::harmless;

/// A code span. Forges make no links or mentions inside one, which a backslash would not prevent.
pub fn code(text: &str) -> String {
    let text = harmless(text);
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    if text.is_empty() { text } else { format!("{fence}{pad}{text}{pad}{fence}") }
}

/// A fenced block, which no line of it can close.
pub fn block(lines: impl IntoIterator<Item = String>) -> String {
    let text: String = lines.into_iter().map(|line| harmless(&line) + "\n").collect();
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}{fence}\n")
}

/// The cells are Markdown already.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    // A backslash of the text's own would cancel the one that protects a bar.
    let cell = |cell: &String| cell.replace("\\|", "\\ |").replace('|', "\\|");
    let rows = rows.into_iter().map(|row| format!("| {} |\n", row.iter().map(cell).collect::<Vec<_>>().join(" | ")));
    format!("| {} |\n|{}\n{}", header.join(" | "), " --- |".repeat(header.len()), rows.collect::<String>())
}
