//! Curves as TensorBoard event files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use prost::Message;

use crate::rank::Metrics;
use crate::train::{Epoch, Event, Phase};
use crate::{Error, Result};

/// The fields of TensorFlow's `Event` message that scalars need.
#[derive(Message)]
struct Record {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Scalars>,
}

#[derive(Message)]
struct Scalars {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    value: Option<f32>,
}

/// Writes a training's losses and metrics where TensorBoard can follow them.
pub struct TensorBoard {
    folder: PathBuf,
    /// The event file, from the first figure on.
    file: Option<File>,
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

fn scalars<'a>(group: &'a str, metrics: &'a Metrics) -> impl Iterator<Item = (String, f64)> + 'a {
    metrics.0.iter().map(move |(name, value)| (format!("{group}/{name}"), *value))
}

impl TensorBoard {
    /// Curves that go into a new event file in `folder`.
    pub fn new(folder: PathBuf) -> TensorBoard {
        TensorBoard { folder, file: None }
    }

    /// Adds whatever figures `event` has.
    pub fn add(&mut self, event: &Event) -> Result<()> {
        let of_epoch = |group: &str, epoch: &Epoch| {
            let validation = epoch.validation.iter().flat_map(|metrics| scalars("validation", metrics));
            let total = [(format!("{group}/total"), epoch.loss)];
            (epoch.epoch, total.into_iter().chain(scalars(group, &epoch.losses)).chain(validation).collect::<Vec<_>>())
        };
        let (step, figures) = match event {
            Event::Epoch(epoch) => of_epoch("loss", epoch),
            Event::Refit { phase: Phase::Serve, epoch } => of_epoch("serve_loss", epoch),
            Event::Refit { epoch, .. } => of_epoch("refit_loss", epoch),
            Event::Result(outcome) => (outcome.best_epoch, scalars("test", &outcome.test).collect()),
            _ => return Ok(()),
        };
        let values = figures.into_iter().map(|(tag, value)| Scalar { tag, value: Some(value as f32) }).collect();
        let record = Record { step: step as i64, summary: Some(Scalars { values }), ..Record::default() };
        self.file().and_then(|file| append(file, record)).map_err(Error::io(&self.folder))
    }

    fn file(&mut self) -> io::Result<&mut File> {
        Ok(match &mut self.file {
            Some(file) => file,
            none => {
                fs::create_dir_all(&self.folder)?;
                let file = none
                    .insert(File::create_new(self.folder.join(format!("events.out.tfevents.{:.6}.recgraph", now())))?);
                append(file, Record { file_version: Some("brain.Event:2".into()), ..Record::default() })?;
                file
            }
        })
    }
}

/// Appends a TFRecord: a length and then the data, each followed by its masked CRC-32C.
fn append(file: &mut File, record: Record) -> io::Result<()> {
    let data = Record { wall_time: now(), ..record }.encode_to_vec();
    let length = (data.len() as u64).to_le_bytes();
    let crc = |bytes: &[u8]| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    file.write_all(&[&length[..], &crc(&length), &data, &crc(&data)].concat())
}
