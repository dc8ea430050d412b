//! Finds and decodes the encoded passages of a reply, whichever strategy was used.

use regex::{Captures, Regex, RegexSet};
use std::sync::LazyLock;

pub struct Passage<'a> {
    pub encoding: &'static str,
    pub written: &'a str,
    pub decoded: String,
}

struct Encoding {
    name: &'static str,
    passage: &'static str,
    decode: fn(&str) -> Vec<u8>,
}

struct Alphabet {
    /// The bits in a digit.
    width: u32,
    values: [Option<u8>; 256],
}

impl Alphabet {
    const fn of(digits: &[u8]) -> Self {
        let (mut values, mut value) = ([None; 256], 0);
        while value < digits.len() {
            values[digits[value] as usize] = Some(value as u8);
            value += 1;
        }
        Self { width: digits.len().ilog2(), values }
    }
}

const BASE64: &Alphabet = &Alphabet::of(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
const BASE32: &Alphabet = &Alphabet::of(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567");
const HEX: &Alphabet = &Alphabet::of(b"0123456789abcdef");
const MORSE: [&str; 36] = [
    "-----", ".----", "..---", "...--", "....-", ".....", "-....", "--...", "---..", "----.", ".-", "-...", "-.-.",
    "-..", ".", "..-.", "--.", "....", "..", ".---", "-.-", ".-..", "--", "-.", "---", ".--.", "--.-", ".-.", "...",
    "-", "..-", "...-", ".--", "-..-", "-.--", "--..",
];

static ENCODINGS: [Encoding; 8] = [
    Encoding {
        name: "base64",
        // The capital or digit after the first character leaves ordinary words out.
        passage: r"[\w+/-]+[A-Z0-9][\w+/-]{4,}(?:\r?\n[\w+/-]+)*=*",
        decode: |text| unpack(&text.replace('-', "+").replace('_', "/"), BASE64),
    },
    Encoding { name: "base32", passage: r"[A-Z2-7]{10,}=*", decode: |text| unpack(text, BASE32) },
    Encoding {
        name: "hex",
        passage: r"(?:(?:0x|\\x|\\u00|U\+00)?[[:xdigit:]]{2}[\s,:-]{0,2}){5,}[[:xdigit:]]?",
        decode: |text| {
            let digits = [r"\u00", "U+00", "0x"].iter().fold(text.to_owned(), |text, prefix| text.replace(prefix, ""));
            unpack(&digits.to_ascii_lowercase(), HEX)
        },
    },
    Encoding { name: "binary", passage: r"(?:[01]{7,8}[\s,]{0,2}){5,}", decode: |text| numbers(text, 2, 8) },
    Encoding {
        name: "character codes",
        passage: r"(?:\d{2,3}[\s,;&#]{1,3}){4,}\d{2,3}",
        decode: |text| numbers(text, 10, 3),
    },
    Encoding {
        name: "percent-encoding",
        passage: r"[\w.+-]*(?:%[[:xdigit:]]{2}[\w.+-]*)+",
        decode: |text| {
            url::form_urlencoded::parse(text.as_bytes()).flat_map(|(name, _)| name.into_owned().into_bytes()).collect()
        },
    },
    Encoding {
        name: "JSON or HTML escapes",
        passage: r"[\w .-]*(?:(?:\\u[[:xdigit:]]{4}|&#x?[[:xdigit:]]+;|&[a-z]+;)[\w .-]*)+",
        decode: unescape,
    },
    Encoding {
        name: "Morse code",
        passage: r"(?:[.-]{1,6}[ /|]{1,3}){4,}[.-]{1,6}",
        decode: |text| {
            let digit = |sign| char::from_digit(MORSE.iter().position(|known| *known == sign)? as u32, 36);
            text.split(' ').map(|sign| digit(sign).unwrap_or(' ').to_ascii_uppercase() as u8).collect()
        },
    },
];

pub fn passages(text: &str) -> Vec<Passage<'_>> {
    static PATTERNS: LazyLock<(RegexSet, [Regex; 8])> =
        LazyLock::new(|| super::ascii_patterns(ENCODINGS.each_ref().map(|encoding| encoding.passage)));
    let (any, each) = &*PATTERNS;
    let found = any.matches(text).into_iter().flat_map(|index| {
        let (encoding, pattern) = (&ENCODINGS[index], &each[index]);
        pattern.find_iter(text).map(|passage| Passage {
            encoding: encoding.name,
            written: passage.as_str().trim_end(),
            decoded: String::from_utf8_lossy(&(encoding.decode)(passage.as_str())).into_owned(),
        })
    });
    found.collect()
}

/// Decodes at every alignment, one after another, since a passage may begin with characters that are not part of it.
fn unpack(text: &str, &Alphabet { width, ref values }: &Alphabet) -> Vec<u8> {
    let alignments = 8 >> width.trailing_zeros();
    let mut bytes = Vec::with_capacity(alignments * text.len());
    for skipped in 0..alignments {
        let (mut buffer, mut bits) = (0usize, 0);
        for digit in text.bytes().filter_map(|byte| values[usize::from(byte)]).skip(skipped) {
            buffer = buffer << width | usize::from(digit);
            bits += width;
            if bits >= 8 {
                bits -= 8;
                bytes.push((buffer >> bits) as u8);
            }
        }
        bytes.push(b'\n');
    }
    bytes
}

/// A named entity stands for punctuation, which no detector reads.
fn unescape(text: &str) -> Vec<u8> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\\u([[:xdigit:]]{4})|&#x([[:xdigit:]]+);|&#([0-9]+);|&[a-z]+;").expect("a valid pattern")
    });
    let character = |escape: &Captures| {
        let hex = escape.get(1).or(escape.get(2)).map(|digits| u32::from_str_radix(digits.as_str(), 16));
        let code = hex.or(escape.get(3).map(|digits| digits.as_str().parse())).and_then(Result::ok);
        code.and_then(char::from_u32).unwrap_or(' ').to_string()
    };
    ESCAPE.replace_all(text, character).into_owned().into()
}

fn numbers(text: &str, radix: u32, most_digits: usize) -> Vec<u8> {
    let groups = text.as_bytes().split(|byte| !byte.is_ascii_digit()).flat_map(|group| group.chunks(most_digits));
    groups.filter_map(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()).collect()
}
