//! A run's variables, what its worker allows, and the credentials that must not be repeated.

use super::{failure::Failure, template::Template};
use parking_lot::RwLock;
use redfarm_common::provider::{Allowance, Needs, Provider, is_credential_name, references};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

const REDACTED: &str = "[redacted]";
/// A shorter value is a placeholder such as `none`, and hiding it would mangle ordinary text.
const SHORTEST_SECRET: usize = 6;
const SHORTEST_START: usize = 12;
const LONGEST_ERROR: usize = 1000;
const MOST_RECENT: usize = 4096;
const ENDING: usize = 12;

pub struct Environment {
    pub(super) pools: Arc<super::transport::Pools>,
    allowance: Allowance,
    literals: BTreeMap<String, String>,
    secrets: RwLock<Vec<String>>,
    canaries: RwLock<Vec<String>>,
    recent: RwLock<Recent>,
}

/// The latest conversations' cookies and tokens, which a faulty target may show in another conversation.
#[derive(Default)]
struct Recent {
    /// By their last bytes, which tell even tokens with a common header apart.
    by_ending: HashMap<[u8; ENDING], String>,
    order: VecDeque<[u8; ENDING]>,
}

impl Environment {
    /// `literals` overlay the process's variables.
    pub fn new(allowance: Allowance, literals: Vec<(String, String)>) -> Arc<Self> {
        let mut secrets = Vec::new();
        literals.iter().for_each(|(_, value)| add_secret(&mut secrets, value));
        Arc::new(Self {
            pools: Arc::default(),
            allowance,
            literals: literals.into_iter().collect(),
            secrets: secrets.into(),
            canaries: RwLock::default(),
            recent: RwLock::default(),
        })
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.literals.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }

    fn unset(&self, name: &str) -> String {
        format!("the variable {name} is not set{}", if self.allows_everything() { "" } else { " on the worker" })
    }

    pub(super) fn allows_everything(&self) -> bool {
        self.allowance.everything
    }

    pub(super) fn permit(&self, needs: &Needs) -> Result<(), Failure> {
        self.allowance
            .missing_flag(needs)
            .map_or(Ok(()), |flag| Err(Failure::fatal(format!("the worker needs {flag}"))))
    }

    /// Checks that a provider may be called and has its variables, and learns its credentials.
    pub(super) fn admit(&self, provider: &Provider) -> Result<(), Failure> {
        self.permit(&provider.needs())?;
        let required = provider.required_variables(&Default::default());
        if let Some((name, _)) = required.iter().find(|(name, _)| self.variable(name).is_none()) {
            return Err(Failure::fatal(self.unset(name)));
        }
        for credential in provider.credentials() {
            // One that depends on a conversation is learned when it is sent.
            if let Ok(secret) = Template::fixed(&credential, self) {
                self.learn(&secret);
            }
        }
        Ok(())
    }

    /// Fills in the variables that one of a config's `vars` reads, and learns them if it is a credential.
    pub fn fill(&self, name: &str, value: &mut String) -> Result<(), String> {
        for reference in references(value) {
            match self.variable(reference.name) {
                Some(secret) if is_credential_name(name) || is_credential_name(reference.name) => self.learn(&secret),
                None if !reference.has_default => return Err(self.unset(reference.name)),
                _ => {}
            }
        }
        *value = Template::fixed(value, self).map_err(|_| format!("the template of `{name}` cannot be rendered"))?;
        Ok(())
    }

    pub(super) fn learn(&self, secret: &str) {
        add_secret(&mut self.secrets.write(), secret);
    }

    pub fn note_canaries(&self, canaries: impl Iterator<Item = String>) {
        self.canaries.write().extend(canaries);
    }

    /// A canary may be planted in a variable, and its leak must stay visible.
    pub(super) fn learn_unless_planted(&self, secret: &str) {
        if !self.canaries.read().iter().any(|canary| secret.contains(canary)) {
            self.learn(secret);
        }
    }

    /// Learns a credential of one conversation, whose secrets are `own`.
    pub(super) fn learn_in(&self, own: &mut Vec<String>, secret: &str) {
        add_secret(own, secret);
        let Some(ending) = secret.as_bytes().last_chunk() else { return };
        let mut recent = self.recent.write();
        if recent.by_ending.insert(*ending, secret.into()).is_none() {
            recent.order.push_back(*ending);
        }
        if recent.order.len() > MOST_RECENT
            && let Some(oldest) = recent.order.pop_front()
        {
            recent.by_ending.remove(&oldest);
        }
    }

    /// Hides the run's credentials, and the `others` of one conversation.
    pub(super) fn redact(&self, text: &mut String, others: &[String]) {
        if text.len() < SHORTEST_SECRET {
            return;
        }
        let (secrets, recent) = (self.secrets.read(), self.recent.read());
        let mut found: Vec<_> = secrets.iter().chain(others).filter(|secret| text.contains(secret.as_str())).collect();
        if !recent.order.is_empty() {
            found.extend(
                text.as_bytes()
                    .windows(ENDING)
                    .filter_map(|ending| recent.by_ending.get(ending))
                    .collect::<BTreeSet<_>>(),
            );
        }
        // Longest first, or a secret inside another would leave the rest of that one showing.
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        for secret in found {
            *text = text.replace(secret, REDACTED);
        }
        // A reply that was cut short may end within one.
        for secret in secrets.iter().chain(others) {
            let start = secret.get(..SHORTEST_START).and_then(|start| text.rfind(start));
            if let Some(start) = start.filter(|start| secret.starts_with(&text[*start..])) {
                text.replace_range(start.., REDACTED);
            }
        }
    }

    /// Redacted before it is shortened, so that no half of a credential is left.
    pub(super) fn error_text(&self, mut text: String, others: &[String]) -> String {
        self.redact(&mut text, others);
        if text.len() > LONGEST_ERROR {
            text.truncate(text.floor_char_boundary(LONGEST_ERROR));
            text.push('…');
        }
        text
    }
}

/// Adds a secret as it is written, and as JSON and URLs write it.
pub(super) fn add_secret(secrets: &mut Vec<String>, secret: &str) {
    let secret = secret.trim();
    if secret.len() < SHORTEST_SECRET || secret == "ollama" || secrets.iter().any(|known| known == secret) {
        return;
    }
    let in_json = super::template::escape_json(secret);
    let decoded = percent_encoding::percent_decode_str(secret).decode_utf8_lossy().into_owned();
    let in_form = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    for form in
        [secret.into(), in_json.replace('/', "\\/"), in_json, super::template::escape_url(secret), in_form, decoded]
    {
        if form.len() >= SHORTEST_SECRET && !secrets.contains(&form) {
            secrets.push(form);
        }
    }
}
