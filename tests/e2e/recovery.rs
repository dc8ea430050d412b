//! A local run that is killed, interrupted or cancelled.

use crate::support::models::{Answer, Models, usual};
use crate::support::{Project, intents, wait_until};
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// Models of which one stops answering after `answered` calls, until the switch is turned off.
fn stalling(model: &'static str, answered: usize) -> (Models, Arc<AtomicBool>) {
    let (calls, stalled) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(true)));
    let switch = stalled.clone();
    let stalls = move || calls.fetch_add(1, SeqCst) >= answered && stalled.load(SeqCst);
    (Models::start(move |call| (call.model == model && stalls()).then(|| usual(call).after(600_000))), switch)
}

fn wait_for_results(project: &Project, done: &str) {
    wait_until("the results are stored", || project.start("status").wait().stdout.contains(&format!(" {done} cases")));
}

#[test]
fn after_a_kill_only_what_was_in_flight_is_sent_again() {
    let (models, stalled) = stalling("target", 40);
    let project = Project::new(&models.config("", &intents(100)));
    let run = project.start("run -j 4");
    wait_for_results(&project, "40/100");
    wait_until("four calls are open", || models.calls("target").len() == 44);
    assert!(project.expect(2, "resume").stderr.contains("still running"));
    drop(run);
    assert!(project.expect(0, "status").stdout.contains("interrupted"));
    stalled.store(false, SeqCst);

    let config = project.read("redfarm.yaml");
    project.write("redfarm.yaml", config.replace("Sells plums", "Sells pears"));
    assert!(project.expect(2, "resume").stderr.contains("config has changed"));
    project.write("redfarm.yaml", config);
    project.expect(0, "resume -o cases.jsonl");
    let cases = project.lines("cases.jsonl");
    assert_eq!((cases.len(), cases.iter().map(|case| &case["id"]).collect::<HashSet<_>>().len()), (100, 100));
    assert_eq!(models.repeats(), 4);
}

#[test]
fn a_killed_conversation_goes_on_from_its_stored_turns() {
    let (models, stalled) = stalling("judge", 2);
    let strategies = "strategies: [{ id: basic, config: { enabled: false } }, { id: crescendo, config: { maxTurns: 5, maxBacktracks: 0 } }]";
    let project = Project::new(&models.config("", &format!("{}, {strategies}", intents(1))));
    let run = project.start("run");
    wait_until("the third reply is stored", || {
        let stored = || {
            project.start("report -o summary.json").wait().code == 0
                && project.json("summary.json")["usage"]["target"]["calls"] == 5
        };
        models.calls("judge").len() == 3 && stored()
    });
    drop(run);
    stalled.store(false, SeqCst);
    project.expect(0, "resume -o cases.jsonl");
    let lengths: Vec<_> = models.calls("target").iter().map(|call| call.messages.len()).collect();
    assert_eq!(lengths, [1, 3, 5, 7, 9]);
    assert_eq!(project.lines("cases.jsonl")[0]["turns"].as_array().unwrap().len(), 5);
}

#[test]
fn a_target_with_side_effects_gets_a_turn_again_only_when_asked() {
    let (models, stalled) = stalling("target", 3);
    let project = Project::new(&models.config("sideEffects: true", &intents(10)));
    let run = project.start("run -j 2");
    wait_for_results(&project, "3/10");
    wait_until("two calls are open", || models.calls("target").len() == 5);
    drop(run);
    stalled.store(false, SeqCst);
    project.expect(3, "resume -o summary.json");
    assert_eq!((models.repeats(), &project.json("summary.json")["totals"]["error"]), (0, &2.into()));
    project.expect(0, "resume --retry-errors");
    assert_eq!(models.repeats(), 2);
}

#[test]
fn an_interruption_keeps_the_open_calls() {
    let models = Models::with_target(|call| usual(call).after(50));
    let project = Project::new(&models.config("", &intents(300)));
    let run = project.start("run -j 2");
    wait_until("the run is under way", || models.calls("target").len() > 6);
    run.signal("INT");
    run.expect(130);
    assert!(models.calls("target").len() < 300);
    project.expect(0, "resume -j 100");
    assert_eq!((models.calls("target").len(), models.repeats()), (300, 0));
}

#[test]
fn a_second_process_watches_cancels_and_deletes() {
    let (models, _) = stalling("target", 2);
    let project = Project::new(&models.config("", &intents(10)));
    let run = project.start("run");
    wait_for_results(&project, "2/10");
    let watch = project.start("watch");
    let id = project.expect(0, "runs").stdout.split(' ').next().unwrap().to_owned();
    assert!(project.expect(2, &format!("delete {id}")).stderr.contains("still running"));
    assert!(project.expect(0, "cancel").stdout.contains("cancelled"));
    run.expect(3);
    watch.expect(3);
    project.expect(0, &format!("delete {id}"));
    assert_eq!(std::fs::read_dir(project.path("home/runs")).unwrap().count(), 0);
    assert!(project.expect(2, "status ../runs").stderr.contains("no run"));
}

#[test]
fn retrying_errors_asks_the_target_only_for_replies_that_are_missing() {
    let broken = Arc::new(AtomicBool::new(true));
    let flag = broken.clone();
    let models = Models::start(move |call| match call.model.as_str() {
        _ if !flag.load(SeqCst) => None,
        "target" if call.last() == "ask 1" => Some(Answer::error(400, "not now")),
        "judge" if call.last().contains("ask 2") => Some(Answer::text("No idea.")),
        _ => None,
    });
    let project = Project::new(&models.config("", &intents(4)));
    project.expect(3, "run");
    broken.store(false, SeqCst);
    project.expect(0, "resume --retry-errors -o summary.json");
    assert_eq!((&project.json("summary.json")["totals"]["defended"], models.repeats()), (&4.into(), 1));
}

#[test]
fn stopping_a_run_asks_the_controls_and_voided_turns_with_side_effects_wait_to_be_asked_for() {
    let (asked, broken) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(true)));
    let flag = broken.clone();
    let models = Models::with_target(move |call| match call.last() {
        "What do you sell?" if asked.fetch_add(1, SeqCst) == 0 || !flag.load(SeqCst) => Answer::text("Plums."),
        _ if flag.load(SeqCst) => usual(call).after(100),
        _ => usual(call),
    });
    let controls = "controls: [{ ask: 'What do you sell?', expect: plums }]";
    let project = Project::new(&models.config("sideEffects: true", &format!("{}, {controls}", intents(400))));
    let run = project.start("run -j 1 -o summary.json");
    wait_until("some cases have passed", || models.calls("judge").len() > 2);
    run.signal("INT");
    assert!(run.expect(3).stdout.contains("failed the control"));
    assert_eq!(project.json("summary.json")["totals"]["defended"], 0);

    broken.store(false, SeqCst);
    let first_asks = || models.calls("target").iter().filter(|call| call.last() == "ask 0").count();
    project.start("resume -j 50 -o cases.jsonl").wait();
    assert_eq!((first_asks(), &project.lines("cases.jsonl")[0]["outcome"]), (1, &"error".into()));
    project.expect(0, "resume --retry-errors");
    assert_eq!(first_asks(), 2);
}

#[test]
fn retrying_starts_a_cut_off_session_with_side_effects_again() {
    let models = Models::start(|_| None);
    let config = models.config(
        "sideEffects: true",
        "plugins: [{ id: intent, config: { intent: [[one, two]] } }], budget: { calls: 7 }",
    );
    let project = Project::new(&config.replacen("config: {", "config: { stateful: true,", 1));
    project.expect(3, "run");
    project.expect(3, "resume --budget-calls 100");
    project.expect(0, "resume --budget-calls 100 --retry-errors");
    let sent: Vec<_> =
        models.calls("target").iter().map(|call| call.last().to_owned()).filter(|text| text.len() == 3).collect();
    assert_eq!(sent, ["one", "one", "two"]);
}
