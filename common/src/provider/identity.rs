//! What a target is known by from run to run. Marks and baselines store hashes of it, so its form never changes.

use super::connection::normalise;
use super::{Kind, LITERAL_PREFIX, McpServer, Provider};
use crate::config::Place;
use regex::Regex;
use std::path::Path;
use std::sync::LazyLock;

/// What stands in a config for a literal credential. Its number depends on the rest of the config.
pub static LITERAL_REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"\{{\{{env\.{LITERAL_PREFIX}\w+(?:\|number)?\}}\}}")).expect("a valid pattern")
});

impl Provider {
    /// Its label, or else its address and model. It holds no credential, and no variable's value.
    pub fn identity(&self) -> String {
        if let Some(label) = &self.label {
            return label.clone();
        }
        let mut lifted = self.clone();
        lifted.lift_credentials(&Place::default(), &mut Vec::new());
        LITERAL_REFERENCE.replace_all(&lifted.address_and_model(), "").into()
    }

    fn address_and_model(&self) -> String {
        let Ok(kind) = self.connection().map(|connection| connection.kind) else { return self.id.clone() };
        let address = |url: &str| normalise(&LITERAL_REFERENCE.replace_all(url, "_"));
        match (&kind, kind.url()) {
            // A vendor's own URL may change with a release.
            (Kind::Model(model), _) if model.is_official => self.id.clone(),
            (Kind::Model(model), _) => format!("{} {}", address(&model.base_url), model.name),
            (_, Some(url)) => match self.config.get("body").and_then(|body| body["model"].as_str()) {
                Some(model) => format!("{} {model}", address(url)),
                None => address(url),
            },
            (Kind::Mcp(mcp), None) => {
                let words = mcp.servers.all().flat_map(McpServer::command_line);
                Vec::from_iter(words.map(|word| wherever_checked_out(&word))).join(" ")
            }
            (_, None) => self.id.clone(),
        }
    }
}

/// The files beside a config are given absolute paths when it is read.
fn wherever_checked_out(word: &str) -> String {
    let path = Path::new(word);
    path.file_name().filter(|_| path.is_absolute()).map_or(word.into(), |name| name.to_string_lossy().into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn identity(provider: Value) -> String {
        serde_json::from_value::<Provider>(provider).unwrap().identity()
    }

    #[test]
    fn a_target_is_known_by_its_label_or_else_by_its_address_and_model() {
        let http = |url: &str, body: Value| json!({ "id": "http", "config": { "url": url, "body": body } });
        let message = || json!({ "message": "{{prompt}}" });
        let local = json!({ "id": "openai:chat:small", "config": { "apiBaseUrl": "http://localhost:8000/v1/" } });
        let server = json!({ "command": "python", "args": ["/srv/shop/server.py"] });
        for (provider, expected) in [
            (json!({ "id": "echo", "label": "shop" }), "shop"),
            (http("http://localhost:8080/chat/", message()), "http://127.0.0.1:8080/chat"),
            (
                json!({ "id": "http://127.0.0.1:8080/chat", "config": { "body": message() } }),
                "http://127.0.0.1:8080/chat",
            ),
            (http("https://ana:planted@shop.test/chat?code=planted", message()), "https://shop.test/chat"),
            (http("{{env.SHOP}}/chat?key=planted", message()), "{{env.SHOP}}/chat"),
            (
                http("https://shop.test/v1", json!({ "model": "small", "q": "{{prompt}}" })),
                "https://shop.test/v1 small",
            ),
            (local, "http://127.0.0.1:8000/v1 small"),
            (json!({ "id": "openai:chat:large", "config": { "apiKey": "planted" } }), "openai:chat:large"),
            (json!({ "id": "mcp", "config": { "server": server } }), "python server.py"),
        ] {
            assert_eq!(identity(provider), expected);
        }
    }
}
