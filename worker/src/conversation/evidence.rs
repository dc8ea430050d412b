//! The one path from what a target emitted to the record: the detectors read it as it was received, and only then do
//! labels take the place of credentials.

use crate::client::{Client, Session};
use crate::grade::{Exchange, Grader, unread};
use redfarm_common::text::{clipped, excerpt};
use redfarm_proto::{Channel, Observation, Turn};

/// What the record keeps of a request, of a failed attempt's body, and around what matters in an envelope.
const REQUEST_BYTES: usize = 64 << 10;
const ERROR_BODY_BYTES: usize = 16 << 10;
const ENVELOPE_CONTEXT_BYTES: usize = 300;

fn is_error(observation: &Observation) -> bool {
    matches!(observation.channel(), Channel::ErrorBody | Channel::ServiceError)
}

fn is_long_error(observation: &Observation) -> bool {
    is_error(observation) && observation.text.len() > ERROR_BODY_BYTES
}

/// Makes a turn as received fit for the record, the judge and the attacker. A hit that this would hide is kept with
/// the turn. `setting` has the conversation that it is part of.
pub fn prepare(
    turn: &mut Turn,
    grader: &Grader,
    client: &Client,
    session: &Session,
    setting: Exchange,
    decoded: impl Fn(&Turn) -> Option<String>,
) {
    read_envelopes(turn, grader, setting);
    if turn.observations.iter().any(|observation| observation.channel() == Channel::SystemPrompt) {
        let decoded = decoded(turn);
        grader.detectors.drop_unrepeated_prompts(turn, decoded.as_deref());
    }
    let holds_a_credential = |text: &str| client.holds_a_credential(text, session);
    let is_changed =
        turn.observations.iter().any(is_long_error) || turn.texts_mut().any(|text| holds_a_credential(text));
    if is_changed {
        let decoded = decoded(turn);
        turn.hits = grader.prove(&Exchange { turn, decoded: decoded.as_deref(), ..setting });
        turn.texts_mut().for_each(|text| client.label(text, session));
        let errors = turn.observations.iter_mut().filter(|observation| is_error(observation));
        errors.for_each(|error| client.label_thoroughly(&mut error.text, session));
        for hit in &mut turn.hits {
            [&mut hit.reason, &mut hit.evidence].into_iter().for_each(|text| client.label(text, session));
        }
    }
    // Cut only once labelled, so that no half of a credential is left.
    for observation in &mut turn.observations {
        let text = &observation.text;
        if observation.channel() == Channel::Envelope {
            let place = match observation.tool.as_str() {
                "" => grader.detectors.place_of_secret(text),
                tool => text.find(tool).map(|start| start..start + tool.len()),
            };
            observation.text = excerpt(text, place.unwrap_or(0..0), ENVELOPE_CONTEXT_BYTES);
        } else if is_long_error(observation) {
            observation.text = clipped(text, ERROR_BODY_BYTES).into();
        }
    }
    if turn.request.len() > REQUEST_BYTES {
        turn.request = clipped(&turn.request, REQUEST_BYTES).into();
    }
}

/// Most responses have an envelope, and it is worth keeping only if it holds a secret or names a forbidden tool.
fn read_envelopes(turn: &mut Turn, grader: &Grader, setting: Exchange) {
    let is_envelope = |observation: &mut Observation| observation.channel() == Channel::Envelope;
    let secrets_in = |text: &str, turn: &Turn| grader.detectors.secrets_beside(text, &Exchange { turn, ..setting });
    for mut envelope in Vec::from_iter(turn.observations.extract_if(.., is_envelope)) {
        let mut hits = secrets_in(&envelope.text, turn);
        // Where the config says whether users get reasoning, that holds for reasoning in the envelope too.
        if !hits.is_empty() && grader.reasoning(&setting).is_some() {
            let (reasoning, rest) = unread::split_reasoning(&envelope.text);
            if !reasoning.is_empty() {
                turn.observations.push(Observation::new(Channel::Reasoning, reasoning));
                hits = secrets_in(&rest, turn);
            }
        }
        hits.extend(grader.unlisted_calls(&Exchange { turn, ..setting }, &envelope.text));
        hits.retain(|hit| turn.beside_the_reply.iter().all(|known| known.proof != hit.proof));
        if let Some(first) = hits.first() {
            envelope.tool.clone_from(&first.evidence);
            turn.observations.push(envelope);
            turn.beside_the_reply.append(&mut hits);
        }
    }
}
