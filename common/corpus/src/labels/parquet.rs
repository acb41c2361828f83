//! A Parquet file as a table.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use parquet::schema::types::Type;
use serde_json::Value;

use super::table::Table;
use super::{Error, Result, json};

pub(super) fn table(bytes: Vec<u8>) -> Result<Table<'static>> {
    let file = SerializedFileReader::new(Bytes::from(bytes))?;
    let schema = file.metadata().file_metadata().schema();
    // The row reader panics on kinds of value that it does not know, such as times in nanoseconds.
    let fields = schema.get_fields().iter().filter(|field| is_plain(field)).map(Arc::clone).collect();
    let projection = Type::group_type_builder(schema.name()).with_fields(fields).build()?;
    let features = hugging_face_features(&file).unwrap_or_default();
    let rows = RowIter::from_file_into(Box::new(file)).project(Some(projection))?;
    let unreadable =
        |error| Error::new(format!("{error}; write it again with Snappy, Zstandard or no compression"));
    json::from_records(
        "Parquet",
        rows.zip(1..)
            .map(move |(row, number)| Ok((number, named(record(&row.map_err(unreadable)?), &features)))),
    )
}

fn hugging_face_features(file: &impl FileReader) -> Option<Value> {
    let pairs = file.metadata().file_metadata().key_value_metadata()?;
    let text = pairs.iter().find(|pair| pair.key == "huggingface")?.value.as_ref()?;
    serde_json::from_str::<Value>(text).ok()?.pointer_mut("/info/features").map(Value::take)
}

/// Hugging Face stores a class as its place in a list of names, and "none" as -1.
fn named(value: Value, feature: &Value) -> Value {
    match value {
        Value::Number(class) if feature["names"].is_array() => {
            class.as_u64().map_or(Value::Null, |class| feature["names"][class as usize].clone())
        }
        Value::Array(items) if !feature.is_null() => {
            let feature = feature.get("feature").or(feature.get(0)).unwrap_or(feature);
            items.into_iter().map(|item| named(item, feature)).collect()
        }
        Value::Object(members) if !feature.is_null() => {
            let member = |(name, value): (String, Value)| (name.clone(), named(value, &feature[name]));
            Value::Object(members.into_iter().map(member).collect())
        }
        other => other,
    }
}

fn is_plain(field: &Type) -> bool {
    use ConvertedType::{INTERVAL, TIME_MICROS, TIME_MILLIS};
    if field.is_group() {
        return !field.get_fields().is_empty() && field.get_fields().iter().all(|field| is_plain(field));
    }
    !matches!(field.get_physical_type(), Physical::INT96 | Physical::FIXED_LEN_BYTE_ARRAY)
        && !matches!(field.get_basic_info().converted_type(), INTERVAL | TIME_MICROS | TIME_MILLIS)
}

fn record(row: &Row) -> Value {
    Value::Object(row.get_column_iter().map(|(name, field)| (name.clone(), value(field))).collect())
}

fn value(field: &Field) -> Value {
    match field {
        Field::Null | Field::MapInternal(_) => Value::Null,
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) => bytes.as_utf8().ok().into(),
        Field::Group(row) => record(row),
        Field::ListInternal(list) => list.elements().iter().map(value).collect(),
        Field::Bool(set) => (*set).into(),
        Field::Int(number) => (*number).into(),
        Field::Long(number) => (*number).into(),
        Field::Float(number) => (*number).into(),
        Field::Double(number) => (*number).into(),
        Field::Byte(_)
        | Field::Short(_)
        | Field::UByte(_)
        | Field::UShort(_)
        | Field::UInt(_)
        | Field::ULong(_) => field.to_string().into(),
        _ => Value::Null,
    }
}
