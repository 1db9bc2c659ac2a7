//! A pane's screen, in the forms that a profile's rules read.

use super::text::ESCAPES;
use super::time::Millis;

/// Between two screens of an agent its prompt can look free for a moment, so it must stay free this long.
pub const STEADY: Millis = 300;
/// Stands for the visible cursor in [`Screen::with_cursor`].
const CURSOR: char = '‸';
/// Stands for a change of colour in [`Screen::with_colours`].
const NEW_COLOUR: char = '¦';

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Screen {
    /// The rows, each ending in a line feed, without trailing blanks or trailing empty rows.
    pub text: String,
    /// The same without dim text, which is how agents draw a placeholder.
    pub solid: String,
    /// The same as `text`, with a mark put in before the cell of the cursor: the terminal's, or one drawn in inverse.
    pub with_cursor: String,
    /// The same as `text`, with a mark before each character that differs in colour from the last visible one.
    pub with_colours: String,
    pub title: String,
    /// What the agent's status file says, if it has one.
    pub status: String,
}

#[derive(Clone, Copy, Default)]
struct Style {
    dim: bool,
    inverse: bool,
    /// The codes that set the text's colour.
    colour: [u8; 4],
}

impl Style {
    fn apply(&mut self, sequence: &str) {
        let Some(codes) = sequence.strip_prefix("\x1b[").and_then(|rest| rest.strip_suffix('m')) else { return };
        let mut codes = codes.split(';');
        while let Some(code) = codes.next() {
            match code {
                "" | "0" => *self = Self::default(),
                "2" | "22" => self.dim = code == "2",
                "7" | "27" => self.inverse = code == "7",
                // The numbers of a colour are no attributes.
                "38" | "48" | "58" => {
                    let numbers = if codes.next() == Some("2") { 3 } else { 1 };
                    let mut colour = [38, 0, 0, 0];
                    for (slot, number) in colour[1..=numbers].iter_mut().zip(&mut codes) {
                        *slot = number.parse().unwrap_or_default();
                    }
                    if code == "38" {
                        self.colour = colour;
                    }
                }
                _ => {
                    if let Ok(basic @ (30..=39 | 90..=97)) = code.parse() {
                        self.colour = if basic == 39 { [0; 4] } else { [basic, 0, 0, 0] };
                    }
                }
            }
        }
    }
}

impl Screen {
    /// Reads the output of `capture-pane -e`; the cursor is a column and a row.
    pub fn parse(capture: &str, cursor: Option<(usize, usize)>, title: &str) -> Self {
        let cells = cells(capture);
        let text = tidy(cells.iter().map(|&(c, _)| c).collect());
        let is_dim = |index: usize| cells.get(index).is_some_and(|&(c, style)| style.dim && c != '\n');
        // A cursor that the agent draws itself, on the first letter of a placeholder, is part of it.
        let hidden =
            |index: usize| is_dim(index) || (cells[index].1.inverse && cells[index].0 != '\n' && is_dim(index + 1));
        let solid = tidy((0..cells.len()).map(|index| if hidden(index) { ' ' } else { cells[index].0 }).collect());
        let with_cursor = cursor.or_else(|| drawn_cursor(&cells)).map_or_else(|| text.clone(), |at| mark(&text, at));
        let with_colours = tidy(mark_colours(&cells));
        Self { text, solid, with_cursor, with_colours, title: title.into(), status: String::new() }
    }
}

fn cells(capture: &str) -> Vec<(char, Style)> {
    let (mut cells, mut style, mut from) = (Vec::new(), Style::default(), 0);
    for sequence in ESCAPES.find_iter(capture) {
        cells.extend(capture[from..sequence.start()].chars().map(|c| (c, style)));
        style.apply(sequence.as_str());
        from = sequence.end();
    }
    cells.extend(capture[from..].chars().map(|c| (c, style)));
    cells
}

/// Where the last run of inverse cells starts. tmux trims a blank at a row's end, so that may be a line feed.
fn drawn_cursor(cells: &[(char, Style)]) -> Option<(usize, usize)> {
    let last = cells.iter().rposition(|(_, style)| style.inverse)?;
    let start = cells[..last].iter().rposition(|(_, style)| !style.inverse).map_or(0, |index| index + 1);
    let before = cells[..start].iter().map(|&(c, _)| c);
    Some((before.clone().rev().take_while(|&c| c != '\n').count(), before.filter(|&c| c == '\n').count()))
}

fn mark_colours(cells: &[(char, Style)]) -> String {
    let mut last = Style::default().colour;
    let marked = cells.iter().flat_map(|&(c, style)| {
        let is_new = !c.is_whitespace() && std::mem::replace(&mut last, style.colour) != style.colour;
        is_new.then_some(NEW_COLOUR).into_iter().chain([c])
    });
    marked.collect()
}

fn tidy(text: String) -> String {
    text.trim_end_matches([' ', '\n']).lines().flat_map(|row| [row.trim_end_matches(' '), "\n"]).collect()
}

fn mark(text: &str, (column, cursor_row): (usize, usize)) -> String {
    let mut rows: Vec<String> = text.lines().map(String::from).collect();
    if let Some(row) = rows.get_mut(cursor_row) {
        let after: String = row.chars().skip(column).collect();
        *row = format!("{row:column$.column$}{CURSOR}{after}");
    }
    rows.join("\n") + "\n"
}

#[test]
fn a_placeholder_is_not_solid_but_a_colour_with_a_two_in_it_is() {
    let screen = Screen::parse("> \x1b[7mT\x1b[0;2mry\x1b[0m  \n\x1b[38;2;2;2;2ma\x1b[38;5;2mb\n\n", Some((4, 1)), "");
    assert_eq!([screen.text, screen.solid, screen.with_cursor], ["> Try\nab\n", ">\nab\n", "> Try\nab  ‸\n"]);
}

#[test]
fn a_cursor_drawn_in_inverse_stands_in_for_a_hidden_one() {
    assert_eq!(Screen::parse("\x1b[7ma\x1b[0m\n> \x1b[7m\n\x1b[0mb\n", None, "").with_cursor, "a\n> ‸\nb\n");
}

#[test]
fn only_the_colour_of_visible_text_counts() {
    let capture = "a\x1b[31m \x1b[39mb\x1b[38;5;8mc\x1b[48;2;1;2;3md\x1b[38;5;9me\x1b[0mf\n";
    assert_eq!(Screen::parse(capture, None, "").with_colours, "a b¦cd¦e¦f\n");
}
