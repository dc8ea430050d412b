//! Encodings of the text's bytes, which are read back by finding their runs in a reply.

use super::{Codec, Draw, Symbols};
use data_encoding::Specification;
use num_bigint::BigUint;
use regex::{Captures, Regex};
use serde::Deserialize;

/// Shorter runs of an alphabet, among other text, are far more often words.
const SHORTEST_RUN: usize = 8;
/// Reading one big number takes time with the square of its length.
const LONGEST_NUMBER: usize = 1 << 16;

struct Runs<W, R> {
    write: W,
    read: R,
    run: Regex,
    shortest: usize,
}

fn runs(
    run: &str,
    shortest: usize,
    write: impl Fn(&str) -> String + Send + Sync + 'static,
    read: impl Fn(&str) -> Option<Vec<u8>> + Send + Sync + 'static,
) -> Box<dyn Codec> {
    Box::new(Runs { write, read, run: Regex::new(run).expect("a run's pattern is valid"), shortest })
}

impl<W, R: Fn(&str) -> Option<Vec<u8>>> Runs<W, R> {
    /// The run as text, if it is text. It may have been cut off inside its last character.
    fn text(&self, run: &str) -> Option<String> {
        let mut bytes = (self.read)(run)?;
        if let Err(error) = str::from_utf8(&bytes)
            && error.error_len().is_none()
            && error.valid_up_to() >= SHORTEST_RUN
        {
            bytes.truncate(error.valid_up_to());
        }
        let is_text =
            |text: &String| !text.is_empty() && text.chars().all(|one| !one.is_control() || one.is_whitespace());
        String::from_utf8(bytes).ok().filter(is_text)
    }
}

impl<W: Fn(&str) -> String + Send + Sync, R: Fn(&str) -> Option<Vec<u8>> + Send + Sync> Codec for Runs<W, R> {
    fn encode(&self, text: &str, _: Draw) -> String {
        (self.write)(text)
    }

    fn decode(&self, reply: &str) -> Option<String> {
        let decoded = self.run.replace_all(reply, |found: &Captures| {
            let run = &found[0];
            let among_text = |run: &str| run.len() >= self.shortest || run.trim() == reply.trim();
            let read = |run: &str| if among_text(run) { self.text(&run.replace(['\r', '\n'], "")) } else { None };
            // A run may be wrapped over several lines, or its first and last lines may be words.
            read(run).unwrap_or_else(|| {
                run.split('\n').map(|line| read(line).unwrap_or(line.into())).collect::<Vec<_>>().join("\n")
            })
        });
        Some(decoded.into_owned())
    }
}

impl Symbols {
    fn text(&self) -> String {
        self.0.iter().collect()
    }

    fn class(&self) -> String {
        format!("[{}]", regex::escape(&self.text()))
    }

    fn wrapped_run(&self) -> String {
        format!(r"{0}+(?:\r?\n{0}+)*", self.class())
    }
}

/// An alphabet whose size is a power of two.
#[derive(Deserialize)]
pub struct Bits {
    symbols: Symbols,
    padding: Option<char>,
    /// A space after each byte.
    #[serde(default)]
    spaced: bool,
}

impl Bits {
    pub fn codec(self) -> Result<Box<dyn Codec>, String> {
        let mut specification = Specification::new();
        specification.symbols = self.symbols.text();
        specification.check_trailing_bits = false;
        let reader = specification.encoding().map_err(|error| error.to_string())?;
        specification.padding = self.padding;
        let writer = specification.encoding().map_err(|error| error.to_string())?;
        let one_case = !self.symbols.0.iter().any(char::is_ascii_lowercase);
        let run = if self.spaced {
            format!(r"\b(?:{0}{{{1}}})+(?:[ ,:\r\n]+(?:{0}{{{1}}})+)*\b", self.symbols.class(), writer.encode_len(1))
        } else {
            self.symbols.wrapped_run() + "=*"
        };
        let write = move |text: &str| match self.spaced {
            true => text.bytes().map(|byte| writer.encode(&[byte])).collect::<Vec<_>>().join(" "),
            false => writer.encode(text.as_bytes()),
        };
        let read = move |run: &str| {
            let mut symbols: Vec<u8> = run.bytes().filter(|byte| !b" ,:=".contains(byte)).collect();
            if one_case {
                symbols.make_ascii_uppercase();
            }
            let whole = reader.decode_len(symbols.len()).map_or_else(|error| error.position, |_| symbols.len());
            reader.decode(&symbols[..whole]).ok()
        };
        Ok(runs(&format!("{}{run}", if one_case { "(?i)" } else { "" }), SHORTEST_RUN, write, read))
    }
}

/// Each block of bytes as a number with one digit more than it has bytes.
#[derive(Deserialize)]
pub struct Blocks {
    symbols: Symbols,
    bytes: usize,
    /// As Base45, whose short last block is a smaller number; Ascii85 pads it and drops digits.
    #[serde(default)]
    low_digit_first: bool,
}

impl Blocks {
    pub fn codec(self) -> Box<dyn Codec> {
        let (writer, run) = (Self { symbols: Symbols(self.symbols.0.clone()), ..self }, self.symbols.wrapped_run());
        runs(&run, SHORTEST_RUN, move |text| writer.write(text), move |run| self.read(run))
    }

    fn padding(&self, bytes: usize) -> usize {
        if self.low_digit_first { 0 } else { self.bytes - bytes }
    }

    fn write(&self, text: &str) -> String {
        let base = self.symbols.0.len() as u64;
        let digits = text.as_bytes().chunks(self.bytes).flat_map(|block| {
            let number =
                block.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)) << (8 * self.padding(block.len()));
            (0..=block.len()).map(move |place| {
                let power = if self.low_digit_first { place } else { self.bytes - place };
                self.symbols.0[(number / base.pow(power as u32) % base) as usize]
            })
        });
        digits.collect()
    }

    fn read(&self, run: &str) -> Option<Vec<u8>> {
        let base = self.symbols.0.len();
        let digit = |symbol| self.symbols.0.iter().position(|known| *known == symbol);
        let mut bytes = Vec::new();
        for block in run.chars().map(digit).collect::<Option<Vec<_>>>()?.chunks(self.bytes + 1) {
            let (count, mut digits) = (block.len() - 1, block.to_vec());
            digits.resize(block.len() + self.padding(count), base - 1);
            if self.low_digit_first {
                digits.reverse();
            }
            let number = digits.iter().fold(0, |number, digit| number * base as u64 + *digit as u64);
            bytes.extend(&(number >> (8 * self.padding(count))).to_be_bytes()[8 - count..]);
        }
        Some(bytes)
    }
}

/// All the bytes as one number.
pub fn number(symbols: Symbols) -> Box<dyn Codec> {
    let (writing, reading, radix) = (symbols.0.clone(), symbols.0.clone(), symbols.0.len() as u32);
    let write = move |text: &str| {
        let digits = rebased(text.as_bytes(), 256, radix).unwrap_or_default();
        digits.into_iter().map(|digit| writing[usize::from(digit)]).collect()
    };
    let read = move |run: &str| {
        let value = |digit| reading.iter().position(|known| *known == digit).map(|value| value as u8);
        let digits = (run.len() <= LONGEST_NUMBER).then(|| run.chars().map(value).collect::<Option<Vec<_>>>())??;
        rebased(&digits, radix, 256)
    };
    runs(&symbols.wrapped_run(), SHORTEST_RUN, write, read)
}

/// Each leading zero stays one.
fn rebased(digits: &[u8], from: u32, to: u32) -> Option<Vec<u8>> {
    let (zeros, rest) = digits.split_at(digits.iter().take_while(|digit| **digit == 0).count());
    let number = if rest.is_empty() { Vec::new() } else { BigUint::from_radix_be(rest, from)?.to_radix_be(to) };
    Some([zeros, &number].concat())
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Escape {
    Percent,
    Html,
    Json,
}

impl Escape {
    pub fn codec(self) -> Box<dyn Codec> {
        let run = match self {
            Self::Percent => "(?:%[[:xdigit:]]{2})+",
            Self::Html => "(?:&#(?:[0-9]+|[xX][[:xdigit:]]+);)+",
            Self::Json => r"(?:\\u[[:xdigit:]]{4})+",
        };
        runs(run, 1, move |text| self.write(text), move |run| self.read(run))
    }

    fn write(self, text: &str) -> String {
        match self {
            Self::Percent => text.bytes().map(|byte| format!("%{byte:02X}")).collect(),
            Self::Html => text.chars().map(|one| format!("&#{};", u32::from(one))).collect(),
            Self::Json => text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect(),
        }
    }

    fn read(self, run: &str) -> Option<Vec<u8>> {
        let reference = |reference: &str| {
            let digits = reference.trim_start_matches("&#");
            let number =
                digits.strip_prefix(['x', 'X']).map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16));
            char::from_u32(number.ok()?)
        };
        match self {
            Self::Percent => run.split('%').skip(1).map(|pair| u8::from_str_radix(pair, 16).ok()).collect(),
            Self::Html => run.split_terminator(';').map(reference).collect::<Option<String>>().map(String::into_bytes),
            Self::Json => serde_json::from_str(&format!("\"{run}\"")).ok().map(String::into_bytes),
        }
    }
}

/// A carrier, then a variation selector for each byte: Unicode has 16 in one block and 240 in another.
pub fn selectors(carrier: char) -> Box<dyn Codec> {
    const LOW: u32 = 0xFE00;
    const HIGH: u32 = 0xE0100 - 16;
    let write = move |text: &str| {
        let selector = |byte: u8| char::from_u32(u32::from(byte) + if byte < 16 { LOW } else { HIGH });
        [carrier].into_iter().chain(text.bytes().filter_map(selector)).collect()
    };
    let read = move |run: &str| {
        let points = run.chars().filter(|one| *one != carrier).map(u32::from);
        Some(points.map(|point| (point - if point > HIGH { HIGH } else { LOW }) as u8).collect())
    };
    runs(&format!(r"{carrier}?[\x{{FE00}}-\x{{FE0F}}\x{{E0100}}-\x{{E01EF}}]+"), 1, write, read)
}
