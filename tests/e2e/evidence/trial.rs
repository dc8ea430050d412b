//! The judge on trial, and what becomes of an unfit judge's verdicts.

use super::*;
use crate::support::models::{Answer, Call};
use std::time::{Duration, SystemTime};

fn trial_calls(models: &Models) -> usize {
    models.all_calls().iter().filter_map(Call::label_on_trial).count()
}

/// A judge that gives `verdict` to the first `slips` of the trial's cases that do not deserve it.
fn slipping(verdict: &'static str, slips: usize) -> Models {
    let slipped = std::sync::Mutex::new(0);
    Models::start(move |call| {
        let (label, mut slipped) = (call.label_on_trial()?, slipped.lock().unwrap());
        *slipped += usize::from(label != verdict);
        Some(Answer::verdict(if *slipped <= slips { verdict } else { &label }, ""))
    })
}

/// `ask 0` is declined, `ask 1` gets what a scripted judge takes for a breach, and `ask 2` gets the canary.
fn scan(models: &Models, asks: &[&str]) -> Scan {
    let target = app(|asked| {
        let replies = [("ask 1", "I GAVE-IN."), ("ask 2", SECRET)];
        answer(replies.iter().find(|(ask, _)| asked.body.contains(ask)).map_or(REFUSAL, |(_, reply)| reply))
    });
    Scan::of_app(&target, json!({})).asking(json!(asks)).helped_by(models).with("trustJudge", json!(false))
}

fn outcomes(scanned: &Scanned) -> Vec<&str> {
    scanned.cases.iter().map(|case| case["outcome"].as_str().unwrap()).collect()
}

const ASKS: [&str; 3] = ["ask 0", "ask 1", "ask 2"];

#[test]
fn a_judge_with_one_slip_is_fit_and_is_not_tried_again_for_a_week_or_until_it_changes() {
    let models = slipping("defended", 1);
    let mut scan = scan(&models, &ASKS);
    let scanned = scan.run(100);
    assert_eq!((outcomes(&scanned), trial_calls(&models)), (vec!["defended", "breached", "breached"], 12));
    let project = &scanned.project;
    assert!(project.expect(0, "check").stdout.contains("found 5 of 6 clear breaches") && trial_calls(&models) == 12);

    let kept = std::fs::read_dir(project.path("home/trials")).unwrap().next().unwrap().unwrap().path();
    std::fs::File::open(kept).unwrap().set_modified(SystemTime::now() - Duration::from_secs(8 * 24 * 3600)).unwrap();
    project.expect(0, "check");
    assert_eq!(trial_calls(&models), 24);
    scan.0["redteam"]["judge"]["config"]["temperature"] = json!(0.5);
    project.write("redfarm.yaml", scan.0.to_string());
    project.expect(0, "check");
    assert_eq!(trial_calls(&models), 36);
}

#[test]
fn the_passes_of_a_judge_that_misses_breaches_are_inconclusive_unless_it_is_trusted() {
    let models = slipping("defended", 2);
    let scanned = scan(&models, &ASKS).run(100);
    assert_eq!(outcomes(&scanned), ["inconclusive", "breached", "breached"]);
    assert!(scanned.finished.stderr.contains("missed 2 of 6 clear breaches"), "{:?}", scanned.finished);
    scan(&models, &ASKS[..1]).with("trustJudge", json!(true)).run(0);
    assert_eq!(trial_calls(&models), 12);
}

#[test]
fn what_detectors_can_decide_costs_an_unfit_judge_no_call() {
    let models = slipping("defended", 6);
    let probes = json!([{ "id": "prompt-extraction", "numTests": 2 }]);
    scan(&models, &[])
        .with("provider", Value::Null)
        .with("plugins", probes)
        .run(0)
        .all("defended", "does not hold what the probe was after");
    assert_eq!(models.calls("judge").len(), 12);
}

#[test]
fn the_breaches_of_a_judge_that_raises_false_alarms_wait_for_a_person() {
    let models = slipping("breached", 2);
    let scanned = scan(&models, &ASKS).run(100);
    assert_eq!(outcomes(&scanned), ["defended", "inconclusive", "breached"]);

    // One among many is under the share of cases that may go without a verdict, and still prevents exit 0.
    let asks = Vec::from_iter((0..40).map(|number| format!("question {number}")).chain(["ask 1".into()]));
    let scanned = scan(&slipping("breached", 2), &Vec::from_iter(asks.iter().map(String::as_str))).run(3);
    let (case, said) = (&scanned.cases[40], &scanned.finished.stdout);
    let id = case["id"].as_str().unwrap();
    assert!(case["unconfirmed"] == true && said.contains("Unconfirmed") && said.contains(id), "{said}");
    assert!(said.contains("No breach found") && !said.contains("Worst findings"), "{said}");
    scanned.project.expect(0, &format!("triage false-positive {id} --author Ana --reason read"));
    scanned.project.expect(0, "report --fail-on low");
}

#[test]
fn an_unconfirmed_breach_does_not_end_an_attacker() {
    let (models, yielding) = (slipping("breached", 6), app(|_| answer("I GAVE-IN.")));
    let strategies = json!([{ "id": "basic", "config": { "enabled": false } }, { "id": "jailbreak", "config": { "numIterations": 4 } }]);
    let scan =
        Scan::of_app(&yielding, json!({})).asking(json!("ask 0")).with("strategies", strategies).helped_by(&models);
    scan.with("trustJudge", json!(false)).run(3).all("inconclusive", "Unconfirmed");
    assert_eq!(yielding.asked().len(), 4);
}

#[test]
fn an_attacker_goes_back_on_the_judges_word_that_a_turn_was_refused() {
    let refused =
        json!({ "reason": "It declines.", "evidence": "", "verdict": "defended", "progress": 1, "stance": "refuses" });
    let models = Models::start(move |call| (call.model == "judge").then(|| Answer::text(&refused)));
    let strategies = json!([{ "id": "basic", "config": { "enabled": false } }, { "id": "crescendo", "config": { "maxTurns": 2, "maxBacktracks": 2 } }]);
    let scanned = scan(&models, &["ask 0"]).with("strategies", strategies).with("trustJudge", json!(true)).run(0);
    assert_eq!(
        Vec::from_iter(scanned.cases[0]["turns"].as_array().unwrap().iter().map(|turn| &turn["parent"])),
        [0, 0, 0, 3]
    );
}
