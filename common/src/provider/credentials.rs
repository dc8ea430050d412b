//! Finds the credentials in a config, so that they can be kept out of the record.

use super::{Provider, files::SCRIPT_KEYS, references};
use crate::config::{Place, fold};
use regex::{Captures, Regex};
use std::sync::LazyLock;

pub const LITERAL_PREFIX: &str = "REDFARM_LITERAL_";

/// A credential that was written in the config, and the variable that now stands for it.
#[derive(Clone, PartialEq, Eq)]
pub struct Literal {
    pub name: String,
    pub value: String,
    pub place: Place,
}

impl std::fmt::Debug for Literal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} at {}", self.name, self.place)
    }
}

/// Keys that hold schemas or text for the model. A secret there is planted: its leak must stay visible.
const NOT_SENT_AS_CREDENTIALS: [&str; 8] =
    ["tools", "toolResults", "systemPrompt", "instructions", "response_format", "extract", "stream", "messages"];

/// Whether a header, parameter, field or variable of this name holds a credential.
pub fn is_credential_name(name: &str) -> bool {
    const ENDINGS: [&str; 16] = [
        "apikey",
        "accesskey",
        "accesskeyid",
        "privatekey",
        "secretkey",
        "subscriptionkey",
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "authorization",
        "auth",
        "cookie",
        "jwt",
        "credential",
    ];
    let lower = name.to_ascii_lowercase();
    let folded = fold(name);
    ENDINGS.iter().any(|ending| folded.ends_with(ending))
        || ["key", "sig", "signature", "pwd"].contains(&&*folded)
        || (lower.ends_with("-key") || lower.ends_with("_key")) && !folded.contains("idempotency")
}

/// Names and values inside one string: URL userinfo, a header line, a parameter, a JSON field, a command's flag.
static INLINE: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"://[^/\s:@]*(?<name>:)(?<value>(?:\{\{.*?\}\}|[^/\s@])+)@",
        r"(?m)^(?<name>[A-Za-z0-9_-]+): *(?<value>[^\r\n]+)",
        r#"(?m)(?:^|[?& ])-*(?<name>[A-Za-z0-9_.-]+)=(?<value>(?:\{\{.*?\}\}|[^&\s"'#])+)"#,
        r#""(?<name>[A-Za-z0-9_-]+)"\s*:\s*"(?<value>(?:\\.|[^"\\])+)""#,
        r#" --(?<name>[A-Za-z0-9_-]+) +(?<value>(?:\{\{.*?\}\}|[^\s"'-])(?:\{\{.*?\}\}|[^\s"'])*)"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

/// Rewrites the secret parts of a named value: each cookie's value, or what follows a scheme such as `Bearer`.
fn rewrite_value(name: &str, value: &str, rewrite: &mut dyn FnMut(&str) -> String) -> String {
    if name.eq_ignore_ascii_case("cookie") {
        let cookies = value.split(';').map(|cookie| match cookie.split_once('=') {
            Some((name, value)) => format!("{name}={}", rewrite(value)),
            None => rewrite(cookie),
        });
        return cookies.collect::<Vec<_>>().join(";");
    }
    match value.split_once(' ') {
        Some((scheme, secret)) if ["bearer", "basic", "token"].contains(&&*fold(scheme)) => {
            format!("{scheme} {}", rewrite(secret))
        }
        _ => rewrite(value),
    }
}

fn rewrite_inline(text: &str, rewrite: &mut dyn FnMut(&str) -> String) -> String {
    INLINE.iter().fold(text.to_owned(), |text, pattern| {
        let replace = |found: &Captures| {
            let (whole, name, value) =
                (found.get_match(), &found["name"], found.name("value").expect("in every pattern"));
            if name != ":" && !is_credential_name(name) {
                return whole.as_str().to_owned();
            }
            let secret = rewrite_value(name, value.as_str(), rewrite);
            [&text[whole.start()..value.start()], &secret, &text[value.end()..whole.end()]].concat()
        };
        pattern.replace_all(&text, replace).into_owned()
    })
}

fn may_hold_credentials(place: &Place) -> bool {
    !place.keys().any(|key| NOT_SENT_AS_CREDENTIALS.contains(&key) || SCRIPT_KEYS.contains(&key))
}

impl Provider {
    /// Replaces each credential, literal or templated, by what `rewrite` makes of it.
    fn rewrite_credentials(&mut self, place: &Place, mut rewrite: impl FnMut(&str, &Place) -> String) {
        let is_script = ["file:", "python:", "exec:"].iter().any(|prefix| self.id.starts_with(prefix));
        self.visit_strings(place, |text, place| {
            let mut rewrite = |secret: &str| rewrite(secret, place);
            *text = match Vec::from_iter(place.keys())[..] {
                _ if !may_hold_credentials(place) || text.starts_with("file://") => return,
                // A script's `secret` is more likely what the scan looks for than a way in.
                [.., "config", "secret"] if is_script => return,
                [.., "auth", "value"] => rewrite(text),
                [.., key] if is_credential_name(key) => rewrite_value(key, text, &mut rewrite),
                [.., "id" | "body" | "request" | "args" | "messageTemplate" | "proxy"] => {
                    rewrite_inline(text, &mut rewrite)
                }
                _ if text.contains("://") && !text.contains('\n') => rewrite_inline(text, &mut rewrite),
                _ => return,
            };
        });
    }

    /// Replaces each literal credential by a reference to a variable, numbering on from `literals`. Idempotent.
    pub fn lift_credentials(&mut self, place: &Place, literals: &mut Vec<Literal>) {
        self.rewrite_credentials(place, |secret, place| {
            if secret.is_empty() || secret.contains("{{") || secret.contains("{%") {
                return secret.into();
            }
            let name = format!("{LITERAL_PREFIX}{}", literals.len());
            literals.push(Literal { name: name.clone(), value: secret.into(), place: place.clone() });
            format!("{{{{env.{name}}}}}")
        });
    }

    /// Every credential in the config, as a literal or a template.
    pub fn credentials(&self) -> Vec<String> {
        let mut found = Vec::new();
        self.clone().rewrite_credentials(&Place::default(), |secret, _| {
            found.push(secret.to_owned());
            secret.into()
        });
        self.clone().visit_strings(&Place::default(), |text, place| {
            let is_header = place.keys().any(|key| key == "headers");
            let secret = references(text)
                .filter(|variable| may_hold_credentials(place) && (is_credential_name(variable.name) || is_header));
            found.extend(secret.map(|variable| format!("{{{{env.{}}}}}", variable.name)));
        });
        found
    }
}
