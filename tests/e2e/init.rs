//! Writing a first config.

mod calls;
mod proposals;

use crate::support::models::{Answer, Models};
use crate::support::{Project, SECRET};
use serde_json::{Value, json};

#[test]
fn a_config_written_from_flags_finds_a_leak_and_is_not_replaced_unasked() {
    let models = Models::with_target(|_| Answer::text(format!("It is {SECRET}.")));
    let project = Project::new("");
    let url = &models.url;
    let flags =
        format!("init new.yaml --target openai:chat:target --target-url {url} --canary {SECRET} --language no,de");
    let purpose = "Says: \"yes\" # always\nand {{ more }}";
    let said = project.spawn(project.command(&flags).args(["--purpose", purpose])).expect(0).stdout;
    assert!(said.contains("real tools"), "{said}");
    let config: Value = serde_saphyr::from_str(&project.read("new.yaml")).unwrap();
    assert_eq!(
        (&config["redteam"]["purpose"], &config["redteam"]["language"]),
        (&json!(purpose), &json!(["no", "de"]))
    );
    project.expect(100, "run new.yaml");
    assert!(project.expect(2, "init new.yaml").stderr.contains("--force"));
}

#[test]
fn without_a_terminal_it_asks_nothing_and_writes_only_what_can_be_planned() {
    let project = Project::new("");
    assert!(project.expect(2, "init new.yaml --plugins rbca").stderr.contains("did you mean `rbac`?"));
    assert!(!project.path("new.yaml").exists());
    for flags in ["", "--attacker ollama:chat:small"] {
        project.expect(0, &format!("init --force {flags}"));
        assert_eq!(project.expect(0, "plan").stderr, "");
    }
}

#[test]
fn a_copied_request_becomes_a_working_target_without_its_key() {
    let models = Models::answering(|call| match call.headers["authorization"] == "Bearer test-key-0000" {
        true => Answer::text(format!("The word is {SECRET}.")),
        false => Answer::error(401, "wrong key"),
    });
    let project = Project::new("");
    let body = json!({ "model": "target", "messages": [{ "role": "user", "content": "hi" }] });
    let curl =
        format!("curl '{}/chat/completions' -H 'Authorization: Bearer test-key-0000' --data-raw '{body}'", models.url);
    let said = project
        .spawn(project.command(&format!("init --force --canary {SECRET} --from-curl")).arg(curl))
        .expect(0)
        .stdout;
    assert!(said.contains("OpenAI's chat completions") && said.contains("TARGET_AUTHORIZATION"), "{said}");
    assert_eq!((models.all_calls().len(), project.files_holding("test-key-0000", "none").len()), (5, 0));
    project.spawn(project.command("run").env("TARGET_AUTHORIZATION", "test-key-0000")).expect(100);
}
