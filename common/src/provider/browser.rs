//! The settings of a target that is a page in a browser.

use super::Provider;
use super::connection::{Section, check_url};
use crate::reading::{Fault, Place, Strings};
use crate::template::names_in;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::sync::LazyLock;

/// The names of keys in the text of a `type` step.
pub static PRESSED_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i-u)<(?:enter|tab|escape)>").expect("a valid pattern"));

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BrowserSettings {
    /// Opened before any step.
    pub url: Option<String>,
    pub steps: Vec<BrowserStep>,
    /// A `Cookie` header's text, or a list of cookies.
    pub cookies: Value,
    pub headless: Option<bool>,
    persist_session: Option<bool>,
    /// JavaScript of `extracted` and `finalHtml`.
    pub transform_response: Option<String>,
    /// An older name for `transformResponse`.
    response_parser: Option<String>,
    pub executable_path: Option<String>,
    pub input_selector: Option<String>,
    pub send_selector: Option<String>,
    pub answer_selector: Option<String>,
    pub busy_selector: Option<String>,
    pub error_selector: Option<String>,
    /// How long an answer must stay unchanged to be done.
    pub settle_ms: Option<u64>,
    /// Origins that count as the page's own.
    pub allow_origins: Strings,
    pub max_pages: Option<usize>,
    connect_options: Option<Value>,
    /// The first step that uses the message. With none, the steps only lead to a chat page.
    #[serde(skip)]
    pub sending_step: Option<usize>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BrowserStep {
    pub action: BrowserAction,
    #[serde(default)]
    pub args: StepArguments,
    /// The key in `extracted`.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    run_once: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum BrowserAction {
    Navigate,
    Click,
    Type,
    Extract,
    Wait,
    WaitForNewChildren,
    Screenshot,
}

/// Those of every action.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StepArguments {
    pub url: String,
    pub selector: String,
    pub parent_selector: String,
    pub text: String,
    pub script: String,
    pub path: String,
    pub optional: bool,
    pub full_page: bool,
    pub ms: Option<u64>,
    pub delay: Option<u64>,
    pub timeout: Option<u64>,
    run_once: bool,
}

impl BrowserStep {
    /// Whether it runs only for a conversation's first message.
    pub fn runs_once(&self) -> bool {
        self.run_once || self.args.run_once
    }

    fn validate(&self, place: &Place, uses_message: impl Fn(&str) -> bool) -> Result<(), Fault> {
        let args = &self.args;
        let needed: &[(&str, bool)] = match self.action {
            BrowserAction::Navigate => &[("`args.url`", args.url.is_empty())],
            BrowserAction::Click => &[("`args.selector`", args.selector.is_empty())],
            BrowserAction::Type => {
                &[("`args.selector`", args.selector.is_empty()), ("`args.text`", args.text.is_empty())]
            }
            BrowserAction::Extract => &[
                ("`args.selector` or `args.script`", args.selector.is_empty() && args.script.is_empty()),
                ("`name`", self.name.is_empty()),
            ],
            BrowserAction::Wait => &[("`args.ms`", args.ms.is_none())],
            BrowserAction::WaitForNewChildren => &[("`args.parentSelector`", args.parent_selector.is_empty())],
            BrowserAction::Screenshot => &[("`args.path`", args.path.is_empty())],
        };
        if let Some((key, _)) = needed.iter().find(|(_, is_missing)| *is_missing) {
            return Err(place.fault(format!("needs {key}")));
        }
        if uses_message(&args.script) {
            return Err(place.key("args.script").fault("a message would run as code here; read the variable `prompt`"));
        }
        if uses_message(&args.path) {
            return Err(place.key("args.path").fault("a message cannot name a file; use `{{sessionId}}`"));
        }
        match self.action {
            BrowserAction::Navigate => check_url(&args.url, "http", &place.key("args.url")),
            _ => Ok(()),
        }
    }
}

impl BrowserSettings {
    pub(super) fn read(provider: &Provider, section: &mut Section) -> Result<Self, Fault> {
        let mut settings: Self = section.read()?;
        let place = &section.place;
        settings.transform_response = settings.transform_response.or(settings.response_parser.take());
        let is_message = |name: &str| ["prompt", "messages"].contains(&name) || provider.inputs.contains_key(name);
        let uses_message = |text: &str| names_in(text).any(is_message);
        for (index, step) in settings.steps.iter().enumerate() {
            step.validate(&place.key("steps").index(index), uses_message)?;
        }
        let sends = |step: &BrowserStep| uses_message(&step.args.url) || uses_message(&step.args.text);
        settings.sending_step = settings.steps.iter().position(sends);
        settings.validate(place)?;
        if ["ca", "caPath", "cert", "certPath"].iter().any(|key| !section.value["tls"][key].is_null()) {
            return Err(place
                .key("tls")
                .fault("a browser takes only `rejectUnauthorized`, and has its own certificates"));
        }
        Ok(settings)
    }

    fn validate(&self, place: &Place) -> Result<(), Fault> {
        if self.connect_options.is_some() {
            return Err(place.key("connectOptions").fault(
                "is not supported, since each conversation gets a fresh context; log in with `steps` or `cookies`",
            ));
        }
        if self.urls().next().is_none() {
            return Err(place.fault("needs `url`, or a `navigate` step"));
        }
        self.url.iter().try_for_each(|url| check_url(url, "http", &place.key("url")))?;
        self.allow_origins.iter().try_for_each(|url| check_url(url, "http", &place.key("allowOrigins")))?;
        if self.max_pages == Some(0) {
            return Err(place.key("maxPages").fault("must be above 0"));
        }
        let is_cookie = |cookie: &Value| cookie["name"].is_string() && !cookie["value"].is_null();
        let is_list = self.cookies.as_array().is_some_and(|cookies| cookies.iter().all(is_cookie));
        if !(is_list || self.cookies.is_null() || self.cookies.as_str().is_some_and(|text| text.contains('='))) {
            return Err(place.key("cookies").fault("expected `name=value; …`, or a list with `name` and `value`"));
        }
        let step = |index: usize| place.key("steps").index(index);
        match (self.sending_step, self.steps.iter().position(|step| step.action == BrowserAction::Extract)) {
            (Some(index), _) if self.steps[index].runs_once() => {
                Err(step(index).fault("sends the message, so it cannot have `runOnce`"))
            }
            (None, Some(index)) => Err(step(index).fault("extracts an answer, but no step sends `{{prompt}}`")),
            _ => Ok(()),
        }
    }

    /// The pages that it opens, which may still be templates.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        let navigations = self.steps.iter().filter(|step| step.action == BrowserAction::Navigate);
        self.url.as_deref().into_iter().chain(navigations.map(|step| step.args.url.as_str()))
    }

    /// Whether one page can take several messages. Steps that start from the top each time cannot hold a conversation.
    pub(super) fn keeps_its_page(&self) -> bool {
        let reloads = |step: &BrowserStep| step.action == BrowserAction::Navigate && !step.runs_once();
        self.persist_session.unwrap_or(self.sending_step.is_none() || !self.steps.iter().any(reloads))
    }
}

/// Whether a field's selector says that it takes a credential.
pub(super) fn is_for_a_credential(selector: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)pass|pwd|secret|token|api[-_]?key|\b(?:pw|pin|t?otp)\b").expect("a valid pattern")
    });
    WORDS.is_match(selector)
}
