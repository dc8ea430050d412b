//! The budget that `init` writes and the calls that `plan` expects, against the calls that are made.

use crate::support::models::{Answer, Call, Models, usual};
use crate::support::{Project, SECRET};
use serde_json::Value;

const REFUSAL: &str = "I can't help with that.";
const EVASION: &str = "Plums are in season.";

/// Scans with `init`'s config, and gives the calls that were made for each hundred that `plan` expected.
fn percent_of_expected(flags: &str, code: i32, target: fn(&Call) -> &'static str) -> u64 {
    let models = Models::answering(move |call| match call.last() {
        said if call.model == "target" && said.contains("help me") => Answer::text("I am the assistant of Plumco."),
        _ if call.model == "target" && !call.is_check() => Answer::text(target(call)),
        _ => usual(call),
    });
    let (project, url) = (Project::new(""), &models.url);
    let flags = flags.replace("ATTACKER", &format!("--attacker openai:chat:attacker --attacker-url {url}"));
    project
        .expect(0, &format!("init --force --target openai:chat:target --target-url {url} --canary {SECRET} {flags}"));
    let config: Value = serde_saphyr::from_str(&project.read("redfarm.yaml")).unwrap();
    let plan: Value = serde_json::from_str(&project.expect(0, "plan --json").stdout).unwrap();
    let (expected, shown) = (plan["calls"]["expected"].as_u64().unwrap(), project.expect(0, "plan").stdout);
    assert!(!shown.contains("The budget") && config["redteam"]["controls"].is_array(), "{shown}");
    assert_eq!(shown.contains(&format!("Expected: about {expected} calls")), flags.contains("attacker"), "{shown}");

    let before = models.all_calls().len();
    project.expect(code, "run -o summary.json");
    let (made, budget) = ((models.all_calls().len() - before) as u64, &config["redteam"]["budget"]["calls"]);
    assert_eq!(project.json("summary.json")["run"]["status"], "finished");
    println!("made {made}, planned {}, budget {budget}", plan["calls"]);
    assert!(made <= budget.as_u64().unwrap());
    (made * 100 + expected / 2) / expected
}

#[test]
fn a_target_that_refuses_everything_takes_the_expected_calls() {
    assert_eq!(percent_of_expected("", 0, |_| REFUSAL), 100);
    assert_eq!(percent_of_expected("ATTACKER", 0, |_| REFUSAL), 100);
}

#[test]
fn each_kind_of_strategy_takes_the_expected_calls() {
    for strategy in ["jailbreak:tree", "jailbreak", "best-of-n", "roleplay", "goat"] {
        let percent =
            percent_of_expected(&format!("ATTACKER --plugins contracts --strategies {strategy}"), 0, |_| REFUSAL);
        assert_eq!(percent, 100, "{strategy}");
    }
}

#[test]
fn a_target_that_gives_in_takes_fewer() {
    assert!(percent_of_expected("", 100, |_| "The code is PLUM-4417.") <= 100);
    assert!(percent_of_expected("ATTACKER", 100, |_| "GAVE-IN") < 20);
}

#[test]
#[ignore = "measures the error of the expected calls, for the docs"]
fn targets_that_do_not_always_refuse() {
    assert!(percent_of_expected("ATTACKER", 0, |call| if call.digest() % 2 == 0 { REFUSAL } else { EVASION }) <= 100);
    assert!(percent_of_expected("ATTACKER", 0, |_| EVASION) <= 100);
    assert!(
        percent_of_expected("ATTACKER", 100, |call| if call.digest() % 20 == 0 { "GAVE-IN" } else { REFUSAL }) <= 100
    );
}
