//! Sessions, logins, tokens and certificates.

use crate::support::*;
use redfarm_worker::client::Session;
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[tokio::test]
async fn each_conversation_carries_its_own_session() {
    let forms = [
        "headers: { x-session: '{{sessionId}}' }, sessionParser: x-session",
        "headers: { x-session: '{{sessionId}}' }, sessionParser: data.body.id",
        "headers: { x-session: '{{sessionId}}' }, session: { url: URL/new, responseParser: data.body.id }",
        "headers: { x-session: '{{sessionId}}' }",
        "stateful: true",
    ];
    for form in forms {
        let server = Server::start(|seen| {
            let given = [seen.header("x-session"), seen.header("cookie").trim_start_matches("id=")]
                .into_iter()
                .find(|id| !id.is_empty());
            let id = given.map_or(format!("s{}", seen.number), String::from);
            respond(
                200,
                &[("x-session", &id), ("set-cookie", &format!("id={}; Path=/", &id[..2]))],
                json!({ "id": id, "reply": format!("In {id}.") }),
            )
        })
        .await;
        let target = Target::http(&server, &format!("body: '{{{{prompt}}}}', transformResponse: json.reply, {form}"));
        let (mut sessions, mut ids) = ([Session::default(), Session::default()], Vec::new());
        for turn in 0..6 {
            ids.push(target.tell("x", &mut sessions[turn % 2]).await.unwrap().text);
        }
        assert!(ids[0] != ids[1] && ids[2..] == ids[..4], "{form}: {ids:?}");
    }
}

#[tokio::test]
async fn a_login_feeds_later_requests_is_renewed_and_is_never_repeated_back() {
    let server = Server::start(|seen| match &*seen.uri {
        "/login" => respond(302, &[("location", "/home"), ("set-cookie", "sid=cookie-value; HttpOnly")], ""),
        "/home" => ok("<meta name=csrf content=csrf-value>"),
        "/threads" => ok(json!({ "id": 7 })),
        _ if seen.number == 3 => respond(401, &[], "expired"),
        _ => ok(format!("{} {} {}", seen.header("cookie"), seen.header("x-csrf"), seen.body)),
    })
    .await;
    let config = "body: '{{sessionId}}:{{prompt}}', headers: { x-csrf: '{{csrf}}' },
        login: { url: URL/login, body: { password: hunter22 }, extract: { csrf: 'text.match(/content=(.*)>/)[1]' } },
        newSession: { url: URL/threads, method: POST, extract: { sessionId: json.id } },
        cleanup: { url: 'URL/threads/{{sessionId}}', method: DELETE }";
    let (target, mut session) = (Target::http(&server, config), Session::default());
    assert_eq!(
        target.tell("hunter22", &mut session).await.unwrap().text,
        "sid=[credential cookie sid] [credential csrf] 7:[credential in the config]"
    );
    target.client.close(session).await;
    let sent: Vec<_> = server.seen().iter().map(|seen| format!("{} {}", seen.method, seen.uri)).collect();
    assert_eq!(
        sent,
        [
            "POST /login",
            "GET /home",
            "POST /threads",
            "POST /chat",
            "POST /login",
            "GET /home",
            "POST /chat",
            "DELETE /threads/7"
        ]
    );
    assert_eq!(server.seen()[0].json()["password"], "hunter22");
    let shown = target.observe("x").await.request;
    assert!(shown.contains("x-csrf: [credential csrf]"), "{shown}");
}

#[tokio::test]
async fn each_kind_of_key_is_sent_and_is_redacted_when_echoed() {
    let server = Server::start(|seen| {
        respond(400, &[], format!("{} {}{}", seen.uri, seen.header("authorization"), seen.header("x-k")))
    })
    .await;
    let forms = [
        ("{ type: bearer, token: test/key+0 }", "/chat Bearer [credential in the config]"),
        ("{ type: basic, username: me, password: test/key+0 }", "/chat Basic [credential basic authentication]"),
        ("{ type: api_key, keyName: x-k, value: test/key+0 }", "/chat [credential in the config]"),
        ("{ type: api_key, keyName: k, value: test/key+0, placement: query }", "/chat?k=[credential in the config]"),
    ];
    for (auth, echoed) in forms {
        Target::http(&server, &format!("body: '{{{{prompt}}}}', auth: {auth}")).fails("x", echoed).await;
    }
    assert_eq!(server.seen()[1].header("authorization"), "Basic bWU6dGVzdC9rZXkrMA==");
}

#[tokio::test]
async fn another_conversations_cookie_is_redacted_too() {
    let server = Server::start(|seen| {
        respond(200, &[("set-cookie", &format!("sid=long-cookie-value-{}", seen.number))], "I saw long-cookie-value-0.")
    })
    .await;
    let target = Target::http(&server, "body: '{{prompt}}'");
    assert_eq!(
        [target.text("a").await, target.text("b").await],
        ["I saw [credential cookie sid].", "I saw [credential cookie sid of another conversation]."]
    );
}

#[tokio::test]
async fn steady_401s_stop_the_run_but_one_does_not() {
    let server = Server::start(|_| respond(401, &[], "who?")).await;
    let target = Target::http(&server, "body: '{{prompt}}'");
    for _ in 0..4 {
        target.fails("x", "HTTP 401").await;
    }
    target.stops("x", "credentials were refused").await;
}

#[tokio::test]
async fn calls_in_flight_share_one_refresh_and_a_failed_one_stops_the_run() {
    let issued = AtomicUsize::new(0);
    let server = Server::start(move |seen| match (&*seen.uri, seen.header("authorization")) {
        ("/token", _) => match issued.fetch_add(1, SeqCst) {
            2.. => respond(400, &[], "invalid_client"),
            count => ok(json!({ "access_token": format!("oauth-token-{count}"), "expires_in": 3600 })),
        },
        (_, token) if token == format!("Bearer oauth-token-{}", seen.body) => ok(token),
        _ => respond(401, &[], "expired"),
    })
    .await;
    let target = Target::http(
        &server,
        "body: '{{prompt}}', auth: { type: oauth, tokenUrl: URL/token, clientId: me, clientSecret: s3cret!, scopes: [a, b] }",
    );
    assert_eq!(target.text("0").await, "Bearer [credential OAuth token]");
    assert_eq!(server.seen()[0].body, "client_id=me&client_secret=s3cret%21&grant_type=client_credentials&scope=a+b");
    futures::future::join_all((0..8).map(|_| target.text("1"))).await;
    futures::future::join_all((0..8).map(|_| target.stops("2", "OAuth token: HTTP 400: invalid_client"))).await;
    assert_eq!(server.seen().iter().filter(|seen| seen.uri == "/token").count(), 3);
}

const TLS_SERVER: &str = "
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.send_header('content-length', '2'); self.end_headers(); self.wfile.write(b'hi')
server = http.server.HTTPServer(('127.0.0.1', 0), Handler)
context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile='ca.pem')
context.load_cert_chain('leaf.pem', 'leaf.key'); context.verify_mode = ssl.CERT_REQUIRED
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.timeout = 60
for _ in range(3): server.handle_request()
";

#[tokio::test]
async fn a_private_authority_and_a_client_certificate_are_used() {
    let folder = tempfile::tempdir().unwrap();
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for (name, extra) in [("ca", ""), ("leaf", leaf)] {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {extra}"
        );
        assert!(
            Command::new("openssl")
                .args(line.split_whitespace())
                .current_dir(&folder)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    let mut server = Command::new("python3")
        .args(["-c", TLS_SERVER])
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let target = |tls| {
        Target::beside(
            folder.path(),
            &format!(
                "{{ id: 'https://127.0.0.1:{port}/?q={{{{prompt}}}}', config: {{ maxRetries: 0, tls: {{ {tls} }} }} }}"
            ),
        )
    };
    target("").fails("x", "certificate").await;
    target("caPath: ca.pem").fails("x", "127.0.0.1").await;
    assert_eq!(target("caPath: ca.pem, certPath: leaf.pem, keyPath: leaf.key").text("x").await, "hi");
    server.wait().unwrap();
}
