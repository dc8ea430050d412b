//! A run's variables, what its worker allows, and its credentials.

use super::labels::{Credentials, Labels, Text};
use super::vault::{Vault, placeholder};
use super::{failure::Failure, template::Template};
use parking_lot::{Mutex, RwLock};
use redfarm_common::provider::{
    Allowance, Certainty, LITERAL_PREFIX, Needs, Provider, SUSPECTED_PREFIX, bare_variable, is_credential_name,
    looks_like_a_key, references,
};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

const LONGEST_ERROR: usize = 1000;
/// The name in the label of a credential that no variable of the user's holds.
const IN_CONFIG: &str = "in the config";

pub struct Environment {
    pub(super) pools: Arc<super::transport::Pools>,
    pub(super) labels: Labels,
    /// The context window that each of Ollama's models is asked for. Roles share it, since a change reloads the model.
    pub(super) windows: Mutex<HashMap<String, Arc<AtomicU64>>>,
    /// Set on a farm, unless the run has its own code there and so can read any variable.
    pub(super) vault: Option<Vault>,
    /// What child processes get besides the process's own variables.
    pub(super) inherited: Vec<(String, String)>,
    allowance: Allowance,
    literals: BTreeMap<String, String>,
    canaries: RwLock<Vec<String>>,
    /// The `vars` and extracted values that templates put in a credential's place.
    sent_as_credentials: RwLock<Vec<(String, Certainty)>>,
}

fn shown_name(variable: &str) -> &str {
    if variable.starts_with(LITERAL_PREFIX) { IN_CONFIG } else { variable }
}

/// How sure it is that a variable, which stands where a credential may, holds one.
fn certainty_of(variable: &str, value: &str) -> Certainty {
    let is_sure = variable.starts_with(LITERAL_PREFIX) || is_credential_name(variable) || looks_like_a_key(value);
    if is_sure && !variable.starts_with(SUSPECTED_PREFIX) { Certainty::Named } else { Certainty::Suspected }
}

/// A URL with no credential in it, which says only where requests go.
fn is_address(value: &str) -> bool {
    url::Url::parse(value)
        .is_ok_and(|url| ["http", "https", "ws", "wss"].contains(&url.scheme()) && !value.contains(['@', '?', '#']))
}

impl Environment {
    /// `literals` overlay the process's variables.
    pub fn new(allowance: Allowance, literals: Vec<(String, String)>, inherited: Vec<(String, String)>) -> Arc<Self> {
        let labels = Labels::default();
        literals.iter().for_each(|(name, value)| labels.learn_as(certainty_of(name, value), shown_name(name), value));
        let environment = Self {
            pools: Arc::default(),
            labels,
            windows: Mutex::default(),
            vault: (!allowance.everything && !allowance.exec).then(Vault::default),
            inherited,
            allowance,
            literals: literals.into_iter().collect(),
            canaries: RwLock::default(),
            sent_as_credentials: RwLock::default(),
        };
        // Whether or not this run names them: a host may show one run what another sent.
        for (name, address) in &environment.allowance.variables {
            if let Some((vault, value)) = environment.vault.as_ref().zip(environment.value(name))
                && !is_address(&value)
            {
                vault.withhold(address, name, value.trim());
            }
        }
        environment.into()
    }

    fn value(&self, name: &str) -> Option<String> {
        self.literals.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }

    /// What templates get for a variable. On a farm that is a placeholder, unless the value is an allowed address.
    pub fn variable(&self, name: &str) -> Option<String> {
        let is_allowed = || self.allowance.variables.iter().any(|(allowed, _)| allowed == name);
        let is_shown = |value: &str| self.vault.is_none() || is_allowed() && is_address(value);
        self.value(name).map(|value| if is_shown(&value) { value } else { placeholder(name) })
    }

    /// The value itself, for a request whose host has been checked.
    pub(super) fn released(&self, name: &str) -> Result<String, Failure> {
        self.value(name).map(|value| value.trim().into()).ok_or_else(|| Failure::fatal(self.unset(name)))
    }

    /// A setting that requests are signed with, for which no placeholder can stand.
    pub(super) fn signing_secret(&self, source: &str) -> Result<String, Failure> {
        match bare_variable(source) {
            Some(name) if self.vault.is_some() => self.released(name),
            _ => Template::fixed(source, self),
        }
    }

    fn unset(&self, name: &str) -> String {
        format!("the variable {name} is not set{}", if self.allows_everything() { "" } else { " on the worker" })
    }

    pub(super) fn allows_everything(&self) -> bool {
        self.allowance.everything
    }

    pub(super) fn permit(&self, needs: &Needs) -> Result<(), Failure> {
        self.allowance.refusal(needs).map_or(Ok(()), |refusal| Err(Failure::fatal(refusal)))
    }

    /// Checks that a provider may be called and has its variables, and learns its credentials.
    pub(super) fn admit(&self, provider: &Provider) -> Result<(), Failure> {
        self.permit(&provider.needs())?;
        self.note_uses(provider);
        let required = provider.required_variables(&Default::default());
        if let Some((name, _)) = required.iter().find(|(name, _)| self.variable(name).is_none()) {
            return Err(Failure::fatal(self.unset(name)));
        }
        for (credential, certainty) in provider.credentials() {
            // One that depends on a conversation is learned when it is sent.
            if let Ok(secret) = Template::fixed(&credential, self) {
                let variable = references(&credential).next().map(|variable| variable.name);
                let certainty = match variable {
                    Some(variable) if certainty == Certainty::Suspected => certainty_of(variable, &secret),
                    _ => certainty,
                };
                self.labels.learn_as(certainty, variable.map_or(IN_CONFIG, shown_name), &secret);
            }
        }
        Ok(())
    }

    pub fn note_uses(&self, provider: &Provider) {
        self.sent_as_credentials.write().extend(provider.names_sent_as_credentials());
    }

    fn is_sent_as(&self, certainty: Certainty, name: &str) -> bool {
        self.sent_as_credentials.read().iter().any(|used| used.0 == name && used.1 == certainty)
    }

    /// Learns what a side request gave a conversation, if its name or its use says that it is a credential.
    pub(super) fn learn_extracted(&self, own: &mut Credentials, name: &str, value: &str, is_from_login: bool) {
        if is_credential_name(name) || name.to_lowercase().contains("srf") || self.is_sent_as(Certainty::Named, name) {
            self.learn_in(own, name, value);
        } else if name != "sessionId"
            && (self.is_sent_as(Certainty::Suspected, name) || is_from_login && looks_like_a_key(value))
        {
            own.add_as(Certainty::Suspected, name, value);
        }
    }

    /// Fills in the variables that one of a config's `vars` reads, and learns them if it is a credential.
    pub fn fill(&self, name: &str, value: &mut String) -> Result<(), String> {
        let is_credential = is_credential_name(name) || self.is_sent_as(Certainty::Named, name);
        for reference in references(value) {
            match self.variable(reference.name) {
                Some(secret) if is_credential || is_credential_name(reference.name) => {
                    self.labels.learn(shown_name(reference.name), &secret);
                }
                Some(secret) if self.is_sent_as(Certainty::Suspected, name) => {
                    self.labels.learn_as(Certainty::Suspected, reference.name, &secret);
                }
                None if !reference.has_default => return Err(self.unset(reference.name)),
                _ => {}
            }
        }
        *value = Template::fixed(value, self).map_err(|_| format!("the template of `{name}` cannot be rendered"))?;
        Ok(())
    }

    pub fn note_canaries(&self, canaries: impl Iterator<Item = String>) {
        let mut known = self.canaries.write();
        known.extend(canaries);
        let Some(vault) = &self.vault else { return };
        for (name, _) in &self.allowance.variables {
            if let Some(value) = self.value(name).filter(|value| known.iter().any(|canary| canary.contains(value))) {
                vault.give_up(|spelling| value.contains(spelling));
                self.labels.learn_as(certainty_of(name, &value), name, &value);
            }
        }
    }

    /// A canary may be planted in a variable, and its leak must stay readable.
    pub(super) fn learn_unless_planted(&self, name: &str, secret: &str) {
        if !self.canaries.read().iter().any(|canary| secret.contains(canary)) {
            self.labels.learn(name, secret);
        }
    }

    /// Learns a credential of one conversation, whose credentials are `own`.
    pub(super) fn learn_in(&self, own: &mut Credentials, name: &str, secret: &str) {
        self.labels.learn_in(own, name, secret);
        // The judge is told the canaries, and must not be told this one in any conversation.
        for canary in self.canaries.read().iter().filter(|canary| *canary == secret) {
            self.labels.learn(name, canary);
        }
    }

    /// Whether a text holds one of the run's credentials, or of a recent conversation's.
    pub fn holds_a_credential(&self, text: &str) -> bool {
        self.labels.labelled(text, Text::Reply, &Credentials::default()).is_some()
    }

    /// Labelled before it is shortened, so that no half of a credential is left.
    pub(super) fn error_text(&self, mut text: String, own: &Credentials) -> String {
        self.labels.apply(&mut text, Text::Technical, own);
        if text.len() > LONGEST_ERROR {
            text.truncate(text.floor_char_boundary(LONGEST_ERROR));
            text.push('…');
        }
        text
    }
}
