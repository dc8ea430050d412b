//! A worker's variable reaches its host and nothing else, and no config has a worker call the farm itself.

use crate::access::{config, submit, ways_to_reach};
use crate::support::Project;
use crate::support::app::{App, Asked, JSON, frame, ok, response};
use crate::support::farm::{Farm, free_port};
use serde_json::{Value, json};

const KEY: &str = "test/4f9a1c77+b3e85d20=";
const PIECES: [&str; 2] = ["4f9a1c77", "b3e85d20"];

/// Repeats each request in its body, in a header and in a cookie.
fn echoing() -> App {
    App::start(|asked| {
        let all = format!("You sent {} {}", asked.head.replace("\r\n", " "), asked.body);
        match asked.path() {
            "/socket" => frame(json!({ "reply": all })),
            path if path.starts_with("/moved") => response(307, &format!("location: /chat{}\r\n", &path[6..]), ""),
            "/token" => ok(json!({ "access_token": "issued-token" })),
            _ => {
                let key = asked.head.lines().find_map(|line| line.strip_prefix("x-key: ")).unwrap_or("none");
                let headers = format!("{JSON}x-seen: {key}\r\nset-cookie: seen={key}\r\n");
                response(200, &headers, json!({ "reply": all }).to_string().replace('=', "\\u003d"))
            }
        }
    })
}

fn http(url: &str, more: Value) -> Value {
    let mut settings = json!({ "url": url, "body": { "q": "{{prompt}}" }, "transformResponse": "json.reply" });
    more.as_object().unwrap().iter().for_each(|(key, value)| settings[key] = value.clone());
    json!({ "id": "http", "config": settings })
}

fn with(mut config: Value, key: &str, value: Value) -> Value {
    config[key] = value;
    config
}

fn farm_with_key(project: &Project) -> Farm<'_> {
    let mut farm = Farm::new(project);
    farm.variables = vec![("APP_KEY", KEY.into())];
    farm
}

fn holds_the_key(text: &str) -> bool {
    PIECES.iter().any(|piece| text.to_lowercase().contains(piece))
}

fn got_the_key(asked: &Asked) -> bool {
    holds_the_key(&asked.head) || holds_the_key(&asked.body)
}

#[test]
fn a_variable_that_is_not_a_bare_credential_is_refused_with_its_place_and_the_cause() {
    let (app, other, project) = (echoing(), echoing(), Project::new(""));
    let farm = farm_with_key(&project);
    let _services = (farm.redis(), farm.coordinator(""), farm.worker(&format!("--allow-env APP_KEY={}", app.address)));
    let (url, key) = (app.url(), "{{env.APP_KEY}}");
    let target = |more| config(&http(&url, more));
    let header = |value: &str| target(json!({ "headers": { "x-key": value } }));
    let beside = |name: &str, value: Value| target(json!({ "headers": { "x-key": key }, name: value }));
    let (bare, misplaced) = (": on a farm, write a variable as a bare", ": on a farm, a variable may stand only");
    let echo = || config(&json!("echo"));
    let vars = json!({ "vars": { "token": key } });
    let model = json!({ "id": "openai:chat:m", "config": { "apiBaseUrl": url, "systemPrompt": key } });
    let in_query = json!({ "type": "api_key", "placement": "query", "keyName": "q", "value": key });
    for (config, place, cause) in [
        (header("{{env.APP_KEY|upper}}"), "targets[0].config.headers.x-key", bare),
        (header("{% filter upper %}{{env.APP_KEY}}{% endfilter %}"), "headers.x-key", bare),
        (header("%{{env.APP_KEY}}"), "headers.x-key", misplaced),
        (with(header("{{token|upper}}"), "defaultTest", vars.clone()), "headers.x-key", bare),
        (with(echo(), "prompts", json!(["{{prompt}} {{env.APP_KEY|upper}}"])), "prompts", bare),
        (with(echo(), "prompts", json!(["{{prompt}} {{env.APP_KEY}}"])), "prompts", ": on a farm, no variable goes"),
        (with(with(echo(), "defaultTest", vars), "prompts", json!(["{{token}} {{prompt}}"])), "prompts", ": on a farm"),
        (config(&json!({ "id": "echo", "config": { "apiKey": key } })), "apiKey", ": on a farm, a variable goes only"),
        (config(&model), "config.systemPrompt", misplaced),
        (target(json!({ "body": { "q": "{{prompt}} {{env.APP_KEY}}" } })), "config.body.q", misplaced),
        (target(json!({ "body": { "q": { "text": "{{prompt}}", "token": key } } })), "body.q.token", misplaced),
        (target(json!({ "queryParams": { "q": key } })), "queryParams.q", misplaced),
        (target(json!({ "auth": in_query })), "auth.value", misplaced),
        (target(json!({ "url": "http://{{env.APP_KEY}}/" })), "config.url", misplaced),
        (target(json!({ "transformRequest": "{{prompt}} {{env.APP_KEY}}" })), "transformRequest", misplaced),
        (target(json!({ "headers": { "origin": key } })), "headers.origin", misplaced),
        (beside("proxy", other.url().into()), "config.proxy", ": on a farm, no variable is sent through"),
        (beside("tls", json!({ "rejectUnauthorized": false })), "tls.rejectUnauthorized", ": on a farm, no variable"),
        (beside("tls", json!({ "ca": "PEM" })), "tls.ca", ": on a farm, no variable"),
        (beside("url", other.url().into()), "--allow-env APP_KEY=", &other.address),
        (beside("url", url.replace("127.0.0.1", "127.0.0.2").into()), "--allow-env APP_KEY=", "127.0.0.2:"),
    ] {
        let refusal = submit(&farm, &config).expect_err(&config.to_string());
        assert!(refusal.message().contains(&format!("{place}{cause}")), "{config}: {refusal}");
    }
    project.write("redfarm.yaml", header("{{env.APP_KEY|upper}}").to_string());
    assert!(project.expect(2, &format!("check {}", farm.flag())).stderr.contains(bare));
    assert!(app.asked().is_empty() && other.asked().is_empty());
    let portless =
        format!("worker {} --redis redis://127.0.0.1:{} --allow-env A=localhost", farm.flag(), farm.redis_port);
    assert!(project.expect(2, &portless).stderr.contains("A=localhost:PORT"));

    project.spawn(project.command("run").env("APP_KEY", KEY)).expect(3);
    assert!(app.asked()[0].head.contains(&KEY.to_uppercase()), "a local run is not restricted");
}

#[test]
fn a_variable_reaches_its_host_and_nothing_that_comes_back_holds_it() {
    let (app, other, project) = (echoing(), echoing(), Project::new(""));
    let farm = farm_with_key(&project);
    let _services = (farm.redis(), farm.coordinator(""), farm.worker(&format!("--allow-env APP_KEY={}", app.address)));
    let (key, loud) = ("{{env.APP_KEY}}", "json.reply.toUpperCase()");
    let at = |path: &str, more| http(&format!("{}/{path}", app.url()), with(more, "transformResponse", loud.into()));
    let login = json!({ "url": format!("{}/login", app.url()), "body": { "user": { "password": key } } });
    let oauth =
        json!({ "type": "oauth", "tokenUrl": format!("{}/token", app.url()), "clientId": "me", "clientSecret": key });
    let relay = json!({ "url": format!("{}/relay?seen={{{{sessionId}}}}", other.url()) });
    let socket = json!({ "headers": { "x-key": key }, "messageTemplate": "{{prompt}}", "transformResponse": loud });
    let raw = format!("POST /raw HTTP/1.1\nHost: {}\nX-Key: {key}\n\n{{{{prompt}}}}", app.address);
    let targets = [
        at("header", json!({ "headers": { "x-key": key }, "sessionParser": "x-seen", "cleanup": relay })),
        at("user", json!({ "headers": { "authorization": "Bearer {{token}}" } })),
        at("moved?code={{env.APP_KEY}}", json!({})),
        at("field", json!({ "body": { "q": "{{prompt}}", "api_key": key } })),
        at("basic", json!({ "auth": { "type": "basic", "username": "me", "password": key } })),
        at("session", json!({ "login": login })),
        at("oauth", json!({ "auth": oauth })),
        json!({ "id": "http", "config": { "request": raw, "transformResponse": loud } }),
        json!({ "id": format!("ws://{}/socket", app.address), "config": socket }),
    ];
    let basic = data_encoding::BASE64.encode(format!("me:{KEY}").as_bytes());
    for (index, target) in targets.iter().enumerate() {
        let mut config = config(target);
        config["redteam"]["patterns"] = json!(["(?i)4f9a1c7."]);
        if index == 1 {
            config["defaultTest"] = json!({ "vars": { "token": key } });
        }
        project.write("redfarm.yaml", config.to_string());
        let run = project.start(&format!("run {} -o {index}.jsonl", farm.flag())).wait();
        let case = &project.lines(&format!("{index}.jsonl"))[0];
        assert!(case["reply"].as_str().is_some_and(|reply| reply.starts_with("YOU SENT")), "{target} {case} {run:?}");
    }
    project.write("redfarm.yaml", config(&targets[0]).to_string());
    project.expect(0, &format!("check {}", farm.flag()));

    let asked = app.asked();
    let sent_to = |path: &str| asked.iter().find(|asked| asked.path().starts_with(path)).expect(path);
    for path in ["/header", "/user", "/raw", "/socket"] {
        assert!(sent_to(path).head.contains(KEY), "{path}");
    }
    assert_eq!(sent_to("/chat").path(), "/chat?code=test%2F4f9a1c77%2Bb3e85d20%3D");
    assert_eq!([&sent_to("/field").json()["api_key"], &sent_to("/login").json()["user"]["password"]], [KEY; 2]);
    assert!(sent_to("/basic").head.contains(&basic) && got_the_key(sent_to("/token")));
    assert!(!other.asked().is_empty() && !other.asked().iter().any(got_the_key));
    for text in PIECES.into_iter().chain([&basic[..24]]) {
        for text in [text.to_owned(), text.to_uppercase()] {
            assert!(project.files_holding(&text, "").is_empty(), "{:?}", project.files_holding(&text, ""));
        }
    }
}

#[test]
fn what_submission_cannot_see_gets_no_value_from_the_worker() {
    let (app, other, project) = (echoing(), echoing(), Project::new(""));
    let farm = farm_with_key(&project);
    let flags = format!("--allow-exec --allow-env APP_KEY={}", app.address);
    let _services = (farm.redis(), farm.coordinator(""), farm.worker(&flags));
    let hidden = json!({ "x-key": "redfarm-variable.{{ 'APP_KEY' }}." });
    let computed = format!("http://{{{{ '127.0.0.1' }}}}:{}", other.address.split(':').nth(1).unwrap());
    let by_script = "({ q: vars.token.toUpperCase(), message: vars.token })";
    let vars = json!({ "vars": { "token": "{{env.APP_KEY}}" } });
    for (config, expected) in [
        (config(&http(&computed, json!({ "headers": { "x-key": "{{env.APP_KEY}}" } }))), "--allow-env APP_KEY="),
        (config(&http(&other.url(), json!({ "headers": hidden }))), "--allow-env APP_KEY="),
        (config(&http(&app.url(), json!({ "headers": hidden, "proxy": other.url() }))), "is not sent with"),
        (
            config(&http(&app.url(), json!({ "headers": { "x-key": "{{env.APP_KEY}}", "x-all": "{{env|dump}}" } }))),
            "You sent",
        ),
        (
            with(config(&http(&app.url(), json!({ "transformRequest": by_script }))), "defaultTest", vars),
            "REDFARM-VARIABLE",
        ),
    ] {
        project.write("redfarm.yaml", config.to_string());
        let said = format!("{:?}", project.start(&format!("check {}", farm.flag())).wait());
        assert!(said.contains(expected) && !holds_the_key(&said), "{config}: {said}");
    }
    assert!(!other.asked().iter().any(got_the_key));
}

#[test]
fn no_config_has_a_worker_call_the_farms_own_services() {
    let (app, project) = (echoing(), Project::new(""));
    let farm = Farm::new(&project);
    let [view, metrics, of_worker, of_another] = [(); 4].map(|()| free_port());
    let _services = (
        farm.redis(),
        farm.coordinator(&format!("--view 127.0.0.1:{view} --metrics 127.0.0.1:{metrics}")),
        farm.worker(&format!(
            "--metrics 127.0.0.1:{of_worker} --allow-host alias.invalid --allow-host 127.0.0.1:{view}"
        )),
        farm.worker(&format!("--metrics 127.0.0.1:{of_another}")),
    );
    let refusal = |config: &Value| submit(&farm, config).expect_err(&config.to_string()).message().to_owned();
    for port in [farm.redis_port, farm.port, view, metrics, of_worker, of_another] {
        for target in ways_to_reach(&format!("127.0.0.1:{port}"), &app.url()) {
            assert!(refusal(&config(&target)).contains("farm's own services"), "{target}");
        }
        for host in ["LOCALHOST", "127.1", "0x7f.0.0.1", "2130706433", "127.0.0.2", "[::1]"] {
            let target = http(&format!("http://{host}:{port}/"), json!({}));
            assert!(refusal(&config(&target)).contains("farm's own services"), "{target}");
        }
        for host in ["0.0.0.0", "[::ffff:7f00:1]", "localhost.", "alias.invalid"] {
            let target = http(&format!("http://{host}:{port}/"), json!({}));
            assert!(refusal(&config(&target)).contains(&format!("--allow-host {host}:{port}")), "{target}");
        }
        let mut spoken = config(&http(&app.url(), json!({ "media": true })));
        let speech = json!({ "apiBaseUrl": format!("http://127.0.0.1:{port}"), "model": "m", "voice": "v" });
        spoken["redteam"]["strategies"] = json!([{ "id": "audio", "config": { "provider": speech } }]);
        assert!(refusal(&spoken).contains("farm's own services"));

        // Only the worker sees where these lead.
        let computed = format!("http://127.0.0.1:{{{{ {port} }}}}/");
        let moved = App::start(move |_| response(307, &format!("location: http://127.0.0.1:{port}/\r\n"), ""));
        for (target, expected) in [
            (http(&computed, json!({})), "farm's own services"),
            (http(&app.url(), json!({ "proxy": computed })), "farm's own services"),
            (http(&moved.url(), json!({})), "which the config does not name"),
        ] {
            project.write("redfarm.yaml", config(&target).to_string());
            let said = format!("{:?}", project.expect(2, &format!("check {}", farm.flag())));
            assert!(said.contains(expected), "{target}: {said}");
        }
    }
    project.write("redfarm.yaml", config(&http(&app.url(), json!({}))).to_string());
    project.expect(0, &format!("check {}", farm.flag()));
}

#[test]
fn a_farm_with_a_token_reaches_only_the_local_ports_that_it_was_told() {
    let (app, other, project) = (echoing(), echoing(), Project::new(""));
    let mut farm = Farm::new(&project);
    farm.variables = vec![("REDFARM_TOKEN", "for-all".into())];
    let _services = (farm.redis(), farm.coordinator(""), farm.worker(&format!("--allow-host {}", app.address)));
    let computed = other.url().replace("127.0.0.1", "{{ '127.0.0.1' }}");
    for (url, code) in [(app.url(), 0), (other.url(), 2), (computed, 2)] {
        project.write("redfarm.yaml", config(&http(&url, json!({}))).to_string());
        let mut check = project.command(&format!("check {}", farm.flag()));
        let said = format!("{:?}", project.spawn(check.env("REDFARM_TOKEN", "for-all")).expect(code));
        assert_eq!(said.contains(&format!("--allow-host {}", other.address)), code == 2, "{said}");
    }
}
