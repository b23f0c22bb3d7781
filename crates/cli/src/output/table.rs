//! Columns of text.

use anstyle::Style;
use nightmend_core::text::one_line;
use unicode_width::UnicodeWidthStr;

use super::{BOLD, DIM, paint};

pub struct Cell(String, Style);

impl Cell {
    pub fn plain(text: impl ToString) -> Self {
        Self::styled(text, Style::new())
    }

    pub fn styled(text: impl ToString, style: Style) -> Self {
        Self(one_line(&text.to_string(), 700), style)
    }
}

pub fn table(headers: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> String {
    let mut rows = Vec::from_iter(rows);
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

/// With no style in any cell.
pub fn plain<R: IntoIterator<Item: ToString>>(
    headers: &[&str],
    rows: impl IntoIterator<Item = R>,
) -> String {
    table(headers, rows.into_iter().map(|row| row.into_iter().map(Cell::plain).collect()))
}

/// Each text beside its label.
pub(super) fn labelled(rows: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> String {
    let row = |(label, text)| vec![Cell::styled(label, DIM), Cell::plain(text)];
    table(&[], rows.into_iter().map(row))
}

pub(super) fn lines(lines: impl IntoIterator<Item = impl ToString>) -> String {
    plain(&[], lines.into_iter().map(|line| [line]))
}

pub(super) fn shortened(headers: &[&str], mut rows: Vec<Vec<Cell>>, max_rows: usize) -> String {
    let more = rows.len().saturating_sub(max_rows);
    rows.truncate(max_rows);
    match (rows.is_empty(), more) {
        (true, _) => String::new(),
        (_, 0) => table(headers, rows),
        _ => format!(
            "{}  {}\n",
            table(headers, rows),
            paint(format!("and {more} more; --all prints them"), DIM)
        ),
    }
}

pub(super) fn titled(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("{}\n{body}", paint(title, BOLD)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_on_a_terminal_and_the_rest_is_counted() {
        let rows = [["日本", "x"], ["a", "y"], ["b", ""], ["c", "z"]];
        let text = shortened(&["N", "V"], rows.map(|row| row.map(Cell::plain).into()).into(), 3);
        assert_eq!(
            anstream::adapter::strip_str(&text).to_string(),
            "  N     V\n  日本  x\n  a     y\n  b\n  and 1 more; --all prints them\n"
        );
        assert!(!table(&[], vec![vec![Cell::plain("\u{1b}[2J")]]).contains('\u{1b}'));
    }
}
