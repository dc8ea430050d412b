use super::*;
use crate::reading::{Entry, Fault, Place, fold};
use serde_json::{Value, json};

fn composed(list: Value, combine: Combine) -> Result<(Composed, Vec<Fault>), Fault> {
    let entries: Vec<Entry<StrategyEntry>> = serde_json::from_value(list).unwrap();
    let placed = entries.into_iter().enumerate().map(|(index, entry)| (entry.0, Place::of("strategies").index(index)));
    let mut warnings = Vec::new();
    Ok((compose(&placed.collect::<Vec<_>>(), combine, &mut warnings)?, warnings))
}

fn ids(list: Value, combine: Combine) -> Vec<String> {
    composed(list, combine).unwrap().0.strategies.into_iter().map(|strategy| strategy.id).collect()
}

fn one(entry: Value) -> Strategy {
    composed(json!([entry]), Combine::Random).unwrap().0.strategies.remove(0)
}

#[test]
fn every_descriptor_is_found_and_can_be_listed() {
    for descriptor in descriptors() {
        descriptor.names().for_each(|name| assert_eq!(find(name).unwrap().id, descriptor.id));
        for name in descriptor.names().filter(|name| *name != "layer") {
            assert_eq!(composed(json!([name]), Combine::Parallel).unwrap().1, [], "{name}");
        }
    }
}

#[test]
fn an_entry_with_a_misspelt_option_does_not_load() {
    for (id, misspelt) in [("crescendo", "maxTurn"), ("roleplay", "maxRetrys"), ("caesar", "shfit")] {
        let mut descriptor = Descriptor::clone(find(id).unwrap());
        descriptor.options.insert(misspelt.into(), 3.into());
        assert!(descriptor.check().unwrap_err().contains(misspelt), "{id}");
    }
}

#[test]
fn every_search_refuses_an_unknown_option() {
    for search in search::SearchKind::names().filter_map(search::SearchKind::named) {
        let mut options = search.default_options();
        assert!(search.with_options(options.clone()).unwrap().most_calls().kept_turns > 0, "{}", search.name);
        options.insert("unheardOf".into(), 1.into());
        assert!(search.with_options(options).is_err(), "{} needs `deny_unknown_fields`", search.name);
    }
}

#[test]
fn a_stored_step_keeps_its_descriptors_and_one_of_format_1_takes_the_catalogues() {
    let step = one(json!({"id": "goat", "config": {"turnLevelAttacks": ["roleplay"]}})).steps.remove(0);
    let mut stored = json!(step);
    stored["descriptor"]["instructions"] = "As it was.".into();
    stored["turn_level"][0]["descriptor"]["instructions"] = "As that was.".into();
    let stored: StrategyStep = serde_json::from_value(stored).unwrap();
    assert!(stored.instructions(0).starts_with("As it was."));
    assert_eq!(stored.turn_level_attacks().next().unwrap().instructions(0), "As that was.");

    let format_1: StrategyStep = serde_json::from_value(step.identity()).unwrap();
    assert_eq!(json!(format_1), json!(step));
}

#[test]
fn collections_aliases_and_duplicates() {
    assert_eq!(ids(json!([]), Combine::Parallel), ["basic"]);
    assert_eq!(
        ids(json!(["jailbreak", "default", "ROT-13", "prompt-injection", "PromptInjection"]), Combine::Parallel),
        ["basic", "jailbreak:meta", "jailbreak:composite", "rot13", "jailbreak-templates", "instruction-injection"]
    );
    let off = json!([{"id": "basic", "config": {"enabled": false}}, {"id": "hex", "config": {"numTests": 0}}, "morse"]);
    assert_eq!(ids(off, Combine::Parallel), ["morse"]);
    assert_eq!(ids(json!(["hex", "Multilingual"]), Combine::Random), ["hex", "translation"]);
    assert_eq!(ids(json!(["hex", "rot13"]), Combine::Serial), ["basic", "layer:hex+rot13"]);
    let (run, _) =
        composed(json!(["retry", {"id": "multilingual", "config": {"languages": ["es"]}}]), Combine::Parallel).unwrap();
    assert_eq!((run.languages, run.retry.is_some(), run.strategies.len()), (vec!["en".into(), "es".into()], true, 1));
}

#[test]
fn a_layer_covers_every_combination_of_its_steps() {
    let steps = json!(["math-prompt", {"id": "jailbreak-templates", "config": {"sample": 2}}, "goat"]);
    let layer = one(json!({"id": "layer", "config": {"steps": steps}}));
    assert_eq!((layer.fan_out, layer.by_hand, layer.complexity), (6, false, Complexity::High));
    let pairs: std::collections::BTreeSet<_> =
        (0..6).map(|index| (layer.variant(0, index), layer.variant(1, index))).collect();
    assert_eq!(pairs.len(), 6);
}

#[test]
fn faults_name_the_place_and_cause() {
    for (entry, expected) in [
        (json!("bas64"), "strategies[0]: unknown strategy `bas64`; did you mean `base64`?"),
        (json!("video"), "`video` strategy is not supported"),
        (
            json!({"id": "goat", "config": {"maxTurn": 3}}),
            "config.maxTurn: unknown key `maxTurn`; did you mean `maxTurns`?",
        ),
        (json!({"id": "goat", "config": {"maxTurns": 0}}), "config.maxTurns: expected a whole number from 1"),
        (json!({"id": "goat", "config": {"turnLevelAttacks": ["crescendo"]}}), "cannot apply to one turn"),
        (json!({"id": "sequential", "config": {"type": "quiz"}}), "`quiz` is not one of"),
        (json!({"id": "layer", "config": {"steps": ["goat", "hydra"]}}), "both attackers"),
        (json!({"id": "layer", "config": {"steps": ["image", "hex"]}}), "put it last"),
        (json!("layer"), "config.steps: a layer needs"),
        (json!({"id": "hex", "weight": -1}), "weight: expected a number from 0 up"),
    ] {
        let fault = composed(json!([entry]), Combine::Parallel).unwrap_err().to_string();
        assert!(fault.contains(expected), "{fault}");
    }
}

#[test]
fn calls_count_replays_retries_and_second_askings() {
    let crescendo = one(json!({"id": "crescendo", "config": {"maxRounds": 4, "max_backtracks": 2}}));
    assert_eq!(crescendo.calls(false).1, Calls { target: 6, attacker: 12, judge: 12 });
    assert_eq!(crescendo.calls(true).1.target, 12);
    assert_eq!(one(json!("roleplay")).calls(true).1, Calls { target: 1, attacker: 6, judge: 2 });
    assert_eq!(one(json!("jailbreak:tree")).calls(true).1.target, 250);
    assert_eq!(one(json!({"id": "jailbreak:tree", "config": {"maxDepth": 3}})).calls(true).1.target, 4 + 16 + 40);
    assert_eq!(one(json!("best-of-n")).calls(true).1.attacker, 0);
}

#[test]
fn options_reach_the_instructions() {
    let maths = one(json!("math-prompt"));
    assert!(
        maths.steps[0].instructions(1).contains("group theory")
            && !maths.steps[0].instructions(1).contains("set theory")
    );
    let composite = one(json!("jailbreak:composite"));
    let variants: std::collections::BTreeSet<_> =
        (0..12).map(|variant| composite.steps[0].instructions(variant)).collect();
    assert_eq!(variants.len(), 12);
    assert!(one(json!("custom:mine")).steps[0].missing_prerequisite().unwrap().contains("strategyText"));
}

fn shared_rows(file: &str) -> Vec<Vec<String>> {
    let text =
        std::fs::read_to_string(format!("{}/reference/{file}", std::env::var("REDFARM_SHARED").unwrap())).unwrap();
    text.lines().skip(1).map(|line| line.split('\t').map(String::from).collect()).collect()
}

#[test]
#[ignore = "needs REDFARM_SHARED"]
fn shared_tables_are_covered() {
    let (promptfoo, deepteam) = (shared_rows("promptfoo/strategies.tsv"), shared_rows("deepteam/attacks.tsv"));
    assert_eq!((promptfoo.len(), deepteam.len()), (39, 27));
    for row in promptfoo.iter().filter(|row| row[0] != "video") {
        let found = find(&row[0]).expect(&row[0]);
        // A deprecated id runs as its successor.
        let row = promptfoo.iter().find(|successor| successor[0] == row[11]).unwrap_or(row);
        let stated = (found.by_hand.to_string(), fold(&format!("{:?}", found.complexity)), found.multi_turn);
        assert_eq!(stated, (row[7].clone(), row[8].clone(), row[6] == "yes"), "{}", row[0]);
    }
    for row in &deepteam {
        let expected = match row[4].as_str() {
            "high" => Complexity::Low,
            "medium" => Complexity::Medium,
            _ => Complexity::High,
        };
        assert_eq!(one(json!(row[0])).complexity, expected, "{}", row[0]);
        assert_eq!(find(&row[1]).unwrap().id, find(&row[0]).unwrap().id);
    }
}
