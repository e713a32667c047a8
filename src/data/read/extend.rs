//! Adding rows to a data set. What it already holds is entered as rows too, and all are settled together.

use super::assemble::assemble;
use super::folder::Files;
use super::graph::Graph;
use super::interactions::{Part, Reading};
use super::item_table::ItemTable;
use super::ledger::{Act, Deed, EVERY_UNIT, Entry};
use super::settle::known;
use super::{titles, triples};
use crate::data::tallies::Return;
use crate::data::{Added, DataOptions, Dataset, Pairs, Source, TimeUnit, Timed};
use crate::{Error, Result};

impl Dataset {
    /// This data set with `more` interactions among its training pairs, and with the titles, facts and attributes in
    /// `items`, which is an item table or a table of triples. Both are read as the first files were, with the same
    /// `options`, though `min_count` filters nothing.
    ///
    /// Users, items, relations, entities and kinds keep their indices. Rows that were added before change nothing.
    /// The result can differ from `self` while [`Added`] is all zeros, as after a partial return or a new price.
    pub fn extended(&self, more: Source, items: Option<Source>, options: &DataOptions) -> Result<(Dataset, Added)> {
        let first = &self.recipe;
        let options = &DataOptions { kg: None, items: None, link: None, kg_ids: first.kg_ids, ..options.clone() };
        let mut files = Files::of(more, options)?;
        if let Some(held_out) = files.validation.first().or(files.test.first()) {
            let name = held_out.name();
            return Err(Error::data(format!("{name}: an update takes no split; pass the file of new rows itself")));
        }
        files.items = items.map_or(files.items, |items| vec![items]);

        let title_column = options.title_column.as_deref();
        let title_column = title_column.filter(|name| first.id_column.is_none() || super::columns::is_none(name));
        let mut reading = Reading::of(self, [&files.train, &[], &[]], title_column, options)?;
        let new = reading.parts[0].take().expect("one table was read");
        reading.parts = self.with_rows(new)?;
        let line_titles = reading.ledger.titles();

        let open = |sources| super::new_items::open(sources, first, &self.knowledge, options.encoding.as_deref());
        let (mut graph_sheet, mut catalogue) = (None, None);
        match Some(&files.items[..]).filter(|sources| !sources.is_empty()).map(open).transpose()? {
            Some((sheet, true)) => graph_sheet = Some(sheet),
            Some((sheet, false)) if first.id_column.is_some() => catalogue = Some(ItemTable::like_first(sheet, first)?),
            Some((sheet, false)) => catalogue = Some(ItemTable::against(sheet, &reading)?),
            None => {}
        }
        let listed =
            catalogue.as_ref().filter(|_| !options.no_unbought).map(|it| it.list(&mut reading.ledger)).transpose()?;
        let (mut data, unfiltered) = assemble(reading, &listed.unwrap_or_default(), None)?;

        data.titles.clone_from(&self.titles);
        data.attributes = self.attributes.clone();
        let mut graph = Graph::extending(self, &data);
        if let Some(sheet) = graph_sheet.filter(|_| !options.no_kg) {
            triples::read(&sheet, &[], &unfiltered, options, &mut graph, &mut data)?;
        }
        graph.describe(&mut data);
        if let Some(catalogue) = catalogue {
            match first.id_column {
                Some(_) => catalogue.read_more(&mut graph, &mut data)?,
                None => catalogue.read_first(options, !options.no_kg, &mut graph, &mut data)?,
            }
        }
        titles::finish(line_titles, &mut graph, &mut data)?;
        data.attributes.sort();
        data.knowledge = graph.finish();
        data.files.extend(files.unread);
        data.notes.extend(files.notes);

        let added = data.added_to(self);
        let is_again = data.files.first().map(|file| &file.name) == self.files.first().map(|file| &file.name);
        let account = (
            std::mem::replace(&mut data.notes, self.notes.clone()),
            std::mem::replace(&mut data.files, self.files.clone()),
        );
        if !is_again || data != *self {
            (data.notes, data.files) = account;
        }
        Ok((data, added))
    }

    /// The training, validation and test pairs as rows, with those rows of `new` that were not counted before.
    fn with_rows(&self, mut new: Part) -> Result<[Option<Part>; 3]> {
        let times = self.times.iter().flat_map(|times| [&times.train, &times.validation, &times.test]).flatten();
        let latest = self.tallies.latest.unwrap_or_else(|| times.copied().fold(f64::NEG_INFINITY, f64::max));
        self.align_times(&mut new, latest)?;

        let supplied = [Some(&self.train), self.validation.as_ref(), self.test.as_ref()];
        let mut parts = supplied.map(|pairs| pairs.map(|_| Part::default()));
        let mut add = |part: usize, entry| parts[part].get_or_insert_default().entries.push(entry);
        for Entry { user, item, mut deed } in new.entries {
            let part = supplied.iter().position(|pairs| pairs.is_some_and(|pairs| pairs.contains(user, item)));
            let returned = self.tallies.returned_pair(user, item).map(|pair| pair.returned.unwrap_or(latest));
            let counted_until = part.map(|_| latest).or(returned);
            // A pair that is not here, such as one that was held out, is counted afresh, with all of its returns.
            let is_counted =
                || counted_until.is_some() && self.tallies.has(Return { user, item, time: known(deed.time) });
            match deed.act {
                Act::Like if counted_until.is_some_and(|until| deed.time <= until) => deed.units = 0.0,
                Act::Return if is_counted() => continue,
                // An order that was counted is exported again, now as refunded.
                Act::Void if !is_counted() && part.is_some() && self.time_of(user, item) == deed.time => {
                    add(part.unwrap_or(0), Entry { user, item, deed: Deed { act: Act::Return, ..deed } });
                }
                _ => {}
            }
            add(part.unwrap_or(0), Entry { user, item, deed });
        }

        let earlier = |act, time, units| Deed { act, time, units, ..Deed::LIKE };
        let users = 0..self.users.len() as u32;
        for (at, part) in self.parts().into_iter().enumerate() {
            for (user, Timed { item, time }) in
                users.clone().flat_map(|user| part.history(user).map(move |it| (user, it)))
            {
                add(at, Entry { user, item, deed: earlier(Act::Like, time, self.tallies.units(user, item)) });
            }
        }
        for pair in &self.tallies.returned {
            let [bought, returned] = [pair.bought, pair.returned].map(|time| time.unwrap_or(f64::NEG_INFINITY));
            for deed in [earlier(Act::Like, bought, 1.0), earlier(Act::Return, returned, EVERY_UNIT)] {
                add(0, Entry { user: pair.user, item: pair.item, deed });
            }
        }
        for (user, item) in self.disliked.iter() {
            add(0, Entry { user, item, deed: earlier(Act::Low, f64::NEG_INFINITY, 0.0) });
        }
        for (kind, evidence) in self.evidence.iter().enumerate() {
            for (user, Timed { item, time }) in
                users.clone().flat_map(|user| evidence.events.of(user).map(move |it| (user, it)))
            {
                add(0, Entry { user, item, deed: Deed { kind: kind as u8, ..earlier(Act::Evidence, time, 0.0) } });
            }
        }
        parts[0].get_or_insert_default().summary = new.summary;
        Ok(parts)
    }

    /// Puts the times of `new` in this data set's unit. Rows without one are as recent as its `latest`.
    fn align_times(&self, new: &mut Part, latest: f64) -> Result<()> {
        let own = self.recipe.time_unit;
        let scale = match new
            .time_unit
            .filter(|_| self.times.is_some())
            .map(|unit| (unit, own.per_second(), unit.per_second()))
        {
            Some((_, Some(own), Some(theirs))) => own / theirs,
            Some((unit, ..)) if unit != own && (unit == TimeUnit::Dates || own == TimeUnit::Dates) => {
                let (name, example) = (&new.summary.name, self.describe_time(latest));
                return Err(Error::data(format!("{name}: write the times as the first files did, such as {example}")));
            }
            _ => 1.0,
        };
        for Entry { deed, .. } in &mut new.entries {
            deed.time = if self.times.is_some() && deed.time.is_finite() { deed.time * scale } else { latest };
        }
        Ok(())
    }

    fn added_to(&self, base: &Dataset) -> Added {
        let supplied =
            |data: &Dataset| [data.validation.as_ref(), data.test.as_ref()].map(|it| it.map_or(0, Pairs::len));
        let total = |data: &Dataset| data.train.len() + supplied(data).iter().sum::<usize>();
        let evidence = |data: &Dataset| data.evidence.iter().map(|kind| kind.events.pairs.len()).sum::<usize>();
        let pairs = self.train.iter().filter(|&(user, item)| !base.train.contains(user, item)).count();
        Added {
            pairs,
            users: self.users.len() - base.users.len(),
            items: self.items.len() - base.items.len(),
            evidence: evidence(self) - evidence(base),
            cancelled: total(base) + pairs - total(self),
            facts: self.knowledge.triples.len().saturating_sub(base.knowledge.triples.len()),
        }
    }
}
