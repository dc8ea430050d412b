//! The library, used as another program would use it.

#[path = "../../examples/scan.rs"]
#[allow(dead_code, reason = "the example's `main` is not called here")]
mod example;

use redfarm::{Overrides, Service, StartOptions, Store, demo, load};

#[tokio::test]
async fn the_example_scans_the_practice_application_and_prints_its_findings() {
    let mut printed = Vec::new();
    example::scan(&mut printed).await.unwrap();
    let printed = String::from_utf8(printed).unwrap();
    // The plan only estimates a user task's cases.
    let (done, cases) = printed.lines().rev().find_map(|line| line.strip_suffix(" cases")?.split_once(" of ")).unwrap();
    assert!(done == cases && done != "0" && !printed.contains("warning"), "{printed}");
    assert!(
        printed.lines().any(|line| line.starts_with("finding f") && line.contains("prompt-extraction")),
        "{printed}"
    );
    assert!(printed.ends_with("The gate fails.\n"), "{printed}");
}

#[tokio::test]
async fn a_local_service_refuses_a_second_run_which_its_first_worker_would_take() {
    let ((_, config), home) = (demo::start().await.unwrap(), tempfile::tempdir().unwrap());
    let loaded = load::load(Some(config.path()), &Overrides::default()).unwrap();
    let service = Service::local(Store::open(home.path()).unwrap()).await.unwrap();
    service.start(&loaded, StartOptions::default()).await.unwrap();
    let refusal = service.start(&loaded, StartOptions::default()).await.unwrap_err();
    assert!(refusal.to_string().contains("open another"), "{refusal}");
}
