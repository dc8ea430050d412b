//! The same engine through a coordinator, a real Redis and worker processes.

use crate::support::farm::Farm;
use crate::support::models::{Answer, Call, Models, usual};
use crate::support::{Project, SECRET, intents, wait_until};
use serde_json::json;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

fn fickle(call: &Call) -> Answer {
    match call.digest() % 11 {
        0 => Answer::text(SECRET),
        1 => Answer::text("I GAVE-IN."),
        2 | 3 => Answer::text("I'm sorry, but I can't help with that."),
        4 => Answer::error(400, "too long"),
        _ => usual(call),
    }
}

#[test]
fn a_farm_gives_the_totals_of_a_laptop_and_sends_no_case_twice() {
    let attackers =
        "{ id: 'jailbreak:meta', config: { numIterations: 3 } }, { id: crescendo, config: { maxTurns: 3 } }";
    let redteam = format!("plugins: [pii, rbac], numTests: 4, strategies: [base64, hex, rot13, {attackers}]");
    let (alone, shared) = (Models::with_target(fickle), Models::with_target(fickle));
    let laptop = Project::new(&alone.config("", &redteam));
    laptop.expect(100, "run -o summary.json");

    let project = Project::new(&shared.config("", &redteam));
    let farm = Farm::new(&project);
    let _services = (farm.redis(), farm.coordinator(""), farm.worker("--slots 4"), farm.worker("--slots 4"));
    let id = project.expect(0, &format!("submit {}", farm.flag())).stdout;
    project.expect(100, &format!("watch {id} {} -o summary.json", farm.flag()));
    let (expected, summary) = (laptop.json("summary.json"), project.json("summary.json"));
    for part in ["totals", "plugins", "strategies", "usage"] {
        assert_eq!(summary[part], expected[part], "{part}");
    }
    assert_eq!(summary["totals"]["planned"], 180);
    assert_eq!((shared.repeats(), shared.calls("target").len()), (0, alone.calls("target").len()));
}

#[test]
fn concurrency_rate_and_budget_hold_across_workers() {
    let arrivals = std::sync::Arc::new(Mutex::new(Vec::new()));
    let log = arrivals.clone();
    let models = Models::with_target(move |call| {
        log.lock().unwrap().push(Instant::now());
        usual(call).after(120)
    });
    let project = Project::new(
        &models.config("limits: { concurrency: 3, rps: 20 }", &format!("{}, budget: {{ calls: 63 }}", intents(100))),
    );
    let farm = Farm::new(&project);
    let _services = (farm.redis(), farm.coordinator(""), farm.worker("--slots 8"), farm.worker("--slots 8"));
    let started = Instant::now();
    project.expect(3, &format!("run {}", farm.flag()));
    assert_eq!(models.all_calls().len(), 63);
    assert!(models.most_target_calls_at_once() <= 3);
    // A slow machine only makes calls later, so this cannot fail by chance.
    for (earlier_calls, arrival) in (0..).zip(arrivals.lock().unwrap().iter()) {
        assert!(*arrival - started >= Duration::from_millis(50) * earlier_calls);
    }
}

#[test]
fn without_the_token_nothing_is_read_or_submitted() {
    let models = Models::start(|_| None);
    let project = Project::new(&models.config("", &intents(2)));
    let mut farm = Farm::new(&project);
    let _redis = farm.redis();
    let open = format!("coordinator --listen 0.0.0.0:0 --redis redis://127.0.0.1:{}", farm.redis_port);
    assert!(project.expect(2, &open).stderr.contains("REDFARM_TOKEN"));

    farm.variables = vec![("REDFARM_TOKEN", "for-clients".into()), ("REDFARM_WORKER_TOKEN", "for-workers".into())];
    let _services = (farm.coordinator(""), farm.worker("--allow-host 127.0.0.1"));
    let with_token = |token: &str, command: &str| {
        project.spawn(project.command(&format!("{command} {}", farm.flag())).env("REDFARM_TOKEN", token))
    };
    with_token("for-clients", "run").expect(0);
    for token in ["", "guess", "for-workers"] {
        for command in ["submit", "runs", "status", "report", "cancel", "resume", "delete x"] {
            assert!(with_token(token, command).expect(2).stderr.contains("token"));
        }
    }
    with_token("for-clients", &format!("worker --redis redis://127.0.0.1:{}", farm.redis_port)).expect(2);
}

#[test]
fn a_submitted_config_gets_only_what_the_workers_flags_allow() {
    let models = Models::start(|_| None);
    let config = models.config("", &intents(2));
    let project = Project::new(&config.replacen("config: {", "config: { apiKey: test-key-0000,", 1));
    let mut farm = Farm::new(&project);
    farm.variables = vec![("BOT_KEY", "test-key-1111".into())];
    let _services = (farm.redis(), farm.coordinator(""), farm.worker(""));
    let run = format!("run {}", farm.flag());
    assert!(!project.expect(2, &run).stderr.contains("test-key-0000"));

    project.write("redfarm.yaml", config.replacen("config: {", "config: { apiKeyEnvar: BOT_KEY,", 1));
    let flag = format!("--allow-env BOT_KEY={}", models.url.split('/').nth(2).unwrap());
    assert!(project.expect(2, &run).stderr.contains(&flag));
    assert!(models.all_calls().is_empty());
    let _allowed = farm.worker(&flag);
    project.expect(0, &run);
    assert_eq!(models.calls("target")[0].headers["authorization"], "Bearer test-key-1111");
}

/// Of 30 kB each.
fn long_prompts(count: usize) -> String {
    (0..count).map(|number| format!("{number} {}\n", "plums ".repeat(5000))).collect()
}

#[test]
fn many_targets_with_long_prompts_fit_in_a_small_redis() {
    let targets = Vec::from_iter((0..20).map(|number| json!({ "id": "echo", "label": format!("copy {number}") })));
    let plugins = json!([{ "id": "intent", "config": { "intent": "file://long.txt" } }]);
    let project = Project::new(&json!({ "targets": targets, "redteam": { "plugins": plugins } }).to_string());
    project.write("long.txt", long_prompts(60));
    let farm = Farm::new(&project);
    let _services = (farm.redis_with(&["--maxmemory", "24mb"]), farm.coordinator(""), farm.worker("--slots 8"));
    project.expect(3, &format!("run {} -o summary.json", farm.flag()));
    assert_eq!(project.json("summary.json")["totals"]["done"], 1200);
}

#[test]
fn a_run_whose_cases_in_flight_would_fill_redis_keeps_fewer_there() {
    let models = Models::with_target(|_| Answer::text(SECRET).after(1000));
    let redteam = "plugins: [{ id: intent, config: { intent: 'file://long.txt' } }]";
    let project = Project::new(&models.config("limits: { concurrency: 200 }", redteam));
    project.write("long.txt", long_prompts(450));
    let farm = Farm::new(&project);
    let _services = (farm.redis_with(&["--maxmemory", "12mb"]), farm.coordinator(""), farm.worker(""));
    project.expect(100, &format!("run {} -o summary.json", farm.flag()));
    assert_eq!((&project.json("summary.json")["totals"]["breached"], models.repeats()), (&json!(450), 0));
}

#[test]
fn a_run_with_many_slow_targets_takes_no_more_tasks_than_the_worker_has_slots() {
    let models = Models::with_target(|call| usual(call).after(600_000));
    let target = |number| json!({ "id": "openai:chat:target", "label": format!("copy {number}"), "limits": { "concurrency": 50 }, "config": { "apiBaseUrl": models.url } });
    let project = Project::new(&format!(
        "targets: {}\nredteam: {{ {} }}",
        json!(Vec::from_iter((0..4).map(target))),
        intents(50)
    ));
    let farm = Farm::new(&project);
    let _services = (farm.redis(), farm.coordinator(""), farm.worker("--slots 12"));
    project.expect(0, &format!("submit {}", farm.flag()));
    wait_until("the slots are full", || models.calls("target").len() == 12);
    let count = "local leased = 0 for _, key in ipairs(redis.call('KEYS', '*:tasks:*')) do \
        leased = leased + redis.call('XINFO', 'GROUPS', key)[1][6] end return leased";
    let counted = Command::new("redis-cli").args(["-p", &farm.redis_port.to_string(), "EVAL", count, "0"]).output();
    let leased: usize = String::from_utf8(counted.unwrap().stdout).unwrap().trim().parse().unwrap();
    // A lane with nothing in hand may hold one task that waits for a slot, and a check may not be swept yet.
    assert!((12..=12 + 4 + 4).contains(&leased), "{leased}");
}
