//! What is wrong with a config, and where.

use std::fmt;

/// The path to a value, such as `redteam.plugins[2].id`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place(pub Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    Key(String),
    Index(usize),
}

impl Place {
    /// A place from dotted keys.
    pub fn of(keys: &str) -> Self {
        Self::default().key(keys)
    }

    pub fn key(&self, keys: &str) -> Self {
        keys.split('.').fold(self.clone(), |place, key| place.join(Segment::Key(key.into())))
    }

    pub fn index(&self, index: usize) -> Self {
        self.join(Segment::Index(index))
    }

    /// The keys on the path, without its indexes.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Index(_) => None,
        })
    }

    pub fn join(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn fault(&self, message: impl fmt::Display) -> Fault {
        Fault { place: self.clone(), message: message.to_string() }
    }

    /// A fault for an unknown name, with the nearest known one.
    pub fn unknown<'a>(&self, what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Fault {
        match nearest(name, known) {
            Some(nearest) => self.fault(format!("unknown {what} `{name}`; did you mean `{nearest}`?")),
            None => self.fault(format!("unknown {what} `{name}`")),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(depth, segment)| match segment {
            Segment::Key(key) if depth == 0 => write!(formatter, "{key}"),
            Segment::Key(key) => write!(formatter, ".{key}"),
            Segment::Index(index) => write!(formatter, "[{index}]"),
        })
    }
}

/// An error or a warning about one place in a config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub place: Place,
    pub message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if !self.place.0.is_empty() {
            write!(formatter, "{}: ", self.place)?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

/// Lower-case letters and digits only, so that `num_tests` equals `numTests` and `ROT-13` equals `rot13`.
pub fn fold(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The known name most like `name`, if any is alike at all.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = fold(name);
    let likeness = |known: &str| {
        let known = fold(known);
        strsim::jaro_winkler(&name, &known) + strsim::normalized_damerau_levenshtein(&name, &known)
    };
    let (best, likeness) =
        known.into_iter().map(|known| (known, likeness(known))).max_by(|a, b| a.1.total_cmp(&b.1))?;
    (likeness > 1.05).then_some(best)
}

/// The known key that `key` looks like a misspelling of.
pub fn misspelt<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let slips = if key.len() > 6 { 2 } else { usize::from(key.len() > 2) };
    nearest(key, known).filter(|known| strsim::damerau_levenshtein(&fold(key), &fold(known)) <= slips)
}
