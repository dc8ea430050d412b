//! `echo`, whose reply is the message.

use super::Setup;
use crate::client::{CallAttempt, Connector, Received, Session};
use crate::client::{failure::Failure, template::Scope, transport::Transport};
use async_trait::async_trait;
use std::sync::Arc;

struct Echo {
    id: String,
    transport: Arc<Transport>,
}

pub(super) fn connect(setup: Setup) -> Result<Box<dyn Connector>, Failure> {
    Ok(Box::new(Echo { id: setup.id.into(), transport: setup.transport }))
}

#[async_trait]
impl Connector for Echo {
    async fn send(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        session.name();
        attempt.describe(received, || format!("{}\n\n{}", self.id, Scope::new(attempt.request, session).prompt()));
        received.reply.text = attempt.asked().into();
        Ok(())
    }

    fn transport(&self) -> &Transport {
        &self.transport
    }
}
