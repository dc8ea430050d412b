//! A server that is a child process.

use super::service::{self, Negotiation, Pending, Service};
use crate::client::child::{Process, fill, fill_words};
use crate::client::{DEFAULT_PROCESSES, Received, failure::Failure, template::text_of, transport::Transport};
use redfarm_common::provider::McpServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::{ClientLifecycleMode, RoleClient};
use serde_json::{Value, json};
use std::future::ready;
use std::pin::pin;
use tokio::sync::{Mutex, mpsc};

/// rmcp's end of a process's standard streams.
struct Pipe {
    outgoing: mpsc::UnboundedSender<Value>,
    incoming: mpsc::UnboundedReceiver<ServerJsonRpcMessage>,
}

impl rmcp::transport::Transport<RoleClient> for Pipe {
    type Error = mpsc::error::SendError<Value>;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        ready(self.outgoing.send(json!(message)))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}

/// The process's end.
struct Streams {
    process: Process,
    outgoing: mpsc::UnboundedReceiver<Value>,
    incoming: mpsc::UnboundedSender<ServerJsonRpcMessage>,
    cap: usize,
}

impl Streams {
    /// Carries messages both ways until `work` is done. Also gives the response to its last request.
    async fn carry<T>(
        &mut self,
        work: impl Future<Output = T>,
        received: &mut Received,
    ) -> Result<(T, Value), Failure> {
        let (mut work, mut pending, mut response) = (pin!(work), None, Value::Null);
        loop {
            let line = tokio::select! {
                biased;
                Some(message) = self.outgoing.recv() => {
                    pending = Pending::of(&message).or(pending);
                    self.process.write(&message).await?;
                    continue;
                }
                done = &mut work => return Ok((done, response)),
                // A server may end once it has answered.
                line = self.process.read_line(self.cap, &mut received.body), if pending.is_some() => line?,
            };
            let message = service::parse(&line);
            if let Some(request) = pending.take_if(|request| request.is_answered_by(&message)) {
                self.tell_rmcp(request.for_rmcp(&message))?;
                response = message;
            } else if message["method"].is_string() {
                received.envelope.add_message("", &message.to_string(), self.cap);
                if service::is_request(&message) {
                    // Only a malformed request fails, and that is in the envelope.
                    self.tell_rmcp(message).ok();
                }
            }
        }
    }

    fn tell_rmcp(&self, message: Value) -> Result<(), Failure> {
        self.incoming.send(serde_json::from_value(message).map_err(Failure::permanent)?).map_err(Failure::permanent)
    }
}

struct Running {
    streams: Streams,
    service: Service,
}

pub struct Local {
    words: Vec<String>,
    variables: Vec<(String, String)>,
    cap: usize,
    negotiation: Negotiation,
    /// Each serves one call at a time, so that its death costs one case.
    processes: [Mutex<Option<Running>>; DEFAULT_PROCESSES],
}

impl Local {
    pub fn new(server: &McpServer, transport: &Transport) -> Result<Self, Failure> {
        let environment = &transport.environment;
        let own = server.env.iter().map(|(name, value)| Ok((name.clone(), text_of(&fill(value, environment)?).into())));
        let inherited = environment.inherited.iter().cloned().map(Ok);
        Ok(Self {
            variables: inherited.chain(own).collect::<Result<_, Failure>>()?,
            words: fill_words(server.command_line(), environment)?,
            cap: transport.reply_cap,
            negotiation: Negotiation::default(),
            processes: Default::default(),
        })
    }

    async fn start(&self, lifecycle: ClientLifecycleMode) -> Result<Running, Failure> {
        let ((to_process, outgoing), (incoming, from_process)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let process = Process::spawn(&self.words, &self.variables)?;
        let mut streams = Streams { process, outgoing, incoming, cap: self.cap };
        let opening = service::serve(Pipe { outgoing: to_process, incoming: from_process }, lifecycle);
        let (service, _) = streams.carry(opening, &mut Received::default()).await?;
        Ok(Running { streams, service: self.negotiation.note(service?) })
    }

    async fn running_or_new(&self, kept: &mut Option<Running>) -> Result<Running, Failure> {
        match kept.take_if(|running| running.streams.process.is_running()) {
            Some(running) => Ok(running),
            None => Box::pin(self.negotiation.open(|lifecycle| self.start(lifecycle))).await,
        }
    }

    pub async fn introduction(&self) -> Result<Value, Failure> {
        let mut kept = self.processes[0].lock().await;
        let running = self.running_or_new(&mut kept).await?;
        Ok(service::introduction(&kept.insert(running).service))
    }

    /// `process` is the one that has served this conversation so far, and may remember it.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        process: &mut Option<usize>,
        received: &mut Received,
    ) -> Result<Value, Failure> {
        let idle = || self.processes.iter().position(|each| each.try_lock().is_ok()).unwrap_or(0);
        let mut kept = self.processes[*process.get_or_insert_with(idle)].lock().await;
        // It is put back only after a whole response, so a failure or a time-out ends it.
        let mut running = self.running_or_new(&mut kept).await?;
        let asking = running.service.send_request(service::request(method, params));
        let (told, response) = running.streams.carry(asking, received).await?;
        told.map_err(Failure::permanent)?;
        *kept = Some(running);
        Ok(response)
    }
}
