//! Tests of the flow library. The RabbitMQ ones get their broker from `scripts/test`.

mod objects;
mod queues;
mod simulation;
mod unreliable;
