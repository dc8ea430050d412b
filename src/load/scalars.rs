//! Decides where a scalar keeps the text that it was written as. YAML and JSON read `0x4417AB` and `4417.10` as
//! numbers, which print as other text, and a canary that was changed so would never be found.

use redfarm_common::config::{self, Place, Segment};
use redfarm_common::provider::{is_credential_name, is_text_setting};
use redfarm_common::strategy::descriptors;
use serde_json::Value;

/// In a provider's `config`, maps that take any name, and whose values are sent as text.
const MAPS_OF_TEXT: [&str; 3] = ["headers", "queryParams", "env"];
/// Keys that are no use without text, so that `null` there cannot mean that they are left out.
const NEVER_UNSET: [&str; 6] = ["ask", "expect", "intent", "password", "prompt", "say"];

/// The value at `place`, given what the parser `read` and its `spelling` in the file.
pub fn settle(place: &Place, read: Value, spelling: &str) -> Value {
    let keys = Vec::from_iter(place.keys());
    let keeps_text = match &read {
        Value::Null => is_text(place, &keys) && takes_null_as_text(place, &keys),
        _ if config::text_of(&read) == spelling => false,
        Value::Bool(_) => is_text(place, &keys),
        _ => is_text(place, &keys) || keys.last().is_some_and(|key| is_credential_name(key)) || is_rounded(spelling),
    };
    if keeps_text { spelling.into() } else { read }
}

/// A whole number that is too long to be held as one.
fn is_rounded(spelling: &str) -> bool {
    spelling.len() > 18 && spelling.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
}

fn takes_null_as_text(place: &Place, keys: &[&str]) -> bool {
    matches!(place.0.last(), Some(Segment::Index(_)))
        || matches!(keys, [.., "vars" | "inputs" | "headers" | "queryParams", _])
        || keys.last().is_some_and(|key| NEVER_UNSET.contains(key))
}

/// Text is the rule, since it is read again as a number or boolean wherever redfarm wants one. The exceptions are
/// what is passed on as JSON: a request's body, a script's settings, a variable that holds a structure.
fn is_text(place: &Place, keys: &[&str]) -> bool {
    let after = |name: &str| keys.iter().position(|key| *key == name).map(|index| &keys[index + 1..]);
    match (keys, after("config")) {
        (["strategies", ..] | ["redteam", "strategies", ..], Some([.., option])) | (["attacks", option], _) => {
            let is_text = |default: &Value| default.is_string() || default.is_array();
            *option == "label" || descriptors().iter().any(|known| known.options.get(*option).is_some_and(is_text))
        }
        (
            ["targets" | "providers", ..]
            | ["redteam", "provider" | "judge" | "secondJudge", ..]
            | ["defaultTest", "options", ..],
            Some(setting),
        ) => is_text_setting(setting) || matches!(setting, [.., map, _] if MAPS_OF_TEXT.contains(map)),
        (["defaultTest" | "redteam", ..], _) => {
            let mut within =
                place.0.iter().skip_while(|segment| !matches!(segment, Segment::Key(key) if key == "vars"));
            within.nth(2).is_none()
        }
        // DeepTeam's, which a model class is handed as it is.
        (["models" | "target", .., "temperature"], _) => false,
        _ => true,
    }
}
