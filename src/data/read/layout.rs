//! Telling `user item item …` from `user item weight`.

use std::sync::LazyLock;

use super::columns;
use super::dates::is_time;
use super::names::{ITEM, RATING, TIME, USER};
use super::numbers::any_number;
use crate::data::table::{Evidence, Header, NEXT, STOP, Separator, Sheet};
use crate::data::{DataOptions, Ids, Layout, Source};
use crate::{Message, Result, option_as};

/// The way out of any doubt about the layout.
pub(super) static NAME_LAYOUT: LazyLock<String> = LazyLock::new(|| {
    let (lists, pairs) = (option_as("layout", "lists"), option_as("layout", "pairs"));
    format!("pass {lists} if rows are `user item item …`, or {pairs} if they are `user item weight`")
});
/// How many rows show what kind of value a column holds.
const SAMPLE: usize = 1000;
/// A row of more values than this is a list.
const WIDEST_PAIR: usize = 6;

/// Opens a table of interactions.
pub(super) fn open<'a>(sources: &'a [Source], options: &DataOptions) -> Result<Sheet<'a>> {
    let evidence = |names: &[String]| match (
        USER.is_in(names, options.user_column.as_deref()),
        ITEM.is_in(names, options.item_column.as_deref()),
    ) {
        (true, true) => Evidence::Plain,
        (false, false) if !RATING.is_in(names, None) && !TIME.is_in(names, None) => Evidence::None,
        _ => Evidence::Some,
    };
    Sheet::open(sources, &Header { present: options.header, evidence: &evidence }, options.encoding.as_deref())
}

/// Rows of one width in which users repeat are pairs; one row for each user is a list. `sibling` is the layout of
/// the training file, which settles a test file with one row for each user. The reader checks the remaining rows.
pub(super) fn detect(
    sheet: &Sheet,
    sibling: Option<Layout>,
    options: &DataOptions,
    notes: &mut Vec<Message>,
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
    if verdict == Some(Layout::Lists) && sibling.is_none() && has_measures_after_items(sheet)? {
        return Err(sheet.error(format!("rows differ in width, but seem to end in ratings or times; {}", *NAME_LAYOUT)));
    }
    match (verdict.or(sibling), width) {
        (Some(layout), _) => Ok(layout),
        (None, None | Some(2)) => Ok(Layout::Lists),
        (None, Some(width)) if could_be_pairs => {
            Err(sheet.error(format!("every row has {width} values and no user repeats; {}", *NAME_LAYOUT)))
        }
        (None, Some(_)) => {
            notes.push(
                format!(
                    "{}: read as `user item item …`; if the third value is a weight, pass {}",
                    sheet.name,
                    option_as("layout", "pairs")
                )
                .into(),
            );
            Ok(Layout::Lists)
        }
    }
}

/// Whether the user named a column, which only a table of pairs has.
pub(super) fn names_columns(options: &DataOptions) -> bool {
    let flags = [
        &options.user_column,
        &options.item_column,
        &options.rating_column,
        &options.time_column,
        &options.event_column,
    ];
    flags.into_iter().flatten().any(|name| !columns::is_none(name))
}

/// Whether rows that differ in width are pairs of which some lack a last value: what follows the items is mostly
/// times, fractions or small ratings, and the items are not.
fn has_measures_after_items(sheet: &Sheet) -> Result<bool> {
    let mut columns: [Vec<String>; WIDEST_PAIR] = Default::default();
    let mut is_narrow = true;
    sheet.scan(&[], |row| {
        is_narrow = row.len() <= WIDEST_PAIR;
        columns.iter_mut().zip(row.texts()).for_each(|(column, text)| column.push(text.into()));
        if is_narrow && columns[0].len() < SAMPLE { NEXT } else { STOP }
    })?;
    columns.iter_mut().for_each(|column| column.retain(|text| !text.is_empty()));
    let is_measure = |text: &String| is_time(text) || (text.contains('.') && any_number(text).is_some());
    let is_small = |text: &String| any_number(text).is_some_and(|number| number <= 5.0);
    let count = |column: &[String], test: &dyn Fn(&String) -> bool| column.iter().filter(|text| test(text)).count();
    let [_, items, after @ ..] = &columns;
    let measures = count(items, &is_measure) == 0 && after.iter().any(|it| 2 * count(it, &is_measure) > it.len());
    let ratings = after[0].len() >= 3 && after[0].iter().all(is_small) && 2 * count(items, &is_small) < items.len();
    Ok(is_narrow && (measures || ratings))
}
