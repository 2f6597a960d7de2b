use flow_core::prelude::*;

fn after_colon(line: &str) -> Option<std::str::Chars<'_>> {
    Some(line.split_once(':')?.1.chars())
}

fn main() {
    let _ = pipeline! {
        from lines("log.txt") as { line: String };
        filter let Some(rest) = after_colon(line);
        derive { text = rest.as_str() };
    };
}
