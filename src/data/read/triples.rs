//! Reading a table of triples, and the links between its names and the items.

use std::collections::BTreeMap;

use super::columns::{list, quoted};
use super::graph::Graph;
use super::names::{HEAD, ITEM, RELATION, TAIL};
use super::placeholders::as_in;
use crate::data::knowledge::scoped;
use crate::data::table::{Evidence, FileName, Header, Row, Sheet};
use crate::data::{DataOptions, Dataset, FileSummary, Ids, ItemRecipe, KgIds, Knowledge, Source};
use crate::{Message, Result, option, option_as};

/// How much `names` look like the header of a table of triples.
pub(super) fn evidence(names: &[String]) -> Evidence {
    let head = HEAD.is_in(names, None) || ITEM.is_in(names, None);
    match (head, RELATION.is_in(names, None), TAIL.is_in(names, None)) {
        (true, true, true) => Evidence::Plain,
        (true, true, false) | (false, true, true) if names.len() == 3 => Evidence::Some,
        _ if HEAD.is_in(names, None) && TAIL.is_in(names, None) && names.len() == 3 => Evidence::Some,
        _ => Evidence::None,
    }
}

/// The columns of head, relation and tail: by name, and in that order for any without a usual name.
fn find_columns(sheet: &Sheet) -> Result<[usize; 3]> {
    if sheet.has_header && evidence(&sheet.columns) == Evidence::None {
        let names = list(&sheet.columns);
        return Err(sheet.error(format!(
            "a graph's columns are head, relation and tail, not {names}; rename them, or pass a table with a column \
             for each attribute with {}",
            option("items")
        )));
    }
    let (relation, tail) = (RELATION.find(sheet, None, &[])?, TAIL.find(sheet, None, &[])?);
    let named =
        [HEAD.find(sheet, None, &[])?.or_else(|| ITEM.candidates(&sheet.columns).first().copied()), relation, tail];
    let mut others = (0..).filter(|&at| !named.contains(&Some(at)));
    Ok(named.map(|column| column.or_else(|| others.next()).unwrap_or_default()))
}

/// Visits the head, relation and tail of each complete row.
pub(super) fn for_each(
    sheet: &Sheet,
    notes: &mut Vec<Message>,
    mut visit: impl FnMut(&Row, [&str; 3]) -> Result<()>,
) -> Result<FileSummary> {
    let columns = find_columns(sheet)?;
    let mut incomplete = 0;
    let rows = sheet.read(&columns, None, |row| {
        let has_extras = !sheet.has_header && row.texts().skip(3).any(|text| !text.is_empty());
        if has_extras || columns.iter().any(|&column| column >= row.len()) {
            return Err(row.error(format!("expected head, relation and tail, but the row's width is {}", row.len())));
        }
        let [head, relation, tail] = columns.map(|column| row.text(column));
        if head.is_empty() || relation.is_empty() || tail.is_empty() {
            incomplete += 1;
            return Ok(());
        }
        visit(row, [&head, &relation, &tail])
    })?;
    let roles = columns.into_iter().zip([HEAD.what, RELATION.what, TAIL.what]);
    let mut summary = sheet.summary("knowledge graph", rows, sheet.uses(roles));
    summary.warn(incomplete, "rows without a head, a relation or a tail", notes);
    Ok(summary)
}

impl ItemRecipe {
    /// The item ids that `name` stands for at one end of a triple, whether or not those items have a row.
    pub(super) fn item_ids<'a>(&'a self, name: &'a str, is_tail: bool) -> impl Iterator<Item = &'a str> {
        let can_be_item = !(is_tail && self.kg_ids == Some(KgIds::Separate));
        let linked = self.links.get(name).into_iter().flatten().map(String::as_str);
        linked.chain(self.links.is_empty().then_some(name)).filter(move |_| can_be_item)
    }
}

/// Opens a table of triples.
pub(super) fn open<'a>(sources: &'a [Source], options: &DataOptions) -> Result<Sheet<'a>> {
    Sheet::open(sources, &Header { present: None, evidence: &evidence }, options.encoding.as_deref())
}

/// Adds the triples of `sheet` to `graph`. `unfiltered` has every item that was read, with a row or not.
pub(super) fn read(
    sheet: &Sheet,
    link: &[Source],
    unfiltered: &Ids,
    options: &DataOptions,
    graph: &mut Graph,
    data: &mut Dataset,
) -> Result<()> {
    let link = Some(link).filter(|link| !link.is_empty());
    let name = FileName::of(&sheet.name);
    let is_kgcl = (&*name.stem, &*name.extension) == ("kg", "txt") && link.is_none();
    let ids = options.kg_ids.unwrap_or(if is_kgcl { KgIds::Separate } else { KgIds::Shared });
    data.recipe.kg_ids = Some(ids);
    let link_summary = link.map(|link| read_links(link, options, &data.items, &mut data.recipe.links)).transpose()?;

    let highest_item = unfiltered.iter().filter_map(|id| id.parse::<u64>().ok()).max();
    let could_be_item =
        |id: &str| unfiltered.index(id).is_some() || id.parse().is_ok_and(|number: u64| Some(number) <= highest_item);
    let (mut ends, mut first_head, mut matches) = ([Vec::new(), Vec::new()], None, false);
    let mut summary = for_each(sheet, &mut data.notes, |row, [head, relation, tail]| {
        first_head.get_or_insert_with(|| head.to_owned());
        if options.kg_ids.is_none() && is_kgcl && !could_be_item(head) {
            return Err(row.error(format!(
                "heads in a kg.txt are items, but {} is none; pass {} if heads and tails have one id \
                 space, or {} if tails have their own",
                quoted(head),
                option_as("kg_ids", "shared"),
                option_as("kg_ids", "separate")
            )));
        }
        for (nodes, (name, is_tail)) in ends.iter_mut().zip([(head, false), (tail, true)]) {
            // A tail such as `4.0` is more likely a value than the item 4.
            let find = |id: &str| data.items.index(&if is_tail { id.into() } else { as_in(&data.items, id.into()) });
            nodes.clear();
            nodes.extend(data.recipe.item_ids(name, is_tail).filter_map(find));
            matches |= !nodes.is_empty();
            if nodes.is_empty() {
                // An item without a row must not merge with the entity that has its number.
                let is_apart = ids == KgIds::Separate && !is_tail;
                nodes.push(if is_apart { graph.entity(&scoped("item", name)) } else { graph.entity(name) });
            }
        }
        let mut pairs = ends[0].iter().flat_map(|&head| ends[1].iter().map(move |&tail| (head, tail)));
        pairs.try_for_each(|(head, tail)| graph.add(&sheet.name, head, relation, tail))
    })?;
    summary.leave_out(graph.drop_repeats(), "repeats of a triple");
    summary.format += match ids {
        _ if link.is_some() => ", tied to items by the links",
        KgIds::Shared => ", one id space",
        KgIds::Separate => ", heads are items and tails are entities",
    };
    match first_head {
        None => data.notes.push(format!("{}: the file has no triples", sheet.name).into()),
        Some(head) if !matches => {
            return Err(sheet.error(format!(
                "the graph matches none of the items: it has ids such as {}, and they have ids such as {}; use the \
                 items' ids, or pass a table of item and entity with {}",
                quoted(&head),
                quoted(data.items.name(0)),
                option("link")
            )));
        }
        Some(_) => check_shape(sheet, graph.knowledge(), link.is_none() && options.kg_ids.is_none(), data)?,
    }
    data.files.push(summary);
    data.files.extend(link_summary);
    Ok(())
}

/// Catches columns in another order and, if the id spaces were `assumed`, values that equal item ids by chance.
fn check_shape(sheet: &Sheet, graph: &Knowledge, assumed: bool, data: &mut Dataset) -> Result<()> {
    let items = data.items.len();
    let mut is_tail = vec![false; items + graph.entities.len()];
    // For each relation, whether it has an entity and an item as a tail.
    let mut tail_kinds = vec![[false; 2]; graph.relations.len()];
    for triple in &graph.triples {
        is_tail[triple.tail as usize] = true;
        tail_kinds[triple.relation as usize][usize::from((triple.tail as usize) < items)] = true;
    }
    let (relations, tails) = (graph.relations.len(), is_tail.iter().filter(|&&is| is).count());
    if !sheet.has_header && relations > (2 * tails).max(20) {
        return Err(sheet.error(format!(
            "{relations} relations but only {tails} tails suggest another order of columns; add a header that names \
             head, relation and tail"
        )));
    }
    if let Some(relation) = tail_kinds.iter().position(|&kinds| assumed && kinds == [true; 2]) {
        let (name, relation) = (&sheet.name, quoted(graph.relations.name(relation as u32)));
        data.notes.push(
            format!(
                "{name}: some tails of {relation} have an item's id and are read as that item; if that is chance, pass \
             {}",
                option_as("kg_ids", "separate")
            )
            .into(),
        );
    }
    Ok(())
}

/// Reads a table of item and entity into `links`.
fn read_links(
    sources: &[Source],
    options: &DataOptions,
    items: &Ids,
    links: &mut BTreeMap<String, Vec<String>>,
) -> Result<FileSummary> {
    let evidence = |names: &[String]| match (ITEM.is_in(names, None), TAIL.is_in(names, None)) {
        (true, true) => Evidence::Plain,
        _ => Evidence::None,
    };
    let sheet = Sheet::open(sources, &Header { present: None, evidence: &evidence }, options.encoding.as_deref())?;
    let item = ITEM.candidates(&sheet.columns).first().copied().unwrap_or(0);
    let entity = TAIL.find(&sheet, None, &[])?.unwrap_or(usize::from(item == 0));
    let mut matches = false;
    let rows = sheet.read(&[item, entity], None, |row| {
        let (item, entity) = (as_in(items, row.text(item)), row.text(entity));
        if !item.is_empty() && !entity.is_empty() {
            matches |= items.index(&item).is_some();
            links.entry(entity.into()).or_default().push(item.into());
        }
        Ok(())
    })?;
    if !matches {
        let example = quoted(items.name(0));
        return Err(
            sheet.error(format!("no row links an item, such as {example}, to an entity; expected `item entity`"))
        );
    }
    links.values_mut().for_each(|items| {
        items.sort_unstable();
        items.dedup();
    });
    Ok(sheet.summary("links from items to the graph", rows, sheet.uses([(item, "item"), (entity, "entity")])))
}
