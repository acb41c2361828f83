//! The driver: commands, plans and ledgers.
