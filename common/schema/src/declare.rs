//! Shorthands for declaring stored objects and tasks.

/// A stored object that wraps one value.
macro_rules! stored {
    ($(#[$doc:meta])* $name:ident($inner:ty) = $kind:literal) => {
        $(#[$doc])*
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $inner);

        impl tagmill_flow::Stored for $name {
            const KIND: &'static str = $kind;
        }
    };
}

macro_rules! task {
    ($name:ident: $stage:ident, $kind:literal, version $version:literal => $output:ty) => {
        impl tagmill_flow::Task for $name {
            const STAGE: tagmill_flow::Stage = crate::stage::$stage;
            const KIND: &'static str = $kind;
            const VERSION: u32 = $version;
            type Output = $output;
        }
    };
}

pub(crate) use {stored, task};
