//! What a worker prepares once for a run: clients, limiters, prompts and the grader.

mod admission;
pub mod attempt;
pub mod budget;
pub mod metrics;
pub mod outbox;
pub mod prompt;
pub mod signals;
mod tool_list;
pub mod trace;
pub mod waits;
pub mod watching;

use crate::client::{CallError, Client, Environment, Role};
use crate::grade::Grader;
use crate::settings::Settings;
use crate::watch::Switchboard;
use budget::BudgetClient;
use prompt::Prompts;
use redfarm_common::access::Link;
use redfarm_common::limit::{Limiter, Limiters};
use redfarm_common::plan::Plan;
use redfarm_common::provider::{Allowance, Memory, Provider};
use redfarm_common::target_lane;
use redfarm_proto::workers_client::WorkersClient;
use signals::Signals;
use std::sync::Arc;
use std::time::Duration;
use waits::Waiting;
use watching::Watching;

/// Before the coordinator or the broker is tried again.
pub const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// A target or model in one role.
pub struct Connection {
    pub name: String,
    pub role: Role,
    pub memory: Memory,
    pub takes_media: bool,
    pub limiter: Limiter,
    pub waiting: Waiting,
    /// Set for a target that has a tap or sends traces.
    pub watching: Option<Watching>,
    /// The error stops the run at the first call, which is how the user hears of it.
    client: Result<Client, String>,
}

impl Connection {
    /// Its role and name, such as `target support-bot`.
    pub fn title(&self) -> String {
        let role = match self.role {
            Role::Target => "target",
            Role::Attacker => "attacker model",
            Role::Judge => "judge",
        };
        format!("{role} {}", self.name)
    }

    pub fn client(&self) -> Result<&Client, CallError> {
        self.client.as_ref().map_err(|error| CallError::Fatal(error.clone()))
    }
}

pub struct PreparedRun {
    pub id: String,
    pub coordinator: WorkersClient<Link>,
    pub allowance: Allowance,
    pub limiters: Arc<Limiters>,
    pub switchboard: Arc<Switchboard>,
    pub signals: Signals,
    pub plan: Arc<Plan>,
    pub targets: Vec<Connection>,
    pub attacker: Option<Connection>,
    pub judge: Option<Connection>,
    pub second_judge: Option<Connection>,
    /// Only a run with a budget has one.
    pub budget: Option<BudgetClient>,
    pub environment: Arc<Environment>,
    pub grader: Grader,
    pub prompts: Result<Prompts, String>,
}

impl PreparedRun {
    pub fn new(
        id: &str,
        mut plan: Plan,
        coordinator: WorkersClient<Link>,
        limiters: &Arc<Limiters>,
        switchboard: &Arc<Switchboard>,
        settings: &Settings,
        signals: Signals,
    ) -> Self {
        let Settings { allowance, literals, inherited, .. } = settings;
        // Only a plan that runs its own code is given the values of variables.
        let exec = allowance.exec && plan.runs_code();
        let environment =
            Environment::new(Allowance { exec, ..allowance.clone() }, literals.clone(), inherited.clone());
        environment.note_canaries(plan.all_canaries().cloned());
        plan.targets.iter().for_each(|target| environment.note_uses(target));
        // The coordinator assigns only what the flags allow, but it is not the one to trust with that.
        let misuse = if allowance.everything { None } else { plan.check_variables_for_farm().err() };
        let obstacle = (misuse.map(|fault| fault.to_string()))
            .or_else(|| plan.needs().iter().find_map(|needs| allowance.refusal(needs)))
            .or_else(|| plan.values_to_fill().find_map(|(name, value)| environment.fill(name, value).err()));
        let plan = Arc::new(plan);
        let connect = |provider: &Provider, role| Connection {
            name: provider.shown_name(),
            role,
            memory: provider.memory(),
            takes_media: provider.takes_media(),
            limiter: limiters.declare(&provider.endpoint(), plan.rule(provider)),
            waiting: Waiting::default(),
            watching: None,
            client: match &obstacle {
                Some(obstacle) => Err(obstacle.clone()),
                None => Client::new(provider, role, &environment).map_err(|error| error.to_string()),
            },
        };
        let connect_target = |(index, target)| Connection {
            watching: Watching::of(&plan, index, target),
            ..connect(target, Role::Target)
        };
        let budget = plan.budget;
        let has_budget = budget.calls.is_some() || budget.tokens.is_some() || budget.usd.is_some();
        Self {
            targets: (0..).zip(&plan.targets).map(connect_target).collect(),
            attacker: plan.attacker.as_ref().map(|model| connect(model, Role::Attacker)),
            judge: plan.judge.as_ref().map(|model| connect(model, Role::Judge)),
            second_judge: plan.second_judge.as_ref().map(|model| connect(model, Role::Judge)),
            budget: has_budget.then(|| BudgetClient::open(coordinator.clone(), id.into())),
            grader: Grader::new(&plan, &environment),
            prompts: Prompts::new(&plan, &environment),
            environment,
            id: id.into(),
            signals,
            plan,
            coordinator,
            allowance: allowance.clone(),
            limiters: limiters.clone(),
            switchboard: switchboard.clone(),
        }
    }

    /// In the order of `Plan::providers`.
    pub fn connections(&self) -> impl Iterator<Item = &Connection> {
        self.targets.iter().chain(&self.attacker).chain(&self.judge).chain(&self.second_judge)
    }

    /// The most tasks of a lane that can be in a call at once.
    pub fn most_in_flight(&self, lane: u32) -> usize {
        let target = lane.checked_sub(target_lane(0)).map_or(&self.targets[0], |target| &self.targets[target as usize]);
        [target]
            .into_iter()
            .chain(&self.attacker)
            .chain(&self.judge)
            .map(|used| used.limiter.most_in_flight() as usize)
            .sum()
    }
}
