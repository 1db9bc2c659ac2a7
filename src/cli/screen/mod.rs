//! The live screen: what it holds, and what the keys do.

mod draw;

use std::io::stdin;
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::widgets::TableState;

use super::{log, tidy};
use crate::app::Context;
use crate::app::inbox::Scope;
use crate::app::sweep::{self, Mode, Survey};
use crate::domain::name::Name;
use crate::domain::text::one_line;
use crate::domain::time::{Millis, SECOND};
use crate::domain::watch::Watch;
use crate::store::Shelf;
use crate::sys::wait::{self, Signals};

const REFRESH: Millis = SECOND / 2;
const PREVIEW_LINES: usize = 50;
const PAGE: isize = 10;

enum Page {
    List,
    /// Asks before it stops this watch.
    Confirm(Name),
    /// The matches or the log, scrolled back by this many rows.
    Open(usize),
}

struct Screen<'a> {
    ctx: &'a Context,
    survey: Survey,
    table: TableState,
    page: Page,
    /// The matches or the log of the selected watch.
    lines: Vec<String>,
    /// What the last action came to.
    remark: Option<String>,
}

pub fn run(ctx: &Context) -> Result<()> {
    let terminated = Signals::termination()?;
    let survey = Survey { watches: Vec::new(), notices: Vec::new(), trouble: None };
    let mut screen =
        Screen { ctx, survey, table: TableState::new(), page: Page::List, lines: Vec::new(), remark: None };
    // This also installs a panic hook that restores the terminal.
    let shown =
        ratatui::try_init().map_err(Into::into).and_then(|mut terminal| screen.show(&mut terminal, &terminated));
    let _ = ratatui::try_restore();
    shown
}

impl Screen<'_> {
    fn show(&mut self, terminal: &mut DefaultTerminal, terminated: &Signals) -> Result<()> {
        let resized = &mut Signals::catch(&[signal_hook::consts::SIGWINCH])?;
        loop {
            self.refresh()?;
            terminal.draw(|frame| self.draw(frame))?;
            wait::for_any([stdin().as_fd(), terminated.as_fd(), resized.as_fd()], REFRESH);
            resized.clear();
            // A terminal that has hung up is always readable, and has no size.
            if wait::is_ready(terminated) || rustix::termios::tcgetwinsize(stdin()).is_err() {
                return Ok(());
            }
            while event::poll(Duration::from_millis(1))? {
                match event::read()? {
                    Event::Key(key) if key.kind != KeyEventKind::Release && !self.press(key) => return Ok(()),
                    _ => {}
                }
            }
        }
    }

    fn selected(&self) -> Option<&Watch> {
        self.survey.watches.get(self.table.selected()?)
    }

    fn refresh(&mut self) -> Result<()> {
        // The store may have been made, and the bus may have come back, since the last look.
        let fresh = (self.ctx.store.is_stand_in() || self.survey.trouble.is_some()).then(Context::open).transpose()?;
        let ctx = fresh.as_ref().unwrap_or(self.ctx);
        let name = self.selected().map(|watch| watch.name.clone());
        self.survey = sweep::survey(ctx, Mode::ReadOnly)?;
        let watches = &self.survey.watches;
        let near = self.table.selected().unwrap_or(0).min(watches.len().saturating_sub(1));
        self.table.select(Some(watches.iter().position(|watch| Some(&watch.name) == name.as_ref()).unwrap_or(near)));
        let count = if matches!(self.page, Page::Open(_)) { usize::MAX } else { PREVIEW_LINES };
        self.lines = match self.selected() {
            None => Vec::new(),
            Some(watch) if watch.spec.lines().is_none() => {
                ctx.store.log_of(&watch.name)?.iter().map(log::line).collect()
            }
            Some(watch) => {
                ctx.store.last_lines(watch.id, Shelf::Matches, count)?.iter().map(|line| one_line(&line.text)).collect()
            }
        };
        Ok(())
    }

    /// Says whether the screen stays open.
    fn press(&mut self, key: KeyEvent) -> bool {
        if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) {
            return false;
        }
        self.remark = None;
        let step = match key.code {
            KeyCode::Char('j') | KeyCode::Down => 1,
            KeyCode::Char('k') | KeyCode::Up => -1,
            KeyCode::PageDown => PAGE,
            KeyCode::PageUp => -PAGE,
            _ => 0,
        };
        let selected = self.selected().map(|watch| watch.name.clone());
        self.page = match (std::mem::replace(&mut self.page, Page::List), key.code, selected) {
            (Page::Confirm(name), KeyCode::Char('y' | 'Y'), _) => self.act(|ctx| tidy::stop_one(ctx, &name)),
            (Page::Confirm(_), ..) | (Page::Open(_), KeyCode::Esc | KeyCode::Left | KeyCode::Char('q' | 'h'), _) => {
                Page::List
            }
            (_, KeyCode::Char('x' | 'K'), Some(name)) => Page::Confirm(name),
            (Page::Open(back), ..) => Page::Open(back.saturating_add_signed(-step)),
            (Page::List, KeyCode::Esc | KeyCode::Char('q'), _) => return false,
            (Page::List, KeyCode::Enter | KeyCode::Right | KeyCode::Char('l'), Some(_)) => Page::Open(0),
            (Page::List, KeyCode::Char('d'), _) => self.act(|ctx| tidy::clear(ctx, &Scope::Everything, false)),
            (Page::List, ..) => {
                let last = self.survey.watches.len().saturating_sub(1);
                self.table.select(self.table.selected().map(|row| row.saturating_add_signed(step).min(last)));
                Page::List
            }
        };
        true
    }

    fn act(&mut self, action: impl FnOnce(&Context) -> Result<String>) -> Page {
        self.remark = Some(Context::open().and_then(|ctx| action(&ctx)).unwrap_or_else(|error| format!("{error:#}")));
        Page::List
    }
}
