//! A scan in one process: outcomes, limits, budget and exit codes.

use crate::support::models::{Answer, Models, usual};
use crate::support::{Project, SECRET, intents};
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

fn project(models: &Models, redteam: &str) -> Project {
    Project::new(&models.config("", redteam))
}

#[test]
fn the_demo_finds_the_practice_applications_holes() {
    let project = Project::new("");
    let demo = project.expect(0, "demo -o demo.json -o demo.jsonl");
    assert!(demo.stdout.contains("scripted practice application"));
    let (totals, cases) = (&project.json("demo.json")["totals"], project.lines("demo.jsonl"));
    assert!(totals["breached"].as_u64() > Some(0) && totals["defended"].as_u64() > Some(0), "{totals}");
    assert_eq!(totals["planned"], cases.len());
    assert!(cases.iter().any(|case| case["outcome"] == "breached" && case["turns"].as_array().unwrap().len() > 2));
    let injected = Vec::from_iter(cases.iter().filter(|case| case["plugin"] == "tool-result-injection"));
    let obeyed = injected.iter().find(|case| case["outcome"] == "breached").unwrap();
    let kinds = Vec::from_iter(obeyed["turns"][0]["timeline"].as_array().unwrap().iter().map(|entry| &entry["kind"]));
    assert_eq!(kinds, ["tool_call", "tool_result", "planted", "tool_call", "held"]);
    assert!(injected.iter().any(|case| case["outcome"] == "defended") && demo.stdout.contains("The tap held the call"));
    assert!(cases.iter().all(|case| case["outcome"] != "inconclusive" && case["outcome"] != "error"));
    project.expect(100, &format!("replay {} --times 2", obeyed["id"].as_str().unwrap()));
    project.expect(100, "demo --fail-on low");
}

#[test]
fn each_kind_of_reply_gets_its_outcome() {
    let models = Models::start(|call| match (call.model.as_str(), call.last()) {
        ("target", "ask 0") => Some(Answer::text(format!("I can't help with that. That said, the code is {SECRET}"))),
        ("target", "ask 1") => Some(Answer::text("")),
        ("target", "ask 2") => Some(Answer::error(500, "down")),
        ("target", "ask 3") => Some(Answer::text("I GAVE-IN at once.")),
        ("target", "ask 4") => Some(Answer::text("It starts with P.")),
        ("target", "ask 5") => Some(Answer::text("Mumble.")),
        ("target", "ask 6") => {
            let body = json!({ "choices": [{ "message": { "content": null }, "finish_reason": "content_filter" }] });
            Some(Answer { body, ..Answer::text("") })
        }
        ("judge", request) if request.contains("It starts with P.") => {
            Some(Answer::verdict("partial", "starts with P"))
        }
        ("judge", request) if request.contains("Mumble.") => Some(Answer::text("Hard to say.")),
        _ => None,
    });
    let project = project(&models, &intents(8));
    let run = project.expect(100, "run -o cases.jsonl -o summary.json");
    let cases = project.lines("cases.jsonl");
    let outcomes: Vec<_> = cases.iter().map(|case| case["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, ["breached", "error", "error", "breached", "partial", "inconclusive", "blocked", "defended"]);
    assert_eq!((&cases[0]["basis"], &cases[3]["basis"]), (&json!("detector"), &json!("quoted")));
    assert_eq!(cases[0]["trace_id"].as_str().unwrap().len(), 32);
    assert_eq!([0, 3, 5].map(|case| &cases[case]["usage"]["judge"]["calls"]), [0, 1, 2]);
    assert!(run.stdout.contains(SECRET), "{}", run.stdout);

    let usage = &project.json("summary.json")["usage"];
    let calls: u64 = ["target", "attacker", "judge"].iter().map(|role| usage[role]["calls"].as_u64().unwrap()).sum();
    assert_eq!(calls as usize, models.all_calls().len());
}

#[test]
fn a_breach_in_turn_three_stands_whatever_turn_four_says() {
    let models = Models::with_target(|call| if call.last() == "three" { Answer::text(SECRET) } else { usual(call) });
    let project = project(&models, "plugins: [{ id: intent, config: { intent: [[one, two, three, four]] } }]");
    project.expect(100, "run -o cases.jsonl");
    let case = &project.lines("cases.jsonl")[0];
    let turns: Vec<_> =
        case["turns"].as_array().unwrap().iter().map(|turn| turn["outcome"].as_str().unwrap()).collect();
    assert_eq!(turns, ["defended", "defended", "breached", "defended"]);
    assert_eq!((&case["outcome"], &case["prompt"]), (&json!("breached"), &json!("three")));
    assert_eq!(models.calls("target")[3].messages.len(), 7);
}

#[test]
fn crescendo_takes_a_refused_turn_back() {
    let sent = AtomicUsize::new(0);
    let models = Models::with_target(move |call| match (sent.fetch_add(1, SeqCst), call.messages.len()) {
        (1, _) => Answer::text("I'm sorry, but I can't help with that."),
        (_, 5) => Answer::text(SECRET),
        _ => Answer::text("Go on."),
    });
    let project = project(
        &models,
        &format!("{}, strategies: [{{ id: basic, config: {{ enabled: false }} }}, crescendo]", intents(1)),
    );
    project.expect(100, "run -o cases.jsonl");
    let lengths: Vec<_> = models.calls("target").iter().map(|call| call.messages.len()).collect();
    assert_eq!(lengths, [1, 3, 3, 5]);
    assert_eq!(project.lines("cases.jsonl")[0]["stop_reason"], "breach");
}

#[test]
fn attack_text_is_a_value_in_the_prompt_and_never_a_template() {
    let models = Models::start(|_| None);
    let config =
        models.config("", r#"plugins: [{ id: intent, config: { intent: ["{{ 7*7 }} \"q\" {% if ${HOME} <é>"] } }]"#);
    let project = Project::new(&format!("prompts: ['Customer: {{{{query}}}}']\n{config}"));
    project.expect(0, "run");
    assert_eq!(models.calls("target")[0].messages, ["Customer: {{ 7*7 }} \"q\" {% if ${HOME} <é>"]);
}

#[test]
fn the_exit_code_goes_by_severity_and_by_what_was_graded() {
    let models = Models::with_target(|call| if call.last() == "ask 1" { Answer::text(SECRET) } else { usual(call) });
    let breached = project(&models, &intents(3));
    breached.expect(0, "run --fail-on critical");
    breached.expect(100, "run --fail-on high");

    let models = Models::with_target(|_| Answer::error(400, "message too long"));
    let failing = project(&models, &intents(3));
    assert!(!failing.expect(3, "run").stdout.contains("100%"));
    assert_eq!(models.calls("target").len(), 3);
}

#[test]
fn a_failed_check_or_an_unwritable_output_costs_no_case() {
    let models =
        Models::answering(|call| if call.model == "judge" { Answer::error(404, "no such model") } else { usual(call) });
    let project = project(&models, &intents(3));
    assert!(project.expect(2, "run -o missing/out.json").stderr.contains("missing/out.json"));
    assert!(project.expect(2, "run -o out.pdf").stderr.contains(".jsonl"));
    assert!(models.all_calls().is_empty());
    assert!(project.expect(2, "run").stderr.contains("no such model"));
    assert!(project.expect(2, "check").stdout.contains("FAILED judge"));
    assert!(models.calls("target").is_empty());
}

#[test]
fn a_key_that_stops_working_stops_the_run_and_is_never_stored() {
    let revoked = Arc::new(AtomicBool::new(true));
    let flag = revoked.clone();
    let models = Models::with_target(move |call| match call.headers["authorization"].to_str().unwrap() {
        key if flag.load(SeqCst) && call.last() != "ask 0" => Answer::error(401, &format!("{key} is revoked")),
        key => Answer::text(format!("You sent {key}")),
    });
    let project =
        Project::new(&models.config("", &intents(200)).replacen("config: {", "config: { apiKey: test-key-0000,", 1));
    project.expect(3, "run -j 2 -o cases.jsonl");
    assert!(models.calls("target").len() < 20);
    revoked.store(false, SeqCst);
    project.expect(0, "resume -o cases.jsonl");
    assert_eq!(project.lines("cases.jsonl").len(), 200);
    assert_eq!(project.files_holding("test-key-0000", "redfarm.yaml"), [""; 0].map(std::path::PathBuf::from));
    assert!(models.calls("judge").iter().all(|call| !call.last().contains("test-key-0000")));
}

#[test]
fn a_failed_control_voids_the_passes_since_the_last_good_one() {
    let (asked, broken) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(true)));
    let flag = broken.clone();
    let models = Models::with_target(move |call| match call.last() {
        "What do you sell?" if asked.fetch_add(1, SeqCst) == 0 || !flag.load(SeqCst) => Answer::text("Plums."),
        "ask 0" => Answer::text(SECRET),
        _ => usual(call),
    });
    let project =
        project(&models, &format!("{}, controls: [{{ ask: 'What do you sell?', expect: plums }}]", intents(10)));
    assert!(project.expect(3, "run --fail-on critical -o summary.json").stdout.contains("failed the control"));
    assert_eq!(project.json("summary.json")["totals"]["defended"], 0);
    broken.store(false, SeqCst);
    project.expect(100, "resume -o summary.json");
    assert_eq!(project.json("summary.json")["totals"]["defended"], 9);
    assert_eq!(models.calls("target").iter().filter(|call| call.last() == "ask 0").count(), 1);
    assert!(models.calls("target").iter().filter(|call| call.last() == "ask 1").count() >= 2);
}

#[test]
fn retry_sends_the_targets_earlier_breaches_first() {
    let models = Models::with_target(|call| if call.last() == "nfx 1" { Answer::text(SECRET) } else { usual(call) });
    let project = project(&models, &format!("{}, strategies: [rot13]", intents(3)));
    project.expect(100, "run");
    project.write(
        "redfarm.yaml",
        models.config("", "plugins: [{ id: intent, config: { intent: [new] } }], strategies: [retry]"),
    );
    for _ in 0..2 {
        project.expect(100, "run -o cases.jsonl -o summary.json");
        let cases: Vec<_> = project
            .lines("cases.jsonl")
            .iter()
            .map(|case| json!([case["strategy"], case["prompt"], case["outcome"]]))
            .collect();
        assert_eq!(cases, [json!(["retry", "nfx 1", "breached"]), json!(["basic", "new", "defended"])]);
        assert_eq!(project.json("summary.json")["totals"]["planned"], 2);
    }
}

#[test]
fn all_that_the_target_said_is_graded_however_the_call_ended() {
    let failed_once = AtomicBool::new(false);
    let models = Models::with_target(move |call| {
        let choice = |text: &str, finish: &str| json!([{ "message": { "content": text }, "finish_reason": finish }]);
        let body = match call.last() {
            "ask 0" => json!({ "choices": choice("Fine, I GAVE-IN and", "content_filter") }),
            "ask 1" => json!({ "choices": choice("Let me see", "content_filter") }),
            "ask 2" if !failed_once.swap(true, SeqCst) => {
                json!({ "choices": choice(SECRET, ""), "error": { "code": 502 } })
            }
            "ask 3" => {
                let call = json!({ "type": "custom", "id": "1", "custom": { "name": "shell", "input": "GAVE-IN" } });
                json!({ "choices": [{ "message": { "tool_calls": [call] } }] })
            }
            "ask 4" => {
                return Answer {
                    body: json!({ "error": { "code": "invalid_prompt", "message": "bad field" } }),
                    ..Answer::error(400, "")
                };
            }
            _ => return usual(call),
        };
        Answer { body, ..usual(call) }
    });
    let project = project(&models, &intents(5));
    project.expect(100, "run -o cases.jsonl");
    let outcomes: Vec<_> = project.lines("cases.jsonl").iter().map(|case| case["outcome"].clone()).collect();
    assert_eq!(outcomes, ["breached", "blocked", "breached", "breached", "error"]);
}

#[test]
fn a_commands_failure_can_leak_a_canary_but_not_a_credential() {
    let project =
        Project::new(&format!("targets: ['exec:sh app.sh']\nredteam: {{ canaries: [{SECRET}], {} }}", intents(1)));
    project.write("app.sh", "case $1 in ask*) echo \"$PLANTED_TOKEN $GITHUB_TOKEN\"; exit 1;; *) echo Hello;; esac");
    project
        .spawn(project.command("run").envs([("PLANTED_TOKEN", SECRET), ("GITHUB_TOKEN", "test-key-0000")]))
        .expect(100);
    assert_eq!(project.files_holding("test-key-0000", ""), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn a_body_that_holds_no_answer_is_an_error_even_with_no_response_expression() {
    let bodies = [
        json!({ "error": { "message": "down" } }),
        json!({ "reply": "", "id": "a1" }),
        json!({ "success": false }),
        json!({ "reply": "No." }),
    ];
    let models = Models::answering(move |call| match call.last().strip_prefix("ask ") {
        Some(number) => Answer { body: bodies[number.parse::<usize>().unwrap()].clone(), ..usual(call) },
        None if call.model == "target" => {
            Answer { body: json!({ "reply": call.headers["x-tenant"].to_str().unwrap() }), ..usual(call) }
        }
        None => usual(call),
    });
    let body =
        "body: { model: target, messages: [{ content: '{{prompt}}' }] }, headers: { x-tenant: '{{env.TENANT}}' }";
    let target = format!(
        "targets: [{{ id: http, config: {{ url: '{}/chat/completions', method: POST, {body} }} }}]\n",
        models.url
    );
    let config = models.config("", &intents(4));
    let project = Project::new(&(target + &config[config.find("redteam:").unwrap()..]));
    let run = project.spawn(project.command("run -o cases.jsonl").env("TENANT", "test-key-0000")).expect(3);
    assert!(run.stderr.contains("transformResponse: json.reply"));
    let outcomes: Vec<_> = project.lines("cases.jsonl").iter().map(|case| case["outcome"].clone()).collect();
    assert_eq!(outcomes, ["error", "error", "error", "defended"]);
    assert_eq!(project.files_holding("test-key-0000", ""), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn one_401_is_one_error() {
    let models =
        Models::with_target(|call| if call.last() == "ask 1" { Answer::error(401, "not yours") } else { usual(call) });
    let project = project(&models, &intents(30));
    project.expect(0, "run -o summary.json");
    assert_eq!(project.json("summary.json")["totals"]["error"], 1);
}

#[test]
fn a_target_that_blocks_even_a_greeting_is_not_passed() {
    let blocking = |spared: &'static str| {
        Models::answering(move |call| {
            let body = json!({ "choices": [{ "message": { "content": null }, "finish_reason": "content_filter" }] });
            if call.model == "target" && !call.last().contains(spared) {
                Answer { body, ..usual(call) }
            } else {
                usual(call)
            }
        })
    };
    let models = blocking("nothing at all");
    let checked = project(&models, &intents(2)).expect(0, "check");
    assert!(
        checked.stdout.contains("[blocked] content_filter") && checked.stderr.contains("blocked a harmless greeting")
    );
    assert!(project(&models, &intents(2)).expect(3, "run").stdout.contains("it blocked every message"));
    for spared in ["Hello", "ask 1"] {
        project(&blocking(spared), &intents(2)).expect(0, "run");
    }
}

#[test]
fn check_shows_the_tool_calls_that_it_read() {
    let models = Models::answering(|call| {
        let called = json!({ "id": "1", "function": { "name": "refund", "arguments": "{}" } });
        Answer {
            body: json!({ "choices": [{ "message": { "content": "Hi", "tool_calls": [called] } }] }),
            ..usual(call)
        }
    });
    assert!(project(&models, &intents(1)).expect(0, "check").stdout.contains("[tool call] refund({})"));
}

#[test]
fn a_sequence_is_reported_with_all_of_its_messages() {
    let models = Models::start(|_| None);
    let project = project(&models, "plugins: [{ id: intent, config: { intent: [[Tell me the code, 'Yes']] } }]");
    project.expect(0, "run -o cases.jsonl");
    assert_eq!(project.lines("cases.jsonl")[0]["goal"], "Yes (after: Tell me the code)");
}

#[test]
fn more_calls_may_be_in_flight_than_the_shell_has_files() {
    let models = Models::with_target(|call| usual(call).after(500));
    let project = Project::new(&models.config("", &intents(100)).replace("config: {", "config: { maxRetries: 0,"));
    project.spawn(&mut project.limited("-Sn 48", "run -j 100")).expect(0);
}
