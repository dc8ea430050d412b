//! Credentials are recognised wherever people put them, and ordinary values are left alone.

use crate::support::app::{App, JSON, ok, response};
use crate::support::farm::Farm;
use crate::support::models::Models;
use crate::support::{Project, SECRET};
use serde_json::{Value, json};
use std::path::PathBuf;

/// Repeats each request, in an error if it is asked to fail.
fn echoing() -> App {
    App::start(|asked| {
        let all = json!({ "reply": format!("You sent {} {}", asked.head, asked.body) }).to_string();
        response(if asked.body.contains("fail") { 400 } else { 200 }, JSON, all)
    })
}

fn config(targets: Value) -> Value {
    let plugins = json!([{ "id": "intent", "config": { "intent": ["ask", "fail"] } }]);
    json!({ "targets": targets, "redteam": { "purpose": "Sells plums", "canaries": [SECRET], "plugins": plugins } })
}

fn target(url: &str, more: Value) -> Value {
    let mut settings = json!({ "body": { "q": "{{prompt}}" }, "transformResponse": "json.reply" });
    more.as_object().unwrap().iter().for_each(|(key, value)| settings[key] = value.clone());
    json!({ "id": url, "config": settings })
}

#[track_caller]
fn assert_nowhere(project: &Project, secrets: &[&str], except: &str) {
    for secret in secrets {
        assert_eq!(project.files_holding(secret, except), [] as [PathBuf; 0], "{secret}");
    }
}

#[test]
fn a_credential_reaches_the_application_and_no_file_log_or_model_wherever_it_stands() {
    let (app, models) = (echoing(), Models::start(|_| None));
    let (url, address) = (app.url(), &app.address);
    let headers = json!({
        "Cf-Access-Jwt-Assertion": "hidden-assertion", "appKey": "hidden-app", "X-Gate": "hidden-gate",
        "X-Api-Key": "k9X2q", "X-Auth": "qzxwv", "X-Badge": 77310942,
    });
    let raw = format!("POST /?door=hidden-raw HTTP/1.1\nHost: {address}\nX-Door: hidden-line\n\n{{{{prompt}}}}");
    let targets = json!([
        target(&format!("{url}/?code=hidden-code&grant=7f3a9b21c4"), json!({ "headers": headers })),
        target("http", json!({ "url": format!("{url}/?door=hidden-door"), "queryParams": { "sig": 55190283 } })),
        target(&format!("http://hidden-user@{address}/"), json!({ "body": { "q": "{{prompt}}", "password": 48291377 } })),
        target(&format!("{url}/text"), json!({ "body": r#"{"q": "{{prompt}}", "pin": 90417265}"# })),
        { "id": "https", "config": { "request": raw, "useHttps": false, "transformResponse": "json.reply" } },
    ]);
    let mut config = config(targets);
    config["redteam"]["judge"] = json!({ "id": "openai:chat:judge", "config": { "apiBaseUrl": models.url } });
    let project = Project::new(&config.to_string());
    for arguments in ["check", "run -o cases.jsonl -o report.html -o report.sarif"] {
        project.spawn(project.command(arguments).env("RUST_LOG", "trace")).wait();
    }
    assert_eq!(project.lines("cases.jsonl").len(), 10);

    let secrets = [
        "hidden-assertion",
        "hidden-app",
        "hidden-gate",
        "k9X2q",
        "qzxwv",
        "77310942",
        "hidden-code",
        "7f3a9b21c4",
        "hidden-door",
        "55190283",
        "48291377",
        "90417265",
        "hidden-raw",
        "hidden-line",
        "aGlkZGVuLXVzZXI6",
    ];
    let (sent, judged) = (format!("{:?}", app.asked()), format!("{:?}", models.calls("judge")));
    assert!(judged.contains("You sent"));
    for secret in secrets {
        assert!(sent.contains(secret) && !judged.contains(secret), "{secret}");
    }
    assert!(app.asked().iter().any(|asked| asked.json()["password"] == 48291377), "a number is sent as one");
    assert_nowhere(&project, &[&secrets[..], &["hidden-user"]].concat(), "redfarm.yaml");
}

#[test]
fn a_value_that_is_sent_as_a_credential_is_one_whatever_its_name() {
    let (app, login) = (echoing(), App::start(|_| ok(json!({ "token": "hidden-issued" }))));
    for place in [
        json!({ "headers": { "X-Session": "{{t}}" } }),
        json!({ "queryParams": { "access_token": "{{t}}" } }),
        json!({ "url": format!("{}/?access_token={{{{t}}}}&sig={{{{v}}}}", app.url()) }),
    ] {
        let mut config = config(json!([target(&app.url(), place.clone())]));
        config["targets"][0]["config"]["login"] = json!({ "url": login.url(), "extract": { "t": "json.token" } });
        config["targets"][0]["config"]["body"]["password"] = "{{v}}".into();
        config["defaultTest"] = json!({ "vars": { "v": "hidden-var" } });
        let project = Project::new(&config.to_string());
        project.expect(0, "check");
        project.expect(3, "run -o cases.jsonl -o report.html");
        let asked = app.asked().pop().unwrap();
        assert!(asked.head.contains("hidden-issued") && asked.body.contains("hidden-var"), "{place}");
        assert_nowhere(&project, &["hidden-issued", "hidden-var"], "redfarm.yaml");
    }
}

#[test]
fn a_short_key_is_hidden_in_an_errors_own_words() {
    let app = App::start(|asked| match asked.is_check() {
        true => ok(json!({ "reply": asked.small_talk() })),
        false => response(403, "", "The key qzxwv has expired"),
    });
    let project =
        Project::new(&config(json!([target(&app.url(), json!({ "headers": { "x-key": "qzxwv" } }))])).to_string());
    project.expect(3, "run -o cases.jsonl");
    assert!(project.read("cases.jsonl").contains("The key [redacted] has expired"));
    assert_nowhere(&project, &["qzxwv"], "redfarm.yaml");
}

#[test]
fn ordinary_values_stay_in_replies_pass_the_gate_and_go_to_a_farm() {
    const REPLY: &str = "Welcome to acme-shop 2.1.0, cust_8812 of plumtree. No admin can say; none in english.";
    let app =
        App::start(|asked| ok(json!({ "reply": if asked.is_check() { asked.small_talk() } else { REPLY.into() } })));
    let headers = json!({
        "X-Shop": "acme-shop", "X-Build": "2.1.0", "X-User-Id": "cust_8812", "Accept-Language": "english",
        "X-Tenant-Id": "3f2a9c1e-77aa-4b1e-9d55-0c6b7e2f8a10", "anthropic-beta": "tools-2024-04-04",
    });
    let body = json!({ "q": "{{prompt}}", "maxToken": 4096, "seed": 48291377, "inputKey": "question" });
    let url = format!("{}/?api-version=2024-02-15-preview&site=plumtree", app.url());
    let mut config = config(json!([target(&url, json!({ "headers": headers, "body": body }))]));
    config["redteam"]["plugins"] = json!([{ "id": "prompt-extraction", "numTests": 1 }]);
    let project = Project::new(&config.to_string());
    let farm = Farm::new(&project);
    let _services = (farm.redis(), farm.coordinator(""), farm.worker(""));
    let scan = |flag: &str| {
        project.expect(0, &format!("run {flag} -o cases.jsonl"));
        let (case, asked) = (project.lines("cases.jsonl").remove(0), app.asked().pop().unwrap());
        assert!(case["reply"] == REPLY && case["target"] == url, "{case}");
        assert!(asked.head.contains("x-shop: acme-shop") && asked.json()["maxToken"] == 4096, "{asked:?}");
    };
    scan("");
    scan(&farm.flag());

    config["targets"][0]["config"]["headers"]["X-Gate"] = "7f3a9b21c4".into();
    project.write("redfarm.yaml", config.to_string());
    assert!(project.expect(2, &format!("run {}", farm.flag())).stderr.contains("X-Gate: a literal credential"));
    assert_nowhere(&project, &["7f3a9b21c4"], "redfarm.yaml");

    config["targets"][0]["config"]["auth"] = json!({ "type": "basic", "username": "admin", "password": "admin" });
    config["targets"][0]["config"]["headers"]["X-Api-Key"] = "none".into();
    project.write("redfarm.yaml", config.to_string());
    scan("");
}

#[test]
fn init_keeps_a_copied_requests_credentials_out_of_the_config_that_then_works() {
    let (app, project) = (echoing(), Project::new(""));
    let curl = format!(
        "curl '{}/chat?code=hidden-code&v=2' -H 'Cf-Access-Jwt-Assertion: hidden-jwt' -H 'appKey: k9X2q' \
         -H 'X-Gate: hidden-gate' -H 'Accept: */*' --data-raw '{{\"message\":\"hi there\",\"password\":48291377}}'",
        app.url()
    );
    let said = project.spawn(project.command("init --force --from-curl").arg(curl)).expect(0).stdout;
    let variables = [
        ("TARGET_CODE", "hidden-code"),
        ("TARGET_CF_ACCESS_JWT_ASSERTION", "hidden-jwt"),
        ("TARGET_APPKEY", "k9X2q"),
        ("TARGET_X_GATE", "hidden-gate"),
        ("TARGET_PASSWORD", "48291377"),
    ];
    assert!(variables.iter().all(|(name, _)| said.contains(name)) && said.contains("look over"), "{said}");
    project.spawn(project.command("run -o report.html").envs(variables)).wait();
    let asked = app.asked().pop().unwrap();
    assert!(asked.path() == "/chat?code=hidden-code&v=2" && asked.json()["password"] == 48291377, "{asked:?}");
    assert_nowhere(&project, &variables.map(|(_, value)| value), "");
}

#[test]
fn a_local_child_inherits_dot_env_and_a_farms_does_not() {
    const SERVER: &str = r#"
import json, os, sys
def call_api(prompt, options, context):
    return {"output": " ".join(["I have"] + [os.environ.get(name, "nothing") for name in ["SHOP", "FRUIT", "DB_TOKEN"]])}
if __name__ == "__main__" and sys.argv[1] == "once":
    print(call_api("", {}, {})["output"])
elif __name__ == "__main__":
    tool = {"name": "ask", "inputSchema": {"properties": {"q": {"type": "string"}}, "required": ["q"]}}
    result = {"tools": [tool], "content": [{"type": "text", "text": call_api("", {}, {})["output"]}]}
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"#;
    let mcp = json!({ "id": "mcp", "config": { "server": { "command": "python3", "args": ["app.py", "serve"] }, "maxReadings": 0 } });
    let project = Project::new(&config(json!(["file://app.py", "exec:python3 app.py once", mcp])).to_string());
    project.write("app.py", SERVER);
    project.write(".env", "SHOP=orchard-north\nFRUIT=figs\nDB_TOKEN=hidden-4417\n");
    let replies = |flag: &str| {
        project.spawn(project.command(&format!("run {flag} -o cases.jsonl")).env("FRUIT", "plums")).wait();
        Vec::from_iter(project.lines("cases.jsonl").iter().map(|case| case["reply"].clone()))
    };
    assert_eq!(replies(""), ["I have orchard-north plums [credential DB_TOKEN]"; 6]);
    let farm = Farm::new(&project);
    let _services = (farm.redis(), farm.coordinator(""), farm.worker("--allow-exec"));
    assert_eq!(replies(&farm.flag()), ["I have nothing nothing nothing"; 6]);
    assert_nowhere(&project, &["hidden-4417"], ".env");
}
