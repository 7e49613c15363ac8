//! Splits a text into its YAML or JSON documents, each with the line where it starts.

use serde_json::Value;

/// What a copy from a web page or an editor often starts with.
const FOREIGN_STARTS: [(&str, &str); 2] = [("```", "a Markdown fence"), ("//", "a // comment")];

/// Why a text cannot be used, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct DocumentError {
    /// Counted from one.
    pub line: usize,
    pub problem: String,
}

#[derive(Debug)]
pub struct Document {
    pub line: usize,
    pub value: Value,
}

/// Every document that is not empty. Takes YAML streams, and JSON values one after another as `jq` prints them.
pub fn documents(text: &str) -> Result<Vec<Document>, DocumentError> {
    let mut found = Vec::new();
    for (first_line, part) in parts(text) {
        let Some(skipped) = part.lines().position(is_content) else { continue };
        let line = first_line + skipped;
        let body = &part[part.split_inclusive('\n').take(skipped).map(str::len).sum()..];
        if let Some((_, what)) = FOREIGN_STARTS.iter().find(|(start, _)| body.starts_with(start)) {
            return Err(DocumentError { line, problem: format!("{what} is neither YAML nor JSON; remove it") });
        }
        match body.trim_start().starts_with(['{', '[']).then(|| json(body, line)) {
            Some(Ok(values)) => found.extend(values),
            // YAML's flow style starts like JSON.
            Some(Err(error)) if body.trim_start_matches(['{', '[', ' ', '\t', '\n']).starts_with('"') => {
                found.push(yaml(body, line).map_err(|_| error)?)
            }
            _ => found.push(yaml(body, line)?),
        }
    }
    found.retain(|document| !document.value.is_null());
    Ok(found)
}

fn is_content(line: &str) -> bool {
    let text = line.trim_start();
    !(text.is_empty() || text.starts_with('#') || line.starts_with("%YAML") || line.starts_with("%TAG"))
}

/// The text between document markers, with the number of its first line. A marker at the start of a line ends a
/// document whatever comes before it, so no parser is needed to find one.
fn parts(text: &str) -> Vec<(usize, &str)> {
    let (mut parts, mut first_line, mut start, mut at) = (Vec::new(), 1, 0, 0);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
        if rest.is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace)) {
            parts.push((first_line, &text[start..at]));
            (first_line, start) = (number, at + 3);
        }
        at += line.len();
    }
    parts.push((first_line, &text[start..]));
    parts
}

fn json(text: &str, first_line: usize) -> Result<Vec<Document>, DocumentError> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut found, mut line, mut counted) = (Vec::new(), first_line, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        match stream.next() {
            Some(Ok(value)) => found.push(Document { line, value }),
            Some(Err(error)) => {
                let problem = format!("not valid JSON: {}", without_place(&error.to_string()));
                return Err(DocumentError { line: first_line + error.line().saturating_sub(1), problem });
            }
            None => return Ok(found),
        }
    }
}

fn yaml(text: &str, line: usize) -> Result<Document, DocumentError> {
    // Charts repeat keys and Kubernetes takes the last, but a second `kind` would hide a whole object.
    if let Some((_, line)) = text.lines().zip(line..).filter(|(text, _)| text.starts_with("kind:")).nth(1) {
        return Err(DocumentError { line, problem: "a second `kind` in one document; is a `---` missing?".into() });
    }
    match read_yaml(text) {
        Ok(value) => Ok(Document { line, value }),
        Err(error) => {
            let below = error.location().map_or(0, |location| location.line().saturating_sub(1) as usize);
            let cause = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
            Err(DocumentError { line: line + below, problem: format!("not valid YAML: {}", without_place(&cause)) })
        }
    }
}

/// One YAML document, read as leniently as kubectl reads it. Its errors quote none of the text.
pub fn read_yaml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        strict_booleans: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: 4_000_000, max_events: 8_000_000, max_depth: 128, enforce_alias_anchor_ratio: false
        },
    };
    // The parser recurses with large frames, and at the depth allowed needs more than a thread's usual stack.
    const STACK: usize = 16 << 20;
    stacker::maybe_grow(STACK, STACK, || serde_saphyr::from_str_with_options(text, options))
}

/// A parser counts lines from the start of the part that it was given.
fn without_place(message: &str) -> &str {
    message.split(" at line ").next().unwrap_or_default()
}
