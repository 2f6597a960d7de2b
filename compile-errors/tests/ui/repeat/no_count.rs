use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from { x = 1 };
        repeat { derive { x = x * 2 }; };
    };
}
