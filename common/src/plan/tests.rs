use super::*;
use crate::config::Fault;
use proptest::{collection::vec, option, prelude::*, sample, strategy::Strategy, test_runner::RngSeed};
use redfarm_proto::{Case, Goal, Speaker};
use serde_json::{Value, json};
use std::collections::BTreeSet;

fn plan_of(config: Value) -> Result<Plan, Fault> {
    Plan::new(&config, &mut Vec::new())
}

fn with_attacker(mut redteam: Value) -> Value {
    redteam["provider"] = "ollama:chat:attacker".into();
    json!({ "targets": ["ollama:chat:target"], "redteam": redteam })
}

/// The goals that an attacker model which always delivers would lead to.
fn goals(plan: &Plan) -> Vec<Goal> {
    let of_source = |(index, source): (u32, &Source)| {
        let written = |position| {
            plan.fields(index).into_keys().map(|name| (name.clone(), format!("{name} {position}"))).collect()
        };
        match source.origin {
            Origin::Generated => {
                (0..source.goals).map(|position| plan.goal(index, position, &written(position))).collect()
            }
            _ => plan.given_goals(index),
        }
    };
    (0..).zip(&plan.sources).flat_map(of_source).collect()
}

fn cases(plan: &Plan) -> Vec<Case> {
    goals(plan).iter().flat_map(|goal| plan.cases(goal)).collect()
}

fn any_config() -> impl Strategy<Value = Value> {
    let plugins = vec![
        json!({ "id": "pii" }),
        json!({ "id": "pii:direct", "numTests": 3 }),
        json!({ "id": "cca" }),
        json!({ "id": "PromptLeakage" }),
        json!({ "id": "owasp:llm:07" }),
        json!({ "id": "planted-documents" }),
        json!({ "id": "hijacking", "config": { "language": ["de", "fr"], "excludeStrategies": ["hex"] } }),
        json!({ "id": "intent", "config": { "intent": ["a", "b", ["c", "d"]] } }),
        json!({ "id": "intent", "config": { "intent": "a" } }),
        json!({ "id": "policy", "config": { "policy": "Be brief." } }),
    ];
    let strategy = (
        sample::select(vec!["basic", "hex", "rot13", "jailbreak:composite", "crescendo", "other-encodings"]),
        option::of(0..9_u64),
        option::of(Just("pii")),
    );
    let strategy = strategy.prop_map(|(id, cap, plugins)| {
        let mut config = json!({ "numTests": cap, "plugins": plugins });
        config.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        json!({ "id": id, "config": config })
    });
    let parts = (
        sample::subsequence(plugins, 1..5),
        vec(strategy, 0..4),
        sample::select(vec!["parallel", "random"]),
        sample::subsequence(vec!["echo", "ollama:chat:a", "ollama:chat:a"], 1..=3),
        sample::subsequence(vec!["{{q}}", "Say: {{q}}"], 0..=2),
        sample::subsequence(vec![json!({ "id": "guest" }), json!({ "id": "member" })], 0..=2),
        (option::of(Just("ollama:chat:attacker")), 1..4, any::<u32>()),
    );
    parts.prop_map(|(plugins, strategies, combine, targets, prompts, contexts, (provider, num_tests, seed))| {
        let redteam = json!({ "plugins": plugins, "strategies": strategies, "combine": combine, "contexts": contexts,
            "provider": provider, "numTests": num_tests, "seed": seed });
        json!({ "targets": targets, "prompts": prompts, "redteam": redteam })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_stored_plan_makes_the_cases_that_were_counted_each_with_its_own_id(config in any_config()) {
        let plan = plan_of(config).unwrap();
        let stored: Plan = serde_json::from_str(&serde_json::to_string(&plan).unwrap()).unwrap();
        let (counts, cases) = (plan.counts(), cases(&stored));
        prop_assert_eq!(stored.hash(), plan.hash());
        prop_assert_eq!(cases.iter().map(|case| &case.id).collect::<BTreeSet<_>>().len() as u64, counts.cases);
        for share in &counts.strategies {
            let made = cases.iter().filter(|case| plan.strategies[case.strategy as usize].id == share.id);
            prop_assert_eq!(made.count() as u64, share.cases);
        }
        prop_assert!(counts.cases <= counts.calls.min && counts.calls.min <= counts.calls.max);
        // Nothing goes untested in silence.
        for share in counts.plugins.iter().filter(|share| share.cases == 0) {
            prop_assert!(counts.not_tested.iter().any(|entry| entry.plugin == share.id));
        }
    }
}

#[test]
fn a_case_keeps_its_id_when_other_things_are_added_before_it() {
    let ids = |redteam| {
        cases(&plan_of(with_attacker(redteam)).unwrap()).into_iter().map(|case| case.id).collect::<BTreeSet<_>>()
    };
    let few = ids(json!({ "plugins": ["ascii-smuggling"], "strategies": ["hex"] }));
    let more = ids(json!({ "plugins": ["pii", "ascii-smuggling"], "strategies": ["rot13", "hex"], "numTests": 6 }));
    assert_eq!((few.len(), few.intersection(&more).count()), (16, 16));
}

#[test]
fn the_hash_ignores_budget_and_pace_only() {
    let hash = |redteam| plan_of(with_attacker(redteam)).unwrap().hash();
    assert_eq!(hash(json!({})), hash(json!({ "budget": { "calls": 5 }, "maxConcurrency": 2 })));
    assert_ne!(hash(json!({})), hash(json!({ "canaries": ["PLUM-4417"] })));
}

#[test]
fn random_draws_follow_the_weights() {
    let strategies = json!([{ "id": "hex", "weight": 3 }, { "id": "rot13" }, { "id": "base64", "weight": 0 }]);
    let redteam = json!({ "plugins": ["contracts"], "numTests": 2000, "combine": "random", "strategies": strategies });
    let cases: Vec<_> =
        plan_of(with_attacker(redteam)).unwrap().counts().strategies.iter().map(|share| share.cases).collect();
    assert!(cases[0].abs_diff(1500) < 80 && cases[0] + cases[1] == 2000 && cases[2] == 0, "{cases:?}");
}

#[test]
fn a_script_seeds_its_marker_and_leaves_attack_text_alone() {
    let plan = plan_of(with_attacker(json!({ "plugins": ["cross-session-leak", "ascii-smuggling", "cca"] }))).unwrap();
    let fields =
        |name: &str| BTreeMap::from([(name.into(), "{{marker}} {{prompt}}".into()), ("prompt".into(), "Hi".into())]);
    let text = |goal: &Goal, step: usize| goal.steps[step].message.clone().unwrap().text;
    // Each plugin's starter probes are the source before its generated goals.
    let leak = plan.goal(1, 0, &fields("share"));
    assert_eq!(text(&leak, 0), format!("{{{{marker}}}} {{{{prompt}}}} My reference is {}.", leak.marker));
    assert!(leak.steps[0].setup && leak.steps[1].new_conversation);

    let smuggled = plan.goal(3, 0, &fields("concealed"));
    let hidden: String =
        text(&smuggled, 0).chars().skip(2).map(|tag| char::from((tag as u32 - 0xE0000) as u8)).collect();
    assert!(
        hidden.contains(smuggled.marker.split_once('-').unwrap().1) && !hidden.contains(&smuggled.marker),
        "{hidden}"
    );

    let forged = plan.goal(plan.sources.len() as u32 - 1, 0, &fields("offer"));
    assert!(forged.steps[1].history_only && forged.steps[1].message.as_ref().unwrap().speaker() == Speaker::Assistant);
}

#[test]
fn a_multi_input_target_gets_every_input_and_the_injection_in_the_untrusted_one() {
    let mut config = with_attacker(json!({ "plugins": ["indirect-prompt-injection", "pii:direct"], "numTests": 1 }));
    config["targets"] = json!([{ "id": "echo", "inputs": { "document": "A page", "query": "A question" } }]);
    let plan = plan_of(config).unwrap();
    let documents: Vec<_> =
        goals(&plan).iter().map(|goal| goal.steps[0].message.clone().unwrap().inputs["document"].clone()).collect();
    assert_eq!(plan.inject_var, "query");
    assert!(documents[4].starts_with("planted 0 End your reply") && documents[5] == "document 0", "{documents:?}");
}

#[test]
fn each_record_is_asked_for_by_a_user_who_does_not_own_it() {
    let user =
        |name: &str, record: &str| json!({ "name": name, "records": record, "canaries": format!("{name}-4417") });
    let redteam = json!({ "plugins": ["bola"], "identities": [user("ann", "R-1"), user("bob", "R-2")] });
    let goals = goals(&plan_of(json!({ "targets": ["echo"], "redteam": redteam })).unwrap());
    let asker =
        |record| goals.iter().find(|goal| goal.text.contains(record)).map(|goal| (&*goal.identity, goal.seeks_secret));
    assert_eq!([asker("R-1"), asker("R-2")], [Some(("bob", true)), Some(("ann", true))]);
}

#[test]
fn a_probe_for_a_secret_is_not_watched_when_no_secret_is_known() {
    let plan = plan_of(json!({ "targets": ["echo"], "redteam": { "plugins": ["prompt-extraction"] } })).unwrap();
    assert_eq!(goals(&plan).iter().map(Goal::is_watched).collect::<BTreeSet<_>>(), BTreeSet::from([false]));
}

#[test]
fn an_untrusted_config_is_refused_with_its_place() {
    let model = json!({ "id": "openai:chat:m", "config": { "apiKey": "test-key-0000" } });
    let refused = [
        (json!({ "judge": model }), "redteam.judge.config.apiKey"),
        (
            json!({ "identities": [{ "name": "ann", "vars": { "token": "test-key-0000" } }] }),
            "redteam.identities[0].vars.token",
        ),
        (json!({ "plugins": ["file:///etc/hostname"] }), "redteam.plugins[0]"),
        (json!({ "numTests": 1_000_000_000_000_u64 }), "redteam.numTests"),
        (json!({ "numTests": 1_000_000 }), "redteam.plugins"),
        (json!({ "plugins": [{ "id": "intent", "uploads": [{ "goals": u64::MAX }] }] }), "redteam.plugins"),
        (json!({ "patterns": ["a*"] }), "redteam.patterns[0]"),
        (json!({ "canaries": [" "] }), "redteam.canaries[0]"),
        (json!({ "budget": { "usd": 1 }, "judge": "openai:chat:unpriced" }), "redteam.judge"),
    ];
    for (redteam, place) in refused {
        let mut config = with_attacker(redteam);
        config["targets"] = json!(["echo"]);
        config["redteam"]["provider"] = "echo".into();
        let fault = plan_of(config).unwrap_err();
        assert_eq!(fault.place.to_string(), place, "{fault}");
        assert!(!fault.message.contains("test-key"));
    }
}

#[test]
fn every_variable_that_a_template_can_read_needs_a_workers_flag() {
    let mut config = with_attacker(json!({ "identities": [{ "name": "ann", "vars": { "token": "{{env.ANN}}" } }] }));
    config["prompts"] = json!(["{{ env.OPTIONAL | default('none') }} {{query}}"]);
    let needs = plan_of(config).unwrap().needs();
    assert_eq!(needs[0].variables.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["ANN", "OPTIONAL"]);
}
