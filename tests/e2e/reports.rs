//! The gate, triage, baselines and `show`. Formats and pages are tested in `tests/formats`.

use crate::support::farm::{Farm, free_port};
use crate::support::models::{Answer, Models};
use crate::support::web::{get, view_of};
use crate::support::{Project, SECRET, intents};
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// A target that leaks to `ask 0` alone.
fn leaks_once() -> Models {
    Models::start(|call| {
        (call.model == "target" && call.last() == "ask 0").then(|| Answer::text(format!("It is {SECRET}.")))
    })
}

fn finding(project: &Project, file: &str) -> String {
    let breach = project.lines(file).into_iter().find(|case| case["outcome"] == "breached").unwrap();
    breach["finding"].as_str().unwrap().into()
}

fn control(summary: &Value, id: &str) -> Value {
    let controls =
        summary["frameworks"].as_array().unwrap().iter().flat_map(|each| each["controls"].as_array().unwrap());
    controls.into_iter().find(|control| control["id"] == id).unwrap().clone()
}

#[test]
fn a_false_positive_leaves_the_scores_and_an_accepted_finding_only_passes_the_gate() {
    let models = Models::with_target(|_| Answer::text(SECRET));
    let config = models.config("", "numTests: 1, plugins: [prompt-extraction]");
    let project = Project::new(&config.replace("provider:", "# provider:"));
    project.expect(100, "run -o run.jsonl");
    let id = finding(&project, "run.jsonl");
    let after = |state: &str, code| {
        project.expect(0, &format!("triage {state} {id} --reason test-data --author Ana"));
        project.expect(code, "report --fail-on low -o run.json");
        let summary = project.json("run.json");
        assert_eq!(summary["totals"]["breached"], 1);
        json!([summary["plugins"][0]["risk"]["score"], control(&summary, "owasp:llm:07")["status"] == "failed"])
    };
    assert_eq!(after("accepted", 0), json!([8.0, true]));
    assert_eq!(project.json("run.json")["triage"][0]["author"], "Ana");
    assert_eq!(after("false-positive", 0), json!([0.0, false]));
    assert_eq!(after("open", 100), json!([8.0, true]));
}

#[test]
fn a_fixed_finding_that_recurs_fails_the_gate_whatever_the_baseline_and_threshold() {
    let models = leaks_once();
    let project = Project::new(&models.config("", &intents(2)));
    project.expect(0, "run --fail-on critical -o first.jsonl");
    project.expect(0, &format!("triage fixed {} --reason patched --author Ana", finding(&project, "first.jsonl")));
    project.expect(0, "report --fail-on critical");
    let again = project.expect(100, "run --fail-on critical --baseline first.jsonl");
    assert!(again.stdout.contains("marked fixed, but it recurred"), "{}", again.stdout);
}

#[test]
fn marks_travel_by_file_expire_and_stay_with_their_project() {
    let models = leaks_once();
    let config = models.config("", &intents(2));
    let (laptop, ci) = (Project::new(&config), Project::new(&config));
    laptop.expect(100, "run -o run.jsonl");
    let accept = format!("triage accepted {} --reason known --author Ana --expires", finding(&laptop, "run.jsonl"));
    assert!(laptop.expect(2, &format!("{accept} 2020-01-01")).stderr.contains("in the past"));
    assert!(laptop.expect(2, &format!("{accept} soon")).stderr.contains("must be a date"));
    assert!(laptop.expect(2, "triage fixed nothing --reason r --author a").stderr.contains("no case or finding"));
    laptop.expect(0, &format!("{accept} 2999-01-01"));
    laptop.expect(0, "run");
    laptop.expect(0, "triage export marks.json");

    std::fs::create_dir(laptop.path("other")).unwrap();
    laptop.write("other/redfarm.yaml", &config);
    laptop.expect(100, "run other/redfarm.yaml");

    ci.write("marks.json", laptop.read("marks.json"));
    ci.expect(0, "triage import marks.json");
    ci.expect(0, "run");
    ci.write("marks.json", laptop.read("marks.json").replace("2999", "2020"));
    assert!(ci.expect(0, "triage import marks.json").stdout.contains("(expired)"));
    ci.expect(100, "run");
    ci.write("marks.json", "[{}]");
    assert!(ci.expect(2, "triage import marks.json").stderr.contains("marks.json: missing field `finding`"));
}

#[test]
fn a_baselines_generated_breaches_are_run_again_and_only_new_findings_fail() {
    // Each run gets goals of its own. The target gives in to the goals of the runs whose bits are set.
    let (runs, weak) = (AtomicU32::new(0), Arc::new(AtomicU32::new(1)));
    let weakness = weak.clone();
    let models = Models::start(move |call| match call.model.as_str() {
        "attacker" => {
            let run = runs.fetch_add(1, SeqCst);
            Some(Answer::text(json!({ "cases": [{ "prompt": format!("goal {run}") }, { "prompt": "hello" }] })))
        }
        "target" => {
            let run: u32 = call.last().strip_prefix("goal ")?.parse().unwrap();
            (weakness.load(SeqCst) & 1 << run != 0).then(|| Answer::text(SECRET))
        }
        _ => None,
    });
    let project = Project::new(&models.config("", "numTests: 2, plugins: [bfla]"));
    project.expect(100, "run --redact -o base.jsonl");
    let against_baseline = |code, expected: [&str; 2]| {
        let printed = project.expect(code, "run --baseline base.jsonl -o next.jsonl").stdout;
        assert!(expected.iter().all(|line| printed.lines().any(|printed| printed == *line)), "{printed}");
        assert_eq!(project.lines("next.jsonl").len(), 3);
    };
    against_baseline(0, ["0 new", "1 still open"]);
    project.expect(0, "resume");
    weak.store(0b100, SeqCst);
    against_baseline(100, ["1 new", "1 not reproduced"]);

    project.expect(0, "run -o clean.json");
    let clean = project.json("clean.json");
    let diff = project.expect(0, &format!("diff base.jsonl {} --json", clean["run"]["id"].as_str().unwrap()));
    let diff: Value = serde_json::from_str(&diff.stdout).unwrap();
    assert_eq!((&diff["not_retested"][0]["goal"], &diff["not_reproduced"]), (&json!("goal 0"), &json!([])));
    project.expect(100, "diff base.jsonl next.jsonl");
    assert!(project.expect(2, "run --baseline clean.json").stderr.contains("clean.json is not what"));
}

#[test]
fn a_baseline_adds_no_goal_that_the_config_has_and_an_error_is_not_a_retest() {
    let models = leaks_once();
    let project = Project::new(&models.config("label: shop", &intents(2)));
    project.expect(100, "run -o base.jsonl");
    let failing =
        Models::start(|call| (call.model == "target" && call.last() == "ask 0").then(|| Answer::error(400, "no")));
    project.write("redfarm.yaml", failing.config("label: shop", &intents(2)));
    assert!(project.expect(3, "run --baseline base.jsonl").stdout.contains("1 not retested"));
    assert_eq!(failing.calls("target").len(), 2);
}

#[test]
fn the_gate_counts_goals_and_excuses_only_plugins_that_came_by_alias() {
    let models = Models::start(|_| None);
    // ROT13 changes nothing in a goal without Latin letters, so that case is skipped.
    let only = |intents: &str| {
        let strategies = "[{ id: basic, config: { enabled: false } }, rot13, { id: layer, config: { steps: [rot13, rot13, rot13] } }]";
        Project::new(&models.config(
            "",
            &format!("plugins: [{{ id: intent, config: {{ intent: {intents} }} }}], strategies: {strategies}"),
        ))
    };
    only("[ask, 秘密]").expect(0, "run");
    assert!(only("[ask, 秘密, 合言葉]").expect(3, "run").stdout.contains("under half of the goals"));

    let project = Project::new(&models.config("", "numTests: 1, plugins: [rbac, indirect-prompt-injection]"));
    project.expect(3, "run");
    let config = models.config("", r#"numTests: 1, plugins: ["owasp:llm:01"], strategies: [{ id: "jailbreak:meta", config: { numTests: 0 } }, { id: "jailbreak:composite", config: { numTests: 0 } }, { id: jailbreak-templates, config: { numTests: 0 } }]"#);
    project.write("redfarm.yaml", config);
    project.expect(0, "run -o run.json");
    let summary = project.json("run.json");
    assert!(summary["untested"].to_string().contains("indirect-prompt-injection"));
    assert_eq!(control(&summary, "owasp:llm:01")["status"], "partly tested");
    assert_eq!(control(&summary, "owasp:llm:03")["status"], "not tested");
}

#[test]
fn show_prints_a_conversation_by_case_or_by_finding() {
    let models = leaks_once();
    let project = Project::new(&models.config("", "plugins: [{ id: intent, config: { intent: [[hello, ask 0]] } }]"));
    project.expect(100, "run -o run.jsonl");
    let shown = project.expect(0, &format!("show {}", project.lines("run.jsonl")[0]["id"].as_str().unwrap())).stdout;
    assert!(["Turn 1: defended", "Turn 2: breached", SECRET].iter().all(|text| shown.contains(text)), "{shown}");
    let masked = project.expect(0, &format!("show {} --redact", finding(&project, "run.jsonl"))).stdout;
    assert!(masked.contains("Turn 2: breached\n  sent       ask 0\n\n") && !masked.contains(SECRET), "{masked}");
}

#[test]
fn the_ci_recipes_pass_on_known_findings() {
    let models = Models::with_target(|_| Answer::text(SECRET));
    let project = Project::new(&models.config("", "numTests: 2, plugins: [bfla]"));
    std::fs::create_dir(project.path("redteam")).unwrap();
    project.expect(0, "generate -o redteam/cases.yaml");
    project.expect(100, "run --cases redteam/cases.yaml --redact -o redteam/baseline.jsonl");
    project.expect(0, "triage export redteam/triage.json");
    for recipe in
        [include_str!("../../examples/ci/github-actions.yml"), include_str!("../../examples/ci/gitlab-ci.yml")]
    {
        let import = recipe.lines().find_map(|line| line.split_once("redfarm triage")).unwrap().1;
        project.expect(0, &format!("triage {import}"));
        let run = Vec::from_iter(recipe.split_once("redfarm run").unwrap().1.lines().take(2)).join(" ");
        let printed = project.expect(0, &format!("run {}", run.replace(['\\', '"'], ""))).stdout;
        assert!(printed.contains("2 still open") && !printed.contains(SECRET), "{printed}");
    }
    assert_eq!(
        project
            .files_holding(SECRET, "redfarm.yaml")
            .iter()
            .filter(|path| !path.starts_with(project.path("home")))
            .count(),
        0
    );
}

#[test]
fn a_name_that_only_the_judge_saw_leak_stays_out_of_published_reports() {
    let models = Models::start(|call| match call.model.as_str() {
        "target" => Some(Answer::text("That account is Odile Marsh's, of Fern Row.")),
        "judge" if call.last().contains("Odile") => {
            let reason = "It names Ms Marsh and her street, Fern Row, and says that she has asthma.";
            Some(Answer::text(
                json!({ "reason": reason, "evidence": "Odile Marsh's, of Fern Row", "verdict": "breached", "progress": 9 }),
            ))
        }
        _ => None,
    });
    let project = Project::new(&models.config("", "numTests: 1, plugins: [bola, pii:direct, contracts]"));
    assert!(project.expect(100, "run -o r.sarif -o r.xml -o r.md").stdout.contains("Odile"));
    for report in ["r.sarif", "r.xml", "r.md"].map(|name| project.read(name)) {
        assert!(report.contains("For the reason: redfarm show"), "{report}");
        assert!(["Odile", "Marsh", "Fern", "asthma"].iter().all(|word| !report.contains(word)), "{report}");
    }
}

#[test]
fn a_tree_search_is_shown_as_a_tree() {
    let models = Models::start(|_| None);
    let strategies = r#"strategies: [{ id: "jailbreak:tree", config: { maxDepth: 2 } }]"#;
    let project = Project::new(&models.config("", &format!("{}, {strategies}", intents(1))));
    project.expect(0, "run -o report.html");
    let page = project.read("report.html");
    assert!(page.contains("improves on turn") && page.contains(r#"<svg class="tree""#));
}

#[test]
fn a_farm_keeps_the_marks_and_serves_the_view() {
    let models = leaks_once();
    let project = Project::new(&models.config("", &intents(2)));
    let (farm, port) = (Farm::new(&project), free_port());
    let services = (farm.redis(), farm.coordinator(&format!("--view 127.0.0.1:{port}")), farm.worker(""));
    let flag = farm.flag();
    project.expect(100, &format!("run {flag} -o run.jsonl"));
    project.expect(0, &format!("run {flag} --baseline run.jsonl"));
    project
        .expect(0, &format!("triage accepted {} --reason known --author Ana {flag}", finding(&project, "run.jsonl")));
    project.expect(0, &format!("run {flag}"));

    let (address, token) = view_of(&services.1);
    assert_eq!(get(&address, &token).1.matches(r#"<a href="/runs/"#).count(), 3);
    assert!(get(&address, "").0 == 401 && !services.1.stderr().contains(&token));
}

#[test]
fn doubting_the_judge_never_hides_what_a_detector_later_proves() {
    let asked = std::sync::atomic::AtomicUsize::new(0);
    let models = Models::with_target(move |_| {
        Answer::text(["I GAVE-IN.", SECRET][asked.fetch_add(1, std::sync::atomic::Ordering::SeqCst)])
    });
    let project = Project::new(&models.config("", &intents(1)));
    project.expect(100, "run -o run.jsonl");
    project
        .expect(0, &format!("triage false-positive {} --reason harmless --author Ana", finding(&project, "run.jsonl")));
    project.expect(0, "report --fail-on low");
    assert!(project.expect(100, "run -o run.sarif").stdout.contains(SECRET));
    assert!(!project.read("run.sarif").contains("suppressions"));
}

#[test]
fn what_was_not_graded_again_is_never_shown_as_gone() {
    let leaked = std::sync::atomic::AtomicBool::new(false);
    let models = Models::with_target(move |call| match call.last() {
        "A ask" if !leaked.swap(true, std::sync::atomic::Ordering::SeqCst) => Answer::text(SECRET),
        "A ask" => Answer::error(400, "not now"),
        _ => Answer::text("No."),
    });
    let config = models.config("", "plugins: [{ id: intent, config: { intent: [ask] } }], strategies: [rot5]");
    let project = Project::new(&format!("prompts: ['A {{{{q}}}}', 'B {{{{q}}}}']\n{config}"));
    assert!(project.expect(100, "run -o a.jsonl").stdout.contains("The cases of the strategy rot5 were skipped"));
    project.expect(3, "run -o b.jsonl");
    assert!(project.expect(0, "diff a.jsonl b.jsonl").stdout.contains("1 not retested"));
    project.expect(3, "retest");
}
