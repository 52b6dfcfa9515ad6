//! TensorBoard's event files: `Event` protocol buffers in TFRecord frames.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::file::{Records, cut, named, open};
use crate::{Histogram, Image, Media, Row, Sink};

const FILE_NAME: &str = "events.out.tfevents.0000000000.stoke";

// The tags of the protocol buffers' fields: the field's number times 8, plus its wire type.
const EVENT_WALL_TIME: u8 = 0x09;
const EVENT_STEP: u8 = 0x10;
const EVENT_FILE_VERSION: u8 = 0x1a;
const EVENT_SUMMARY: u8 = 0x2a;
const SUMMARY_VALUE: u8 = 0x0a;
const VALUE_TAG: u8 = 0x0a;
const VALUE_SIMPLE: u8 = 0x15;
const VALUE_IMAGE: u8 = 0x22;
const VALUE_HISTOGRAM: u8 = 0x2a;
/// The height, the width and the channels.
const IMAGE_SHAPE: [u8; 3] = [0x08, 0x10, 0x18];
const IMAGE_FILE: u8 = 0x22;
/// The least, the greatest, the count, the sum and the sum of squares.
const HISTOGRAM_TOTALS: [u8; 5] = [0x09, 0x11, 0x19, 0x21, 0x29];
const HISTOGRAM_EDGES: u8 = 0x32;
const HISTOGRAM_COUNTS: u8 = 0x3a;

/// Writes for TensorBoard: `epoch`, each key, `KEY_std` where there is one, and the histograms and images.
///
/// TensorBoard's scalars are `f32`, and its steps end at `i64::MAX`. Each row goes to the operating
/// system at once, as one record, so a kill leaves all of it or none.
#[derive(Debug)]
pub struct TensorBoard(Records);

impl TensorBoard {
    /// Goes on with the event file in `dir` of a run that resumes at `step`, or creates it: a new run
    /// passes 0. Rows of later steps are removed, and so is a record that a kill cut short. Other
    /// files in `dir` are left alone.
    ///
    /// # Errors
    ///
    /// If a file operation fails.
    pub fn resume(dir: impl AsRef<Path>, step: u64) -> io::Result<Self> {
        let path = dir.as_ref().join(FILE_NAME);
        let (mut records, len) = rewind(&path, step).map_err(|e| named("resume", &path, e))?;
        if len == 0 {
            records.append(&record(0, EVENT_FILE_VERSION, b"brain.Event:2"))?;
        }
        Ok(Self(records))
    }
}

impl Sink for TensorBoard {
    fn write(&mut self, row: &Row) -> io::Result<()> {
        if i64::try_from(row.step).is_err() {
            let why = format!("step {} is past TensorBoard's last, {}", row.step, i64::MAX);
            return Err(named("write", self.0.path(), io::Error::other(why)));
        }
        let mut summary = Vec::new();
        for (name, number) in [("epoch".into(), row.epoch as f64)].into_iter().chain(row.columns())
        {
            let mut value = Vec::new();
            put_bytes(&mut value, VALUE_TAG, name.as_bytes());
            value.push(VALUE_SIMPLE);
            value.extend((number as f32).to_le_bytes());
            put_bytes(&mut summary, SUMMARY_VALUE, &value);
        }
        for (key, media) in row.media() {
            let mut value = Vec::new();
            put_bytes(&mut value, VALUE_TAG, key.as_bytes());
            match media {
                Media::Histogram(it) => put_bytes(&mut value, VALUE_HISTOGRAM, &histogram(it)),
                Media::Image(it) => put_bytes(&mut value, VALUE_IMAGE, &image(it)),
            }
            put_bytes(&mut summary, SUMMARY_VALUE, &value);
        }
        self.0.append(&record(row.step, EVENT_SUMMARY, &summary))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.sync()
    }

    fn file(&self) -> Option<&File> {
        Some(self.0.file())
    }
}

fn histogram(&Histogram { min, max, sum, sum_of_squares, ref buckets }: &Histogram) -> Vec<u8> {
    let (edges, counts): (Vec<_>, Vec<_>) =
        buckets.iter().map(|&(edge, count)| (edge, count as f64)).unzip();
    let mut out = Vec::new();
    for (tag, total) in
        HISTOGRAM_TOTALS.into_iter().zip([min, max, counts.iter().sum(), sum, sum_of_squares])
    {
        out.push(tag);
        out.extend(total.to_le_bytes());
    }
    for (tag, numbers) in [(HISTOGRAM_EDGES, edges), (HISTOGRAM_COUNTS, counts)] {
        put_bytes(
            &mut out,
            tag,
            &numbers.into_iter().flat_map(f64::to_le_bytes).collect::<Vec<_>>(),
        );
    }
    out
}

fn image(Image { shape, png }: &Image) -> Vec<u8> {
    let mut out = Vec::new();
    IMAGE_SHAPE
        .into_iter()
        .zip(shape)
        .for_each(|(tag, &len)| put_varint(&mut out, tag, len as u64));
    put_bytes(&mut out, IMAGE_FILE, png);
    out
}

/// Cuts the file before its first record that is torn or later than `step`, and gives its length.
fn rewind(path: &Path, step: u64) -> io::Result<(Records, u64)> {
    let mut file = open(path)?;
    let (mut reader, mut len) = (BufReader::new(&file), 0);
    while let Some(size) = read_checked(&mut reader, 8)?.and_then(|size| size.try_into().ok()) {
        let size = u64::from_le_bytes(size);
        match read_checked(&mut reader, size)? {
            Some(event) if step_of(&event) <= step => len += size + 16,
            _ => break,
        }
    }
    cut(&mut file, len)?;
    Ok((Records::new(file, path)?, len))
}

/// The next `len` bytes, if they are all there and their checksum follows.
fn read_checked(reader: &mut impl Read, len: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    if (reader.take(len.saturating_add(4)).read_to_end(&mut bytes)? as u64) < len.saturating_add(4)
    {
        return Ok(None);
    }
    let sum = bytes.split_off(bytes.len() - 4);
    Ok((sum == checksum(&bytes)).then_some(bytes))
}

/// The step of an event from [`record`], where it follows the nine bytes of the time.
fn step_of(event: &[u8]) -> u64 {
    let Some([EVENT_STEP, varint @ ..]) = event.get(9..) else { return 0 };
    let mut step = 0;
    for (byte, shift) in varint.iter().zip((0..64).step_by(7)) {
        step |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            break;
        }
    }
    step
}

fn record(step: u64, tag: u8, contents: &[u8]) -> Vec<u8> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let mut event = vec![EVENT_WALL_TIME];
    event.extend(now.as_secs_f64().to_le_bytes());
    put_varint(&mut event, EVENT_STEP, step);
    put_bytes(&mut event, tag, contents);
    let size = (event.len() as u64).to_le_bytes();
    [&size[..], &checksum(&size), &event, &checksum(&event)].concat()
}

/// TFRecord's masked CRC-32C.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

fn put_varint(out: &mut Vec<u8>, tag: u8, mut value: u64) {
    out.push(tag);
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn put_bytes(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    put_varint(out, tag, bytes.len() as u64);
    out.extend(bytes);
}
