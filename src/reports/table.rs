//! Tables for a terminal and for scripts. A cell is always one field of one line, whatever text it holds.

use comfy_table::{Table, presets::NOTHING};

use crate::model::shell::unprintable;

/// The gap that kubectl leaves between columns.
const GAP: u16 = 3;

/// Aligned columns without borders, as kubectl prints them. Every line ends with a newline.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).add_rows(cells(header, rows));
    for column in table.column_iter_mut() {
        column.set_padding((0, GAP));
    }
    table.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// Tab-separated values, with the header first.
pub fn tsv(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    cells(header, rows).map(|row| row.join("\t") + "\n").collect()
}

/// Spells out the characters that would move the cursor, recolour the terminal or reorder the line.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if unprintable(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn cells(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> impl Iterator<Item = Vec<String>> {
    let header = (!header.is_empty()).then(|| header.iter().copied().map(harmless).collect());
    header.into_iter().chain(rows.into_iter().map(|row| row.iter().map(|cell| harmless(cell)).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(rows: &[[&str; 2]]) -> Vec<Vec<String>> {
        rows.iter().map(|row| row.map(String::from).to_vec()).collect()
    }

    #[test]
    fn aligns_by_width_on_screen() {
        let text = table(&["NAME", "SEATS"], rows(&[["catch-all", "13"], ["日本", "-"]]));
        assert_eq!(text, "NAME        SEATS\ncatch-all   13\n日本        -\n");
    }

    #[test]
    fn prints_a_header_without_rows_and_rows_without_a_header() {
        assert_eq!(table(&["A", "B"], []), "A   B\n");
        assert_eq!(table(&[], rows(&[["a", "b"]])), "a   b\n");
    }

    #[test]
    fn a_cell_cannot_add_a_line_a_field_or_a_colour() {
        let hostile = || rows(&[["a\nb\tc", "\x1b[31m\u{202E}"]]);
        assert_eq!(tsv(&["A", "B"], hostile()), "A\tB\na\\nb\\tc\t\\u{1b}[31m\\u{202e}\n");
        assert_eq!(table(&["A", "B"], hostile()), "A         B\na\\nb\\tc   \\u{1b}[31m\\u{202e}\n");
    }
}
