//! Decides when a function has to be checked again.
//!
//! A flag can switch a `detach` on and leave the recording as it was. So each new *state* gets a check: the `Debug` form of
//! the modules, the plain inputs, and the scalars of the recording. A number that keeps changing, such as a temperature,
//! soon counts only as zero or not. What no state shows is left to checks at intervals.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use burn::backend::ir::ScalarIr;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::bundle::Packed;
use crate::call::Call;

/// The calls from one check to the next. One costs up to forty calls.
const INTERVAL: u64 = 4096;
/// How often a number may get a check of its own within one interval.
const MOST_CHANGES: u8 = 16;
/// A whole number that stays for this many calls, as a count of epochs does, gets a check at every change.
const LONG_STAY: u64 = 8;
/// The bits of a normal `f64` are no less than this, which tells them from a count.
const LEAST_FRACTION: u64 = 1 << 52;
/// How many checked states are remembered.
const MOST_STATES: usize = 64;

/// What can be seen of all that a call reads, besides tensors.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct State {
    text: String,
    numbers: Vec<u64>,
}

impl State {
    pub(crate) fn read(&mut self, call: &dyn Call, inputs: &Packed) {
        self.text.clear();
        call.describe(&mut self.text);
        self.numbers.clear();
        self.numbers.extend(&inputs.numbers);
    }

    pub(crate) fn add(&mut self, scalars: &[ScalarIr]) {
        self.numbers.extend(scalars.iter().map(|scalar| scalar.elem::<f64>().to_bits()));
    }

    /// Whether a module has a tensor in a plain field. One that its `Debug` form hides cannot be recorded.
    pub(crate) fn shows_a_tensor(&self) -> bool {
        self.text.contains("Tensor")
    }

    /// Shows `each` every number, after a hash of the words before it, and returns the hash of all words.
    ///
    /// A whole number is itself, and any other is at least [`LEAST_FRACTION`] unless it is zero. A list counts as one.
    fn for_numbers(&self, mut each: impl FnMut(u64, u64)) -> u64 {
        let is_of_word = |letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter);
        let (mut place, mut start, mut at, mut pending) = (0, 0, 0, None);
        for word in self.text.split(|letter: char| letter.is_ascii() && !is_of_word(letter)) {
            if let [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] = word.as_bytes() {
                let (before, is_zero) =
                    (&self.text[start..at], word.trim_matches(['-', '0', '.']).is_empty());
                let hash = |seed| xxh3_64_with_seed(word.as_bytes(), seed) | LEAST_FRACTION;
                pending = Some(match pending {
                    Some(0) if before == ", " && is_zero => 0,
                    Some(list) if before == ", " => hash(list),
                    finished => {
                        finished.into_iter().for_each(|number| each(place, number));
                        place = xxh3_64_with_seed(before.as_bytes(), place);
                        if is_zero { 0 } else { word.parse().unwrap_or_else(|_| hash(0)) }
                    }
                });
                start = at + word.len();
            }
            at += word.len() + 1;
        }
        pending.into_iter().for_each(|number| each(place, number));
        place = xxh3_64_with_seed(&self.text.as_bytes()[start..], place);
        (1..).zip(&self.numbers).for_each(|(at, &number)| each(place.wrapping_add(at), number));
        place
    }
}

/// The states in which one function has been checked.
#[derive(Debug, Default)]
pub(crate) struct Watch {
    /// The state of the last call, with its digest.
    last: Option<(State, u64)>,
    /// The digests of the checked states. The newest is last.
    checked: VecDeque<u64>,
    /// The numbers of those states, by their place.
    numbers: HashMap<u64, Number>,
    calls: u64,
}

#[derive(Clone, Copy, Debug)]
struct Number {
    value: u64,
    changes: u8,
    /// The call at which it last changed.
    since: u64,
}

impl Number {
    fn keeps_changing(&self) -> bool {
        self.changes > MOST_CHANGES
    }
}

impl Watch {
    /// A hash of the state, if one like it has been checked.
    pub(crate) fn recognize(&mut self, state: &State) -> Option<u64> {
        if let Some((_, digest)) = self.last.as_ref().filter(|(last, _)| last == state) {
            return Some(*digest);
        }
        let digest = Some(self.digest(state)).filter(|digest| self.checked.contains(digest))?;
        self.last = Some((state.clone(), digest));
        Some(digest)
    }

    /// Notes that a state has been checked, and returns its hash.
    pub(crate) fn learn(&mut self, state: &State) -> u64 {
        state.for_numbers(|place, value| {
            let now = Number { value, changes: 0, since: self.calls };
            let number = self.numbers.entry(place).or_insert(now);
            if number.value != value && !number.keeps_changing() {
                let is_slow_count =
                    value < LEAST_FRACTION && self.calls >= number.since + LONG_STAY;
                let changes = if is_slow_count { 0 } else { number.changes + 1 };
                *number = Number { changes, ..now };
            }
        });
        let digest = self.digest(state);
        if self.checked.len() == MOST_STATES {
            self.checked.pop_front();
        }
        self.checked.push_back(digest);
        self.last = Some((state.clone(), digest));
        digest
    }

    /// Counts a call, and tells whether it is time for a check though nothing has changed.
    pub(crate) fn is_due(&mut self) -> bool {
        self.calls += 1;
        let is_over = self.calls.is_multiple_of(INTERVAL);
        if is_over {
            self.numbers.retain(|_, number| number.keeps_changing());
        }
        is_over || matches!(self.calls, 16 | 256)
    }

    fn digest(&self, state: &State) -> u64 {
        let mut hasher = DefaultHasher::new();
        let words = state.for_numbers(|place, value| {
            let keeps_changing = self.numbers.get(&place).is_some_and(Number::keeps_changing);
            (if keeps_changing { u64::from(value != 0) } else { value }).hash(&mut hasher);
        });
        words.hash(&mut hasher);
        hasher.finish()
    }
}
