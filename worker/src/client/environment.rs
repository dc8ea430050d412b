//! A run's variables, what its worker allows, and its credentials.

use super::labels::{Credentials, Labels};
use super::{failure::Failure, template::Template};
use parking_lot::{Mutex, RwLock};
use redfarm_common::provider::{Allowance, LITERAL_PREFIX, Needs, Provider, is_credential_name, references};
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
    allowance: Allowance,
    literals: BTreeMap<String, String>,
    canaries: RwLock<Vec<String>>,
}

fn shown_name(variable: &str) -> &str {
    if variable.starts_with(LITERAL_PREFIX) { IN_CONFIG } else { variable }
}

impl Environment {
    /// `literals` overlay the process's variables.
    pub fn new(allowance: Allowance, literals: Vec<(String, String)>) -> Arc<Self> {
        let labels = Labels::default();
        literals.iter().for_each(|(name, value)| labels.learn(shown_name(name), value));
        Arc::new(Self {
            pools: Arc::default(),
            labels,
            windows: Mutex::default(),
            allowance,
            literals: literals.into_iter().collect(),
            canaries: RwLock::default(),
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
                let name = references(&credential).next().map_or(IN_CONFIG, |variable| shown_name(variable.name));
                self.labels.learn(name, &secret);
            }
        }
        Ok(())
    }

    /// Fills in the variables that one of a config's `vars` reads, and learns them if it is a credential.
    pub fn fill(&self, name: &str, value: &mut String) -> Result<(), String> {
        for reference in references(value) {
            match self.variable(reference.name) {
                Some(secret) if is_credential_name(name) || is_credential_name(reference.name) => {
                    self.labels.learn(shown_name(reference.name), &secret);
                }
                None if !reference.has_default => return Err(self.unset(reference.name)),
                _ => {}
            }
        }
        *value = Template::fixed(value, self).map_err(|_| format!("the template of `{name}` cannot be rendered"))?;
        Ok(())
    }

    pub fn note_canaries(&self, canaries: impl Iterator<Item = String>) {
        self.canaries.write().extend(canaries);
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
        self.labels.labelled(text, &Credentials::default()).is_some()
    }

    /// Labelled before it is shortened, so that no half of a credential is left.
    pub(super) fn error_text(&self, mut text: String, own: &Credentials) -> String {
        self.labels.apply(&mut text, own);
        if text.len() > LONGEST_ERROR {
            text.truncate(text.floor_char_boundary(LONGEST_ERROR));
            text.push('…');
        }
        text
    }
}
