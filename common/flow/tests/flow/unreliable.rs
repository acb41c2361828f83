//! A store and a queue that misbehave as the seeded random generator says, and watch what is asked of them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult,
};
use tagmill_flow::queue::{Delivery, Depth, MemoryQueue, Queue, Report, Ticket};
use tagmill_flow::{Id, Result, Stage};
use tokio::time::sleep;

pub fn chance(one_in: u32) -> bool {
    fastrand::u32(..one_in) == 0
}

/// Every wait is a point at which a crash can land.
pub async fn dawdle(most_millis: u64) {
    sleep(Duration::from_millis(fastrand::u64(1..=most_millis))).await;
}

#[derive(Debug, Default)]
pub struct UnreliableStore(InMemory);

impl fmt::Display for UnreliableStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("unreliable")
    }
}

async fn travel() -> object_store::Result<()> {
    dawdle(20).await;
    if chance(60) {
        Err(object_store::Error::Generic { store: "unreliable", source: "dropped".into() })
    } else {
        Ok(())
    }
}

#[async_trait]
impl ObjectStore for UnreliableStore {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> object_store::Result<PutResult> {
        assert_eq!(options.mode, PutMode::Create, "every write is create-only");
        travel().await?;
        let answer = self.0.put_opts(path, payload, options).await;
        travel().await.and(answer)
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> object_store::Result<GetResult> {
        travel().await?;
        self.0.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, object_store::Result<Path>>,
    ) -> BoxStream<'static, object_store::Result<Path>> {
        let late = futures::StreamExt::then(paths, |path| async {
            dawdle(400).await;
            path
        });
        self.0.delete_stream(Box::pin(late))
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> object_store::Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> object_store::Result<Box<dyn MultipartUpload>> {
        unreachable!("objects are written whole")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> object_store::Result<()> {
        unreachable!("objects are never copied")
    }
}

/// Loses, repeats and reorders messages.
#[derive(Default)]
pub struct UnreliableQueue {
    inner: MemoryQueue,
    pub watch: Arc<Mutex<Watch>>,
}

#[derive(Default)]
pub struct Watch {
    /// How often each inbox's driver has published each task.
    published: BTreeMap<(String, Id), u32>,
    last_depths: BTreeMap<Stage, Depth>,
    pub republished: u32,
    pub republished_to_a_backlog: u32,
}

impl Watch {
    pub fn tasks_published(&self) -> usize {
        self.published.len()
    }
}

fn copies() -> u32 {
    [0, 1, 1, 1, 1, 2][fastrand::usize(..6)]
}

#[async_trait]
impl Queue for UnreliableQueue {
    async fn publish(&self, stage: Stage, ticket: &Ticket) -> Result<()> {
        let watch = &mut *self.watch.lock().unwrap();
        let times = watch.published.entry((ticket.inbox.clone(), ticket.task)).or_default();
        *times += 1;
        if *times > 1 {
            watch.republished += 1;
            watch.republished_to_a_backlog +=
                u32::from(watch.last_depths.get(stage).is_none_or(|depth| depth.waiting > 0));
        }
        for _ in 0..copies() {
            let (queue, ticket) = (self.inner.clone(), ticket.clone());
            tokio::spawn(async move {
                dawdle(500).await;
                queue.publish(stage, &ticket).await
            });
        }
        Ok(())
    }

    async fn report(&self, inbox: &str, report: Report) -> Result<()> {
        for _ in 0..copies() {
            dawdle(100).await;
            self.inner.report(inbox, report).await?;
        }
        Ok(())
    }

    async fn depth(&self, stage: Stage) -> Result<Depth> {
        let depth = self.inner.depth(stage).await?;
        self.watch.lock().unwrap().last_depths.insert(stage, depth);
        Ok(depth)
    }

    async fn consume(&self, stage: Stage, slots: usize) -> Result<BoxStream<'static, Delivery>> {
        self.inner.consume(stage, slots).await
    }

    async fn dead_letters(&self) -> Result<u32> {
        self.inner.dead_letters().await
    }

    async fn open_inbox(&self, inbox: &str) -> Result<BoxStream<'static, Report>> {
        self.inner.open_inbox(inbox).await
    }
}
