//! Worksheets as text, so that titles and headers are found in them as in any other table.

use std::error::Error;
use std::io::{BufReader, BufWriter, Write};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::file::{File, too_much_text, unpacked_allowance};

/// Each visible worksheet that has a value, with tabs between its cells and a line for each of its rows.
pub(super) fn worksheets(file: &File) -> crate::Result<Vec<File<'static>>> {
    // The library panics on some damaged files.
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| convert(file)));
    let outcome = outcome.unwrap_or_else(|_| Err("the file is damaged".into()));
    outcome.map_err(|error| file.error(format!("this is no readable workbook ({error}); save it as .xlsx or CSV")))
}

fn convert(file: &File) -> Result<Vec<File<'static>>, Box<dyn Error>> {
    let handle = file.handle()?;
    let mut allowance = unpacked_allowance(handle.metadata()?.len());
    let mut workbook = Xlsx::new(BufReader::new(handle))?;
    let shown = workbook.sheets_metadata().iter();
    let shown = shown.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    let names: Vec<String> = shown.map(|sheet| sheet.name.clone()).collect();
    let mut worksheets = Vec::new();
    for name in &names {
        let mut out = BufWriter::new(tempfile::tempfile()?);
        let mut write = |text: &str| {
            allowance = allowance.checked_sub(text.len() as u64).ok_or_else(too_much_text)?;
            out.write_all(text.as_bytes())
        };
        let mut cells = workbook.worksheet_cells_reader(name)?;
        let (mut row, mut column, mut last_column, mut has_values) = (0, 0, 0, false);
        let repeat = |mark: &str, from: u32, to: u32| mark.repeat(to.saturating_sub(from).min(1 << 20) as usize);
        while let Some(cell) = cells.next_cell()? {
            let text = text(cell.get_value());
            if text.is_empty() {
                continue;
            }
            let (its_row, its_column) = cell.get_position();
            if its_row != row {
                // A worksheet stores no empty cells, but every row must be as wide as the header.
                write(&(repeat("\t", column, last_column) + &repeat("\n", row, its_row.max(row + 1))))?;
                (row, column) = (its_row, 0);
            }
            write(&repeat("\t", column, its_column))?;
            write(&format!("\"{}\"", text.replace('"', "\"\"").replace(['\n', '\r'], " ")))?;
            column = its_column;
            last_column = last_column.max(column);
            has_values = true;
        }
        write(&repeat("\t", column, last_column))?;
        if has_values {
            let name = if names.len() > 1 { format!("{}, sheet {name:?}", file.name) } else { file.name.clone() };
            worksheets.push(File::temporary(name, out.into_inner()?));
        }
    }
    Ok(worksheets)
}

/// A cell as a CSV export would write it. An error such as `#N/A` is no value.
fn text(cell: &DataRef) -> String {
    match cell {
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::DateTime(time) => match time.as_datetime().filter(|_| time.is_datetime()) {
            Some(date) => date.to_string(),
            None => time.as_f64().to_string(),
        },
        DataRef::Error(_) | DataRef::Empty => String::new(),
    }
}
