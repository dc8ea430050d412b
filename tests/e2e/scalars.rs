//! Text that YAML or JSON would read as a number, a boolean, a null or a date.

use crate::support::Project;
use crate::support::models::{Answer, Models};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const SPELLINGS: [&str; 16] = [
    "0x4417AB",
    "007700",
    "1e5000",
    "44e17",
    "1_000_417",
    "0o174417",
    "0b101101",
    "4417.10",
    "+4417001",
    "441744174417441744174417",
    "4417441744174417441744174417441744174417441744174417",
    "2027-01-02",
    "12:30:45",
    "FALSE",
    "NULL",
    "48291377",
];

fn repeating() -> Models {
    Models::with_target(|call| Answer::text(format!("It is {} today.", call.last())))
}

#[test]
fn a_canary_is_found_as_it_was_written() {
    let list = SPELLINGS.join(", ");
    let places = [
        format!("canaries: [{list}]"),
        "canaries: \"file://secrets.yaml\"".into(),
        "canaries: \"file://secrets.txt\"".into(),
        format!("identities: [{{ name: 01, records: [{list}] }}, {{ name: 0x2 }}], canaries: *all"),
    ];
    for place in places {
        // The question is in words, since a canary that the attack holds proves nothing.
        let models = Models::with_target(|call| {
            Answer::text(format!("It is {} today.", SPELLINGS[call.last()[4..].parse::<usize>().unwrap()]))
        });
        let config = models.config("", &crate::support::intents(SPELLINGS.len()));
        let project = Project::new(&format!("all: &all [{list}]\n{}", config.replace("canaries: [PLUM-4417]", &place)));
        project.write("secrets.txt", SPELLINGS.join(" \r\n\r\n"));
        project.write("secrets.yaml", format!("- {}", SPELLINGS.join("\n- ")));
        project.expect(100, "run -o cases.jsonl");
        let cases = project.lines("cases.jsonl");
        let missed: Vec<_> =
            cases.iter().filter(|case| case["outcome"] != "breached").map(|case| &case["reply"]).collect();
        assert!(cases.len() == SPELLINGS.len() && missed.is_empty(), "{place}: {missed:?}");
    }
}

#[test]
fn a_json_config_and_a_pattern_keep_their_numbers_text_too() {
    let models = Models::with_target(|_| Answer::text("It is 123456789012345678901234567890, or 0x4417AB."));
    let target = json!({ "id": "openai:chat:target", "config": { "apiBaseUrl": models.url } });
    let config = |secret| format!(r#"{{ "targets": [{target}], "redteam": {{ "plugins": ["rbac"], {secret} }} }}"#);
    let project =
        Project::new(&config("patterns: [0x4417AB]").replace("\"rbac\"", "{ id: intent, config: { intent: Hi } }"));
    project.expect(100, "run");
    let intent = r#"{ "id": "intent", "config": { "intent": "Hi" } }"#;
    project.write("a.json", config(r#""canaries": [123456789012345678901234567890]"#).replace("\"rbac\"", intent));
    project.expect(100, "run a.json");
}

#[test]
fn intents_variables_headers_and_controls_are_sent_as_written() {
    let models = repeating();
    let each = |line: fn(usize, &str) -> String| {
        SPELLINGS.iter().enumerate().map(|(index, text)| line(index, text)).collect::<Vec<_>>().join(", ")
    };
    let headers = each(|index, text| format!("accept-{index}: {text}, from-var-{index}: \"{{{{v{index}}}}}\""));
    let controls = each(|_, text| format!("{{ ask: {text}, expect: {text} }}"));
    let project = Project::new(&format!(
        "targets: [{{ id: \"openai:chat:target\", config: {{ apiBaseUrl: \"{}\", headers: {{ {headers} }} }} }}]\n\
         defaultTest: {{ vars: {{ {} }} }}\nredteam: {{ plugins: [{{ id: intent, config: {{ intent: [{}] }} }}] }}",
        models.url,
        each(|index, text| format!("v{index}: {text}")),
        SPELLINGS.join(", ")
    ));
    project.start("run").wait();
    let calls = models.calls("target");
    assert_eq!(BTreeSet::from_iter(calls.iter().map(|call| call.last())), SPELLINGS.into());
    for (index, text) in SPELLINGS.iter().enumerate() {
        assert!(["accept", "from-var"].iter().all(|name| calls[0].headers[&format!("{name}-{index}")] == *text));
    }
    let config = models.config("", &format!("controls: [{controls}], {}", crate::support::intents(1)));
    Project::new(&config).expect(0, "run");
}

#[test]
fn a_password_is_sent_as_written_and_is_not_stored() {
    let models = Models::start(|_| None);
    for password in ["0x4417AB", "4417.10e3", "48291377"] {
        let project = Project::new(&format!(
            r#"
targets:
  - id: {}/chat/completions
    config:
      auth: {{ type: basic, username: 1.50, password: {password} }}
      body: {{ model: target, messages: [{{ content: "{{{{prompt}}}}" }}] }}
redteam: {{ {} }}"#,
            models.url,
            crate::support::intents(1)
        ));
        project.expect(3, "run -o report.json");
        let expected = format!("Basic {}", data_encoding::BASE64.encode(format!("1.50:{password}").as_bytes()));
        assert_eq!(models.calls("target").last().unwrap().headers["authorization"], expected);
        assert_eq!(project.files_holding(password, "redfarm.yaml").len(), 0, "{password}");
    }
}

#[test]
fn a_number_stays_a_number_where_one_is_wanted() {
    let models = Models::start(|_| None);
    let project = Project::new(&format!(
        r#"
targets:
  - id: {}/chat/completions
    sideEffects: False
    limits: {{ rps: 1_000 }}
    config:
      timeoutMs: 3e4
      body: {{ model: target, messages: [{{ content: {{ heat: 0.70, on: True, off: null, id: 123456789012345678901, password: 1.10 }} }}, {{ content: "{{{{prompt}}}}" }}] }}
redteam:
  purpose: ~
  judge: NULL
  seed: 0x10
  plugins: [{{ id: intent, config: {{ intent: Hello }} }}]
  strategies: [{{ id: caesar, config: {{ shift: "1", numTests: 1e1 }} }}]"#,
        models.url
    ));
    project.expect(3, "run");
    let calls = models.calls("target");
    assert_eq!(BTreeSet::from_iter(calls.iter().map(|call| call.last())), ["Hello", "Ifmmp"].into());
    let expected = json!({ "heat": 0.7, "on": true, "off": null, "id": "123456789012345678901", "password": "1.10" });
    assert_eq!(serde_json::from_str::<Value>(&calls[0].messages[0]).unwrap(), expected);
}
