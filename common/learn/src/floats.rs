//! Stores floats as one run of little-endian bytes, which is many times quicker than one at a time.
//!
//! For `#[serde(with = "floats")]` on a vector, and `floats::matrix` on a matrix.

use serde::{Deserialize, Deserializer, Serializer};
use serde_bytes::ByteBuf;

#[inline(never)]
fn to_bytes(values: &[f32]) -> Vec<u8> {
    values.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().into_flattened()
}

#[inline(never)]
fn from_bytes(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

pub fn serialize<S: Serializer>(values: &[f32], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(&to_bytes(values))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f32>, D::Error> {
    Ok(from_bytes(&ByteBuf::deserialize(deserializer)?))
}

pub mod matrix {
    use ndarray::Array2;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
    use serde_bytes::ByteBuf;

    pub fn serialize<S: Serializer>(matrix: &Array2<f32>, serializer: S) -> Result<S::Ok, S::Error> {
        (matrix.dim(), ByteBuf::from(super::to_bytes(crate::vectors::flat(matrix)))).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Array2<f32>, D::Error> {
        let (shape, bytes) = <((usize, usize), ByteBuf)>::deserialize(deserializer)?;
        Array2::from_shape_vec(shape, super::from_bytes(&bytes)).map_err(de::Error::custom)
    }
}
