//! The flags that say how labels are to be read, for what a file leaves open.

use tagmill_corpus::TextSource;
use tagmill_corpus::labels::{Carrier, Options};

#[derive(Clone, Copy, clap::ValueEnum)]
enum LabelKind {
    /// Words or phrases, kept as typed
    Tags,
    /// Sentences about the image, or the text around it
    Captions,
    /// Search queries after which the image was clicked
    Clicks,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reading labels")]
pub struct LabelOptions {
    /// The column that names the images: a name, or a number from 1
    #[arg(long, value_name = "COLUMN")]
    image_column: Option<String>,
    /// A column that holds labels; may be repeated
    #[arg(long, value_name = "COLUMN")]
    label_column: Vec<String>,
    /// What stands between the tags in one cell
    #[arg(long, value_name = "CHARACTER")]
    tag_separator: Option<char>,
    /// What kind of text the labels are
    #[arg(long, value_name = "KIND")]
    labels_are: Option<LabelKind>,
    /// Where the images of a folder carry their labels: sidecars, keywords or folders
    #[arg(long, value_name = "PLACE")]
    labels_from: Option<Carrier>,
}

impl From<LabelOptions> for Options {
    fn from(flags: LabelOptions) -> Self {
        let labels_are = flags.labels_are.map(|kind| match kind {
            LabelKind::Tags => TextSource::Tag,
            LabelKind::Captions => TextSource::Caption,
            LabelKind::Clicks => TextSource::Click,
        });
        let LabelOptions { image_column, label_column, tag_separator, labels_from, .. } = flags;
        Self { image_column, label_columns: label_column, tag_separator, labels_are, labels_from }
    }
}
