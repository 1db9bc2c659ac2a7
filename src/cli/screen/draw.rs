//! How the live screen looks.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Cell, Paragraph, Row, Table};

use super::{Page, Screen};
use crate::cli::view::WatchView;
use crate::domain::text::{clip, one_line};
use crate::domain::watch::{Kind, State};
use crate::sys::clock;
use crate::sys::paths::variable;

/// Below this width the kind and the seat give way to the note.
const WIDE: u16 = 100;

fn tinted(color: Color) -> Style {
    if variable("NO_COLOR").is_some() { Style::new() } else { Style::new().fg(color) }
}

fn state_style(state: State) -> Style {
    match state {
        State::Armed => tinted(Color::Green),
        State::Met => tinted(Color::Cyan),
        State::Stale | State::Unknown | State::Broken | State::DeliveryFailed => tinted(Color::Red),
        State::TimedOut | State::Exited | State::SeatGone | State::Stopped => Style::new(),
    }
}

/// Each line in pieces of at most `width` columns.
fn wrapped(lines: &[String], width: u16) -> Vec<String> {
    let mut rows = Vec::new();
    for line in lines {
        let (mut row, mut used) = (String::new(), 0);
        for c in line.chars() {
            let columns = if c.is_ascii() { 1 } else { Span::raw(c.to_string()).width() };
            if used + columns > usize::from(width) {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push(c);
            used += columns;
        }
        rows.push(row);
    }
    rows
}

impl Screen<'_> {
    pub(super) fn draw(&mut self, frame: &mut Frame) {
        let [title, body, footer] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
        frame.render_widget(self.title(), title);
        frame.render_widget(self.footer(), footer);
        if self.survey.watches.is_empty() {
            return frame
                .render_widget(Paragraph::new("\nNo watches. Arm one with `agent-watch start` or `add`."), body);
        }
        if matches!(self.page, Page::Open(_)) {
            return self.draw_lines(frame, body);
        }
        let rows = (self.survey.watches.len() + 2).min(usize::from(body.height) * 3 / 5) as u16;
        let [table, preview] = Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(body);
        self.draw_table(frame, table);
        self.draw_lines(frame, preview);
    }

    fn title(&self) -> Line<'static> {
        let count = |state| self.survey.watches.iter().filter(|watch| watch.state == state).count();
        let unread: u64 =
            self.survey.notices.iter().filter(|notice| notice.stage.is_unread()).map(|notice| notice.weight()).sum();
        let counts = format!("  {} live, {} stale, {unread} unread  ", count(State::Armed), count(State::Stale));
        let trouble = if self.survey.trouble.is_some() { "the bus does not answer" } else { "" };
        Line::from(vec!["agent-watch".bold(), counts.into(), Span::styled(trouble, tinted(Color::Red))])
    }

    fn footer(&self) -> Line<'static> {
        match (&self.page, &self.remark) {
            (Page::Confirm(name), _) => Line::from(format!("Stop {}? y/N", clip(name.as_str(), 45))).bold(),
            (_, Some(remark)) => Line::from(one_line(remark)),
            (Page::Open(_), _) => Line::from("j/k scroll  x stop  q back").dim(),
            (Page::List, _) => Line::from("j/k move  Enter open  x stop  d clear ended  q quit").dim(),
        }
    }

    fn draw_table(&mut self, frame: &mut Frame, area: Rect) {
        let (views, now) = (WatchView::all(&self.survey.watches, &self.survey.notices), clock::now());
        let texts = |view: &WatchView| {
            let matches = if view.kind == Kind::Condition { "-".into() } else { view.matches.to_string() };
            [
                view.name.to_string(),
                view.state.to_string(),
                view.kind.to_string(),
                view.seat.clone(),
                matches,
                view.time_left(now),
                view.note(),
            ]
        };
        let header = ["NAME", "STATE", "KIND", "SEAT", "MATCHES", "LEFT", "NOTE"];
        let columns: &[usize] = if area.width < WIDE { &[0, 1, 4, 5, 6] } else { &[0, 1, 2, 3, 4, 5, 6] };
        let texts: Vec<_> = views.iter().map(texts).collect();
        let width = |&column: &usize| {
            let longest = texts.iter().map(|row| row[column].len()).fold(header[column].len(), usize::max);
            if column == 6 {
                Constraint::Fill(1)
            } else {
                Constraint::Length(longest.min(usize::from(area.width) / 4) as u16)
            }
        };
        let rows = views.iter().zip(&texts).map(|(view, texts)| {
            let style = |column| match column {
                1 => state_style(view.state),
                6 if view.held.is_some() || view.unread > 0 => tinted(Color::Yellow),
                _ => Style::new(),
            };
            Row::new(columns.iter().map(|&column| Cell::new(texts[column].as_str()).style(style(column))))
        });
        let table = Table::new(rows, columns.iter().map(width))
            .header(Row::new(columns.iter().map(|&column| header[column])).bold());
        let table = table
            .column_spacing(if area.width < WIDE { 1 } else { 2 })
            .highlight_symbol("> ")
            .row_highlight_style(Style::new().reversed());
        frame.render_stateful_widget(table, area, &mut self.table);
    }

    /// The selected watch's matches or log, below the reason for a hold.
    fn draw_lines(&mut self, frame: &mut Frame, area: Rect) {
        let Some(watch) = self.selected() else { return };
        let notices: Vec<_> = self.survey.notices.iter().filter(|notice| notice.watch == watch.name).collect();
        let view = WatchView::of(watch, &notices);
        let title = if view.kind == Kind::Condition { "log".into() } else { view.progress() };
        let block = Block::new().borders(Borders::TOP).title(format!("{}: {title} ", watch.name).bold());
        let hold = view.held.map(|_| Line::styled(view.note(), tinted(Color::Yellow)));
        let room = usize::from(block.inner(area).height).saturating_sub(hold.iter().len());
        let mut rows = match self.page {
            _ if self.lines.is_empty() => vec![format!("No matches yet of {}", one_line(&view.source))],
            Page::Open(_) => wrapped(&self.lines, area.width),
            _ => self.lines.clone(),
        };
        if let Page::Open(back) = &mut self.page {
            *back = (*back).min(rows.len().saturating_sub(room));
            rows.truncate(rows.len() - *back);
        }
        let shown = rows.drain(rows.len().saturating_sub(room)..).map(Line::from);
        frame.render_widget(Paragraph::new(hold.into_iter().chain(shown).collect::<Vec<_>>()).block(block), area);
    }
}
