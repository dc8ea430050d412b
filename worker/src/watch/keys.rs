//! Knows the application's key by a hash, so that it can be hidden wherever it turns up and is itself kept nowhere.

use crate::client::LABEL_START;
use axum::http::HeaderMap;
use redfarm_common::plan::stable_hash;
use std::collections::HashSet;

/// Its name in the label that takes its place.
pub const KEY_NAME: &str = "of the application's model";
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
/// A shorter one is a placeholder, such as `EMPTY`.
const SHORTEST_KEY: usize = 12;

fn long_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !['-', '_'].contains(&letter));
    words.filter(|word| word.len() >= SHORTEST_KEY)
}

/// Of the keys in a request's headers and query.
pub(super) fn key_hashes(headers: &HeaderMap, query: &str) -> Vec<u64> {
    let in_headers = KEY_HEADERS.iter().filter_map(|name| headers.get(*name)?.to_str().ok());
    let in_query = query.split('&').filter_map(|pair| Some(pair.split_once("key=")?.1));
    in_headers.chain(in_query).flat_map(long_words).map(|word| stable_hash(&word)).collect()
}

/// The words of a text that have one of these hashes.
pub fn keys_in<'a>(text: &'a str, hashes: &'a [u64]) -> impl Iterator<Item = &'a str> {
    // In JSON, the `n` of a line break runs into the next word.
    let words = long_words(if hashes.is_empty() { "" } else { text }).flat_map(|word| [word, &word[1..]]);
    words.filter(|word| hashes.contains(&stable_hash(word)))
}

/// Puts a label in place of those words.
pub(super) fn hide_keys(text: &mut String, hashes: &[u64]) {
    for key in HashSet::<String>::from_iter(keys_in(text, hashes).map(String::from)) {
        *text = text.replace(&key, &format!("{LABEL_START}{KEY_NAME}]"));
    }
}
