//! What each kind of change costs.

use std::{fs, os::unix::fs::MetadataExt, path::PathBuf};

use flow_core::prelude::*;

use super::{Move, Nights, moves, size_of_folder, totals};
use crate::harness::*;

fn balances(days: PathBuf) -> Pipeline<'static, Balance> {
    pipeline! {
        from days as Move;
        scan by user order at with balance = dec!(0) { balance = (balance + price).clamp(dec!(0), dec!(200)); };
        select { day = (at - 1) / 10, user, balance };
        partition by day;
        into Balance;
    }
}

fn cleaned(days: PathBuf) -> Pipeline<'static, Balance> {
    pipeline! { from days as Move; select { day = (at - 1) / 10, user, balance = price }; partition by day; into Balance; }
}

#[derive(Row)]
struct Balance {
    day: i64,
    user: i64,
    balance: Decimal,
}

impl Nights {
    fn with_days(days: i64) -> Self {
        let nights = Self { config: Config::new(), ..Self::new() };
        (1..=days).for_each(|day| nights.write_day(day));
        nights
    }

    /// Writes a file whose rows all belong to the day's own partition.
    fn write_day(&self, day: i64) {
        let rows = moves(&mut fastrand::Rng::with_seed(day as u64), day, 40, 9);
        self.scratch.file(&format!("days/{day:03}.csv"), rows.replace(&format!(",{day}0,"), &format!(",{day}1,")));
    }

    fn remove_day(&self, day: i64) {
        fs::remove_file(self.scratch.path(&format!("days/{day:03}.csv"))).unwrap();
    }

    fn files_read<'a, R: Row>(&self, build: impl Fn(PathBuf) -> Pipeline<'a, R>) -> usize {
        names_in(&self.folder()).len() - self.run(build) as usize
    }

    /// Checks a partitioned output against a full run's. Returns how many files were read, and how many were written.
    fn update(&self, build: fn(PathBuf) -> Pipeline<'static, Balance>) -> (usize, usize) {
        let [out, full] = ["out/", "full/"].map(|name| self.scratch.path(name));
        let versions = || {
            let version = |name: String| out.join(name).metadata().map(|file| (file.ino(), file.ctime_nsec())).unwrap();
            let names = if out.exists() { tree(&out) } else { Default::default() }.into_keys();
            Vec::from_iter(names.filter(|name| name.contains("day=")).map(version))
        };
        let before = versions();
        let report = build(self.folder()).with(self.cached().strict(true)).write(csv(&out).overwrite()).unwrap();
        build(self.folder()).write(csv(&full).overwrite()).unwrap();
        assert!(tree(&out) == tree(&full));
        let written = versions().iter().filter(|version| !before.contains(version)).count();
        (names_in(&self.folder()).len() - report.files_reused() as usize, written)
    }
}

#[test]
fn a_group_by_reads_only_a_late_or_edited_file() {
    let listed = |days| pipeline! { from days as Move; group by user { collect(at), stddev(x), median(price) }; };
    let nights = Nights::with_days(40);
    let read = || [nights.files_read(totals), nights.files_read(listed)];
    nights.remove_day(20);
    assert_eq!(read(), [39, 39]);
    nights.write_day(20);
    assert_eq!(read(), [1, 1]);
    nights.write_day(7);
    assert_eq!(read(), [1, 1]);
    nights.remove_day(1);
    assert_eq!(read(), [0, 0]);
}

#[test]
fn a_file_that_is_three_days_late_costs_about_three_days() {
    let folded = |days| pipeline! { from days as Move; fold by user order at with y = 0.0 { y = y / 2.0 + x; }; };
    let nights = Nights::with_days(40);
    assert_eq!((nights.files_read(folded), nights.update(balances)), (40, (40, 40)));
    for day in 42..=44 {
        nights.write_day(day);
        assert_eq!((nights.files_read(folded), nights.update(balances)), (1, (1, 1)));
    }
    nights.write_day(41);
    assert_eq!((nights.files_read(folded), nights.update(balances)), (4, (4, 4)));
    // The late rows can also come in a file that sorts last.
    nights.scratch.file("days/045.csv", moves(&mut fastrand::Rng::with_seed(0), 42, 20, 9));
    assert!(nights.files_read(folded) <= 5 && nights.update(balances).0 <= 5);
}

#[test]
fn only_the_partitions_that_can_have_changed_are_written() {
    let nights = Nights::with_days(9);
    assert_eq!([nights.update(cleaned), nights.update(cleaned)], [(9, 9), (0, 0)]);
    nights.write_day(4);
    assert_eq!(nights.update(cleaned), (1, 1));
    nights.scratch.file("days/010.csv", "user,at,x,price,note\n1,25,1,1,\n1,105,1,1,\n");
    assert_eq!(nights.update(cleaned), (2, 2));
    nights.remove_day(1);
    assert_eq!(nights.update(cleaned), (0, 0));

    let part = |day: i64| {
        let folder = nights.scratch.path(&format!("out/day={day}"));
        folder.join(&names_in(&folder)[0])
    };
    fs::copy(part(5), part(6)).unwrap();
    fs::copy(part(5), part(7).with_file_name("part-99999.csv")).unwrap();
    fs::remove_dir_all(nights.scratch.path("out/day=8")).unwrap();
    assert_eq!(nights.update(cleaned), (3, 3));
    fs::remove_dir_all(nights.scratch.path("out")).unwrap();
    assert_eq!(nights.update(cleaned), (9, 9));
}

#[test]
fn a_check_can_follow_a_scan() {
    let nights = Nights::with_days(6);
    let owners = nights.scratch.file("owners.csv", "user\n0\n1\n2\n3\n4\n5\n6\n7\n8\n");
    let write = |config: Config, folder: &str| {
        let checked = pipeline! {
            from nights.folder() as Move;
            scan by user order at with count = 0 { count += 1; };
            join one o in { from &owners as { user: i64 }; } on user == o.user;
            expect price < dec!(10000);
            select { day = (at - 1) / 10, user, count };
            partition by day;
        };
        let report = checked.with(config).write(csv(nights.scratch.path(folder)));
        report.map(|report| report.files_reused()).map_err(|error| error.to_string())
    };
    let night = || {
        let (cached, full) = (write(nights.cached().strict(true), "out/"), write(Config::new(), "full/"));
        assert_eq!(cached.as_ref().err(), full.as_ref().err());
        assert!(tree(&nights.scratch.path("out")) == tree(&nights.scratch.path("full")));
        cached
    };
    assert_eq!(night(), Ok(0));
    nights.scratch.file("days/007.csv", "user,at,x,price,note\n4,75,1,10000,\n");
    assert_mentions(&night().unwrap_err(), &["1 row breaks it"]);
    nights.write_day(7);
    assert_eq!(night(), Ok(6));
}

#[test]
fn a_folder_that_someone_has_put_into_a_partition_is_noticed() {
    let nights = Nights::with_days(2);
    let write =
        || cleaned(nights.folder()).with(nights.cached()).write(csv(nights.scratch.path("out/")).replace_partitions());
    write().unwrap();
    fs::create_dir(nights.scratch.path("out/day=2/own")).unwrap();
    assert_mentions(&write().unwrap_err(), &["it would delete `own`"]);
}

#[test]
fn a_list_of_files_can_roll() {
    let nights = Nights::with_days(6);
    let days = Vec::from_iter(names_in(&nights.folder()).iter().map(|name| nights.folder().join(name)));
    let reused = |days: &[PathBuf]| nights.run(|_| pipeline! { from files(days) as Move; group by user { sum(x) }; });
    assert_eq!(Vec::from_iter(days.windows(4).map(reused)), [0, 3, 3]);
}

#[test]
fn explain_finds_the_cache_of_a_plan_that_the_optimizer_rewrites() {
    let nights = Nights::with_days(3);
    let keys = nights.scratch.file("keys.csv", "user\n1\n2\n");
    let job = |days| {
        pipeline! {
            let keys = { from &keys as { user: i64 }; };
            from days as Move;
            join a in keys on user == a.user;
            join b in keys on user == b.user;
            group by at { sum(x) };
        }
    };
    nights.run(job);
    assert_mentions(&nights.explain(job(nights.folder())), &["will reuse 3 of 3 files"]);
}

#[test]
fn a_partition_that_loses_all_its_rows_is_not_dropped_unasked() {
    let nights = Nights::with_days(3);
    let out = nights.scratch.path("out/");
    let write = || cleaned(nights.folder()).with(nights.cached()).write(csv(&out));
    write().unwrap();
    let before = tree(&out);
    nights.remove_day(1);
    assert_mentions(&write().unwrap_err(), &["day=1", "overwrite"]);
    assert!(tree(&out) == before);
}

#[test]
fn the_cache_of_a_rolling_window_does_not_grow() {
    let folded = |days| pipeline! { from days as Move; fold by user order at with y = 0.0 { y = y / 2.0 + x; }; };
    let nights = Nights::with_days(9);
    let night = |day: i64| {
        nights.write_day(day);
        nights.remove_day(day - 9);
        let read = (nights.files_read(totals), nights.update(cleaned));
        assert!(day == 10 || read == (1, (1, 1)), "{read:?}");
        nights.run(folded);
        size_of_folder(&nights.scratch.path("cache"))
    };
    let sizes = Vec::from_iter((10..70).map(night));
    let [early, late] = [&sizes[..20], &sizes[20..]].map(|sizes| sizes.iter().max().unwrap());
    assert!(*late < early + early / 10, "{sizes:?}");
}
