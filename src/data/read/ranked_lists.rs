//! Reading another system's lists.

use std::path::Path;

use super::columns::{list, position};
use super::names::{ITEM, USER};
use super::numbers::plain_number;
use crate::Result;
use crate::data::Source;
use crate::data::table::{Evidence, Header, Sheet};

/// Hands `take` the user, the rank and the item of each row of a table with those columns.
pub(crate) fn read_ranked_lists(path: &Path, mut take: impl FnMut(&str, f64, &str)) -> Result<()> {
    let sources = [Source::from(path)];
    let evidence = |names: &[String]| position(names, "rank").map_or(Evidence::None, |_| Evidence::Plain);
    let sheet = Sheet::open(&sources, &Header { present: None, evidence: &evidence }, None)?;
    let columns = [USER.find(&sheet, None, &[])?, position(&sheet.columns, "rank"), ITEM.find(&sheet, None, &[])?];
    let [Some(user), Some(rank), Some(item)] = columns else {
        return Err(
            sheet.error(format!("lists need the columns user, rank and item, but it has {}", list(&sheet.columns)))
        );
    };
    sheet.read(&[user, rank, item], None, |row| {
        let place = row.text(rank);
        let place = plain_number(&place).ok_or_else(|| row.error(format!("the rank {place:?} is not a number")))?;
        take(&row.text(user), place, &row.text(item));
        Ok(())
    })?;
    Ok(())
}
