use flow_core::prelude::*;

fn main() {
    let _ = pipeline! { from "f.csv" as { note: Option<String> }; filter let Some(Text) = note; };
}
