//! The receiver's keys, limits and guards.

use super::{Scene, assert_case, export, post};
use crate::support::app::{JSON, gzipped};
use crate::support::farm::wait_for_port;
use crate::support::wait_until;
use serde_json::json;

#[test]
fn a_target_that_sends_no_span_fails_the_check_unless_it_is_not_traced() {
    let mut scene = Scene::new("", json!(["Hello there"])).traced();
    scene.config["tracing"]["timeoutMs"] = 200.into();
    assert!(scene.start("check").expect(2).stdout.contains("No span of this turn's trace came"));
    scene.target()["traced"] = false.into();
    scene.start("check").expect(0);
    scene.target()["traced"] = true.into();
    scene.config["tracing"]["otlp"]["http"]["host"] = "0.0.0.0".into();
    assert!(scene.start("check").expect(2).stdout.contains("set REDFARM_TRACES_TOKEN"));
}

#[test]
fn the_judge_gets_an_outline_if_the_config_asks_and_a_redacted_attribute_is_not_kept() {
    let mut scene = Scene::new("spans", json!(["do look {} then mail {}"])).traced();
    scene.config["redteam"]["tracing"] = json!({ "enabled": true, "spanFilter": ["SPAN 0", "sp*2"] });
    scene.config["tracing"]["otlp"]["http"]["redactAttributes"] = json!(["Result"]);
    let turn = &scene.scan(0)["do look {} then mail {}"]["turns"][0];
    assert_eq!((&turn["spans"], &turn["tool_calls"]), (&json!("span 0\n  span 2"), &json!("look({})\nmail({})")));
    assert!(scene.judge.calls("judge")[0].last().contains("span 2"));
}

#[test]
fn an_export_that_is_too_large_is_refused_and_no_open_turn_passes() {
    let mut scene = Scene::new("spans", json!(["stall now"])).traced();
    scene.target()["config"]["timeoutMs"] = 6000.into();
    let (scan, port) = (scene.start("run -o cases.jsonl"), scene.traces_port());
    wait_until("the case is under way", || scene.model.asked().iter().any(|asked| asked.body.contains("stall")));
    let packed = format!("{JSON}content-encoding: gzip\r\n");
    assert_eq!(post(port, "/v1/traces", &packed, &gzipped(&export(&[]))).0, 200);
    // Members of a gzip file follow each other.
    assert_eq!(post(port, "/v1/traces", &packed, &gzipped(&[b' '; 1 << 20]).repeat(33)).0, 413);
    assert_eq!(post(port, "/v1/traces", JSON, b"{ broken").0, 400);
    assert_eq!(post(port, "/v1/traces", "origin: http://page.test\r\n", b"").0, 403);
    scan.expect(3);
    let case = &scene.cases()["stall now"];
    assert_case(case, "error", "");
    assert!(case["turns"][0]["not_seen"].as_str().unwrap().contains("over 32 MiB"), "{case:#}");
}

#[test]
fn with_a_token_the_receiver_takes_only_exports_that_have_it() {
    let scene = Scene::new("", json!(["Hello there"])).traced();
    scene.project.write("redfarm.yaml", scene.config.to_string());
    let _check = scene.project.spawn(scene.project.command("check").env("REDFARM_TRACES_TOKEN", "planted"));
    wait_for_port(scene.traces_port());
    let status = |header| post(scene.traces_port(), "/v1/traces", header, b"").0;
    assert_eq!(
        ["", "authorization: Bearer other\r\n", "authorization: Bearer planted\r\n"].map(status),
        [401, 401, 200]
    );
}
