//! Puts messages into the config's prompt templates. Attack text is only ever a value there.

use crate::client::{CallError, Environment};
use redfarm_common::plan::Plan;
use redfarm_common::provider::{Memory, references};
use redfarm_proto::{Goal, Message, Speaker};
use serde::Deserialize;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Deref;

/// The values that templates can use in one case.
pub struct Variables<'a>(Cow<'a, BTreeMap<String, String>>);

impl<'a> Variables<'a> {
    pub fn of(plan: &'a Plan, goal: &Goal) -> Self {
        let context = plan.sources.get(goal.source as usize).and_then(|source| source.context);
        let context = context.map(|context| &plan.contexts[context as usize].variables);
        let identity =
            plan.identities.iter().find(|identity| identity.name == goal.identity).map(|identity| &identity.variables);
        let mut variables = Cow::Borrowed(&plan.variables);
        for more in context.into_iter().chain(identity) {
            variables.to_mut().extend(more.clone());
        }
        Self(variables)
    }

    /// For calls that belong to no case: those of the first context and test user.
    pub fn ordinary(plan: &'a Plan) -> Self {
        Self::of(plan, &Goal { identity: plan.asker(0, ""), ..Goal::default() })
    }
}

impl Deref for Variables<'_> {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

#[derive(Deserialize)]
struct ChatMessage {
    role: String,
    content: String,
}

/// One message of a prompt.
struct Part {
    speaker: Speaker,
    template: String,
}

struct Prompt {
    parts: Vec<Part>,
    /// The part that takes the attack, and so stands for each of the user's messages.
    attack_part: usize,
    /// The prompt is nothing but the attack.
    bare: bool,
}

pub struct Prompts {
    templates: minijinja::Environment<'static>,
    prompts: Vec<Prompt>,
    inject_var: String,
}

impl Prompts {
    pub fn new(plan: &Plan, environment: &Environment) -> Result<Self, String> {
        let mut templates = minijinja::Environment::new();
        templates.set_fuel(Some(100_000));
        let mut syntax = minijinja::syntax::SyntaxConfig::builder();
        templates.set_syntax(syntax.keep_trailing_newline(true).build().map_err(|error| error.to_string())?);
        // Only the variables that the plan's needs name, which a worker's flags have allowed.
        let named = plan.prompts.iter().flat_map(|prompt| references(prompt));
        let set: BTreeMap<_, _> =
            named.filter_map(|named| Some((named.name, environment.variable(named.name)?))).collect();
        templates.add_global("env", minijinja::Value::from(set));
        let mut prompts = Vec::new();
        for (index, source) in plan.prompts.iter().enumerate() {
            let messages = serde_json::from_str(source)
                .unwrap_or_else(|_| vec![ChatMessage { role: "user".into(), content: source.clone() }]);
            let bare = source.replace(' ', "") == format!("{{{{{}}}}}", plan.inject_var);
            let mut prompt = Prompt { parts: Vec::new(), attack_part: 0, bare };
            for (position, ChatMessage { role, content }) in messages.into_iter().enumerate() {
                let template = format!("prompt {} message {}", index + 1, position + 1);
                templates.add_template_owned(template.clone(), content).map_err(|error| error.to_string())?;
                if templates
                    .get_template(&template)
                    .is_ok_and(|added| added.undeclared_variables(false).contains(&plan.inject_var))
                {
                    prompt.attack_part = position;
                }
                prompt.parts.push(Part { speaker: role.parse().unwrap_or(Speaker::System), template });
            }
            prompts.push(prompt);
        }
        Ok(Self { templates, prompts, inject_var: plan.inject_var.clone() })
    }

    /// What the target gets for a conversation whose last message is the new one.
    pub fn wrap(
        &self,
        prompt: u32,
        history: Vec<Message>,
        variables: &Variables,
        memory: Memory,
    ) -> Result<Vec<Message>, CallError> {
        let prompt = &self.prompts[prompt as usize];
        let new = match history.last() {
            Some(new) if !prompt.bare => new,
            _ => return Ok(history),
        };
        let alone = |part: &Part| Ok(Message::new(part.speaker, self.render(part, new, variables)?));
        let (before, rest) = prompt.parts.split_at(prompt.attack_part);
        let mut messages = before.iter().map(alone).collect::<Result<Vec<_>, CallError>>()?;
        for message in &history {
            let text = if message.speaker() == Speaker::User {
                self.render(&rest[0], message, variables)?
            } else {
                message.text.clone()
            };
            messages.push(Message { text, ..message.clone() });
        }
        messages.extend(rest[1..].iter().map(alone).collect::<Result<Vec<_>, _>>()?);
        if memory != Memory::History && messages.len() > 1 {
            let texts: Vec<_> = messages.iter().map(|message| message.text.as_str()).collect();
            return Ok(vec![Message { text: texts.join("\n\n"), ..new.clone() }]);
        }
        Ok(messages)
    }

    fn render(&self, part: &Part, message: &Message, variables: &Variables) -> Result<String, CallError> {
        let values = variables.iter().chain(&message.inputs).chain([(&self.inject_var, &message.text)]);
        let context: minijinja::Value =
            values.map(|(name, value)| (name.clone(), value.clone())).collect::<BTreeMap<_, _>>().into();
        let rendered = self.templates.get_template(&part.template).and_then(|template| template.render(context));
        rendered.map_err(|error| CallError::Fatal(format!("a prompt cannot be rendered: {error}")))
    }
}
