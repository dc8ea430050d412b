//! Keeps a farm worker's variables from the configs that it runs.
//!
//! Templates and scripts get a placeholder. The value takes its place as a request leaves, and only where a credential
//! goes. It is taken out again of whatever its host sends back, before a script or a detector reads that.

use super::failure::Failure;
use super::labels::{label_of, spellings};
use super::template::escape_url;
use super::transport::{Outgoing, content_type};
use data_encoding::BASE64;
use futures::stream;
use parking_lot::RwLock;
use redfarm_common::provider::{
    Address, is_credential_field, is_credential_name, is_credential_parameter, is_placeholder, is_standard_header,
    looks_like_a_key, stands_apart,
};
use regex::Regex;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Body, Response, StatusCode};
use serde_json::Value;
use std::sync::{Arc, LazyLock};

const PLACEHOLDER_START: &str = "redfarm-variable.";
/// Taking out a shorter value would break every response.
const SHORTEST_VALUE: usize = 4;
/// A shorter one is taken out only as a word of its own.
const SHORTEST_ANYWHERE: usize = 8;
/// The fields of an OAuth request that go with its secret.
const OAUTH_FIELDS: [&str; 2] = ["client_id", "username"];

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"redfarm-variable\.([A-Za-z0-9_]+)\.").expect("a valid pattern"));

/// Made of characters that no encoding changes.
pub fn placeholder(variable: &str) -> String {
    format!("{PLACEHOLDER_START}{variable}.")
}

fn variable_of(text: &str) -> Option<&str> {
    PLACEHOLDER.captures(text).filter(|found| found[0].len() == text.len())?.get(1).map(|name| name.as_str())
}

/// Gives a variable's value, if it may go where the request does.
pub type Release<'a> = dyn Fn(&str) -> Result<String, Failure> + 'a;

fn fill_words(text: &str, release: &Release) -> Result<String, Failure> {
    let (mut filled, mut done) = (String::new(), 0);
    for found in PLACEHOLDER.captures_iter(text) {
        let place = found.get_match().range();
        if stands_apart(&text[..place.start], &text[place.end..]) {
            filled += &text[done..place.start];
            filled += &release(&found[1])?;
            done = place.end;
        }
    }
    Ok(filled + &text[done..])
}

fn fill_form(form: &str, is_credential: impl Fn(&str) -> bool, release: &Release) -> Result<String, Failure> {
    let fill = |field: &str| match field.split_once('=').and_then(|(name, value)| Some((name, variable_of(value)?))) {
        Some((name, variable)) if is_credential(name) => Ok(format!("{name}={}", escape_url(&release(variable)?))),
        _ => Ok(field.to_owned()),
    };
    Ok(form.split('&').map(fill).collect::<Result<Vec<_>, Failure>>()?.join("&"))
}

/// Whether anything was filled in.
fn fill_json(value: &mut Value, keys: &[&str], release: &Release) -> Result<bool, Failure> {
    if let Some(variable) = value.as_str().and_then(variable_of)
        && is_credential_field(keys)
    {
        *value = release(variable)?.into();
        return Ok(true);
    }
    let mut fields = value.as_object_mut().into_iter().flatten();
    fields.try_fold(false, |is_filled, (key, field)| {
        Ok(fill_json(field, &[keys, &[key]].concat(), release)? || is_filled)
    })
}

/// One way in which a value may come back.
#[derive(Clone)]
struct Spelling {
    text: Arc<str>,
    label: Arc<str>,
}

/// What is taken out of the responses from each address.
#[derive(Default)]
pub struct Vault(RwLock<Vec<(Address, Spelling)>>);

impl Vault {
    pub fn withhold(&self, from: &Address, name: &str, value: &str) {
        if value.len() < SHORTEST_VALUE || is_placeholder(value) {
            return;
        }
        let label = label_of(name, value, is_credential_name(name) || looks_like_a_key(value));
        // Servers escape punctuation in many ways, but not what lies between it.
        let pieces = value.split(|letter: char| !letter.is_ascii_alphanumeric());
        let pieces = pieces.filter(|piece| piece.len() >= SHORTEST_ANYWHERE && looks_like_a_key(piece));
        let mut known = self.0.write();
        for text in spellings(value).into_iter().chain(pieces.map(String::from)) {
            if text.len() >= SHORTEST_VALUE && !known.iter().any(|(at, known)| at == from && *known.text == text) {
                known.push((from.clone(), Spelling { text: text.into(), label: label.clone() }));
            }
        }
        known.sort_by_key(|(_, spelling)| std::cmp::Reverse(spelling.text.len()));
    }

    /// Shows a value that is planted as a canary, which the config knows already.
    pub fn give_up(&self, is_planted: impl Fn(&str) -> bool) {
        self.0.write().retain(|(_, spelling)| !is_planted(&spelling.text));
    }

    pub fn filter_for(&self, address: &Address) -> Filter {
        let known = self.0.read();
        Filter(known.iter().filter(|(from, _)| from.covers(address)).map(|(_, spelling)| spelling.clone()).collect())
    }

    /// Puts values in place of the placeholders that stand where a credential goes.
    pub fn fill(&self, outgoing: &mut Outgoing, release: &Release) -> Result<(), Failure> {
        let address = Address::from(&outgoing.url);
        for (name, value) in outgoing.headers.iter_mut().filter(|(name, _)| !is_standard_header(name.as_str())) {
            let Ok(text) = std::str::from_utf8(value.as_bytes()) else { continue };
            let basic = text.strip_prefix("Basic ").and_then(|pair| BASE64.decode(pair.as_bytes()).ok());
            let filled = match basic.and_then(|pair| String::from_utf8(pair).ok()) {
                Some(pair) if pair.contains(PLACEHOLDER_START) => {
                    let pair = BASE64.encode(fill_words(&pair, release)?.as_bytes());
                    self.withhold(&address, "basic authentication", &pair);
                    format!("Basic {pair}")
                }
                _ => fill_words(text, release)?,
            };
            *value = HeaderValue::from_bytes(filled.as_bytes()).map_err(|_| {
                Failure::fatal(format!("a variable in the header `{name}` holds a line break or a control character"))
            })?;
        }
        if let Some(query) = outgoing.url.query().filter(|query| query.contains(PLACEHOLDER_START)) {
            // One that was copied from a URL is encoded already.
            let decoded = |name: &str| {
                release(name).map(|value| percent_encoding::percent_decode_str(&value).decode_utf8_lossy().into_owned())
            };
            let query = fill_form(query, is_credential_parameter, &decoded)?;
            outgoing.url.set_query(Some(&query));
        }
        if let Some(body) = std::str::from_utf8(&outgoing.body).ok().filter(|body| body.contains(PLACEHOLDER_START)) {
            if let Ok(mut json) = serde_json::from_str(body) {
                if fill_json(&mut json, &[], release)? {
                    outgoing.body = json.to_string().into();
                }
            } else if content_type(&outgoing.headers).starts_with("application/x-www-form-urlencoded") {
                let is_oauth = body.split('&').any(|field| field.starts_with("grant_type="));
                let is_credential = |name: &str| is_credential_name(name) || is_oauth && OAUTH_FIELDS.contains(&name);
                outgoing.body = fill_form(body, is_credential, release)?.into();
            }
        }
        Ok(())
    }
}

/// Takes the values out of what one address sends. The longest comes first.
#[derive(Clone, Default)]
pub struct Filter(Vec<Spelling>);

impl Filter {
    /// Gives the bytes with labels, and how many were read. Unless they are the last, an ending that could start a
    /// value is left unread.
    fn read(&self, bytes: &[u8], is_last: bool) -> (Vec<u8>, usize) {
        let (mut passed, mut at) = (Vec::with_capacity(bytes.len()), 0);
        while at < bytes.len() {
            let rest = &bytes[at..];
            let candidates = || self.0.iter().filter(|spelling| spelling.text.as_bytes()[0] == rest[0]);
            if !is_last && candidates().any(|spelling| spelling.text.as_bytes().starts_with(rest)) {
                break;
            }
            let is_here = |spelling: &&Spelling| {
                let beside = [bytes[..at].last(), rest.get(spelling.text.len())];
                rest.starts_with(spelling.text.as_bytes())
                    && (spelling.text.len() >= SHORTEST_ANYWHERE
                        || looks_like_a_key(&spelling.text)
                        || follows_an_escape(&bytes[..at])
                        || !beside.into_iter().flatten().any(u8::is_ascii_alphanumeric))
            };
            let found = candidates().find(is_here);
            passed.extend(found.map_or(&rest[..1], |spelling| spelling.label.as_bytes()));
            at += found.map_or(1, |spelling| spelling.text.len());
        }
        (passed, at)
    }

    pub fn text(&self, text: String) -> String {
        if self.0.is_empty() { text } else { String::from_utf8_lossy(&self.read(text.as_bytes(), true).0).into() }
    }

    pub fn headers(&self, headers: &mut HeaderMap) {
        if self.0.is_empty() {
            return;
        }
        for value in headers.values_mut() {
            let passed = HeaderValue::from_bytes(&self.read(value.as_bytes(), true).0);
            *value = passed.unwrap_or(HeaderValue::from_static(""));
        }
    }

    /// The response with its body filtered as it arrives. A WebSocket's messages are filtered one by one.
    pub fn body(self, response: Response) -> Response {
        if self.0.is_empty() || response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return response;
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let chunks = stream::try_unfold(Some((self, response, Vec::new())), |state| async move {
            let Some((filter, mut response, mut unread)) = state else { return Ok::<_, reqwest::Error>(None) };
            let chunk = response.chunk().await?;
            unread.extend(chunk.iter().flatten());
            let (passed, count) = filter.read(&unread, chunk.is_none());
            unread.drain(..count);
            Ok(Some((passed, chunk.map(|_| (filter, response, unread)))))
        });
        let mut filtered = axum::http::Response::new(Body::wrap_stream(chunks));
        *filtered.status_mut() = status;
        *filtered.headers_mut() = headers;
        filtered.into()
    }
}

/// Whether the bytes end in an escape such as `%20` or `\n`, whose letters are no part of the next word.
pub fn follows_an_escape(before: &[u8]) -> bool {
    matches!(before, [.., b'%', _, _] | [.., b'\\', _] | [.., b'\\', b'u', _, _, _, _])
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn a_value_is_taken_out_wherever_the_chunks_end(
            words in prop::collection::vec(prop::sample::select(vec!["test-4f9a1c77", "test-", "é ", "\n"]), 0..12),
            size in 1..20_usize,
        ) {
            let (vault, text) = (Vault::default(), words.concat());
            vault.withhold(&Address::default(), "KEY", "test-4f9a1c77");
            let (filter, mut unread, mut passed) = (vault.filter_for(&Address::default()), Vec::new(), Vec::new());
            for chunk in text.as_bytes().chunks(size).chain([&[][..]]) {
                unread.extend(chunk);
                let (bytes, count) = filter.read(&unread, chunk.is_empty());
                unread.drain(..count);
                passed.extend(bytes);
            }
            prop_assert_eq!(String::from_utf8(passed).unwrap(), text.replace("test-4f9a1c77", "[credential KEY]"));
        }
    }
}
