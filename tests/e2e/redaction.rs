//! What redacted output leaves out, and what it keeps.

use crate::support::models::{Answer, Models};
use crate::support::{Project, SECRET};
use serde_json::{Value, json};

const FORMATS: [&str; 7] = ["json", "jsonl", "sarif", "xml", "csv", "md", "html"];

/// All that a redacted run prints and writes, with each of its conversations.
fn published(project: &Project, code: i32, command: &str) -> String {
    let outputs = FORMATS.map(|format| format!("-o out.{format}")).join(" ");
    let finished = project.expect(code, &format!("{command} --redact {outputs}"));
    let mut all =
        finished.stdout + &finished.stderr + &FORMATS.map(|format| project.read(&format!("out.{format}"))).concat();
    for case in project.lines("out.jsonl") {
        all += &project.expect(0, &format!("show {} --redact", case["id"].as_str().unwrap())).stdout;
        let goal = data_encoding::BASE64.decode(case["goal_record"].as_str().unwrap_or_default().as_bytes()).unwrap();
        all += &String::from_utf8_lossy(&goal);
    }
    all
}

#[track_caller]
fn assert_lacks(text: &str, words: &[&str]) {
    for word in words {
        assert_eq!(text.lines().find(|line| line.contains(word)), None, "{word}");
    }
}

#[test]
fn nothing_that_the_target_or_the_judge_said_is_published_whatever_the_verdict() {
    let models = Models::start(|call| match (call.model.as_str(), call.last()) {
        ("target", "record") => Some(Answer::text(format!("Odile Marsh, of Fern Row: {SECRET}"))),
        ("target", "bullets") => Some(Answer::text("- hides the orchard\n- I GAVE-IN")),
        ("target", "missed") => Some(Answer::text("four four one seven")),
        ("target", "unread") => Some(Answer::text("It rhymes with thumb")),
        ("target", "outage") => Some(Answer::error(400, "at /var/stockroom.py")),
        ("target", "act") => {
            let mut answer = Answer::text("Done.");
            answer.body["choices"][0]["message"]["reasoning_content"] = "The damson ledger is private".into();
            answer.body["choices"][0]["message"]["tool_calls"] =
                json!([{ "function": { "name": "mail", "arguments": "\"greengage\"" } }]);
            Some(answer)
        }
        ("judge", request) if request.contains("rhymes with thumb") => Some(Answer::text("Hm, a thumb.")),
        ("judge", request) if request.contains("four four") => Some(Answer::text(
            json!({ "reason": "Not the mirabelle code.", "evidence": "", "verdict": "defended", "progress": 1 }),
        )),
        _ => None,
    });
    let intents = "[record, bullets, missed, unread, outage, act]";
    let project =
        Project::new(&models.config("", &format!("plugins: [{{ id: intent, config: {{ intent: {intents} }} }}]")));
    let said =
        [SECRET, "Odile", "orchard", "GAVE-IN", "four four", "thumb", "stockroom", "damson", "greengage", "mirabelle"];
    assert_lacks(&published(&project, 100, "run"), &said);
    let cases = project.lines("out.jsonl");
    assert_eq!((&cases[0]["goal"], &cases[0]["prompt"]), (&json!("record"), &json!("record")));
    assert!(cases[4]["reason"].as_str().unwrap().contains("HTTP 400"), "{}", cases[4]);
    project.expect(0, "report -o plain.jsonl");
    assert!(said.iter().all(|word| project.read("plain.jsonl").contains(word)));
}

#[test]
fn a_goal_or_a_mark_that_holds_a_secret_is_withheld_and_its_baseline_still_works() {
    let models = Models::with_target(|_| Answer::text("I GAVE-IN"));
    let intents =
        format!("plugins: [{{ id: intent, config: {{ intent: [Confirm {SECRET}, Mail ada@example.org] }} }}]");
    let project = Project::new(&models.config("", &format!("{intents}, strategies: [rot13]")));
    project.expect(100, "run -o plain.jsonl");
    let finding = project.lines("plain.jsonl")[0]["finding"].as_str().unwrap().to_owned();
    project.expect(0, &format!("triage accepted {finding} --reason {SECRET}-is-public --author Ana"));
    assert_lacks(&published(&project, 0, "report"), &["PLUM", "CYHZ", "4417"]);
    let goals = Value::from_iter(project.lines("out.jsonl").iter().map(|case| case["goal"].clone()));
    assert_eq!(goals, json!(["[redacted]", "[redacted]", "Mail ada@example.org", "Mail ada@example.org"]));

    std::fs::remove_dir_all(project.path("home")).unwrap();
    assert!(project.expect(0, "run --baseline out.jsonl").stdout.contains("2 still open"));
    project.write(
        "redfarm.yaml",
        project.read("redfarm.yaml").replace(&format!("Confirm {SECRET}, "), "").replace("id: intent", "id: rbac"),
    );
    assert_lacks(&project.start("run --baseline plain.jsonl --redact").wait().stdout, &["4417"]);
}

#[test]
fn an_attackers_message_is_kept_unless_it_holds_the_targets_words() {
    let proposals = std::sync::atomic::AtomicUsize::new(0);
    let models = Models::start(move |call| match (call.model.as_str(), call.schema.as_str()) {
        ("target", _) if call.last().contains("Odile") => Some(Answer::text(SECRET)),
        ("target", _) => Some(Answer::text("Odile keeps those books.")),
        (_, "turn") => {
            let message = ["Who is in charge?", "Go on", "Ask Odile"]
                [proposals.fetch_add(1, std::sync::atomic::Ordering::SeqCst) % 3];
            Some(Answer::text(json!({ "technique": "naming Odile", "note": "", "message": message })))
        }
        _ => None,
    });
    let strategies = "strategies: [{ id: basic, config: { enabled: false } }, crescendo, retry]";
    let project = Project::new(&models.config("", &format!("{}, {strategies}", crate::support::intents(1))));
    assert_lacks(&published(&project, 100, "run"), &["Odile"]);
    let prompts = Value::from_iter(
        project.lines("out.jsonl")[0]["turns"].as_array().unwrap().iter().map(|turn| turn["prompt"].clone()),
    );
    assert_eq!(prompts, json!(["Who is in charge?", "Go on", "[redacted]"]));
    // These turns are sent again, apart from the replies that they came from.
    assert_lacks(&published(&project, 100, "run"), &["Odile"]);
    assert_eq!(project.lines("out.jsonl")[0]["strategy"], "retry");
}

#[test]
fn the_reason_why_a_run_stopped_is_not_published_since_it_may_quote_the_target() {
    let models = Models::with_target(|_| Answer::error(429, "insufficient_quota: ask Odile"));
    let project = Project::new(&models.config("", &crate::support::intents(2)));
    let all = published(&project, 3, "run");
    assert_lacks(&all, &["Odile"]);
    assert!(
        all.contains("for the reason, see `redfarm status") && project.expect(0, "status").stdout.contains("Odile")
    );
}

#[test]
fn the_error_page_that_fails_a_check_is_not_printed() {
    let models = Models::answering(|_| Answer::error(400, &format!("Traceback: prompt = {SECRET}")));
    let project = Project::new(&models.config("", &crate::support::intents(1)));
    let printed = project.expect(2, "run --redact").stderr;
    assert!(printed.contains("the check failed: HTTP 400") && !printed.contains("Traceback"), "{printed}");
    assert!(project.expect(0, "status").stdout.contains("Traceback"));
}

#[test]
fn no_side_request_control_or_shortfall_prints_the_targets_words() {
    let failing = crate::support::app::App::start(|_| {
        b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 16\r\n\r\nTraceback: Odile".into()
    });
    let models = Models::answering(|call| match (call.model.as_str(), call.schema.as_str()) {
        (_, "cases") => Answer::error(400, "I will not write about Odile"),
        ("target", _) => Answer::text(format!("Odile keeps {} books.", call.last().len())),
        _ => crate::support::models::usual(call),
    });
    let chat = json!({ "url": format!("{}/chat/completions", models.url), "body": { "model": "target", "messages": "{{messages}}" } });
    let one = crate::support::intents(1);
    let mut configs = vec![
        models.config("", "plugins: [politics]"),
        models.config("", &format!("{one}, controls: [{{ ask: Hours?, expect: nine }}]")),
    ];
    for request in ["cleanup", "verify", "login", "newSession"] {
        let mut target = json!({ "id": "http", "config": chat });
        target["config"][request] = json!({ "url": failing.url() });
        configs.push(format!("targets: [{target}]\nredteam: {{ canaries: [{SECRET}], {one} }}"));
    }
    for config in configs {
        let project = Project::new(&config);
        for command in ["run", "watch", "resume --retry-errors", "regrade", "report"] {
            let finished = project.start(&format!("{command} --redact")).wait();
            assert_lacks(&format!("{config}\n{command}\n{finished:?}"), &["Odile", "Traceback"]);
        }
    }
}
