//! What stored work was begun with, and so what may continue it.

use serde::{Deserialize, Serialize};

use super::Summary;
use super::folder::Folder;
use crate::data::Dataset;
use crate::train::{Config, Plan};
use crate::{Error, Result};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The release, settings and data that a training or a search began with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    #[serde(default = "first_release")]
    pub version: String,
    pub config: Config,
    pub fingerprint: String,
}

/// The only release that did not record its number here.
fn first_release() -> String {
    "0.1.0".into()
}

impl Origin {
    /// Of work that begins now.
    pub fn new(plan: &Plan, data: &Dataset) -> Origin {
        Origin { version: RELEASE.into(), config: plan.config.clone(), fingerprint: data.fingerprint() }
    }

    /// Of a finished run.
    pub fn of(Summary { version, config, fingerprint, .. }: &Summary) -> Origin {
        Origin { version: version.clone(), config: config.clone(), fingerprint: fingerprint.clone() }
    }

    /// Whether defaults may have changed since.
    pub fn is_another_release(&self) -> bool {
        self.version != RELEASE
    }

    /// The plan that continues this work, unless the data or the settings have changed. Work from another release keeps
    /// the defaults that it began with, so that the same command still continues it.
    pub fn continued(&self, folder: &Folder, plan: &Plan, data: &Dataset) -> Result<Plan> {
        let refuse = |what: String| {
            let path = folder.path.display();
            Err(Error::run(format!(
                "cannot resume {path}: {what}. Repeat the original command, or start again with --overwrite"
            )))
        };
        if self.fingerprint != data.fingerprint() {
            return refuse("the data has changed".into());
        }
        let plan = if self.is_another_release() { plan.with_defaults_from(&self.config, data)? } else { plan.clone() };
        // How the data was read does not matter if it is the same data, nor where the settings came from.
        let [was, now] = [&self.config, &plan.config]
            .map(|config| serde_json::json!(Config { data: Default::default(), preset: None, ..config.clone() }));
        match now.as_object().into_iter().flatten().find(|(key, value)| was[key] != **value) {
            Some((key, value)) => refuse(format!("the setting `{key}` has changed from {} to {value}", was[key])),
            None => Ok(plan),
        }
    }
}
