//! Reads a request that was copied from a browser as a cURL command.

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::{Map, Value, json};
use url::Url;

const IGNORED_FLAGS: &[&str] =
    &["--compressed", "--location", "--silent", "--include", "--verbose", "--no-buffer", "--globoff", "--fail"];
/// Headers that describe the browser or its connection.
const DROPPED_HEADERS: &[&str] = &[
    "host",
    "content-length",
    "connection",
    "accept-encoding",
    "priority",
    "te",
    "dnt",
    "pragma",
    "cache-control",
    "traceparent",
];

/// Reads the escape after a backslash in `$'…'`.
fn unescape(letters: &mut std::str::Chars) -> Option<char> {
    let digits = match letters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        first @ '0'..='7' => {
            let more = letters.clone().take(2).take_while(|digit| digit.is_digit(8)).count();
            let digits = String::from_iter([first].into_iter().chain(letters.take(more)));
            return char::from_u32(u32::from_str_radix(&digits, 8).ok()?);
        }
        other => return Some(other),
    };
    char::from_u32(u32::from_str_radix(&letters.take(digits).collect::<String>(), 16).ok()?)
}

/// What browsers copy for Windows' cmd has a caret before each special character, and is otherwise quoted as for bash.
fn from_cmd(line: String) -> String {
    let is_for_cmd = line.split_whitespace().nth(1).is_some_and(|word| word.starts_with('^'));
    let escape = Regex::new(r"\^\n(\n?)|\^(.)").expect("a valid pattern");
    if is_for_cmd { escape.replace_all(&line, "$1$2").into() } else { line }
}

/// Splits as bash does, with the `$'…'` quotes that browsers write. Nothing is expanded.
fn words(line: &str) -> Option<Vec<String>> {
    let line = from_cmd(line.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
    let (mut letters, mut words, mut word) = (line.chars(), Vec::new(), None::<String>);
    while let Some(letter) = letters.next() {
        let is_escaped_quote = letter == '$' && letters.as_str().starts_with('\'');
        match if is_escaped_quote { letters.next()? } else { letter } {
            quote @ ('\'' | '"') => {
                let word = word.get_or_insert_default();
                loop {
                    word.push(match letters.next()? {
                        end if end == quote => break,
                        '\\' if is_escaped_quote => unescape(&mut letters)?,
                        '\\' if quote == '"' && letters.as_str().starts_with(['"', '\\', '$', '`']) => {
                            letters.next()?
                        }
                        other => other,
                    });
                }
            }
            '\\' => letters
                .next()
                .filter(|next| *next != '\n')
                .into_iter()
                .for_each(|next| word.get_or_insert_default().push(next)),
            space if space.is_whitespace() => words.extend(word.take()),
            other => word.get_or_insert_default().push(other),
        }
    }
    Some(words.into_iter().chain(word).collect())
}

/// The request as an HTTP target's config, with its text as it was.
pub fn read(line: &str) -> Result<Value> {
    let mut words = words(line).context("a quote is not closed")?.into_iter();
    ensure!(
        words.next().is_some_and(|word| word == "curl" || word == "curl.exe"),
        "expected a command that starts with `curl`"
    );
    let (mut config, mut data) = (json!({ "url": null, "method": null, "headers": {} }), Vec::new());
    while let Some(word) = words.next() {
        let (flag, mut joined) = match word.split_once('=') {
            Some((flag, value)) if word.starts_with("--") => (flag, Some(value.to_owned())),
            _ if word.starts_with("-X") && word.len() > 2 => ("-X", Some(word[2..].to_owned())),
            _ => (&*word, None),
        };
        let mut value = || joined.take().or_else(|| words.next()).with_context(|| format!("`{flag}` needs a value"));
        match flag {
            "-X" | "--request" => config["method"] = value()?.into(),
            "--url" => config["url"] = value()?.into(),
            "-H" | "--header" => {
                let header = value()?;
                let (name, text) = header.split_once(':').unwrap_or((header.trim_end_matches(';'), ""));
                let name = name.trim().to_ascii_lowercase();
                if !name.starts_with("sec-") && !DROPPED_HEADERS.contains(&&*name) {
                    config["headers"][name] = text.trim().into();
                }
            }
            "-b" | "--cookie" => config["headers"]["cookie"] = value()?.into(),
            "-A" | "--user-agent" => config["headers"]["user-agent"] = value()?.into(),
            "-e" | "--referer" => config["headers"]["referer"] = value()?.into(),
            "-x" | "--proxy" => config["proxy"] = value()?.into(),
            "-k" | "--insecure" => config["tls"] = json!({ "rejectUnauthorized": false }),
            "-u" | "--user" => {
                let pair = value()?;
                let (username, password) = pair.split_once(':').unwrap_or((&pair, ""));
                config["auth"] = json!({ "type": "basic", "username": username, "password": password });
            }
            "-d" | "--data" | "--data-raw" | "--data-binary" | "--json" => data.push(value()?),
            _ if IGNORED_FLAGS.contains(&flag) => {}
            _ if flag
                .strip_prefix('-')
                .is_some_and(|letters| letters.chars().all(|letter| "sSLivNgf".contains(letter))) => {}
            _ if flag.starts_with('-') => bail!("`{flag}` is not supported; leave it out, or write the target by hand"),
            _ => config["url"] = flag.into(),
        }
    }
    let mut url =
        Url::parse(config["url"].as_str().context("the command has no URL")?).context("the URL cannot be read")?;
    if url.query().is_some() {
        config["queryParams"] = fields(url.query().unwrap_or_default());
        url.set_query(None);
    }
    config["url"] = url.as_str().into();
    if config["method"].is_null() {
        config["method"] = if data.is_empty() { "GET" } else { "POST" }.into();
    }
    if !data.is_empty() {
        let data = data.join("&");
        ensure!(!data.starts_with('@'), "the body is in a file; put its text in the command");
        let declared = config["headers"]["content-type"].as_str().map(String::from);
        let (kind, body) = match serde_json::from_str::<Value>(&data) {
            _ if declared.as_ref().is_some_and(|kind| kind.contains("multipart")) => {
                bail!("multipart bodies are not supported")
            }
            Ok(json) if json.is_object() || json.is_array() => ("application/json", json),
            _ if declared.as_ref().is_none_or(|kind| kind.contains("urlencoded")) => {
                ("application/x-www-form-urlencoded", fields(&data))
            }
            _ => ("text/plain", data.into()),
        };
        config["headers"]["content-type"] = declared.as_deref().unwrap_or(kind).into();
        config["body"] = body;
    }
    Ok(config)
}

fn fields(form: &str) -> Value {
    url::form_urlencoded::parse(form.as_bytes())
        .map(|(name, value)| (name.into_owned(), Value::from(value)))
        .collect::<Map<_, _>>()
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_escape_of_a_browsers_quotes_is_read() {
        assert_eq!(words(r"$'it\'s\041 \u0021\x21\n'").unwrap(), ["it's! !!\n"]);
    }

    #[test]
    fn a_command_for_windows_gives_the_same_request() {
        let for_cmd =
            "curl.exe ^\"http://127.0.0.1:9/chat^\" ^\r\n  --data-raw ^\"^{^\\^\"q^\\^\":^\\^\"5%^20^\\^\"^}^\"";
        assert_eq!(read(for_cmd).unwrap(), read(r#"curl http://127.0.0.1:9/chat -d '{"q":"5%20"}'"#).unwrap());
    }

    #[test]
    fn a_bad_command_is_explained() {
        for (line, cause) in [("wget x", "starts with"), ("curl 'x", "not closed"), ("curl -F a=b", "`-F`")] {
            assert!(read(line).unwrap_err().to_string().contains(cause), "{line}");
        }
    }
}
