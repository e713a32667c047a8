//! Telling `user item item …` from `user item weight`, and the columns of the latter.

use super::columns::{self, ITEM, LABEL, QUANTITY, RATING, Role, TIME, USER, list, plain, quoted};
use super::numbers::{any_number, is_missing};
use crate::Result;
use crate::data::table::{Evidence, Header, NEXT, STOP, Separator, Sheet};
use crate::data::{DataOptions, Ids, Layout, Source};

/// The way out of any doubt about the layout.
pub(super) const NAME_LAYOUT: &str =
    "pass --layout lists if rows are `user item item …`, or --layout pairs if they are `user item weight`";
/// How many rows show what kind of value a column holds.
const SAMPLE: usize = 1000;
/// No rating or quantity is this large, and no Unix time since 1973 is smaller.
const LEAST_TIMESTAMP: f64 = 1e8;

/// Opens a table of interactions.
pub(super) fn open<'a>(source: &'a Source, options: &DataOptions) -> Result<Sheet<'a>> {
    let evidence = |names: &[String]| match (
        USER.is_in(names, options.user_column.as_deref()),
        ITEM.is_in(names, options.item_column.as_deref()),
    ) {
        (true, true) => Evidence::Plain,
        (false, false) if !RATING.is_in(names, None) && !TIME.is_in(names, None) => Evidence::None,
        _ => Evidence::Some,
    };
    Sheet::open(source, &Header { present: options.header, evidence: &evidence })
}

/// Rows of one width in which users repeat are pairs; one row for each user is a list. `sibling` is the layout of
/// the training file, which settles a test file with one row for each user. The reader checks the remaining rows.
pub(super) fn detect(
    sheet: &Sheet,
    sibling: Option<Layout>,
    options: &DataOptions,
    notes: &mut Vec<crate::Message>,
) -> Result<Layout> {
    if let Some(layout) = options.layout {
        return Ok(layout);
    } else if sheet.has_header || names_columns(options) || sibling == Some(Layout::Pairs) {
        return Ok(Layout::Pairs);
    }
    let (mut users, mut width, mut verdict) = (Ids::default(), None, None);
    let (mut thirds, mut all_small, mut has_measures) = (Ids::default(), true, false);
    sheet.scan(&[], |row| {
        let known = users.len();
        if row.len() < 2 {
            return NEXT;
        } else if *width.get_or_insert(row.len()) != row.len() {
            verdict = Some(Layout::Lists);
        } else if (users.insert(&row.text(0)) as usize) < known || known > crate::data::limits::MAX_NODES {
            verdict = Some(Layout::Pairs);
        } else if known < SAMPLE {
            thirds.insert(&row.text(2));
            all_small &= any_number(&row.text(2)).is_some_and(|number| number <= 5.0);
            has_measures |= row.texts().skip(2).any(|text| text.contains(['.', ':']) || is_time(&text));
        }
        if verdict.is_some() { STOP } else { NEXT }
    })?;
    let could_be_pairs = all_small || has_measures || thirds.len() == 1 || sheet.separator() != Some(Separator::Spaces);
    match (verdict.or(sibling), width) {
        (Some(layout), _) => Ok(layout),
        (None, None | Some(2)) => Ok(Layout::Lists),
        (None, Some(width)) if could_be_pairs => {
            Err(sheet.error(format!("every row has {width} values and no user repeats; {NAME_LAYOUT}")))
        }
        (None, Some(_)) => {
            notes.push(
                format!(
                    "{}: read as `user item item …`; if the third value is a weight, pass --layout pairs",
                    sheet.name
                )
                .into(),
            );
            Ok(Layout::Lists)
        }
    }
}

/// Whether the user named a column, which only a table of pairs has.
fn names_columns(options: &DataOptions) -> bool {
    let flags = [&options.user_column, &options.item_column, &options.rating_column, &options.time_column];
    flags.into_iter().flatten().any(|name| !columns::is_none(name))
}

/// Whether `text` is a Unix time, or has the digits and marks of a date.
fn is_time(text: &str) -> bool {
    match any_number(text) {
        Some(number) => number >= LEAST_TIMESTAMP,
        None => text.starts_with(|c: char| c.is_ascii_digit()) && text.matches(['-', '/', '.', ' ']).count() >= 2,
    }
}

/// Where a table of pairs keeps what.
pub(super) struct PairColumns {
    pub user: usize,
    pub item: usize,
    /// What `--min-rating` applies to.
    pub rating: Option<usize>,
    /// Whether a `rating` of 0 marks a pair that did not happen, and not one that the user disliked.
    pub is_label: bool,
    /// A quantity beside the rating, which must also be above 0.
    pub quantity: Option<usize>,
    pub time: Option<usize>,
}

impl PairColumns {
    pub fn find(sheet: &Sheet, options: &DataOptions, notes: &mut Vec<crate::Message>) -> Result<PairColumns> {
        let required = |role: &Role, given: &Option<String>, default: usize, taken: Option<usize>| {
            let by_position =
                || (!sheet.has_header).then_some(if taken == Some(default) { 1 - default } else { default });
            let found = role.find(sheet, given.as_deref(), &[taken])?.or_else(by_position);
            found.filter(|&at| at < sheet.columns.len()).ok_or_else(|| {
                let (what, names) = (role.what, list(&sheet.columns));
                let could_be_data = sheet.has_header && sheet.separator().is_some();
                let hint = if could_be_data { ", or pass --header false if that row is data" } else { "" };
                let way_out = "name the columns with --user-column and --item-column";
                sheet.error(format!("no {what} column among {names}; {way_out}{hint}"))
            })
        };
        let given_item =
            options.item_column.as_deref().map(|name| columns::named(sheet, ITEM.flag, name)).transpose()?;
        let user = required(&USER, &options.user_column, 0, given_item)?;
        let item = required(&ITEM, &options.item_column, 1, Some(user))?;
        if user == item {
            return Err(sheet.error("--user-column and --item-column name the same column"));
        }
        let ids = [Some(user), Some(item)];
        let time = TIME.find(sheet, options.time_column.as_deref(), &ids)?;
        let rating = RATING.find(sheet, options.rating_column.as_deref(), &ids)?;
        let mut found = PairColumns { user, item, rating, is_label: false, quantity: None, time };
        if !sheet.has_header {
            found.find_by_content(sheet, options)?;
        } else if options.rating_column.is_none() {
            found.quantity = QUANTITY.find(sheet, None, &ids)?;
            found.rating = rating.or_else(|| found.quantity.take());
            if found.rating.is_none() {
                found.rating = LABEL.find(sheet, None, &ids)?;
            }
        }
        found.is_label = match sheet.has_header {
            true => found.rating.is_some_and(|at| LABEL.is_in(&sheet.columns[at..=at], None)),
            // The benchmark files that hold sampled negatives have spaces or tabs, and no times.
            false => {
                found.time.is_none() && matches!(sheet.separator(), Some(Separator::Spaces | Separator::Char(b'\t')))
            }
        };
        let sounds_timely = |name: &&String| ["date", "time"].iter().any(|word| plain(name).contains(word));
        if found.time.is_none()
            && options.time_column.is_none()
            && let Some(name) = sheet.columns.iter().find(sounds_timely)
        {
            notes.push(
                format!("{}: {} is not used; to split by it, pass --time-column", sheet.name, quoted(name)).into(),
            );
        }
        Ok(found)
    }

    /// Without names, the first other column of times is the time, and the first other of numbers is the rating.
    fn find_by_content(&mut self, sheet: &Sheet, options: &DataOptions) -> Result<()> {
        // Each column's counts of these.
        const VALUES: usize = 0;
        const TIMES: usize = 1;
        const NUMBERS: usize = 2;
        let mut kinds = vec![[0; 3]; sheet.columns.len()];
        let mut rows = 0;
        sheet.scan(&[], |row| {
            for (kind, text) in kinds.iter_mut().zip(row.texts()).filter(|(_, text)| !is_missing(text)) {
                let counts = [true, is_time(&text), !is_time(&text) && any_number(&text).is_some()];
                kind.iter_mut().zip(counts).for_each(|(count, is)| *count += usize::from(is));
            }
            rows += 1;
            if rows < SAMPLE { NEXT } else { STOP }
        })?;
        let first_mostly = |kind: usize, columns: &PairColumns| {
            (0..kinds.len()).find(|&at| !columns.wanted().contains(&at) && 2 * kinds[at][kind] > kinds[at][VALUES])
        };
        if options.time_column.is_none() {
            self.time = first_mostly(TIMES, self);
        }
        if options.rating_column.is_none() {
            self.rating = first_mostly(NUMBERS, self);
        }
        let unexplained = kinds.get(2).is_some_and(|kind| kind[VALUES] > 2 * (kind[TIMES] + kind[NUMBERS]));
        if unexplained && options.layout.is_none() && options.rating_column.is_none() && !names_columns(options) {
            return Err(sheet.error(format!("users repeat, but the third value is no weight or time; {NAME_LAYOUT}")));
        }
        Ok(())
    }

    /// Each column in use, with its role.
    pub fn roles(&self) -> [(Option<usize>, &'static str); 5] {
        [
            (Some(self.user), USER.what),
            (Some(self.item), ITEM.what),
            (self.rating, if self.is_label { LABEL.what } else { RATING.what }),
            (self.quantity, QUANTITY.what),
            (self.time, TIME.what),
        ]
    }

    pub fn wanted(&self) -> Vec<usize> {
        self.roles().into_iter().filter_map(|(column, _)| column).collect()
    }
}
