//! Where a ledger's records are on the host.

use kst_core::AbsPath;
use kst_host::{Digest, Reach};
use kst_world::{Failure, HostConnection, Record};

use super::format::{Contents, Intent, Summary};

const INTENT: &str = "made-";

/// The directory of one project's ledger.
#[derive(PartialEq, Eq)]
pub(super) struct Folder(pub AbsPath);

impl Folder {
    pub fn of(connection: &HostConnection, project: Option<&str>) -> Self {
        let key = Digest::of(project.unwrap_or_default());
        Self(
            connection
                .state_dir
                .join(format!("ledger/{:.32}", key.to_string())),
        )
    }

    pub fn summary(&self) -> Record<Summary> {
        Record::at(self.0.join("summary.json"))
    }

    pub fn contents(&self) -> Record<Contents> {
        Record::at(self.0.join("things.json"))
    }

    /// Named after its content, so that no intent replaces another.
    pub fn intent(&self, intent: &Intent) -> Record<Intent> {
        let name = Digest::of(serde_json::to_vec(intent).unwrap_or_default()).to_string();
        Record::at(self.0.join(format!("{INTENT}{name:.16}.json")))
    }

    /// The contents, and the records of what runs were about to create when they were killed.
    pub async fn read(
        &self,
        connection: &HostConnection,
    ) -> Result<(Option<Contents>, Vec<(AbsPath, Intent)>), Failure> {
        let (contents, listing) = tokio::try_join!(
            self.contents().fetch_one(connection),
            connection.list(&self.0, Reach::Children)
        )?;
        let stem = self.0.join(INTENT);
        let paths = listing
            .into_iter()
            .map(|listed| listed.path)
            .filter(|path| path.as_bytes().starts_with(stem.as_bytes()));
        let records: Vec<_> = paths.map(Record::at).collect();
        let mut intents = Vec::new();
        for (record, intent) in records
            .iter()
            .zip(Record::fetch_sound(&records, connection).await?)
        {
            intents.extend(intent?.map(|intent| (record.path.clone(), intent)));
        }
        Ok((contents, intents))
    }
}
