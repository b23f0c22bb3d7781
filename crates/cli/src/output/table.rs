//! Columns of text.

use anstyle::Style;
use nightmend_core::text::one_line;
use unicode_width::UnicodeWidthStr;

use super::{DIM, paint};

pub struct Cell(String, Style);

impl Cell {
    pub fn plain(text: impl ToString) -> Self {
        Self::styled(text, Style::new())
    }

    pub fn styled(text: impl ToString, style: Style) -> Self {
        Self(one_line(&text.to_string(), 700), style)
    }
}

pub fn table(headers: &[&str], mut rows: Vec<Vec<Cell>>) -> String {
    if !headers.is_empty() {
        rows.insert(0, headers.iter().map(|header| Cell::styled(header, DIM)).collect());
    }
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.0.width()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let mut text = String::new();
    for row in &rows {
        let used = row.iter().rposition(|cell| !cell.0.is_empty()).map_or(0, |last| last + 1);
        for (column, Cell(content, style)) in row[..used].iter().enumerate() {
            let padding = if column + 1 == used { 0 } else { widths[column] - content.width() };
            text += &format!("  {}", paint(format!("{content}{:padding$}", ""), *style));
        }
        text.push('\n');
    }
    text
}
