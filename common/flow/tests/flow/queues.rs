//! One conformance suite for both queues.

use std::time::Duration;

use futures::{FutureExt, StreamExt};
use tagmill_flow::Id;
use tagmill_flow::queue::{
    AmqpQueue, DELIVERY_LIMIT, Depth, MemoryQueue, News, Queue, Report, Ticket, Verdict,
};

const STAGE: &str = "stage";

fn ticket(number: u8) -> Ticket {
    Ticket {
        task: Id::of(&[number]),
        kind: "kind".into(),
        version: 1,
        run: "run".into(),
        inbox: "inbox".into(),
    }
}

/// A broker's counts lag a little behind.
async fn settles_at(queue: &dyn Queue, waiting: u32, workers: u32, dead_letters: u32) {
    let expected = (Depth { waiting, workers }, dead_letters);
    let counts = async || (queue.depth(STAGE).await.unwrap(), queue.dead_letters().await.unwrap());
    for _ in 0..1000 {
        if counts().await == expected {
            return;
        }
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
    assert_eq!(counts().await, expected);
}

async fn delivers_in_order_and_no_more_than_the_slots(queue: &dyn Queue) {
    for number in 0..5 {
        queue.publish(STAGE, &ticket(number)).await.unwrap();
    }
    settles_at(queue, 5, 0, 0).await;
    let mut deliveries = queue.consume(STAGE, 2).await.unwrap();
    let (first, second) = (deliveries.next().await.unwrap(), deliveries.next().await.unwrap());
    assert_eq!([&first.ticket, &second.ticket], [&ticket(0), &ticket(1)]);
    settles_at(queue, 3, 1, 0).await;
    assert!(deliveries.next().now_or_never().is_none());
    (first.settle)(Verdict::Acknowledge).await;
    assert_eq!(deliveries.next().await.unwrap().ticket, ticket(2));
}

async fn redelivers_what_a_consumer_leaves_unsettled(queue: &dyn Queue) {
    queue.publish(STAGE, &ticket(1)).await.unwrap();
    drop(queue.consume(STAGE, 1).await.unwrap().next().await.unwrap());
    settles_at(queue, 1, 0, 0).await;

    // A consumer that has stopped taking messages can still settle those that it holds.
    let held = queue.consume(STAGE, 1).await.unwrap().next().await.unwrap();
    tokio::time::sleep(Duration::from_millis(200)).await;
    (held.settle)(Verdict::Acknowledge).await;
    settles_at(queue, 0, 0, 0).await;
    queue.publish(STAGE, &ticket(2)).await.unwrap();
    assert_eq!(queue.consume(STAGE, 1).await.unwrap().next().await.unwrap().ticket, ticket(2));
}

async fn dead_letters_on_request_and_past_the_limit(queue: &dyn Queue) {
    let mut deliveries = queue.consume(STAGE, 1).await.unwrap();
    queue.publish(STAGE, &ticket(1)).await.unwrap();
    (deliveries.next().await.unwrap().settle)(Verdict::DeadLetter).await;
    settles_at(queue, 0, 1, 1).await;
    queue.publish(STAGE, &ticket(2)).await.unwrap();
    for _ in 0..=DELIVERY_LIMIT {
        (deliveries.next().await.unwrap().settle)(Verdict::Requeue).await;
    }
    settles_at(queue, 0, 1, 2).await;
}

async fn reports_reach_only_their_inbox(queue: &dyn Queue) {
    let report = |number| Report { task: Id::of(&[number]), news: News::Settled };
    let (mut ours, mut theirs) =
        (queue.open_inbox("ours").await.unwrap(), queue.open_inbox("theirs").await.unwrap());
    for (number, inbox) in [(0, "gone"), (1, "theirs"), (2, "ours")] {
        queue.report(inbox, report(number)).await.unwrap();
    }
    assert_eq!((ours.next().await, theirs.next().await), (Some(report(2)), Some(report(1))));
}

fn rabbitmq() -> AmqpQueue {
    let address =
        std::env::var("MILL_AMQP_URL").expect("this test needs the broker that scripts/test starts");
    AmqpQueue::new(&address, &format!("conformance-{:x}", fastrand::u64(..))).unwrap()
}

macro_rules! on_both_queues {
    ($($check:ident),*) => {$(
        mod $check {
            #[tokio::test]
            async fn memory() {
                super::$check(&super::MemoryQueue::default()).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn rabbitmq() {
                super::$check(&super::rabbitmq()).await;
            }
        }
    )*};
}

on_both_queues!(
    delivers_in_order_and_no_more_than_the_slots,
    redelivers_what_a_consumer_leaves_unsettled,
    dead_letters_on_request_and_past_the_limit,
    reports_reach_only_their_inbox
);
