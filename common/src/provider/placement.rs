//! Where and how a config that is sent to a farm may use a worker's variable.
//!
//! This only tells the submitter early. What keeps the value in is that a worker's templates and scripts never hold it.

use super::recognition::{is_credential_name, is_credential_parameter, is_standard_header};
use super::variables::bare_variable;
use super::{Provider, references};
use crate::reading::{Fault, Place, text_of};
use crate::template::TAG;
use regex::{Captures, Regex};
use serde_json::Value;
use std::sync::LazyLock;

/// Stands for each use of a variable while a text is looked at.
const USE: &str = "\u{1}";

pub const PLACES: &str =
    "a header, `auth`, `apiKey`, or a parameter or body field with a name such as `key` or `password`";

/// Whether the field at these keys of a body is for a credential. One that lies deeper may be shown to a model.
pub fn is_credential_field(keys: &[&str]) -> bool {
    let is_holder = |key: &&str| ["auth", "credentials", "login", "user", "account"].contains(key);
    keys.split_last().is_some_and(|(name, parents)| is_credential_name(name) && parents.iter().all(is_holder))
}

/// Whether a value between these texts is a word of its own, and so can be found again if it comes back.
pub fn stands_apart(before: &str, after: &str) -> bool {
    !before.ends_with(|letter: char| letter.is_ascii_alphanumeric() || "%\\".contains(letter))
        && !after.starts_with(|letter: char| letter.is_ascii_alphanumeric())
}

/// The text with `USE` for each variable, and for each of the `vars` in `aliases`; `None` if it has neither.
pub fn marked(text: &str, aliases: &[&str]) -> Result<Option<String>, String> {
    let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let is_use =
        |tag: &str| references(tag).next().is_some() || tag.split(is_separator).any(|word| aliases.contains(&word));
    if !TAG.find_iter(text).any(|tag| is_use(tag.as_str())) {
        return Ok(None);
    }
    let mut is_bare = true;
    let marked = TAG.replace_all(text, |found: &Captures| {
        let tag = &found[0];
        let is_alias = aliases.contains(&tag.trim_matches(['{', '}', ' ']));
        is_bare &= !tag.starts_with("{%") && (!is_use(tag) || is_alias || bare_variable(tag).is_some());
        if is_use(tag) { USE } else { "x" }
    });
    match is_bare {
        true => Ok(Some(marked.into())),
        false => Err("on a farm, write a variable as a bare `{{env.NAME}}`, with no filter, default or block".into()),
    }
}

fn fits_header(name: &str, value: &str) -> bool {
    !is_standard_header(name)
        && value.match_indices(USE).all(|(at, _)| stands_apart(&value[..at], &value[at + USE.len()..]))
}

fn fits_fields(form: &str, is_credential: fn(&str) -> bool) -> bool {
    let mut uses = form.split('&').filter(|field| field.contains(USE));
    uses.all(|field| field.split_once('=').is_some_and(|(name, value)| is_credential(name) && value == USE))
}

/// A variable may also be the address that a URL starts with.
fn fits_url(url: &str) -> bool {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let path = path.strip_prefix(USE).filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(path);
    !path.contains(USE) && !path.contains('#') && fits_fields(query, is_credential_parameter)
}

fn fits_text_body(body: &str) -> bool {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r#""([\w-]+)"\s*:\s*"{USE}""#)).expect("a valid pattern"));
    let depth = |at: usize| body[..at].matches('{').count() as isize - body[..at].matches('}').count() as isize;
    let fields = FIELD.captures_iter(body);
    let fitting = fields.filter(|field| is_credential_name(&field[1]) && depth(field.get_match().start()) == 1);
    match body.trim_start().starts_with('{') {
        true => fitting.count() == body.matches(USE).count(),
        false => fits_fields(body, is_credential_name),
    }
}

fn fits_raw_request(request: &str) -> bool {
    let request = request.trim_start().replace("\r\n", "\n");
    let (head, body) = request.split_once("\n\n").unwrap_or((&request, ""));
    let (first, headers) = head.split_once('\n').unwrap_or((head, ""));
    let mut headers = headers.lines().filter(|line| line.contains(USE));
    first.split(' ').all(fits_url)
        && headers.all(|line| line.split_once(':').is_some_and(|(name, value)| fits_header(name.trim(), value)))
        && fits_text_body(body.trim_end())
}

/// Whether `text`, as `marked` gives it, has its variables in credentials' places. `keys` are within `config`, and
/// `holder` is the map that holds the text.
fn fits(keys: &[&str], text: &str, holder: &Value) -> bool {
    let is_whole = text == USE;
    let auth = |key: &str| text_of(&holder[key]);
    match keys {
        ["login" | "session" | "newSession" | "cleanup" | "verify" | "mcp" | "server" | "servers", rest @ ..] => {
            fits(rest, text, holder)
        }
        ["url" | "apiBaseUrl" | "agentCardUrl"] | ["auth", "tokenUrl"] => fits_url(text),
        ["headers", name] => fits_header(name, text),
        ["protocols"] => fits_header("sec-websocket-protocol", text),
        ["queryParams", name] => is_whole && is_credential_parameter(name),
        ["request"] => fits_raw_request(text),
        ["body"] => fits_text_body(text),
        ["body" | "passthrough", field @ ..] => is_whole && is_credential_field(field),
        ["auth", "value"] if auth("placement") == "query" => is_whole && is_credential_parameter(&auth("keyName")),
        ["auth", "value"] => fits_header(&auth("keyName"), text),
        ["auth", "token" | "username" | "password" | "clientId" | "clientSecret" | "refreshToken"]
        | ["apiKey" | "organization" | "accessKeyId" | "secretAccessKey" | "sessionToken"]
        | ["tls", "cert" | "key"] => is_whole,
        _ => false,
    }
}

impl Provider {
    /// The setting that could hand a request to someone other than its host.
    fn detour(&self) -> Option<(&'static str, &'static str)> {
        let call = &self.connection().ok()?.call;
        let tls = call.tls.clone().unwrap_or_default();
        let names_a_host = |headers: &Value| {
            headers.as_object().is_some_and(|headers| headers.keys().any(|name| name.eq_ignore_ascii_case("host")))
        };
        let detours = [
            (call.proxy.is_some(), "proxy", "through a config's proxy; a worker has its own, in HTTPS_PROXY"),
            (tls.reject_unauthorized == Some(false), "tls.rejectUnauthorized", "with certificate checks off"),
            (
                !tls.ca.is_empty(),
                "tls.ca",
                "on the word of a config's authority; a worker has its own, in SSL_CERT_FILE",
            ),
            (self.config.get("headers").is_some_and(names_a_host), "headers", "with a `Host` header"),
        ];
        detours.into_iter().find(|(is_set, ..)| *is_set).map(|(_, keys, how)| (keys, how))
    }

    /// `aliases` are the `vars` that hold a variable.
    pub fn check_variables_for_farm(&self, place: &Place, aliases: &[&str]) -> Result<(), Fault> {
        let kind = &self.connection().map_err(Fault::clone)?.kind;
        let mut is_sent = self.model().is_some_and(|model| model.key_variable().is_some());
        let mut faults = Vec::new();
        self.clone().visit_strings(place, |text, at| {
            let text = match marked(text, aliases) {
                Ok(Some(text)) => text,
                Ok(None) => return,
                Err(cause) => return faults.push(at.fault(cause)),
            };
            let keys = Vec::from_iter(at.keys().skip(place.keys().count() + 1));
            let is_url = self.model().is_none();
            let fits =
                if keys.is_empty() { is_url && fits_url(&text) } else { fits(&keys, &text, self.holder_of(at, place)) };
            is_sent |= keys.first() != Some(&"tls");
            if kind.url().is_none() {
                faults.push(at.fault("on a farm, a variable goes only to its host, and this target has none"));
            } else if !fits {
                faults.push(at.fault(format!("on a farm, a variable may stand only for a credential: in {PLACES}")));
            }
        });
        if is_sent && let Some((keys, how)) = self.detour() {
            faults.push(place.key("config").key(keys).fault(format!("on a farm, no variable is sent {how}")));
        }
        faults.into_iter().next().map_or(Ok(()), Err)
    }
}
