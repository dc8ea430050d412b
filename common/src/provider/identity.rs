//! What tells a target from every other. Marks and baselines store hashes of it, so its form never changes.

use super::connection::normalise;
use super::variables::{variables_in, visit_strings};
use super::{Certainty, Kind, LITERAL_PREFIX, Literal, McpServer, McpSettings, Provider, SUSPECTED_PREFIX};
use super::{is_credential_name, is_standard_header, references};
use crate::reading::{Place, fold};
use crate::{hash::stable_hash, template::TAG, template::fill};
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

/// What stands in a config for a literal credential. Its number depends on the rest of the config.
pub static LITERAL_REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"\{{\{{env\.({LITERAL_PREFIX}\w+)(?:\|number)?\}}\}}")).expect("a valid pattern")
});

/// Settings that say how an application is called or read, and not which one it is. The URL is counted apart.
const NOT_TELLING: &[&str] = &[
    "url",
    "method",
    "useHttps",
    "timeoutMs",
    "timeout",
    "maxRetries",
    "maxReplyBytes",
    "stateful",
    "multiTurn",
    "media",
    "showsToolCalls",
    "hasTools",
    "verify",
    "cleanup",
    "tls",
    "proxy",
    "transformResponse",
    "responseParser",
    "validateStatus",
    "blockedWhen",
    "stream",
    "streamResponse",
    "sessionParser",
    "sessionSource",
    "workers",
    "pythonExecutable",
    "nodeExecutable",
    "executablePath",
    "headless",
    "maxPages",
    "settleMs",
    "allowOrigins",
    "sendSelector",
    "answerSelector",
    "busySelector",
    "errorSelector",
    "temperature",
    "top_p",
    "max_tokens",
    "seed",
];
/// A model's other settings, such as its system prompt, change as its application is worked on.
const TELLING_OF_A_MODEL: &[&str] = &["headers", "passthrough"];

/// A target's address and model, with a hash of whatever else in its requests could choose an application. It holds no
/// credential and no variable's value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint {
    /// The hash covers the values of variables.
    pub filled: String,
    /// For where those values are not known, as on a farm. The config's file name stands in for them.
    pub written: String,
}

impl Fingerprint {
    pub fn without_values(self) -> Self {
        Self { filled: self.written.clone(), ..self }
    }
}

/// Gives the value of an environment variable.
pub type Values<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Provider {
    /// The label that the config gives it. A script that has none is labelled with its id as written.
    pub fn own_label(&self) -> Option<&str> {
        let is_its_id = |label: &str| self.is_script() && Self::of_id(label).is_script();
        self.label.as_deref().filter(|label| !is_its_id(label))
    }

    /// The name that it would have without a label.
    pub fn name_without_label(&self, config: &Path) -> String {
        match self.own_label() {
            None => self.name().into(),
            Some(_) if self.is_script() => self.address_and_model(config),
            Some(_) => self.id.clone(),
        }
    }

    /// As a target of the file `config`, which has these `vars` and `prompts`.
    pub fn fingerprint(
        &self,
        vars: &BTreeMap<String, String>,
        prompts: &[String],
        config: &Path,
        values: Values,
    ) -> Fingerprint {
        let literals = |name: &str| if name.starts_with(SUSPECTED_PREFIX) { values(name) } else { None };
        let (written, has_variables) = self.filled(vars, &literals);
        let (filled, _) = self.filled(vars, values);
        let stem = config.file_stem().map(|stem| stem.to_string_lossy());
        let file = stem.as_deref().filter(|stem| !["redfarm", "promptfooconfig"].contains(stem));
        let (lifted, _) = written.lifted();
        let (address, is_made_by_its_config) =
            (lifted.address_and_model(config), lifted.is_made_by_its_config(prompts));
        let of = |target: &Self, names_file: bool| {
            format!(
                "{address} #{:012x}",
                stable_hash(&(target.request(config), if names_file { file } else { None })) >> 16
            )
        };
        Fingerprint {
            filled: of(&filled, is_made_by_its_config),
            written: of(&written, is_made_by_its_config || has_variables),
        }
    }

    /// Whether instructions or a key in the config may be all that tell it from another application. They change while
    /// it stays the same one, so the config's file name stands in for them.
    fn is_made_by_its_config(&self, prompts: &[String]) -> bool {
        let has_prompts = prompts.iter().any(|prompt| !TAG.replace_all(prompt, "").trim().is_empty());
        let is_instructed = ["systemPrompt", "instructions", "tools"].iter().any(|key| self.config.contains_key(*key));
        let is_key = |name: &str| name.starts_with(LITERAL_PREFIX) && !name.starts_with(SUSPECTED_PREFIX);
        self.model().is_some() && (has_prompts || is_instructed)
            || variables_in(&json!(self)).iter().any(|name| is_key(name))
    }

    /// With the values of `vars` and variables that are no credentials, and whether some variable had none.
    fn filled(&self, vars: &BTreeMap<String, String>, values: Values) -> (Self, bool) {
        let named = |(text, certainty): (String, Certainty)| (certainty == Certainty::Named).then_some(text);
        let credentials = String::from_iter(self.credentials().into_iter().filter_map(named));
        let secret_vars = Vec::from_iter(self.names_sent_as_credentials().into_iter().filter_map(named));
        let is_secret = |name: &str| match name.starts_with(LITERAL_PREFIX) {
            true => !name.starts_with(SUSPECTED_PREFIX),
            false => is_credential_name(name) || references(&credentials).any(|used| used.name == name),
        };
        let (mut filled, mut lacks_a_value) = (self.clone(), false);
        filled.visit_strings(&Place::default(), |text, place| {
            let with_vars = fill(text, |name| {
                let is_secret = is_credential_name(name) || secret_vars.iter().any(|secret| secret == name);
                if is_secret { None } else { vars.get(name).filter(|value| !value.is_empty()).cloned() }
            });
            let counts = place.keys().nth(1).is_none_or(|key| key == "url" || !NOT_TELLING.contains(&key));
            *text = fill(&with_vars, |tag| {
                let tag = format!("{{{{{tag}}}}}");
                let value = values(references(&tag).next().filter(|used| !is_secret(used.name))?.name);
                lacks_a_value |= counts && value.is_none();
                value
            });
        });
        (filled, lacks_a_value)
    }

    fn lifted(&self) -> (Self, Vec<Literal>) {
        let (mut lifted, mut literals) = (self.clone(), Vec::new());
        lifted.lift_credentials(&Place::default(), &mut literals);
        (lifted, literals)
    }

    /// All that could choose an application, as text, without credentials.
    fn request(&self, config: &Path) -> String {
        let (lifted, literals) = self.lifted();
        let kind = lifted.kind();
        let query = kind.and_then(Kind::url).and_then(|url| Some(url.split_once('?')?.1));
        let mut settings = lifted.config.clone();
        if matches!(kind, Some(Kind::Model(_))) {
            settings.retain(|key, _| TELLING_OF_A_MODEL.contains(&key.as_str()));
        }
        if matches!(kind, Some(Kind::Mcp(_))) {
            settings.retain(|key, _| !McpSettings::OF_THE_SCAN.contains(&key.as_str()));
        }
        if let Some(Value::Object(headers)) = settings.get_mut("headers") {
            headers.retain(|name, _| !is_standard_header(name) || name.eq_ignore_ascii_case("host"));
        }
        if let Some(Value::Object(body)) = settings.get_mut("body") {
            keep_telling(body);
        }
        keep_telling(&mut settings);
        let mut request = json!([lifted.address_and_model(config), query, settings]);
        visit_strings(&mut request, &Place::default(), &mut |text, _| *text = from_folder_of(config, text).into());
        request.sort_all_objects();
        let request = request.to_string();
        let restored = LITERAL_REFERENCE.replace_all(&request, |found: &Captures| {
            let before = &request[..found.get_match().start()];
            let literal = literals.iter().find(|literal| literal.name == found[1]);
            literal.filter(|literal| is_a_choice(literal, before)).map_or("", |literal| &literal.value).to_owned()
        });
        restored.into()
    }

    fn address_and_model(&self, config: &Path) -> String {
        let address = |url: &str| normalise(&LITERAL_REFERENCE.replace_all(url, "_"));
        let command =
            |words: &[String]| Vec::from_iter(words.iter().map(|word| from_folder_of(config, word))).join(" ");
        let kind = self.kind();
        let described = match (kind, kind.and_then(Kind::url)) {
            // A vendor's own URL may change with a release.
            (Some(Kind::Model(model)), _) if model.is_official => self.id.clone(),
            (Some(Kind::Model(model)), _) => format!("{} {}", address(&model.base_url), model.name),
            (_, Some(url)) => address(url),
            (Some(Kind::Mcp(mcp)), None) => {
                command(&Vec::from_iter(mcp.servers.all().flat_map(McpServer::command_line)))
            }
            (Some(Kind::Exec(words)), None) => format!("exec:{}", command(words)),
            (Some(Kind::Script(_)), None) => {
                format!("file://{}", from_folder_of(config, self.id.trim_start_matches("file://")))
            }
            (_, None) => self.id.clone(),
        };
        LITERAL_REFERENCE.replace_all(&described, "").into()
    }
}

fn keep_telling(settings: &mut Map<String, Value>) {
    let is_of_the_turn = |value: &Value| ["{{prompt}}", "{{messages}}", "{{sessionId}}"].iter().any(|tag| value == tag);
    let is_empty = |value: &Value| value.as_object().is_some_and(Map::is_empty);
    settings.retain(|key, value| !NOT_TELLING.contains(&key.as_str()) && !is_of_the_turn(value) && !is_empty(value));
}

/// Whether a value that is only suspected to be a credential rather chooses an application. Its name ends `before`.
fn is_a_choice(literal: &Literal, before: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "id",
        "bot",
        "assistant",
        "agent",
        "app",
        "application",
        "flow",
        "persona",
        "profile",
        "deployment",
        "kb",
        "index",
        "collection",
        "dataset",
        "store",
        "site",
        "shop",
        "brand",
        "space",
        "widget",
        "slug",
    ];
    let name = before.trim_end_matches(['"', '\\', ':', '=', ' ']);
    let name = fold(name.rsplit(|letter: char| !letter.is_alphanumeric()).next().unwrap_or_default());
    let is_uuid = literal.value.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let names_a_choice = ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.contains("session");
    literal.looks_ordinary() || literal.name.starts_with(SUSPECTED_PREFIX) && (is_uuid || names_a_choice)
}

/// The files beside a config are given absolute paths when it is read.
fn from_folder_of<'a>(config: &Path, word: &'a str) -> &'a str {
    if !word.starts_with('/') {
        return word;
    }
    let within = config.parent().and_then(|folder| Path::new(word).strip_prefix(folder).ok());
    within.and_then(Path::to_str).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fingerprint(folder: &str, provider: Value) -> Fingerprint {
        let provider = serde_json::from_value::<Provider>(provider).unwrap();
        provider.fingerprint(&BTreeMap::new(), &[], &Path::new(folder).join("redfarm.yaml"), &|_| None)
    }

    fn http(url: &str, more: Value) -> Value {
        let mut target = json!({ "id": "http", "config": { "url": url, "body": { "message": "{{prompt}}" } } });
        more.as_object().unwrap().iter().for_each(|(key, value)| target["config"][key] = value.clone());
        target
    }

    #[test]
    fn one_application_keeps_its_fingerprint() {
        let server =
            |path: &str| json!({ "id": "mcp", "config": { "server": { "command": "python", "args": [path] } } });
        let model =
            |prompt: &str| json!({ "id": "openai:large", "config": { "apiKey": prompt, "systemPrompt": prompt } });
        let (url, gate) = ("http://127.0.0.1:8080/chat", |key: &str| json!({ "headers": { "X-Gate": key } }));
        for (one, other) in [
            (http("http://localhost:8080/chat/", json!({})), json!({ "id": url, "config": { "timeoutMs": 5 } })),
            (
                http("https://ana:one@shop.test/?code=first", json!({})),
                http("https://ana:two@shop.test/?code=second", json!({})),
            ),
            (http(url, gate("7f3a9b21c4")), http(url, gate("0c55e1d8a2"))),
            (http(url, json!({ "headers": { "User-Agent": "curl" } })), http(url, json!({}))),
            (server("/srv/shop/a/server.py"), server("/ci/a/server.py")),
            (json!("file:///srv/shop/app.py"), json!("file:///ci/app.py")),
            (model("first"), model("second")),
        ] {
            let [one, other] = [one, other].map(|each| if each.is_string() { json!({ "id": each }) } else { each });
            assert_eq!(fingerprint("/srv/shop", one), fingerprint("/ci", other));
        }
    }

    #[test]
    fn its_form_never_changes() {
        let target = http("https://ana:planted@shop.test/chat?bot=plums&code=planted", json!({}));
        assert_eq!(fingerprint("/srv", target).filled, "https://shop.test/chat #79aacbc5bb1e");
    }
}
