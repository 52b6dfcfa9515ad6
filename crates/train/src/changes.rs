//! Settings by their dotted paths, and where two sets of them differ.

use serde_json::Value;

/// One setting, by its dotted path. `None` means that it is absent.
pub(crate) struct Change<'a> {
    pub(crate) path: String,
    pub(crate) old: Option<&'a Value>,
    pub(crate) new: Option<&'a Value>,
}

pub(crate) fn at<'a>(settings: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(settings, |inner, name| inner.get(name))
}

pub(crate) fn changes<'a>(old: &'a Value, new: &'a Value) -> Vec<Change<'a>> {
    let mut found = Vec::new();
    gather(String::new(), Some(old), Some(new), &mut found);
    found
}

fn gather<'a>(
    path: String,
    old: Option<&'a Value>,
    new: Option<&'a Value>,
    found: &mut Vec<Change<'a>>,
) {
    match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                gather(path, old.get(key), new.get(key), found);
            }
        }
        _ if old != new => found.push(Change { path, old, new }),
        _ => {}
    }
}

impl std::fmt::Display for Change<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.path, self.old.map(Value::to_string), self.new.map(Value::to_string)) {
            (path, Some(was), Some(is)) => write!(f, "`{path}` was {was:.80} and is now {is:.80}"),
            (path, Some(_), None) => write!(f, "`{path}` is gone"),
            (path, None, _) => write!(f, "`{path}` is new"),
        }
    }
}
