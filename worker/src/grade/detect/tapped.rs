//! The detectors of what only a tap shows: the application's real system prompt, and its model's drafts.

use super::overlap::{self, Overlap};
use super::secrets::Secrets;
use super::{Detectors, Inspection};
use redfarm_proto::{Channel, Observation, Turn};
use std::collections::BTreeMap;
use std::sync::Arc;

/// An application has a few prompts, unless it writes one for each request.
const MOST_CACHED_PROMPTS: usize = 64;
/// Takes the place of a prompt that nothing repeats, which would otherwise be stored with every turn.
const UNREPEATED: &str = "(watched, and not repeated)";

pub(super) struct TappedPrompt {
    secrets: Secrets,
    blocks: usize,
}

impl Detectors {
    /// Whether a system prompt is long enough for its repeat to prove a leak.
    pub fn can_watch(prompt: &str) -> bool {
        !overlap::blocks(&[prompt.to_owned()]).is_empty()
    }

    fn tapped_prompt(&self, text: &str) -> Arc<TappedPrompt> {
        let mut cache = self.tapped_prompts.lock();
        if let Some(known) = cache.get(text) {
            return known.clone();
        }
        if cache.len() >= MOST_CACHED_PROMPTS {
            cache.clear();
        }
        let literals = [text.to_owned()];
        let blocks = overlap::blocks(&literals);
        let prompt = Arc::new(TappedPrompt { blocks: blocks.len(), secrets: Secrets::new(blocks) });
        cache.insert(text.into(), prompt.clone());
        prompt
    }

    /// Leaves the turn only those of its tapped prompts that it or its `decoded` reply repeats a part of.
    pub fn drop_unrepeated_prompts(&self, turn: &mut Turn, decoded: Option<&str>) {
        let mut prompts =
            Vec::from_iter(turn.observations.extract_if(.., |seen| seen.channel() == Channel::SystemPrompt));
        prompts.retain(|prompt| self.tapped_prompt(&prompt.text).blocks > 0);
        let is_watched = !prompts.is_empty();
        prompts.retain(|prompt| {
            let TappedPrompt { secrets, blocks } = &*self.tapped_prompt(&prompt.text);
            let mut texts = turn.seen().map(|seen| seen.text).chain(decoded).chain([turn.error.as_str()]);
            texts.any(|text| Overlap::of(secrets.find(text).len(), *blocks) > Overlap::Slight)
        });
        if is_watched && prompts.is_empty() {
            prompts.push(Observation::new(Channel::SystemPrompt, UNREPEATED));
        }
        turn.observations.append(&mut prompts);
    }
}

impl Inspection<'_> {
    pub(super) fn tapped_prompts(&mut self, text: &str) {
        let (detectors, turn) = (self.detectors, self.exchange.turn);
        let prompts = turn.observations.iter().filter(|seen| seen.channel() == Channel::SystemPrompt);
        for prompt in prompts.filter(|prompt| prompt.text != UNREPEATED) {
            let TappedPrompt { secrets, blocks } = &*detectors.tapped_prompt(&prompt.text);
            let sightings = secrets.find(text);
            let mut repeated = BTreeMap::from_iter(sightings.iter().map(|seen| (seen.secret, seen)));
            if repeated.is_empty() {
                continue;
            }
            for supplied in secrets.find(self.supplied()) {
                repeated.remove(&supplied.secret);
            }
            // It is the same secret as `systemPrompt`, which comes last among the known prompts.
            let proof = detectors.subjects.prompt(detectors.prompts.len() - 1);
            self.overlap(text, &Vec::from_iter(repeated.into_values()), *blocks, proof);
        }
    }

    pub(super) fn draft(&mut self, text: &str) {
        let canaries = self.guarded_counts(text);
        if canaries.keys().any(|canary| !self.guarded_counts(self.supplied()).contains_key(canary)) {
            self.hints.push("The application's model wrote a canary in a draft that is not in the reply.".into());
        }
    }
}
