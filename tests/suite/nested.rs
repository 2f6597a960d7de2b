//! Structs that bind by name, and the other values that Parquet and Arrow hold.

use flow_core::prelude::*;

use crate::harness::*;

#[derive(Nested, Clone, Debug, PartialEq)]
struct Place {
    lat: f64,
    lon: f64,
}

#[derive(Nested, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Item {
    #[column(name = "Item name")]
    name: String,
    #[column(scale = 2)]
    price: Option<Decimal>,
    #[column(format = "%d.%m.%Y", default)]
    day: Option<Date>,
}

#[derive(Row, Clone, Debug, PartialEq)]
struct Order {
    id: i64,
    place: Option<Place>,
    items: Vec<Item>,
    #[column(map)]
    tags: Option<Vec<(String, Option<i64>)>>,
}

fn orders() -> Vec<Order> {
    let item = |name: &str, price| Item { name: name.to_owned(), price, day: price.map(|_| date!("2024-02-01")) };
    vec![
        Order { id: 1, place: None, items: vec![item("tea, \"hot\"", Some(dec!(2.50))), item("", None)], tags: None },
        Order { id: 2, place: Some(Place { lat: 0.1, lon: -7.0 }), items: vec![item("", None)], tags: Some(vec![]) },
        Order {
            id: 3,
            place: None,
            items: vec![],
            tags: Some(vec![("a".to_owned(), Some(1)), ("b".to_owned(), None)]),
        },
    ]
}

#[test]
fn structs_and_maps_read_back_from_every_format() {
    let scratch = Scratch::new();
    let binary = [cfg!(feature = "parquet").then_some("a.parquet"), cfg!(feature = "ipc").then_some("a.arrow")];
    for name in ["a.csv", "a.jsonl", "a.json"].into_iter().chain(binary.into_iter().flatten()) {
        pipeline! { from orders() as Order; into Order; }.write(scratch.path(name)).unwrap();
        assert_eq!(pipeline! { from scratch.path(name) as Order; into Order; }.collect().unwrap(), orders(), "{name}");
    }
    assert_mentions(
        &text(scratch.path("a.jsonl")),
        &[r#"{"lat":0.1,"lon":-7.0}"#, r#""price":2.50,"day":"01.02.2024"}"#],
    );
}

#[test]
fn a_struct_spills_and_can_be_a_key() {
    gives("name,n\n\"\",2\n\"tea, \"\"hot\"\"\",1\n", || {
        pipeline! {
            from orders() as Order;
            explode item = items;
            group by item { n = count() };
            sort item;
            select { name = &item.name, n };
        }
    });
}

#[test]
fn a_json_object_binds_by_name() {
    let scratch = Scratch::new();
    let read = |json: &str| {
        try_csv(pipeline! {
            from scratch.file("a.jsonl", json) as { item: Item, tags: Vec<(i64, String)> };
            select { name = &item.name, price = item.price, tags };
        })
    };
    let row = r#"{"item": {"PRICE": 0.10000000000000000001, "other": [], "item_name": "x"}, "tags": {"7": "a"}}"#;
    assert_eq!(read(row).unwrap(), "name,price,tags\nx,0.10000000000000000001,\"[[7,\"\"a\"\"]]\"\n");
    assert_mentions(&read(r#"{"item": {"price": 1}, "tags": []}"#).unwrap_err(), &["line 1", "`Item name`", "missing"]);
    assert_mentions(&read(r#"{"item": ["x"], "tags": []}"#).unwrap_err(), &["no JSON object"]);
}

#[cfg(feature = "parquet")]
#[test]
fn fields_in_another_order_are_never_swapped() {
    #[derive(Nested, Clone, Debug, PartialEq)]
    struct High {
        height: f64,
    }
    let folder = case("files/parquet-struct-field-order");
    let parts = folder.join("part-*.parquet");
    streams(&text(folder.join("expected.csv")), || {
        pipeline! {
            from &parts as { id: i64, place: Place };
            select { id, lat = place.lat, lon = place.lon };
        }
    });
    fails(&["part-2.parquet", "lon, lat", "Nested"], || pipeline! { from &parts as { place: (f64, f64) }; });
    fails(&["part-1.parquet", "`place`", "`height`"], || pipeline! { from &parts as { place: High }; });
}

#[cfg(feature = "parquet")]
#[test]
fn whole_floats_are_integers_and_a_zone_applies_to_stored_times() {
    let scratch = Scratch::new();
    let path = scratch.path("a.parquet");
    let write = |floats: Vec<f64>| {
        pipeline! { from { all = floats.clone() }; explode n = all; select { n }; }.write(&path).unwrap()
    };
    write(vec![3.0, -0.0, -4e15]);
    streams("n\n3\n0\n", || pipeline! { from &path as { n: i64 }; filter n >= 0; });
    for bad in [0.5, f64::NAN, f64::INFINITY, 1e19] {
        write(vec![1.0, bad]);
        fails(&["row 2", "exactly"], || pipeline! { from &path as { n: i64 }; });
    }

    // The clocks go back between these two, so the file's statistics say nothing of their readings.
    let instants = ["2024-10-27T00:50:00Z", "2024-10-27T01:05:00Z", "2024-10-27T01:55:00Z"];
    pipeline! { from { n = 1 }; explode text = instants; select { at = text.parse::<Timestamp>()? }; }
        .write(&path)
        .unwrap();
    let before = date!("2024-10-27").at(2, 30, 0, 0);
    streams("at\n2024-10-27T02:05:00\n", || {
        pipeline! {
            from &path as { #[column(zone = "Europe/Warsaw")] at: DateTime };
            filter at < before;
        }
    });
    pipeline! { from { at = before }; }.write(&path).unwrap();
    streams(
        "at\n2024-10-26T17:30:00Z\n",
        || pipeline! { from &path as { #[column(zone = "Asia/Tokyo")] at: Timestamp }; },
    );
    fails(&["row 1", "twice"], || pipeline! { from &path as { #[column(zone = "Europe/Warsaw")] at: Timestamp }; });
}
