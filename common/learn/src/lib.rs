//! The learning and scoring algorithms of tagmill.
