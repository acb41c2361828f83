//! Decoded objects, kept up to a byte budget and loaded once however many ask.

use std::any::{Any, TypeId};
use std::future::Future;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use lru::LruCache;

use crate::{Id, Result, metrics};

type Key = (Id, TypeId);
type Load = Shared<BoxFuture<'static, Result<(Arc<dyn Any + Send + Sync>, usize)>>>;

/// What an entry costs beside its stored bytes.
const OVERHEAD: usize = 512;

struct Slot {
    load: Load,
    /// Zero until it has loaded.
    bytes: usize,
}

struct Slots {
    by_key: LruCache<Key, Slot>,
    bytes: usize,
}

pub(super) struct Cache {
    slots: Mutex<Slots>,
    budget: usize,
}

impl Cache {
    pub fn new(budget: usize) -> Self {
        Self { slots: Mutex::new(Slots { by_key: LruCache::unbounded(), bytes: 0 }), budget }
    }

    pub async fn get_or_load<P: Send + Sync + 'static>(
        &self,
        id: Id,
        load: impl Future<Output = Result<(P, usize)>> + Send + 'static,
    ) -> Result<Arc<P>> {
        let key = (id, TypeId::of::<P>());
        let load = {
            let mut slots = self.slots.lock().unwrap();
            metrics::CACHE
                .with_label_values(&[if slots.by_key.contains(&key) { "hit" } else { "miss" }])
                .inc();
            let erased = load.map(|loaded| loaded.map(|(value, bytes)| (Arc::new(value) as _, bytes)));
            slots.by_key.get_or_insert(key, || Slot { load: erased.boxed().shared(), bytes: 0 }).load.clone()
        };
        let loaded = load.await;
        self.settle(key, loaded.as_ref().ok().map(|(_, bytes)| bytes + OVERHEAD));
        Ok(loaded?.0.downcast().expect("the key holds the type"))
    }

    /// Charges a finished load to the budget, or forgets a failed one.
    fn settle(&self, key: Key, bytes: Option<usize>) {
        let slots = &mut *self.slots.lock().unwrap();
        match (slots.by_key.peek_mut(&key).filter(|slot| slot.bytes == 0), bytes) {
            (Some(slot), Some(bytes)) => {
                slot.bytes = bytes;
                slots.bytes += bytes;
            }
            (Some(_), None) => drop(slots.by_key.pop(&key)),
            (None, _) => {}
        }
        while slots.bytes > self.budget
            && slots.by_key.len() > 1
            && let Some((_, oldest)) = slots.by_key.pop_lru()
        {
            slots.bytes -= oldest.bytes;
        }
    }
}
