//! A document as one self-contained page, without scripts.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Block, Cell, Document, HeatMap, StackedBar, Table};

fn bars(bars: &[StackedBar]) -> Markup {
    let mut names: Vec<&str> = Vec::new();
    for (name, _) in bars.iter().flat_map(|bar| &bar.parts) {
        names.extend((!names.contains(name)).then_some(*name));
    }
    let colour = |name: &str| format!("c{}", names.iter().position(|other| *other == name).unwrap_or(0));
    html! {
        .bars {
            @for bar in bars {
                span { (bar.name) }
                .track {
                    @for (name, share) in &bar.parts {
                        span class=(colour(name)) title=(name) style={ "width:" (format!("{:.2}", share * 100.0)) "%" } {}
                    }
                }
                span.figure { (bar.figure) }
            }
        }
        p.legend { @for name in &names { span { i class=(colour(name)) {} (name) } " " } }
    }
}

fn heat_map(map: &HeatMap) -> Markup {
    html! {
        .scroll { table.heat {
            tr { th { (map.title) } @for column in &map.columns { th { (column) } } }
            @for (name, cells) in &map.rows {
                tr {
                    th { (name) }
                    @for cell in cells {
                        @let (text, heat) = cell.as_ref().map_or(("", 0.0), |(text, heat)| (text, 0.08 + 0.55 * heat));
                        td style={ "background:rgb(232 120 40/" (format!("{heat:.2}")) ")" } { (text) }
                    }
                }
            }
        } }
    }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Verdict(text) => p.verdict { (text) },
            Block::Heading(text) => h2 { (text) },
            Block::Text(style, text) => p.strong[!style.is_plain()] { (text) },
            Block::Field(style, label, text) => p.field.strong[!style.is_plain()] { span { (label.trim()) } span { (text) } },
            Block::Gap | Block::Sketch(_) => {},
            Block::Warnings(all) => ul.warnings { @for text in all { li { (text) } } },
            Block::Table(Table { columns, rows }) => .scroll { table {
                @for (index, row) in rows.iter().enumerate() {
                    tr { @for (Cell(_, text), kind) in row.iter().zip(columns.chars()) {
                        @if index == 0 { th.figure[kind == '>'] { (text) } }
                        @else if kind == '>' { td.figure { (text.trim()) } }
                        @else { td { (text) } }
                    } }
                }
            } },
            Block::Preformatted(text) => pre { (anstream::adapter::strip_str(text)) },
            Block::Bars(all) => (bars(all)),
            Block::Chart(chart) => (chart.draw()),
            Block::HeatMap(map) => (heat_map(map)),
            Block::Svg(picture) => .scroll { (picture) },
        }
    }
}

pub fn write(document: &Document) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (document.title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { h1 { (document.title) } @for each in &document.blocks { (block(each)) } }
        }
    };
    page.into_string() + "\n"
}
