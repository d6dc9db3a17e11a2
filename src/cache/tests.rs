use super::folder::{GROUP_BYTES, GROUP_FILES};
use super::*;
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// A name in the group `0`.
fn name(number: usize) -> String {
    format!("{number:064x}")
}

fn file(root: &Path, number: usize) -> PathBuf {
    root.join(format!("{}.toyc", name(number)))
}

/// Entries of this size, of which those with lower numbers were used longer ago.
fn fill(root: &Path, count: usize, bytes: u64) -> Folder {
    let folder = Folder::new(root.into());
    for number in 0..count {
        folder.write(&name(number), b"code").unwrap();
        let entry = File::options().write(true).open(file(root, number)).unwrap();
        entry.set_len(bytes).unwrap();
        entry.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(number as u64)).unwrap();
    }
    folder
}

#[test]
fn a_full_group_loses_the_entry_that_was_used_longest_ago() {
    for (count, bytes) in [(GROUP_FILES, 4), (4, GROUP_BYTES / 4)] {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("cache");
        let folder = fill(&root, count, bytes);
        assert!(folder.read(&name(0)).is_some());
        folder.write(&name(count), b"more").unwrap();
        let gone: Vec<_> = (0..=count).filter(|&number| !file(&root, number).exists()).collect();
        assert_eq!(gone, [1]);
    }
}

#[test]
fn making_room_removes_what_a_killed_writer_left_and_nothing_that_is_not_ours() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().join("cache");
    let folder = fill(&root, 1, 4);
    let [left, unrelated] = [format!("{}.Ab3dEf.toyc", name(7)), "0001.toyc".into()].map(|it| root.join(it));
    for path in [&left, &unrelated] {
        File::create(path).unwrap().set_len(2 * GROUP_BYTES).unwrap();
    }
    folder.write(&name(1), b"code").unwrap();
    assert!(!left.exists() && unrelated.exists());
}

#[test]
fn an_entry_larger_than_its_group_is_not_kept() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().join("cache");
    assert!(fill(&root, 1, 4).write(&name(1), &vec![0; GROUP_BYTES as usize + 1]).is_err());
    assert_eq!(fs::read_dir(root).unwrap().count(), 1);
}

#[test]
fn every_changed_byte_and_every_truncation_is_a_miss() {
    let scratch = tempfile::tempdir().unwrap();
    let slot = Slot { folder: Folder::new(scratch.path().join("cache")), key: Key::of(&"inputs") };
    slot.store(&"some code");
    assert_eq!(slot.load(), Some(String::from("some code")));
    let whole = slot.folder.read(&slot.key.name()).unwrap();
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        for damaged in [&changed, &whole[..at]] {
            slot.folder.write(&slot.key.name(), damaged).unwrap();
            assert_eq!(slot.load::<String>(), None);
        }
    }
}
