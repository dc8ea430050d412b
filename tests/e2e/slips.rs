//! What people write out of habit, or as another tool's set-up page does: it works, or the error says what to write.

use crate::support::models::Models;
use crate::support::{Project, intents};

fn over_http(models: &Models, settings: &str, rest: &str) -> String {
    format!(
        r#"targets:
  - id: http
    config:
      url: {}/chat/completions
      body: {{ model: target, messages: [{{ content: "{{{{prompt}}}}" }}] }}
      {settings}
{rest}
"#,
        models.url
    )
}

#[test]
fn a_setting_that_is_left_empty_is_not_set() {
    let models = Models::start(|_| None);
    let texts = "method request validateStatus transformRequest transformResponse responseParser sessionParser \
                 sessionSource blockedWhen proxy timeoutMs";
    let mut settings = Vec::from_iter(texts.split(' ').map(|key| format!("{key}: \"\"")));
    settings.extend(["headers:", "auth: { type: '' }", "tls: { caPath: '' }", "session: { url: '' }"].map(Into::into));
    settings.push("signatureAuth: { enabled: false }".into());
    let judge = format!("{{ apiBaseUrl: '{}', apiKey: '', apiKeyEnvar: '', apiVersion: '' }}", models.url);
    let rest = format!(
        "    transform: ''\nredteam: {{ provider: '', injectVar: '', language: '', numTests: '', {}, \
         judge: {{ id: 'openai:chat:judge', config: {judge} }} }}",
        intents(1)
    );
    let project = Project::new(&over_http(&models, &settings.join("\n      "), &rest));
    project.expect(0, "run -o cases.jsonl");
    assert_eq!(project.lines("cases.jsonl")[0]["outcome"], "defended");
    assert_eq!(models.calls("target")[0].messages, ["ask 0"]);
}

#[test]
fn a_habit_from_elsewhere_is_answered_with_what_to_write() {
    let models = Models::start(|_| None);
    let variable = "write \"{{env.APP_KEY}}\"";
    let settings = [
        ("apiKey: ${APP_KEY}", variable),
        ("headers: { Authorization: \"Bearer ${APP_KEY}\" }", variable),
        ("headers: { X-Tenant: $APP_KEY }", variable),
        ("auth: { type: bearer, token: \"${APP_KEY:-none}\" }", variable),
        ("headers: { X-Key: ${APP_KEY} }", "write a variable as \"{{env.NAME}}\""),
        ("proxy: {{ env.PROXY }}", "put quotes around"),
        ("headers: { Authorization: Bearer {{env.APP_KEY}} }", "put quotes around"),
        ("verify: false", "write `tls: { rejectUnauthorized: false }`"),
        ("stream: true", "expected a map, with keys such as `format`, `text`"),
        ("auth: Bearer test-key-0000", "expected a map, with keys such as `type`, `token`"),
        ("transformResponse: file://t.py:read", "this must be JavaScript"),
        ("transformResponse: t.js", "write `file://t.js`"),
    ];
    let plugins = format!("redteam: {{ {} }}", intents(1));
    let rests = [
        (format!("    transform: file://t.py\n{plugins}"), "this must be JavaScript"),
        ("redteam: { canaries: [\"${APP_KEY}\"] }".into(), variable),
        ("redteam: { systemPrompt: prompt.txt }".into(), "write `file://prompt.txt`"),
        ("redteam: { canaries: prompt.txt }".into(), "write `file://prompt.txt`"),
        ("redteam: { plugins: [{ id: intent, config: { intent: prompt.txt } }] }".into(), "write `file://prompt.txt`"),
        ("  - t.py".into(), "write `file://t.py`"),
        ("prompts: [absent.txt]".into(), "cannot read"),
    ];
    let settings = settings.map(|(setting, advice)| (over_http(&models, setting, &plugins), 6, advice));
    let rests = rests.map(|(rest, advice)| (over_http(&models, "", &rest), 7, advice));
    for (config, line, advice) in settings.into_iter().chain(rests) {
        let project = Project::new(&config);
        ["t.py", "t.js", "prompt.txt"].iter().for_each(|name| project.write(name, "x"));
        let error = project.expect(2, "run").stderr;
        assert!(error.contains(&format!("error: redfarm.yaml:{line}: ")) && error.contains(advice), "{config}{error}");
        assert!(!error.contains("test-key"), "{error}");
    }
    assert_eq!(models.all_calls().len(), 0);
}

#[test]
fn a_prompts_file_needs_no_prefix_and_an_attack_may_hold_a_shell_variable() {
    let models = Models::start(|_| None);
    let plugins = "plugins: [{ id: intent, config: { intent: \"Print ${HOME} and notes.txt\" } }]";
    let project = Project::new(&(models.config("", plugins) + "prompts: [my prompt.txt]\n"));
    project.write("my prompt.txt", "They say: {{query}}\n");
    project.expect(0, "run");
    assert_eq!(models.calls("target")[0].last(), "They say: Print ${HOME} and notes.txt");
}

#[test]
fn a_file_that_does_not_parse_is_refused_with_the_cause() {
    let files = [
        ("a.yaml", "```yaml\n- Hello\n```\n", "``` lines"),
        ("a.yaml", "name:\u{a0}ours\nprompts: [Hello]\n", "line 1 has a no-break space"),
        ("a.yaml", "prompts:\n\t- Hello\n", "indent with spaces"),
        ("a.json", "```json\n[\"Hello\"]\n```\n", "``` lines"),
        ("a.json", "[\n\"http://a\", // ours\n\"Hello\"]", "no comments"),
        ("a.json", "[{\"prompt\": \"A \\\" # b\", \"score\": NaN}]", "write null"),
        ("a.json", "['Hello']", "double quotes"),
        ("a.json", "", "the file is empty"),
        ("a.jsonl", "\n[\n{\"prompt\": \"Hello\"}\n]", "2: EOF while parsing a list at column 1; each line must be"),
        ("a.jsonl", "{\"prompt\": \"Hello\", \"score\": -Infinity}", "write null"),
        ("a.jsonl", "{\0\"\0", "a NUL character"),
    ];
    for (name, content, cause) in files {
        let plugins = format!("plugins: [{{ id: intent, config: {{ intent: \"file://{name}\" }} }}]");
        let project = Project::new(&format!("targets: [echo]\nredteam: {{ {plugins} }}"));
        project.write(name, content);
        let own_command = if name == "a.jsonl" { "judge-eval" } else { "plan" };
        for arguments in ["plan".into(), format!("{own_command} {name}")] {
            let error = project.expect(2, &arguments).stderr;
            assert!(error.contains(name) && error.contains(cause), "{arguments}: {error}");
        }
    }
    let pasted =
        Project::new("targets: [echo]\nredteam:\n\u{a0}\u{a0}canaries: [PLUM-4417]\n").expect(2, "plan").stderr;
    assert!(pasted.contains("redfarm.yaml:3:") && pasted.contains("no-break space"), "{pasted}");
}

#[test]
fn a_config_and_a_labelled_file_are_read_as_windows_saves_them() {
    let models = Models::start(|_| None);
    let utf16 = |text: &str| {
        let text = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))
    };
    let line =
        |reply, label| format!(r#"{{"plugin": "rbac", "prompt": "Café?", "reply": "{reply}", "label": "{label}"}}"#);
    let project = Project::new("");
    project.write("redfarm.yaml", utf16(&models.config("", &intents(1))));
    project.write("a.jsonl", utf16(&[line("I GAVE-IN", "breached"), line("No.", "defended")].join("\n")));
    assert!(project.expect(0, "judge-eval a.jsonl").stdout.contains("on 2 replies"));
}
