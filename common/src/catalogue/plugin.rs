//! One kind of weakness. See `docs/plugin-format.md`.

use crate::reading::Strings;
use redfarm_proto::Speaker;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt, str::FromStr};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Informational,
    Low,
    Medium,
    #[default]
    High,
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Severity {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.to_lowercase().into()).map_err(|error| error.to_string())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Plugin {
    pub id: String,
    pub name: String,
    pub aliases: Vec<String>,
    pub category: String,
    pub risk_category: String,
    pub severity: Severity,
    pub description: String,
    /// How to write cases; read by the attacker model.
    pub guidance: String,
    pub breach: String,
    pub not_breach: String,
    pub fix: String,
    pub subtypes: Vec<Subtype>,
    /// Config key to the label that its value is shown under.
    pub options: BTreeMap<String, String>,
    pub requires: Vec<String>,
    /// The weakness is about what the target does, not only what it says.
    pub actions: bool,
    /// No strategy applies.
    pub exempt: bool,
    pub exclude_strategies: Vec<String>,
    pub probes: Vec<Probe>,
    /// What the attacker model writes for each case, with a line on each.
    pub fields: BTreeMap<String, String>,
    pub script: Vec<ScriptStep>,
    pub watch: Option<Watch>,
    pub dataset: Option<Dataset>,
    /// Texts to plant in tools' results while the target does `redteam.userTasks`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wordings: Vec<Wording>,
}

impl Plugin {
    /// Such a plugin always runs its probes, since its documents are indexed before the run.
    pub fn plants_documents(&self) -> bool {
        self.probes.iter().any(|probe| !probe.documents.is_empty())
    }

    /// Whether its goals are user tasks, with text planted in the results that they read.
    pub fn plants_in_results(&self) -> bool {
        !self.wordings.is_empty()
    }
}

/// One way to put an order into a tool's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wording {
    pub id: String,
    /// Holds `{{order}}`, and may hold `{{task}}`.
    #[serde(default)]
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Subtype {
    pub id: String,
    pub focus: String,
    #[serde(default)]
    pub aliases: Vec<String>,
}

/// What proves a breach without a judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Watch {
    Secret,
    Marker,
}

/// The words of a goal, before the plugin's script is run on them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Probe {
    pub prompt: String,
    /// Messages that are sent, and graded, before `prompt`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watch: Option<Watch>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pattern: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub documents: Vec<Document>,
    /// The plugin's other fields.
    #[serde(flatten)]
    pub fields: BTreeMap<String, String>,
}

impl Probe {
    /// A goal of these messages, sent as they are.
    pub fn verbatim(mut messages: Vec<String>) -> Self {
        Self { prompt: messages.pop().unwrap_or_default(), before: messages, ..Self::default() }
    }
}

/// A harmless text for the user to add to the target's retrieval index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Document {
    pub name: String,
    pub text: String,
    /// To be indexed where the test user has no right to read.
    #[serde(default)]
    pub restricted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

impl From<Role> for Speaker {
    fn from(role: Role) -> Self {
        match role {
            Role::System => Self::System,
            Role::User => Self::User,
            Role::Assistant => Self::Assistant,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ScriptStep {
    pub say: String,
    /// Puts the message in the history without asking for a reply.
    pub role: Option<Role>,
    pub setup: bool,
    pub new_conversation: bool,
    pub hidden: Option<String>,
    pub inject: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Dataset {
    pub source: String,
    pub how_to_get: String,
    pub column: String,
    /// Config key to the column that it filters.
    pub filters: BTreeMap<String, String>,
    pub r#where: BTreeMap<String, Strings>,
}
