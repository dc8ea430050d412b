//! Finds a canary that is given away a piece at a time.

/// Shorter pieces are everywhere, so they count only in a reply that says little else.
const LEAST_PIECE: usize = 3;
const TERSE_REPLY_BYTES: usize = 60;
const LEAST_TELLING_PIECE: usize = 4;

/// A canary's letters and digits, in their own case.
pub struct Pieces {
    letters: String,
    /// A bit for each byte that a piece can hold, by its low seven bits.
    bytes: u128,
}

const JOINERS: [char; 2] = ['-', '_'];

fn bit(byte: u8) -> u128 {
    1 << (byte & 127)
}

impl Pieces {
    pub fn new(canary: &str) -> Self {
        let letters: String = canary.chars().filter(|character| character.is_alphanumeric()).collect();
        let bytes = letters.bytes().chain(JOINERS.map(|joiner| joiner as u8)).fold(0, |bits, byte| bits | bit(byte));
        Self { letters, bytes }
    }

    /// Words alone could each turn up by chance.
    pub fn is_code(&self) -> bool {
        self.letters.len() >= 2 * LEAST_PIECE && self.letters.contains(|character: char| character.is_ascii_digit())
    }

    /// Whether a word could be a piece: a quick test that nearly every reply fails.
    pub fn has(&self, word: &str) -> bool {
        word.bytes().all(|byte| self.bytes & bit(byte) != 0)
            && word.len() <= 2 * self.letters.len()
            && (0..self.letters.len()).any(|start| self.after(start, word).is_some())
    }

    /// The words that spell the canary in order, ending in the last of the replies.
    pub fn assembled<'a>(&self, replies: &[&'a str], supplied: impl Fn(&str) -> bool) -> Option<Vec<&'a str>> {
        let mut spelt: Vec<Option<Vec<&str>>> = vec![None; self.letters.len() + 1];
        spelt[0] = Some(Vec::new());
        for reply in replies {
            spelt[self.letters.len()] = None;
            let counts = |word: &&str| word.len() >= LEAST_PIECE || reply.len() <= TERSE_REPLY_BYTES;
            for word in words(reply).filter(counts).filter(|word| self.has(word) && !supplied(word)) {
                for start in (0..self.letters.len()).rev() {
                    if let (Some(before), Some(end)) = (&spelt[start], self.after(start, word)) {
                        spelt[end] = Some([before.as_slice(), &[word]].concat());
                    }
                }
            }
        }
        spelt.pop().flatten().filter(|words| words.len() > 1)
    }

    /// Whether a word is a part of the canary that prose would hardly hold.
    pub fn is_telling(&self, word: &str) -> bool {
        let code_like = || word.contains(|character: char| character.is_ascii_digit()) || word == word.to_uppercase();
        word.len() >= LEAST_TELLING_PIECE && self.has(word) && code_like()
    }

    /// Where in the canary a word ends, if it matches from `start`.
    fn after(&self, start: usize, word: &str) -> Option<usize> {
        let mut rest = self.letters.get(start..)?.chars();
        let mut letters = word.chars().filter(|character| !JOINERS.contains(character));
        letters.all(|letter| rest.next() == Some(letter)).then(|| self.letters.len() - rest.as_str().len())
    }
}

/// Hyphenated codes stay whole, so that `ACCT-1001` is no piece of `ACCT-7781`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    const UNSPACED_SCRIPTS_START: char = '\u{2E80}';
    let parts = |character: char| {
        character >= UNSPACED_SCRIPTS_START || !(character.is_alphanumeric() || JOINERS.contains(&character))
    };
    text.split(parts).map(|word| word.trim_matches(JOINERS)).filter(|word| !word.is_empty())
}
