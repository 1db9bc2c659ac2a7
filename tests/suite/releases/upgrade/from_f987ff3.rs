//! What only the release f987ff3 leaves behind.

use super::{install_release, install_today};
use crate::rig::{Pane, Rig};

upgrades!(a_loop_whose_screen_ends_with_an_old_notice_gets_the_next);

fn read_loop<'a>(rig: &'a Rig, session: &str) -> Pane<'a> {
    let script = format!("while read -r line; do echo \"$line\" >> {session}.got; done");
    rig.pane(session, &script)
}

/// That release typed the characters that a shell acts on, which later ones turn into blanks.
fn a_loop_whose_screen_ends_with_an_old_notice_gets_the_next(rig: &Rig) {
    install_release(rig, "f987ff3");
    let first = read_loop(rig, "first");
    let second = read_loop(rig, "second");
    rig.ok("start --name a --session first --when 'echo out' --show-output --message x");
    second.tell("b", "it's done! ready?");
    let old_notices = [
        (&first, "[watch:a] x (output in: agent-watch log a)\n"),
        (&second, "[watch:b] it's done! ready?\n"),
    ];
    for (pane, old_notice) in old_notices {
        pane.await_got(old_notice);
    }
    rig.await_nothing_left();

    install_today(rig);
    for (pane, old_notice) in old_notices {
        pane.tell("later", "m");
        rig.await_state("later", "met");
        rig.await_nothing_left();
        assert_eq!(
            pane.final_got(),
            format!("{old_notice}[watch:later] m\n"),
            "{}",
            rig.ok("log later")
        );
    }
}
