//! One list of rows, printed as a table, TSV, JSON or YAML.

use std::io::Write;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::reports::table::{harmless, table, tsv};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Table,
    Tsv,
    Json,
    Yaml,
}

impl Format {
    pub fn named(name: Option<&str>) -> Result<Self> {
        Ok(match name {
            None | Some("table") => Self::Table,
            Some("tsv") => Self::Tsv,
            Some("json") => Self::Json,
            Some("yaml") => Self::Yaml,
            Some(other) => bail!("apf cannot print -o {other:?}; use json, yaml or tsv"),
        })
    }

    /// `columns` are keys of the rows, and give the header: `handSize` is headed `HAND-SIZE`.
    pub fn rows(self, columns: &[&str], rows: &[Value]) -> Result<String> {
        let header: Vec<String> = columns.iter().copied().map(heading).collect();
        let header: Vec<&str> = header.iter().map(String::as_str).collect();
        let cells = rows.iter().map(|row| columns.iter().map(|key| cell(&row[key])).collect());
        Ok(match self {
            Self::Table => table(&header, cells),
            Self::Tsv => tsv(&header, cells),
            Self::Json => serde_json::to_string_pretty(&json!({ "items": rows }))? + "\n",
            Self::Yaml => serde_saphyr::to_string(&json!({ "items": rows }))?,
        })
    }
}

/// A remark for the person, kept off standard output so that it cannot spoil what a script reads.
pub fn remark(text: &str) {
    writeln!(std::io::stderr(), "{}", harmless(text)).ok();
}

fn heading(key: &str) -> String {
    let dash = |letter: char| letter.is_ascii_uppercase().then_some('-');
    key.chars().flat_map(|letter| dash(letter).into_iter().chain([letter.to_ascii_uppercase()])).collect()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.is_empty() => "-".into(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dash_stands_for_no_value_but_not_for_zero() {
        let rows = [json!({"handSize": 0, "notes": []}), json!({"handSize": null, "notes": ["dangling", "tie"]})];
        let text = Format::Tsv.rows(&["handSize", "notes"], &rows).unwrap();
        assert_eq!(text, "HAND-SIZE\tNOTES\n0\t-\n-\tdangling,tie\n");
    }
}
