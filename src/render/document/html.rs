//! A document as one self-contained page, without scripts.

use anstyle::Style;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Block, Cell, Document, HeatMap, StackedBar, Table, legend};
use crate::render::format::clean;
use crate::render::palette::{Category, HEAT, Palette};

/// A longer name may break anywhere, or it would push its row's figures off a narrow screen.
const LONGEST_WHOLE: usize = 24;

fn bars(bars: &[StackedBar]) -> Markup {
    let mut listed: Vec<Category> = Vec::new();
    for &(category, share) in bars.iter().flat_map(|bar| &bar.parts) {
        listed.extend((share > 0.0 && !listed.contains(&category)).then_some(category));
    }
    html! {
        .bars {
            @for bar in bars {
                span { (bar.name) }
                .track {
                    @for &(category, share) in bar.parts.iter().filter(|&&(_, share)| share > 0.0) {
                        span title=(category.name()) style=(format!("{};width:{:.2}%", legend::style(category.into()), share * 100.0)) {}
                    }
                }
                span.figure { (bar.figure) }
            }
        }
        (legend::draw(listed.into_iter().map(|category| (category.name(), category.into()))))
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
                        td style=(format!("background:{HEAT}{:02x}", (heat * 255.0) as u8)) { (text) }
                    }
                }
            }
        } }
    }
}

fn word_class(style: Style, text: &str, kind: char) -> Option<&'static str> {
    match kind {
        '=' if text.chars().count() > LONGEST_WHOLE => Some("long"),
        _ if !style.is_plain() => Some("whole strong"),
        '=' => Some("whole"),
        _ => None,
    }
}

fn block(block: &Block, palette: &Palette<'_>) -> Markup {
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
                    tr { @for (Cell(style, text), kind) in row.iter().zip(columns.chars()) {
                        @if index == 0 { th.figure[kind == '>'] { (text) } }
                        @else if kind == '>' { td.figure { (text.trim()) } }
                        @else { td class=[word_class(*style, text, kind)] { (text) } }
                    } }
                }
            } },
            Block::Preformatted(text) => pre { (anstream::adapter::strip_str(text)) },
            Block::Bars(all) => (bars(all)),
            Block::Chart(chart) => (chart.draw(palette)),
            Block::HeatMap(map) => (heat_map(map)),
            Block::Timeline(timeline) => (timeline.draw(palette)),
            Block::Links(all) => ul.links { @for (link, words) in all { li { a href=(link.address) { (link.text) } " " (words) } } },
            Block::Svg(picture) => .scroll { (picture) },
        }
    }
}

pub fn write(document: &Document) -> String {
    let charts = document.blocks.iter().filter_map(|block| match block {
        Block::Chart(chart) => Some(Vec::from_iter(chart.subjects()).into_iter()),
        Block::Timeline(timeline) => Some(Vec::from_iter(&timeline.subjects).into_iter()),
        _ => None,
    });
    let palette = Palette::new(charts);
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
            body { h1 { (document.title) } @for each in &document.blocks { (block(each, &palette)) } }
        }
    };
    // Escaping leaves control characters alone, in the text and in the pictures alike.
    page.into_string().split('\n').map(|line| clean(line) + "\n").collect()
}
