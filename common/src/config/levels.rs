//! Reads a config from its top, where a key that belongs one level further down is an error.

use super::Redteam;
use crate::provider::{CallSettings, HttpSettings, ModelSettings};
use crate::reading::{Fault, Place, Reader, UNDER_REDTEAM, keys};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

const PROVIDERS: [&str; 5] = ["targets", "providers", "provider", "judge", "secondJudge"];

const READER: Reader = Reader { home_of };

fn home_of(key: &str, parent: &Place) -> Option<&'static str> {
    let (keys, home) = match parent.keys().next_back() {
        None => (keys::<Redteam>(), UNDER_REDTEAM),
        Some(name) if PROVIDERS.contains(&name) => {
            ([keys::<CallSettings>(), keys::<ModelSettings>(), keys::<HttpSettings>()].concat(), "under `config`")
        }
        Some(_) => return None,
    };
    keys.iter().any(|known| known == key).then_some(home)
}

/// Reads `value`, which stands at `place`. An unknown key is an error if misspelt or misplaced, else a warning.
pub fn read<T: DeserializeOwned + JsonSchema>(
    value: &Value,
    place: &Place,
    warnings: &mut Vec<Fault>,
) -> Result<T, Fault> {
    READER.read(value, place, warnings)
}

/// As [`read`], for a `T` that refuses unknown keys itself.
pub fn read_strictly<T: DeserializeOwned + JsonSchema>(value: &Value, place: &Place) -> Result<T, Fault> {
    READER.read_strictly(value, place)
}

/// Accounts for a key that nothing reads.
pub fn unread_key<'a>(
    key: &str,
    known: impl IntoIterator<Item = &'a str>,
    parent: &Place,
    warnings: &mut Vec<Fault>,
) -> Result<(), Fault> {
    READER.unread_key(key, known, parent, warnings)
}
