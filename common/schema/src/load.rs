//! Loading a task's inputs.

use std::sync::Arc;

use futures::future::try_join_all;
use tagmill_flow::{Context, Ref, Result, Stored};
use tagmill_vision::sift::Sift;

use crate::features::{Feature, Features, Selection};

pub async fn optional<T: Stored>(context: &Context, object: Option<Ref<T>>) -> Result<Option<Arc<T>>> {
    Ok(all(context, object.as_slice()).await?.pop())
}

pub async fn all<T: Stored>(context: &Context, objects: &[Ref<T>]) -> Result<Vec<Arc<T>>> {
    try_join_all(objects.iter().map(|&object| context.get(object))).await
}

impl Selection {
    /// The features of a stored selection, but for SIFT, which is many times larger than the rest.
    pub async fn fetch(context: &Context, selection: Ref<Self>) -> Result<Vec<Features>> {
        let without_sift = |image: &Features| {
            let values = image.values.iter().filter(|value| !matches!(value, Feature::Sift(_)));
            Features { content: image.content, values: values.cloned().collect() }
        };
        context.get(selection).await?.load(context.store(), without_sift).await
    }

    pub async fn fetch_sift(context: &Context, selection: Ref<Self>) -> Result<Vec<Sift>> {
        let sift = |image: &Features| {
            let sift = image
                .values
                .iter()
                .find_map(|value| if let Feature::Sift(sift) = value { Some(sift) } else { None });
            sift.cloned().unwrap_or_default()
        };
        context.get(selection).await?.load(context.store(), sift).await
    }
}
