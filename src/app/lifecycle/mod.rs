//! What happens to a watch once it is armed: it is swept, poked, stopped and forgotten.

pub mod leftovers;
pub mod meta;
pub mod poke;
pub mod stop;
pub mod sweep;
