//! The decisions that `--explain` reports.

use super::Site;
use std::cell::RefCell;

/// What the steps say as they decide.
#[derive(Default)]
pub struct Notes {
    /// Each may name a second site, for whose line `{line}` stands in its text.
    pub remarks: RefCell<Vec<(Site, String, Option<Site>)>>,
    pub groups: RefCell<Vec<(Vec<Site>, &'static str)>>,
}

impl Notes {
    pub fn add(&self, site: Site, remark: impl Into<String>) {
        self.add_with_cause(site, remark.into(), None);
    }

    pub fn add_with_cause(&self, site: Site, remark: String, cause: Option<Site>) {
        self.remarks.borrow_mut().push((site, remark, cause));
    }

    pub fn add_to_each(&self, sites: &[Site], remark: &str) {
        sites.iter().for_each(|&site| self.add(site, remark));
    }

    /// `bytes` is `None` if only the running program knows.
    pub fn allocate(&self, site: Site, bytes: Option<usize>) {
        let size = bytes.map_or("a run-time size".into(), |bytes| format!("{bytes} bytes"));
        self.add(site, format!("allocates a buffer of {size}"));
    }

    /// Says of each site that it stands in `relation` to the others.
    pub fn relate(&self, sites: &[Site], relation: &'static str) {
        if sites.len() > 1 {
            self.groups.borrow_mut().push((sites.to_vec(), relation));
        }
    }
}
