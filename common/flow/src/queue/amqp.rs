//! RabbitMQ: a quorum queue per stage, one for dead letters, and a private inbox per driver.

use std::collections::BTreeSet;
use std::future::Future;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, future};
use lapin::options::{BasicConsumeOptions, BasicPublishOptions, BasicRejectOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{Acker, BasicProperties, Channel, Confirmation, Connection, ConnectionProperties};
use serde::Serialize;
use tokio::sync::Mutex;

use super::{DELIVERY_LIMIT, Delivery, Depth, Queue, Report, Ticket, Verdict};
use crate::{Error, Result, Stage, faults};

/// A broker that is short of memory or disk blocks publishers without an answer.
const REQUEST_DEADLINE: Duration = Duration::from_secs(15);
const HEARTBEAT_SECONDS: u16 = 20;
const PERSISTENT: u8 = 2;
const DEAD_LETTER_LIFE: Duration = Duration::from_secs(14 * 86_400);

type BrokerResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub struct AmqpQueue {
    uri: AMQPUri,
    prefix: String,
    link: Mutex<Option<Link>>,
}

struct Link {
    connection: Connection,
    /// For everything but consuming.
    channel: Channel,
    declared: BTreeSet<Stage>,
}

impl AmqpQueue {
    pub fn new(address: &str, prefix: &str) -> Result<Self> {
        // The parser's own errors quote the address, password and all.
        let mut uri: AMQPUri = address.parse().map_err(|_| {
            Error::permanent("--queue must look like amqp://user:password@host:5672/vhost, with any special characters percent-encoded")
        })?;
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        if prefix.is_empty() || prefix.len() > 100 {
            return Err(Error::permanent("queue_prefix must have 1 to 100 characters"));
        }
        Ok(Self { uri, prefix: prefix.to_owned(), link: Mutex::new(None) })
    }

    fn name(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.prefix)
    }

    async fn request<T>(&self, request: impl Future<Output = BrokerResult<T>>) -> Result<T> {
        let answer = tokio::time::timeout(REQUEST_DEADLINE, request).await.unwrap_or(Err("no answer".into()));
        let (host, port) = (&self.uri.authority.host, self.uri.authority.port);
        answer.map_err(|cause| Error::Outage(format!("cannot use the broker at {host}:{port}: {cause}")))
    }

    async fn connect(&self) -> BrokerResult<Link> {
        let properties = ConnectionProperties::default().with_connection_name("tagmill".into());
        let connection = Connection::connect_uri(self.uri.clone(), properties).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        // Without the -1, looking at a dead letter 21 times would delete it.
        let life = DEAD_LETTER_LIFE.as_millis() as i64;
        declare_quorum(
            &channel,
            &self.name("dead"),
            [
                ("x-delivery-limit", AMQPValue::LongLongInt(-1)),
                ("x-message-ttl", AMQPValue::LongLongInt(life)),
            ],
        )
        .await?;
        Ok(Link { connection, channel, declared: BTreeSet::new() })
    }

    /// A live channel, on which `stage`'s queue has been declared: the shared one, or a new one if `private`.
    async fn channel(&self, stage: Option<Stage>, private: bool) -> BrokerResult<Channel> {
        let mut current = self.link.lock().await;
        let link = match current.take().filter(|link| link.channel.status().connected()) {
            Some(link) => current.insert(link),
            None => current.insert(self.connect().await?),
        };
        if let Some(stage) = stage.filter(|stage| !link.declared.contains(stage)) {
            let arguments = [
                ("x-delivery-limit", AMQPValue::LongLongInt(DELIVERY_LIMIT.into())),
                ("x-dead-letter-exchange", text("")),
                ("x-dead-letter-routing-key", text(&self.name("dead"))),
                // Dead-lettering is at least once only with both of these.
                ("x-dead-letter-strategy", text("at-least-once")),
                ("x-overflow", text("reject-publish")),
            ];
            declare_quorum(&link.channel, &self.name(stage), arguments).await?;
            link.declared.insert(stage);
        }
        Ok(if private { link.connection.create_channel().await? } else { link.channel.clone() })
    }

    async fn send(
        &self,
        channel: &Channel,
        queue: &str,
        message: &impl Serialize,
    ) -> BrokerResult<Confirmation> {
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        let properties = BasicProperties::default()
            .with_delivery_mode(PERSISTENT)
            .with_content_type("application/json".into());
        let (name, body) = (ShortString::try_new(self.name(queue))?, serde_json::to_vec(message)?);
        Ok(channel.basic_publish("".into(), name, options, &body, properties).await?.await?)
    }

    async fn measure(&self, stage: Option<Stage>) -> BrokerResult<Depth> {
        let (channel, name) = (self.channel(stage, false).await?, self.name(stage.unwrap_or("dead")));
        let queue = channel
            .queue_declare(name.into(), QueueDeclareOptions::default().passive(), Default::default())
            .await?;
        Ok(Depth { waiting: queue.message_count(), workers: queue.consumer_count() })
    }

    /// Makes the next request declare `stage`'s queue again, in case someone deleted it.
    async fn forget(&self, stage: Stage) {
        self.link.lock().await.as_mut().map(|link| link.declared.remove(stage));
    }
}

fn text(value: &str) -> AMQPValue {
    AMQPValue::LongString(value.into())
}

async fn declare_quorum(
    channel: &Channel,
    name: &str,
    arguments: impl IntoIterator<Item = (&str, AMQPValue)>,
) -> BrokerResult<()> {
    let mut table = FieldTable::default();
    table.insert("x-queue-type".into(), text("quorum"));
    for (key, value) in arguments {
        table.insert(key.into(), value);
    }
    channel.queue_declare(name.into(), QueueDeclareOptions::durable(), table).await?;
    Ok(())
}

/// A failure here means that the channel has closed, and then the broker redelivers by itself.
async fn settle(acker: Acker, verdict: Verdict) {
    let settled = match verdict {
        Verdict::Acknowledge => acker.ack(Default::default()).await,
        // Unlike a nack, a reject counts towards the delivery limit on every version.
        Verdict::Requeue | Verdict::DeadLetter => {
            acker.reject(BasicRejectOptions { requeue: verdict == Verdict::Requeue }).await
        }
    };
    if !matches!(settled, Ok(true)) {
        tracing::info!("the broker had taken the message back");
    }
}

#[async_trait]
impl Queue for AmqpQueue {
    async fn publish(&self, stage: Stage, ticket: &Ticket) -> Result<()> {
        let publish = async {
            let channel = self.channel(Some(stage), false).await?;
            if faults::armed(|| "publish-twice".into()) {
                self.send(&channel, stage, ticket).await?;
            }
            // A returned message is also "acknowledged", but with the message attached.
            if matches!(self.send(&channel, stage, ticket).await?, Confirmation::Ack(None)) {
                return Ok(());
            }
            self.forget(stage).await;
            Err(format!("the queue {} refused a message", self.name(stage)).into())
        };
        self.request(publish).await
    }

    async fn consume(&self, stage: Stage, slots: usize) -> Result<BoxStream<'static, Delivery>> {
        let consume = async {
            self.forget(stage).await;
            let channel = self.channel(Some(stage), true).await?;
            channel.basic_qos(slots.try_into()?, Default::default()).await?;
            let consumer = channel
                .basic_consume(self.name(stage).into(), "".into(), Default::default(), Default::default())
                .await?;
            Ok((channel, consumer))
        };
        let (channel, consumer) = self.request(consume).await?;
        let messages = consumer.scan((), |(), message| future::ready(message.ok()));
        let deliveries = messages.filter_map(move |message| {
            // Deliveries keep the channel open, so that a draining worker can still acknowledge.
            let channel = channel.clone();
            async move {
                let Ok(ticket) = serde_json::from_slice(&message.data) else {
                    tracing::warn!(stage, "dead-lettering a message that is not a ticket");
                    settle(message.acker, Verdict::DeadLetter).await;
                    return None;
                };
                let settle = move |verdict| settle(message.acker, verdict).map(|()| drop(channel)).boxed();
                Some(Delivery { ticket, settle: Box::new(settle) })
            }
        });
        Ok(deliveries.boxed())
    }

    async fn depth(&self, stage: Stage) -> Result<Depth> {
        self.request(self.measure(Some(stage))).await
    }

    async fn dead_letters(&self) -> Result<u32> {
        Ok(self.request(self.measure(None)).await?.waiting)
    }

    async fn open_inbox(&self, inbox: &str) -> Result<BoxStream<'static, Report>> {
        let open = async {
            let (channel, name) = (self.channel(None, true).await?, self.name(inbox));
            channel
                .queue_declare(
                    name.as_str().into(),
                    QueueDeclareOptions::exclusive().auto_delete(),
                    Default::default(),
                )
                .await?;
            let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
            Ok(channel.basic_consume(name.into(), "".into(), options, Default::default()).await?)
        };
        let messages = self.request(open).await?.scan((), |(), message| future::ready(message.ok()));
        Ok(messages.filter_map(|message| future::ready(serde_json::from_slice(&message.data).ok())).boxed())
    }

    async fn report(&self, inbox: &str, report: Report) -> Result<()> {
        self.request(async { self.send(&self.channel(None, false).await?, inbox, &report).await.map(drop) })
            .await
    }
}
