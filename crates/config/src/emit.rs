//! From a tree to YAML that means the same under YAML 1.1 and 1.2.

use serde::Serialize;

use crate::node::{Entry, Node};
use crate::scalar::{Guess, Scalar};
use crate::{Error, Origin, fields, ser};

/// Writes settings as YAML, in the order of their fields. PyYAML reads the floats as floats and
/// the strings as strings, and [`Layers`](super::Layers) reads back equal settings.
///
/// # Errors
///
/// If the settings are not a struct or a map, or have a map whose keys are not single values.
pub fn to_yaml<T: Serialize>(settings: &T) -> Result<String, Error> {
    Ok(document(&entries(settings)?))
}

/// Writes the keys of both structs as one flat document, for
/// [`Layers::load_pair`](super::Layers::load_pair).
///
/// # Errors
///
/// As [`to_yaml`], or if the two have a key in common.
pub fn pair_to_yaml<A: Serialize, B: Serialize>(a: &A, b: &B) -> Result<String, Error> {
    let (a, b) = (entries(a)?, entries(b)?);
    match a.iter().find(|ours| b.iter().any(|theirs| ours.key.text == theirs.key.text)) {
        Some(shared) => Err(fields::shared_key(&shared.key.text)),
        None => Ok(document(&[a, b].concat())),
    }
}

fn entries<T: Serialize>(settings: &T) -> Result<Vec<Entry>, Error> {
    match ser::tree(settings, &Origin::new("the settings"))? {
        Node::Map(entries) => Ok(entries),
        other => Err(Error::Settings {
            reason: format!("expected a struct or a map, found {}", other.describe()),
        }),
    }
}

fn document(entries: &[Entry]) -> String {
    if entries.is_empty() { "{}\n".into() } else { block(entries, "") }
}

fn block(entries: &[Entry], indent: &str) -> String {
    let lines = |Entry { key, value, .. }: &Entry| match &**value {
        Node::Map(inner) if !inner.is_empty() => {
            format!("{indent}{}:\n{}", scalar(key), block(inner, &format!("{indent}  ")))
        }
        value => format!("{indent}{}: {}\n", scalar(key), flow(value)),
    };
    entries.iter().map(lines).collect()
}

fn flow(node: &Node) -> String {
    match node {
        Node::Scalar(value) => scalar(value),
        Node::List(items) => {
            let items: Vec<_> = items.iter().map(|(_, item)| flow(item)).collect();
            format!("[{}]", items.join(", "))
        }
        Node::Map(entries) => {
            let pair = |entry: &Entry| format!("{}: {}", scalar(&entry.key), flow(&entry.value));
            format!("{{{}}}", entries.iter().map(pair).collect::<Vec<_>>().join(", "))
        }
    }
}

fn scalar(Scalar { text, is_quoted }: &Scalar) -> String {
    if !is_quoted || is_word(text) {
        return text.clone();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            // Characters that YAML forbids, or takes for a line break.
            '\0'..='\x1f'
            | '\x7f'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// Whether every YAML reader takes this for a string without quotes.
fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !matches!(text, "y" | "Y" | "n" | "N")
        && matches!(Scalar::plain(text).guess(), Guess::Text)
}
