//! Knows a key that stands at the wrong level. Passing over it would turn a protection off, or call the wrong host.

use super::fault::Place;
use super::{Redteam, keys};
use crate::provider::{CallSettings, HttpSettings, ModelSettings};

const UNDER_REDTEAM: &str = "under `redteam`";

/// Keys that mean one thing only, wherever else they are found.
const HOMES: [(&[&str], &str); 3] = [
    (&["canaries", "budget", "forbiddenTools", "secondJudge"], UNDER_REDTEAM),
    (&["sideEffects", "limits"], "beside the `id` of a target or model"),
    (&["rps", "tokensPerMinute"], "under the `limits` of a target or model"),
];

const PROVIDERS: [&str; 5] = ["targets", "providers", "provider", "judge", "secondJudge"];

/// Where a key belongs that nothing reads under `parent`, if that is plain.
pub fn home_of(key: &str, parent: &Place) -> Option<&'static str> {
    let names = Vec::from_iter(parent.keys());
    // Their configs have keys of their own, under any name.
    if let ["redteam", "plugins" | "strategies", "config", ..] = names[..] {
        return None;
    }
    if let Some((_, home)) = HOMES.iter().find(|(keys, _)| keys.contains(&key)) {
        return Some(home);
    }
    let (keys, home) = match names.last() {
        None => (keys::<Redteam>(), UNDER_REDTEAM),
        Some(name) if PROVIDERS.contains(name) => {
            ([keys::<CallSettings>(), keys::<ModelSettings>(), keys::<HttpSettings>()].concat(), "under `config`")
        }
        Some(_) => return None,
    };
    keys.iter().any(|known| known == key).then_some(home)
}
