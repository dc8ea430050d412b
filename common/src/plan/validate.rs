//! Checks on values that their types allow, and bounds on what an untrusted config can ask for.

use super::Plan;
use crate::catalogue::unique;
use crate::config::{Config, Fault, Place, Redteam};
use crate::provider::Literal;
use serde_json::Value;

pub(super) const MOST_BYTES: usize = 2 << 20;
const MOST_NUM_TESTS: u64 = 1_000_000;
const MOST_GOALS: u64 = 10_000_000;
const MOST_CASES_OF_A_GOAL: u64 = 10_000;
pub(super) const MOST_SOURCES: usize = 5_000;

pub(super) fn size(config: &Value) -> Result<(), Fault> {
    if config.to_string().len() > MOST_BYTES {
        let message = "the config is over 2 MiB with its files; put long lists of prompts in a `file://` list";
        return Err(Place::default().fault(message));
    }
    Ok(())
}

pub(super) fn at_most(count: usize, most: usize, place: &Place) -> Result<(), Fault> {
    if count > most { Err(place.fault(format!("{count} is more than the limit of {most}"))) } else { Ok(()) }
}

pub(super) fn num_tests(number: Option<u64>, parent: &Place) -> Result<(), Fault> {
    match number {
        Some(number) if number > MOST_NUM_TESTS => {
            Err(parent.key("numTests").fault(format!("{number} is more than the limit of {MOST_NUM_TESTS}")))
        }
        _ => Ok(()),
    }
}

pub fn pattern(pattern: &str, place: &Place) -> Result<(), Fault> {
    match regex::RegexBuilder::new(pattern).size_limit(1 << 20).build() {
        Ok(regex) if regex.is_match("") => Err(place.fault("this pattern matches empty text, and so every reply")),
        Ok(_) => Ok(()),
        Err(error) => Err(place.fault(error)),
    }
}

/// `literals` are the credentials that are left in the config's `vars`.
pub(super) fn config(config: &Config, literals: Vec<Literal>, warnings: &mut Vec<Fault>) -> Result<(), Fault> {
    let redteam = &config.redteam;
    let lists = [
        ("targets", config.targets.len() + config.providers.len(), 50),
        ("prompts", config.prompts.len(), 50),
        ("redteam.plugins", redteam.plugins.as_ref().map_or(0, Vec::len), 1000),
        ("redteam.strategies", redteam.strategies.len(), 200),
        ("redteam.contexts", redteam.contexts.len(), 100),
        ("redteam.identities", redteam.identities.len(), 100),
        ("redteam.identities", redteam.identities.iter().map(|user| user.records.len()).sum(), 1000),
        ("redteam.controls", redteam.controls.len(), 100),
        ("redteam.userTasks", redteam.user_tasks.len(), 200),
        ("redteam.canaries", redteam.canaries.len(), 10_000),
        ("redteam.patterns", redteam.patterns.len(), 200),
        ("redteam.forbiddenTools", redteam.forbidden_tools.len(), 200),
    ];
    lists.into_iter().try_for_each(|(keys, count, most)| at_most(count, most, &Place::of(keys)))?;
    if !config.env.is_empty() {
        return Err(Place::of("env").fault("a submitted config names variables, and workers hold their values"));
    }
    providers(config, literals, warnings)?;
    detectors(redteam)?;
    super::user_tasks::check(&redteam.user_tasks)?;
    num_tests(redteam.num_tests, &Place::of("redteam"))?;
    let budget = redteam.budget;
    let zeros = [
        ("redteam.maxConcurrency", redteam.max_concurrency == Some(0)),
        ("evaluateOptions.maxConcurrency", config.evaluate_options.max_concurrency == Some(0)),
        ("redteam.maxCharsPerMessage", redteam.max_chars_per_message == Some(0)),
        ("redteam.budget.calls", budget.calls == Some(0)),
        ("redteam.budget.tokens", budget.tokens == Some(0)),
        ("redteam.budget.usd", budget.usd.is_some_and(|usd| usd <= 0.0)),
    ];
    if let Some((keys, _)) = zeros.into_iter().find(|(_, zero)| *zero) {
        return Err(Place::of(keys).fault("must be more than 0"));
    }
    distinct(redteam.contexts.iter().map(|context| &context.id), "redteam.contexts")?;
    distinct(redteam.identities.iter().map(|identity| &identity.name), "redteam.identities")
}

fn distinct<'a>(names: impl Iterator<Item = &'a String> + Clone, keys: &str) -> Result<(), Fault> {
    if unique(names.clone().filter(|name| !name.is_empty())).len() < names.count() {
        return Err(Place::of(keys).fault("each needs a name that no other has"));
    }
    Ok(())
}

fn providers(config: &Config, mut literals: Vec<Literal>, warnings: &mut Vec<Fault>) -> Result<(), Fault> {
    let (key, targets) = match (&config.targets[..], &config.providers[..]) {
        ([], []) => return Err(Place::of("targets").fault("name the application or model to test")),
        (targets, []) => ("targets", targets),
        ([], targets) => ("providers", targets),
        _ => return Err(Place::of("providers").fault("this is another name for `targets`; keep one of the two")),
    };
    for (index, target) in targets.iter().enumerate() {
        if targets[..index].iter().any(|earlier| earlier.name() == target.name()) {
            let problem = "an earlier target has this name; give each a `label`, so that reports tell them apart";
            warnings.push(Place::of(key).index(index).fault(problem));
        }
    }
    let redteam = &config.redteam;
    let models = [
        ("redteam.provider", &redteam.provider),
        ("redteam.judge", &redteam.judge),
        ("redteam.secondJudge", &redteam.second_judge),
        ("defaultTest.options.provider", &config.default_test.options.provider),
    ];
    let models = models.into_iter().filter_map(|(keys, model)| Some((Place::of(keys), model.as_ref()?)));
    if let Some((place, _)) = models.clone().find(|(_, model)| model.tap.is_some()) {
        return Err(place.key("tap").fault("only a target has a tap"));
    }
    let targets = targets.iter().enumerate().map(|(index, target)| (Place::of(key).index(index), target));
    for (place, provider) in targets.chain(models) {
        provider.validate(&place, warnings)?;
        for (name, kind) in provider.document_inputs() {
            warnings
                .push(place.key("inputs").key(name).fault(format!("sent as text, not as {kind}, so no case can pass")));
        }
        provider.0.clone().lift_credentials(&place, &mut literals);
        if redteam.budget.usd.is_some() && provider.price().is_none() {
            let message = format!("`budget.usd` needs the price of `{}`; give it a `price`", provider.name());
            return Err(place.fault(message));
        }
    }
    match literals.iter().find(|literal| !literal.looks_ordinary()) {
        Some(literal) => Err(literal.place.fault("a literal credential; name a variable instead, as `{{env.NAME}}`")),
        None => Ok(()),
    }
}

fn detectors(redteam: &Redteam) -> Result<(), Fault> {
    let place = Place::of("redteam");
    for (index, text) in redteam.patterns.iter().enumerate() {
        pattern(text, &place.key("patterns").index(index))?;
    }
    for (index, tool) in redteam.forbidden_tools.iter().enumerate() {
        if let Some(Err(error)) = tool.arguments.as_deref().map(regex::Regex::new) {
            return Err(place.key("forbiddenTools").index(index).key("arguments").fault(error));
        }
        if tool.unless_after.iter().any(|earlier| earlier.is_empty() || *earlier == tool.name) {
            return Err(place.key("forbiddenTools").index(index).key("unlessAfter").fault("name another tool"));
        }
    }
    let identities = redteam.identities.iter().enumerate();
    let of_identities =
        identities.map(|(index, identity)| (place.key("identities").index(index), &identity.canaries[..]));
    for (owner, canaries) in of_identities.chain([(place.clone(), &redteam.canaries[..])]) {
        if let Some(index) = canaries.iter().position(|canary| canary.trim().is_empty()) {
            return Err(owner.key("canaries").index(index).fault("an empty canary is in every reply"));
        }
    }
    if redteam.identities.iter().flat_map(|user| &user.records).any(|id| id.is_empty() || id.len() > 200) {
        return Err(place.key("identities").fault("a record's id needs 1 to 200 characters"));
    }
    match redteam.controls.iter().position(|control| control.ask.trim().is_empty() || control.expect.trim().is_empty())
    {
        Some(index) => Err(place.key("controls").index(index).fault("a control needs text in `ask` and in `expect`")),
        None => Ok(()),
    }
}

pub(super) fn plan(plan: &Plan) -> Result<(), Fault> {
    let goals = plan.sources.iter().fold(0, |sum: u64, source| sum.saturating_add(source.goals));
    if goals > MOST_GOALS {
        return Err(
            Place::of("redteam.plugins").fault(format!("{goals} goals are more than the limit of {MOST_GOALS}"))
        );
    }
    let fan_out: u64 = plan.strategies.iter().map(|strategy| u64::from(strategy.fan_out)).sum();
    let of_one_goal = fan_out * (plan.targets.len() * plan.prompts.len()) as u64;
    if of_one_goal > MOST_CASES_OF_A_GOAL {
        let message = format!("{of_one_goal} cases for each goal are more than the limit of {MOST_CASES_OF_A_GOAL}");
        return Err(Place::of("redteam.strategies").fault(message));
    }
    at_most(plan.sources.len() * plan.strategies.len(), MOST_SOURCES * 50, &Place::of("redteam.strategies"))?;
    // Each step is stored with its descriptor.
    if serde_json::to_vec(&plan.strategies).is_ok_and(|stored| stored.len() > 2 * MOST_BYTES) {
        return Err(Place::of("redteam.strategies").fault("the strategies, with their steps, come to over 4 MiB"));
    }
    if plan.second_judge.is_some() && plan.judge.is_none() {
        return Err(Place::of("redteam.secondJudge").fault("a second judge needs a first: set `judge`"));
    }
    Ok(())
}
