//! JSON lines, arrays of records, maps from image to labels, COCO, FiftyOne and Label Studio, as tables.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::paths::is_image_name;
use super::table::{Cell, Row, SAMPLE, Table};
use super::text::{self, quote};
use super::{Error, Result, bail};

pub(super) const COCO: &str = "COCO";
/// The member that names an object in a list of them.
const WORD_KEYS: [&str; 8] = ["label", "name", "tag", "word", "category", "caption", "raw", "text"];

/// A record, after the line on which it starts.
pub(super) type Record = Result<(usize, Value)>;

pub(super) fn is_json(text: &[u8]) -> bool {
    // JSON under a comment is still JSON, and is best refused as that.
    let is_comment = |line: &[u8]| ["#", "//", "```"].iter().any(|mark| line.starts_with(mark.as_bytes()));
    let lines = text::lines(text).map(|(_, line)| line).skip_while(|line| is_comment(line));
    let mut marks = lines.flatten().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some(b'{'), Some(b'"' | b'}' | b'\'')) | (Some(b'['), Some(b'{' | b']' | b'['))
    )
}

fn invalid(error: serde_json::Error) -> Error {
    Error::new(format!("this is not valid JSON: {error}"))
}

pub(super) fn table(text: &[u8]) -> Result<Table<'_>> {
    // Values borrow from `text` and come in its order, so their addresses give their lines.
    let (mut counted, mut line) = (0, 1);
    let mut record = move |raw: &RawValue| {
        let offset = raw.get().as_ptr().addr() - text.as_ptr().addr();
        line += memchr::memchr_iter(b'\n', &text[counted..offset]).count();
        counted = offset;
        Ok((line, serde_json::from_str(raw.get()).map_err(|error| invalid(error).at(line))?))
    };
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<&RawValue>().peekable();
    let Some(first) = values.next().transpose().map_err(invalid)? else { bail!("it is empty") };
    if values.peek().is_some() {
        let values = [Ok(first)].into_iter().chain(values);
        return from_records("JSON lines", values.map(move |raw| record(raw.map_err(invalid)?)));
    }
    if first.get().starts_with('[') {
        let values: Vec<&RawValue> = serde_json::from_str(first.get()).map_err(invalid)?;
        return from_records("JSON", values.into_iter().map(move |raw| record(raw).map(from_label_studio)));
    }

    let members = |raw: &'_ RawValue| -> Result<BTreeMap<String, Value>> {
        serde_json::from_str(raw.get()).map_err(invalid)
    };
    let top: HashMap<String, &RawValue> = serde_json::from_str(first.get()).map_err(invalid)?;
    let map = match top.get("labels") {
        _ if top.contains_key("images") && top.contains_key("annotations") => return coco(first.get()),
        Some(labels) if labels.get().starts_with('{') => labels,
        _ if top.keys().any(|key| is_image_name(key)) => first,
        _ => return from_records("JSON lines", [record(first)].into_iter()),
    };
    // FiftyOne may give a label as its place among the classes.
    let classes: Vec<Value> =
        top.get("classes").and_then(|it| serde_json::from_str(it.get()).ok()).unwrap_or_default();
    let records = members(map)?.into_iter().zip(1..).map(move |((image, labels), number)| {
        let class =
            |label: Value| label.as_u64().and_then(|at| classes.get(at as usize).cloned()).unwrap_or(label);
        let mut record = match labels {
            Value::Object(members) => Value::Object(members),
            Value::Array(labels) => json!({ "labels": labels.into_iter().map(class).collect::<Value>() }),
            label => json!({ "labels": class(label) }),
        };
        record["file_name"] = image.into();
        Ok((number, record))
    });
    from_records("a JSON map", records)
}

/// Takes a task's choices from what people answered or, in a file of predictions alone, from those.
fn from_label_studio((line, task): (usize, Value)) -> (usize, Value) {
    let answers = task["annotations"].as_array().or(task["predictions"].as_array());
    let (Some(answers), Some(image)) = (answers, task["data"].get("image")) else { return (line, task) };
    let results =
        answers.iter().filter(|it| it["was_cancelled"] != true).filter_map(|it| it["result"].as_array());
    let values = results.flatten().filter_map(|result| result["value"][result["type"].as_str()?].as_array());
    // A taxonomy's choices are paths.
    let word = |choice: &Value| choice.as_array().map_or(Some(choice), |path| path.last()).cloned();
    (line, json!({ "image": image, "tags": values.flatten().filter_map(word).collect::<Value>() }))
}

fn coco(text: &str) -> Result<Table<'_>> {
    #[derive(Deserialize)]
    struct Named {
        id: Value,
        #[serde(alias = "file_name")]
        name: String,
    }
    #[derive(Deserialize)]
    struct Annotation {
        image_id: Value,
        category_id: Option<Value>,
        caption: Option<String>,
        #[serde(default)]
        segments_info: Vec<Segment>,
    }
    #[derive(Deserialize)]
    struct Segment {
        category_id: Value,
    }
    #[derive(Deserialize)]
    struct Coco {
        images: Vec<Named>,
        annotations: Vec<Annotation>,
        #[serde(default)]
        categories: Vec<Named>,
    }
    let Coco { images, annotations, categories } = serde_json::from_str(text)
        .map_err(|error| Error::new(format!("this is not a COCO file: {error}")))?;
    let places =
        |named: &[Named]| named.iter().map(|it| it.id.clone()).zip(0..).collect::<HashMap<_, usize>>();
    let (image_at, category_at) = (places(&images), places(&categories));
    let mut labels = vec![(Vec::new(), Vec::new()); images.len()];
    for annotation in annotations {
        let Some(&image) = image_at.get(&annotation.image_id) else {
            bail!("an annotation is about image {}, which is not among the images", annotation.image_id);
        };
        for id in annotation.segments_info.into_iter().map(|it| it.category_id).chain(annotation.category_id)
        {
            let Some(&category) = category_at.get(&id) else {
                bail!("an annotation has category {id}, which is not among the categories");
            };
            labels[image].0.push(categories[category].name.clone());
        }
        labels[image].1.extend(annotation.caption);
    }
    let used = [labels.iter().any(|it| !it.0.is_empty()), labels.iter().any(|it| !it.1.is_empty())];
    let is_used = [true, used[0] || !used[1], used[1]];
    let header = ["file_name", "categories", "captions"].into_iter().zip(is_used).filter(|it| it.1);
    let mut rows = images.into_iter().zip(labels).zip(1..).map(move |((image, (tags, captions)), line)| {
        let cells = [Cell::Text(image.name.into_bytes().into()), Cell::List(tags), Cell::List(captions)];
        Row { line, cells: cells.into_iter().zip(is_used).filter(|it| it.1).map(|it| it.0).collect() }
    });
    let (header, sample) =
        (Some(header.map(|it| it.0.into()).collect()), rows.by_ref().take(SAMPLE).collect());
    Ok(Table { format: COCO, header, separator: None, sample, rest: Box::new(rows.map(Ok)) })
}

/// A table whose columns are the members that its first records have. Nested members get dotted names.
pub(super) fn from_records<'a>(
    format: &'static str,
    mut records: impl Iterator<Item = Record> + 'a,
) -> Result<Table<'a>> {
    const MOST_COLUMNS: usize = 2000;
    let mut header = Vec::new();
    let mut columns = HashMap::new();
    let mut sample = Vec::new();
    for record in records.by_ref().take(SAMPLE) {
        sample.push(row(record, |name| {
            if !columns.contains_key(name) && header.len() < MOST_COLUMNS {
                columns.insert(name.to_owned(), header.len());
                header.push(name.to_owned());
            }
            columns.get(name).copied()
        })?);
    }
    if sample.is_empty() {
        bail!("it has no rows");
    }
    let rest = Box::new(records.map(move |record| row(record, |name| columns.get(name).copied())));
    Ok(Table { format, header: Some(header), separator: None, sample, rest })
}

fn row(record: Record, mut column: impl FnMut(&str) -> Option<usize>) -> Result<Row<'static>> {
    let (line, members) = match record? {
        (line, Value::Object(members)) => (line, members),
        (line, other) => {
            let other = quote(&other.to_string());
            bail!(
                "line {line}: {other} is not a record such as {{\"file_name\": \"a.jpg\", \"tags\": [\"sky\"]}}"
            )
        }
    };
    let mut cells = Vec::new();
    flatten("", members, &mut |name, cell| {
        if let Some(at) = column(name) {
            cells.resize(cells.len().max(at + 1), Cell::EMPTY);
            cells[at] = cell;
        }
    });
    Ok(Row { line, cells })
}

pub(super) fn flatten(prefix: &str, members: Map<String, Value>, put: &mut dyn FnMut(&str, Cell<'static>)) {
    for (name, value) in members {
        let name = if prefix.is_empty() { name } else { format!("{prefix}.{name}") };
        match value {
            Value::Object(members) => flatten(&name, members, put),
            Value::Array(items) => {
                let scores =
                    items.iter().filter_map(|it| Some(it.get("confidence").or(it.get("score"))?.to_string()));
                let scores: Vec<_> = scores.collect();
                if !scores.is_empty() {
                    put(&format!("{name}.scores"), Cell::List(scores));
                }
                put(&name, Cell::List(items.into_iter().filter_map(scalar).collect()));
            }
            value => put(&name, Cell::Text(scalar(value).unwrap_or_default().into_bytes().into())),
        }
    }
}

fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Null | Value::Array(_) => None,
        Value::Object(mut members) => scalar(WORD_KEYS.iter().find_map(|key| members.remove(*key))?),
        other => Some(other.to_string()),
    }
}
