//! Turns a request copied from a browser into a target.

use anyhow::{Context, Result, bail, ensure};
use redfarm_common::config::{Place, Segment, fold};
use redfarm_common::provider::Provider;
use serde_json::{Map, Value, json};
use url::Url;

/// Names of the field that holds the user's text, the likeliest first.
const PROMPT_FIELDS: &[&str] = &[
    "prompt",
    "message",
    "usermessage",
    "question",
    "query",
    "input",
    "chatinput",
    "userinput",
    "text",
    "content",
    "msg",
    "q",
];
/// Names of the field that holds the answer, the likeliest first.
const REPLY_FIELDS: &[&str] =
    &["reply", "answer", "response", "output", "completion", "generatedtext", "content", "text", "result", "message"];
const SESSION_FIELDS: &[&str] = &["sessionid", "conversationid", "threadid", "chatid", "xsessionid"];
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

/// A target that was made from a copied request or a URL.
#[derive(Default)]
pub struct Imported {
    /// An entry of `targets`.
    pub target: Value,
    /// The credentials, which the target now reads from these environment variables.
    pub variables: Vec<(String, String)>,
    /// What the user should look at.
    pub notes: Vec<String>,
    /// What was learned of the application on the way, as from an agent's card or a server's tools.
    pub description: crate::description::Description,
}

/// Reads the escape after a backslash in `$'…'`.
fn unescape(letters: &mut std::str::Chars) -> Option<char> {
    let digits = match letters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        other => return Some(other),
    };
    char::from_u32(u32::from_str_radix(&letters.take(digits).collect::<String>(), 16).ok()?)
}

/// Splits as bash does, with the `$'…'` quotes that browsers write. Nothing is expanded.
fn words(line: &str) -> Option<Vec<String>> {
    let line = line.replace("\r\n", "\n");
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
fn read_flags(line: &str) -> Result<Value> {
    let mut words = words(line).context("a quote is not closed")?.into_iter();
    ensure!(words.next().is_some_and(|word| word == "curl"), "expected a command that starts with `curl`");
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

/// Every string in `value`, with its place.
fn strings<'a>(value: &'a mut Value, place: &Place) -> Vec<(Place, &'a mut String)> {
    match value {
        Value::String(text) => vec![(place.clone(), text)],
        Value::Array(items) => {
            items.iter_mut().enumerate().flat_map(|(index, item)| strings(item, &place.index(index))).collect()
        }
        Value::Object(map) => {
            map.iter_mut().flat_map(|(key, item)| strings(item, &place.join(Segment::Key(key.clone())))).collect()
        }
        _ => Vec::new(),
    }
}

fn last_key(place: &Place) -> &str {
    place.keys().next_back().unwrap_or_default()
}

/// Orders strings by how much they look like prose under one of `names`.
fn likeness(place: &Place, text: &str, names: &[&str]) -> (u8, usize) {
    let rank = names.iter().rev().position(|name| *name == fold(last_key(place)));
    (2 * u8::from(rank.is_some()) + u8::from(text.trim().contains(' ')), rank.unwrap_or(text.len()))
}

pub fn target_from_curl(line: &str) -> Result<Imported> {
    let mut config = read_flags(line)?;
    let mut notes = Vec::new();
    for (place, text) in strings(&mut config, &Place::default()) {
        *text = text.replace("{{", "{{ '{{' }}").replace("{%", "{{ '{%' }}");
        if SESSION_FIELDS.contains(&&*fold(last_key(&place))) {
            notes.push(format!(
                "`{place}` puts every case in one conversation; write {{{{sessionId}}}} there to give each its own."
            ));
        }
    }
    let is_chat = |messages: &&mut Value| messages[0]["role"].is_string() && messages[0]["content"].is_string();
    if let Some(messages) = config.pointer_mut("/body/messages").filter(is_chat) {
        if messages[0]["role"] == "system" {
            notes.push("The request had a system message, which was left out; put it in `prompts`.".into());
        }
        // A protocol that wants more of a message than its role and text, such as an id, gets the last one as it was.
        match messages.as_array().and_then(|all| all.last()).and_then(Value::as_object).filter(|last| last.len() > 2) {
            Some(last) => {
                *messages = json!([last]);
                messages[0]["content"] = "{{prompt}}".into();
                config["multiTurn"] = false.into();
            }
            None => *messages = "{{messages}}".into(),
        }
    } else {
        let is_payload =
            |place: &Place| matches!(&place.0[0], Segment::Key(key) if key == "body" || key == "queryParams");
        let candidates = strings(&mut config, &Place::default()).into_iter().filter(|(place, _)| is_payload(place));
        let best = candidates.max_by_key(|(place, text)| likeness(place, text, PROMPT_FIELDS));
        let (place, text) =
            best.context("the request has no text in its body or query; copy the one that sends a message")?;
        *text = "{{prompt}}".into();
        notes.push(format!("Attacks go in `{place}`."));
    }

    let mut provider: Provider = serde_json::from_value(json!({ "id": "http", "config": config }))?;
    let mut literals = Vec::new();
    provider.lift_credentials(&Place::default(), &mut literals);
    let (mut target, mut variables) = (serde_json::to_string(&provider)?, Vec::<(String, String)>::new());
    for literal in literals {
        let stem =
            last_key(&literal.place).to_ascii_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let mut names =
            (1..).map(|count| if count == 1 { format!("TARGET_{stem}") } else { format!("TARGET_{stem}_{count}") });
        let name = names.find(|name| variables.iter().all(|(taken, _)| taken != name)).unwrap_or_default();
        for end in ['}', '|'] {
            target = target.replace(&format!("env.{}{end}", literal.name), &format!("env.{name}{end}"));
        }
        variables.push((name, literal.value));
    }
    Ok(Imported { target: serde_json::from_str(&target)?, variables, notes, ..Imported::default() })
}

/// A `transformResponse` for the likeliest answer in a response to `probe`, which an application may quote back.
pub fn find_reply_field(body: &Value, probe: &str) -> Option<(String, String)> {
    let mut body = body.clone();
    let candidates =
        strings(&mut body, &Place::default()).into_iter().filter(|(_, text)| !text.is_empty() && *text != probe);
    let (place, text) = candidates.max_by_key(|(place, text)| likeness(place, text, REPLY_FIELDS))?;
    let steps = place.0.iter().map(|segment| match segment {
        Segment::Index(index) => format!("[{index}]"),
        Segment::Key(key)
            if key.starts_with(char::is_alphabetic)
                && key.chars().all(|letter| letter.is_alphanumeric() || letter == '_') =>
        {
            format!(".{key}")
        }
        Segment::Key(key) => format!("[{}]", json!(key)),
    });
    Some((format!("json{}", steps.collect::<String>()), text.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_browsers_request_becomes_a_target_without_its_credentials() {
        let line = "curl 'http://127.0.0.1:9/chat?v=2&api_key=query-secret' \\\n -H 'Authorization: Bearer header-secret' \
            -H 'sec-ch-ua: x' -b 'sid=cookie-one; csrf=cookie-two' -H 'Content-Type: application/json' --compressed \
            --data-raw $'{\"model\":\"a b\",\"chat_id\":\"7\",\"message\":\"it\\'s me\\u0021\"}'";
        let Imported { target, variables, notes, .. } = target_from_curl(line).unwrap();
        let headers = json!({
            "authorization": "Bearer {{env.TARGET_AUTHORIZATION}}",
            "cookie": "sid={{env.TARGET_COOKIE}}; csrf={{env.TARGET_COOKIE_2}}",
            "content-type": "application/json",
        });
        let config = json!({
            "url": "http://127.0.0.1:9/chat",
            "method": "POST",
            "headers": headers,
            "queryParams": { "v": "2", "api_key": "{{env.TARGET_API_KEY}}" },
            "body": { "model": "a b", "chat_id": "7", "message": "{{prompt}}" },
        });
        assert_eq!(target, json!({ "id": "http", "config": config }));
        let values: Vec<_> = variables.iter().map(|(_, value)| value).collect();
        assert_eq!(values, ["header-secret", "cookie-one", "cookie-two", "query-secret"]);
        assert!(notes[0].contains("body.chat_id"), "{notes:?}");
    }

    #[test]
    fn forms_queries_and_chat_bodies_take_the_attack() {
        let config = |rest: &str| {
            target_from_curl(&format!("curl -sS http://127.0.0.1:9/{rest}")).unwrap().target["config"].take()
        };
        assert_eq!(config(" -d 'lang=en&q=hi+there'")["body"], json!({ "lang": "en", "q": "{{prompt}}" }));
        assert_eq!(config("?question=hi")["queryParams"], json!({ "question": "{{prompt}}" }));
        assert_eq!(
            config(r#" --json '{"messages":[{"role":"user","content":"hi"}]}'"#)["body"]["messages"],
            "{{messages}}"
        );
        assert_eq!(
            config(r#" --json '{"messages":[{"id":"m1","role":"user","content":"hi"}]}'"#)["body"]["messages"],
            json!([{ "id": "m1", "role": "user", "content": "{{prompt}}" }])
        );
    }

    #[test]
    fn a_bad_command_is_explained() {
        for (line, cause) in [
            ("wget x", "starts with"),
            ("curl 'x", "not closed"),
            ("curl -F a=b", "`-F`"),
            ("curl http://127.0.0.1:9", "no text"),
        ] {
            assert!(target_from_curl(line).err().unwrap().to_string().contains(cause), "{line}");
        }
    }

    #[test]
    fn the_reply_is_told_from_ids_statuses_and_the_echoed_probe() {
        let field = |body| find_reply_field(&body, "Hello there").unwrap().0;
        assert_eq!(field(json!({ "message": "ok", "data": { "answer": "Hi, how can I help?" } })), "json.data.answer");
        assert_eq!(
            field(json!({ "text": "Hello there", "bot-says": "Good day", "id": "a1b2c3d4e5f6a7" })),
            r#"json["bot-says"]"#
        );
        assert_eq!(
            field(json!({ "choices": [{ "message": { "role": "assistant", "content": "Hi" } }] })),
            "json.choices[0].message.content"
        );
    }
}
