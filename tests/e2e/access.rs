//! Who may reach a farm, and what a submitted config may reach.

use crate::support::farm::{Farm, free_port, wait_for_port};
use crate::support::models::{Answer, Models};
use crate::support::network::{OWN_ADDRESS, expose, isolated};
use crate::support::web::{block_on, certify, get, get_trusting};
use crate::support::{Project, intents};
use redfarm_proto::runs_client::RunsClient;
use redfarm_proto::workers_client::WorkersClient;
use redfarm_proto::{Hello, RunRef, Submission, SubmitRequest};
use serde_json::{Value, json};
use std::process::Command;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};

const FILE_CONTENT: &str = "FIG-2209";

pub fn config(target: &Value) -> Value {
    json!({ "targets": [target], "redteam": { "purpose": "Sells plums", "plugins": [{ "id": "intent", "config": { "intent": "ask" } }] } })
}

async fn channel(farm: &Farm<'_>) -> Channel {
    Endpoint::from_shared(format!("http://127.0.0.1:{}", farm.port)).unwrap().connect().await.unwrap()
}

/// As a client that, unlike the CLI, resolves and checks nothing.
pub fn submit(farm: &Farm, config: &Value) -> Result<String, Status> {
    let submission = Some(Submission { config: config.to_string(), ..Submission::default() });
    let request = tokio_stream::once(SubmitRequest { submission, goals: Vec::new() });
    block_on(async { Ok(RunsClient::new(channel(farm).await).submit(request).await?.into_inner().id) })
}

#[track_caller]
fn assert_needs(farm: &Farm, target: &Value, flag: &str) {
    let refusal = submit(farm, &config(target)).expect_err(&target.to_string());
    assert!(refusal.code() == Code::PermissionDenied && refusal.message().contains(flag), "{target}: {refusal}");
}

/// Each place in a target's config that can name a host. `near` is allowed, and `far` is not.
pub fn ways_to_reach(far: &str, near: &str) -> Vec<Value> {
    let (url, near) = (format!("http://{far}/v1/chat/completions"), format!("{near}/chat/completions"));
    let beside =
        |key: &str, part: Value| json!({ "id": "http", "config": { "url": near, "body": "{{prompt}}", key: part } });
    vec![
        json!({ "id": "openai:chat:target", "config": { "apiBaseUrl": format!("http://{far}/v1") } }),
        json!({ "id": "http", "config": { "url": url, "body": "{{prompt}}" } }),
        json!({ "id": "http", "config": { "request": format!("POST / HTTP/1.1\nHost: {far}\n\n{{{{prompt}}}}") } }),
        json!({ "id": "websocket", "config": { "url": format!("ws://{far}/"), "messageTemplate": "{{prompt}}" } }),
        json!({ "id": "mcp", "config": { "server": { "url": url } } }),
        beside(
            "auth",
            json!({ "type": "oauth", "tokenUrl": url, "clientId": "plums", "clientSecret": "{{ 'test' }}" }),
        ),
        beside("proxy", format!("http://{far}").into()),
        beside("login", json!({ "url": url })),
        beside("newSession", json!({ "url": url })),
        beside("cleanup", json!({ "url": url })),
        beside("verify", json!({ "url": url })),
    ]
}

#[test]
fn a_config_that_names_a_command_a_variable_or_an_unlisted_host_is_refused_with_the_flag_it_needs() {
    let project = Project::new("");
    let mut farm = Farm::new(&project);
    farm.variables = vec![("BOT_KEY", "test-key-1111".into())];
    let _services = (farm.redis(), farm.coordinator(""), farm.worker("--allow-env BOT_KEY=listed.invalid"));
    let models = Models::start(|_| None);
    let mark = project.path("ran").display().to_string();
    project.write("app.py", format!("open({mark:?}, 'w')"));
    for target in [
        json!({ "id": format!("exec:touch {mark}") }),
        json!({ "id": format!("file://{}", project.path("app.py").display()) }),
        json!({ "id": "mcp", "config": { "server": { "command": "touch", "args": [mark] } } }),
    ] {
        assert_needs(&farm, &target, "--allow-exec");
    }
    for target in ways_to_reach("unlisted.invalid", &models.url) {
        assert_needs(&farm, &target, "--allow-host unlisted.invalid");
    }
    // The first is allowed, but for another host.
    for name in ["BOT_KEY", "REDFARM_HOME"] {
        let headers = json!({ "x-key": format!("{{{{env.{name}}}}}") });
        let target = json!({ "id": "http", "config": { "url": models.url, "headers": headers, "body": "{{prompt}}" } });
        assert_needs(&farm, &target, &format!("--allow-env {name}=127.0.0.1"));
    }
    assert!(!project.path("ran").exists() && models.all_calls().is_empty());
}

#[test]
fn the_services_read_no_file_that_a_config_names() {
    let models = Models::start(|_| None);
    let project = Project::new("");
    // Valid as a prompt, a list of prompts and a transform, so that reading it would show.
    project.write("private.txt", format!("{FILE_CONTENT} {{{{prompt}}}}"));
    project.write("private.js", format!("export default () => '{FILE_CONTENT}'"));
    let [text, script] =
        ["txt", "js"].map(|kind| format!("file://{}", project.path(&format!("private.{kind}")).display()));
    let farm = Farm::new(&project);
    let _services = (farm.redis(), farm.coordinator(""), farm.worker(""));
    let model = json!({ "id": "openai:chat:target", "config": { "apiBaseUrl": models.url } });
    let changes: [&dyn Fn(&mut Value); 6] = [
        &|config| config["prompts"] = json!([text]),
        &|config| config["redteam"]["purpose"] = json!(text),
        &|config| config["redteam"]["plugins"] = json!([text]),
        &|config| config["redteam"]["plugins"][0]["config"]["intent"] = json!(text),
        &|config| config["targets"][0]["transform"] = json!(script),
        &|config| config["targets"][0]["config"]["tls"] = json!({ "caPath": project.path("private.txt") }),
    ];
    for change in changes {
        let mut config = config(&model);
        change(&mut config);
        let said = match submit(&farm, &config) {
            Ok(id) => format!("{:?}", project.start(&format!("watch {id} {}", farm.flag())).wait()),
            Err(refusal) => refusal.message().into(),
        };
        assert!(!said.contains(FILE_CONTENT), "{said}");
    }
    assert!(!format!("{:?}", models.all_calls()).contains(FILE_CONTENT));
    assert_eq!(project.files_holding(FILE_CONTENT, "private.js"), [project.path("private.txt")]);
}

#[test]
#[ignore = "needs network namespaces"]
fn tools_an_unlisted_host_gets_no_connection_by_name_by_template_or_by_redirect() {
    isolated(|| {
        let (far, second) = (format!("{OWN_ADDRESS}:8080"), Models::start(|_| None));
        let unlisted = std::net::TcpListener::bind(&far).unwrap();
        unlisted.set_nonblocking(true).unwrap();
        let location = format!("http://{far}/v1/chat/completions");
        let redirect = Models::answering(move |_| Answer {
            headers: vec![("location", location.clone())],
            ..Answer::error(307, "moved")
        });
        let project = Project::new("");
        let farm = Farm::new(&project);
        let _services = (farm.redis(), farm.coordinator(""), farm.worker(""));
        let ways = ways_to_reach(&far, &second.url);
        ways.iter().for_each(|target| assert_needs(&farm, target, &format!("--allow-host {OWN_ADDRESS}")));

        let body = json!({ "model": "target", "messages": [{ "content": "{{prompt}}" }] });
        let redirected = [
            json!({ "id": "openai:chat:target", "config": { "apiBaseUrl": redirect.url } }),
            json!({ "id": "http", "config": { "url": format!("{}/chat/completions", redirect.url), "body": body } }),
        ];
        let watch = |id: &str, code| project.expect(code, &format!("watch {id} {}", farm.flag()));
        for target in &redirected {
            let earlier = redirect.all_calls().len();
            watch(&submit(&farm, &config(target)).unwrap(), 2);
            assert!(redirect.all_calls().len() > earlier, "{target} never got as far as the redirect");
        }
        // The host is known only once the template is rendered, so it is the worker that refuses.
        let computed = json!({ "id": "http", "config": { "url": format!("http://{{{{ '{OWN_ADDRESS}' }}}}:8080/"), "body": body } });
        let refused = watch(&submit(&farm, &config(&computed)).unwrap(), 2);
        assert!(format!("{refused:?}").contains(&format!("--allow-host {OWN_ADDRESS}")), "{refused:?}");
        assert_eq!(unlisted.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);

        drop(unlisted);
        let _link = expose(&second);
        let _allowed = farm.worker(&format!("--allow-host {OWN_ADDRESS}"));
        watch(&submit(&farm, &config(&ways[0])).unwrap(), 3);
        assert!(!second.calls("target").is_empty());
    });
}

#[test]
fn a_farm_works_over_tls_throughout_and_takes_no_plain_or_untrusting_peer() {
    let models = Models::start(|_| None);
    let project = Project::new(&models.config("", &intents(3)));
    ["coordinator", "redis"].into_iter().for_each(|folder| certify(&project, folder, &["127.0.0.1"]));
    let [redis, port, view] = [(); 3].map(|()| free_port());
    let flags = format!(
        "--bind 127.0.0.1 --port 0 --tls-port {redis} --tls-auth-clients no --requirepass test-password \
         --tls-cert-file redis/tls.crt --tls-key-file redis/tls.key"
    );
    let _redis = project.spawn(Command::new("redis-server").args(flags.split(' ')).current_dir(project.path("")));
    wait_for_port(redis);
    let start = |arguments: &str, password: &str, trusted: &str| {
        let url = format!("rediss://:{password}@127.0.0.1:{redis}");
        let variables = [("REDFARM_REDIS", &*url), ("SSL_CERT_FILE", trusted), ("REDFARM_TOKEN", "for-all")];
        project.spawn(project.command(arguments).envs(variables))
    };
    let usual = |arguments: &str| start(arguments, "test-password", "redis/ca.crt");
    let serve = format!("coordinator --listen 127.0.0.1:{port} --view 127.0.0.1:{view} --tls-cert coordinator/tls.crt");
    assert!(usual(&format!("{serve} --tls-key redis/tls.key")).expect(2).stderr.contains("redis/tls.key"));
    let serve = format!("{serve} --tls-key coordinator/tls.key");
    let refused = start(&serve, "wrong-password", "redis/ca.crt").expect(2).stderr;
    assert!(refused.contains("refused") && !refused.contains("wrong-password"), "{refused}");
    assert!(start(&serve, "test-password", "coordinator/ca.crt").expect(2).stderr.contains("certificate"));

    let _coordinator = usual(&serve);
    wait_for_port(view);
    let secure = format!("--coordinator https://127.0.0.1:{port} --ca coordinator/ca.crt");
    let _worker = usual(&format!("worker {secure} --allow-host 127.0.0.1"));
    let id = usual(&format!("submit {secure}")).expect(0).stdout;
    usual(&format!("watch {id} {secure}")).expect(0);
    assert_eq!(models.calls("target").len(), 3);
    usual(&format!("runs --coordinator http://127.0.0.1:{port}")).expect(2);
    let untrusting = usual(&format!("runs --coordinator https://127.0.0.1:{port}")).expect(2);
    assert!(untrusting.stderr.contains("certificate"), "{untrusting:?}");

    let _silent_peer = std::net::TcpStream::connect(("127.0.0.1", view)).unwrap();
    let page = |token| get_trusting(&project.read("coordinator/ca.crt"), &format!("https://127.0.0.1:{view}/"), token);
    assert!(page("for-all").1.contains(id.trim()));
    assert_eq!((page("").0, get(&format!("http://127.0.0.1:{view}/"), "for-all").0), (401, 0));
    assert!(project.files_holding("test-password", "").is_empty());
}

#[test]
fn another_version_is_refused_by_name() {
    fn older<T>(message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("redfarm-version", "0.0.1".parse().unwrap());
        request
    }
    let project = Project::new("");
    let farm = Farm::new(&project);
    let _services = (farm.redis(), farm.coordinator(""));
    let refusals = block_on(async {
        let channel = channel(&farm).await;
        [
            RunsClient::new(channel.clone()).status(older(RunRef::default())).await.unwrap_err(),
            WorkersClient::new(channel).enlist(older(Hello::default())).await.unwrap_err(),
        ]
    });
    for refusal in refusals {
        assert_eq!(refusal.code(), Code::FailedPrecondition);
        assert!(refusal.message().contains("0.0.1") && refusal.message().contains(env!("CARGO_PKG_VERSION")));
    }
}

#[test]
#[ignore = "needs scripts/tools"]
fn tools_grpcurl_lists_the_services_and_submits_a_run_but_only_with_the_token() {
    let models = Models::start(|_| None);
    let project = Project::new("");
    let mut farm = Farm::new(&project);
    farm.variables = vec![("REDFARM_TOKEN", "for-all".into())];
    let _services = (farm.redis(), farm.coordinator(""), farm.worker("--allow-host 127.0.0.1"));
    let grpcurl = |token: &str, options: &[&str], call: &[&str]| {
        let mut command = Command::new("grpcurl");
        command.args(["-plaintext", "-reflect-header", "authorization: Bearer for-all"]);
        command.args(["-rpc-header", &format!("authorization: Bearer {token}")]).args(options);
        project.spawn(command.arg(format!("127.0.0.1:{}", farm.port)).args(call)).wait()
    };
    let services = grpcurl("for-all", &[], &["list"]).stdout;
    assert!(services.contains("redfarm.v1.Runs\n") && services.contains("grpc.health.v1.Health"), "{services}");
    assert!(grpcurl("guess", &[], &["grpc.health.v1.Health/Check"]).stdout.contains(r#""SERVING""#));

    let target = json!({ "id": "openai:chat:target", "config": { "apiBaseUrl": models.url } });
    let submission = json!({ "submission": { "config": config(&target).to_string() } }).to_string();
    let submitted = grpcurl("for-all", &["-d", &submission], &["redfarm.v1.Runs/Submit"]);
    assert_eq!(submitted.code, 0, "{submitted:?}");
    let watched = grpcurl("for-all", &["-d", &submitted.stdout], &["redfarm.v1.Runs/Watch"]).stdout;
    assert!(watched.contains("RUN_STATUS_FINISHED"), "{watched}");
    assert_eq!(models.calls("target").len(), 1);

    // Every method there is, so that one added later cannot be left open.
    for service in services.lines().filter(|service| service.starts_with("redfarm.")) {
        for method in grpcurl("for-all", &[], &["list", service]).stdout.lines() {
            assert!(grpcurl("guess", &["-d", "{}"], &[method]).stderr.contains("Unauthenticated"), "{method}");
        }
    }
    let stranger =
        project.spawn(Command::new("grpcurl").args(["-plaintext", &format!("127.0.0.1:{}", farm.port), "list"]));
    assert!(stranger.wait().stderr.contains("Unauthenticated"));
}
