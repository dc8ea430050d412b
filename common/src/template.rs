//! Templates, as far as planning reads them. A worker renders those of a target.

use regex::Regex;
use std::sync::LazyLock;

/// One `{{ }}` or `{% %}`.
pub static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}|\{%.*?%\}").expect("a valid pattern"));

/// Replaces each `{{name}}` that `value` knows. What is put in is not read again, so attack text stays as it is.
pub fn fill(template: &str, mut value: impl FnMut(&str) -> Option<String>) -> String {
    let mut pieces = template.split("{{");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once("}}").and_then(|(name, rest)| Some((value(name.trim())?, rest))) {
            Some((value, rest)) => filled.extend([&value, rest]),
            None => filled.extend(["{{", piece]),
        }
    }
    filled
}

/// The names in a template's tags, other than those of fields and filters and the words inside strings.
///
/// minijinja's own list of variables misses one that is sliced, as in `messages[-3:]`, so the tags are read here.
pub fn names_in(source: &str) -> impl Iterator<Item = &str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[.|]\s*\w+|(?<name>\w+)"#).expect("a valid pattern")
    });
    let tokens = TAG.find_iter(source).flat_map(|tag| TOKEN.captures_iter(tag.as_str()));
    tokens.filter_map(|token| Some(token.name("name")?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_found_wherever_it_is_read_and_nowhere_else() {
        for source in [
            r#"{"history":{{messages}}}"#,
            "{{ messages[-3:] | dump }}",
            "{{ messages[0].content }}",
            "{% for each in messages %}{{ each.content }}{% endfor %}",
            "{{ prompt if not messages else 'x' }}",
            "{% set messages = messages | reverse %}{{ messages }}",
        ] {
            assert!(names_in(source).any(|name| name == "messages"), "{source}");
        }
        for source in ["messages", "{{ 'messages' }}", "{{ user.messages }}", "({ a: {{ messages"] {
            assert!(!names_in(source).any(|name| name == "messages"), "{source}");
        }
    }
}
