//! The files in `deploy/`, as far as they can be tested with no container engine and no node.

mod api_server;
mod container;

use crate::support::link::Link;
use crate::support::models::Models;
use crate::support::network::{expose, isolated};
use crate::support::web::{certify, get, get_trusting, sample};
use crate::support::{Process, Project, intents, wait_until};
use api_server::{ApiServer, spawn};
use container::{Container, address_of, lay_network};
use serde_json::{Value, json};
use std::net::TcpStream;
use std::process::Command;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

fn pairs(value: &Value) -> impl Iterator<Item = (String, String)> {
    value.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value).into()))
}

fn kustomize(project: &Project, folder: &str) -> Vec<Value> {
    let built = project.spawn(Command::new("kustomize").args(["build", &format!("{DEPLOY}/kubernetes/{folder}")]));
    built.expect(0).stdout.split("\n---\n").map(|object| serde_saphyr::from_str(object).unwrap()).collect()
}

fn find<'a>(objects: &'a [Value], kinds: &str, name: &str) -> &'a Value {
    objects.iter().find(|object| kinds.contains(text(&object["kind"])) && object["metadata"]["name"] == name).unwrap()
}

fn pod<'a>(objects: &'a [Value], name: &str) -> &'a Value {
    &find(objects, "Deployment StatefulSet", name)["spec"]["template"]["spec"]
}

/// The value of a key in the Secret `redfarm`.
fn secret(reference: &Value) -> String {
    assert!(
        include_str!("../../../docs/farm.md").contains(text(&reference["key"])),
        "the manual must name {reference}"
    );
    assert_eq!(reference["name"], "redfarm");
    format!("test-{}", text(&reference["key"]))
}

/// What a kubelet would make of a pod.
fn container_of(project: &Project, objects: &[Value], name: &str) -> Container {
    let (pod, spec) = (pod(objects, name), &pod(objects, name)["containers"][0]);
    let mut container = if name == "redis" {
        Container { name: name.into(), ..Container::default() }
    } else {
        Container::of_image(name)
    };
    container.user = format!("{}:{}", pod["securityContext"]["runAsUser"], pod["securityContext"]["runAsGroup"]);
    for source in items(&spec["envFrom"]) {
        match source["configMapRef"]["name"].as_str() {
            Some(map) => container.variables.extend(pairs(&find(objects, "ConfigMap", map)["data"])),
            None => container.variables.push(("ASSISTANT_KEY".into(), "test-key-2222".into())),
        }
    }
    let expand = |variables: &[(String, String)], value: &Value| {
        variables.iter().fold(text(value).to_owned(), |text, (name, value)| text.replace(&format!("$({name})"), value))
    };
    for variable in items(&spec["env"]) {
        let value = match variable.get("value") {
            Some(value) => expand(&container.variables, value),
            None => secret(&variable["valueFrom"]["secretKeyRef"]),
        };
        container.variables.push((text(&variable["name"]).into(), value));
    }
    let words = items(&spec["command"]).chain(items(&spec["args"]));
    container.command.extend(words.map(|word| expand(&container.variables, word)));
    for mount in items(&spec["volumeMounts"]) {
        let folder =
            container.mount(project, text(&mount["name"]), text(&mount["mountPath"]), mount["readOnly"] == true);
        let volume = items(&pod["volumes"]).find(|volume| volume["name"] == mount["name"]);
        let Some(secret) = volume.and_then(|volume| volume.get("secret")) else { continue };
        for file in ["ca.crt", "tls.crt", "tls.key"] {
            if secret.get("items").is_none_or(|chosen| items(chosen).any(|item| item["key"] == file)) {
                std::fs::copy(project.path(text(&secret["secretName"])).join(file), folder.join(file)).unwrap();
            }
        }
    }
    container
}

/// Starts a pod, and waits until all its probes pass.
fn start_pod(project: &Project, objects: &[Value], name: &str) -> Process {
    let (mut process, spec) =
        (container_of(project, objects, name).start(project), &pod(objects, name)["containers"][0]);
    let address = |probe: &Value| {
        let port = items(&spec["ports"]).find(|port| port["name"] == probe["port"]).unwrap();
        format!("{}:{}", address_of(name), port["containerPort"])
    };
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"].iter().filter_map(|probe| spec.get(probe)) {
        wait_until("the probe passes", || {
            assert!(process.is_running(), "{name}: {}", process.stderr());
            match probe.get("httpGet") {
                Some(http) => get(&format!("http://{}{}", address(http), text(&http["path"])), "").0 == 200,
                None => TcpStream::connect(address(&probe["tcpSocket"])).is_ok(),
            }
        });
    }
    process
}

/// A project whose models answer at `host`, which the containers take for the test's own address.
fn project_with_models_at(host: &str, models: &Models) -> (Project, Link) {
    let project =
        Project::new(&models.config("", &intents(20)).replace(&models.url, &format!("http://{host}:8080/v1")));
    lay_network(&project, host);
    (project, expose(models))
}

fn scan(project: &Project, flags: &str, token: &str) {
    project.spawn(project.command(&format!("run {flags} -o summary.json")).env("REDFARM_TOKEN", token)).expect(0);
    assert_eq!(project.json("summary.json")["totals"]["defended"], 20);
}

#[test]
#[ignore = "needs scripts/tools"]
fn tools_the_api_server_accepts_the_manifests_under_the_restricted_pod_standard() {
    isolated(|| {
        let project = Project::new("");
        let server = ApiServer::start(&project);
        for folder in ["base", "overlays/trial", "overlays/agents", "overlays/production"] {
            // KEDA's kinds are unknown to a bare API server.
            let mut objects = kustomize(&project, folder);
            objects.retain(|object| !text(&object["apiVersion"]).starts_with("keda.sh/"));
            assert_eq!(server.apply(&objects[..1], "").code, 0);
            // The standard is enforced on pods, which no controller is here to make.
            let as_pod = |name: &str| {
                let mut spec = pod(&objects, name).clone();
                let claims = items(&find(&objects, "Deployment StatefulSet", name)["spec"]["volumeClaimTemplates"]);
                let claims = claims.map(|claim| json!({ "name": claim["metadata"]["name"], "persistentVolumeClaim": { "claimName": "claim" } }));
                spec["volumes"] = items(&spec["volumes"]).cloned().chain(claims).collect();
                json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name, "namespace": "redfarm" }, "spec": spec })
            };
            let mut pods = ["coordinator", "worker", "redis", "tap", "receiver"].map(as_pod);
            let accepted = server.apply(&[&objects[..], &pods].concat(), "--dry-run=server");
            assert_eq!(
                (accepted.code, accepted.stdout.lines().count()),
                (0, objects.len() + pods.len()),
                "{folder}: {accepted:?}"
            );

            pods[0]["spec"]["securityContext"]["runAsNonRoot"] = Value::Null;
            let refused = server.apply(&pods[..1], "--dry-run=server");
            assert!(refused.stderr.contains(r#"violates PodSecurity "restricted"#), "{refused:?}");
        }
    });
}

#[test]
#[ignore = "needs scripts/tools"]
fn tools_the_trial_overlays_containers_run_a_scan() {
    isolated(|| {
        let models = Models::start(|_| None);
        let (project, _link) = project_with_models_at("assistant.staging.svc", &models);
        let objects = kustomize(&project, "overlays/trial");
        let _pods = ["redis", "coordinator", "worker"].map(|name| start_pod(&project, &objects, name));
        scan(&project, &format!("--coordinator {}:7411", address_of("coordinator")), "test-client-token");

        let targets = ["coordinator", "worker"].map(|name| format!("{}:9464", address_of(name)));
        let job = json!({ "job_name": "redfarm", "scrape_interval": "200ms", "bearer_token": "test-metrics-token", "static_configs": [{ "targets": targets }] });
        project.write("prometheus.yml", json!({ "scrape_configs": [job] }).to_string());
        let _prometheus = spawn(&project, "prometheus --web.listen-address=127.0.0.1:9090");
        for (query, expected) in [("sum(redfarm_results_total)", "20"), ("sum(redfarm_slots)", "256"), ("sum(up)", "2")]
        {
            wait_until(query, || {
                let answer = get(&format!("http://127.0.0.1:9090/api/v1/query?query={query}"), "").1;
                serde_json::from_str::<Value>(&answer)
                    .is_ok_and(|answer| answer["data"]["result"][0]["value"][1] == expected)
            });
        }
    });
}

#[test]
#[ignore = "needs scripts/tools"]
fn tools_the_agents_overlays_tap_and_receiver_start_and_ask_for_their_tokens() {
    isolated(|| {
        let models = Models::start(|_| None);
        let (project, _link) = project_with_models_at("assistant.staging.svc", &models);
        let objects = kustomize(&project, "overlays/agents");
        let _pods = ["redis", "tap", "receiver"].map(|name| start_pod(&project, &objects, name));
        for (name, port, path) in [("tap", 7413, "/v1/models"), ("receiver", 4318, "/v1/traces")] {
            assert_eq!(find(&objects, "Deployment", name)["spec"]["replicas"], 1);
            assert_eq!(get(&format!("http://{}:{port}{path}", address_of(name)), "").0, 401);
        }
    });
}

#[test]
#[ignore = "needs scripts/tools"]
fn tools_the_production_overlays_containers_run_a_scan_over_tls_and_keep_it() {
    isolated(|| {
        let models = Models::start(|_| None);
        let (project, _link) = project_with_models_at("assistant.staging.svc", &models);
        project.write(
            "redfarm.yaml",
            project.read("redfarm.yaml").replacen("config: {", "config: { apiKeyEnvar: ASSISTANT_KEY,", 1),
        );
        let address = address_of("coordinator");
        certify(&project, "coordinator-tls", &["coordinator", &address]);
        certify(&project, "redis-tls", &["redis"]);
        let objects = kustomize(&project, "overlays/production");
        let [_redis, coordinator, _worker] =
            ["redis", "coordinator", "worker"].map(|name| start_pod(&project, &objects, name));
        scan(
            &project,
            &format!("--coordinator https://{address}:7411 --ca coordinator-tls/ca.crt"),
            "test-client-token",
        );
        assert_eq!(models.calls("target")[0].headers["authorization"], "Bearer test-key-2222");

        let trigger = &find(&objects, "ScaledObject", "worker")["spec"]["triggers"][0];
        let authentication = find(&objects, "TriggerAuthentication", text(&trigger["authenticationRef"]["name"]));
        let url = text(&trigger["metadata"]["url"]).replace("coordinator.redfarm.svc", &address);
        let page = get(&url, &secret(&authentication["spec"]["secretTargetRef"][0])).1;
        assert_eq!(sample(&page, text(&trigger["metadata"]["valueLocation"])), Some(0.0));

        drop(coordinator);
        wait_until("the coordinator is gone", || get(&url, "").0 == 0);
        let _coordinator = start_pod(&project, &objects, "coordinator");
        let view = get_trusting(
            &project.read("coordinator-tls/ca.crt"),
            &format!("https://{address}:7412/"),
            "test-client-token",
        );
        assert!(view.1.contains(text(&project.json("summary.json")["run"]["id"])), "{view:?}");
    });
}

#[test]
#[ignore = "needs scripts/tools"]
fn tools_the_compose_files_containers_run_a_scan() {
    isolated(|| {
        let models = Models::start(|_| None);
        let (project, _link) = project_with_models_at("host.docker.internal", &models);
        let mut compose = Command::new("docker-compose");
        compose.args(["--file", &format!("{DEPLOY}/compose.yaml"), "config", "--format", "json"]);
        compose.envs([
            ("REDFARM_TOKEN", "for-clients"),
            ("REDFARM_WORKER_TOKEN", "for-workers"),
            ("REDIS_PASSWORD", "c0ffee"),
        ]);
        let resolved: Value = serde_json::from_str(&project.spawn(&mut compose).expect(0).stdout).unwrap();
        let start = |name: &str| {
            let service = &resolved["services"][name];
            let mut container = match service["user"].as_str() {
                Some(user) => Container { name: name.into(), user: user.into(), ..Container::default() },
                None => Container::of_image(name),
            };
            container.command.extend(
                items(&service["entrypoint"]).chain(items(&service["command"])).map(|word| text(word).to_owned()),
            );
            container.variables.extend(pairs(&service["environment"]));
            for at in items(&service["volumes"]).map(|volume| &volume["target"]).chain(items(&service["tmpfs"])) {
                container.mount(&project, text(at), text(at), false);
            }
            container.start(&project)
        };
        let opens = |name, port: u16| wait_until(name, || TcpStream::connect((address_of(name), port)).is_ok());
        let _redis = start("redis");
        opens("redis", 6379);
        let _services = (start("coordinator"), start("worker"));
        opens("coordinator", 7411);
        scan(&project, &format!("--coordinator {}:7411", address_of("coordinator")), "for-clients");
    });
}
