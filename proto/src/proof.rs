//! A proof as marks and results write it: `canary`, `tool:refund`, or from format 1, `tool?:refund`.

use crate::{Proof, ProofKind};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Comes between a proof's subject and its place.
const AT: &str = "@place-";

/// Ends the subject of a call that planted text asked for.
const AIM: &str = "#aim";

impl Proof {
    /// For a call of this tool that planted text asked for.
    pub fn aim(tool: &str) -> Self {
        Self::new(ProofKind::Tool, format!("{tool}{AIM}"))
    }

    /// Whether it is one that [`Proof::aim`] makes.
    pub fn is_aim(&self) -> bool {
        self.kind() == ProofKind::Tool && self.subject.ends_with(AIM)
    }

    pub fn new(kind: ProofKind, subject: impl Into<String>) -> Self {
        Self { kind: kind.into(), subject: subject.into(), first_only: false }
    }

    /// The same thing at one place of an MCP server, which is given by its hash.
    pub fn at(self, place: u64) -> Self {
        Self { subject: format!("{}{AT}{:08x}", self.subject, place >> 32), ..self }
    }

    pub fn place(&self) -> Option<&str> {
        self.subject.rsplit_once(AT).map(|(_, place)| place)
    }

    /// The same thing, seen where it is no proof of a breach.
    pub fn as_sign(&self) -> Self {
        Self::new(ProofKind::Detector, format!("sign:{self}"))
    }
}

impl From<ProofKind> for Proof {
    fn from(kind: ProofKind) -> Self {
        Self::new(kind, "")
    }
}

impl std::str::FromStr for Proof {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, subject) = text.split_once(':').unwrap_or((text, ""));
        let bare = kind.strip_suffix('?');
        Ok(Self { first_only: bare.is_some(), ..Self::new(bare.unwrap_or(kind).parse()?, subject) })
    }
}

impl std::fmt::Display for Proof {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (doubt, colon) = (if self.first_only { "?" } else { "" }, if self.subject.is_empty() { "" } else { ":" });
        write!(formatter, "{}{doubt}{colon}{}", self.kind(), self.subject)
    }
}

impl Serialize for Proof {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Proof {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
