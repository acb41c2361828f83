//! The store, queues, worker loop and scheduler of tagmill.
