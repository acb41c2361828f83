//! Finds the keyword fields of an XMP packet, and edits them without touching any other byte.

use std::ops::Range;

use roxmltree::{Document, Node};

use super::{Field, Keywords};

const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
const FIELDS: [Field; 4] = [Field::Subject, Field::HierarchicalSubject, Field::TagsList, Field::Copied];
/// The XML parser recurses, and real packets are about ten levels deep.
const DEEPEST: usize = 64;

#[derive(Debug, thiserror::Error)]
#[error("it cannot be read as XMP: {0}")]
pub(crate) struct Malformed(pub String);

/// One occurrence of a field.
struct Property {
    field: Field,
    span: Range<usize>,
    /// Which of the packet's items it holds.
    items: Range<usize>,
    /// The name of its `rdf:li` elements. A lone value, or an empty list, has none to add to.
    element: Option<String>,
}

struct Description {
    span: Range<usize>,
    properties: Vec<Property>,
    has_other_content: bool,
}

pub(crate) struct Packet<'a> {
    text: &'a str,
    pub keywords: Keywords,
    item_spans: Vec<Range<usize>>,
    descriptions: Vec<Description>,
    /// The `rdf:RDF` element.
    root: Range<usize>,
    /// How a new description opens. All descriptions of a packet must be about the same thing.
    opening: String,
}

impl<'a> Packet<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let text = str::from_utf8(bytes).map_err(|error| Malformed(error.to_string()))?;
        if nests_too_deep(text) {
            return Err(Malformed(format!("elements nest more than {DEEPEST} deep")));
        }
        let document = Document::parse(text.trim_end_matches('\0')).map_err(|e| Malformed(e.to_string()))?;
        let root = document.descendants().find(|node| node.has_tag_name((RDF, "RDF")));
        let root = root.ok_or_else(|| Malformed("it has no rdf:RDF element".into()))?;

        let about = root.children().find_map(|node| node.attribute((RDF, "about"))).unwrap_or_default();
        let mut opening = format!("<rdf:Description rdf:about=\"{}\"", escape(about));
        if root.lookup_namespace_uri(Some("rdf")) != Some(RDF) {
            opening += &format!(" xmlns:rdf=\"{RDF}\"");
        }
        let (keywords, item_spans, descriptions) = Default::default();
        let mut packet = Self { text, keywords, item_spans, descriptions, root: root.range(), opening };
        // Descriptions nested deeper are about other documents, such as the ingredients of a montage.
        for description in root.children().filter(Node::is_element) {
            packet.read_description(description)?;
        }
        Ok(packet)
    }

    fn read_description(&mut self, node: Node) -> Result<(), Malformed> {
        let field_named = |namespace: Option<&str>, name: &str| {
            FIELDS.into_iter().find(|field| Some(field.name().0) == namespace && field.name().2 == name)
        };
        let mut found = Description { span: node.range(), properties: Vec::new(), has_other_content: false };
        for attribute in node.attributes() {
            let Some(field) = field_named(attribute.namespace(), attribute.name()) else {
                found.has_other_content |= attribute.name() != "about";
                continue;
            };
            let items = self.push_items(field, [(attribute.value().to_owned(), attribute.range())]);
            found.properties.push(Property { field, span: attribute.range(), items, element: None });
        }
        for child in node.children().filter(|child| !child.is_text()) {
            let Some(field) = field_named(child.tag_name().namespace(), child.tag_name().name()) else {
                found.has_other_content = true;
                continue;
            };
            let values: Vec<_> = match child.first_element_child() {
                Some(list) if ["Bag", "Seq", "Alt"].iter().any(|&kind| list.has_tag_name((RDF, kind))) => {
                    list.children().filter(Node::is_element).collect()
                }
                Some(_) => return Err(Malformed(format!("{} is not a list", field.name().2))),
                None => vec![child],
            };
            let element = values.last().filter(|&&last| last != child).map(|last| self.name_at(last.range()));
            let element = element.map(str::to_owned);
            let items =
                self.push_items(field, values.into_iter().map(|value| (text_of(value), value.range())));
            found.properties.push(Property { field, span: child.range(), items, element });
        }
        self.descriptions.push(found);
        Ok(())
    }

    fn push_items(
        &mut self,
        field: Field,
        new: impl IntoIterator<Item = (String, Range<usize>)>,
    ) -> Range<usize> {
        let start = self.item_spans.len();
        for (item, span) in new {
            self.keywords.0.push((field, item));
            self.item_spans.push(span);
        }
        start..self.item_spans.len()
    }

    fn name_at(&self, element: Range<usize>) -> &'a str {
        let mut pieces =
            self.text[element][1..].split(|c: char| c.is_ascii_whitespace() || c == '>' || c == '/');
        pieces.next().unwrap_or_default()
    }

    /// Widens a span over the white space before it.
    fn indented(&self, span: &Range<usize>) -> Range<usize> {
        self.text[..span.start].trim_ascii_end().len()..span.end
    }

    pub fn is_empty(&self) -> bool {
        self.descriptions.is_empty()
    }

    /// The packet without the items marked in `dropped`, and with `added`. What that empties goes too.
    pub fn edit(&self, dropped: &[bool], mut added: Vec<(Field, String)>) -> String {
        let mut splices: Vec<(Range<usize>, String)> = Vec::new();
        let mut moved = Vec::new();
        for description in &self.descriptions {
            let (before, mut emptied) = (splices.len(), 0);
            for property in &description.properties {
                let items = || property.items.clone();
                let grows = added.iter().any(|(field, _)| *field == property.field);
                if !grows && !items().any(|item| dropped[item]) {
                    continue;
                }
                let survives = grows || items().any(|item| !dropped[item]);
                if let Some(element) = property.element.as_ref().filter(|_| survives) {
                    let gone = items().filter(|&item| dropped[item]);
                    splices.extend(gone.map(|item| (self.indented(&self.item_spans[item]), String::new())));
                    let last = &self.item_spans[property.items.end - 1];
                    let indent = &self.text[self.indented(last).start..last.start];
                    let new = added.extract_if(.., |(field, _)| *field == property.field);
                    let new =
                        new.map(|(_, item)| format!("{indent}<{element}>{}</{element}>", escape(&item)));
                    splices.push((last.end..last.end, new.collect()));
                } else {
                    let kept =
                        items().filter(|&item| !dropped[item]).map(|item| self.keywords.0[item].clone());
                    moved.extend(kept.filter(|(_, item)| !item.trim().is_empty()));
                    splices.push((self.indented(&property.span), String::new()));
                    emptied += 1;
                }
            }
            if emptied > 0 && emptied == description.properties.len() && !description.has_other_content {
                splices.truncate(before);
                splices.push((self.indented(&description.span), String::new()));
            }
        }
        moved.append(&mut added);
        if !moved.is_empty() {
            splices.push(self.append(&moved));
        }
        splices.sort_by_key(|(span, _)| (span.start, span.end));

        let (mut edited, mut done) = (String::new(), 0);
        for (span, replacement) in splices {
            edited += &self.text[done..span.start];
            edited += &replacement;
            done = span.end;
        }
        edited + &self.text[done..]
    }

    /// A splice that puts `items` in a description of their own, after the others.
    fn append(&self, items: &[(Field, String)]) -> (Range<usize>, String) {
        let (mut namespaces, mut body) = (String::new(), String::new());
        for field in FIELDS.into_iter().filter(|field| items.iter().any(|item| item.0 == *field)) {
            let (namespace, prefix, name) = field.name();
            let list = if field == Field::TagsList { "Seq" } else { "Bag" };
            namespaces += &format!("\n    xmlns:{prefix}=\"{namespace}\"");
            body += &format!("\n   <{prefix}:{name}>\n    <rdf:{list}>");
            for (_, item) in items.iter().filter(|item| item.0 == field) {
                body += &format!("\n     <rdf:li>{}</rdf:li>", escape(item));
            }
            body += &format!("\n    </rdf:{list}>\n   </{prefix}:{name}>");
        }
        let description = format!("\n  {}{namespaces}>{body}\n  </rdf:Description>", self.opening);
        let root = &self.text[self.root.clone()];
        match root.rfind("</") {
            Some(close) => {
                let end = self.root.start + root[..close].trim_ascii_end().len();
                (end..end, description)
            }
            None => {
                let name = self.name_at(self.root.clone());
                (self.root.end - 2..self.root.end, format!(">{description}\n </{name}>"))
            }
        }
    }
}

/// An item's text, whether plain or qualified.
fn text_of(item: Node) -> String {
    if let Some(value) = item.attribute((RDF, "value")) {
        return value.to_owned();
    }
    let value = item.descendants().find(|node| node.has_tag_name((RDF, "value"))).unwrap_or(item);
    value.children().filter(Node::is_text).filter_map(|node| node.text()).collect()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn nests_too_deep(mut text: &str) -> bool {
    let mut depth = 0_usize;
    while let Some((_, tag)) = text.split_once('<') {
        text = tag;
        let unparsed = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")];
        if let Some((open, close)) = unparsed.into_iter().find(|(open, _)| tag.starts_with(open)) {
            text = tag[open.len()..].split_once(close).map_or("", |(_, rest)| rest);
        } else if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else {
            let mut quote = None;
            let end = tag.bytes().position(|byte| {
                if matches!(byte, b'"' | b'\'') && quote.is_none_or(|open| open == byte) {
                    quote = quote.xor(Some(byte));
                }
                byte == b'>' && quote.is_none()
            });
            let Some(end) = end else { return false };
            depth += usize::from(!tag[..end].ends_with('/'));
            text = &tag[end..];
            if depth > DEEPEST {
                return true;
            }
        }
    }
    false
}
