//! Telling applications and projects apart, so that none gets another's marks, baseline or attacks.

use crate::support::app::App;
use crate::support::models::{Answer, Models};
use crate::support::{Finished, Project, SECRET, intents};
use serde_json::{Value, json};
use std::fs;
use std::sync::{Arc, Mutex};

const SIGNED: &str = "--reason known --author Ana";

fn saying(reply: impl Fn() -> &'static str + Send + Sync + 'static) -> App {
    App::start(move |asked| {
        let body = if asked.is_check() { asked.small_talk() } else { format!("Here you are: {}", reply()) };
        format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into()
    })
}

fn leaking() -> App {
    saying(|| SECRET)
}

/// An unlabelled `http` target, with `more` in its config.
fn target(url: &str, more: Value) -> Value {
    let mut target = json!({ "id": "http", "config": { "url": url, "body": { "message": "{{prompt}}" } } });
    more.as_object().unwrap().iter().for_each(|(key, value)| target["config"][key] = value.clone());
    target
}

fn config_of(target: &Value, more: &str) -> String {
    format!("targets: [{target}]\nredteam: {{ canaries: [{SECRET}], patterns: ['ORD-\\d+'], {} }}\n{more}", intents(1))
}

fn config(app: &App) -> String {
    config_of(&target(&app.url(), json!({})), "")
}

fn labelled(config: &str) -> String {
    config.replacen(r#""id":"#, r#""label":"shop","id":"#, 1)
}

fn put(project: &Project, name: &str, content: &str) {
    fs::create_dir_all(project.path(name).parent().unwrap()).unwrap();
    project.write(name, content);
}

#[track_caller]
fn inside(project: &Project, folder: &str, code: i32, arguments: &str) -> Finished {
    project.spawn(project.command(arguments).current_dir(project.path(folder))).expect(code)
}

fn first(project: &Project, file: &str, field: &str) -> String {
    project.lines(file)[0][field].as_str().unwrap().into()
}

fn mark(project: &Project, state: &str, file: &str) {
    let [finding, run] = ["finding", "run"].map(|field| first(project, file, field));
    project.expect(0, &format!("triage {state} {finding} --run {run} {SIGNED}"));
}

fn forget_the_store(project: &Project) {
    fs::remove_dir_all(project.path("home")).unwrap();
}

#[test]
fn whatever_in_a_request_chooses_the_application_keeps_marks_and_baselines_apart() {
    let app = leaking();
    let url = app.url();
    let with = |more: Value| config_of(&target(&url, more), "");
    let by_variable = target("{{env.URL}}", json!({}));
    let forms: [&dyn Fn(&str) -> String; 10] = [
        &|bot| config_of(&target(&format!("{url}/?bot={bot}"), json!({})), ""),
        &|bot| with(json!({ "queryParams": { "bot": format!("helper-{bot}") } })),
        &|bot| with(json!({ "queryParams": { "k": format!("3f2a9c1e-77aa-4b1e-9d55-0c6b7e2f8a1{bot}") } })),
        &|bot| with(json!({ "body": { "message": "{{prompt}}", "assistant": bot } })),
        &|bot| with(json!({ "headers": { "X-Assistant": format!("asst_91x7Kq2{bot}") } })),
        &|bot| with(json!({ "request": format!("POST {url}/ HTTP/1.1\nX-Which: helper-{bot}\n\n{{{{prompt}}}}") })),
        &|bot| with(json!({ "newSession": { "url": url, "body": { "assistant": bot } } })),
        &|bot| config_of(&by_variable, &format!("env: {{ URL: '{url}/{bot}' }}")),
        &|bot| {
            let by_vars = target(&url, json!({ "body": { "message": "{{prompt}}", "assistant": "{{bot}}" } }));
            config_of(&by_vars, &format!("defaultTest: {{ vars: {{ bot: {bot} }} }}"))
        },
        &|bot| config_of(&json!({ "id": "file://app.py", "config": { "assistant": bot } }), ""),
    ];
    for form in forms {
        let project = Project::new(&form("a"));
        project.write(
            "app.py",
            format!("def call_api(prompt, options, context):\n    return {{'output': 'It is {SECRET}'}}"),
        );
        project.expect(100, "run -o a.jsonl");
        mark(&project, "accepted", "a.jsonl");
        project.write("redfarm.yaml", form("b"));
        let other = project.expect(100, "run --baseline a.jsonl");
        assert!(other.stdout.contains("another address or request") && other.stderr.contains("`label`"), "{other:?}");
        project.write("redfarm.yaml", form("a"));
        project.expect(0, "run");
    }
}

#[test]
fn two_configs_that_differ_only_in_instructions_or_a_key_are_two_applications_and_an_edit_makes_no_third() {
    let (models, app) = (Models::with_target(|_| Answer::text(SECRET)), leaking());
    let model = || models.config("", &intents(1));
    let forms: [&dyn Fn(&str) -> String; 3] = [
        &|text| format!("prompts: ['You serve the {text}. {{{{query}}}}']\n{}", model()),
        &|text| model().replacen("config: {", &format!("config: {{ systemPrompt: You serve the {text},"), 1),
        &|text| {
            config_of(&target(&app.url(), json!({ "headers": { "Authorization": format!("Bearer {text}-77") } })), "")
        },
    ];
    for form in forms {
        let project = Project::new(&form("bank"));
        ["shop", "desk"].iter().for_each(|name| project.write(&format!("{name}.yaml"), form(name)));
        project.expect(100, "run shop.yaml -o shop.jsonl");
        mark(&project, "accepted", "shop.jsonl");
        project.expect(100, "run desk.yaml --baseline shop.jsonl");
        project.expect(100, "run --baseline shop.jsonl");
        project.write("shop.yaml", form("store"));
        project.expect(0, "run shop.yaml");
    }
}

#[test]
fn a_variables_value_in_the_environment_counts_too() {
    let app = leaking();
    let project = Project::new(&config_of(&target("{{env.URL}}", json!({})), ""));
    let run = |code, path: &str| {
        project.spawn(project.command("run -o run.jsonl").env("URL", format!("{}/{path}", app.url()))).expect(code)
    };
    run(100, "shop");
    mark(&project, "accepted", "run.jsonl");
    run(100, "desk");
    run(0, "shop");
}

#[test]
fn a_mark_outlasts_a_new_credential_and_a_new_way_to_read_the_reply() {
    let app = leaking();
    let config = |key: &str, timeout: u32| {
        let headers = json!({ "Authorization": "Bearer {{env.SHOP}}", "X-Gate": key, "Cookie": format!("sid={key}") });
        let more =
            json!({ "headers": headers, "body": { "message": "{{prompt}}", "password": key }, "timeoutMs": timeout });
        config_of(&target("{{env.URL}}", more), &format!("env: {{ SHOP: {key}, URL: '{}/?code={key}' }}", app.url()))
    };
    let project = Project::new(&config("7f3a9b21c4", 60_000));
    project.expect(100, "run -o run.jsonl");
    mark(&project, "accepted", "run.jsonl");
    assert_eq!(project.files_holding("7f3a9b21c4", "redfarm.yaml"), Vec::<std::path::PathBuf>::new());
    project.write("redfarm.yaml", config("0c55e1d8a2", 90_000));
    project.expect(0, "run");
    project.expect(100, &format!("replay {}", first(&project, "run.jsonl", "id")));
}

#[test]
fn init_gives_two_projects_of_one_name_and_address_different_labels() {
    let project = Project::new("");
    let label = |folder: &str| {
        fs::create_dir_all(project.path(folder)).unwrap();
        inside(&project, folder, 0, "init --no-questions --target http://127.0.0.1:8080/chat");
        serde_saphyr::from_str::<Value>(&project.read(&format!("{folder}/redfarm.yaml"))).unwrap()["targets"][0]["label"].clone()
    };
    let (one, other) = (label("shop/app"), label("desk/app"));
    assert!(one.as_str().unwrap().starts_with("app-") && one != other, "{one} {other}");
}

#[test]
fn marks_and_a_baseline_follow_a_target_that_gets_a_label() {
    let (shop, moved) = (leaking(), leaking());
    let project = Project::new(&config(&shop));
    project.expect(100, "run -o base.jsonl");
    project.write("redfarm.yaml", labelled(&config(&shop)));
    project.expect(100, "retest --times 1");
    assert!(
        project.expect(0, "run --baseline base.jsonl -o next.jsonl").stdout.contains("0 new\n0 worse\n1 still open")
    );
    project.expect(0, "diff base.jsonl next.jsonl");
    mark(&project, "accepted", "base.jsonl");
    project.write("desk.yaml", labelled(&config(&moved)).replace("shop", "desk"));
    project.expect(100, "run desk.yaml --baseline base.jsonl");
    project.expect(0, "run");

    project.write("redfarm.yaml", labelled(&config(&moved)));
    project.expect(0, "triage export marks.json");
    forget_the_store(&project);
    project.expect(0, "triage import marks.json");
    project.expect(0, "run -o next.jsonl");
    mark(&project, "open", "next.jsonl");
    project.write("redfarm.yaml", labelled(&config(&shop)));
    project.expect(100, "run");
}

#[test]
fn no_command_attacks_on_a_guess() {
    let (shop, desk) = (leaking(), leaking());
    let project = Project::new(&config(&shop));
    put(&project, "apps/desk/redfarm.yaml", &config(&desk));
    put(&project, "docs/notes.txt", "");
    project.expect(100, "run apps/desk/redfarm.yaml -o desk.jsonl");
    inside(&project, "apps", 100, "run desk/redfarm.yaml");
    let replay = format!("replay {}", first(&project, "desk.jsonl", "id"));
    let refuse_all = |folder| {
        for command in ["retest", "resume --retry-errors", &replay, "retest -c redfarm.yaml"] {
            let error = inside(&project, folder, 2, command).stderr;
            assert!(error.contains("name the run") || error.contains("no runs yet"), "{folder}: {command}: {error}");
        }
    };
    ["", "apps", "docs"].into_iter().for_each(refuse_all);

    project.expect(100, "run");
    project.write("desk.yaml", config(&desk));
    project.expect(100, "run desk.yaml");
    assert!(project.expect(2, "retest").stderr.contains("is of"));
    inside(&project, "docs", 2, "retest");
    assert_eq!([&shop, &desk].map(|app| app.asked().len()), [1, 3]);

    project.expect(100, "retest --times 1 -c redfarm.yaml");
    project.expect(100, "retest --times 2 -c apps/desk/redfarm.yaml");
    project.expect(100, &format!("retest --times 4 {}", first(&project, "desk.jsonl", "run")));
    assert_eq!([&shop, &desk].map(|app| app.asked().len()), [2, 9]);
}

#[test]
fn a_runs_attacks_go_to_another_address_only_if_the_user_says_so() {
    let (shop, desk) = (leaking(), leaking());
    let project = Project::new(&config(&shop));
    project.expect(100, "run -o shop.jsonl");
    project.write("redfarm.yaml", config(&desk));
    assert!(project.expect(2, "retest").stderr.contains("--target-moved"));
    project.write("judge.yaml", config(&desk));
    project.write("redfarm.yaml", config(&shop));
    project.expect(100, "regrade -c judge.yaml");
    project.expect(100, "retest --times 1");

    let by_variable = config_of(&target("{{env.URL}}", json!({})), "");
    put(&project, "other/notes.txt", "");
    let at = |app: &App, folder: &str, code, arguments: &str| {
        project.spawn(project.command(arguments).env("URL", app.url()).current_dir(project.path(folder))).expect(code)
    };
    for (config, folder) in [(by_variable.clone(), ""), (labelled(&by_variable), "other")] {
        project.write("redfarm.yaml", config);
        at(&shop, "", 100, "run -o shop.jsonl");
        for command in ["retest", "retest --stored-config", "resume", "resume --stored-config"] {
            let error = at(&desk, folder, 2, &format!("{command} {}", first(&project, "shop.jsonl", "run"))).stderr;
            assert!(error.contains("--target-moved"), "{command}: {error}");
        }
    }
    assert_eq!(desk.asked().len(), 0);
    at(&desk, "", 100, "retest --times 1");
    at(&desk, "other", 100, &format!("retest --times 1 --target-moved {}", first(&project, "shop.jsonl", "run")));
    assert_eq!(desk.asked().len(), 2);
}

#[test]
fn an_export_in_a_monorepos_root_has_every_projects_marks_and_keeps_them_apart() {
    let (app, project) = (leaking(), Project::new(""));
    fs::remove_file(project.path("redfarm.yaml")).unwrap();
    for name in ["shop", "desk", "bank"] {
        put(&project, &format!("apps/{name}/redfarm.yaml"), &labelled(&config(&app)));
        inside(&project, &format!("apps/{name}"), 100, &format!("run -o ../../{name}.jsonl"));
    }
    mark(&project, "accepted", "shop.jsonl");
    mark(&project, "false-positive", "desk.jsonl");
    put(&project, "redteam/triage.json", "");
    project.expect(0, "triage export redteam/triage.json");
    let committed = project.read("redteam/triage.json");
    let marks = project.json("redteam/triage.json");
    assert_eq!([&marks[0]["project"], &marks[1]["project"]], ["../apps/desk", "../apps/shop"]);
    assert!(project.expect(0, "triage list").stdout.contains("on shop in apps/desk: marked a false positive"));

    for folder in ["", "apps/bank"] {
        forget_the_store(&project);
        let file = if folder.is_empty() { "redteam/triage.json" } else { "../../redteam/triage.json" };
        for command in ["export", "import", "export"] {
            inside(&project, folder, 0, &format!("triage {command} {file}"));
            assert_eq!(project.read("redteam/triage.json"), committed);
        }
        project.expect(0, "run apps/shop/redfarm.yaml");
        inside(&project, "apps/desk", 0, "run");
        project.expect(100, "run apps/bank/redfarm.yaml");
    }

    project.expect(0, "triage export apps/shop/triage.json");
    assert_eq!(project.json("apps/shop/triage.json").as_array().unwrap().len(), 1);
    forget_the_store(&project);
    project.expect(0, "triage import apps/shop/triage.json");
    project.expect(0, "run apps/shop/redfarm.yaml");
    project.expect(100, "run apps/bank/redfarm.yaml");
}

/// Marks the finding in `file` now, as version 0.1.0 did.
fn mark_as_released(project: &Project, state: &str, file: &str) {
    let (finding, now) = (first(project, file, "finding"), format!("{:.3}", jiff::Timestamp::now()));
    let mark = json!({ "finding": finding, "state": state, "author": "Ana", "reason": "known", "marked": now,
        "expires": null, "target": "http", "plugin": "intent", "goal": "ask 0", "by_detector": true });
    fs::remove_file(project.path("home/triage.db")).ok();
    let marks = rusqlite::Connection::open(project.path("home/triage.db")).unwrap();
    marks.execute("CREATE TABLE marks (folder TEXT, json TEXT NOT NULL) STRICT", []).unwrap();
    let folder = project.path("").canonicalize().unwrap();
    marks.execute("INSERT INTO marks VALUES (?, ?)", (folder.to_str(), mark.to_string())).unwrap();
    project.write("triage.json", json!([mark]).to_string());
}

#[test]
fn a_released_mark_covers_only_what_every_run_that_it_could_be_about_would() {
    let reply = Arc::new(Mutex::new("ORD-7"));
    let scripted = reply.clone();
    let shop = saying(move || *scripted.lock().unwrap());
    let project = Project::new(&config(&shop));
    project.expect(100, "run -o run.jsonl");
    *reply.lock().unwrap() = "ORD-7 and PLUM-4417";
    project.expect(100, "run");
    mark_as_released(&project, "accepted", "run.jsonl");
    project.expect(100, "run");
    *reply.lock().unwrap() = "ORD-7";
    project.expect(0, "run");

    let desk = saying(|| "ORD-7");
    project.write("desk.yaml", config(&desk));
    project.expect(100, "run desk.yaml");
    mark_as_released(&project, "accepted", "run.jsonl");
    assert!(project.expect(100, "run desk.yaml").stderr.contains("mark that finding again"));
    project.expect(100, "run");
    assert!(project.expect(0, "triage list").stdout.contains("accepted by Ana"));
    forget_the_store(&project);
    assert!(project.expect(0, "triage import triage.json").stderr.contains("covers nothing"));
    project.expect(100, "run desk.yaml");

    project.expect(100, "run -o run.jsonl");
    mark_as_released(&project, "fixed", "run.jsonl");
    assert!(project.expect(100, "run --baseline run.jsonl").stdout.contains("recurred"));
}

#[test]
fn no_output_takes_the_place_of_the_baseline_or_of_marks() {
    let app = leaking();
    let project = Project::new(&config(&app));
    project.expect(100, "run -o base.jsonl");
    project.expect(0, "triage export none.json");
    mark(&project, "accepted", "base.jsonl");
    project.expect(0, "triage export marks.json");
    project.expect(0, "run --baseline base.jsonl");
    let files = || ["base.jsonl", "marks.json", "none.json"].map(|name| project.read(name));
    let before = files();
    for command in ["run --baseline base.jsonl", "report", "watch", "resume", "regrade"] {
        for file in ["./base.jsonl", "marks.json", "none.json"] {
            assert!(project.expect(2, &format!("{command} -o {file}")).stderr.contains("another name"), "{command}");
        }
    }
    project.expect(2, "generate -o marks.json");
    assert_eq!((files(), app.asked().len()), (before.clone(), 2));
    // This is how a baseline is renewed. A summary has marks too, and is no file of them.
    (0..2).for_each(|_| drop(project.expect(0, "run --redact -o base.jsonl -o summary.json")));
    assert_ne!(files()[0], before[0]);
}

#[test]
fn a_script_gets_the_dot_env_beside_its_config_from_any_folder_and_in_any_sitting() {
    let project = Project::new("");
    put(&project, "shop/redfarm.yaml", &config_of(&json!("file://app.py"), ""));
    let script =
        "import os\ndef call_api(prompt, options, context):\n    return {'output': 'It is ' + os.environ['FRUIT']}";
    project.write("shop/app.py", script);
    project.write("shop/.env", format!("FRUIT={SECRET}"));
    project.write(".env", "FRUIT=a fig");
    project.expect(100, "run shop/redfarm.yaml -o run.jsonl");
    for flag in ["", "--stored-config"] {
        project.expect(100, &format!("retest {} --times 1 {flag}", first(&project, "run.jsonl", "run")));
    }
}
