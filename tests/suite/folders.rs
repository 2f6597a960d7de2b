//! Folders as sources and destinations: partitions, lists of files, appends.

use std::{fs, path::Path};

use flow_core::prelude::*;

use crate::harness::*;

#[derive(Row, Clone, Debug, PartialEq)]
struct Sale {
    year: i64,
    city: Option<String>,
    units: i64,
}

fn sales(rows: &[(i64, Option<&str>, i64)]) -> Vec<Sale> {
    rows.iter().map(|&(year, city, units)| Sale { year, city: city.map(String::from), units }).collect()
}

fn partitioned(rows: &[Sale]) -> Pipeline<'_, Sale> {
    pipeline! { from rows as Sale; partition by year, city; into Sale; }
}

fn read_back(folder: &Path) -> Vec<Sale> {
    let source = csv(folder);
    pipeline! { from source as Sale; sort units; into Sale; }.with(Config::new().strict(true)).collect().unwrap()
}

fn names(folder: &Path) -> Vec<String> {
    tree(folder).into_keys().collect()
}

#[cfg(feature = "parquet")]
#[test]
fn columns_come_from_the_names_of_folders() {
    let folder = case("files/partition-folders");
    streams(&text(folder.join("expected.csv")), || pipeline! { from folder.join("sales") as Sale; });
    streams(
        "count\n1\n",
        || pipeline! { from folder.join("sales/*/*/*") as Sale; filter city.is_none(); aggregate { count() }; },
    );
    fails(
        &["year=2025", "column `city`", "Option<String>"],
        || pipeline! { from folder.join("sales") as { city: String }; },
    );
}

#[cfg(feature = "parquet")]
#[test]
fn a_table_is_not_read_as_a_plain_folder() {
    let accounts = case("files/delta-table-folder/accounts");
    for source in [accounts.clone(), accounts.join("*.parquet"), accounts.join("..").join("acc*")] {
        fails(&["Delta table", "delta(path)"], || pipeline! { from parquet(&source) as { id: i64 }; });
    }
    let current = || files([accounts.join("part-1.parquet")]);
    streams("count\n1\n", || pipeline! { from current() as { id: i64 }; aggregate { count() }; });
    for (marker, kind) in [(".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")] {
        let scratch = Scratch::new();
        scratch.file(marker, "");
        scratch.file("data/day=1/a.csv", "id\n1\n");
        for source in ["", "data", "data/day=1"] {
            fails(&[kind], || pipeline! { from csv(scratch.path(source)) as { id: i64 }; });
        }
    }
}

#[test]
fn a_wildcard_passes_over_markers() {
    let folder = case("files/glob-reads-temporary-folder");
    for pattern in ["out/**/*.csv", "out/**", "out/*"] {
        streams(&text(folder.join("expected.csv")), || pipeline! { from folder.join(pattern) as { id: i64 }; });
    }
    streams("id\n2\n", || pipeline! { from folder.join("out/_temporary/**") as { id: i64 }; });
}

#[test]
fn parts_go_by_their_numbers() {
    let folder = case("files/parts-in-number-order");
    streams(&text(folder.join("expected.csv")), || pipeline! { from folder.join("steps") as { step: i64 }; });

    let scratch = Scratch::new();
    for (step, name) in
        ["m=2/part-9.csv", "m=2/part-10.csv", "m=2/part-000000011.csv", "m=10/a.csv"].into_iter().enumerate()
    {
        scratch.file(name, format!("step\n{step}\n"));
    }
    scratch.file("m=10/part-00007.csv", "step\n4\n");
    scratch.file("m=10/part-000000100.csv", "step\n5\n");
    let folder = scratch.path("");
    pipeline! { from { m = 10, step = 6 }; partition by m; }.write(csv(&folder).append()).unwrap();
    streams("step\n0\n1\n2\n3\n4\n5\n6\n", || pipeline! { from &folder as { step: i64 }; });
}

#[test]
fn a_condition_on_folders_opens_none_of_the_others() {
    let scratch = Scratch::new();
    scratch.file("year=2023/city=Lima/a.csv", b"\xff broken");
    scratch.file("year=2024/city=Lima/a.csv", "units\n1\n2\n");
    scratch.file("year=2024/city=Oslo/a.csv", "units\n3\n");
    let folder = scratch.path("");
    streams("units\n1\n2\n3\n", || pipeline! { from &folder as Sale; filter year >= 2024; select { units }; });
    streams("units\n", || pipeline! { from &folder as Sale; filter year == 1999; select { units }; });
    streams("units\n2\n", || {
        pipeline! {
            from &folder as Sale;
            filter year == 2024 && units == 2 || year == 2025 && units == 3;
            select { units };
        }
    });
    streams("units\n3\n", || {
        pipeline! {
            from &folder as Sale;
            semi join w in { from { year = 2024, city = "Oslo" }; } on year == w.year && city == w.city;
            filter year > 2023;
            select { units };
        }
    });
    fails(&["year=2023"], || pipeline! { from &folder as Sale; filter units > 1; });
}

#[test]
fn a_folder_wins_over_a_files_own_column() {
    let scratch = Scratch::new();
    scratch.file("year=2024/0.jsonl", "");
    scratch.file("year=2024/a.csv", "year,units\n2025,1\n");
    scratch.file("year=2024/b.jsonl", "{\"units\":2}\n{\"year\":2025,\"units\":3}\n");
    scratch.file("year=2025/a.csv", "units\n4\n");
    let rows = || pipeline! { from scratch.path("") as { year: i64, units: i64 }; };
    streams("year,units\n2024,1\n2024,2\n2024,3\n2025,4\n", rows);
    let of_year =
        |wanted: i64| pipeline! { move; from scratch.path("") as { year: i64, units: i64 }; filter year == wanted; };
    streams("year,units\n2025,4\n", || of_year(2025));
    streams("year,units\n2024,1\n2024,2\n2024,3\n", || of_year(2024));
}

#[test]
fn a_later_column_has_a_default_and_a_row_knows_its_file() {
    #[derive(Row)]
    struct Visit {
        #[column(file)]
        source: String,
        id: i64,
        #[column(default)]
        tip: i64,
    }
    let scratch = Scratch::new();
    let mut paths = vec![
        scratch.file("new.csv", "id,tip,source\n1,5,web\n"),
        scratch.file("old.csv", "Visits\nid\n2\n"),
        scratch.file("mixed.jsonl", "{\"id\":3}\n{\"id\":4,\"tip\":7}\n"),
    ];
    for name in [cfg!(feature = "parquet").then_some("old.parquet"), cfg!(feature = "ipc").then_some("old.arrow")] {
        let path = scratch.path(name.unwrap_or("old.tsv"));
        pipeline! { from { id = 5 }; }.write(&path).unwrap();
        paths.push(path);
    }
    streams("id,tip\n1,5\n2,0\n3,0\n4,7\n5,0\n5,0\n", || pipeline! { from files(&paths) as Visit; drop { source }; });
    streams(
        "id\n2\n3\n",
        || pipeline! { from files(&paths) as Visit; filter tip == 0 && id + tip < 5; select { id }; },
    );
    streams(&format!("source\n{}\n", paths[0].display()), || {
        pipeline! {
            from files(&paths) as Visit;
            filter source.ends_with("new.csv");
            select { source };
        }
    });
    assert_eq!(warned(pipeline! { from files(&paths) as Visit; }).1, "");
    assert_mentions(
        &warned(pipeline! { from files([&paths[1], &paths[3]]) as Visit; }).1,
        &["there is no column `tip`", "2 files"],
    );
    streams("id\n", || pipeline! { from csv(files(&paths[..0])) as { id: i64 }; });
    fails(&["old.csv", "#[column(default)]"], || pipeline! { from files(&paths) as { tip: i64 }; });
}

#[test]
fn any_text_has_a_folder_of_its_own_and_reads_back() {
    let cities =
        ["..", "../up", "a/b", "a%2Fb", "", " ", "NULL", "__HIVE_DEFAULT_PARTITION__", "São Paulo", "x=y", "\n\\\"*"];
    let mut rows: Vec<_> = cities.iter().zip(0..).map(|(&city, units)| (-1, Some(city), units)).collect();
    rows.push((7, None, 99));
    let rows = sales(&rows);
    let scratch = Scratch::new();
    assert_eq!(partitioned(&rows).write(scratch.path("out/")).unwrap().rows_written(), rows.len() as u64);
    assert_eq!(scratch.names(), ["out"]);
    let written = names(&scratch.path("out"));
    assert!(written.len() == rows.len() && written.iter().all(|name| name.matches('/').count() == 2));
    assert_eq!(text(scratch.path("out/year=-1/city=São%20Paulo/part-00000.csv")), "units\n8\n");
    assert_eq!(read_back(&scratch.path("out")), rows);

    let long = sales(&[(1, Some(&"é".repeat(200)), 1)]);
    assert_mentions(&partitioned(&long).write(scratch.path("out/")).unwrap_err(), &["`city`", "255 bytes"]);
    assert_eq!(names(&scratch.path("out")), written);
    partitioned(&[]).write(csv(scratch.path("out/")).overwrite()).unwrap();
    assert_eq!(read_back(&scratch.path("out")), []);
}

#[test]
fn partitions_are_the_same_bytes_in_every_setting() {
    let mut random = fastrand::Rng::with_seed(16);
    let cities = [None, Some("Lima"), Some("Oslo")];
    let rows = sales(&Vec::from_iter((0..400).map(|units| (random.i64(0..4), cities[random.usize(..3)], units))));
    let tasks = tasks_of(50, 100);
    let [first, others @ ..] = [tasks.clone().threads(1), tasks.clone().threads(8), starved(tasks)].map(|config| {
        let scratch = Scratch::new();
        partitioned(&rows).with(config).write(scratch.path("out/")).unwrap();
        assert_eq!(read_back(&scratch.path("out")), rows);
        tree(&scratch.path("out"))
    });
    assert!(others.iter().all(|other| *other == first));
    assert_eq!(partitioned(&rows).collect().unwrap(), rows);
}

#[test]
fn a_tee_can_be_partitioned() {
    let scratch = Scratch::new();
    let rows = sales(&[(1, None, 1), (2, None, 2)]);
    let kept = pipeline! { from &rows as Sale; tee { partition by year; write scratch.path("out/"); }; }.collect();
    assert_eq!(kept.unwrap().len(), 2);
    assert_eq!(names(&scratch.path("out")), ["year=1/part-00000.csv", "year=2/part-00000.csv"]);
}

#[test]
fn appending_and_replacing_find_the_partitions_of_other_tools() {
    let scratch = Scratch::new();
    let out = scratch.path("out/");
    scratch.file("out/year=01/city=S%C3%A3o/zebra.csv", "units\n1\n");
    scratch.file("out/year=2/city=Lima/data_0.csv", "units\n2\n");
    let old = tree(&out);
    partitioned(&sales(&[(1, Some("São"), 3), (3, None, 4)])).write(csv(&out).append()).unwrap();
    assert!(old.iter().all(|(name, bytes)| tree(&out)[name] == *bytes));
    streams("units\n1\n3\n2\n4\n", || pipeline! { from &out as { units: i64 }; });

    let again = sales(&[(1, Some("São"), 5), (2, Some("Oslo"), 6)]);
    for _ in 0..2 {
        partitioned(&again).write(csv(&out).replace_partitions()).unwrap();
        assert_eq!(read_back(&out), [sales(&[(2, Some("Lima"), 2), (3, None, 4)]), again.clone()].concat());
    }
    let before = tree(&out);
    partitioned(&[]).write(csv(&out).append()).unwrap();
    assert_eq!((tree(&out), scratch.names()), (before, vec!["out".to_owned()]));
}

#[test]
fn a_write_that_does_not_suit_its_folder_changes_nothing() {
    let scratch = Scratch::new();
    let out = scratch.path("out/");
    let rows = sales(&[(1, Some("Lima"), 1)]);
    partitioned(&rows).write(&out).unwrap();
    let before = tree(&out);
    let plain = || pipeline! { from &rows as Sale; };
    let by_year = || pipeline! { from &rows as Sale; partition by year; };
    let refusals = [
        (partitioned(&rows).write(scratch.path("one.csv")), "end the path with `/`"),
        (plain().write(csv(scratch.path("one.csv")).append()), "end the path with `/`"),
        (plain().write(csv(&out).replace_partitions()), "needs a `partition by`"),
        (plain().write(csv(&out).append()), "holds `year=1`"),
        (plain().write(&out), "gets no rows"),
        (plain().write(files([&out])), "names inputs"),
        (by_year().write(csv(&out).replace_partitions()), "holds `city=Lima`"),
        (partitioned(&rows).write(json_lines(&out).append()), "`.jsonl` parts"),
    ];
    refusals.into_iter().for_each(|(result, words)| assert_mentions(&result.unwrap_err(), &[words]));
    assert_eq!((tree(&out), scratch.names()), (before, vec!["out".to_owned()]));
}

#[test]
fn appends_at_the_same_time_lose_nothing() {
    let scratch = Scratch::new();
    let out = scratch.path("out/");
    let rows = sales(&Vec::from_iter((0..60).map(|units| (units % 3, None, units))));
    std::thread::scope(|threads| {
        for own in rows.chunks(5) {
            threads.spawn(|| partitioned(own).write(csv(&out).append()).unwrap());
        }
    });
    assert_eq!(read_back(&out), rows);
    assert_eq!(names(&out).len(), 36);
}

#[test]
fn an_append_that_was_killed_midway_is_not_read_and_is_undone() {
    let scratch = Scratch::new();
    let out = scratch.path("out/");
    let rows = sales(&[(1, Some("a"), 1), (1, Some("a"), 2), (2, Some("a"), 3)]);
    partitioned(&rows[..1]).write(&out).unwrap();
    let line = |name: &str, content: &str| {
        let file = fs::File::options().write(true).open(scratch.file(&format!("out/{name}"), content)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        format!("{}@0 {name}\n", content.len())
    };
    let not_its_own = "8@0 year=1/city=a/part-00000.csv\n8@0 year=2/city=a/part-00000.csv\n";
    scratch.file(
        "out/.flow-journal",
        line("year=1/city=a/part-00001.csv", "units\n2\n") + not_its_own + &line("../kept.csv", ""),
    );
    for source in ["out", "out/year=1", "out/*/*/*.csv"] {
        assert_eq!(read_back(&scratch.path(source)), rows[..1]);
    }
    partitioned(&rows[1..]).write(csv(&out).append()).unwrap();
    assert_eq!(read_back(&out), rows);
    assert!(names(&out).len() == 3 && fs::exists(scratch.path("kept.csv")).unwrap());
}

#[test]
fn an_append_is_undone_if_another_output_fails() {
    let scratch = Scratch::new();
    scratch.file("a/year=1/part-00000.csv", "city,units\n");
    scratch.file("b/year=1/part-00000.jsonl", "");
    let before = tree(&scratch.path(""));
    let both = pipeline! {
        from sales(&[(1, None, 1), (2, None, 2)]) as Sale;
        tee { partition by year; write csv(scratch.path("a/")).append(); };
        partition by year;
    };
    assert_mentions(&both.write(csv(scratch.path("b/")).append()).unwrap_err(), &["`.csv` parts"]);
    assert_eq!((tree(&scratch.path("")), names_in(&scratch.path("a")).len()), (before, 1));
}

#[test]
fn equal_keys_are_one_partition() {
    let scratch = Scratch::new();
    scratch.file("out/rate=1.50/a.csv", "n\n0\n");
    let rates = pipeline! { from { n = 1 }; explode rate = [dec!(1.5), dec!(1.500), dec!(10)]; partition by rate; };
    rates.write(csv(scratch.path("out/")).replace_partitions()).unwrap();
    assert_eq!(names(&scratch.path("out")), ["rate=1.50/part-00000.csv", "rate=10/part-00000.csv"]);
}

#[test]
fn a_row_is_not_taken_for_the_header_of_columns_that_may_be_missing() {
    let scratch = Scratch::new();
    let path = scratch.file("country=PE/a.csv", "level,name\ncountry,Peru\ntown,Ica\n");
    streams("country\nPE\nPE\n", || pipeline! { from &path as { country: String }; });
    streams("level,name,country\nlevel,name,PE\n", || {
        pipeline! {
            from csv(&path).header(false) as { level: String, name: String, country: String };
            take 1;
        }
    });
    let path = scratch.file("country=PE/b.csv", "a,b,c\n");
    fails(&["has 3"], || pipeline! { from csv(&path).header(false) as { name: String, country: String }; });
}

#[test]
fn an_empty_export_is_refused_and_a_cache_is_no_data() {
    let scratch = Scratch::new();
    for (name, content) in [("1.csv", "n\n5\n"), ("part-00001.csv", ""), ("3.jsonl", "")] {
        scratch.file(&format!("days/{name}"), content);
    }
    let total = || pipeline! { from scratch.path("days") as { n: i64 }; aggregate { sum(n) }; };
    assert_eq!(warned(total()), ("n_sum\n5\n".to_owned(), String::new()));

    let cached = Config::new().cache_dir(scratch.path("days/cache"));
    for rows_read in [1, 0] {
        assert_eq!(total().with(cached.clone()).write(scratch.path("out.csv")).unwrap().rows_read(), rows_read);
    }
    for name in ["2.csv", "2.tsv", "2.csv.gz"] {
        let export = scratch.path(&format!("days/{name}"));
        pipeline! { from { n = 1 }; filter n == 0; }.write(csv(&export).header(false)).unwrap();
        for config in [Config::new(), cached.clone()] {
            assert_mentions(&total().with(config).collect().unwrap_err(), &[name, "is empty", "leave it out"]);
        }
        let headless = pipeline! { from csv(scratch.path("days/2.*")).header(false) as { n: i64 }; };
        assert!(headless.collect().unwrap().is_empty());
        std::fs::remove_file(export).unwrap();
    }
    assert_mentions(&total().write(scratch.path("absent/out.csv")).unwrap_err(), &["absent does not exist"]);
}
