//! Vectors and ids for NumPy, faiss or a vector store.

use std::io::{self, Write};
use std::path::Path;

use npyz::WriterBuilder;

use super::folder::Folder;
use super::{Run, spreadsheet_safe};
use crate::{Error, Result};

const FILES: [&str; 5] = ["users.npy", "items.npy", "user_ids.json", "item_ids.json", "test.csv"];

impl Run {
    /// Writes `users.npy` and `items.npy` (float32), whose rows' dot products are the scores; the rows' ids, as
    /// `user_ids.json` and `item_ids.json`; and the held-out pairs, as `test.csv`. Existing files of those names are
    /// replaced only if `overwrite` is set.
    pub fn export(&self, path: impl AsRef<Path>, overwrite: bool) -> Result<()> {
        let folder = Folder::lock(path.as_ref())?;
        if let Some(name) = FILES.iter().find(|name| !overwrite && folder.has(name)) {
            let path = folder.path.display();
            return Err(Error::run(format!("{path} already has {name}; choose another --out, or pass --overwrite")));
        }
        let [users, items, user_ids, item_ids, test] = FILES;
        folder.together(|| {
            for (name, ids_name, ids, vectors) in [
                (users, user_ids, self.users(), self.user_vectors()),
                (items, item_ids, self.items(), self.item_vectors()),
            ] {
                folder.write(name, |out| {
                    let options =
                        npyz::WriteOptions::new().default_dtype().shape(&[ids.len() as u64, self.dim() as u64]);
                    let mut array = options.writer(out).begin_nd()?;
                    array.extend(vectors.iter().copied())?;
                    array.finish()
                })?;
                folder.write(ids_name, |out| Ok(serde_json::to_writer(out, ids)?))?;
            }
            folder.write(test, |out| self.write_test_pairs(out)).map(drop)
        })
    }

    fn write_test_pairs(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(out);
        table.write_record(["user", "item"])?;
        for (user, item) in self.split.test.iter() {
            table.write_record(
                [self.users().name(user), self.items().name(item)].map(|id| spreadsheet_safe(id).into_owned()),
            )?;
        }
        table.flush()
    }
}
