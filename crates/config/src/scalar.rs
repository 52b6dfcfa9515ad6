//! How single values are spelled.

use std::fmt::Debug;
use std::str::FromStr;

/// A single value, kept as text until the type that it should have is known.
#[derive(Clone, Debug)]
pub(crate) struct Scalar {
    pub(crate) text: String,
    /// Quoted text is never null, and is a string wherever any type would do.
    pub(crate) is_quoted: bool,
}

/// What a scalar is when any type would do.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Guess {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    /// Spelled as a number, but ambiguous or out of range.
    BadNumber,
    Text,
}

impl Scalar {
    pub(crate) fn plain(text: impl ToString) -> Self {
        Self { text: text.to_string(), is_quoted: false }
    }

    pub(crate) fn quoted(text: impl ToString) -> Self {
        Self { text: text.to_string(), is_quoted: true }
    }

    /// The shortest exact spelling that YAML 1.1 takes for a float: it needs a point, and a sign
    /// in any exponent.
    pub(crate) fn of_float(value: impl Debug) -> Self {
        let text = format!("{value:?}");
        Self::plain(match (text.as_str(), text.split_once('e')) {
            ("NaN", _) => ".nan".into(),
            ("inf" | "-inf", _) => text.replace("inf", ".inf"),
            (_, Some((digits, exponent))) => {
                let point = if digits.contains('.') { "" } else { ".0" };
                let sign = if exponent.starts_with('-') { "" } else { "+" };
                format!("{digits}{point}e{sign}{exponent}")
            }
            (_, None) => text,
        })
    }

    pub(crate) fn is_blank(&self) -> bool {
        !self.is_quoted && self.text.is_empty()
    }

    pub(crate) fn is_null(&self) -> bool {
        !self.is_quoted && matches!(self.text.as_str(), "" | "~" | "null" | "Null" | "NULL")
    }

    pub(crate) fn bool(&self) -> Option<bool> {
        match self.text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    /// The exact value of a whole number. It never passes through a float.
    pub(crate) fn integer<T: FromStr>(&self) -> Option<T> {
        let (sign, body) = self.sign_and_body();
        if self.is_ambiguous_octal() {
            return None;
        }
        let digits = match radix(&body) {
            Some((radix, digits)) => u128::from_str_radix(digits, radix).ok()?.to_string(),
            None => Decimal::parse(&body)?.whole_digits()?,
        };
        let sign = if digits == "0" { "" } else { sign };
        format!("{sign}{digits}").parse().ok()
    }

    /// The nearest float, unless the number overflows or vanishes.
    pub(crate) fn float<T: FromStr + Into<f64> + Copy>(&self) -> Option<T> {
        let (sign, body) = self.sign_and_body();
        if let name @ ("inf" | "infinity" | "nan") = body.strip_prefix('.').unwrap_or(&body) {
            return format!("{sign}{name}").parse().ok();
        }
        if radix(&body).is_some() || self.is_ambiguous_octal() {
            return self.integer::<i128>()?.to_string().parse().ok();
        }
        let is_zero = Decimal::parse(&body)?.digits.is_empty();
        let value: T = format!("{sign}{body}").parse().ok()?;
        (value.into().is_finite() && (value.into() == 0.0) == is_zero).then_some(value)
    }

    /// YAML 1.1 reads `010` as 8, and YAML 1.2 as 10.
    pub(crate) fn is_ambiguous_octal(&self) -> bool {
        let (_, body) = self.sign_and_body();
        body.starts_with('0')
            && body.trim_start_matches('0').len() > 1
            && body.bytes().all(|digit| (b'0'..=b'7').contains(&digit))
    }

    pub(crate) fn guess(&self) -> Guess {
        if self.is_quoted {
            return Guess::Text;
        }
        if self.is_null() {
            return Guess::Null;
        }
        if let Some(value) = self.bool() {
            return Guess::Bool(value);
        }
        let (_, body) = self.sign_and_body();
        let is_decimal = Decimal::parse(&body).is_some();
        if radix(&body).is_some() || is_decimal && !body.contains(['.', 'e']) {
            self.integer().map_or(Guess::BadNumber, Guess::Integer)
        } else if is_decimal || body == ".inf" || body == ".nan" {
            self.float().map_or(Guess::BadNumber, Guess::Float)
        } else {
            Guess::Text
        }
    }

    /// Splits off a minus sign, and gives the rest in lower case without digit separators.
    fn sign_and_body(&self) -> (&'static str, String) {
        let sign = if self.text.starts_with('-') { "-" } else { "" };
        let body = self.text.strip_prefix(['-', '+']).unwrap_or(&self.text).to_ascii_lowercase();
        let is_numeric = body.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
        (sign, if is_numeric { body.replace('_', "") } else { body })
    }
}

fn radix(body: &str) -> Option<(u32, &str)> {
    let (prefix, digits) = body.split_at_checked(2)?;
    let radix = match prefix {
        "0x" => 16,
        "0o" => 8,
        "0b" => 2,
        _ => return None,
    };
    (!digits.is_empty() && digits.chars().all(|c| c.is_digit(radix))).then_some((radix, digits))
}

/// `digits` times ten to the `exponent`. The digits have no zero at either end.
struct Decimal {
    digits: String,
    exponent: i64,
}

impl Decimal {
    fn parse(body: &str) -> Option<Self> {
        let (mantissa, exponent) = body.split_once('e').unwrap_or((body, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let zeros = all.len() - all.trim_end_matches('0').len();
        let exponent = i64::from(exponent.parse::<i32>().ok()?);
        let exponent = exponent + zeros as i64 - fraction.len() as i64;
        Some(Self { digits: all.trim_matches('0').into(), exponent })
    }

    fn whole_digits(self) -> Option<String> {
        if self.digits.is_empty() {
            return Some("0".into());
        }
        let fits = (0..=i64::from(u128::MAX.ilog10())).contains(&self.exponent);
        fits.then(|| self.digits + &"0".repeat(self.exponent as usize))
    }
}
