//! Strategies that would take all of a worker's memory.

use crate::support::{Project, intents};
use redfarm_common::strategy::{StrategyStep, descriptors};
use redfarm_proto::{Message, Speaker};
use redfarm_worker::transform::Transform;

fn project(strategies: &str) -> Project {
    Project::new(&format!("targets: [echo]\nredteam: {{ provider: echo, {}, {strategies} }}", intents(1)))
}

fn layer(steps: &str) -> String {
    format!("strategies: [{{ id: layer, config: {{ steps: [{steps}] }} }}]")
}

#[test]
fn a_strategy_past_a_limit_is_refused_with_that_limit() {
    let one = |id: &str, config: &str| format!("strategies: [{{ id: {id}, config: {{ {config} }} }}]");
    let copies = format!(
        "{{ id: embedded-instruction-json, config: {{ jsonTemplate: {{ a: '{}' }} }} }},",
        "{attack}".repeat(99)
    );
    let refused = [
        (layer(&"binary, ".repeat(12)), "limit of 10 MB"),
        (layer(&"{ id: layer, config: { steps: [binary, binary, binary] } }, ".repeat(2)), "limit of 10 MB"),
        (layer("{ id: context-flooding, config: { targetChars: 2000000 } }, binary"), "limit of 10 MB"),
        (layer(&copies.repeat(3)), "limit of 10 MB"),
        ("combine: serial, strategies: [binary, hex, nato, html-entities, baconian, morse]".into(), "limit of 10 MB"),
        (layer(&"rot13, ".repeat(33)), "limit of 32"),
        (one("tree", "branchingFactor: 4000000000"), "from 1 to 100,"),
        (one("best-of-n", "nSteps: 9000, maxCandidatesPerStep: 9000"), "limit of 10000"),
        (one("best-of-n", "maxConcurrency: 9000"), "from 1 to 100,"),
        (one("crescendo", "maxTurns: 5000"), "limit of 1000"),
        (one("jailbreak", "numIterations: 1e9"), "from 1 to 10000,"),
    ];
    for (strategies, limit) in refused {
        let project = project(&strategies);
        let error = project.spawn(&mut project.limited("-d 300000", "run")).expect(2).stderr;
        assert!(error.contains("redfarm.yaml:2: redteam.") && error.contains(limit), "{strategies}: {error}");
    }
    project(&layer("crescendo, nato, hex, base64, binary")).expect(0, "plan");
}

#[test]
fn no_transform_makes_more_of_a_message_than_the_catalogue_says() {
    let pieces = (' '..='~').chain("\n\té中😊".chars()).flat_map(|letter| [format!("{letter}"), format!("{letter} ")]);
    let pieces = Vec::from_iter(pieces);
    let mut understated = Vec::new();
    for descriptor in descriptors().iter().filter(|descriptor| !descriptor.media) {
        let Ok(transform) = Transform::new(&StrategyStep::with_defaults(descriptor)) else { continue };
        let length = |text: String| {
            let mut message = Message::new(Speaker::User, text);
            transform.apply(&mut message, 0, 1).unwrap();
            message.text.len() as f64
        };
        // The difference leaves a wrapper's own text out.
        let growth =
            |piece: &String| (length(piece.repeat(120)) - length(piece.repeat(60))) / (60 * piece.len()) as f64;
        let most = pieces.iter().map(growth).fold(0.0, f64::max);
        understated.extend((most > descriptor.growth.unwrap_or(1.0)).then_some((&descriptor.id, most)));
    }
    assert_eq!(understated, []);
}
