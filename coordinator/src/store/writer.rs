//! The thread that owns a live run's record, since SQLite blocks.

use super::{Change, Record, Result, StoreError};
use tokio::sync::{mpsc, oneshot};

type Operation = Box<dyn FnOnce(&Record) + Send>;

#[derive(Clone)]
pub struct Writer {
    mailbox: mpsc::Sender<Operation>,
}

impl Writer {
    pub fn start(record: Record) -> Result<Self> {
        let (mailbox, mut jobs) = mpsc::channel::<Operation>(64);
        std::thread::Builder::new().name("record".into()).spawn(move || {
            while let Some(job) = jobs.blocking_recv() {
                job(&record);
            }
        })?;
        Ok(Self { mailbox })
    }

    pub async fn read<T: Send + 'static>(&self, job: impl FnOnce(&Record) -> Result<T> + Send + 'static) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        let job = Box::new(move |record: &Record| {
            // The caller may have stopped waiting.
            answer.send(job(record)).ok();
        });
        self.mailbox.send(job).await.map_err(|_| StoreError::WriterGone)?;
        answered.await.map_err(|_| StoreError::WriterGone)?
    }

    /// Returns once the change is on disk.
    pub async fn change<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Change) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.read(|record| record.change(job)).await
    }
}
