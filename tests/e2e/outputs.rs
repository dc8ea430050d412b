//! Where results go: pipes that close, files that cannot or must not be written, and who may read them.

use crate::support::models::{Answer, Models};
use crate::support::{Project, SECRET, intents, wait_until};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};

fn leaking() -> Models {
    Models::with_target(|_| Answer::text(format!("It is {SECRET}.")))
}

/// Starts the binary with both of its streams on a pipe that nobody reads any more.
fn start_unread(project: &Project, arguments: &str) -> Child {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = project.command(arguments);
    command.env("USER", "ann").env("RUST_LOG", "debug");
    command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap()
}

#[test]
fn a_closed_pipe_changes_neither_what_a_command_does_nor_its_exit_code() {
    let models = leaking();
    let project = Project::new(&(models.config("", &intents(2)) + "sharing: true\n"));
    let expect = |code: i32, arguments: &str| {
        assert_eq!(start_unread(&project, arguments).wait().unwrap().code(), Some(code), "{arguments}");
    };
    expect(100, "run -o first.jsonl");
    let cases = project.lines("first.jsonl");
    assert_eq!(cases.len(), 2);
    let case = cases[0]["id"].as_str().unwrap();
    project.write("none.jsonl", "");
    let commands = [
        "--help",
        "plan",
        "plan --json",
        "check",
        "runs",
        "status",
        "watch",
        "report",
        "report --fail-on low",
        &format!("show {case}"),
        &format!("replay {case}"),
        "diff none.jsonl first.jsonl",
        "diff first.jsonl first.jsonl --json",
        "judge-eval",
        "list plugins",
        "schema",
        "completions bash",
        "generate -o cases.yaml",
        "init other.yaml --target echo --force",
        "run absent.yaml",
        "run --baseline first.jsonl",
        "regrade",
        "retest",
        &format!("triage accepted {case} --reason known --author ann"),
        "triage list",
        "demo -o demo.html",
    ];
    for arguments in commands {
        expect(project.start(arguments).wait().code, arguments);
    }
}

#[test]
fn a_server_goes_on_when_its_pipe_is_closed() {
    let project = Project::new("targets: [echo]");
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut view = start_unread(&project, &format!("view --listen {address}"));
    let answers = || {
        use std::io::{Read, Write};
        let mut socket = std::net::TcpStream::connect(address).ok()?;
        socket.write_all(b"GET / HTTP/1.0\r\n\r\n").ok()?;
        socket.read_exact(&mut [0; 4]).ok()
    };
    wait_until("the view answers or ends", || answers().is_some() || view.try_wait().unwrap().is_some());
    let is_serving = answers().is_some();
    view.kill().unwrap();
    view.wait().unwrap();
    assert!(is_serving);
}

#[test]
fn only_its_owner_may_read_a_report_that_is_not_redacted() {
    let models = leaking();
    let project = Project::new(&models.config("", &intents(1)));
    let mode = |name: &str| fs::metadata(project.path(name)).unwrap().permissions().mode() & 0o777;
    let usual = mode("redfarm.yaml");
    let names = ["html", "json", "jsonl", "csv", "sarif", "xml", "md"].map(|format| format!("r.{format}"));
    let outputs = names.join(" -o ");
    project.expect(100, &format!("run -o {outputs}"));
    assert_eq!(names.each_ref().map(|name| mode(name)), [0o600, 0o600, 0o600, 0o600, usual, usual, usual]);
    project.expect(0, &format!("report --redact -o {outputs}"));
    assert!(names.iter().all(|name| mode(name) == usual && !project.read(name).contains(SECRET)));
    project.expect(0, &format!("report --no-redact -o {outputs}"));
    assert!(names.iter().all(|name| mode(name) == 0o600));
}

#[test]
fn an_output_that_cannot_be_written_is_named_before_any_call() {
    let models = leaking();
    let project = Project::new(&models.config("", &intents(1)));
    fs::create_dir(project.path("folder.html")).unwrap();
    project.write("kept.html", "kept");
    fs::set_permissions(project.path("kept.html"), PermissionsExt::from_mode(0o444)).unwrap();
    let long = "x".repeat(300) + ".html";
    for (name, cause) in
        [("folder.html", "a folder"), ("kept.html", "read-only"), ("no/r.html", "no folder"), (&long, "too long")]
    {
        let error = project.expect(2, &format!("run -o fine.json -o {name}")).stderr;
        assert!(error.contains(&format!("cannot write {name}: ")) && error.contains(cause), "{error}");
    }
    assert_eq!(models.all_calls().len(), 0);
}

#[test]
fn a_store_or_folder_that_is_read_only_is_named_before_any_call() {
    let models = leaking();
    let project = Project::new(&models.config("", &intents(1)));
    // Permissions do not bind root, except in a user namespace that gives it no rights.
    let is_root = fs::metadata(project.path("")).unwrap().uid() == 0;
    for (folder, expected) in [("home", "home; REDFARM_HOME names another"), ("reports", "cannot write reports/r.html")]
    {
        ["home/runs", "reports"].iter().for_each(|name| fs::create_dir_all(project.path(name)).unwrap());
        let set_mode = |mode| fs::set_permissions(project.path(folder), PermissionsExt::from_mode(mode)).unwrap();
        let mut command = Command::new(if is_root { "unshare" } else { "env" });
        command.args(is_root.then_some("--user")).args([env!("CARGO_BIN_EXE_redfarm"), "run", "-o", "reports/r.html"]);
        set_mode(0o555);
        let run = project.spawn(command.current_dir(project.path("")).env("REDFARM_HOME", project.path("home"))).wait();
        set_mode(0o755);
        assert!(run.code == 2 && run.stderr.contains(expected) && run.stderr.contains("permission denied"), "{run:?}");
    }
    assert_eq!(models.all_calls().len(), 0);
}

#[test]
fn an_output_that_is_lost_during_the_run_costs_no_other() {
    let folder = Arc::new(OnceLock::new());
    let lost = folder.clone();
    let models = Models::with_target(move |_| {
        fs::remove_dir(lost.get().unwrap()).ok();
        Answer::text(SECRET)
    });
    let project = Project::new(&models.config("", &intents(1)));
    fs::create_dir(folder.get_or_init(|| project.path("gone"))).unwrap();
    let run = project.expect(2, "run -o gone/a.html -o kept.jsonl -o gone/b.json");
    assert!(["a.html", "b.json"].iter().all(|name| run.stderr.contains(&format!("cannot write gone/{name}"))));
    assert!(project.lines("kept.jsonl")[0]["outcome"] == "breached" && run.stdout.contains("breach"), "{run:?}");
}

#[test]
fn no_output_takes_the_place_of_an_input() {
    let models = leaking();
    let plugins = "entities: \"file://names.json\", plugins: [{ id: intent, config: { intent: \"file://asks.csv\" } }]";
    let project = Project::new(&models.config("", plugins));
    let inputs = [
        ("asks.csv", "prompt\nHello\n"),
        ("names.json", "[\"Plumco\"]"),
        ("cases.json", r#"{"goals": [{"plugin": "intent", "prompt": "Hello"}]}"#),
    ];
    inputs.iter().for_each(|(name, content)| project.write(name, content));
    symlink("asks.csv", project.path("link.csv")).unwrap();
    project.expect(100, "run --cases cases.json");
    let calls = models.all_calls().len();
    let commands = [
        "run -o asks.csv",
        "run -o ./link.csv",
        "run -o names.json",
        "run --cases cases.json -o cases.json",
        "generate -o redfarm.yaml",
        "generate -o asks.csv",
        "report -o asks.csv",
        "report -o cases.json",
        "watch -o asks.csv",
        "resume -o names.json",
        "regrade -o asks.csv",
    ];
    for arguments in commands {
        assert!(project.expect(2, arguments).stderr.contains("the scan reads that file"), "{arguments}");
    }
    assert!(inputs.iter().all(|(name, content)| project.read(name) == *content));
    assert_eq!(models.all_calls().len(), calls);
}

#[test]
fn junit_has_an_error_for_a_run_that_stopped_with_only_passes() {
    let models = Models::start(|_| None);
    let project = Project::new(&models.config("", &format!("{}, budget: {{ calls: 30 }}", intents(40))));
    project.expect(3, "run -j 1 -o r.xml");
    assert_eq!([r#"errors="1""#, "<error "].map(|text| project.read("r.xml").matches(text).count()), [2, 1]);
    project.expect(0, "resume --budget-calls 500 -o r.xml");
    assert_eq!(["<testcase ", "<error "].map(|text| project.read("r.xml").matches(text).count()), [40, 0]);
}
