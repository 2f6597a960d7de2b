use flow_core::prelude::*;

fn main() {
    let _ = pipeline! {
        from { x = 1 };
        repeat x { derive { x = x * 2 }; };
    };
}
