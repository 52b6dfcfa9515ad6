//! Reading a JSON Lines log back into rows.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::{fmt, str};

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};

use crate::file::named;
use crate::{Metric, Row};

const MAX_LINE_BYTES: u64 = 64 << 20;

pub(crate) fn each_row(path: &Path, each: impl FnMut(Row)) -> io::Result<()> {
    let read = File::open(path).and_then(|file| rows(BufReader::new(file), each));
    read.map_err(|error| named("read", path, error))
}

fn rows(mut reader: impl BufRead, mut each: impl FnMut(Row)) -> io::Result<()> {
    let mut bytes = Vec::new();
    for number in 1u64.. {
        bytes.clear();
        let len = reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? as u64;
        let is_whole = bytes.ends_with(b"\n");
        let invalid =
            |why: &str| io::Error::new(io::ErrorKind::InvalidData, format!("line {number}: {why}"));
        if !is_whole && len == MAX_LINE_BYTES {
            return Err(invalid("it is longer than 64 MiB"));
        }
        let line = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if !line.is_empty() {
            match parse(line) {
                Ok(row) => each(row),
                Err(why) if is_whole || !is_torn(line) => return Err(invalid(&why)),
                Err(_) => {}
            }
        }
        if !is_whole {
            break;
        }
    }
    Ok(())
}

/// Whether `line` is the start of an object, followed by any zeros that a power cut left.
fn is_torn(line: &[u8]) -> bool {
    let start = line.split(|&byte| byte == 0).next().unwrap_or_default();
    start.first().is_none_or(|&byte| byte == b'{')
        && serde_json::from_slice::<serde_json::Value>(start)
            .map_or_else(|error| error.is_eof(), |_| start.len() < line.len())
}

fn parse(line: &[u8]) -> Result<Row, String> {
    let text = str::from_utf8(line).map_err(|_| "it is not UTF-8")?;
    stoke_files::json::from_str(text).map(|Line(row)| row).map_err(|error| {
        let why = error.to_string().replace(" at line 1 column ", " at column ");
        format!("`{text:.40}` is not a row of numbers: {why}")
    })
}

struct Line(Row);

impl<'de> Deserialize<'de> for Line {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(LineVisitor)
    }
}

struct LineVisitor;

impl<'de> Visitor<'de> for LineVisitor {
    type Value = Line;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of numbers with a `step`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Line, A::Error> {
        let (mut step, mut epoch, mut metrics) = (None, 0, Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "step" => step = Some(map.next_value()?),
                "epoch" => epoch = map.next_value()?,
                _ => metrics.push(Metric { value: map.next_value()?, key, std: None }),
            }
        }
        let step = step.ok_or_else(|| A::Error::custom("the row has no `step`"))?;
        Ok(Line(Row { step, epoch, metrics: join_stds(metrics), media: Vec::new() }))
    }
}

/// Undoes [`Row::columns`]. Where `KEY_std` was taken, `KEY_std_` follows `KEY` and has first claim.
fn join_stds(mut metrics: Vec<Metric>) -> Vec<Metric> {
    let positions: HashMap<_, _> = metrics.iter().map(Metric::key).zip(0..).collect();
    let mut pairs: Vec<(usize, usize)> = Vec::new();
    for (column, Metric { key, .. }) in metrics.iter().enumerate() {
        let plain = key.trim_end_matches('_');
        let owner = plain.strip_suffix("_std").and_then(|owner| positions.get(owner));
        if let Some(&owner) = owner
            && (plain == key || (owner + 1 == column && positions.contains_key(plain)))
        {
            pairs.push((owner, column));
        }
    }
    pairs.sort_by_key(|&(owner, column)| owner + 1 != column);
    let mut is_std = vec![false; metrics.len()];
    for (owner, column) in pairs {
        if !is_std[owner] && metrics[owner].std.is_none() && metrics[column].std.is_none() {
            metrics[owner].std = Some(metrics[column].value);
            is_std[column] = true;
        }
    }
    metrics.into_iter().zip(is_std).filter_map(|(metric, std)| (!std).then_some(metric)).collect()
}
