//! An agent, as data: how to know its process, and how to read its screen.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use super::screen::Screen;
use super::word_enum;

const BUILT_IN: &str = include_str!("../../assets/profiles.toml");

word_enum!(Verdict {
    Ready = "ready",
    Busy = "busy",
    Draft = "draft",
    Dialog = "dialog",
    Menu = "menu",
    NotUnderstood = "unknown",
});

impl Verdict {
    /// Why nothing may be typed now.
    pub fn obstacle(self) -> Option<&'static str> {
        match self {
            Self::Ready => None,
            Self::Busy => Some("is busy"),
            Self::Draft => Some("has a draft in its prompt"),
            Self::Dialog => Some("shows a dialog"),
            Self::Menu => Some("shows a menu"),
            Self::NotUnderstood => Some("shows a screen that is not understood"),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Profile {
    #[serde(skip)]
    pub name: String,
    /// The names of its program, or of the script that an interpreter runs.
    pub commands: Vec<String>,
    /// With one of these arguments it is a server, which runs the commands of many conversations.
    pub server_arguments: Vec<String>,
    /// The variable in which its commands find the id of the conversation.
    pub conversation_variable: Option<String>,
    /// The variable that moves its settings folder, and that folder's place under `$HOME`.
    pub folder_variable: Option<String>,
    pub folder: Option<String>,
    /// A file in that folder that rules can read; `{pid}` is the agent's process id.
    pub status_file: Option<String>,
    /// The first that applies gives the verdict.
    pub rules: Vec<Rule>,
}

/// Applies when each of its patterns is found in that form of the screen.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    state: Verdict,
    screen: Option<ScreenPattern>,
    solid: Option<ScreenPattern>,
    cursor: Option<ScreenPattern>,
    colours: Option<ScreenPattern>,
    title: Option<ScreenPattern>,
    status: Option<ScreenPattern>,
}

/// Compiled when first used: most commands need only the name of an agent.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
struct ScreenPattern(String, OnceLock<Result<Regex, regex::Error>>);

impl From<String> for ScreenPattern {
    fn from(source: String) -> Self {
        Self(source, OnceLock::new())
    }
}

impl ScreenPattern {
    fn regex(&self) -> &Result<Regex, regex::Error> {
        self.1.get_or_init(|| RegexBuilder::new(&self.0).multi_line(true).build())
    }
}

impl Rule {
    fn checks<'a>(&'a self, screen: &'a Screen) -> impl Iterator<Item = (&'a ScreenPattern, &'a String)> {
        let forms = [
            (&self.status, &screen.status),
            (&self.title, &screen.title),
            (&self.screen, &screen.text),
            (&self.solid, &screen.solid),
            (&self.cursor, &screen.with_cursor),
            (&self.colours, &screen.with_colours),
        ];
        forms.into_iter().filter_map(|(pattern, text)| Some((pattern.as_ref()?, text)))
    }

    fn applies(&self, screen: &Screen) -> bool {
        self.checks(screen).all(|(pattern, text)| pattern.regex().as_ref().is_ok_and(|regex| regex.is_match(text)))
    }
}

impl Profile {
    pub fn read(&self, screen: &Screen) -> Verdict {
        self.rules.iter().find(|rule| rule.applies(screen)).map_or(Verdict::NotUnderstood, |rule| rule.state)
    }

    /// The `profiles` table of the settings.
    pub fn overrides(table: toml::Value) -> Result<BTreeMap<String, Self>, String> {
        let profiles: BTreeMap<String, Self> =
            table.try_into().map_err(|error| error.to_string().replace('\n', " "))?;
        for (name, profile) in &profiles {
            for rule in &profile.rules {
                let blank = Screen::default();
                if rule.checks(&blank).next().is_none() {
                    return Err(format!(
                        "a rule of `{name}` needs one of screen, solid, cursor, colours, title, status"
                    ));
                }
                if let Some(error) = rule.checks(&blank).find_map(|(pattern, _)| pattern.regex().as_ref().err()) {
                    return Err(format!("a rule of `{name}` has a bad pattern: {error}"));
                }
            }
        }
        Ok(profiles)
    }

    /// The built-in profiles and the user's. Where both have a name, the user's rules are tried first.
    pub fn all(overrides: &BTreeMap<String, Self>) -> Vec<Self> {
        let mut built_in: BTreeMap<String, Self> = toml::from_str(BUILT_IN).expect("valid built-in profiles");
        let own = overrides.iter().map(|(name, own)| (name.clone(), own.clone().over(built_in.remove(name))));
        let named = |(name, profile): (String, Self)| {
            let commands = if profile.commands.is_empty() { vec![name.clone()] } else { profile.commands };
            Self { name, commands, ..profile }
        };
        own.collect::<Vec<_>>().into_iter().chain(built_in).map(named).collect()
    }

    fn over(self, base: Option<Self>) -> Self {
        let base = base.unwrap_or_default();
        Self {
            name: self.name,
            commands: [self.commands, base.commands].concat(),
            server_arguments: [self.server_arguments, base.server_arguments].concat(),
            conversation_variable: self.conversation_variable.or(base.conversation_variable),
            folder_variable: self.folder_variable.or(base.folder_variable),
            folder: self.folder.or(base.folder),
            status_file: self.status_file.or(base.status_file),
            rules: [self.rules, base.rules].concat(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::settings::Settings;

    #[test]
    fn every_capture_gets_its_verdict() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/screens");
        let read = |path: String| std::fs::read_to_string(format!("{folder}/{path}")).unwrap();
        let profiles = Profile::all(&BTreeMap::new());
        let expected = read("expected.tsv".into());
        let mut wrong = Vec::new();
        for row in expected.lines().skip(1) {
            let [agent, state, verdict] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
            let formats = read(format!("{agent}/{state}.formats"));
            let formats: BTreeMap<_, _> = formats.lines().filter_map(|line| line.split_once('=')).collect();
            let number = |key| formats[key].parse::<usize>().unwrap();
            let cursor = (number("cursor_flag") == 1).then(|| (number("cursor_x"), number("cursor_y")));
            let mut screen = Screen::parse(&read(format!("{agent}/{state}.ansi")), cursor, formats["pane_title"]);
            screen.status = formats.get("status_file").unwrap_or(&"").to_string();
            let found = profiles.iter().find(|profile| profile.name == agent).unwrap().read(&screen);
            if found.word() != verdict {
                wrong.push(format!("{agent}/{state}: {found}, not {verdict}"));
            }
        }
        assert!(expected.lines().count() > 70 && wrong.is_empty(), "{wrong:#?}");
    }

    #[test]
    fn a_users_rule_comes_before_the_built_in_ones() {
        let settings = Settings::parse("[[profiles.pi.rules]]\nstate = 'busy'\ntitle = 'hold'");
        let pi = Profile::all(&settings.profiles).remove(0);
        assert_eq!(pi.commands, ["pi"]);
        assert_eq!(pi.read(&Screen::parse("", None, "hold")), Verdict::Busy);
        assert_eq!(pi.read(&Screen::parse("", None, "")), Verdict::NotUnderstood);
    }

    #[test]
    fn a_rule_without_evidence_or_with_a_bad_pattern_is_refused() {
        for (rule, cause) in [("", "needs one of"), ("screen = '('", "bad pattern"), ("colour = 'x'", "unknown field")]
        {
            let faults = Settings::parse(&format!("[[profiles.x.rules]]\nstate = 'ready'\n{rule}")).faults;
            assert!(faults[0].contains(cause), "{faults:?}");
        }
    }
}
