//! A report as Markdown, HTML or CSV. In each, its text stays text.

use nightmend_core::text::one_line;
use nightmend_core::{Document, Section};

use super::markdown::{table, text};

const STYLE: &str = "body{font:15px/1.5 system-ui,sans-serif;margin:2rem;color-scheme:light dark}table{border-collapse:collapse;width:100%}\
                     td,th{text-align:left;vertical-align:top;padding:.3rem .6rem;border-bottom:1px solid #8885}td{overflow-wrap:break-word}";

fn heading(section: &Section) -> String {
    match section.rows.len() {
        shown if shown < section.total => {
            format!("{} (the first {shown} of {})", section.title, section.total)
        }
        _ => format!("{} ({})", section.title, section.total),
    }
}

pub fn as_markdown(document: &Document) -> String {
    let facts = document.facts.iter().map(|fact| format!("\n{}\n", text(fact)));
    let sections = document.sections.iter().map(|section| match section.total {
        0 => format!("\n## {}\n\nNone.\n", section.title),
        _ => table(
            &heading(section),
            section.headers,
            section.rows.iter().map(|row| row.iter().map(|cell| text(cell)).collect()),
        ),
    });
    [format!("# {}\n", text(&document.title))].into_iter().chain(facts).chain(sections).collect()
}

pub fn as_html(document: &Document) -> String {
    let element = |name: &str, content: &str| {
        format!("<{name}>{}</{name}>", quick_xml::escape::escape(one_line(content, 2_000)))
    };
    let facts: String = document.facts.iter().map(|fact| element("p", fact) + "\n").collect();
    let section = |section: &Section| {
        let headers: String = section.headers.iter().map(|header| element("th", header)).collect();
        let rows: String = section
            .rows
            .iter()
            .map(|row| {
                format!(
                    "<tr>{}</tr>\n",
                    row.iter().map(|cell| element("td", cell)).collect::<String>()
                )
            })
            .collect();
        match section.total {
            0 => format!("{}\n<p>None.</p>\n", element("h2", section.title)),
            _ => format!(
                "{}\n<table>\n<tr>{headers}</tr>\n{rows}</table>\n",
                element("h2", &heading(section))
            ),
        }
    };
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n{}\n<style>{STYLE}</style>\n{}\n{facts}{}</html>\n",
        element("title", &document.title),
        element("h1", &document.title),
        document.sections.iter().map(section).collect::<String>()
    )
}

/// One table, with the columns of every section. It starts with the mark by which Excel knows UTF-8.
pub fn as_csv(document: &Document) -> String {
    let mut columns = vec!["Section", "What"];
    for header in document.sections.iter().flat_map(|section| section.headers) {
        columns.extend(Some(header).filter(|header| !columns.contains(header)));
    }
    let line = |title: &str, headers: &[&str], row: &[String]| {
        let cells = columns[1..].iter().map(|column| {
            headers.iter().position(|header| header == column).map_or("", |place| &row[place])
        });
        [title].into_iter().chain(cells).map(cell).collect::<Vec<_>>().join(",") + "\r\n"
    };
    let cut =
        document.sections.iter().filter(|section| section.rows.len() < section.total).map(heading);
    let facts =
        document.facts.iter().cloned().chain(cut).map(|fact| line("Summary", &["What"], &[fact]));
    let rows = document.sections.iter().flat_map(|section| {
        section.rows.iter().map(|row| line(section.title, section.headers, row))
    });
    format!("\u{FEFF}{}\r\n{}", columns.join(","), facts.chain(rows).collect::<String>())
}

/// A spreadsheet would run what starts with one of these. One that splits at semicolons finds more starts.
fn cell(raw: &str) -> String {
    let defused = |part: &str| {
        let is_formula = part
            .trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    format!(
        "\"{}\"",
        one_line(raw, 2_000)
            .split(';')
            .map(defused)
            .collect::<Vec<_>>()
            .join(";")
            .replace('"', "\"\"")
    )
}
