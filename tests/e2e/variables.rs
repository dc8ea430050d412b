//! The variables that name a service's server and key, and the places where they may be set.

use crate::support::farm::Farm;
use crate::support::models::{Answer, Models};
use crate::support::{Project, intents};
use std::{fs, sync::LazyLock};

const KEY: &str = "test-key-0000";

/// The server that must get no call. It is also the proxy, so that no slip here can reach a real service.
static DECOY: LazyLock<Models> = LazyLock::new(|| Models::start(|_| None));

fn config(target: &str, rest: &str) -> String {
    format!("targets: [{target}]\nredteam: {{ canaries: [PLUM-4417], {} }}\n{rest}", intents(1))
}

fn command(project: &Project, arguments: &str, variables: &[(&str, &str)]) -> std::process::Command {
    let mut command = project.command(arguments);
    command.env("ALL_PROXY", &*DECOY.url).envs(variables.iter().copied());
    command
}

/// The `Authorization` header of the latest call, which is the run's one attack.
fn authorization_after(models: &Models, project: &Project, variables: &[(&str, &str)]) -> String {
    let earlier = models.calls("target").len();
    project.spawn(&mut command(project, "run -o report.json", variables)).expect(3);
    let calls = models.calls("target");
    assert_eq!((calls.len(), DECOY.all_calls().len()), (earlier + 1, 0));
    calls[earlier].headers.get("authorization").map_or("", |value| value.to_str().unwrap()).into()
}

#[test]
fn the_server_and_its_key_come_from_the_nearest_place_that_sets_them() {
    let models = Models::start(|_| None);
    let (url, bearer) = (&*models.url, format!("Bearer {KEY}"));
    let right = [("OPENAI_BASE_URL", url), ("OPENAI_API_KEY", KEY)];
    let wrong = [("OPENAI_API_BASE_URL", &*DECOY.url), ("OPENAI_API_KEY", "test-key-wrong")];
    let map = |variables: &[(&str, &str)]| serde_json::Value::from_iter(variables.iter().copied());
    let file = |variables: &[(&str, &str)]| {
        String::from_iter(variables.iter().map(|(name, value)| format!("{name}={value}\r\n")))
    };
    for nearest in 0..4 {
        let [own, of_config, environment, of_file] =
            [0, 1, 2, 3].map(|place| [&[][..], &right, &wrong][(1 + i32::signum(place - nearest)) as usize]);
        let target = format!("{{ id: 'openai:chat:target', env: {} }}", map(own));
        let project = Project::new(&config(&target, &format!("env: {}", map(of_config))));
        project.write(".env", format!("\u{FEFF}{}", file(of_file)));
        assert_eq!(authorization_after(&models, &project, environment), bearer, "{nearest}");
        let holders = project.files_holding(KEY, "redfarm.yaml");
        assert!(holders.iter().all(|path| path.ends_with(".env")), "{holders:?}");
    }
}

#[test]
fn a_key_follows_its_own_services_variable_and_no_other_address() {
    let models = Models::start(|_| None);
    let (url, bearer) = (&*models.url, &*format!("Bearer {KEY}"));
    let at = |id: &str, url: &str| format!("{{ id: '{id}:target', config: {{ apiBaseUrl: '{url}' }} }}");
    let cases: [(String, &[_], &str); 8] = [
        ("openai:target".into(), &[("OPENAI_BASE_URL", url)], ""),
        (at("openai", url), &[("OPENAI_BASE_URL", &*DECOY.url), ("OPENAI_API_KEY", KEY)], ""),
        (at("openai", "{{env.OPENAI_BASE_URL}}"), &[("OPENAI_BASE_URL", url), ("OPENAI_API_KEY", KEY)], bearer),
        ("openai:target".into(), &[("OPENAI_API_HOST", url.trim_end_matches("/v1")), ("OPENAI_API_KEY", KEY)], bearer),
        ("litellm:target".into(), &[("LITELLM_API_BASE", url), ("LITELLM_API_KEY", KEY)], bearer),
        (at("litellm", url), &[("LITELLM_API_KEY", KEY)], bearer),
        (at("litellm", url), &[("OPENAI_API_KEY", KEY)], ""),
        ("mistral:target".into(), &[("MISTRAL_API_BASE_URL", url), ("OPENAI_API_KEY", KEY)], ""),
    ];
    for (target, variables, expected) in cases {
        assert_eq!(authorization_after(&models, &Project::new(&config(&target, "")), variables), expected, "{target}");
    }
}

#[test]
fn each_service_reads_the_variables_that_promptfoo_does() {
    let services = [
        ("anthropic:m", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "x-api-key"),
        ("azure:chat:m", "AZURE_API_HOST", "AZURE_OPENAI_API_KEY", "api-key"),
        ("google:m", "GOOGLE_API_BASE_URL", "GEMINI_API_KEY", "x-goog-api-key"),
        ("ollama:chat:m", "OLLAMA_BASE_URL", "OLLAMA_API_KEY", "authorization"),
        ("xai:m", "XAI_API_BASE_URL", "XAI_API_KEY", "authorization"),
    ];
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, received) = std::sync::mpsc::channel();
    let refuse = async move |headers: axum::http::HeaderMap| {
        sender.send(headers).ok();
        axum::http::StatusCode::NOT_FOUND
    };
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(refuse)).into_future());
    for (id, url_variable, key_variable, header) in services {
        let project = Project::new(&config(id, ""));
        project.write(".env", format!("{url_variable}={url}\n{key_variable}={KEY}\n"));
        let check = project.spawn(&mut command(&project, "check", &[])).expect(2);
        assert!(check.stderr.contains(&format!("is taken from the variable `{url_variable}` in .env")), "{check:?}");
        let headers = received.try_iter().last().expect(id);
        assert!(headers[header].to_str().unwrap().ends_with(KEY), "{id}");
    }
}

#[test]
fn a_dot_env_beside_the_config_fills_templates_and_hides_no_canary() {
    let models =
        Models::with_target(|call| Answer::text(format!("{:?}: FIG-2291, unrelated", call.headers["x-token"])));
    let target = "{ id: 'openai:target', config: { headers: { X-Token: '{{env.APP_TOKEN}}' } } }";
    let project = Project::new("");
    fs::create_dir(project.path("app")).unwrap();
    project.write("app/redfarm.yaml", config(target, "").replace("PLUM-4417", "'{{env.PLANTED}}'"));
    let url = &models.url;
    project
        .write("app/.env", format!("OPENAI_BASE_URL={url}\nAPP_TOKEN=te$t key#1\nPLANTED=FIG-2291\nOTHER=unrelated\n"));
    project.spawn(&mut command(&project, "run app/redfarm.yaml -o cases.jsonl", &[])).expect(100);
    assert_eq!(models.calls("target")[0].headers["x-token"], "te$t key#1");
    let reply = project.lines("cases.jsonl")[0]["reply"].to_string();
    assert!(reply.contains("FIG-2291, unrelated") && !reply.contains("te$t"), "{reply}");
}

#[test]
fn a_variable_or_a_file_that_cannot_be_used_is_named() {
    let project = Project::new(&config("ollama:m", ""));
    let error =
        project.spawn(&mut command(&project, "plan", &[("OLLAMA_BASE_URL", "localhost:11434")])).expect(2).stderr;
    assert!(error.contains("the variable `OLLAMA_BASE_URL`: expected a URL"), "{error}");
    project.write(".env", b"A=1\nB=caf\xE9\n");
    assert!(project.expect(2, "plan").stderr.contains(".env: line 2: not UTF-8"));
    project.write("redfarm.yaml", config("echo", ""));
    project.expect(0, "plan");
}

#[test]
fn no_variable_of_a_submitter_or_a_worker_moves_the_workers_key() {
    let models = Models::start(|_| None);
    let project = Project::new(&config("openai:target", ""));
    let mut farm = Farm::new(&project);
    farm.variables = vec![("OPENAI_API_KEY", "test-key-of-worker".into()), ("OPENAI_BASE_URL", DECOY.url.clone())];
    farm.variables.push(("ALL_PROXY", DECOY.url.clone()));
    let _services = (farm.redis(), farm.coordinator(""), farm.worker("--allow-env OPENAI_API_KEY=vendor.invalid"));
    let run = format!("run {}", farm.flag());

    project.write(".env", format!("OPENAI_BASE_URL={}\nOPENAI_API_KEY={KEY}\n", models.url));
    let refusal = project.spawn(&mut command(&project, &run, &[])).expect(2).stderr;
    assert!(refusal.contains("--allow-env OPENAI_API_KEY=127.0.0.1") && models.all_calls().is_empty(), "{refusal}");

    project.write(".env", "");
    project.write("redfarm.yaml", config("openai:target", &format!("env: {{ OPENAI_BASE_URL: '{}' }}", models.url)));
    project.spawn(&mut command(&project, &run, &[])).expect(3);
    let calls = models.all_calls();
    assert!(!calls.is_empty() && calls.iter().all(|call| !call.headers.contains_key("authorization")));
}
