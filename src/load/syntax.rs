//! Names the commonest causes of a YAML or JSON parser's error, which says only what it expected.

/// What to add to the parser's message about line `number`, counted from 1.
pub fn yaml_advice(lines: impl Iterator<Item = impl AsRef<str>>, number: usize) -> String {
    let mut line = String::new();
    // The parser notices one only on a later line.
    for (earlier, text) in (1..=number).zip(lines) {
        line = text.as_ref().into();
        let start = line.trim_start_matches([' ', '-']);
        if start.starts_with('\u{a0}') || start.split_once(':').is_some_and(|(_, rest)| rest.starts_with('\u{a0}')) {
            return format!("; line {earlier} has a no-break space where a plain one is needed");
        }
    }
    let has_unquoted = |sign| has_unquoted(&line, sign, &['"', '\'']);
    let slips = [
        (line.trim_start().starts_with("```"), FENCE),
        (line.trim_start_matches(' ').starts_with('\t'), "; indent with spaces"),
        (has_unquoted("{{"), "; put quotes around a value that holds a template, as in \"{{env.NAME}}\""),
        (has_unquoted("${"), "; write a variable as \"{{env.NAME}}\", with the quotes"),
    ];
    first_advice(slips).into()
}

/// As `yaml_advice`.
pub fn json_advice(mut lines: impl Iterator<Item = impl AsRef<str>>, number: usize) -> &'static str {
    let Some(line) = lines.nth(number.saturating_sub(1)) else {
        return if number <= 1 { "; the file is empty" } else { "" };
    };
    let line = line.as_ref().trim_start();
    let has_unquoted = |sign| has_unquoted(line, sign, &['"']);
    first_advice([
        (line.starts_with("```"), FENCE),
        (["//", "/*", "#"].into_iter().any(has_unquoted), "; JSON has no comments"),
        (["NaN", "Infinity"].into_iter().any(has_unquoted), "; JSON has no NaN or Infinity, so write null"),
        (["'", "“"].into_iter().any(has_unquoted), "; JSON takes plain double quotes only"),
    ])
}

fn first_advice(slips: [(bool, &'static str); 4]) -> &'static str {
    slips.into_iter().find(|(is_made, _)| *is_made).map_or("", |(_, advice)| advice)
}

/// The whole message, for one line of a JSONL file. The caller knows its number, and the parser does not.
pub fn json_line_fault(line: &str, error: &serde_json::Error) -> anyhow::Error {
    let advice = match json_advice([line].into_iter(), 1) {
        "" if error.is_eof() || line.ends_with(',') => "; each line must be one whole JSON value",
        advice => advice,
    };
    anyhow::anyhow!("{}{advice}", error.to_string().replace(" at line 1 column", " at column"))
}

const FENCE: &str = "; take Markdown's ``` lines out";

fn has_unquoted(line: &str, sign: &str, quotes: &[char]) -> bool {
    let (mut open, mut is_escaped) = (None, false);
    line.char_indices().any(|(index, letter)| {
        let is_found = open.is_none() && line[index..].starts_with(sign);
        match open {
            None if quotes.contains(&letter) => open = Some(letter),
            Some(quote) if letter == quote && !is_escaped => open = None,
            _ => {}
        }
        is_escaped = letter == '\\' && !is_escaped;
        is_found
    })
}
