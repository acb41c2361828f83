//! A run's side of the pact with `gc`: record an id, wait out any condemned list, and only then rely on it.

use std::future::Future;

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::gc::Condemned;
use crate::{Error, Id, Log, Ref, Result, Store, Stored, keys};

const REQUESTS_PER_ENTRY: usize = 4096;

#[derive(Serialize, Deserialize)]
pub(crate) struct PinSet(Vec<Ref<()>>);

impl Stored for PinSet {
    const KIND: &'static str = "pins";
}

type Request = (Vec<Id>, oneshot::Sender<Result<()>>);

pub(super) struct Pins(mpsc::UnboundedSender<Request>);

impl Pins {
    /// The future records the requests, all those that are waiting in one entry.
    pub fn start(store: &Store, run: &str) -> (Self, impl Future<Output = ()> + use<>) {
        let (sender, mut requests) = mpsc::unbounded_channel::<Request>();
        let (log, condemned) = (Log::new(store, keys::pins(run)), Condemned::log(store));
        let recording = async move {
            let mut waiting = Vec::new();
            while requests.recv_many(&mut waiting, REQUESTS_PER_ENTRY).await > 0 {
                let ids = PinSet(waiting.iter().flat_map(|(ids, _)| ids).copied().map(Ref::new).collect());
                let mut recorded = log.push(&ids).await;
                if recorded.is_ok() {
                    recorded = Condemned::wait_out(&condemned).await;
                }
                for (_, answer) in waiting.drain(..) {
                    answer.send(recorded.clone()).ok();
                }
            }
        };
        (Self(sender), recording)
    }

    pub async fn pin(&self, ids: Vec<Id>) -> Result<()> {
        let (answer, recorded) = oneshot::channel();
        self.0.send((ids, answer)).ok();
        recorded.await.map_err(|_| Error::permanent("the run has ended"))?
    }
}
