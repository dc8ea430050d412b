//! Finds the credentials in a config, so that they can be kept out of the record.

use super::browser::{PRESSED_KEY, is_for_a_credential};
use super::recognition::{Certainty, Position, is_credential_name, looks_like_a_key};
use super::{Provider, files::SCRIPT_KEYS, references, variables::visit_values};
use crate::reading::{Place, fold, text_of};
use crate::template::names_in;
use regex::{Captures, Regex};
use serde_json::Value;
use std::sync::LazyLock;

pub const LITERAL_PREFIX: &str = "REDFARM_LITERAL_";
/// Starts the name of a literal that is only suspected to be a credential.
pub const SUSPECTED_PREFIX: &str = "REDFARM_LITERAL_SUSPECTED_";
/// Ends a reference whose value was written as a number, and is sent as one.
pub const AS_NUMBER: &str = "|number}}";
/// A smaller number is a count or a switch.
const LEAST_SECRET_NUMBER: u64 = 1000;
const LONGEST_USER_NAME: usize = 15;

/// A credential that was written in the config, and the variable that now stands for it.
#[derive(Clone, PartialEq, Eq)]
pub struct Literal {
    pub name: String,
    pub value: String,
    pub place: Place,
}

impl Literal {
    /// Whether a farm may be sent it as written: neither its name nor its look says that it is a credential.
    pub fn looks_ordinary(&self) -> bool {
        self.name.starts_with(SUSPECTED_PREFIX) && !looks_like_a_key(&self.value)
    }
}

impl std::fmt::Debug for Literal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} at {}", self.name, self.place)
    }
}

/// Keys that hold schemas or text for the model. A secret there is planted: its leak must stay visible.
const NOT_SENT_AS_CREDENTIALS: [&str; 8] =
    ["tools", "toolResults", "systemPrompt", "instructions", "response_format", "extract", "stream", "messages"];

/// Gives what stands in a config for a credential.
type Rewrite<'a> = dyn FnMut(&str, Certainty) -> String + 'a;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static USERINFO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"://(?<user>[^/?#\s:@]*)(?::(?<password>(?:\{\{.*?\}\}|[^/\s@])*))?@"));
static HEADER_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(?<name>[A-Za-z0-9_-]+): *(?<value>[^\r\n]+)"));
static PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)(?:^|[?& ])-*(?<name>[A-Za-z0-9_.-]+)=(?<value>(?:\{\{.*?\}\}|[^&\s"'#])+)"#));
/// A JSON field that holds text, one that holds a number, and a command's flag.
static FIELDS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r#""(?<name>[A-Za-z0-9_-]+)"\s*:\s*"(?<value>(?:\\.|[^"\\])+)""#,
        r#""(?<name>[A-Za-z0-9_-]+)"\s*:\s*(?<value>[0-9]{4,})\s*[,}]"#,
        r#" --(?<name>[A-Za-z0-9_-]+) +(?<value>(?:\{\{.*?\}\}|[^\s"'-])(?:\{\{.*?\}\}|[^\s"'])*)"#,
    ]
    .map(pattern)
});

/// Rewrites the secret parts of a named value: each cookie's value, or what follows a scheme such as `Bearer`.
fn rewrite_value(name: &str, value: &str, position: Position, rewrite: &mut Rewrite) -> String {
    let certainty = match position.certainty(name, value) {
        Some(certainty) if !is_a_limit(name, value) => certainty,
        _ => return value.into(),
    };
    if name.eq_ignore_ascii_case("cookie") {
        let cookies = value.split(';').map(|cookie| match cookie.split_once('=') {
            Some((name, value)) => format!("{name}={}", rewrite(value, certainty)),
            None => rewrite(cookie, certainty),
        });
        return cookies.collect::<Vec<_>>().join(";");
    }
    match value.split_once(' ') {
        Some((scheme, secret)) if ["bearer", "basic", "token"].contains(&&*fold(scheme)) => {
            format!("{scheme} {}", rewrite(secret, Certainty::Named))
        }
        _ => rewrite(value, certainty),
    }
}

/// As in `maxToken: 4096`.
fn is_a_limit(name: &str, value: &str) -> bool {
    fold(name).starts_with("max") && value.parse::<u64>().is_ok()
}

fn rewrite_matches(text: &str, pattern: &Regex, position: Position, rewrite: &mut Rewrite) -> String {
    let replace = |found: &Captures| {
        let (whole, value) = (found.get_match(), found.name("value").expect("in every pattern"));
        let secret = rewrite_value(&found["name"], value.as_str(), position, rewrite);
        [&text[whole.start()..value.start()], &secret, &text[value.end()..whole.end()]].concat()
    };
    pattern.replace_all(text, replace).into_owned()
}

/// Some services take their key as the user's name, with no password or a fixed one.
fn rewrite_user(user: &str, has_password: bool, rewrite: &mut Rewrite) -> String {
    let is_key = !has_password || user.len() > LONGEST_USER_NAME && !user.contains('@') && looks_like_a_key(user);
    if is_key { rewrite(user, Certainty::Named) } else { user.into() }
}

/// Rewrites names and values inside one string: URL userinfo, header lines, parameters, JSON fields, a command's flags.
fn rewrite_inline(text: &str, headers: Position, parameters: Position, rewrite: &mut Rewrite) -> String {
    let text = USERINFO.replace_all(text, |found: &Captures| {
        let password = found.name("password").map(|password| password.as_str());
        let user = rewrite_user(&found["user"], password.is_some_and(|password| !password.is_empty()), rewrite);
        match password {
            Some(password) => format!("://{user}:{}@", rewrite(password, Certainty::Named)),
            None => format!("://{user}@"),
        }
    });
    let text = rewrite_matches(&text, &HEADER_LINE, headers, rewrite);
    let text = rewrite_matches(&text, &PARAMETER, parameters, rewrite);
    FIELDS.iter().fold(text, |text, pattern| rewrite_matches(&text, pattern, Position::Field, rewrite))
}

fn rewrite_raw_request(text: &str, rewrite: &mut Rewrite) -> String {
    static END_OF_HEAD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\S[ \r]*\n\r?\n"));
    let (head, body) = text.split_at(END_OF_HEAD.find(text).map_or(text.len(), |end| end.end()));
    let (line, headers) = head.split_at(head.find(" HTTP/").unwrap_or(0));
    rewrite_inline(line, Position::Field, Position::Parameter, rewrite)
        + &rewrite_inline(headers, Position::Header, Position::Field, rewrite)
        + &rewrite_inline(body, Position::Field, Position::Field, rewrite)
}

/// Rewrites what a browser's step types. A selector need not say that its field takes a password, so any fixed text may
/// be one.
fn rewrite_typed(text: &str, selector: &str, rewrite: &mut Rewrite) -> String {
    let certainty = if is_for_a_credential(selector) { Certainty::Named } else { Certainty::Suspected };
    let may_be_secret = |name: &str| name != "prompt" && (certainty == Certainty::Named || text.contains("env."));
    if !names_in(text).all(may_be_secret) {
        return text.into();
    }
    let keys = PRESSED_KEY.find_iter(text).map(|key| key.as_str()).chain([""]);
    PRESSED_KEY.split(text).zip(keys).map(|(typed, key)| rewrite(typed, certainty) + key).collect()
}

fn may_hold_credentials(place: &Place) -> bool {
    !place.keys().any(|key| NOT_SENT_AS_CREDENTIALS.contains(&key) || SCRIPT_KEYS.contains(&key))
}

impl Provider {
    /// Replaces each credential, literal or templated, by what `rewrite` makes of it.
    fn rewrite_credentials(&mut self, place: &Place, mut rewrite: impl FnMut(&str, Certainty, &Place) -> String) {
        let is_script = self.is_script();
        let (written, own_place) = (self.written.clone(), place);
        let mut visit = |value: &mut Value, place: &Place| {
            let rewrite = &mut |secret: &str, certainty| rewrite(secret, certainty, place);
            let (text, keys) = (text_of(value), Vec::from_iter(place.keys()));
            let position = match keys[..] {
                [.., "headers", _] => Position::Header,
                [.., "queryParams", _] => Position::Parameter,
                _ => Position::Field,
            };
            let is_number = value.as_u64().is_some_and(|number| number >= LEAST_SECRET_NUMBER);
            let is_url = text.contains("://") && !text.contains('\n');
            let rewritten = match keys[..] {
                _ if !(value.is_string() || is_number) || !may_hold_credentials(place) => return,
                _ if text.starts_with("file://") => return,
                // A script's `secret` is more likely what the scan looks for than a way in.
                [.., "config", "secret"] if is_script => return,
                [.., "auth", "value"] => rewrite(&text, Certainty::Named),
                [.., "cookies", "value"] if !is_script => rewrite(&text, Certainty::Named),
                [.., "config", "cookies"] if !is_script => rewrite_value("cookie", &text, Position::Header, rewrite),
                [.., "steps", "args", "text"] if !is_script => {
                    rewrite_typed(&text, &text_of(&written.holder_of(place, own_place)["selector"]), rewrite)
                }
                [.., "auth", "username"] => {
                    rewrite_user(&text, written.holder_of(place, own_place)["password"] != "", rewrite)
                }
                [.., key] if position.certainty(key, &text).is_some() => rewrite_value(key, &text, position, rewrite),
                [.., "request"] => rewrite_raw_request(&text, rewrite),
                [.., "url" | "agentCardUrl" | "tokenUrl" | "apiBaseUrl" | "proxy"] => {
                    rewrite_inline(&text, Position::Field, Position::Parameter, rewrite)
                }
                _ if is_url && !is_script => rewrite_inline(&text, Position::Field, Position::ParameterOfId, rewrite),
                [.., key] if is_url || ["id", "body", "args", "messageTemplate"].contains(&key) => {
                    rewrite_inline(&text, Position::Field, Position::Field, rewrite)
                }
                _ => return,
            };
            if rewritten != text {
                let keeps_type = is_number && position == Position::Field;
                *value = if keeps_type { rewritten.replace("}}", AS_NUMBER) } else { rewritten }.into();
            }
        };
        let (mut id, mut config) = (Value::from(self.id.as_str()), Value::from(std::mem::take(&mut self.config)));
        visit(&mut id, &place.key("id"));
        visit_values(&mut config, &place.key("config"), &mut visit);
        self.id = text_of(&id);
        self.config = config.as_object_mut().map(std::mem::take).unwrap_or_default();
    }

    /// Replaces each literal credential by a reference to a variable, numbering on from `literals`. Idempotent.
    pub fn lift_credentials(&mut self, place: &Place, literals: &mut Vec<Literal>) {
        self.rewrite_credentials(place, |secret, certainty, place| {
            if secret.is_empty() || secret.contains("{{") || secret.contains("{%") {
                return secret.into();
            }
            let prefix = if certainty == Certainty::Named { LITERAL_PREFIX } else { SUSPECTED_PREFIX };
            let name = format!("{prefix}{}", literals.len());
            literals.push(Literal { name: name.clone(), value: secret.into(), place: place.clone() });
            format!("{{{{env.{name}}}}}")
        });
    }

    /// The names that templates use in a credential's place, such as those of `vars` and of extracted values.
    pub fn names_sent_as_credentials(&self) -> Vec<(String, Certainty)> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{-?\s*(\w+)"));
        let names = |(template, certainty): (String, Certainty)| {
            Vec::from_iter(NAME.captures_iter(&template).map(|found| (found[1].to_owned(), certainty)))
        };
        self.credentials().into_iter().flat_map(names).collect()
    }

    /// Every credential in the config, as a literal or a template.
    pub fn credentials(&self) -> Vec<(String, Certainty)> {
        let mut found = Vec::new();
        self.clone().rewrite_credentials(&Place::default(), |secret, certainty, _| {
            found.push((secret.to_owned(), certainty));
            secret.into()
        });
        self.clone().visit_strings(&Place::default(), |text, place| {
            if !may_hold_credentials(place) {
                return;
            }
            let in_header = place.keys().any(|key| key == "headers").then_some(Certainty::Suspected);
            for variable in references(text) {
                let certainty = if is_credential_name(variable.name) { Some(Certainty::Named) } else { in_header };
                if let Some(certainty) = certainty {
                    found.push((format!("{{{{env.{}}}}}", variable.name), certainty));
                }
            }
        });
        found
    }
}
