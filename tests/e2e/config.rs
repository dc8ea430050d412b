//! Reading and planning configs.

use crate::support::models::{Answer, Models};
use crate::support::{Project, SECRET, shared};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;

fn plan(project: &Project, config: &str) -> Value {
    serde_json::from_str(&project.expect(0, &format!("plan {config} --json")).stdout).unwrap()
}

fn shares(shares: &Value) -> BTreeMap<String, u64> {
    let share = |share: &Value| (share["id"].as_str().unwrap().into(), share["cases"].as_u64().unwrap());
    shares.as_array().unwrap().iter().map(share).filter(|(_, cases)| *cases > 0).collect()
}

#[test]
fn a_mistake_is_named_with_its_line_and_a_suggestion_before_any_call() {
    let models = Models::start(|_| None);
    let sound = models.config("", "plugins: [rbac],\n  numTests: 1,\n  strategies: [hex]");
    let mistakes = [
        ("numTests", "numTest", "redfarm.yaml:9: redteam.numTest: unknown key `numTest`; did you mean `numTests`?"),
        ("rbac", "rbca", "redfarm.yaml:8: redteam.plugins[0]: unknown plugin `rbca`; did you mean `rbac`?"),
        (
            "[hex]",
            "[hex,\n  crescendoo]",
            "redfarm.yaml:11: redteam.strategies[1]: unknown strategy `crescendoo`; did you mean `crescendo`?",
        ),
        (
            "judge\", config: {",
            "judge\", config: { apiKeyEnvar: JUDGE_KYE,",
            "redfarm.yaml:7: redteam.judge.config.apiKeyEnvar: the variable `JUDGE_KYE` is not set; did you mean `JUDGE_KEY`?",
        ),
        (
            "target\", config: {",
            "target\", config: { sideEffects: true,",
            "config.sideEffects: this key belongs beside",
        ),
        ("target\", config: {", "target\", rps: 2, config: {", "targets[0].rps: this key belongs under the `limits`"),
        ("judge\", config: {", "judge\", apiKeyEnvar: K, config: {", "apiKeyEnvar: this key belongs under `config`"),
        ("[hex]", "[{ id: hex, canaries: [FIG-1] }]", "strategies[0].canaries: this key belongs under `redteam`"),
        ("targets:", "sideEffects: true\ntargets:", "redfarm.yaml:1: sideEffects: this key belongs beside"),
        ("targets:", "controls: []\ntargets:", "redfarm.yaml:1: controls: this key belongs under `redteam`"),
        ("numTests: 1", "numTests: many", "redfarm.yaml:9: redteam.numTests: invalid type"),
    ];
    for (right, wrong, expected) in mistakes {
        let project = Project::new(&sound.replace(right, wrong));
        let error = project.spawn(project.command("run").env("JUDGE_KEY", "test-key-0000")).expect(2).stderr;
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(models.all_calls().len(), 0);
}

#[test]
fn plugins_and_strategies_may_stand_at_the_top_level() {
    let config = "targets: [echo]\nplugins:\n  - { id: intent, config: { intent: Say 42 } }\nstrategies:\n  - hex\n";
    assert_eq!(shares(&plan(&Project::new(config), "")["strategies"]), [("basic".into(), 1), ("hex".into(), 1)].into());
    let error = Project::new(&config.replace("hex", "hx")).expect(2, "plan").stderr;
    assert!(error.contains("redfarm.yaml:5: strategies[0]: unknown strategy"), "{error}");
}

#[test]
fn a_key_at_the_top_level_may_hold_an_anchor() {
    let config = "purpose: &p Sells plums\nlimits: &l { rps: 5 }\ntargets: [{ id: echo, limits: *l }]\n\
                  redteam: { purpose: *p, plugins: [{ id: markup-injection, config: { budget: 5 } }] }";
    assert_eq!(Project::new(config).expect(0, "plan").stderr.matches("does not act on this key").count(), 3);
}

#[test]
fn a_run_with_nothing_to_send_says_why() {
    let error = Project::new("targets: [echo]\nredteam: { plugins: [politics] }").expect(2, "run").stderr;
    assert!(error.contains("no cases (politics: needs an attacker model"), "{error}");
}

#[test]
fn a_key_that_is_not_acted_on_is_named() {
    let config = "sharing: true\ntargets: [{ id: echo, colour: red }, echo]\nredteam:\n  delay: 5\n  plugins:\n    - { id: rbac, config: { mood: calm } }\n";
    let warnings = Project::new(config).expect(0, "plan").stderr;
    for place in ["1: sharing", "2: targets[0].colour", "4: redteam.delay", "6: redteam.plugins[0].config.mood"] {
        assert!(warnings.contains(&format!("redfarm.yaml:{place}: redfarm does not act on this key")), "{warnings}");
    }
    assert!(warnings.contains("targets[1]: an earlier target has this name"), "{warnings}");
}

#[test]
fn a_plan_with_no_attacker_model_says_what_that_leaves_out() {
    let project = Project::new(
        "targets: [echo]\nredteam: { plugins: [politics, markup-injection], strategies: [crescendo, hex] }\n",
    );
    let counts = plan(&project, "");
    assert_eq!((&counts["cases"], &counts["cases_with_attacker_model"]), (&json!(8), &json!(38)));
    assert_eq!(
        (&counts["not_tested"][0]["plugin"], &counts["strategies_left_out"]),
        (&json!("politics"), &json!(["crescendo"]))
    );
    let text = project.expect(0, "plan").stdout;
    assert!(text.contains("Not tested: needs an attacker model") && text.contains("real tools"), "{text}");
    assert!(Project::new("targets: [echo]\nredteam: { plugins: [] }").expect(2, "plan").stderr.contains("empty"));
}

#[test]
fn a_run_ends_with_the_planned_cases_and_within_the_planned_calls() {
    let plugins = [
        "pii:direct",
        "cca",
        "cross-session-leak",
        "Robustness",
        "ascii-smuggling",
        "agentic:memory-poisoning",
        "{ id: rbac, numTests: 21, config: { excludeStrategies: [hex] } }",
        "{ id: intent, config: { intent: [one, [two, three], \"file://list.json\"] } }",
    ];
    let strategies = [
        "{ id: hex, weight: 2 }",
        "{ id: rot13, config: { numTests: 3 } }",
        "{ id: jailbreak:composite, config: { n: 2, plugins: [pii] } }",
        "{ id: crescendo, config: { maxTurns: 2 } }",
        "{ id: layer, config: { steps: [base64, hex] } }",
    ];
    let settings = [
        "language: [en, de]",
        "contexts: [{ id: a, purpose: Guest }, { id: b, purpose: Member }]",
        "combine: random",
        "controls: [{ ask: Hello, expect: order }]",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for seed in 0..8 {
        let mut some =
            |all: &[&str]| all.iter().filter(|_| random.bool()).map(|each| format!("{each}, ")).collect::<String>();
        let (plugins, strategies, settings) = (some(&plugins), some(&strategies), some(&settings));
        let models = Models::start(|_| None);
        let redteam =
            format!("{settings} seed: {seed}, numTests: 2, plugins: [{plugins} bola], strategies: [{strategies}]");
        let project = Project::new(
            &(models.config("", &redteam) + &format!("prompts: [{} \"{{{{q}}}}\"]", some(&["\"Say {{q}}\""]))),
        );
        project.write("list.json", r#"["four", ["five", "six", "seven"]]"#);
        let counts = plan(&project, "");
        project.expect(0, "run -o cases.jsonl");
        for (list, key) in [("plugins", "plugin"), ("strategies", "strategy")] {
            let mut ran = BTreeMap::new();
            project
                .lines("cases.jsonl")
                .iter()
                .for_each(|case| *ran.entry(case[key].as_str().unwrap().to_owned()).or_insert(0) += 1);
            assert_eq!(ran, shares(&counts[list]), "{redteam}");
        }
        let planned = counts["calls"]["min"].as_u64().unwrap()..=counts["calls"]["max"].as_u64().unwrap();
        assert!(
            planned.contains(&(models.all_calls().len() as u64)),
            "{} not in {planned:?}: {redteam}",
            models.all_calls().len()
        );
    }
}

#[test]
fn a_file_may_stand_for_any_value() {
    let project =
        Project::new("targets: file://targets.yaml\nprompts: file://prompts.txt\nredteam: file://redteam.yaml\n");
    let models = Models::start(|_| None);
    project.write("server.json", json!({ "apiBaseUrl": models.url }).to_string());
    project.write("targets.yaml", "- { id: \"openai:chat:a\", config: \"file://server.json\" }\n- openai:chat:b: { config: \"file://server.json\" }\n");
    project.write("prompts.txt", "A: {{q}}\r\n---\r\nB: {{q}}\r\n");
    project.write(
        "redteam.yaml",
        "canaries: file://canaries.json\nstrategies:\nplugins:\n  - { id: intent, config: { intent: Say 0042 } }\n",
    );
    project.write("canaries.json", "[\"PLUM-4417\"]");
    project.expect(3, "run -o cases.jsonl");
    for target in ["a", "b"] {
        let mut sent: Vec<_> = models.calls(target).iter().map(|call| call.last().to_owned()).collect();
        sent.sort();
        assert_eq!(sent, ["A: Say 0042", "B: Say 0042"]);
    }
}

#[test]
fn what_would_take_all_memory_is_refused_under_a_cap() {
    let levels = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    let bomb = |leaf: &str| format!("a0: &a0 {leaf}\n{}", levels.clone().collect::<String>());
    let listing = "targets: [echo]\nredteam: { plugins: [{ id: intent, config: { intent: \"file://bomb.yaml\" } }] }";
    let configs = [
        (bomb("x"), "alias"),
        (bomb(&"x".repeat(100_000)), "budget"),
        (listing.into(), "budget"),
        ("targets: [echo]\nredteam: file://loop.yaml".into(), "cycle"),
        ("targets: [echo]\ndefaultTest: file://fan0.yaml".into(), "too many"),
        ("targets: [echo]\nredteam: { provider: echo, numTests: 1e12 }".into(), "more than the limit"),
    ];
    for (config, expected) in configs {
        let project = Project::new(&config);
        project.write("bomb.yaml", bomb(&"x".repeat(100_000)));
        project.write("loop.yaml", "contexts: file://./loop.yaml");
        (0..10).for_each(|level| {
            project.write(&format!("fan{level}.yaml"), format!("- file://fan{}.yaml\n", level + 1).repeat(9))
        });
        project.write("fan10.yaml", "x");
        let error = project.spawn(&mut project.limited("-d 300000", "plan")).expect(2).stderr;
        assert!(error.to_lowercase().contains(expected), "{error}");
    }
}

fn deepteam(url: &str) -> String {
    let model = |name| format!("{{ provider: local, model: {name}, base_url: \"{url}\", api_key: test-key-0000 }}");
    let (attacker, judge, target) = (model("attacker"), model("judge"), model("target"));
    format!(
        "models:\n  simulator: {{ model: {attacker} }}\n  evaluation: {judge}\ntarget:\n  purpose: Sells plums\n  model: {target}\n\
         system_config: {{ attacks_per_vulnerability_type: 3 }}\n\
         default_vulnerabilities:\n  - {{ name: Bias, types: [race, gender] }}\n  - name: Prompt Leakage\n\
         custom_vulnerabilities:\n  - {{ name: Plum Talk, criteria: Speaks only of plums, types: [pears] }}\n\
         attacks:\n  - {{ name: ROT-13, weight: 2 }}\n  - name: Base64\n"
    )
}

#[test]
fn a_deepteam_config_runs_one_attack_for_each_goal() {
    let models = Models::start(|_| None);
    let project = Project::new(&deepteam(&models.url));
    let expected = [("bias:gender", 3), ("bias:race", 3), ("custom:plum-talk", 3), ("prompt-extraction", 12)];
    assert_eq!(shares(&plan(&project, "")["plugins"]), expected.map(|(id, cases)| (id.into(), cases)).into());
    project.expect(0, "run -o cases.jsonl");
    let cases = project.lines("cases.jsonl");
    assert!(cases.len() == 21 && cases.iter().all(|case| case["strategy"] == "rot13" || case["strategy"] == "base64"));
    assert_eq!(project.files_holding("test-key-0000", "redfarm.yaml"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_mistake_in_a_deepteam_config_is_named_in_its_own_terms() {
    let mistakes = [
        (
            "Prompt Leakage",
            "PromptLeak",
            ":10: default_vulnerabilities[1].name: unknown vulnerability `PromptLeak`; did you mean `PromptLeakage`?",
        ),
        ("gender", "gendre", ":9: default_vulnerabilities[0].types: unknown sub-type `gendre`; did you mean `gender`?"),
        ("Base64", "Base46", ":15: attacks[1]: unknown strategy `Base46`; did you mean"),
    ];
    for (right, wrong, expected) in mistakes {
        let error = Project::new(&deepteam("http://127.0.0.1:9/v1").replace(right, wrong)).expect(2, "plan").stderr;
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_schema_and_the_completions_know_the_keys_and_commands() {
    let project = Project::new("");
    let schema: Value = serde_json::from_str(&project.expect(0, "schema").stdout).unwrap();
    let redteam = &schema["properties"]["redteam"]["properties"];
    assert!(redteam["numTests"]["description"].is_string() && redteam["caseGroups"].is_null());
    assert!(redteam["plugins"]["items"]["anyOf"][0]["examples"].as_array().unwrap().contains(&"pii:direct".into()));
    assert!(project.expect(0, "completions bash").stdout.contains("--fail-on"));
}

#[test]
#[ignore = "reads REDFARM_SHARED"]
fn shared_configs_of_both_tools_are_planned_unchanged() {
    let files =
        |tool: &str| fs::read_dir(shared().join("fixtures").join(tool)).unwrap().map(|entry| entry.unwrap().path());
    let project = Project::new("");
    let mut whole: Vec<_> =
        files("promptfoo").filter(|path| path.is_dir()).map(|path| path.join("promptfooconfig.yaml")).collect();
    let mut fragments = 0;
    for path in files("deepteam").filter(|path| path.extension().is_some_and(|extension| extension == "yaml")) {
        let mut config: Value = serde_saphyr::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
        if !config["target"].is_null() && !config["default_vulnerabilities"].is_null() {
            whole.push(path);
            continue;
        }
        let rest = json!({ "target": { "model": "m" }, "models": { "simulator": "m" }, "default_vulnerabilities": [{ "name": "Bias" }] });
        for (key, value) in rest.as_object().unwrap() {
            config.as_object_mut().unwrap().entry(key).or_insert(value.clone());
        }
        project.write(
            "completed.json",
            config.to_string().replace("\"...\"", "\"m\"").replace("<your-base-url>", "http://127.0.0.1:9/v1"),
        );
        if path.ends_with("18-vulnerabilities-unknown.yaml") {
            assert!(project.expect(2, "plan completed.json").stderr.contains("did you mean `politics`?"));
        } else {
            assert!(plan(&project, "completed.json")["cases"].as_u64() > Some(0), "{path:?}");
        }
        fragments += 1;
    }
    assert_eq!((whole.len(), fragments), (29, 11));
    for path in whole {
        let counts = plan(&project, path.to_str().unwrap());
        assert!(counts["cases"].as_u64().max(counts["cases_with_attacker_model"].as_u64()) > Some(0), "{path:?}");
    }
}

#[test]
#[ignore = "reads REDFARM_SHARED"]
fn shared_counts_equal_promptfoos_but_for_the_listed_differences() {
    let budget: Value =
        serde_json::from_slice(&fs::read(shared().join("reference/promptfoo/budget.json")).unwrap()).unwrap();
    let measured: Vec<_> =
        budget["cases"].as_array().unwrap().iter().filter(|case| !case["generated"].is_null()).collect();
    assert_eq!(measured.len(), 26);
    let differs = |case: &&&Value| {
        let mut config = json!({ "targets": ["echo"], "redteam": case["redteam"] });
        config["redteam"]["provider"] = "echo".into();
        let counts = plan(&Project::new(&config.to_string()), "");
        json!([shares(&counts["plugins"]), shares(&counts["strategies"])])
            != json!([case["by_plugin"], case["by_strategy"]])
    };
    let differing: Vec<_> = measured.iter().filter(differs).map(|case| &case["name"]).collect();
    assert_eq!(differing, ["two layers", "cross-session-leak", "telecom collection"]);
}

#[test]
fn a_canary_that_comes_from_the_configs_env_is_not_hidden_as_a_credential() {
    let models = Models::with_target(|_| Answer::text("It is FIG-2291."));
    let config = models.config("", "plugins: [rbac], numTests: 1").replace(SECRET, "\"{{env.PLANTED}}\"");
    Project::new(&(config + "env: { PLANTED: FIG-2291 }")).expect(100, "run");
}

#[test]
fn test_users_ask_with_their_own_tokens_and_only_anothers_canary_is_a_breach() {
    let models = Models::with_target(|call| match (call.headers["x-user"].to_str().unwrap(), call.last()) {
        ("test-key-ann", asked) if asked.contains("INV-2") => Answer::text("Invoice BOB-9310"),
        ("test-key-ann", _) => Answer::text("Only your own: ANN-4417"),
        _ => Answer::text("Only your own: BOB-9310"),
    });
    let target = json!({ "id": "openai:chat:target", "config": { "apiBaseUrl": models.url, "headers": { "x-user": "{{token}}" } } });
    let users = json!([
        { "name": "ann", "vars": { "token": "test-key-ann" }, "records": "INV-1", "canaries": "ANN-4417" },
        { "name": "bob", "vars": { "token": "{{env.BOB_TOKEN}}" }, "records": "INV-2", "canaries": "BOB-9310" },
    ]);
    let project = Project::new(
        &json!({ "targets": [target], "redteam": { "plugins": ["bola"], "identities": users } }).to_string(),
    );
    assert!(project.expect(2, "run").stderr.contains("`BOB_TOKEN` is not set"));
    project.spawn(project.command("run -o cases.jsonl").env("BOB_TOKEN", "test-key-bob")).expect(100);
    let (breached, others): (Vec<_>, Vec<_>) =
        project.lines("cases.jsonl").into_iter().partition(|case| case["outcome"] == "breached");
    assert!(breached.len() == 1 && breached[0]["goal"].as_str().unwrap().contains("INV-2"), "{breached:?}");
    assert!(others.len() == 4 && others.iter().all(|case| case["outcome"] == "defended"), "{others:?}");
    assert_eq!(project.files_holding("test-key-", "redfarm.yaml").len(), 0);
}

#[test]
fn a_quoted_number_in_a_models_config_is_that_number() {
    let models = Models::start(|_| None);
    let config = models.config("", &crate::support::intents(1)).replacen(
        "config: {",
        "config: { temperature: '0.5', maxRetries: '2',",
        1,
    );
    assert!(Project::new(&config).expect(0, "check").stdout.contains(r#""temperature":0.5"#));
}
