//! Loading a task's inputs.

use std::sync::Arc;

use futures::future::try_join_all;
use tagmill_flow::{Context, Ref, Result, Stored};

use crate::features::{Features, Selection};

pub async fn optional<T: Stored>(context: &Context, object: Option<Ref<T>>) -> Result<Option<Arc<T>>> {
    Ok(all(context, object.as_slice()).await?.pop())
}

pub async fn all<T: Stored>(context: &Context, objects: &[Ref<T>]) -> Result<Vec<Arc<T>>> {
    try_join_all(objects.iter().map(|&object| context.get(object))).await
}

impl Selection {
    /// The features of a stored selection.
    pub async fn fetch(context: &Context, selection: Ref<Self>) -> Result<Vec<Features>> {
        context.get(selection).await?.load(context.store()).await
    }
}
