//! What comes of ending a job.

pub enum Fate {
    /// It has been ended. There is a remark if that did not go well.
    Ended(Option<String>),
    /// It was left as it is, and this says why.
    Spared(String),
    /// It is not known to have ended, and this says what to do.
    MayRun(String),
}

impl Fate {
    /// What whoever has stopped it must know.
    pub fn remark(self) -> Option<String> {
        match self {
            Self::Ended(remark) => remark,
            Self::Spared(remark) | Self::MayRun(remark) => Some(remark),
        }
    }

    /// What follows "the watch has ended" in the notice of a timeout.
    pub fn sequel(&self) -> String {
        match self {
            Self::Ended(None) => ", and its job was killed unfinished".into(),
            Self::Ended(Some(remark)) => format!(", and its job was killed unfinished; {remark}"),
            Self::Spared(remark) => format!("; {remark}"),
            Self::MayRun(warning) => format!(", but not its job: {warning}"),
        }
    }
}
