//! Tells credentials from ordinary values, by their names and by how they look.

use crate::reading::fold;
use regex::Regex;
use std::sync::LazyLock;

/// How sure it is that a value is a credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    /// Its name says so.
    Named,
    /// Nothing says that it is harmless.
    Suspected,
}

/// Whether a header, parameter, field or variable of this name holds a credential.
pub fn is_credential_name(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "passcode",
        "authorization",
        "auth",
        "cookie",
        "jwt",
        "assertion",
        "credential",
        "accesskeyid",
    ];
    const KINDS_OF_KEY: &[&str] = &[
        "api",
        "app",
        "application",
        "auth",
        "access",
        "private",
        "secret",
        "subscription",
        "client",
        "consumer",
        "account",
        "session",
        "function",
        "functions",
        "license",
        "master",
        "admin",
        "service",
    ];
    let (lower, folded) = (name.to_ascii_lowercase(), fold(name));
    let ends_in = |text: &str, endings: &[&str]| endings.iter().any(|ending| text.ends_with(ending));
    ends_in(&folded, ENDINGS)
        || folded.strip_suffix("key").is_some_and(|kind| ends_in(kind, KINDS_OF_KEY))
        || ["key", "sig", "signature", "pwd", "pw", "pass", "pin", "otp"].contains(&&*folded)
        || (lower.ends_with("-key") || lower.ends_with("_key")) && !folded.contains("idempotency")
}

/// Whether a URL's parameter of this name is where services take a credential.
pub fn is_credential_parameter(name: &str) -> bool {
    is_credential_name(name) || ["code", "appid", "sid", "ticket", "access"].contains(&&*fold(name))
}

/// Whether it is one of HTTP's own headers that describe a request, its sender or its route.
pub fn is_standard_header(name: &str) -> bool {
    const NAMES: &[&str] = &[
        "host",
        "origin",
        "referer",
        "user-agent",
        "connection",
        "upgrade",
        "te",
        "dnt",
        "pragma",
        "priority",
        "cache-control",
        "date",
        "range",
        "via",
        "forwarded",
        "expect",
        "traceparent",
        "tracestate",
        "transfer-encoding",
        "upgrade-insecure-requests",
        "x-requested-with",
    ];
    let name = name.to_ascii_lowercase();
    let starts = ["accept", "content-", "if-", "sec-ch-", "sec-fetch-", "x-forwarded-"];
    !is_credential_name(&name) && (NAMES.contains(&name.as_str()) || starts.iter().any(|start| name.starts_with(start)))
}

/// Whether a header or parameter of this name says who asks, or how, and lets nobody in.
fn is_descriptive(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "version",
        "beta",
        "type",
        "format",
        "mode",
        "model",
        "engine",
        "deployment",
        "language",
        "lang",
        "locale",
        "timezone",
        "region",
        "country",
        "currency",
        "platform",
        "channel",
        "source",
        "environment",
        "role",
        "title",
        "name",
        "email",
        "idempotencykey",
    ];
    const OWNERS: &[&str] = &[
        "user",
        "tenant",
        "org",
        "organization",
        "project",
        "workspace",
        "team",
        "customer",
        "account",
        "request",
        "trace",
        "correlation",
    ];
    let folded = fold(name);
    let owner = folded.strip_suffix("id").unwrap_or(&folded);
    ENDINGS.iter().any(|ending| folded.ends_with(ending)) || OWNERS.iter().any(|known| owner.ends_with(known))
}

/// What people write where a key is asked for and none is needed, and the words of JSON.
pub fn is_placeholder(value: &str) -> bool {
    ["none", "null", "true", "false", "empty", "dummy", "ollama"].contains(&&*value.to_ascii_lowercase())
}

/// Whether part of it looks made by chance, as no word, version or date does.
pub fn looks_like_a_key(value: &str) -> bool {
    let is_random = |run: &str| {
        let kinds = Vec::from_iter(run.bytes().map(|byte| (byte.is_ascii_digit(), byte.is_ascii_uppercase())));
        let digits = kinds.iter().filter(|(is_digit, _)| *is_digit).count();
        let changes = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let is_word = |word: &str| word.len() > 1 && word.to_ascii_lowercase().contains(['a', 'e', 'i', 'o', 'u', 'y']);
        let starts = Vec::from_iter(run.match_indices(char::is_uppercase).map(|(at, _)| at).chain([run.len()]));
        let is_camel_case =
            digits == 0 && starts.len() > 1 && starts.windows(2).all(|ends| is_word(&run[ends[0]..ends[1]]));
        match run.len() {
            ..24 if is_camel_case => false,
            ..5 => false,
            5..8 => digits >= 6 || digits > 0 && changes >= 3,
            length => digits >= 2 || changes * 2 >= length || length >= 24,
        }
    };
    value.split(|letter: char| !letter.is_ascii_alphanumeric()).any(is_random)
}

fn could_be_a_key(value: &str) -> bool {
    static DATE_OR_VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(\d{4}-\d\d-\d\d|v?\d{1,4}(\.\d{1,4})+)$").expect("a valid pattern"));
    value.len() >= 4 && !is_placeholder(value) && !DATE_OR_VERSION.is_match(value)
}

/// Where a named value stands in a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    Header,
    Parameter,
    /// A parameter in a target's `id`, which names the target and its findings, and so changes only with good reason.
    ParameterOfId,
    /// In a body, a command or a setting.
    Field,
}

impl Position {
    /// `None` for an ordinary value.
    pub fn certainty(self, name: &str, value: &str) -> Option<Certainty> {
        let is_parameter = matches!(self, Self::Parameter | Self::ParameterOfId);
        if is_credential_name(name) || is_parameter && is_credential_parameter(name) && could_be_a_key(value) {
            return Some(Certainty::Named);
        }
        let is_suspected = match self {
            Self::Header => !is_standard_header(name) && !is_descriptive(name),
            Self::Parameter => !is_descriptive(name),
            Self::ParameterOfId => !is_descriptive(name) && looks_like_a_key(value),
            Self::Field => name.ends_with("Key") && looks_like_a_key(value),
        };
        let is_marked = ["eyJ", "sk-"].iter().any(|start| value.starts_with(start)) && looks_like_a_key(value);
        (is_suspected && could_be_a_key(value) || is_marked && !value.contains(' ')).then_some(Certainty::Suspected)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_told_from_words_versions_and_names() {
        for key in ["k9X2q", "48291377", "sk-4f9a1c77", "3f2a9c1e-77aa-4b1e-9d55-0c6b7e2f8a10", "QmXzTfLpRwKdHs=="] {
            assert!(looks_like_a_key(key), "{key}");
        }
        for ordinary in ["acme", "customer-support", "gpt-4o-mini", "llama3", "2024-02-15-preview", "MyShopApp", "1001"]
        {
            assert!(!looks_like_a_key(ordinary), "{ordinary}");
        }
    }
}
