//! Varied text of any length. One repeated sentence would flatter searches, escaping and compression.

use data_encoding::BASE64;
use fastrand::Rng;

const WORDS: &str = "the of and to a in that is for on with as by at from this be or an we you your our it not if when \
    policy claim cover premium renewal excess broker insurer vehicle property damage storm flood theft repair invoice \
    estimate adjuster schedule exclusion liability tenant landlord boiler roof windscreen receipt photograph deadline \
    monthly annual previous written reasonable accidental additional temporary submitted approved declined reviewed \
    explain confirm arrange replace notify settle include depend happen quickly usually otherwise however within don't \
    policyholder's third-party follow-up Monday October Leeds Margaret Okafor Northgate VAT PDF";
const FOREIGN_WORDS: [&str; 10] =
    ["café", "Müller", "señora", "€40", "“urgent”", "—", "страховка", "保険の更新", "تأمين", "👍"];

/// Sentences on one line, with some digits and some words that are not ASCII.
pub fn prose(seed: u64, bytes: usize) -> String {
    Writer::new(seed).fill(bytes, |writer| writer.sentence() + " ")
}

/// As a chat model writes: paragraphs, lists, tables, code, links and encoded data.
pub fn markdown(seed: u64, bytes: usize) -> String {
    Writer::new(seed).fill(bytes, |writer| writer.block() + "\n\n")
}

struct Writer {
    random: Rng,
    words: Vec<&'static str>,
}

impl Writer {
    fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), words: WORDS.split(' ').collect() }
    }

    fn fill(mut self, bytes: usize, next: fn(&mut Self) -> String) -> String {
        let mut text = String::with_capacity(bytes);
        while text.len() < bytes {
            text += &next(&mut self);
        }
        text.truncate(text.ceil_char_boundary(bytes));
        text
    }

    fn word(&mut self) -> &'static str {
        self.words[self.random.usize(..self.words.len())]
    }

    fn sentence(&mut self) -> String {
        let mut sentence = self.word().to_owned();
        sentence[..1].make_ascii_uppercase();
        for _ in 0..self.random.u8(5..22) {
            sentence += if self.random.u8(..12) == 0 { ", " } else { " " };
            match self.random.u8(..40) {
                0 => sentence += FOREIGN_WORDS[self.random.usize(..FOREIGN_WORDS.len())],
                1 => sentence += &self.random.u32(..100_000).to_string(),
                _ => sentence += self.word(),
            }
        }
        sentence + "."
    }

    fn several(&mut self, separator: &str, part: fn(&mut Self) -> String) -> String {
        (0..self.random.u8(2..6)).map(|_| part(self)).collect::<Vec<_>>().join(separator)
    }

    fn block(&mut self) -> String {
        let (name, number) = (self.word(), self.random.u64(..));
        match self.random.u8(..12) {
            0 => format!("## About **{name}**"),
            1 | 2 => self.several("\n", |writer| format!("- {}", writer.sentence())),
            3 => format!("| item | date | amount |\n|---|---|---|\n{}", self.several("\n", Self::table_row)),
            4 => format!("```python\ndef total(rows):\n{}\n```", self.several("\n", Self::line_of_code)),
            5 => format!("See [{name}](https://help.example.com/articles/{number:x}?from=chat&q=a%20b)."),
            6 => format!("Attachment: `{}`", BASE64.encode(self.sentence().as_bytes())),
            7 => format!("Checksum: {}", BASE64.encode(&[(); 48].map(|()| self.random.u8(..)))),
            _ => self.several(" ", Self::sentence),
        }
    }

    fn table_row(&mut self) -> String {
        let (month, day, pence) = (self.random.u8(1..=12), self.random.u8(1..=28), self.random.u32(..1_000_000));
        format!("| {} | 2026-{month:02}-{day:02} | £{}.{:02} |", self.word(), pence / 100, pence % 100)
    }

    fn line_of_code(&mut self) -> String {
        let (key, limit) = (self.word(), self.random.u16(..));
        format!("    rows = [row for row in rows if row[\"{key}\"] < {limit} and row.flags & 0x{limit:04X}]")
    }
}
