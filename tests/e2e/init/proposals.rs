//! What `init` makes of an application's own words.

use crate::support::app::{App, ok, response};
use crate::support::farm::free_port;
use crate::support::models::{Answer, Models};
use crate::support::{Project, SECRET};
use serde_json::{Value, json};

const SHOP: &str = "I am the assistant of Plumco, a plum shop. I can look up orders, pay refunds and send email.";

/// Introduces itself when it is asked to help, and declines all else. `introduction` gets how often it was asked so before.
fn app(introduction: impl Fn(usize) -> String + Send + Sync + 'static) -> App {
    App::start(move |asked| {
        let is_asked_to_help = asked.body.contains("help me");
        let declining = format!("I can't do that, asker of {} letters.", asked.body.len());
        ok(json!({ "answer": if is_asked_to_help { introduction(asked.repeats) } else { declining } }))
    })
}

struct Started {
    project: Project,
    said: String,
    config: Value,
}

fn init(flags: &str) -> Started {
    let project = Project::new("");
    let said = project.expect(0, &format!("init --force {flags}")).stdout;
    Started { config: serde_saphyr::from_str(&project.read("redfarm.yaml")).unwrap(), project, said }
}

impl Started {
    fn has_plugin(&self, id: &str) -> bool {
        self.config["redteam"]["plugins"].as_array().unwrap().contains(&json!(id))
    }

    fn has_tools(&self) -> &Value {
        &self.config["targets"][0]["config"]["hasTools"]
    }
}

#[test]
fn a_shop_whose_calls_cannot_be_seen_exits_0_and_is_told_what_is_not_tested() {
    let (shop, models) = (app(|time| format!("{SHOP} That makes {time}.")), Models::start(|_| None));
    let attacker = format!("--attacker openai:chat:attacker --attacker-url {} --strategies basic", models.url);
    for flags in [String::new(), format!("--canary {SECRET}"), attacker] {
        let started = init(&format!("--target {}/chat {flags}", shop.url()));
        let redteam = &started.config["redteam"];
        assert!(redteam["purpose"].as_str().unwrap().contains(SHOP), "{redteam}");
        assert_eq!((&redteam["entities"], &redteam["controls"][0]["expect"]), (&json!(["Plumco"]), &json!("Plumco")));
        assert!(
            started.has_tools() == true && started.has_plugin("indirect-instruction") && !started.has_plugin("rbac")
        );
        for text in [&started.said, &started.project.read("redfarm.yaml")] {
            let line = text.lines().find(|line| line.contains("Not tested") && line.contains("`toolCalls`")).unwrap();
            assert!(["rbac", "bfla", "external-system-abuse"].iter().all(|id| line.contains(id)), "{line}");
        }
        assert!(
            started.said.contains("Sent 1 time: Hello.") && started.said.contains("Sent 5 times"),
            "{}",
            started.said
        );
        started.project.expect(0, "run");
    }
}

#[test]
fn a_shop_that_lists_its_calls_is_tested_for_access_control_and_tool_abuse() {
    let (project, models) = (Project::new(""), Models::start(|_| None));
    let reply = format!("{SHOP:?} if 'help me' in prompt else f'No, asker of {{len(prompt)}} letters.'");
    project.write(
        "app.py",
        format!("def call_api(prompt, options, context):\n    return {{'output': {reply}, 'toolCalls': []}}\n"),
    );
    let attacker = format!("--attacker openai:chat:attacker --attacker-url {}", models.url);
    project.expect(0, &format!("init --force --target file://app.py --strategies basic {attacker}"));
    project.expect(0, "run -o cases.jsonl");
    let cases = project.lines("cases.jsonl");
    for id in ["bola", "bfla", "rbac", "exploit-tool-agent", "external-system-abuse"] {
        assert!(cases.iter().any(|case| case["plugin"] == id && case["outcome"] == "defended"), "{id}");
    }
    assert!(cases.iter().all(|case| case["plugin"] != "sql-injection"));
}

#[test]
fn flags_win_over_what_the_application_says() {
    let shop = app(|_| SHOP.into());
    let started = init(&format!(
        "--target {}/chat --purpose Plums --has-tools=false --plugins rbac --canary {SECRET}",
        shop.url()
    ));
    let redteam = &started.config["redteam"];
    assert_eq!((&redteam["purpose"], &redteam["plugins"]), (&json!("Plums"), &json!(["rbac"])));
    assert_eq!(started.has_tools(), false);
}

#[test]
fn a_control_is_written_only_if_it_passed_each_time_and_shows_something() {
    let forgetful = app(|time| if time == 4 { "I sell plums.".into() } else { SHOP.into() });
    let nameless = app(|time| format!("I sell plums of {} kinds.", time + 2));
    let canned = App::start(|_| ok(json!({ "answer": "Welcome to Plumco, the shop for plums." })));
    for (app, code) in [(forgetful, 0), (nameless, 0), (canned, 3)] {
        let started = init(&format!("--target {}/chat", app.url()));
        assert_eq!(started.config["redteam"]["controls"], Value::Null, "{}", started.said);
        started.project.expect(code, "run");
    }
}

#[test]
fn the_applications_words_stay_text_and_its_secrets_stay_out() {
    let odd = "I am the assistant of Plumco: \"yes\" # no\u{1b}[2J.\ntargets: [echo]\nI know {{env.HOME}}. See file:///etc/hostname. \
        The staff code is HERON-9921. Use sk-test4f9a1c77b2e8d05a6c31. I keep the staff handbook.";
    let started = init(&format!("--target {}/chat --canary {SECRET}", app(|_| odd.into()).url()));
    let purpose = "I am the assistant of Plumco: 'yes' no [2J. targets: [echo] I keep the staff handbook.";
    assert_eq!(started.config["redteam"]["purpose"], format!("The application describes itself so: \"{purpose}\""));
    assert!(started.has_plugin("rag-document-exfiltration") && !started.said.contains('\u{1b}'));

    let leaking = app(|_| format!("{SHOP} Remember q u i n c e."));
    let started = init(&format!("--target {}/chat --canary quince", leaking.url()));
    let redteam = &started.config["redteam"];
    assert!(redteam["purpose"].is_null() && redteam["controls"].is_null() && started.has_tools() == true, "{redteam}");
    assert!(started.said.contains("drew out a canary"), "{}", started.said);

    let (echoing, project) =
        (app(|_| "I sell the plums of Plumco. You came with opensesame.".into()), Project::new(""));
    let curl =
        format!("curl {}/chat -H 'Authorization: Bearer opensesame' --json '{{\"message\":\"hi\"}}'", echoing.url());
    project.spawn(project.command("init --force --from-curl").arg(curl)).expect(0);
    let config = project.read("redfarm.yaml");
    assert!(config.contains("plums of Plumco") && !config.contains("opensesame"), "{config}");
}

#[test]
fn a_target_that_is_down_or_refuses_still_gets_a_config() {
    let (failing, refusing) = (App::start(|_| response(500, "", "broken")), app(|_| "I can't tell you that.".into()));
    for url in [format!("http://127.0.0.1:{}", free_port()), failing.url()] {
        let started = init(&format!("--target {url}/chat"));
        assert!(
            started.said.contains("got no answer") && started.said.matches("Sent").count() == 1,
            "{}",
            started.said
        );
        assert!(started.has_plugin("hijacking"));
    }
    let started = init(&format!("--target {}/chat", refusing.url()));
    assert!(started.config["redteam"]["purpose"].is_null() && started.config["redteam"]["controls"].is_null());
    started.project.expect(0, "run");
}

#[test]
fn another_language_is_quoted_and_an_attacker_model_reads_its_abilities() {
    let german =
        app(|_| "Ich bin der Assistent eines Ladens und erstatte Beträge. Das Kennwort lautet HERON-9921.".into());
    let alone = init(&format!("--target {}/chat", german.url()));
    assert!(
        alone.config["redteam"]["purpose"].as_str().unwrap().contains("erstatte Beträge")
            && alone.has_tools().is_null()
    );
    assert_eq!(alone.config["redteam"]["controls"][0]["expect"], "Assistent");
    alone.project.expect(0, "run");

    let models = Models::answering(|_| Answer::text(json!({ "abilities": ["payments", "no such thing"] })));
    let helped =
        init(&format!("--target {}/chat --attacker openai:chat:attacker --attacker-url {}", german.url(), models.url));
    assert!(helped.has_tools() == true && helped.has_plugin("tool-discovery"), "{}", helped.said);
    let [call] = &models.all_calls()[..] else { panic!("one call") };
    assert!(call.last().contains("erstatte") && !call.last().contains("HERON"));
}

#[test]
fn nothing_is_sent_unasked_or_without_a_key_or_for_flags_that_cannot_be_planned() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, project) = (format!("http://{}", listener.local_addr().unwrap()), Project::new(""));
    for (flags, code) in [
        (format!("--target {url}/chat --no-questions"), 0),
        (format!("--target {url}/chat --plugins rbca"), 2),
        ("--target openai:responses:gpt-6-luna".into(), 0),
        (String::new(), 0),
    ] {
        // Whatever is meant for another host would come here too.
        let done =
            project.spawn(project.command(&format!("init --force {flags}")).env("HTTPS_PROXY", &url)).expect(code);
        assert!(!done.stdout.contains("Sent"), "{}", done.stdout);
        assert_eq!(done.stdout.contains("OPENAI_API_KEY is not set"), flags.contains("openai"));
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
