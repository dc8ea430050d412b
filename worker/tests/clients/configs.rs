//! What is known of a provider before any call. Nothing here is sent: the hosts are only read.

use crate::support::*;
use redfarm_common::config::Place;
use redfarm_common::provider::Allowance;

#[test]
fn a_bad_provider_is_explained_at_its_place() {
    let faults = [
        ("id: 'opnai:m'", "id: unknown provider `opnai`; did you mean `openai`?"),
        ("id: openai", "id: name a model"),
        ("id: http", "config: needs `url`"),
        ("{ id: http, config: { url: 'ftp://127.0.0.1' } }", "config.url: expected a URL"),
        ("{ id: 'openai:m', config: { temprature: 1 } }", "config.temprature: unknown key"),
        ("{ id: 'openai:m', config: { max_tokens: many } }", "config.max_tokens: invalid type"),
        ("{ id: 'http://127.0.0.1', config: { auth: { type: bearer } } }", "config.auth: needs `token`"),
        ("{ id: echo, limits: { rps: 0 } }", "limits.rps: must be"),
    ];
    for (yaml, expected) in faults {
        let fault = provider(yaml).validate(&Place::default(), &mut Vec::new()).unwrap_err().to_string();
        assert!(fault.starts_with(expected), "{fault}");
    }
}

#[test]
fn every_literal_credential_is_lifted_once() {
    let yaml = r#"
id: http://me:hidden1@127.0.0.1/chat?key=hidden2&v=1
config:
  headers: { Authorization: Bearer hidden3, Cookie: "a=hidden4; s={{sessionId}}", X-Api-Key: hidden5 }
  body: '{"token": "hidden6", "q": "{{prompt}}", "max_tokens": "kept"}'
  login: { url: "http://127.0.0.1/login", body: "user=kept&password=hidden7" }
  auth: { type: api_key, keyName: k, value: hidden8 }
  request: "POST / HTTP/1.1\nHost: 127.0.0.1\nAuthorization: Bearer hidden9\n\n{{prompt}}"
  toolResults: { lookup: { password: kept } }
"#;
    let (mut provider, mut literals) = (provider(yaml), Vec::new());
    for _ in 0..2 {
        provider.lift_credentials(&Place::default(), &mut literals);
    }
    let stored = serde_json::to_string(&provider).unwrap();
    assert_eq!(
        (stored.matches("hidden").count(), stored.matches("kept").count(), literals.len()),
        (0, 3, 9),
        "{stored}"
    );
    assert_eq!(provider.endpoint(), "http://127.0.0.1");
}

#[test]
fn a_worker_names_each_flag_that_it_lacks() {
    let yaml = "{ id: 'https://app.invalid/', config: { headers: { x-key: '{{env.KEY}}' },
        auth: { type: oauth, tokenUrl: 'https://id.invalid/', clientId: me, clientSecret: '{{env.SECRET}}' } } }";
    let (needs, mut allowance, mut flags) = (provider(yaml).needs(), Allowance::default(), Vec::new());
    while let Some(flag) = allowance.missing_flag(&needs) {
        let value = flag.split_once(' ').unwrap().1;
        match value.split_once('=') {
            Some((name, host)) => allowance.variables.push((name.into(), host.parse().unwrap())),
            None => allowance.hosts.push(value.parse().unwrap()),
        }
        flags.push(flag);
    }
    assert_eq!(
        flags,
        [
            "--allow-host id.invalid",
            "--allow-host app.invalid",
            "--allow-env KEY=app.invalid",
            "--allow-env SECRET=id.invalid"
        ]
    );
    for yaml in
        ["id: 'exec:true'", "id: 'file://a.py'", "{ id: 'vllm:m', config: { mcp: { server: { command: 'true' } } } }"]
    {
        assert!(
            Target::allowed(&provider(yaml), Allowance::default(), Vec::new())
                .err()
                .unwrap()
                .to_string()
                .contains("--allow-exec")
        );
    }
}

#[tokio::test]
async fn a_host_that_comes_from_a_template_is_checked_when_it_is_known() {
    let server = Server::start(|_| ok("hi")).await;
    let provider = provider("{ id: http, config: { url: '{{env.BASE}}/?q={{prompt}}' } }");
    let target = |host: &str| {
        let allowance = Allowance { variables: vec![("BASE".into(), host.parse().unwrap())], ..Allowance::default() };
        Target::allowed(&provider, allowance, vec![("BASE".into(), server.url.clone())]).unwrap()
    };
    target("app.invalid").stops("x", "--allow-env BASE=127.0.0.1").await;
    assert!(server.seen().is_empty());
    assert_eq!(target("127.0.0.1").text("x").await, "hi");
}

#[test]
fn a_built_in_price_holds_at_the_services_own_url_only() {
    let input = |yaml| provider(yaml).price().map(|price| price.input);
    assert_eq!(input("id: 'openai:gpt-4o-mini-2024-07-18'"), Some(0.15));
    assert_eq!(input("{ id: 'openai:gpt-4o-mini', config: { apiBaseUrl: 'http://127.0.0.1/v1' } }"), None);
    assert_eq!(input("id: 'openai:unheard-of'"), None);
}
