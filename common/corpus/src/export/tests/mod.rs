mod files;
mod sidecars;

use super::{Destination, Format, Report, Result, Settings, Staged, Tag, Tagged, Writer};
use crate::labels::paths::on_s3;
use crate::labels::tests::Scene;
use crate::source::{Filter, Source};
use crate::{Locator, Name, Volume};

impl Scene {
    fn row(&self, name: &str, words: &[&str]) -> Tagged {
        let tag = |(word, rank): (&&str, u8)| Tag {
            word: (*word).into(),
            score: 0.94 / f32::from(rank),
            parents: Vec::new(),
        };
        let path = Name::from_path(self.path(name));
        let locator = on_s3(&path.0).unwrap_or(Locator::file(Volume::Local, path));
        Tagged {
            name: Name(name.into()),
            locator,
            tags: words.iter().zip(1..).map(tag).collect(),
            change: None,
        }
    }

    fn destination(&self, out: Option<&str>, format: Option<Format>) -> Result<Destination> {
        let images = Source::resolve(self.path("").as_os_str(), Filter::default()).unwrap();
        let out = out.map(|out| self.path(out));
        Destination::resolve(out.as_ref().map(|out| out.as_os_str()), format, false, &images)
    }

    async fn stage(&self, to: &Destination, rows: &[Tagged], settings: &Settings) -> Result<Staged> {
        let settings = Settings { bucket: Some(self.bucket.clone()), ..settings.clone() };
        to.check(&settings).await?;
        let mut writer = Writer::open(to, &settings, &self.volumes).await?;
        for chunk in rows.chunks(3) {
            writer.write(chunk).await?;
        }
        writer.stage().await
    }

    async fn export_with(
        &self,
        out: Option<&str>,
        format: Option<Format>,
        rows: &[Tagged],
        settings: &Settings,
    ) -> Result<Report> {
        self.stage(&self.destination(out, format)?, rows, settings).await?.commit().await
    }

    async fn export(&self, out: &str, rows: &[Tagged]) -> Result<Report> {
        self.export_with(Some(out), None, rows, &Settings::default()).await
    }
}
