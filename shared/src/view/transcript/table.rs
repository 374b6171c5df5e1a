//! A table that fits.

use crate::view::paint::{Line, Tone};
use comfy_table::{CellAlignment, ContentArrangement, ContentLineStyle, LineStyle, Table, TableStyle};

/// With less room for each column, every row becomes a list.
const NARROWEST_COLUMN: usize = 12;
const RULES: TableStyle = TableStyle::new()
    .header_lines(ContentLineStyle::none().junction('│'))
    .header_separator(LineStyle::none().fill('─').junction('┼'))
    .content_lines(ContentLineStyle::none().junction('│'));

fn as_lists(header: &[String], rows: &[Vec<String>], width: usize) -> Vec<Line> {
    let field = |(name, value): (&String, &String)| {
        let lines = Line::new(Tone::Strong, format!("{name}: "))
            .and(Tone::Plain, value)
            .wrapped(width.saturating_sub(2));
        lines
            .into_iter()
            .enumerate()
            .map(|(at, line)| Line::new(Tone::Plain, if at == 0 { "" } else { "  " }).then(line))
    };
    rows.iter()
        .map(|row| header.iter().zip(row).flat_map(field).collect())
        .collect::<Vec<Vec<Line>>>()
        .join(&Line::default())
}

/// The first row is the header.
pub fn lines(rows: &[Vec<String>], alignments: &[CellAlignment], width: usize) -> Vec<Line> {
    let Some((header, rows)) = rows.split_first() else { return Vec::new() };
    let mut table = Table::new();
    table.load_style(RULES).set_header(header).add_rows(rows);
    let needed: usize =
        table.column_max_content_widths().iter().map(|it| usize::from(*it).min(NARROWEST_COLUMN) + 3).sum();
    if needed > width + 1 && !rows.is_empty() {
        return as_lists(header, rows, width);
    }
    table
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(u16::try_from(width).unwrap_or(u16::MAX));
    for (column, alignment) in table.column_iter_mut().zip(alignments) {
        column.set_cell_alignment(*alignment);
    }
    let mut tone = Tone::Strong;
    let draw = |text: String| {
        if tone == Tone::Strong && text.starts_with('─') {
            tone = Tone::Plain;
            return Line::new(Tone::Faint, text);
        }
        let mut cells = text.trim_end().split('│');
        let first = Line::new(tone, cells.next().unwrap_or_default());
        cells.fold(first, |line, cell| line.and(Tone::Faint, "│").and(tone, cell))
    };
    table.lines().map(draw).collect()
}
